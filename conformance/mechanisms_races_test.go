package conformance

import (
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"hash"

	gmcipher "github.com/emmansun/gmsm/cipher"
	"github.com/emmansun/gmsm/sm2"
	"github.com/emmansun/gmsm/sm3"
	"github.com/emmansun/gmsm/sm4"

	"github.com/warphsm/warphsm/ck"
)

func gmsmHash(h hash.Hash) func(in, out []byte) func() {
	return anew(func(in, out []byte) { h.Reset(); h.Write(in); h.Sum(out[:0]) })
}

func symmetricRaces() []mechanismRace {
	aesKey, sm4Key := secretOf(ck.KeyAES, 32, ck.Encrypt, ck.Decrypt), secretOf(ck.KeySM4, 16)
	hmacKey := secretOf(ck.KeyGenericSecret, 32, ck.Sign)
	cmacKey := secretOf(ck.KeyAES, 32, ck.Sign)
	block, _ := sm4.NewCipher(benchKey[:16])
	gcm := cStruct(benchIV, 12, 96, 0, 0, 128)
	return []mechanismRace{
		{"SHA-1", anySize, digests(ck.SHA1), nil},
		{"SHA-256", anySize, digests(ck.SHA256), nil},
		{"SHA-512", anySize, digests(ck.SHA512), nil},
		{"HMAC-SHA-256", anySize, signs(ck.SHA256HMAC, nil, hmacKey), nil},
		{"AES-CMAC", anySize, signs(ck.AESCMAC, nil, cmacKey), nil},
		{"AES-ECB", anySize, encrypts(ck.AESECB, nil, aesKey), nil},
		{"AES-CBC-encrypt", anySize, encrypts(ck.AESCBCPad, benchIV, aesKey), nil},
		{"AES-CBC-decrypt", anySize, decrypts(ck.AESCBCPad, benchIV, aesKey), nil},
		{"AES-CTR", anySize, encrypts(ck.AESCTR, cStruct(128, 0, 0), aesKey), nil},
		{"AES-GCM-encrypt", anySize, encrypts(ck.AESGCM, gcm, aesKey), nil},
		{"AES-GCM-decrypt", anySize, decrypts(ck.AESGCM, gcm, aesKey), nil},
		{"SM3", anySize, digests(ck.SM3), gmsmHash(sm3.New())},
		{"HMAC-SM3", anySize, signs(ck.SM3HMAC, nil, hmacKey), gmsmHash(hmac.New(sm3.New, benchKey))},
		{"SM4-ECB", anySize, encrypts(ck.SM4ECB, nil, sm4Key), anew(func(in, out []byte) {
			gmcipher.NewECBEncrypter(block).CryptBlocks(out, in)
		})},
		{"SM4-CBC-encrypt", anySize, encrypts(ck.SM4CBC, benchIV, sm4Key), anew(func(in, out []byte) {
			cipher.NewCBCEncrypter(block, benchIV).CryptBlocks(out, in)
		})},
		{"SM4-CBC-decrypt", anySize, decrypts(ck.SM4CBC, benchIV, sm4Key), anew(func(in, out []byte) {
			cipher.NewCBCDecrypter(block, benchIV).CryptBlocks(out, in)
		})},
		{"SM4-CTR", anySize, encrypts(ck.SM4CTR, benchIV, sm4Key), anew(func(in, out []byte) {
			cipher.NewCTR(block, benchIV).XORKeyStream(out, in)
		})},
		{
			"SM4-GCM", anySize, encrypts(ck.SM4GCM, ck.Flatten(&ck.GCMParams{IV: benchIV[:12], TagBits: 128}), sm4Key),
			anew(func(in, out []byte) {
				aead, _ := cipher.NewGCM(block)
				aead.Seal(out[:0], benchIV[:12], in, nil)
			}),
		},
	}
}

var (
	rsa2048     = pairOf(ck.RSAPKCSKeyPairGen, ck.Ulong(ck.ModulusBits, 2048))
	p256Params  = ck.ECParams.Text("\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07")
	p256Keys    = pairOf(ck.ECKeyPairGen, p256Params)
	p384Keys    = pairOf(ck.ECKeyPairGen, ck.ECParams.Text("\x06\x05\x2b\x81\x04\x00\x22"))
	ed25519Keys = pairOf(ck.ECEdwardsKeyPairGen, ck.ECParams.Text("\x06\x03\x2b\x65\x70"))
	ed448Keys   = pairOf(ck.ECEdwardsKeyPairGen, ck.ECParams.Text("\x06\x03\x2b\x65\x71"))
	sm2Keys     = pairOf(ck.SM2KeyPairGen)
)

