package conformance

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/subtle"
	"math/big"
	"slices"
	"testing"

	"github.com/emmansun/gmsm/sm3"
	"github.com/emmansun/gmsm/sm9"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/client"
	"github.com/warphsm/warphsm/conformance/harness"
)

// mechanisms/sm9 tests the algorithms. These are the keys, parameters and codes around them.

var (
	alice, bob  = []byte("爱丽丝@example.com"), []byte("Bob")
	readableKey = ck.Template{ck.Sensitive.Bool(false), ck.Extractable.Bool(true)}
	sharedKey   = append(ck.Template{ck.Ulong(ck.ValueLen, uint64(24))}, readableKey...)
)

// A keyCentre is master keys that the token and gmsm both hold.
type keyCentre struct {
	*caller
	signing             *sm9.SignMasterPrivateKey
	encryption          *sm9.EncryptMasterPrivateKey
	signers, recipients *harness.SM9Master
}

func newKeyCentre(on *caller) *keyCentre {
	c := &keyCentre{caller: on}
	c.signing, _ = sm9.GenerateSignMasterKey(rand.Reader)
	c.encryption, _ = sm9.GenerateEncryptMasterKey(rand.Reader)
	c.signers, c.recipients = c.SM9Master(c.Session, ck.KeySM9SignMaster, c.signing.Bytes()), c.SM9Master(c.Session, ck.KeySM9EncMaster, c.encryption.Bytes())
	return c
}

func (c *keyCentre) refuses(what string, want ck.Error) func(any, error) {
	return func(_ any, err error) { expectCode(c.T, what, err, want) }
}

func (c *keyCentre) theirRecipient(identity []byte, hid byte) *sm9.EncryptPrivateKey {
	return harness.Must(c.encryption.GenerateUserKey(identity, hid))
}

func (c *keyCentre) accepts(identity, message, signature []byte) bool {
	return sm9.Verify(c.signing.PublicKey(), identity, 1, message, new(big.Int).SetBytes(signature[:32]), signature[32:97])
}

func sm9Call(m ck.Mechanism, param ...[]byte) ck.Call {
	return ck.Call{Mechanism: m, Param: slices.Concat(param...)}
}

func spoilt(data []byte, at int) []byte {
	data = bytes.Clone(data)
	data[at] ^= 1
	return data
}

func TestSM9(t *testing.T) {
	s := harness.Cheap(t).Client()
	for name, test := range map[string]func(*keyCentre){
		"generation": (*keyCentre).generates, "import": (*keyCentre).imports, "signatures": (*keyCentre).signs,
		"encryption": (*keyCentre).encrypts, "encapsulation": (*keyCentre).encapsulates, "exchange": (*keyCentre).exchanges,
		"delivery": (*keyCentre).delivers, "t1 of zero": (*keyCentre).reportsZeroT1,
	} {
		t.Run(name, func(t *testing.T) { test(newKeyCentre(&caller{Session: s, Home: &harness.Home{T: t}})) })
	}
}

func (c *keyCentre) generates() {
	for m, size := range map[ck.Mechanism]int{ck.SM9SignMasterKeyPairGen: 129, ck.SM9EncMasterKeyPairGen: 65} {
		public, private := c.pair(m, ck.Derive.Bool(true))
		user, point := c.made(c.Derive(sm9Call(ck.SM9Extract, alice), private)), c.got(c.Attribute(public, ck.Value))
		c.equal("the user's master key", c.got(c.Attribute(user, ck.SM9MasterPublic)), point[:size])
		c.equal("the identity", c.got(c.Attribute(user, ck.SM9ID)), alice)
		c.equal("the hid", c.got(c.Attribute(user, ck.SM9HID)), map[int][]byte{129: {1}, 65: {3}}[size])
		c.refuses("reading a master key", ck.AttributeSensitive)(c.Attribute(private, ck.Value))
		c.refuses("reading a user key", ck.AttributeSensitive)(c.Attribute(user, ck.Value))
		c.refuses("a readable user key", ck.TemplateInconsistent)(c.Derive(sm9Call(ck.SM9Extract, alice), private, readableKey...))
		c.refuses("no identity", ck.MechanismParamInvalid)(c.Derive(sm9Call(ck.SM9Extract), private))
	}
}

