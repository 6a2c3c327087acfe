package catalog_test

import (
	"bytes"
	"encoding/asn1"
	"fmt"
	"slices"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/catalog"
)

func TestImportRefuses(t *testing.T) {
	one := ck.Value.Bytes([]byte{1})
	point := ck.ECPoint.Bytes(generated(ck.SM2KeyPairGen).public.Attribute(ck.ECPoint))
	modulus, exponent := ck.Modulus.Bytes(rsaPair().public.Attribute(ck.Modulus)), ck.PublicExponent.Bytes([]byte{1, 0, 1})
	for i, row := range []struct {
		key  ck.Template
		want ck.Error
	}{
		{kind(ck.ClassPrivateKey, ck.KeySM2, one), 0},
		{kind(ck.ClassPrivateKey, ck.KeySM2), ck.TemplateIncomplete},
		{kind(ck.ClassPrivateKey, ck.KeySM2, ck.Value.Bytes(make([]byte, 32))), ck.AttributeValueInvalid},
		{kind(ck.ClassPrivateKey, ck.KeySM2, ck.Value.Bytes(bytes.Repeat([]byte{1}, 33))), ck.AttributeValueInvalid},
		// n-1, for which 1+d has no inverse.
		{kind(ck.ClassPrivateKey, ck.KeySM2, ck.Value.Bytes(fromHex("fffffffeffffffffffffffffffffffff7203df6b21c6052b53bbf40939d54122"))), ck.AttributeValueInvalid},
		{kind(ck.ClassPrivateKey, ck.KeySM2, one, point), ck.TemplateInconsistent},
		{kind(ck.ClassPrivateKey, ck.KeySM2, one, p256), ck.TemplateInconsistent},
		{kind(ck.ClassPrivateKey, ck.KeyEC, one, sm2Curve), ck.TemplateInconsistent},
		{kind(ck.ClassPrivateKey, ck.KeyEC, one, curveNamed(1, 3, 132, 0, 31)), ck.CurveNotSupported},
		{kind(ck.ClassPublicKey, ck.KeySM2, ck.ECPoint.Bytes(point.Value[2:])), 0},
		{kind(ck.ClassPublicKey, ck.KeyEC, point, p256), ck.AttributeValueInvalid},
		{kind(ck.ClassPublicKey, ck.KeyECEdwards, point, edwards), ck.AttributeValueInvalid},
		{kind(ck.ClassPublicKey, ck.KeyRSA, ck.Modulus.Bytes([]byte{15}), exponent), ck.AttributeValueInvalid},
		{kind(ck.ClassPublicKey, ck.KeyRSA, modulus, ck.PublicExponent.Bytes([]byte{1})), ck.AttributeValueInvalid},
		{kind(ck.ClassPrivateKey, ck.KeyRSA, modulus, exponent, ck.PrivateExponent.Bytes(nil)), ck.AttributeValueInvalid},
		{kind(ck.ClassPrivateKey, ck.KeyRSA, modulus, exponent, ck.PrivateExponent.Bytes(noise(255))), ck.AttributeValueInvalid},
		{kind(ck.ClassSecretKey, ck.KeySM4, ck.Value.Bytes(noise(32))), ck.AttributeValueInvalid},
		{kind(ck.ClassSecretKey, ck.KeyAES, ck.Value.Bytes(noise(20))), ck.AttributeValueInvalid},
		{kind(ck.ClassSecretKey, ck.KeyAES, ck.Value.Bytes(make([]byte, 16)), ck.CheckValue.Text("abc")), ck.AttributeValueInvalid},
		{kind(ck.ClassSecretKey, ck.KeyGenericSecret, one, ck.Ulong(ck.ValueLen, 2)), ck.TemplateInconsistent},
		{kind(ck.ClassSecretKey, ck.KeyRSA, one), ck.TemplateInconsistent},
		{kind(ck.ClassSecretKey, 0x13, one), ck.AttributeValueInvalid},
	} {
		wantCode(t, fmt.Sprint("row ", i), catalog.All.CompleteKey(&row.key), row.want)
	}
}

