package conformance

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"slices"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/conformance/harness"
)

// Each test here tries a way in which one mechanism could do another's work, and so give away a protected key.

var (
	rawRSA      = ck.Call{Mechanism: ck.RSAX509}
	oaepSHA256  = ck.Call{Mechanism: ck.RSAPKCSOAEP, Param: cStruct(ck.SHA256, ck.MGF1SHA256, ck.DataSpecified, 0, 0)}
	rsaAES      = ck.Call{Mechanism: ck.RSAAESKeyWrap, Param: cStruct(256, oaepSHA256.Param)}
	extractable = ck.Extractable.Bool(true)
)

// rsaPair imports both halves of a key, and leaves the private one in the file "rsa".
func (o *caller) rsaPair(attrs ...ck.Attr) (public, private ck.Handle) {
	key := harness.Must(rsa.GenerateKey(rand.Reader, 1024))
	o.Write("rsa", x509.MarshalPKCS1PrivateKey(key))
	numbers := ck.Template{ck.Ulong(ck.KeyTypeAttr, ck.KeyRSA), ck.Modulus.Bytes(key.N.Bytes()), ck.PublicExponent.Bytes([]byte{1, 0, 1})}
	return o.made(o.Create(append(numbers, ck.Ulong(ck.ClassAttr, ck.ClassPublicKey), ck.Wrap.Bool(true))...)),
		o.made(o.Create(slices.Concat(numbers, attrs, ck.Template{ck.Ulong(ck.ClassAttr, ck.ClassPrivateKey), ck.PrivateExponent.Bytes(key.D.Bytes())})...))
}

func TestRawRSAIsNoWayRoundUnwrapping(t *testing.T) {
	o, unwraps := newOwner(t), ck.Unwrap.Bool(true)
	for _, row := range []struct {
		attrs         ck.Template
		sign, decrypt ck.Error
	}{
		{ck.Template{unwraps}, ck.KeyFunctionNotPermitted, ck.KeyFunctionNotPermitted},
		{ck.Template{unwraps, ck.Sign.Bool(true), ck.Decrypt.Bool(false)}, ck.MechanismInvalid, ck.KeyFunctionNotPermitted},
		{ck.Template{ck.Decrypt.Bool(false)}, 0, ck.KeyFunctionNotPermitted},
		{ck.Template{unwraps, ck.Decrypt.Bool(true)}, 0, 0},
	} {
		public, private := o.rsaPair(row.attrs...)
		block := append([]byte{0}, sample[:127]...)
		ciphertext := o.got(o.Encrypt(rawRSA, public, nil, block[1:]))
		signed, err := o.Sign(rawRSA, private, nil, ciphertext)
		if o.refused(row.sign, err); err == nil {
			o.gives("signing", block)(signed, o.Verify(rawRSA, public, ciphertext, signed))
		}
		o.refused(row.decrypt, errorOf(o.Decrypt(rawRSA, private, nil, ciphertext)))
		o.refused(ck.MechanismInvalid, errorOf(o.wrap(rawRSA, public, o.aes(extractable))))
		o.refused(ck.MechanismInvalid, o.unwrapAES(rawRSA, private, ciphertext))
	}
}

