package conformance

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/sha3"
	"hash"
	"slices"

	"github.com/emmansun/gmsm/cbcmac"
	gmcipher "github.com/emmansun/gmsm/cipher"
	"github.com/emmansun/gmsm/sm4"
	"github.com/emmansun/gmsm/zuc"
	"golang.org/x/crypto/chacha20poly1305"

	"github.com/warphsm/warphsm/ck"
)

func anew(work func(in, out []byte)) func(in, out []byte) func() {
	return func(in, out []byte) func() { return func() { work(in, out) } }
}

// libraryRaces has the mechanisms that SoftHSM 2.6 lacks.
func libraryRaces() []mechanismRace {
	sm4Key, zucKey, nonce := secretOf(ck.KeySM4, 16), secretOf(ck.KeyZUC, 16), benchIV[:12]
	chacha, _ := chacha20poly1305.New(benchKey)
	block, _ := sm4.NewCipher(benchKey[:16])
	ccm, _ := gmcipher.NewCCMWithNonceSize(block, 11)
	return []mechanismRace{
		{"SHA3-256", anySize, digests(ck.SHA3_256), gmsmHash(sha3.New256())},
		{"HMAC-SHA3-256", anySize, signs(ck.SHA3_256HMAC, nil, secretOf(ck.KeyGenericSecret, 32)), gmsmHash(hmac.New(func() hash.Hash { return sha3.New256() }, benchKey))},
		{
			"ChaCha20-Poly1305", anySize, encrypts(ck.ChaCha20Poly1305, cStruct(nonce, 12, 0, 0), secretOf(ck.KeyChaCha20, 32)),
			anew(func(in, out []byte) { chacha.Seal(out[:0], nonce, in, nil) }),
		},
		{"SM4-CMAC", anySize, signs(ck.SM4CMAC, nil, sm4Key), gmsmHash(cbcmac.NewCMAC(block, 16))},
		{"SM4-CBC-MAC", anySize, signs(ck.SM4CBCMAC, nil, sm4Key), anew(func(in, _ []byte) { cbcmac.NewCBCMAC(block, 16).MAC(slices.Clip(in)) })},
		{"SM4-CFB-encrypt", anySize, encrypts(ck.SM4CFB, benchIV, sm4Key), anew(func(in, out []byte) {
			cipher.NewCFBEncrypter(block, benchIV).XORKeyStream(out, in) //nolint:staticcheck // gmsm has no other
		})},
		{"SM4-OFB", anySize, encrypts(ck.SM4OFB, benchIV, sm4Key), anew(func(in, out []byte) {
			cipher.NewOFB(block, benchIV).XORKeyStream(out, in) //nolint:staticcheck // gmsm has no other
		})},
		{"SM4-XTS", anySize, encrypts(ck.SM4XTS, benchIV, secretOf(ck.KeySM4XTS, 32)), anew(func(in, out []byte) {
			mode, _ := gmcipher.NewGBXTSEncrypter(func([]byte) (cipher.Block, error) { return block, nil }, nil, nil, benchIV)
			mode.CryptBlocks(out, in)
		})},
		{
			"SM4-CCM", anySize, encrypts(ck.SM4CCM, ck.Flatten(&ck.GCMParams{IV: nonce[:11], TagBits: 128}), sm4Key),
			anew(func(in, out []byte) { ccm.Seal(out[:0], nonce[:11], in, nil) }),
		},
		{"ZUC-EEA3", anySize, encrypts(ck.ZUCEEA3, benchIV, zucKey), anew(func(in, out []byte) {
			stream, _ := zuc.NewCipher(benchKey[:16], benchIV)
			stream.XORKeyStream(out, in)
		})},
		{"ZUC-EIA3", anySize, signs(ck.ZUCEIA3, benchIV, zucKey), anew(func(in, _ []byte) {
			mac, _ := zuc.NewHash(benchKey[:16], benchIV)
			mac.Finish(in, 8*len(in))
		})},
		{"RSA-2048-AES-wrap", oneSize, wrapsByRSAAES(false), theirRSAAES(false)},
		{"RSA-2048-AES-unwrap", oneSize, wrapsByRSAAES(true), theirRSAAES(true)},
	}
}

func wrapsByRSAAES(undo bool) lap {
	return func(r *caller, _, out []byte) func() {
		public, private := r.generate(ck.RSAPKCSKeyPairGen, ck.Template{ck.Ulong(ck.ModulusBits, 2048), ck.Wrap.Bool(true)}, ck.Unwrap.Bool(true))
		key := r.aes(extractable)
		wrap := func() []byte { return r.got(r.Output("C_WrapKey", out, rsaAES, public, key)) }
		if wrapped := wrap(); undo {
			return func() { r.Check(r.Destroy(r.made(r.unwrap(rsaAES, private, wrapped, ck.ClassSecretKey, ck.KeyAES)))) }
		}
		return func() { wrap() }
	}
}

// theirRSAAES is the standard library's OAEP and key schedule. It leaves out the 12 blocks of the key wrap.
func theirRSAAES(undo bool) func(in, out []byte) func() {
	return func(_, _ []byte) func() {
		key, _ := rsa.GenerateKey(rand.Reader, 2048)
		wrap := func() []byte {
			_, _ = aes.NewCipher(benchKey)
			wrapped, _ := rsa.EncryptOAEP(sha256.New(), rand.Reader, &key.PublicKey, benchKey, nil)
			return wrapped
		}
		if wrapped := wrap(); undo {
			return func() { _, _ = rsa.DecryptOAEP(sha256.New(), nil, key, wrapped, nil) }
		}
		return func() { wrap() }
	}
}