func TestCheckValues(t *testing.T) {
	value := ck.Value.Bytes(noise(16))
	for keyType, cipher := range map[ck.KeyType]string{ck.KeyAES: "-aes-128-ecb", ck.KeySM4: "-sm4-ecb"} {
		want := openssl(t, make([]byte, 16), "enc", cipher, "-K", fmt.Sprintf("%x", value.Value))[:3]
		wantBytes(t, "computed", imported(ck.ClassSecretKey, keyType, value).Attribute(ck.CheckValue), want)
		wantBytes(t, "given", imported(ck.ClassSecretKey, keyType, value, ck.CheckValue.Bytes(want)).Attribute(ck.CheckValue), want)
		wantBytes(t, "suppressed", imported(ck.ClassSecretKey, keyType, value, ck.CheckValue.Bytes(nil)).Attribute(ck.CheckValue), nil)
	}
}

func TestRSAImportFindsThePrimes(t *testing.T) {
	whole := rsaPair().private
	take := func(a ck.Attribute) ck.Attr { return a.Bytes(whole.Attribute(a)) }
	key := imported(ck.ClassPrivateKey, ck.KeyRSA, take(ck.Modulus), take(ck.PublicExponent), take(ck.PrivateExponent))
	if p := key.Attribute(ck.Prime1); !bytes.Equal(p, whole.Attribute(ck.Prime1)) && !bytes.Equal(p, whole.Attribute(ck.Prime2)) {
		t.Errorf("%x is not a factor", p)
	}
}

func TestTemplatesOfPKCS11Tool(t *testing.T) {
	public, private := kind(ck.ClassPublicKey, ck.KeyEC, p256), kind(ck.ClassPrivateKey, ck.KeyEC)
	must(0, mech(ck.SM2KeyPairGen).GenerateKeyPair(nil, &public, &private))
	symmetric := kind(ck.ClassSecretKey, ck.KeyAES, ck.Ulong(ck.ValueLen, 16))
	must(0, mech(ck.SM4KeyGen).GenerateKey(nil, &symmetric))
	if got := []ck.KeyType{unseal(public).Type, unseal(private).Type, unseal(symmetric).Type}; !slices.Equal(got, []ck.KeyType{ck.KeySM2, ck.KeySM2, ck.KeySM4}) {
		t.Errorf("the key types are %v", got)
	}

	agreeing := generated(ck.ECMontgomeryKeyPairGen, ck.ECParams.Text("\x13\x0bcurve25519"))
	wantBytes(t, "the name of X25519", agreeing.private.Attribute(ck.ECParams), must(asn1.Marshal("curve25519")))

	public, private = kind(ck.ClassPublicKey, ck.KeyEC, p384), nil
	wantCode(t, "P-384", mech(ck.SM2KeyPairGen).GenerateKeyPair(nil, &public, &private), ck.TemplateInconsistent)
	symmetric = kind(ck.ClassSecretKey, ck.KeyAES, ck.Ulong(ck.ValueLen, 32))
	wantCode(t, "AES-256", mech(ck.SM4KeyGen).GenerateKey(nil, &symmetric), ck.TemplateInconsistent)
	symmetric = ck.Template{ck.Value.Bytes(noise(16))}
	wantCode(t, "a chosen value", mech(ck.SM4KeyGen).GenerateKey(nil, &symmetric), ck.TemplateInconsistent)
}