func (c *keyCentre) imports() {
	user := func(value, master []byte) (ck.Handle, error) {
		return c.Create(ck.Ulong(ck.ClassAttr, ck.ClassPrivateKey), ck.Ulong(ck.KeyTypeAttr, ck.KeySM9Enc), ck.Decrypt.Bool(true),
			ck.Value.Bytes(value), ck.SM9ID.Bytes(bob), ck.SM9MasterPublic.Bytes(master))
	}
	value, master := c.theirRecipient(bob, 3).Bytes(), c.encryption.PublicKey().Bytes()
	ciphertext := c.got(sm9.Encrypt(rand.Reader, c.encryption.PublicKey(), bob, 3, alice, nil))
	c.equal("the plaintext", c.got(c.Decrypt(sm9Call(ck.SM9Encrypt), c.made(user(value, master)), nil, ciphertext)), alice)
	c.refuses("a key off the twist", ck.AttributeValueInvalid)(user(spoilt(value, 100), master))
	c.refuses("a master key off the curve", ck.AttributeValueInvalid)(user(value, spoilt(master, 10)))
	c.refuses("a key of the other group", ck.AttributeValueInvalid)(user(master, master))
	c.refuses("a master secret of zero", ck.AttributeValueInvalid)(
		c.Create(ck.Ulong(ck.ClassAttr, ck.ClassPrivateKey), ck.Ulong(ck.KeyTypeAttr, ck.KeySM9SignMaster), ck.Value.Bytes(make([]byte, 32))))
}

func (c *keyCentre) signs() {
	key, verify := c.signers.User(alice), sm9Call(ck.SM9Sign, alice)
	for _, message := range [][]byte{{}, seededBytes(1000)} {
		signature := c.got(c.Sign(sm9Call(ck.SM9Sign), key, nil, message))
		if !c.accepts(alice, message, signature) {
			c.T.Error("gmsm refuses the signature")
		}
		c.Check(c.Verify(verify, c.signers.Public, message, signature))
		expectCode(c.T, "another identity", c.Verify(sm9Call(ck.SM9Sign, bob), c.signers.Public, message, signature), ck.SignatureInvalid)
		expectCode(c.T, "a point off the curve", c.Verify(verify, c.signers.Public, message, spoilt(signature, 96)), ck.SignatureInvalid)
		expectCode(c.T, "a short signature", c.Verify(verify, c.signers.Public, message, signature[1:]), ck.SignatureLenRange)
	}
	master := c.SM9Master(c.Session, ck.KeySM9SignMaster, c.signing.Bytes(), ck.Sign.Bool(true))
	c.refuses("signing with a master key", ck.KeyTypeInconsistent)(c.Sign(sm9Call(ck.SM9Sign), master.Private, nil, bob))
	c.refuses("signing with a decryption key", ck.KeyTypeInconsistent)(c.Sign(sm9Call(ck.SM9Sign), c.recipients.User(bob), nil, bob))
}

func (c *keyCentre) encrypts() {
	key, message := c.recipients.User(bob), seededBytes(70)
	for mode, options := range map[string]sm9.EncrypterOpts{
		"": nil, "\x01": sm9.SM4ECBEncrypterOpts, "\x02": sm9.SM4CBCEncrypterOpts, "\x04": sm9.SM4OFBEncrypterOpts, "\x08": sm9.SM4CFBEncrypterOpts,
	} {
		m := ck.SM9EncryptSM4
		if mode == "" {
			m = ck.SM9Encrypt
		}
		encrypt, decrypt := sm9Call(m, []byte(mode), bob), sm9Call(m, []byte(mode))
		ours := c.got(c.Encrypt(encrypt, c.recipients.Public, nil, message))
		c.equal("gmsm's plaintext", c.got(sm9.Decrypt(c.theirRecipient(bob, 3), bob, ours, options)), message)
		theirs := c.got(sm9.Encrypt(rand.Reader, c.encryption.PublicKey(), bob, 3, message, options))
		c.equal("the plaintext", c.got(c.Decrypt(decrypt, key, nil, theirs)), message)
		c.refuses("an altered C3", ck.EncryptedDataInvalid)(c.Decrypt(decrypt, key, nil, spoilt(theirs, 70)))
		c.refuses("no C2", ck.EncryptedDataLenRange)(c.Decrypt(decrypt, key, nil, theirs[:96]))
		c.refuses("an empty message", ck.DataLenRange)(c.Encrypt(encrypt, c.recipients.Public, nil, []byte{}))
		if _, err := sm9.Encrypt(rand.Reader, c.encryption.PublicKey(), bob, 3, nil, options); err == nil {
			c.T.Error("gmsm encrypts an empty message")
		}
	}
}

