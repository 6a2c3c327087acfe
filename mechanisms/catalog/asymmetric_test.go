package catalog_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/asn1"
	"fmt"
	"math/big"
	"slices"
	"sync"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/catalog"
)

var rsaPair = sync.OnceValue(func() pair { return generated(ck.RSAPKCSKeyPairGen, ck.Ulong(ck.ModulusBits, 2048)) })

type derSignature struct{ R, S *big.Int }

func rawToDER(raw []byte) []byte {
	half := len(raw) / 2
	return must(asn1.Marshal(derSignature{new(big.Int).SetBytes(raw[:half]), new(big.Int).SetBytes(raw[half:])}))
}

func derToRaw(der []byte, size int) []byte {
	var s derSignature
	must(asn1.Unmarshal(der, &s))
	return slices.Concat(s.R.FillBytes(make([]byte, size/2)), s.S.FillBytes(make([]byte, size/2)))
}

func withExponent(bits int, e ...byte) pair {
	keys := generated(ck.RSAPKCSKeyPairGen, ck.Ulong(ck.ModulusBits, bits), ck.PublicExponent.Bytes(e))
	must(0, new(keys.private.Attributes()).Settle(ck.Ulong(ck.ModulusBits, bits), ck.PublicExponent.Bytes(e)))
	return keys
}

func pssOptions(hash, mask string, salt int) []string {
	return []string{"-digest", hash, "-pkeyopt", "rsa_padding_mode:pss", "-pkeyopt", "rsa_mgf1_md:" + mask, "-pkeyopt", fmt.Sprint("rsa_pss_saltlen:", salt)}
}

