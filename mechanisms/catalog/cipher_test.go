package catalog_test

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/hex"
	"testing"

	"github.com/emmansun/gmsm/sm4"
	"pgregory.net/rapid"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

var testIV = fromHex("000102030405060708090a0bfffffffe")

var cipherModes = []struct {
	id      ck.Mechanism
	keyType ck.KeyType
	keySize int
	param   []byte
	unit    int
	openssl []string
}{
	{ck.SM4ECB, ck.KeySM4, 16, nil, 16, []string{"-sm4-ecb", "-nopad"}},
	{ck.SM4CBC, ck.KeySM4, 16, testIV, 16, []string{"-sm4-cbc", "-nopad"}},
	{ck.SM4CBCPad, ck.KeySM4, 16, testIV, 1, []string{"-sm4-cbc"}},
	{ck.SM4CTR, ck.KeySM4, 16, testIV, 1, []string{"-sm4-ctr"}},
	{ck.SM4ECBPad, ck.KeySM4, 16, nil, 1, []string{"-sm4-ecb"}},
	{ck.SM4CFB, ck.KeySM4, 16, testIV, 1, []string{"-sm4-cfb"}},
	{ck.SM4OFB, ck.KeySM4, 16, testIV, 1, []string{"-sm4-ofb"}},
	{ck.SM4GCM, ck.KeySM4, 16, ck.Flatten(&ck.GCMParams{IV: testIV, TagBits: 128}), 1, nil},
	{ck.SM4GCM, ck.KeySM4, 16, ck.Flatten(&ck.GCMParams{IV: testIV[:12], TagBits: 128}), 1, nil},
	{ck.AESECB, ck.KeyAES, 16, nil, 16, []string{"-aes-128-ecb", "-nopad"}},
	{ck.AESCBC, ck.KeyAES, 24, testIV, 16, []string{"-aes-192-cbc", "-nopad"}},
	{ck.AESCBCPad, ck.KeyAES, 32, testIV, 1, []string{"-aes-256-cbc"}},
	{ck.AESCTR, ck.KeyAES, 32, ck.Flatten(&ck.CTRParams{CounterBits: 64, Block: testIV}), 1, []string{"-aes-256-ctr"}},
	{ck.AESGCM, ck.KeyAES, 16, ck.Flatten(&ck.GCMParams{IV: testIV[:12], AAD: testIV, TagBits: 96}), 1, nil},
}

func TestCiphersAgreeWithOpenSSL(t *testing.T) {
	for _, mode := range cipherModes {
		if mode.openssl == nil {
			continue
		}
		key, plain := secret(mode.keyType, noise(mode.keySize)), noise(3001/mode.unit*mode.unit)
		args := append([]string{"enc", "-K", hex.EncodeToString(key.Value), "-iv", hex.EncodeToString(testIV)}, mode.openssl...)
		want := openssl(t, plain, args...)
		wantBytes(t, mode.id.String(), must(mech(mode.id).Run(mechanisms.Encrypt, key, mode.param, plain)), want)
		wantBytes(t, mode.id.String(), must(mech(mode.id).Run(mechanisms.Decrypt, key, mode.param, want)), plain)
	}
}

func TestGCMAgreesWithLibraries(t *testing.T) {
	value, plain, aad := noise(16), noise(500), noise(21)
	param := ck.Flatten(&ck.GCMParams{IV: testIV[:12], AAD: aad, TagBits: 104})
	for id, block := range map[ck.Mechanism]cipher.Block{ck.AESGCM: must(aes.NewCipher(value)), ck.SM4GCM: must(sm4.NewCipher(value))} {
		m := mech(id)
		key, want := secret(m.Keys[0], value), must(cipher.NewGCMWithTagSize(block, 13)).Seal(nil, testIV[:12], plain, aad)
		wantBytes(t, id.String(), must(m.Run(mechanisms.Encrypt, key, param, plain)), want)
		op, got := must(m.Start(mechanisms.Encrypt, key, param)), make([]byte, len(want))
		must(op.Update(got, plain))
		must(op.Final(got[len(plain):], nil))
		op.End()
		wantBytes(t, "with room for only the tag at the end", got, want)
		want[3] ^= 1
		_, err := m.Run(mechanisms.Decrypt, key, param, want)
		wantCode(t, "altered ciphertext", err, ck.EncryptedDataInvalid)
	}
}

