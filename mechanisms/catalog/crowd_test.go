package catalog_test

import (
	"bytes"
	"crypto/rsa"
	"runtime"
	"sync"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/scheduler"
)

// inCrowdUntil has many goroutines do their work at once, until a counter has gained so much.
func inCrowdUntil(t *testing.T, counter string, gain int, work func(i int)) {
	for range 3 * runtime.GOMAXPROCS(0) {
		scheduler.Enter()
		defer scheduler.Leave()
	}
	grown := gputest.Counting()
	gputest.Await(t, counter, func() bool {
		var callers sync.WaitGroup
		for i := range 48 * runtime.GOMAXPROCS(0) {
			callers.Go(func() { work(i) })
		}
		callers.Wait()
		return grown(counter) >= gain
	})
}

// inCrowd goes on until the calls have joined, and then until a card has had some.
func inCrowd(t *testing.T, program string, work func(i int)) {
	t.Run("cores", func(t *testing.T) { inCrowdUntil(t, "joined_calls", 100, work) })
	t.Run("card", func(t *testing.T) {
		gputest.Use(t, program)
		inCrowdUntil(t, "gpu_items", 2, work)
	})
}

func TestJoinedRSACallsKeepTheirOwnResults(t *testing.T) {
	rings := []*rsaRing{newRSARing(2048, 2), newRSARing(1024, 1)}
	inCrowd(t, "rsa", func(i int) {
		r, message := rings[i%2], noise(20)
		key := r.pairs[i/2%len(r.pairs)].private
		if i%5 == 0 {
			_, err := mech(ck.RSAX509).Run(mechanisms.Sign, key, nil, bytes.Repeat([]byte{0xff}, r.bits/8))
			wantCode(t, "an input above the modulus", err, ck.DataInvalid)
		}
		signature, err := mech(ck.RSAPKCS).Run(mechanisms.Sign, key, nil, message)
		if err != nil || rsa.VerifyPKCS1v15(&r.peer(i/2).PublicKey, 0, message, signature) != nil {
			t.Errorf("caller %d got %x and %v", i, signature, err)
		}
	})
}

func TestJoinedSM9CallsKeepTheirOwnResults(t *testing.T) {
	type user struct{ signingMaster, signing, encryptionMaster, decryption *mechanisms.Key }
	identity := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, 1+i) }
	var users []user
	for range 2 {
		signing, encryption := generated(ck.SM9SignMasterKeyPairGen), generated(ck.SM9EncMasterKeyPairGen)
		for range 3 {
			id := identity(len(users))
			users = append(users, user{signing.public, must(derived(ck.SM9Extract, signing.private, id)), encryption.public, must(derived(ck.SM9Extract, encryption.private, id))})
		}
	}
	inCrowd(t, "sm9", func(i int) {
		u, id, message := users[i%len(users)], identity(i%len(users)), noise(1+i)
		signature, ciphertext := must(mech(ck.SM9Sign).Run(mechanisms.Sign, u.signing, nil, message)), must(mech(ck.SM9Encrypt).Run(mechanisms.Encrypt, u.encryptionMaster, id, message))
		if i%5 == 0 {
			signature[5+i%2*50] ^= 1
			ciphertext[5+i%2*70] ^= 1
			wantCode(t, "an altered signature", verify(ck.SM9Sign, u.signingMaster, id, message, signature), ck.SignatureInvalid)
			_, err := mech(ck.SM9Encrypt).Run(mechanisms.Decrypt, u.decryption, nil, ciphertext)
			wantCode(t, "an altered ciphertext", err, ck.EncryptedDataInvalid)
			return
		}
		must(0, verify(ck.SM9Sign, u.signingMaster, id, message, signature))
		wantBytes(t, "the message", must(mech(ck.SM9Encrypt).Run(mechanisms.Decrypt, u.decryption, nil, ciphertext)), message)
		template := kind(ck.ClassSecretKey, ck.KeyGenericSecret, ck.Ulong(ck.ValueLen, 16+i))
		sent := must(derived(ck.SM9KEM, u.encryptionMaster, id, template...))
		wantBytes(t, "the key", must(derived(ck.SM9KEM, u.decryption, sent.Attribute(ck.ExchangeMessage), template...)).Value, sent.Value)
	})
}

func TestJoinedMLDSACallsKeepTheirOwnResults(t *testing.T) {
	keys := []pair{mldsaPair(ck.MLDSA44), mldsaPair(ck.MLDSA44)}
	sign := func(i int) []byte {
		return must(mech(ck.MLDSA).Run(mechanisms.Sign, keys[i%2].private, deterministic, []byte{byte(i % 6)}))
	}
	var alone [][]byte
	for i := range 6 {
		alone = append(alone, sign(i))
	}
	gputest.Use(t, "mldsa") // without a card, they do not join
	inCrowdUntil(t, "gpu_items", 2, func(i int) { wantBytes(t, "the signature", sign(i), alone[i%6]) })
}