func (c *keyCentre) encapsulates() {
	sent := c.made(c.Derive(sm9Call(ck.SM9KEM, bob), c.recipients.Public, sharedKey...))
	secret, capsule := c.got(c.Attribute(sent, ck.Value)), c.got(c.Attribute(sent, ck.ExchangeMessage))
	c.equal("gmsm's key", c.got(sm9.UnwrapKey(c.theirRecipient(bob, 3), bob, capsule, 24)), secret)
	key := c.recipients.User(bob)
	c.equal("the key", c.got(c.Attribute(c.made(c.Derive(sm9Call(ck.SM9KEM, capsule), key, sharedKey...)), ck.Value)), secret)
	c.refuses("a point off the curve", ck.MechanismParamInvalid)(c.Derive(sm9Call(ck.SM9KEM, spoilt(capsule, 63)), key, sharedKey...))
}

func (c *keyCentre) exchanges() {
	master := c.SM9Master(c.Session, ck.KeySM9EncMaster, c.encryption.Bytes(), ck.SM9HID.Bytes([]byte{2}))
	c.refuses("encrypting with hid 02", ck.KeyFunctionNotPermitted)(c.Encrypt(sm9Call(ck.SM9Encrypt, bob), master.Public, nil, alice))
	once := c.made(c.Derive(sm9Call(ck.SM9Exchange, bob), master.User(alice)))
	theirs := c.theirRecipient(bob, 2).NewKeyExchange(bob, alice, 24, true)
	message, confirmation, err := theirs.RespondKeyExchange(rand.Reader, 2, append([]byte{4}, c.got(c.Attribute(once, ck.ExchangeMessage))...))
	c.Check(err)
	finish := func(confirmation []byte) (ck.Handle, error) {
		return c.Derive(sm9Call(ck.SM9Exchange, []byte{1}, message[1:], confirmation), once, sharedKey...)
	}
	c.refuses("a wrong confirmation", ck.SignatureInvalid)(finish(spoilt(confirmation, 0)))
	agreed := c.made(finish(confirmation))
	c.equal("the key", c.got(c.Attribute(agreed, ck.Value)), c.got(theirs.ConfirmInitiator(c.got(c.Attribute(agreed, ck.ExchangeConfirmation)))))
}