func TestEveryKeySurvivesWrapping(t *testing.T) {
	aesKey, sm4Key, sm2Pair := secret(ck.KeyAES, noise(32)), secret(ck.KeySM4, noise(16)), generated(ck.SM2KeyPairGen)
	keys := []*mechanisms.Key{
		sm4Key, sm2Pair.private, rsaPair().private, generated(ck.ECKeyPairGen, p256).private,
		generated(ck.ECKeyPairGen, p521).private, generated(ck.ECEdwardsKeyPairGen, edwards).private,
		generated(ck.ECEdwardsKeyPairGen, ed448).private, generated(ck.ECMontgomeryKeyPairGen, x448).private, generated(ck.ECKeyPairGen, brainpool(9)).private,
	}
	for _, row := range []struct {
		id    ck.Mechanism
		with  pair
		param []byte
		keys  []*mechanisms.Key
	}{
		{ck.AESKeyWrap, pair{aesKey, aesKey}, nil, keys},
		{ck.AESKeyWrapPad, pair{aesKey, aesKey}, nil, keys},
		{ck.AESCBCPad, pair{aesKey, aesKey}, testIV, keys},
		{ck.SM4CBCPad, pair{sm4Key, sm4Key}, testIV, keys},
		{ck.SM2Encrypt, sm2Pair, nil, keys},
		{ck.RSAPKCS, rsaPair(), nil, keys[:2]},
		{ck.RSAAESKeyWrap, rsaPair(), ck.Flatten(&ck.RSAAESParams{AESKeyBits: 128, OAEP: ck.OAEPParams{Hash: ck.SHA1, MGF: ck.MGF1SHA1}}), keys},
	} {
		for _, key := range row.keys {
			m, again := mech(row.id), kind(key.Class, key.Type)
			wrapped := must(m.WrapKey(row.with.public, row.param, key))
			must(0, m.UnwrapKey(row.with.private, row.param, wrapped, &again))
			for _, a := range key.Attributes() {
				wantBytes(t, fmt.Sprint(row.id, " ", key.Type, " ", a.Type), unseal(again).Attribute(a.Type), a.Value)
			}
		}
	}
}

func TestUnwrapRefuses(t *testing.T) {
	kek, m := secret(ck.KeyAES, noise(32)), mech(ck.AESKeyWrap)
	symmetric, private := must(m.WrapKey(kek, nil, kek)), must(m.WrapKey(kek, nil, generated(ck.SM2KeyPairGen).private))
	for name, row := range map[string]struct {
		wrapped []byte
		key     ck.Template
		want    ck.Error
	}{
		"cut off": {symmetric[1:], kind(ck.ClassSecretKey, ck.KeyAES), ck.WrappedKeyLenRange},
		"damaged": {symmetric[8:], kind(ck.ClassSecretKey, ck.KeyAES), ck.WrappedKeyInvalid},
		// A one-byte prefix of a key could be found by trial, and then the next byte.
		"a prefix":      {symmetric, kind(ck.ClassSecretKey, ck.KeyGenericSecret, ck.Ulong(ck.ValueLen, 1)), ck.TemplateInconsistent},
		"not PKCS#8":    {symmetric, kind(ck.ClassPrivateKey, ck.KeySM2), ck.WrappedKeyInvalid},
		"another curve": {private, kind(ck.ClassPrivateKey, ck.KeyEC), ck.TemplateInconsistent},
		"another type":  {private, kind(ck.ClassPrivateKey, ck.KeyRSA), ck.TemplateInconsistent},
		"no type":       {symmetric, nil, ck.TemplateIncomplete},
	} {
		wantCode(t, name, m.UnwrapKey(kek, nil, row.wrapped, &row.key), row.want)
	}
}

func TestReleaseWipesTheLoan(t *testing.T) {
	for _, source := range []*mechanisms.Key{generated(ck.SM2KeyPairGen).private, secret(ck.KeySM4, noise(16))} {
		memory := make([]byte, catalog.All.KeyMemory(source.Attributes()))
		key := must(catalog.All.NewKey(source.Attributes(), memory))
		if !bytes.Contains(memory, source.Value) || key.ID == source.ID {
			t.Errorf("a %v key is not in its own memory under its own ID", key.Type)
		}
		key.Release()
		wantBytes(t, "after Release", memory, make([]byte, len(memory)))
	}
}