// inParts feeds the input in random parts, each first to an empty buffer and then to one that
// overlaps the part at a random offset.
func inParts(t *rapid.T, op mechanisms.Operation, in []byte) (all []byte) {
	defer op.End()
	for final := false; !final; {
		n := rapid.IntRange(0, len(in)).Draw(t, "part")
		final = n == len(in)
		step := op.Update
		if final {
			step = op.Final
		}
		size := must(op.Size(in[:n], final))
		if size > 0 {
			if needed, err := step(nil, in[:n]); needed != size || ck.Code(err) != ck.BufferTooSmall {
				t.Fatalf("with no buffer: %d, %v; want %d", needed, err, size)
			}
		}
		memory := make([]byte, 40+max(size, n))
		part, out := memory[20:][:copy(memory[20:], in[:n])], memory[rapid.SampledFrom([]int{20, 3, 37}).Draw(t, "offset"):]
		all, in = append(all, out[:must(step(out[:size], part))]...), in[n:]
	}
	return all
}

func TestCiphersGiveTheSameInAnyParts(t *testing.T) {
	for _, mode := range cipherModes {
		key, m := secret(mode.keyType, noise(mode.keySize)), mech(mode.id)
		rapid.Check(t, func(t *rapid.T) {
			plain := noise(rapid.IntRange(0, 100).Draw(t, "size") / mode.unit * mode.unit)
			want := must(m.Run(mechanisms.Encrypt, key, mode.param, plain))
			if got := inParts(t, must(m.Start(mechanisms.Encrypt, key, mode.param)), plain); !bytes.Equal(got, want) {
				t.Fatalf("%v encrypts to %x in parts, and to %x at once", mode.id, got, want)
			}
			if got := inParts(t, must(m.Start(mechanisms.Decrypt, key, mode.param)), want); !bytes.Equal(got, plain) {
				t.Fatalf("%v decrypts to %x, not %x", mode.id, got, plain)
			}
		})
	}
}

// RFC 3394, 4.6, and RFC 5649, section 6.
func TestKeyWrapExamples(t *testing.T) {
	const paddedKEK = "5840df6e29b02af1ab493b705bf16ea1ae8338f4dcc176a8"
	for _, row := range []struct {
		id                ck.Mechanism
		kek, key, wrapped string
	}{
		{
			ck.AESKeyWrap, "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f",
			"00112233445566778899aabbccddeeff000102030405060708090a0b0c0d0e0f",
			"28c9f404c4b810f4cbccb35cfb87f8263f5786e2d80ed326cbc7f0e71a99f43bfb988b9b7a02dd21",
		},
		{ck.AESKeyWrapKWP, paddedKEK, "c37b7e6492584340bed12207808941155068f738", "138bdeaa9b8fa7fc61f97742e72248ee5ae6ae5360d1ae6a5f54f373fa543b6a"},
		{ck.AESKeyWrapPad, paddedKEK, "466f7250617369", "afbeb0f07dfbf5419200f2ccb50bb24f"},
	} {
		kek, m := secret(ck.KeyAES, fromHex(row.kek)), mech(row.id)
		wantBytes(t, "wrapped", must(m.WrapKey(kek, nil, secret(ck.KeyGenericSecret, fromHex(row.key)))), fromHex(row.wrapped))
		key := kind(ck.ClassSecretKey, ck.KeyGenericSecret)
		must(0, m.UnwrapKey(kek, nil, fromHex(row.wrapped), &key))
		wantBytes(t, "unwrapped", unseal(key).Value, fromHex(row.key))
	}
}