func TestSignaturesAgreeWithOpenSSL(t *testing.T) {
	pss := func(h ck.Mechanism, mgf, salt uint64) []byte {
		return ck.Flatten(&ck.PSSParams{Hash: h, MGF: mgf, SaltLen: salt})
	}
	sm2Pair, message := generated(ck.SM2KeyPairGen), noise(2000)
	for _, row := range []struct {
		id      ck.Mechanism
		keys    pair
		param   []byte
		raw     bool // r‖s, where OpenSSL has DER
		options []string
	}{
		{ck.SM2SM3, sm2Pair, nil, true, []string{"-digest", "sm3", "-pkeyopt", "distid:1234567812345678"}},
		{ck.SM2SM3DER, sm2Pair, []byte{}, false, []string{"-digest", "sm3"}},
		{ck.SM2SM3DER, sm2Pair, []byte("alice"), false, []string{"-digest", "sm3", "-pkeyopt", "distid:alice"}},
		{ck.SM3SM2, sm2Pair, nil, false, []string{"-digest", "sm3", "-pkeyopt", "distid:1234567812345678"}},
		{ck.ECDSASHA1, generated(ck.ECKeyPairGen, p256), nil, true, []string{"-digest", "sha1"}},
		{ck.ECDSASHA256, generated(ck.ECKeyPairGen, p256), nil, true, []string{"-digest", "sha256"}},
		{ck.ECDSASHA512, generated(ck.ECKeyPairGen, p256), nil, true, []string{"-digest", "sha512"}},
		{ck.ECDSASHA384, generated(ck.ECKeyPairGen, p384), nil, true, []string{"-digest", "sha384"}},
		{ck.ECDSASHA512, generated(ck.ECKeyPairGen, p384), nil, true, []string{"-digest", "sha512"}},
		{ck.ECDSASHA256, generated(ck.ECKeyPairGen, p384), nil, true, []string{"-digest", "sha256"}},
		{ck.ECDSASHA256, generated(ck.ECKeyPairGen, k256), nil, true, []string{"-digest", "sha256"}},
		{ck.ECDSASHA224, generated(ck.ECKeyPairGen, p521), nil, true, []string{"-digest", "sha224"}},
		{ck.EdDSA, generated(ck.ECEdwardsKeyPairGen, edwards), nil, false, nil},
		{ck.EdDSA, generated(ck.ECEdwardsKeyPairGen, ed448), nil, false, nil},
		{ck.ECDSASHA256, generated(ck.ECKeyPairGen, p192), nil, true, []string{"-digest", "sha256"}},
		{ck.ECDSASHA3_256, generated(ck.ECKeyPairGen, p224), nil, true, []string{"-digest", "sha3-256"}},
		{ck.ECDSASHA3_224, generated(ck.ECKeyPairGen, brainpool(5)), nil, true, []string{"-digest", "sha3-224"}},
		{ck.ECDSASHA256, generated(ck.ECKeyPairGen, brainpool(7)), nil, true, []string{"-digest", "sha256"}},
		{ck.ECDSASHA3_384, generated(ck.ECKeyPairGen, brainpool(9)), nil, true, []string{"-digest", "sha3-384"}},
		{ck.ECDSASHA256, generated(ck.ECKeyPairGen, brainpool(11)), nil, true, []string{"-digest", "sha256"}},
		{ck.ECDSASHA3_512, generated(ck.ECKeyPairGen, brainpool(13)), nil, true, []string{"-digest", "sha3-512"}},
		{ck.SHA3_224RSAPKCS, withExponent(1024, 3), nil, false, []string{"-digest", "sha3-224"}},
		{ck.SHA3_512RSAPKCS, rsaPair(), nil, false, []string{"-digest", "sha3-512"}},
		{ck.SHA3_256RSAPKCSPSS, withExponent(1025, 17), pss(ck.SHA3_256, ck.MGF1SHA3_256, 94), false, pssOptions("sha3-256", "sha3-256", 94)},
		{ck.SHA384RSAPKCSPSS, withExponent(1030, 1, 0, 0, 5), pss(ck.SHA384, ck.MGF1SHA1, 0), false, pssOptions("sha384", "sha1", 0)},
		{ck.SHA1RSAPKCS, rsaPair(), nil, false, []string{"-digest", "sha1"}},
		{ck.SHA512RSAPKCS, rsaPair(), nil, false, []string{"-digest", "sha512"}},
		{ck.SHA256RSAPKCSPSS, rsaPair(), pss(ck.SHA256, ck.MGF1SHA256, 20), false, pssOptions("sha256", "sha256", 20)},
	} {
		t.Run(row.id.String(), func(t *testing.T) {
			public, private := row.keys.files(t)
			common := append([]string{"pkeyutl", "-rawin", "-in", file(t, message), "-keyform", "DER"}, row.options...)
			ours := must(mech(row.id).Run(mechanisms.Sign, row.keys.private, row.param, message))
			theirs := openssl(t, nil, append(common, "-sign", "-inkey", private)...)
			if row.raw {
				ours, theirs = rawToDER(ours), derToRaw(theirs, len(ours))
			}
			openssl(t, nil, append(common, "-verify", "-pubin", "-inkey", public, "-sigfile", file(t, ours))...)
			wantCode(t, "OpenSSL's signature", verify(row.id, row.keys.public, row.param, message, theirs), 0)
			wantCode(t, "other message", verify(row.id, row.keys.public, row.param, message[1:], theirs), ck.SignatureInvalid)
			wantCode(t, "short signature", verify(row.id, row.keys.public, row.param, message, theirs[:5]), ck.SignatureLenRange)
		})
	}
}

func TestUnhashedRSAMatchesHashed(t *testing.T) {
	keys, message := rsaPair(), noise(100)
	digest := sha256.Sum256(message)
	info := slices.Concat(fromHex("3031300d060960864801650304020105000420"), digest[:])
	wantCode(t, "PKCS#1", verify(ck.SHA256RSAPKCS, keys.public, nil, message, must(mech(ck.RSAPKCS).Run(mechanisms.Sign, keys.private, nil, info))), 0)
	param := ck.Flatten(&ck.PSSParams{Hash: ck.SHA256, MGF: ck.MGF1SHA256, SaltLen: 32})
	signature := must(mech(ck.RSAPKCSPSS).Run(mechanisms.Sign, keys.private, param, digest[:]))
	wantCode(t, "PSS", verify(ck.SHA256RSAPKCSPSS, keys.public, param, message, signature), 0)
	for salt, want := range map[uint64]ck.Error{0: ck.SignatureInvalid, 33: ck.SignatureInvalid, 223: ck.MechanismParamInvalid} {
		other := ck.Flatten(&ck.PSSParams{Hash: ck.SHA256, MGF: ck.MGF1SHA256, SaltLen: salt})
		wantCode(t, "another length of salt", verify(ck.RSAPKCSPSS, keys.public, other, digest[:], signature), want)
	}
	padded := slices.Concat([]byte{1}, bytes.Repeat([]byte{0xff}, 253-len(info)), []byte{0}, info)
	wantCode(t, "raw", verify(ck.SHA256RSAPKCS, keys.public, nil, message, must(mech(ck.RSAX509).Run(mechanisms.Sign, keys.private, nil, padded))), 0)
	_, err := mech(ck.RSAX509).Run(mechanisms.Sign, keys.private, nil, keys.public.Attribute(ck.Modulus))
	wantCode(t, "the modulus", err, ck.DataInvalid)
	_, err = mech(ck.RSAPKCS).Run(mechanisms.Sign, keys.private, nil, noise(246))
	wantCode(t, "no room for padding", err, ck.DataLenRange)
}