// FuzzUnwrap hands any bytes to the PKCS#8 parsers. What they accept must make a usable key.
func FuzzUnwrap(f *testing.F) {
	for _, keys := range []pair{generated(ck.SM2KeyPairGen), generated(ck.ECKeyPairGen, p384), generated(ck.ECEdwardsKeyPairGen, edwards), generated(ck.ECMontgomeryKeyPairGen, x448), rsaPair()} {
		f.Add(pkcs8(keys.private), uint64(keys.private.Type))
	}
	kek, m := secret(ck.KeyAES, noise(16)), mech(ck.AESCBCPad)
	f.Fuzz(func(t *testing.T, encoded []byte, keyType uint64) {
		key := kind(ck.ClassPrivateKey, ck.KeyType(keyType))
		err := m.UnwrapKey(kek, testIV, must(m.Run(mechanisms.Encrypt, kek, testIV, encoded)), &key)
		if err == nil {
			unseal(key).Release()
		} else if ck.Code(err) == ck.GeneralError {
			t.Errorf("an error without a code: %v", err)
		}
	})
}

// FuzzParameters starts every operation and derivation with any parameter.
func FuzzParameters(f *testing.F) {
	sm2Pair, p256Pair := generated(ck.SM2KeyPairGen), generated(ck.ECKeyPairGen, p256)
	keys := []*mechanisms.Key{
		secret(ck.KeyAES, noise(16)), secret(ck.KeySM4, noise(16)), secret(ck.KeyGenericSecret, noise(16)),
		sm2Pair.private, p256Pair.private, rsaPair().public, generated(ck.ECEdwardsKeyPairGen, edwards).private,
		must(derived(ck.SM2Exchange, sm2Pair.private, nil)), generated(ck.ECMontgomeryKeyPairGen, x25519).private,
		secret(ck.KeySM4XTS, noise(32)), secret(ck.KeyZUC, noise(16)), secret(ck.KeyChaCha20, noise(32)),
	}
	for _, mode := range cipherModes {
		f.Add(uint64(mode.id), mode.param, noise(32))
	}
	f.Add(uint64(ck.RSAPKCSOAEP), ck.Flatten(&ck.OAEPParams{Hash: ck.SHA1, MGF: ck.MGF1SHA1}), noise(32))
	for _, id := range []ck.Mechanism{ck.SM4XTS, ck.SM4CBCMAC, ck.SM4CBCMACGeneral, ck.SM4CBCEncryptData, ck.ZUCEEA3, ck.ZUCEIA3, ck.RSAX509} {
		f.Add(uint64(id), testIV, noise(33))
	}
	f.Add(uint64(ck.SM4CCM), ck.Flatten(&ck.GCMParams{IV: testIV[:12], TagBits: 128}), noise(32))
	f.Add(uint64(ck.AESCBCEncryptData), ck.Flatten(&ck.EncryptDataParams{IV: testIV, Data: testIV}), noise(16))
	f.Add(uint64(ck.EdDSA), ck.Flatten(&ck.EdDSAParams{Prehash: true}), noise(32))
	f.Add(uint64(ck.HKDFDerive), ck.Flatten(&ck.HKDFParams{Expand: true, Hash: ck.SM3}), noise(1))
	f.Add(uint64(ck.ECDH1Derive), ck.Flatten(&ck.ECDHParams{KDF: ck.KDFNull, PublicData: p256Pair.public.Attribute(ck.ECPoint)}), noise(1))
	f.Add(uint64(ck.SM2Exchange), exchangeParam(1, sm2Pair.public, barePoint(sm2Pair.public), nil, "id"), noise(1))
	f.Fuzz(func(t *testing.T, id uint64, param, in []byte) {
		m, err := catalog.All.Mechanism(ck.Mechanism(id))
		if err != nil {
			return
		}
		for _, key := range keys {
			_, err := derived(m.ID, key, param, ck.Ulong(ck.ValueLen, len(in)))
			failures := []error{err}
			for _, use := range []mechanisms.Use{mechanisms.Sign, mechanisms.Encrypt, mechanisms.Decrypt} {
				_, err := m.Run(use, key, param, in)
				failures = append(failures, err)
			}
			if slices.ContainsFunc(failures, func(err error) bool { return ck.Code(err) == ck.GeneralError }) {
				t.Errorf("an error without a code: %v", failures)
			}
		}
	})
}
