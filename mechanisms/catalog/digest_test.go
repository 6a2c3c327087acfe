package catalog_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

func TestDigestsAndHMACsAgreeWithOpenSSL(t *testing.T) {
	message, key := noise(1000), secret(ck.KeyGenericSecret, noise(100))
	for name, ids := range map[string][2]ck.Mechanism{
		"-sm3": {ck.SM3, ck.SM3HMAC}, "-sha1": {ck.SHA1, ck.SHA1HMAC}, "-sha224": {ck.SHA224, ck.SHA224HMAC},
		"-sha256": {ck.SHA256, ck.SHA256HMAC}, "-sha384": {ck.SHA384, ck.SHA384HMAC}, "-sha512": {ck.SHA512, ck.SHA512HMAC},
		"-sha3-224": {ck.SHA3_224, ck.SHA3_224HMAC}, "-sha3-256": {ck.SHA3_256, ck.SHA3_256HMAC},
		"-sha3-384": {ck.SHA3_384, ck.SHA3_384HMAC}, "-sha3-512": {ck.SHA3_512, ck.SHA3_512HMAC},
	} {
		// An operation that is dropped halfway must leave nothing for the next one.
		dropped := must(mech(ids[0]).Start(mechanisms.Digest, nil, nil))
		must(dropped.Update(nil, message))
		dropped.End()
		wantBytes(t, name, must(mech(ids[0]).Run(mechanisms.Digest, nil, nil, message)), openssl(t, message, "dgst", name, "-binary"))

		tag := openssl(t, message, "dgst", name, "-binary", "-mac", "HMAC", "-macopt", "hexkey:"+hex.EncodeToString(key.Value))
		wantBytes(t, name, must(mech(ids[1]).Run(mechanisms.Sign, key, nil, message)), tag)
		wantCode(t, "right tag", verify(ids[1], key, nil, message, tag), 0)
		wantCode(t, "other message", verify(ids[1], key, nil, message[1:], tag), ck.SignatureInvalid)
		wantCode(t, "short tag", verify(ids[1], key, nil, message, tag[1:]), ck.SignatureLenRange)
	}
}

func TestShortenedHMAC(t *testing.T) {
	key, size := secret(ck.KeySHA256HMAC, noise(32)), func(n uint64) []byte { return binary.LittleEndian.AppendUint64(nil, n) }
	tag := must(mech(ck.SHA256HMAC).Run(mechanisms.Sign, key, nil, nil))
	wantCode(t, "12 bytes", verify(ck.SHA256HMACGeneral, key, size(12), nil, tag[:12]), 0)
	wantCode(t, "no bytes", verify(ck.SHA256HMACGeneral, key, size(0), nil, nil), ck.MechanismParamInvalid)
}

// RFC 5869, A.1.
func TestHKDFExample(t *testing.T) {
	base, size := secret(ck.KeyHKDF, bytes.Repeat([]byte{0x0b}, 22)), ck.Ulong(ck.ValueLen, 42)
	want := fromHex("3cb25f25faacd57a90434f64d0362f2a2d2d0a90cf1a5a4c5db02d56ecc4c5bf34007208d5b887185865")
	param := func(extract, expand bool) []byte {
		return ck.Flatten(&ck.HKDFParams{
			Extract: extract, Expand: expand, Hash: ck.SHA256, SaltType: ck.HKDFSaltData,
			Salt: fromHex("000102030405060708090a0b0c"), Info: fromHex("f0f1f2f3f4f5f6f7f8f9"),
		})
	}
	wantBytes(t, "at once", must(derived(ck.HKDFDerive, base, param(true, true), size)).Value, want)
	extracted := must(derived(ck.HKDFDerive, base, param(true, false)))
	wantBytes(t, "in two steps", must(derived(ck.HKDFDerive, extracted, param(false, true), size)).Value, want)

	_, err := derived(ck.HKDFDerive, base, param(false, false))
	wantCode(t, "neither step, which would copy the key", err, ck.MechanismParamInvalid)
}