func TestRSAAESKeyWrapKeepsItsTemporaryKey(t *testing.T) {
	o := newOwner(t)
	public, private := o.generate(ck.RSAPKCSKeyPairGen, ck.Template{ck.Ulong(ck.ModulusBits, 1024), ck.Wrap.Bool(true)}, ck.Unwrap.Bool(true))
	_, signer := o.pair(ck.ECKeyPairGen, extractable)
	wrapped := o.got(o.wrap(rsaAES, public, signer))
	o.gives("the point", o.get(signer, ck.ECPoint))(o.Attribute(o.made(o.unwrap(rsaAES, private, wrapped, ck.ClassPrivateKey, ck.KeyEC)), ck.ECPoint))

	o.refused(ck.TemplateInconsistent, errorOf(o.unwrap(rsaAES, private, wrapped, ck.ClassPrivateKey, ck.KeyEC, readableKey...)))
	o.refused(ck.WrappedKeyInvalid, o.unwrapAES(oaepSHA256, private, wrapped[:128], ck.Decrypt.Bool(true)))
	o.refused(ck.MechanismInvalid, errorOf(o.Decrypt(rsaAES, private, nil, wrapped)))
	plain, err := o.wrap(oaepSHA256, public, o.aes(extractable))
	o.Check(errors.Join(err, o.unwrapAES(oaepSHA256, private, plain)))

	for _, at := range []int{100, 128, len(wrapped) - 1} {
		o.refused(ck.WrappedKeyInvalid, o.unwrapAES(rsaAES, private, spoilt(wrapped, at)))
	}
	o.refused(ck.WrappedKeyLenRange, o.unwrapAES(rsaAES, private, wrapped[:128]))
	for _, param := range [][]byte{cStruct(256, 0), slices.Concat(cStruct(100), rsaAES.Param[8:])} {
		o.refused(ck.MechanismParamInvalid, errorOf(o.wrap(ck.Call{Mechanism: rsaAES.Mechanism, Param: param}, public, signer)))
	}
}

func TestRSAAESKeyWrapAgreesWithOpenSSL(t *testing.T) {
	o, value := newOwner(t), sample[:45]
	public, private := o.rsaPair(ck.Unwrap.Bool(true))
	const oaep = "pkeyutl -keyform DER -inkey rsa -pkeyopt rsa_padding_mode:oaep -pkeyopt rsa_oaep_md:sha256 -in in -out out "
	openssl := func(line string, in []byte) []byte {
		o.Write("in", in)
		o.Home.Run("openssl", words("%s", line)...)
		return o.Read("out")
	}
	under := func(key []byte) string {
		return "enc -id-aes256-wrap-pad -iv a65959a6 -in in -out out -K " + hex.EncodeToString(key)
	}
	wrapped := o.got(o.wrap(rsaAES, public, o.importSecret(ck.KeyGenericSecret, value, extractable)))
	o.gives("OpenSSL", value)(openssl(under(openssl(oaep+"-decrypt", wrapped[:128]))+" -d", wrapped[128:]), nil)

	theirs := slices.Concat(openssl(oaep+"-encrypt", benchKey), openssl(under(benchKey), value))
	o.gives("unwrapping", value)(o.Attribute(o.made(o.unwrap(rsaAES, private, theirs, ck.ClassSecretKey, ck.KeyGenericSecret, readableKey...)), ck.Value))
}

func TestAWrappingKeyComputesNoBlocks(t *testing.T) {
	o, block := newOwner(t), make([]byte, 16)
	kek := o.made(o.GenerateKey(ck.SM4KeyGen, wrapsOnly...))
	for _, id := range []ck.Mechanism{ck.SM4CMAC, ck.SM4CBCMAC} {
		o.refused(ck.KeyFunctionNotPermitted, errorOf(o.Sign(ck.Call{Mechanism: id}, kek, nil, block)))
		o.refused(ck.KeyFunctionNotPermitted, o.Verify(ck.Call{Mechanism: id}, kek, block, block))
	}
	o.refused(ck.KeyFunctionNotPermitted, errorOf(o.Derive(ck.Call{Mechanism: ck.SM4ECBEncryptData, Param: block}, kek)))
	key := o.aes(extractable)
	for _, use := range []ck.Attribute{ck.Sign, ck.Verify, ck.Derive} {
		o.refused(ck.AttributeReadOnly, o.Call("C_SetAttributeValue", kek, ck.Template{use.Bool(true)}))
		both := o.aes(ck.Wrap.Bool(true), ck.Encrypt.Bool(false), ck.Decrypt.Bool(false), use.Bool(true))
		o.refused(ck.KeyNotWrappable, errorOf(o.wrap(kwp, both, key)))
	}
	for _, id := range []ck.Mechanism{ck.SM4CFB, ck.SM4OFB, ck.SM4CCM, ck.SM4ECBPad} {
		listing := o.made(o.GenerateKey(ck.SM4KeyGen, append(wrapsOnly, allowing(id))...))
		o.refused(ck.MechanismInvalid, errorOf(o.wrap(ck.Call{Mechanism: id, Param: block}, listing, key)))
	}
}

