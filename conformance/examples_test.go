package conformance

import (
	"bytes"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/conformance/harness"
)

// The standards' examples, through the library and so through its readers of C structures.

func unhex(s string) []byte { return harness.Must(hex.DecodeString(s)) }

// gives returns a check of a call's result.
func (o *caller) gives(what any, want []byte) func([]byte, error) {
	return func(got []byte, err error) {
		o.T.Helper()
		if err != nil || !bytes.Equal(got, want) {
			o.T.Errorf("%v gives %x, not %x: %v", what, got, want, err)
		}
	}
}

const (
	nistKey, nistIV = "2b7e151628aed2a6abf7158809cf4f3c", "000102030405060708090a0b0c0d0e0f"
	nistBlock       = "6bc1bee22e409f96e93d7e117393172a"
	sm4Example      = "0123456789abcdeffedcba9876543210"
	xtsTweak        = "f0f1f2f3f4f5f6f7f8f9fafbfcfdfeff"
	xtsPlain        = nistBlock + "ae2d8a571e03ac9c9eb76fac45af8e5130c81c46a35ce411e5fbc1191a0a52eff69f2445df4f9b17"
)

func TestCiphersPassTheirExamples(t *testing.T) {
	o := newOwner(t)
	ccm := ck.Flatten(&ck.GCMParams{IV: unhex("00001234567800000000abcd"), AAD: unhex("feedfacedeadbeeffeedfacedeadbeefabaddad2"), TagBits: 128})
	var ccmPlain string
	for _, digit := range "abcdefea" {
		ccmPlain += strings.Repeat(string(digit), 16)
	}
	for _, row := range []struct {
		id                 ck.Mechanism
		keyType            ck.KeyType
		param              []byte
		key, plain, sealed string
	}{
		// GB/T 17964-2021, appendix B.
		{ck.SM4CFB, ck.KeySM4, unhex(nistIV), nistKey, nistBlock, "bc710d762d070b26361da82b54565e46"},
		{ck.SM4OFB, ck.KeySM4, unhex(nistIV), nistKey, nistBlock + "ae2d8a571e03ac9c9eb76fac45af8e51", "bc710d762d070b26361da82b54565e4607a0c62834740ad3240d239125e11621"},
		{
			ck.SM4XTS, ck.KeySM4XTS, unhex(xtsTweak), nistKey + nistIV, xtsPlain,
			"e9538251c71d7b80bbe4483fef497bd12c5c581bd6242fc51e08964fb4f60fdb0ba42f63499279213d318d2c11f6886e903be7f93a1b3479",
		},
		// No standard has a whole example of the next two. The inputs of B.7, with the result that OpenSSL publishes for IEEE 1619's tweaks.
		{
			ck.SM4XTSIEEE, ck.KeySM4XTS, unhex(xtsTweak), nistKey + nistIV, xtsPlain,
			"e9538251c71d7b80bbe4483fef497bd1b3db1a3e60408c575d63ff7db39f83260869f9e2585fec9f0b863bf8fd784b8627d16c0db6d2cfc7",
		},
		// The example of GB/T 32907, and behind it the block of padding as OpenSSL encrypts it.
		{ck.SM4ECBPad, ck.KeySM4, nil, sm4Example, sm4Example, "681edf34d206965e86b3e94f536e4246" + "002a8a4efa863ccad024ac0300bb40d2"},
		// RFC 8998, A.2.
		{
			ck.SM4CCM, ck.KeySM4, ccm, sm4Example, ccmPlain, "48af93501fa62adbcd414cce6034d895dda1bf8f132f042098661572e7483094" +
				"fd12e518ce062c98acee28d95df4416bed31a2f04476c18bb40c84a74b97dc5b16842d4fa186f56ab33256971fa110f4",
		},
		// The whole bytes of the first example of GB/T 33133.2.
		{
			ck.ZUCEEA3, ck.KeyZUC, unhex("660354920f00"), "173d14ba5003731d7a60049470f00a29",
			"6cf65340735552ab0c9752fa6f9025fe0bd675d9005875b2", "a6c85fc66afb8533aafc2518dfe784940ee1e4b030238cc8",
		},
		// RFC 8439, 2.8.2.
		{
			ck.ChaCha20Poly1305, ck.KeyChaCha20, cStruct(unhex("070000004041424344454647"), 12, unhex("50515253c0c1c2c3c4c5c6c7"), 12),
			"808182838485868788898a8b8c8d8e8f909192939495969798999a9b9c9d9e9f",
			hex.EncodeToString([]byte("Ladies and Gentlemen of the class of '99: If I could offer you only one tip for the future, sunscreen would be it.")),
			"d31a8d34648e60db7b86afbc53ef7ec2a4aded51296e08fea9e2b5a736ee62d63dbea45e8ca9671282fafb69da92728b1a71de0a9e060b2905d6a5b67ecd3b36" +
				"92ddbd7f2d778b8c9803aee328091b58fab324e4fad675945585808b4831d7bc3ff4def08e4b7a9de576d26586cec64b61161ae10b594f09e26a7e902ecbd0600691",
		},
	} {
		call, key := ck.Call{Mechanism: row.id, Param: row.param}, o.importSecret(row.keyType, unhex(row.key))
		o.gives(row.id, unhex(row.sealed))(o.Encrypt(call, key, nil, unhex(row.plain)))
		o.gives(row.id, unhex(row.plain))(o.Decrypt(call, key, nil, unhex(row.sealed)))
	}
}