func asymmetricRaces() []mechanismRace {
	rsa4096 := pairOf(ck.RSAPKCSKeyPairGen, ck.Ulong(ck.ModulusBits, 4096))
	oaep := cStruct(ck.SHA1, ck.MGF1SHA1, ck.DataSpecified, 0, 0)
	pss := cStruct(ck.SHA256, ck.MGF1SHA256, 0)
	theirs, _ := sm2.GenerateKey(rand.Reader)
	return []mechanismRace{
		{"RSA-2048-sign", anySize, signs(ck.SHA256RSAPKCS, nil, rsa2048), nil},
		{"RSA-2048-PSS", oneSize, signs(ck.SHA256RSAPKCSPSS, pss, rsa2048), nil},
		{"RSA-2048-verify", anySize, verifies(ck.SHA256RSAPKCS, rsa2048), nil},
		{"RSA-2048-encrypt", oneSize, encrypts(ck.RSAPKCSOAEP, oaep, rsa2048), nil},
		{"RSA-2048-decrypt", oneSize, decrypts(ck.RSAPKCSOAEP, oaep, rsa2048), nil},
		{"RSA-2048-PSS-verify", oneSize, verifies(ck.SHA256RSAPKCSPSS, rsa2048, pss...), nil},
		{"RSA-2048-raw-sign", oneSize, signs(ck.RSAX509, nil, rsa2048), nil},
		{"RSA-2048-raw-encrypt", oneSize, encrypts(ck.RSAX509, nil, rsa2048), nil},
		{"RSA-4096-sign", oneSize, signs(ck.SHA256RSAPKCS, nil, rsa4096), nil},
		{"RSA-4096-verify", oneSize, verifies(ck.SHA256RSAPKCS, rsa4096), nil},
		{"P-384-sign", oneSize, signs(ck.ECDSA, nil, p384Keys), nil},
		{"P-384-verify", oneSize, verifies(ck.ECDSA, p384Keys), nil},
		{"Ed25519-sign", anySize, signs(ck.EdDSA, nil, ed25519Keys), nil},
		{"Ed25519-verify", anySize, verifies(ck.EdDSA, ed25519Keys), nil},
		{"Ed448-sign", anySize, signs(ck.EdDSA, nil, ed448Keys), nil},
		{"Ed448-verify", anySize, verifies(ck.EdDSA, ed448Keys), nil},
		{"SM2-encrypt", anySize, encrypts(ck.SM2Encrypt, nil, sm2Keys), anew(func(in, _ []byte) { _, _ = sm2.Encrypt(rand.Reader, &theirs.PublicKey, in, nil) })},
		{"SM2-decrypt", anySize, decrypts(ck.SM2Encrypt, nil, sm2Keys), func(in, _ []byte) func() {
			sealed, _ := sm2.Encrypt(rand.Reader, &theirs.PublicKey, in, nil)
			return func() { _, _ = sm2.Decrypt(theirs, sealed) }
		}},
	}
}

// makes times the making of session keys, and their destruction.
func makes(keys keyMaker) lap {
	return func(r *caller, _, _ []byte) func() {
		return func() {
			public, private := keys(r)
			if r.Check(r.Destroy(private)); public != private {
				r.Check(r.Destroy(public))
			}
		}
	}
}

func makesSecret(m ck.Mechanism) lap {
	return makes(func(r *caller) (_, _ ck.Handle) {
		key := r.made(r.GenerateKey(m, ck.Ulong(ck.ValueLen, 32)))
		return key, key
	})
}

// derives takes a parameter that is made from the public point, if there is one.
func derives(m ck.Mechanism, keys keyMaker, param func(point []byte) []byte) lap {
	return func(r *caller, _, _ []byte) func() {
		public, base := keys(r)
		point, _ := r.Attribute(public, ck.ECPoint)
		call := ck.Call{Mechanism: m, Param: param(point)}
		return makes(func(r *caller) (_, _ ck.Handle) {
			key := r.made(r.Derive(call, base, secretKey(ck.KeyGenericSecret, ck.Ulong(ck.ValueLen, 16))...))
			return key, key
		})(r, nil, nil)
	}
}

func agrees(keys keyMaker) lap {
	return derives(ck.ECDH1Derive, keys, func(point []byte) []byte { return cStruct(ck.KDFNull, 0, 0, len(point), point) })
}

