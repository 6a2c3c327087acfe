package catalog_test

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"github.com/emmansun/gmsm/cbcmac"
	gmcipher "github.com/emmansun/gmsm/cipher"
	"github.com/emmansun/gmsm/padding"
	"github.com/emmansun/gmsm/sm4"
	"github.com/emmansun/gmsm/zuc"
	"golang.org/x/crypto/chacha20poly1305"
	"pgregory.net/rapid"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

func drawBytes(t *rapid.T, least, most int) []byte {
	size := rapid.IntRange(least, most).Draw(t, "size")
	return rapid.SliceOfN(rapid.Byte(), size, size).Draw(t, "bytes")
}

func streamed(stream cipher.Stream, in []byte) []byte {
	out := make([]byte, len(in))
	stream.XORKeyStream(out, in)
	return out
}

func inBlocks(mode cipher.BlockMode, in []byte) []byte {
	out := make([]byte, len(in))
	mode.CryptBlocks(out, in)
	return out
}

func sealedBy(aead cipher.AEAD, p *ck.GCMParams, in []byte) (param, out []byte) {
	return ck.Flatten(p), aead.Seal(nil, p.IV, in, p.AAD)
}

// Each of these draws a parameter, and returns it with someone else's result.
var elsewhere = map[ck.Mechanism]func(t *rapid.T, key, iv, in []byte) (param, out []byte){
	ck.SM4ECBPad: func(_ *rapid.T, key, _, in []byte) (param, out []byte) {
		return nil, inBlocks(gmcipher.NewECBEncrypter(must(sm4.NewCipher(key))), padding.NewPKCS7Padding(16).Pad(bytes.Clone(in)))
	},
	ck.SM4CFB: func(_ *rapid.T, key, iv, in []byte) (param, out []byte) {
		return iv, streamed(cipher.NewCFBEncrypter(must(sm4.NewCipher(key)), iv), in) //nolint:staticcheck // gmsm has no other
	},
	ck.SM4OFB: func(_ *rapid.T, key, iv, in []byte) (param, out []byte) {
		return iv, streamed(cipher.NewOFB(must(sm4.NewCipher(key)), iv), in) //nolint:staticcheck // gmsm has no other
	},
	ck.SM4XTS: func(_ *rapid.T, key, iv, in []byte) (param, out []byte) {
		return iv, inBlocks(must(gmcipher.NewGBXTSEncrypter(sm4.NewCipher, key[:16], key[16:], iv)), in)
	},
	ck.SM4XTSIEEE: func(_ *rapid.T, key, iv, in []byte) (param, out []byte) {
		return iv, inBlocks(must(gmcipher.NewXTSEncrypter(sm4.NewCipher, key[:16], key[16:], iv)), in)
	},
	ck.SM4CCM: func(t *rapid.T, key, _, in []byte) (param, out []byte) {
		p := &ck.GCMParams{IV: drawBytes(t, 7, 13), TagBits: 16 * rapid.Uint64Range(4, 8).Draw(t, "tag")}
		p.AAD = bytes.Repeat([]byte{7}, rapid.SampledFrom([]int{0, 1, 14, 15, 30, 0xfeff, 0xff00}).Draw(t, "associated"))
		return sealedBy(must(gmcipher.NewCCMWithNonceAndTagSize(must(sm4.NewCipher(key)), len(p.IV), int(p.TagBits/8))), p, in)
	},
	ck.SM4GCM: func(t *rapid.T, key, _, in []byte) (param, out []byte) {
		p := &ck.GCMParams{IV: drawBytes(t, 1, 20), AAD: drawBytes(t, 0, 40), TagBits: 128}
		return sealedBy(must(cipher.NewGCMWithNonceSize(must(sm4.NewCipher(key)), len(p.IV))), p, in)
	},
	ck.ChaCha20Poly1305: func(t *rapid.T, key, _, in []byte) (param, out []byte) {
		aead := rapid.SampledFrom([]cipher.AEAD{must(chacha20poly1305.New(key)), must(chacha20poly1305.NewX(key))}).Draw(t, "cipher")
		return sealedBy(aead, &ck.GCMParams{IV: drawBytes(t, aead.NonceSize(), aead.NonceSize()), AAD: drawBytes(t, 0, 40), TagBits: 128}, in)
	},
	ck.ZUCEEA3: func(_ *rapid.T, key, iv, in []byte) (param, out []byte) {
		return iv, streamed(must(zuc.NewCipher(key, iv)), in)
	},
	ck.ZUCEIA3: func(_ *rapid.T, key, iv, in []byte) (param, out []byte) {
		return iv, must(zuc.NewHash(key, iv)).Finish(in, 8*len(in))
	},
	ck.AESCMAC: func(_ *rapid.T, key, _, in []byte) (param, out []byte) {
		return nil, cbcmac.NewCMAC(must(aes.NewCipher(key)), 16).MAC(in)
	},
	ck.SM4CMAC: func(_ *rapid.T, key, _, in []byte) (param, out []byte) {
		return nil, cbcmac.NewCMAC(must(sm4.NewCipher(key)), 16).MAC(in)
	},
	ck.SM4CBCMAC: func(_ *rapid.T, key, iv, in []byte) (param, out []byte) {
		padded := make([]byte, mechanisms.RoundUp(max(1, len(in)), 16))
		copy(padded, in)
		return iv, inBlocks(cipher.NewCBCEncrypter(must(sm4.NewCipher(key)), iv), padded)[len(padded)-16:]
	},
}