// cardMaster returns an SM4 key whose derived keys cannot be read.
func (o *caller) cardMaster(attrs ...ck.Attr) ck.Handle {
	return o.importSecret(ck.KeySM4, unhex(sm4Example), append(attrs, o.guarding(), ck.Derive.Bool(true))...)
}

func TestACardsKeyNeverLeaves(t *testing.T) {
	o, card := newOwner(t), unhex(sm4Example)
	master, sm4 := o.cardMaster(ck.Wrap.Bool(true), ck.Encrypt.Bool(true)), ck.Ulong(ck.KeyTypeAttr, ck.KeySM4)
	diversify, cmac := ck.Call{Mechanism: ck.SM4ECBEncryptData, Param: slices.Concat(card, card)}, ck.Call{Mechanism: ck.SM4CMAC}
	want := o.got(o.Sign(cmac, o.importSecret(ck.KeySM4, unhex("681edf34d206965e86b3e94f536e4246")), nil, sample))
	o.gives("the card's key", want)(o.Sign(cmac, o.made(o.Derive(diversify, master, sm4)), nil, sample))

	for _, template := range []ck.Template{readableKey, {extractable}, {ck.Ulong(ck.ValueLen, 8)}, {ck.Ulong(ck.ValueLen, 17)}} {
		o.refused(ck.TemplateInconsistent, errorOf(o.Derive(diversify, master, template...)))
	}
	var copied ck.Handle
	o.Check(o.Call("C_CopyObject", master, ck.Template{ck.Derive.Bool(false)}, &copied))
	for _, key := range []ck.Handle{master, copied} {
		for _, err := range []error{
			errorOf(o.Encrypt(ck.Call{Mechanism: ck.SM4ECB}, key, nil, card)),
			errorOf(o.Decrypt(ck.Call{Mechanism: ck.SM4OFB, Param: card}, key, nil, card)),
			errorOf(o.Sign(ck.Call{Mechanism: ck.SM4CBCMAC}, key, nil, card)),
			o.Verify(ck.Call{Mechanism: ck.SM4CBCMACGeneral, Param: cStruct(4)}, key, card, card[:4]),
			errorOf(o.wrap(ck.Call{Mechanism: ck.SM4CBCPad, Param: card}, key, o.aes(readableKey...))),
		} {
			o.refused(ck.KeyFunctionNotPermitted, err)
		}
	}
}

func TestUnpaddedWrappingIsForKeysMadeToAllowIt(t *testing.T) {
	o, value := newOwner(t), unhex(sm4Example)
	key := o.importSecret(ck.KeySM4, value, extractable)
	_, private := o.pair(ck.SM2KeyPairGen, extractable)
	for _, call := range []ck.Call{{Mechanism: ck.SM4ECB}, {Mechanism: ck.SM4CBC, Param: make([]byte, 16)}} {
		kek := o.importSecret(ck.KeySM4, value, append(wrapsOnly, allowing(call.Mechanism))...)
		wrapped := unhex("681edf34d206965e86b3e94f536e4246")
		o.gives(call.Mechanism, wrapped)(o.wrap(call, kek, key))
		o.gives("the check value", o.get(key, ck.CheckValue))(o.Attribute(o.made(o.unwrap(call, kek, wrapped, ck.ClassSecretKey, ck.KeySM4)), ck.CheckValue))

		o.refused(ck.TemplateInconsistent, o.unwrapAES(call, kek, wrapped, readableKey...))
		o.refused(ck.TemplateInconsistent, errorOf(o.unwrap(call, kek, wrapped, ck.ClassSecretKey, ck.KeyGenericSecret, ck.Ulong(ck.ValueLen, 1))))
		o.refused(ck.TemplateInconsistent, errorOf(o.unwrap(call, kek, wrapped, ck.ClassPrivateKey, ck.KeySM2)))
		o.refused(ck.KeyNotWrappable, errorOf(o.wrap(call, kek, private)))
		o.refused(ck.KeySizeRange, errorOf(o.wrap(call, kek, o.importSecret(ck.KeyGenericSecret, sample[:17], extractable))))
		for _, other := range []ck.Handle{o.importSecret(ck.KeySM4, value, wrapsOnly...), o.importSecret(ck.KeySM4, value, append(wrapsOnly, ck.Decrypt.Bool(true))...)} {
			o.refused(ck.MechanismInvalid, errorOf(o.wrap(call, other, key)))
			o.refused(ck.MechanismInvalid, o.unwrapAES(call, other, wrapped))
		}
	}
}

