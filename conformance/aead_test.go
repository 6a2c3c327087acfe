package conformance

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/emmansun/gmsm/sm4"
	"golang.org/x/crypto/chacha20poly1305"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/conformance/harness"
)

var (
	aeadKey    = []byte("0123456789abcdef0123456789abcdef")
	associated = []byte("header")
	gcmOfAES   = ck.Call{Mechanism: ck.AESGCM}
)

func secretKey(keyType ck.KeyType, more ...ck.Attr) ck.Template {
	return append(ck.Template{ck.Ulong(ck.ClassAttr, ck.ClassSecretKey), ck.Ulong(ck.KeyTypeAttr, keyType)}, more...)
}

func (c *caller) importSecret(keyType ck.KeyType, value []byte, more ...ck.Attr) ck.Handle {
	c.T.Helper()
	return c.made(c.Create(append(secretKey(keyType, more...), ck.Value.Bytes(value))...))
}

func gcmMessage(iv []byte, fixedBits int, generator uint64, tag []byte) []byte {
	return cStruct(iv, len(iv), fixedBits, generator, tag, 8*len(tag))
}

func gcmOver(block cipher.Block, _ error) cipher.AEAD {
	return harness.Must(cipher.NewGCM(block))
}

// message passes one through the library: whole and in place, or in parts of random lengths.
func (c *caller) message(verb string, random *rand.Rand, param, in []byte) (out []byte, err error) {
	if random == nil {
		out = append(make([]byte, 0, len(in)+1), in...)
		return c.Output("C_"+verb+"Message", out, param, associated, out)
	}
	c.expect(0, "C_"+verb+"MessageBegin", param, associated)
	for flags := 0; flags == 0; {
		part, length := in[:random.IntN(len(in)+1)], 0
		if in = in[len(part):]; len(in) == 0 {
			flags = int(ck.FlagEndOfMessage)
		}
		c.expect(0, "C_"+verb+"MessageNext", param, part, nil, &length, flags)
		given := make([]byte, length+1)
		if err := c.Call("C_"+verb+"MessageNext", param, part, &given[0], &length, flags); err != nil {
			return out, err
		}
		out = append(out, given[:length]...)
	}
	return out, nil
}

func TestMessagesAreWhatGoSeals(t *testing.T) {
	c, random := newCaller(t), rand.New(rand.NewPCG(5, 9))
	chacha, _ := chacha20poly1305.New(aeadKey)
	iv, tag := []byte("twelve bytes"), make([]byte, 16)
	gcm := gcmMessage(iv, 0, ck.NoGenerate, tag)
	for _, row := range []struct {
		id    ck.Mechanism
		key   ck.Handle
		param []byte
		peer  cipher.AEAD
	}{
		{ck.AESGCM, c.importSecret(ck.KeyAES, aeadKey), gcm, gcmOver(aes.NewCipher(aeadKey))},
		{ck.SM4GCM, c.importSecret(ck.KeySM4, aeadKey[:16]), gcm, gcmOver(sm4.NewCipher(aeadKey[:16]))},
		{ck.ChaCha20Poly1305, c.importSecret(ck.KeyChaCha20, aeadKey), cStruct(iv, len(iv), tag), chacha},
	} {
		c.expect(0, "C_MessageEncryptInit", ck.Call{Mechanism: row.id}, row.key)
		c.expect(0, "C_MessageDecryptInit", ck.Call{Mechanism: row.id}, row.key)
		for _, size := range []int{0, 1, 16, 100, 5000, 5 << 20} {
			for _, parts := range []*rand.Rand{nil, random} {
				iv[0]++
				plain := bytes.Repeat(iv[:1], size)
				sealed := c.got(c.message("Encrypt", parts, row.param, plain))
				c.equal(row.id.String(), slices.Concat(sealed, tag), row.peer.Seal(nil, iv, plain, associated))
				c.equal("the plaintext", c.got(c.message("Decrypt", parts, row.param, sealed)), plain)
				tag[15] ^= 1
				if leaked, err := c.message("Decrypt", parts, row.param, sealed); ck.Code(err) != ck.AEADDecryptFailed || len(leaked) > 0 {
					t.Errorf("%v with a wrong tag gave %d bytes and %v", row.id, len(leaked), err)
				}
			}
		}
		c.expect(0, "C_MessageEncryptFinal")
		c.expect(0, "C_MessageDecryptFinal")
		c.expect(ck.OperationNotInitialized, "C_EncryptMessageBegin", row.param, associated)
	}
}

func TestIVGenerators(t *testing.T) {
	c := newCaller(t)
	key, peer, tag := c.importSecret(ck.KeyAES, aeadKey), gcmOver(aes.NewCipher(aeadKey)), make([]byte, 16)
	ivs := func(generator uint64, fixedBits, count int) (all []string) {
		c.expect(0, "C_MessageEncryptInit", gcmOfAES, key)
		defer c.expect(0, "C_MessageEncryptFinal")
		for range count {
			iv := bytes.Repeat([]byte{0xFF}, 12)
			sealed, err := c.Output("C_EncryptMessage", nil, gcmMessage(iv, fixedBits, generator, tag), associated, aDigest)
			if err != nil {
				return append(all, ck.Code(err).Error())
			}
			c.equal("the ciphertext", slices.Concat(sealed, tag), peer.Seal(nil, iv, aDigest, associated))
			all = append(all, hex.EncodeToString(iv))
		}
		return all
	}
	const refused = "CKR_MECHANISM_PARAM_INVALID"
	for _, row := range [][2][]string{
		{ivs(ck.GenerateCounter, 12, 2), {"fff000000000000000000000", "fff000000000000000000001"}},
		{ivs(ck.GenerateCounterXOR, 32, 3), {"ffffffffffffffffffffffff", "fffffffffffffffffffffffe", "fffffffffffffffffffffffd"}},
		{ivs(ck.GenerateCounter, 95, 3), {"fffffffffffffffffffffffe", "ffffffffffffffffffffffff", refused}},
		{ivs(ck.GenerateRandom, 33, 1), {refused}},
		{ivs(ck.GenerateCounter, 96, 1), {refused}},
		{ivs(5, 0, 1), {refused}},
	} {
		if !slices.Equal(row[0], row[1]) {
			t.Errorf("got %v, want %v", row[0], row[1])
		}
	}
	for _, generator := range []uint64{ck.Generate, ck.GenerateRandom} {
		if drawn := ivs(generator, 28, 2); drawn[0] == drawn[1] || drawn[0][:7]+drawn[1][:7] != "ffffffffffffff" {
			t.Errorf("generator %d gave %v", generator, drawn)
		}
	}
}