func TestMACsPassTheirExamples(t *testing.T) {
	o, text := newOwner(t), []byte("This is the test message for mac")
	padded := slices.Concat(text[:25], []byte{0x80})
	for _, row := range []struct {
		id             ck.Mechanism
		keyType        ck.KeyType
		param, message []byte
		key, tag       string
	}{
		// RFC 4493, section 4.
		{ck.AESCMAC, ck.KeyAES, nil, nil, nistKey, "bb1d6929e95937287fa37d129b756746"},
		{ck.AESCMACGeneral, ck.KeyAES, cStruct(8), unhex(nistBlock), nistKey, "070a16b46b4d4144"},
		// GB/T 15852.1-2020, appendix B.
		{ck.SM4CMAC, ck.KeySM4, nil, text, sm4Example, "692c437100f3b5ee2b8abcef373d990c"},
		{ck.SM4CMACGeneral, ck.KeySM4, cStruct(8), text[:25], sm4Example, "4738a6c760b280fc"},
		{ck.SM4CBCMAC, ck.KeySM4, nil, padded, sm4Example, "421ad1690aa152e2846fa2a5d83445a9"},
		{ck.SM4CBCMACGeneral, ck.KeySM4, cStruct(4, 0, 0), padded, sm4Example, "421ad169"},
		// GB/T 33133.3, with messages of 1 and 577 bits.
		{ck.ZUCEIA3, ck.KeyZUC, unhex("00000000000007"), []byte{0}, "00000000000000000000000000000000", "c8a9595e"},
		{
			ck.ZUCEIA3, ck.KeyZUC, unhex("a94059da0a0107"), unhex("983b41d47d780c9e1ad11d7eb70391b1de0b35da2dc62f83e7b78d6306ca0ea0" +
				"7e941b7be91348f9fcb170e2217fecd97f9f68adb16e5d7d21e569d280ed775cebde3f4093c5388100"), "c9e6cec4607c72db000aefa88385ab0a", "fae8ff0b",
		},
	} {
		call, key := ck.Call{Mechanism: row.id, Param: row.param}, o.importSecret(row.keyType, unhex(row.key))
		o.gives(row.id, unhex(row.tag))(o.Sign(call, key, nil, row.message))
		o.Check(o.Verify(call, key, row.message, unhex(row.tag)))
		o.refused(ck.SignatureInvalid, o.Verify(call, key, append([]byte{1}, row.message...), unhex(row.tag)))
	}
	// GB/T 32905, appendix A.
	o.gives(ck.SM3, unhex("66c7f0f462eeedd9d1f2d46bdc10e4e24167c4875cf2f7a2297da02b8f4ba8e0"))(o.Digest(ck.Call{Mechanism: ck.SM3}, nil, []byte("abc")))
	// FIPS 202's example of the empty message.
	o.gives(ck.SHA3_224, unhex("6b4e03423667dbb73b6e15454f0eb1abd4597f9a1b078e3f5b5a6bc7"))(o.Digest(ck.Call{Mechanism: ck.SHA3_224}, nil, nil))
}