// portableCurveRaces has the curves that the generator does not write.
func portableCurveRaces() (races []mechanismRace) {
	const brainpool = "\x06\x09\x2b\x24\x03\x03\x02\x08\x01\x01"
	for _, c := range [][2]string{
		{"P-192", "\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x01"},
		{"P-224", "\x06\x05\x2b\x81\x04\x00\x21"}, {"P-521", "\x06\x05\x2b\x81\x04\x00\x23"},
		{"brainpoolP256r1", brainpool + "\x07"}, {"brainpoolP384r1", brainpool + "\x0b"}, {"brainpoolP512r1", brainpool + "\x0d"},
	} {
		name, keys := c[0], pairOf(ck.ECKeyPairGen, ck.ECParams.Text(c[1]))
		races = append(races, []mechanismRace{
			{name + "-sign", oneSize, signs(ck.ECDSA, nil, keys), nil}, {name + "-verify", oneSize, verifies(ck.ECDSA, keys), nil},
			{name + "-ECDH", oneSize, agrees(keys), nil}, {name + "-generate", oneSize, makes(keys), nil},
		}...)
	}
	return races
}

func keyRaces() []mechanismRace {
	keyWrap, generic := ck.Call{Mechanism: ck.AESKeyWrap}, secretKey(ck.KeyGenericSecret)
	wrapper := func(r *caller, size int) (wrapping ck.Handle, wrap func(out []byte) []byte) {
		wrapping, _ = secretOf(ck.KeyAES, 32, ck.Wrap, ck.Unwrap)(r)
		key := r.made(r.GenerateKey(ck.GenericSecretKeyGen, ck.Ulong(ck.ValueLen, size), ck.Extractable.Bool(true)))
		return wrapping, func(out []byte) []byte { return r.got(r.Output("C_WrapKey", out, keyWrap, wrapping, key)) }
	}
	return []mechanismRace{
		{"AES-wrap", anySize[:2], func(r *caller, in, out []byte) func() {
			_, wrap := wrapper(r, len(in))
			return func() { wrap(out) }
		}, nil},
		{"AES-unwrap", anySize[:2], func(r *caller, in, out []byte) func() {
			wrapping, wrap := wrapper(r, len(in))
			wrapped := wrap(out)
			return makes(func(r *caller) (key, _ ck.Handle) {
				r.Check(r.Call("C_UnwrapKey", keyWrap, wrapping, wrapped, generic, &key))
				return key, key
			})(r, nil, nil)
		}, nil},
		{"P-256-ECDH", oneSize, agrees(p256Keys), nil},
		{"X25519", oneSize, agrees(pairOf(ck.ECEdwardsKeyPairGen, ck.ECParams.Text("\x06\x03\x2b\x65\x6e"))), nil},
		{"X448", oneSize, agrees(pairOf(ck.ECEdwardsKeyPairGen, ck.ECParams.Text("\x06\x03\x2b\x65\x6f"))), nil},
		{"AES-derive", oneSize, derives(ck.AESECBEncryptData, secretOf(ck.KeyAES, 32, ck.Derive), func([]byte) []byte {
			return cStruct(benchKey, 32)
		}), nil},
		{"random", anySize, func(r *caller, in, out []byte) func() {
			return func() { r.Check(r.Call("C_GenerateRandom", out[:len(in)])) }
		}, nil},
		{"session", oneSize, func(r *caller, _, _ []byte) func() {
			return func() { r.Check(r.another().Close()) }
		}, nil},
		{"attribute", oneSize, func(r *caller, _, _ []byte) func() {
			public, _ := p256Keys(r)
			return func() { r.got(r.Attribute(public, ck.ECPoint)) }
		}, nil},
		{"AES-generate", oneSize, makesSecret(ck.AESKeyGen), nil},
		{"RSA-2048-generate", oneSize, makes(rsa2048), nil},
		{"RSA-2048-generate-exponent-3", oneSize, makes(pairOf(ck.RSAPKCSKeyPairGen, ck.Ulong(ck.ModulusBits, 2048), ck.PublicExponent.Text("\x03"))), nil},
		{"HMAC-generate", oneSize, makesSecret(ck.GenericSecretKeyGen), nil},
		{"Ed448-generate", oneSize, makes(ed448Keys), nil},
		{"P-256-generate", oneSize, makes(p256Keys), nil},
		{"P-384-generate", oneSize, makes(p384Keys), nil},
		{"Ed25519-generate", oneSize, makes(ed25519Keys), nil},
		{"SM2-generate", oneSize, makes(sm2Keys), anew(func(_, _ []byte) { _, _ = sm2.GenerateKey(rand.Reader) })},
	}
}