func TestModesAgreeWithLibrariesInAnyParts(t *testing.T) {
	for id, theirs := range elsewhere {
		m := mech(id)
		size, shortest := int(m.Info().MinKeySize), 0
		if m.Keys[0] == ck.KeySM4XTS {
			shortest = 16
		}
		t.Run(id.String(), rapid.MakeCheck(func(t *rapid.T) {
			key, in := secret(m.Keys[0], drawBytes(t, size, size)), drawBytes(t, shortest, 100)
			in = bytes.Repeat(in, rapid.SampledFrom([]int{1, 1, 1, 97}).Draw(t, "repeats"))
			param, want := theirs(t, key.Value, drawBytes(t, 16, 16), in)
			use := mechanisms.Sign
			if m.Supports(mechanisms.Encrypt) {
				if use = mechanisms.Encrypt; !bytes.Equal(inParts(t, must(m.Start(mechanisms.Decrypt, key, param)), want), in) {
					t.Fatal("their ciphertext decrypts wrongly")
				}
			}
			if got := inParts(t, must(m.Start(use, key, param)), in); !bytes.Equal(got, want) {
				t.Fatalf("got %x, want %x", got, want)
			}
		}))
	}
}

// With an IV of other than 12 bytes, GCM's counter starts anywhere, and only its last 32 bits count.
func TestGCMInPartsWrapsItsCounter(t *testing.T) {
	key, plain, iv := secret(ck.KeyAES, make([]byte, 16)), make([]byte, 1<<20), make([]byte, 8)
	block := must(aes.NewCipher(key.Value))
	aead := must(cipher.NewGCMWithNonceSize(block, len(iv)))
	for first := make([]byte, 16); binary.BigEndian.Uint32(first[12:]) < 1<<32-1<<15; {
		binary.BigEndian.PutUint64(iv, binary.BigEndian.Uint64(iv)+1)
		block.Decrypt(first, aead.Seal(first[:0], iv, nil, nil))
	}
	param, want := sealedBy(aead, &ck.GCMParams{IV: iv, TagBits: 128}, plain)
	op := must(mech(ck.AESGCM).Start(mechanisms.Encrypt, key, param))
	defer op.End()
	wantBytes(t, "the first part", plain[:must(op.Update(plain, plain))], want[:len(plain)])
}

