package speed

import (
	"crypto/rand"
	"encoding/binary"
	"testing"

	"github.com/emmansun/gmsm/sm9"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/client"
)

// BenchmarkSM9 times single calls and batches beside gmsm, which has no batches. A single
// extraction or encapsulation includes making its key object and destroying it.
func BenchmarkSM9(b *testing.B) {
	needOneCore(b)
	const items, keySize, signHID, encHID = 64, 32, 1, 3
	h, s := newToken(b)
	signing, encryption := must(sm9.GenerateSignMasterKey(rand.Reader)), must(sm9.GenerateEncryptMasterKey(rand.Reader))
	signers := h.SM9Master(s, ck.KeySM9SignMaster, signing.Bytes(), ck.Sensitive.Bool(false))
	recipients := h.SM9Master(s, ck.KeySM9EncMaster, encryption.Bytes(), ck.Sensitive.Bool(false))
	identity, message := random(16), random(messageSize)
	signer, recipient := signers.User(identity), recipients.User(identity)
	theirSigner, theirRecipient := must(signing.GenerateUserKey(identity, signHID)), must(encryption.GenerateUserKey(identity, encHID))

	sign, encrypt := ck.Call{Mechanism: ck.SM9Sign}, ck.Call{Mechanism: ck.SM9Encrypt, Param: identity}
	signature, theirSignature := must(s.Sign(sign, signer, nil, message)), must(sm9.SignASN1(rand.Reader, theirSigner, message))
	ciphertext := must(s.Encrypt(encrypt, recipients.Public, nil, message))
	capsule := ciphertext[:pointSize]

	derive := func(m ck.Mechanism, param []byte, base ck.Handle, template ...ck.Attr) func() {
		return func() { check(s.Destroy(must(s.Derive(ck.Call{Mechanism: m, Param: param}, base, template...)))) }
	}
	batch := func(operation string, key ck.Handle, param []byte, in ...[]byte) func() {
		call := &client.Batch{Operation: "sm9-" + operation, Items: items, Keys: []ck.Handle{key}, Param: param}
		for _, item := range in {
			call.In = append(call.In, client.Shared(item))
		}
		return running(s, call)
	}
	length, secret := binary.LittleEndian.AppendUint32(nil, keySize), ck.Ulong(ck.ValueLen, uint64(keySize))
	for _, c := range []struct {
		name                string
		single, batch, peer func()
	}{{
		"sign", func() { must(s.Sign(sign, signer, signature, message)) }, batch("sign", signer, nil, message),
		func() { must(sm9.SignASN1(rand.Reader, theirSigner, message)) },
	}, {
		"verify", func() {
			check(s.Verify(ck.Call{Mechanism: ck.SM9Sign, Param: identity}, signers.Public, message, signature))
		}, batch("verify", signers.Public, nil, identity, message, signature),
		func() {
			if !sm9.VerifyASN1(signing.PublicKey(), identity, signHID, message, theirSignature) {
				panic("gmsm refuses its own signature")
			}
		},
	}, {
		"encapsulate", derive(ck.SM9KEM, identity, recipients.Public, secret), batch("encapsulate", recipients.Public, length, identity),
		func() { must(encryption.PublicKey().WrapKeyASN1(rand.Reader, identity, encHID, keySize)) },
	}, {
		"decapsulate", derive(ck.SM9KEM, capsule, recipient, secret), batch("decapsulate", recipient, length, capsule),
		func() { must(sm9.UnwrapKey(theirRecipient, identity, capsule, keySize)) },
	}, {
		"encrypt", func() { must(s.Encrypt(encrypt, recipients.Public, ciphertext, message)) }, batch("encrypt", recipients.Public, nil, identity, message),
		func() { must(sm9.Encrypt(rand.Reader, encryption.PublicKey(), identity, encHID, message, nil)) },
	}, {
		"decrypt", func() { must(s.Decrypt(ck.Call{Mechanism: ck.SM9Encrypt}, recipient, message, ciphertext)) }, batch("decrypt", recipient, nil, ciphertext),
		func() { must(sm9.Decrypt(theirRecipient, identity, ciphertext, nil)) },
	}, {
		"extract-sign", derive(ck.SM9Extract, identity, signers.Private), batch("extract-sign", signers.Private, nil, identity),
		func() { must(signing.GenerateUserKey(identity, signHID)) },
	}, {
		"extract-enc", derive(ck.SM9Extract, identity, recipients.Private), batch("extract-enc", recipients.Private, nil, identity),
		func() { must(encryption.GenerateUserKey(identity, encHID)) },
	}} {
		race(b, c.name+"/single", 1, c.single, c.peer)
		race(b, c.name+"/batch", items, c.batch, func() {
			for range items {
				c.peer()
			}
		})
	}

	// The responder's side of an exchange, whose initiator has sent the capsule's point.
	race(b, "exchange/single", 1, func() {
		once := must(s.Derive(ck.Call{Mechanism: ck.SM9Exchange, Param: message}, recipient))
		derive(ck.SM9Exchange, append([]byte{2}, capsule...), once, secret)()
		check(s.Destroy(once))
	}, func() {
		_, _, err := theirRecipient.NewKeyExchange(identity, message, keySize, true).RespondKeyExchange(rand.Reader, encHID, append([]byte{4}, capsule...))
		check(err)
	})
}