func TestEncryptionAgreesWithOpenSSL(t *testing.T) {
	oaep := ck.Flatten(&ck.OAEPParams{Hash: ck.SHA256, MGF: ck.MGF1SHA1, Source: ck.DataSpecified, Label: []byte{0xab}})
	for _, row := range []struct {
		id      ck.Mechanism
		keys    pair
		param   []byte
		options []string
	}{
		{ck.SM2EncryptDER, generated(ck.SM2KeyPairGen), nil, nil},
		{ck.RSAPKCS, rsaPair(), nil, nil},
		{ck.RSAPKCSOAEP, rsaPair(), oaep, []string{
			"-pkeyopt", "rsa_padding_mode:oaep", "-pkeyopt", "rsa_oaep_md:sha256", "-pkeyopt", "rsa_mgf1_md:sha1", "-pkeyopt", "rsa_oaep_label:ab",
		}},
	} {
		public, private := row.keys.files(t)
		m, message, common := mech(row.id), noise(150), append([]string{"pkeyutl", "-keyform", "DER"}, row.options...)
		ours := must(m.Run(mechanisms.Encrypt, row.keys.public, row.param, message))
		wantBytes(t, row.id.String(), openssl(t, ours, append(common, "-decrypt", "-inkey", private)...), message)

		theirs := openssl(t, message, append(common, "-encrypt", "-pubin", "-inkey", public)...)
		op := must(m.Start(mechanisms.Decrypt, row.keys.private, row.param))
		needed, err := op.Final(make([]byte, 149), theirs)
		wantCode(t, "short buffer", err, ck.BufferTooSmall)
		wantBytes(t, "in place, with no byte to spare", theirs[:must(op.Final(theirs[:needed], theirs))], message)
		op.End()
	}
}

func TestECDHAgreesWithOpenSSL(t *testing.T) {
	for i, curve := range []ck.Attr{x25519, x448, p192, p224, p256, p384, p521, k256, brainpool(7), brainpool(13)} {
		generate, montgomery := ck.ECKeyPairGen, i < 2
		if montgomery {
			generate = ck.ECMontgomeryKeyPairGen
		}
		ours, theirs := generated(generate, curve), generated(generate, curve)
		public, _ := ours.files(t)
		_, private := theirs.files(t)
		shared := openssl(t, nil, "pkeyutl", "-derive", "-keyform", "DER", "-inkey", private, "-peerform", "DER", "-peerkey", public)

		p := ck.ECDHParams{KDF: ck.KDFNull, PublicData: theirs.public.Attribute(ck.ECPoint)}
		wantBytes(t, "shared secret", must(derived(ck.ECDH1Derive, ours.private, ck.Flatten(&p))).Value, shared)

		p.KDF, p.SharedData = ck.KDFSHA256, []byte("info")
		want := openssl(t, nil, "kdf", "-binary", "-keylen", "70", "-kdfopt", "digest:sha256",
			"-kdfopt", fmt.Sprintf("hexsecret:%x", shared), "-kdfopt", "info:info", "X963KDF")
		wantBytes(t, "X9.63", must(derived(ck.ECDH1Derive, ours.private, ck.Flatten(&p), ck.Ulong(ck.ValueLen, 70))).Value, want)

		bad := make([]byte, len(shared)) // of a small order
		if !montgomery {
			point := p.PublicData[len(p.PublicData)-2*len(shared):]
			p.PublicData, bad = slices.Concat([]byte{2 | point[len(point)-1]&1}, point[:len(shared)]), flipped(p.PublicData, 20)
			wantBytes(t, "compressed", must(derived(ck.ECDH1Derive, ours.private, ck.Flatten(&p), ck.Ulong(ck.ValueLen, 70))).Value, want)
		}
		p.PublicData = bad
		_, err := derived(ck.ECDH1Derive, ours.private, ck.Flatten(&p))
		wantCode(t, "point off the curve", err, ck.MechanismParamInvalid)
	}
}