func TestModesRefuse(t *testing.T) {
	aead := func(iv int, bits uint64) []byte { return ck.Flatten(&ck.GCMParams{IV: noise(iv), TagBits: bits}) }
	ctr := func(bits uint64) []byte { return ck.Flatten(&ck.CTRParams{CounterBits: bits, Block: testIV}) }
	length := func(n uint64, iv ...byte) []byte { return slices.Concat(binary.LittleEndian.AppendUint64(nil, n), iv) }
	for i, row := range []struct {
		id    ck.Mechanism
		use   mechanisms.Use
		param []byte
		size  int
		want  ck.Error
	}{
		{ck.AESECB, mechanisms.Encrypt, nil, 17, ck.DataLenRange},
		{ck.AESECB, mechanisms.Encrypt, testIV, 16, 0},
		{ck.AESECB, mechanisms.Sign, nil, 16, ck.MechanismInvalid},
		{ck.AESCBC, mechanisms.Decrypt, testIV, 15, ck.EncryptedDataLenRange},
		{ck.AESCBC, mechanisms.Decrypt, nil, 16, ck.MechanismParamInvalid},
		{ck.AESCBCPad, mechanisms.Decrypt, testIV, 0, ck.EncryptedDataLenRange},
		{ck.AESCBCPad, mechanisms.Decrypt, testIV, 32, ck.EncryptedDataInvalid},
		{ck.AESCTR, mechanisms.Encrypt, ctr(32), 32, 0},
		{ck.AESCTR, mechanisms.Encrypt, ctr(32), 33, ck.DataLenRange},
		{ck.AESCTR, mechanisms.Encrypt, ctr(0), 1, ck.MechanismParamInvalid},
		{ck.AESCTR, mechanisms.Wrap, ctr(32), 16, ck.MechanismInvalid},
		{ck.AESGCM, mechanisms.Encrypt, aead(0, 128), 1, ck.MechanismParamInvalid},
		{ck.AESGCM, mechanisms.Encrypt, aead(12, 32), 1, ck.MechanismParamInvalid},
		{ck.AESGCM, mechanisms.Decrypt, aead(12, 128), 15, ck.EncryptedDataLenRange},
		{ck.AESKeyWrap, mechanisms.Encrypt, nil, 20, ck.DataLenRange},
		{ck.AESKeyWrap, mechanisms.Decrypt, nil, 16, ck.EncryptedDataLenRange},
		{ck.AESKeyWrap, mechanisms.Decrypt, nil, 24, ck.EncryptedDataInvalid},
		{ck.AESKeyWrapKWP, mechanisms.Decrypt, nil, 16, ck.EncryptedDataInvalid},
		{ck.SM4ECBPad, mechanisms.Decrypt, nil, 16, ck.EncryptedDataInvalid},
		{ck.SM4ECBPad, mechanisms.Decrypt, nil, 17, ck.EncryptedDataLenRange},
		{ck.SM4CFB, mechanisms.Encrypt, nil, 16, ck.MechanismParamInvalid},
		{ck.SM4XTS, mechanisms.Encrypt, testIV, 15, ck.DataLenRange},
		{ck.SM4XTS, mechanisms.Decrypt, testIV, 16<<20 + 1, ck.EncryptedDataLenRange},
		{ck.SM4CCM, mechanisms.Encrypt, aead(6, 128), 1, ck.MechanismParamInvalid},
		{ck.SM4CCM, mechanisms.Encrypt, aead(12, 40), 1, ck.MechanismParamInvalid},
		{ck.SM4CCM, mechanisms.Encrypt, aead(13, 32), 1<<16 - 1, 0},
		{ck.SM4CCM, mechanisms.Encrypt, aead(13, 32), 1 << 16, ck.DataLenRange},
		{ck.SM4CCM, mechanisms.Decrypt, aead(12, 128), 15, ck.EncryptedDataLenRange},
		{ck.SM4CCM, mechanisms.Decrypt, aead(12, 128), 16, ck.EncryptedDataInvalid},
		{ck.ChaCha20Poly1305, mechanisms.Encrypt, aead(8, 128), 1, ck.MechanismParamInvalid},
		{ck.ChaCha20Poly1305, mechanisms.Decrypt, aead(12, 128), 20, ck.EncryptedDataInvalid},
		{ck.SM4CMACGeneral, mechanisms.Sign, length(3), 1, ck.MechanismParamInvalid},
		{ck.SM4CMACGeneral, mechanisms.Sign, length(17), 1, ck.MechanismParamInvalid},
		{ck.SM4CBCMACGeneral, mechanisms.Sign, nil, 1, ck.MechanismParamInvalid},
		{ck.SM4CBCMACGeneral, mechanisms.Sign, length(8, 1), 1, ck.MechanismParamInvalid},
		{ck.ZUCEEA3, mechanisms.Encrypt, []byte{0, 0, 0, 0, 32, 0}, 1, ck.MechanismParamInvalid},
		{ck.ZUCEIA3, mechanisms.Sign, []byte{0, 0, 0, 0, 0, 0, 8}, 1, ck.MechanismParamInvalid},
		{ck.ZUCEIA3, mechanisms.Sign, []byte{0}, 1, ck.MechanismParamInvalid},
	} {
		m := mech(row.id)
		_, err := m.Run(row.use, secret(m.Keys[0], make([]byte, m.Info().MinKeySize)), row.param, make([]byte, row.size))
		wantCode(t, fmt.Sprint("row ", i, ", ", row.id), err, row.want)
	}
	_, err := mech(ck.SM4ECB).Run(mechanisms.Encrypt, secret(ck.KeyAES, testIV), nil, testIV)
	wantCode(t, "another cipher's key", err, ck.KeyTypeInconsistent)
}
