package main

import (
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/cipherfile"
	"github.com/warphsm/warphsm/internal/keyfile"
	"github.com/warphsm/warphsm/mechanisms"
)

// A cipherScheme is how the command encrypts with one kind of key.
type cipherScheme struct {
	formats          []string
	encrypt, decrypt func(k *key, flags *cipherFlags, in []byte) ([]byte, error)
	// batches is how the names of the batch operations begin, where there are any.
	batches string
	// gcm is set for a secret key.
	gcm ck.Mechanism
}

var (
	sm9Cipher = &cipherScheme{formats: []string{"der", "raw", "gmssl"}, encrypt: encryptSM9, decrypt: decryptSM9, batches: "sm9"}

	cipherSchemes = map[*keyfile.Kind]*cipherScheme{
		keyfile.SM2:        {formats: []string{"der", "raw", "c1c2c3"}, encrypt: encryptSM2, decrypt: decryptSM2, batches: "sm2"},
		keyfile.RSA:        {encrypt: oaep(mechanisms.Encrypt), decrypt: oaep(mechanisms.Decrypt)},
		keyfile.SM4:        gcm(ck.SM4GCM, "sm4-gcm"),
		keyfile.AES:        gcm(ck.AESGCM, "aes-gcm"),
		keyfile.SM9Enc:     sm9Cipher,
		keyfile.SM9EncUser: sm9Cipher,
	}
)

func (f *cipherFlags) schemeFor(k *key) (*cipherScheme, error) {
	kind := k.kind()
	scheme := cipherSchemes[kind]
	if kind.Type == ck.KeyMLKEM {
		scheme = new(cipherScheme) // all its files are chunks
	}
	switch {
	case scheme == nil:
		return nil, fmt.Errorf("the command does not encrypt with a key of type %s", kind.Name)
	case f.format != "" && !slices.Contains(scheme.formats, f.format):
		return nil, usagef("a key of type %s has no --format %s", kind.Name, f.format)
	case !kind.IsSM9() && (f.mode != "" || f.identity != ""):
		return nil, usagef("--id and --mode are for SM9 keys")
	}
	return scheme, nil
}

func encryptSM2(k *key, flags *cipherFlags, plain []byte) ([]byte, error) {
	if flags.format == "" || flags.format == "der" {
		return k.run(mechanisms.Encrypt, ck.Call{Mechanism: ck.SM2EncryptDER}, plain)
	}
	raw, err := k.run(mechanisms.Encrypt, ck.Call{Mechanism: ck.SM2Encrypt}, plain)
	if err == nil && flags.format == "c1c2c3" {
		cipherfile.ToC1C2C3(raw)
	}
	return raw, err
}

// decryptSM2 tries each layout in turn. C3 proves which one is right.
func decryptSM2(k *key, _ *cipherFlags, ciphertext []byte) (plain []byte, err error) {
	for _, mechanism := range []ck.Mechanism{ck.SM2EncryptDER, ck.SM2Encrypt} {
		if plain, err = k.run(mechanisms.Decrypt, ck.Call{Mechanism: mechanism}, ciphertext); !isUndecryptable(err) {
			return plain, err
		}
	}
	if !cipherfile.FromC1C2C3(ciphertext) {
		return nil, err
	}
	return k.run(mechanisms.Decrypt, ck.Call{Mechanism: ck.SM2Encrypt}, ciphertext)
}

var oaepParams = ck.OAEPParams{Hash: ck.SHA256, MGF: ck.MGF1SHA256, Source: ck.DataSpecified}

func oaep(use mechanisms.Use) func(*key, *cipherFlags, []byte) ([]byte, error) {
	return func(k *key, _ *cipherFlags, in []byte) ([]byte, error) {
		return k.run(use, ck.Call{Mechanism: ck.RSAPKCSOAEP, Param: ck.Flatten(&oaepParams)}, in)
	}
}

func gcm(mechanism ck.Mechanism, batches string) *cipherScheme {
	const nonceSize = cipherfile.NonceSize
	return &cipherScheme{
		formats: []string{"raw"}, gcm: mechanism, batches: batches,
		encrypt: func(k *key, _ *cipherFlags, plain []byte) ([]byte, error) {
			nonce := make([]byte, nonceSize)
			_, _ = rand.Read(nonce)
			return k.runBehind(nonce, mechanisms.Encrypt, gcmCall(mechanism, nonce, nil), plain)
		},
		decrypt: func(k *key, _ *cipherFlags, sealed []byte) ([]byte, error) {
			if len(sealed) < nonceSize {
				return nil, ck.EncryptedDataLenRange
			}
			return k.run(mechanisms.Decrypt, gcmCall(mechanism, sealed[:nonceSize], nil), sealed[nonceSize:])
		},
	}
}

var (
	sm9ModeNames = []string{"xor", "sm4-ecb", "sm4-cbc", "sm4-ofb", "sm4-cfb"}
	// sm9Modes gives the EnType of GM/T 0080.
	sm9Modes = map[string]byte{"sm4-ecb": 1, "sm4-cbc": 2, "sm4-ofb": 4, "sm4-cfb": 8}
)

func sm9CipherCall(mode byte, identity string) ck.Call {
	if mode == 0 {
		return ck.Call{Mechanism: ck.SM9Encrypt, Param: []byte(identity)}
	}
	return ck.Call{Mechanism: ck.SM9EncryptSM4, Param: append([]byte{mode}, identity...)}
}

func encryptSM9(k *key, flags *cipherFlags, plain []byte) ([]byte, error) {
	if flags.format == "gmssl" {
		return encryptForGmSSL(k, flags, plain)
	}
	mode := sm9Modes[flags.mode]
	raw, err := k.run(mechanisms.Encrypt, sm9CipherCall(mode, flags.identity), plain)
	if err != nil || flags.format == "raw" {
		return raw, err
	}
	return cipherfile.MarshalSM9(mode, raw), nil
}

func decryptSM9(k *key, flags *cipherFlags, saved []byte) ([]byte, error) {
	mode, raw, ok := cipherfile.ParseSM9(sm9Modes[flags.mode], saved)
	if !ok {
		return nil, ck.EncryptedDataInvalid
	}
	plain, err := k.run(mechanisms.Decrypt, sm9CipherCall(mode, ""), raw)
	if mode == 0 && isUndecryptable(err) {
		return decryptFromGmSSL(k, raw)
	}
	return plain, err
}