func TestDerivationsPassTheirExamples(t *testing.T) {
	o, derives := newOwner(t), ck.Derive.Bool(true)
	aes, sm4 := o.importSecret(ck.KeyAES, unhex(nistKey), derives), o.importSecret(ck.KeySM4, unhex(sm4Example), derives)
	private := func(keyType ck.KeyType, params, value string) ck.Handle {
		return o.made(o.Create(ck.Ulong(ck.ClassAttr, ck.ClassPrivateKey), ck.Ulong(ck.KeyTypeAttr, keyType), derives,
			ck.ECParams.Text(params), ck.Value.Bytes(unhex(value))))
	}
	const alice, shared = "77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a", "4a5d9d5ba4ce2de1728e3bf480350f25e07e21c947d19e3376f09b3c1e161742"
	bob := cStruct(ck.KDFNull, 0, 0, 32, unhex("de9edb7d7b7dc1b4d35b61c2ece435373f8343c85b78674dadfc7e146f882b4f"))
	data := cStruct(unhex(nistBlock), 16)
	for _, row := range []struct {
		id     ck.Mechanism
		base   ck.Handle
		param  []byte
		secret string
	}{
		// NIST SP 800-38A, F.1.1 and F.2.1, and GB/T 32907, A.1.
		{ck.AESECBEncryptData, aes, data, "3ad77bb40d7a3660a89ecaf32466ef97"},
		{ck.AESCBCEncryptData, aes, slices.Concat(unhex(nistIV), data), "7649abac8119b246cee98e9b12e9197d"},
		{ck.SM4ECBEncryptData, sm4, unhex(sm4Example), "681edf34d206965e86b3e94f536e4246"},
		{ck.SM4CBCEncryptData, sm4, slices.Concat(unhex(sm4Example), make([]byte, 16)), "681edf34d206965e86b3e94f536e4246"},
		// RFC 7748, 6.1, also with the key as SoftHSM stores it.
		{ck.ECDH1Derive, private(ck.KeyECMontgomery, "\x06\x03\x2b\x65\x6e", alice), bob, shared},
		{ck.ECDH1Derive, private(ck.KeyECEdwards, "\x13\x0acurve25519", alice), bob, shared},
	} {
		call := ck.Call{Mechanism: row.id, Param: row.param}
		o.gives(row.id, unhex(row.secret))(o.Attribute(o.made(o.Derive(call, row.base, readableKey...)), ck.Value))
		o.refused(ck.AttributeSensitive, errorOf(o.Attribute(o.made(o.Derive(call, row.base)), ck.Value)))
		tooLong := ck.MechanismParamInvalid // the parameter has too little data
		if row.id == ck.ECDH1Derive {
			tooLong = ck.KeySizeRange
		}
		o.refused(tooLong, errorOf(o.Derive(call, row.base, ck.Ulong(ck.ValueLen, 33))))
		call.Param = call.Param[1:]
		o.refused(ck.MechanismParamInvalid, errorOf(o.Derive(call, row.base)))
	}
}

func TestHMACKeysAreMadeAsClientsAsk(t *testing.T) {
	o := newOwner(t)
	for _, row := range []struct {
		generate, mac ck.Mechanism
		keyType       ck.KeyType
	}{
		{ck.SHA1KeyGen, ck.SHA1HMAC, ck.KeySHA1HMAC},
		{ck.SHA3_256KeyGen, ck.SHA3_256HMAC, ck.KeySHA3_256HMAC},
		{ck.SHA512KeyGen, ck.SHA512HMAC, ck.KeyGenericSecret},
		{ck.NCSHA256KeyGen, ck.SHA256HMAC, ck.KeySHA256HMAC},
		{ck.GenericSecretKeyGen, ck.SHA256HMAC, ck.KeySHA256HMAC},
		{ck.AESKeyGen, ck.SHA256HMAC, ck.KeyAES},
	} {
		kind := ck.Ulong(ck.KeyTypeAttr, row.keyType)
		key, call := o.made(o.GenerateKey(row.generate, kind, ck.Ulong(ck.ValueLen, 32))), ck.Call{Mechanism: row.mac}
		o.gives(row.generate, kind.Value)(o.Attribute(key, ck.KeyTypeAttr))
		tag, err := o.Sign(call, key, nil, sample)
		o.Check(errors.Join(err, o.Verify(call, key, sample, tag)))
		o.refused(ck.TemplateInconsistent, errorOf(o.GenerateKey(row.generate, ck.Ulong(ck.KeyTypeAttr, ck.KeyChaCha20), ck.Ulong(ck.ValueLen, 32))))
	}
}