var byEncryption = []ck.Mechanism{ck.AESECBEncryptData, ck.AESCBCEncryptData, ck.SM4ECBEncryptData, ck.SM4CBCEncryptData}

// Such mechanisms as CKM_EXTRACT_KEY_FROM_KEY give a key away piece by piece. Before one more is
// listed here, see that its result is a one-way function of the base key.
func TestEveryDerivationIsOneWay(t *testing.T) {
	oneWay := append([]ck.Mechanism{ck.ECDH1Derive, ck.ECDH1CofactorDerive, ck.HKDFDerive, ck.SM2Exchange, ck.SM9Extract, ck.SM9KEM, ck.SM9Exchange}, byEncryption...)
	o := newOwner(t)
	for _, id := range o.mechanisms() {
		var info [3]ck.Flags
		o.expectOf(0, "C_GetMechanismInfo", o.Slot, id, &info)
		if derives := info[2]&ck.FlagDerive != 0; derives != slices.Contains(oneWay, id) {
			t.Errorf("%v derives keys: %v", id, derives)
		}
	}
	// These two results are as good as a private key.
	for generate, call := range map[ck.Mechanism]ck.Call{ck.SM2KeyPairGen: {Mechanism: ck.SM2Exchange}, ck.SM9SignMasterKeyPairGen: sm9Call(ck.SM9Extract, bob)} {
		_, base := o.pair(generate, stored, ck.Derive.Bool(true))
		o.refused(ck.TemplateInconsistent, errorOf(o.Derive(call, base, readableKey...)))
	}
}

// What these derive is a block under the base key. That says nothing of the key, but is as good as encrypting with it.
func TestNoKeyThatGuardsOthersDerivesByEncryption(t *testing.T) {
	o, block := newOwner(t), make([]byte, 16)
	derives, wraps := ck.Derive.Bool(true), ck.Wrap.Bool(true)
	sensitive, data := o.importSecret(ck.KeySM4, block, extractable), cStruct(block, 16)
	for i, param := range [][]byte{data, slices.Concat(block, data), block, slices.Concat(block, block)} {
		call, keyType, wrap := ck.Call{Mechanism: byEncryption[i], Param: param}, ck.KeyAES, kwp
		if i >= 2 {
			keyType, wrap = ck.KeySM4, ck.Call{Mechanism: ck.SM4KeyWrapKWP}
		}
		plain, wrapper := o.importSecret(keyType, block), o.importSecret(keyType, block, wraps)
		for _, base := range []ck.Handle{plain, wrapper} {
			o.refused(ck.KeyFunctionNotPermitted, errorOf(o.Derive(call, base, readableKey...)))
		}
		o.expect(ck.AttributeReadOnly, "C_SetAttributeValue", wrapper, ck.Template{derives})
		o.expect(ck.AttributeReadOnly, "C_CopyObject", wrapper, ck.Template{derives}, new(ck.Handle))
		both := o.importSecret(keyType, block, wraps, derives)
		o.made(o.Derive(call, both, readableKey...))
		o.refused(ck.KeyNotWrappable, errorOf(o.wrap(wrap, both, sensitive)))
	}
}