// RFC 8032, 7.5.
func TestEd448phExample(t *testing.T) {
	key := imported(ck.ClassPrivateKey, ck.KeyECEdwards, ed448, ck.Value.Bytes(fromHex(
		"833fe62409237b9d62ec77587520911e9a759cec1d19755b7da901b96dca3d42ef7822e0d5104127dc05d6dbefde69e3ab2cec7c867c6e2c49")))
	param := ck.Flatten(&ck.EdDSAParams{Prehash: true})
	signature := must(mech(ck.EdDSA).Run(mechanisms.Sign, key, param, []byte("abc")))
	wantBytes(t, "the start of R", signature[:16], fromHex("822f6901f7480f3d5f562c592994d969"))
	public := imported(ck.ClassPublicKey, ck.KeyECEdwards, ed448, ck.ECPoint.Bytes(key.Attribute(ck.ECPoint)))
	wantCode(t, "prehashed", verify(ck.EdDSA, public, param, []byte("abc"), signature), 0)
	wantCode(t, "pure", verify(ck.EdDSA, public, nil, []byte("abc"), signature), ck.SignatureInvalid)
}

func TestAKeyOfRFC8410HasOneJob(t *testing.T) {
	agreeing, signing := generated(ck.ECEdwardsKeyPairGen, x25519), generated(ck.ECEdwardsKeyPairGen, edwards)
	_, err := mech(ck.EdDSA).Run(mechanisms.Sign, agreeing.private, nil, nil)
	wantCode(t, "signing with X25519", err, ck.KeyTypeInconsistent)
	_, err = derived(ck.ECDH1Derive, signing.private, ck.Flatten(&ck.ECDHParams{KDF: ck.KDFNull, PublicData: noise(32)}))
	wantCode(t, "agreeing with Ed25519", err, ck.KeyTypeInconsistent)
	wantCode(t, "an Edwards curve", mech(ck.ECMontgomeryKeyPairGen).GenerateKeyPair(nil, &ck.Template{ed448}, new(ck.Template)), ck.CurveNotSupported)
}

func TestSigningAllocatesNothing(t *testing.T) {
	sm2Key, p256Key, in, out := generated(ck.SM2KeyPairGen).private, generated(ck.ECKeyPairGen, p256).private, noise(32), noise(256)
	for id, key := range map[ck.Mechanism]*mechanisms.Key{
		ck.SM2: sm2Key, ck.SM2SM3DER: sm2Key, ck.ECDSA: p256Key, ck.ECDSASHA256: p256Key, ck.SHA256RSAPKCS: rsaPair().private,
	} {
		m := mech(id)
		// The race detector makes pools drop a quarter of what they get, so take the best of several.
		least := 1.0
		for range 20 {
			least = min(least, testing.AllocsPerRun(1, func() {
				op := must(m.Start(mechanisms.Sign, key, nil))
				must(op.Final(out, in))
				op.End()
			}))
		}
		if least > 0 {
			t.Errorf("%v allocates", id)
		}
	}
}

func TestACurveThatIsSpelledOutGetsItsName(t *testing.T) {
	for name, curve := range map[string]ck.Attr{"prime256v1": p256, "secp256k1": k256, "brainpoolP512r1": brainpool(13)} {
		for _, form := range []string{"uncompressed", "compressed", "hybrid"} {
			numbers := openssl(t, nil, "ecparam", "-name", name, "-param_enc", "explicit", "-conv_form", form, "-no_seed", "-outform", "DER")
			keys := generated(ck.ECKeyPairGen, ck.ECParams.Bytes(numbers))
			wantBytes(t, name, keys.private.Attribute(ck.ECParams), curve.Value)
			public := func(params []byte) *ck.Template {
				return new(kind(ck.ClassPublicKey, ck.KeyEC, ck.ECParams.Bytes(params), ck.ECPoint.Bytes(keys.public.Attribute(ck.ECPoint))))
			}
			imported := public(numbers)
			must(0, catalog.All.CompleteKey(imported))
			wantBytes(t, name, imported.Bytes(ck.PublicKeyInfo), keys.public.Attribute(ck.PublicKeyInfo))
			inBase := len(numbers) - len(keys.private.Value) - 10
			wantCode(t, "another base point", catalog.All.CompleteKey(public(flipped(numbers, inBase))), ck.CurveNotSupported)
		}
	}
}