// delivers checks both kinds of delivery against docs/sm9.md, and opens them on the token.
func (c *keyCentre) delivers() {
	wrapping := func(value []byte) ck.Handle {
		return c.importSecret(ck.KeySM4, value, append(wrapsOnly, ck.Encrypt.Bool(false), ck.Decrypt.Bool(false))...)
	}
	mac := func(key []byte, message string) []byte {
		h := hmac.New(sm3.New, key)
		h.Write([]byte(message))
		return h.Sum(nil)
	}
	value := seededBytes(16)
	deviceSecret := func(identity []byte) []byte {
		digest := sm3.Sum(append(mac(value, "SM9 device secrets"), identity...))
		return digest[:16]
	}
	transport, bobs := wrapping(value), wrapping(deviceSecret(bob))
	b := &client.Batch{Operation: "sm9-extract-sign", Items: 2, Keys: []ck.Handle{c.signers.Private}, In: []client.Column{client.Of(bob, alice)}}
	expectCode(c.T, "keys in the clear", c.Session.Run(b), ck.KeyUnextractable)
	want := harness.Must(c.signing.GenerateUserKey(alice, 1))

	for operation, secret := range map[string][]byte{"sm9-deliver-sign": value, "sm9-deliver-device-sign": deviceSecret(alice)} {
		b.Operation, b.Wrapping, b.Out, b.Status = operation, transport, nil, nil
		c.Check(c.Session.Run(b))
		wrapped := b.Out[0].At(1)
		stream, opened := sm3.Kdf(slices.Concat(mac(secret, "SM9 key delivery"), wrapped[:16], alice), 65+32), make([]byte, 65)
		subtle.XORBytes(opened, stream, wrapped[48:])
		c.equal("the key", opened, want.Bytes())
		c3 := sm3.Sum(slices.Concat(wrapped[48:], stream[65:]))
		c.equal("C3", wrapped[16:48], c3[:])

		unwrap := func(under ck.Handle, wrapped, identity []byte) (ck.Handle, error) {
			return c.unwrap(sm9Call(ck.SM9KeyWrap, identity), under, wrapped, ck.ClassPrivateKey, ck.KeySM9Sign,
				ck.Sign.Bool(true), ck.SM9ID.Bytes(identity), ck.SM9MasterPublic.Bytes(c.signing.PublicKey().Bytes()))
		}
		c.refuses("another identity", ck.WrappedKeyInvalid)(unwrap(transport, wrapped, bob))
		c.refuses("another device's secret", ck.WrappedKeyInvalid)(unwrap(bobs, wrapped, alice))
		c.refuses("an altered key", ck.WrappedKeyInvalid)(unwrap(transport, spoilt(wrapped, 60), alice))
		for _, under := range []ck.Handle{transport, wrapping(secret)} {
			if !c.accepts(alice, bob, c.got(c.Sign(sm9Call(ck.SM9Sign), c.made(unwrap(under, wrapped, alice)), nil, bob))) {
				c.T.Error("gmsm refuses the delivered key's signature")
			}
		}
	}
}

// The master secret is -H1(identity‖hid).
func (c *keyCentre) reportsZeroT1() {
	last, _ := new(big.Int).SetString("b640000002a3a6f1d603ab4ff58ec74449f2934b18ea8beee56ee19cd69ecf24", 16)
	h := new(big.Int).SetBytes(sm3.Kdf(slices.Concat([]byte{1}, bob, []byte{1}), 40))
	master := c.SM9Master(c.Session, ck.KeySM9SignMaster, h.Sub(last, h.Mod(h, last)).FillBytes(make([]byte, 32)))
	master.User(alice)
	c.refuses("extraction", ck.FunctionFailed)(c.Derive(sm9Call(ck.SM9Extract, bob), master.Private))
}

func TestSM9Batches(t *testing.T) {
	onBothBackends(t, func(t *testing.T, on *caller) {
		c := newKeyCentre(on)
		keys, verify := []ck.Handle{c.signers.User(alice), c.signers.User(bob)}, sm9Call(ck.SM9Sign.Twin(), alice)
		messages, stream := twinStream(21, 150, true)
		c.feed("Sign", stream, 50, sm9Call(ck.SM9Sign.Twin()), keys[0])
		signatures := c.got(c.Output("C_SignFinal", nil))
		for i, message := range messages {
			if !c.accepts(alice, message, signatures[97*i:]) {
				t.Errorf("gmsm refuses signature %d", i)
			}
		}
		c.Check(c.Verify(verify, c.signers.Public, stream, signatures))
		expectCode(t, "one bad signature", c.Verify(verify, c.signers.Public, stream, spoilt(signatures, 97*20)), ck.SignatureInvalid)
		expectCode(t, "no identity", c.Verify(sm9Call(ck.SM9Sign.Twin()), c.signers.Public, stream, signatures), ck.MechanismParamInvalid)

		signed := &client.Batch{Operation: "sm9-sign", Items: 3, Keys: keys, KeyIndex: []uint32{1, 0, 1}, In: []client.Column{client.Of(messages[:3]...)}}
		c.Check(c.Session.Run(signed))
		checked := &client.Batch{
			Operation: "sm9-verify", Items: 3, Keys: []ck.Handle{c.signers.Public},
			In: []client.Column{client.Of(bob, bob, bob), signed.In[0], signed.Out[0]},
		}
		c.Check(c.Session.Run(checked))
		c.equal("the statuses", checked.Status, []byte{client.OK, client.Rejected, client.OK})
	})
}