func TestMessagesObeyTheKeysRules(t *testing.T) {
	c := newCaller(t)
	wrapper, key := c.importSecret(ck.KeyAES, aeadKey, ck.Wrap.Bool(true)), c.importSecret(ck.KeyAES, aeadKey)
	param := gcmMessage(make([]byte, 12), 0, ck.NoGenerate, make([]byte, 16))
	out, length := room(64)
	c.expect(ck.KeyFunctionNotPermitted, "C_MessageEncryptInit", gcmOfAES, wrapper)
	c.expect(ck.KeyFunctionNotPermitted, "C_MessageDecryptInit", gcmOfAES, wrapper)
	c.expect(ck.MechanismInvalid, "C_MessageEncryptInit", ck.Call{Mechanism: ck.AESECB}, key)
	c.expect(0, "C_MessageEncryptInit", gcmOfAES, key)
	c.expect(ck.OperationNotInitialized, "C_EncryptMessageNext", param, aDigest, out, length, 0)
	for _, bad := range [][]byte{nil, param[:40], gcmMessage(nil, 0, 0, make([]byte, 16)), gcmMessage(make([]byte, 12), 0, 0, make([]byte, 4))} {
		c.expect(ck.MechanismParamInvalid, "C_EncryptMessage", bad, associated, aDigest, out, length)
	}
	c.expect(0, "C_EncryptMessageBegin", param, associated)
	c.expect(ck.OperationActive, "C_EncryptMessage", param, associated, aDigest, out, length)
	c.expect(0, "C_EncryptMessageNext", param, aDigest, out, length, ck.FlagEndOfMessage)
	c.expect(0, "C_SetAttributeValue", key, ck.Template{ck.Encrypt.Bool(false)})
	c.expect(ck.KeyFunctionNotPermitted, "C_EncryptMessage", param, associated, aDigest, out, length)
}

func TestAuthenticatedWrapping(t *testing.T) {
	c := newCaller(t)
	wrapper := c.importSecret(ck.KeyAES, aeadKey, ck.Wrap.Bool(true), ck.Unwrap.Bool(true))
	key, iv, tag := c.importSecret(ck.KeySM4, aDigest[:16], ck.Extractable.Bool(true)), make([]byte, 12), make([]byte, 16)
	with := func(fixedBits int, generator uint64) ck.Call {
		return ck.Call{Mechanism: ck.AESGCM, Param: gcmMessage(iv, fixedBits, generator, tag)}
	}
	wrapped := c.got(c.Output("C_WrapKeyAuthenticated", nil, with(0, ck.Generate), wrapper, key, associated))
	c.equal("the key", c.got(gcmOver(aes.NewCipher(aeadKey)).Open(nil, iv, slices.Concat(wrapped, tag), associated)), aDigest[:16])

	var unwrapped ck.Handle
	template := secretKey(ck.KeySM4)
	c.expect(0, "C_UnwrapKeyAuthenticated", with(0, ck.NoGenerate), wrapper, wrapped, template, associated, &unwrapped)
	c.equal("a block", c.got(c.Encrypt(cipherECB, unwrapped, nil, aDigest)), c.got(c.Encrypt(cipherECB, key, nil, aDigest)))
	c.expect(ck.WrappedKeyInvalid, "C_UnwrapKeyAuthenticated", with(0, 0), wrapper, wrapped, template, associated[1:], &unwrapped)
	c.expect(ck.TemplateInconsistent, "C_UnwrapKeyAuthenticated", with(0, 0), wrapper, wrapped, append(template, readableKey...), associated, &unwrapped)

	// Under an IV that the caller can repeat, a known key would reveal any other.
	out, length := room(64)
	for _, call := range []ck.Call{with(0, ck.NoGenerate), with(0, ck.GenerateCounter), with(0, ck.GenerateCounterXOR), with(1, ck.GenerateRandom)} {
		c.expect(ck.MechanismParamInvalid, "C_WrapKeyAuthenticated", call, wrapper, key, associated, out, length)
	}
	c.expect(ck.MechanismInvalid, "C_WrapKey", ck.Call{Mechanism: ck.AESGCM, Param: cStruct(iv, 12, 96, 0, 0, 128)}, wrapper, key, out, length)
	c.expect(ck.MechanismInvalid, "C_WrapKeyAuthenticated", ck.Call{Mechanism: ck.AESKeyWrap}, wrapper, key, associated, out, length)
	c.expect(ck.KeyUnextractable, "C_WrapKeyAuthenticated", with(0, ck.Generate), wrapper, c.secret, associated, out, length)
	encrypts := c.importSecret(ck.KeyAES, aeadKey, ck.Wrap.Bool(true), ck.Encrypt.Bool(true))
	c.expect(ck.KeyNotWrappable, "C_WrapKeyAuthenticated", with(0, ck.Generate), encrypts, key, associated, out, length)
}
