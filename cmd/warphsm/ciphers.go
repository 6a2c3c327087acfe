package main

import (
	"crypto/rand"
	"encoding/asn1"
	"fmt"
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/keyfile"
	"github.com/warphsm/warphsm/mechanisms"
)

// A cipherScheme is how the command encrypts with one kind of key.
type cipherScheme struct {
	formats          []string
	encrypt, decrypt func(k *key, flags *cipherFlags, in []byte) ([]byte, error)
}

var (
	sm9Cipher = &cipherScheme{[]string{"der", "raw"}, encryptSM9, decryptSM9}

	cipherSchemes = map[*keyfile.Kind]*cipherScheme{
		keyfile.SM2:        {[]string{"der", "raw", "c1c2c3"}, encryptSM2, decryptSM2},
		keyfile.RSA:        {nil, oaep(mechanisms.Encrypt), oaep(mechanisms.Decrypt)},
		keyfile.SM4:        gcm(ck.SM4GCM),
		keyfile.AES:        gcm(ck.AESGCM),
		keyfile.SM9Enc:     sm9Cipher,
		keyfile.SM9EncUser: sm9Cipher,
	}
)

func (f *cipherFlags) schemeFor(k *key) (*cipherScheme, error) {
	kind := k.kind()
	scheme := cipherSchemes[kind]
	switch {
	case scheme == nil:
		return nil, fmt.Errorf("a key of type %s does not encrypt", kind.Name)
	case f.format != "" && !slices.Contains(scheme.formats, f.format):
		return nil, usagef("a key of type %s has no --format %s", kind.Name, f.format)
	case !kind.IsSM9() && (f.mode != "" || f.identity != ""):
		return nil, usagef("--id and --mode are for SM9 keys")
	}
	return scheme, nil
}

// The lengths of C1, without its 04, and of C3, in SM2 and SM9 alike.
const (
	c1Size = 64
	c3Size = 32
)

func encryptSM2(k *key, flags *cipherFlags, plain []byte) ([]byte, error) {
	if flags.format == "" || flags.format == "der" {
		return k.run(mechanisms.Encrypt, ck.Call{Mechanism: ck.SM2EncryptDER}, plain)
	}
	raw, err := k.run(mechanisms.Encrypt, ck.Call{Mechanism: ck.SM2Encrypt}, plain)
	if err == nil && flags.format == "c1c2c3" {
		rotateLeft(raw[1+c1Size:], c3Size)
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
	if len(ciphertext) <= 1+c1Size+c3Size {
		return nil, err
	}
	rest := ciphertext[1+c1Size:]
	rotateLeft(rest, len(rest)-c3Size)
	return k.run(mechanisms.Decrypt, ck.Call{Mechanism: ck.SM2Encrypt}, ciphertext)
}

func rotateLeft(data []byte, n int) {
	slices.Reverse(data[:n])
	slices.Reverse(data[n:])
	slices.Reverse(data)
}

func oaep(use mechanisms.Use) func(*key, *cipherFlags, []byte) ([]byte, error) {
	param := ck.Flatten(&ck.OAEPParams{Hash: ck.SHA256, MGF: ck.MGF1SHA256, Source: ck.DataSpecified})
	return func(k *key, _ *cipherFlags, in []byte) ([]byte, error) {
		return k.run(use, ck.Call{Mechanism: ck.RSAPKCSOAEP, Param: param}, in)
	}
}

func gcm(mechanism ck.Mechanism) *cipherScheme {
	const nonceSize = 12
	call := func(nonce []byte) ck.Call {
		return ck.Call{Mechanism: mechanism, Param: ck.Flatten(&ck.GCMParams{IV: nonce, TagBits: 128})}
	}
	return &cipherScheme{
		encrypt: func(k *key, _ *cipherFlags, plain []byte) ([]byte, error) {
			nonce := make([]byte, nonceSize)
			_, _ = rand.Read(nonce)
			return k.runBehind(nonce, mechanisms.Encrypt, call(nonce), plain)
		},
		decrypt: func(k *key, _ *cipherFlags, sealed []byte) ([]byte, error) {
			if len(sealed) < nonceSize {
				return nil, ck.EncryptedDataLenRange
			}
			return k.run(mechanisms.Decrypt, call(sealed[:nonceSize]), sealed[nonceSize:])
		},
	}
}

var (
	sm9ModeNames = []string{"xor", "sm4-ecb", "sm4-cbc", "sm4-ofb", "sm4-cfb"}
	// sm9Modes gives the EnType of GM/T 0080.
	sm9Modes = map[string]byte{"sm4-ecb": 1, "sm4-cbc": 2, "sm4-ofb": 4, "sm4-cfb": 8}
)

type sm9Ciphertext struct {
	Mode   int
	C1     asn1.BitString
	C3, C2 []byte
}

func sm9CipherCall(mode byte, identity string) ck.Call {
	if mode == 0 {
		return ck.Call{Mechanism: ck.SM9Encrypt, Param: []byte(identity)}
	}
	return ck.Call{Mechanism: ck.SM9EncryptSM4, Param: append([]byte{mode}, identity...)}
}

func encryptSM9(k *key, flags *cipherFlags, plain []byte) ([]byte, error) {
	mode := sm9Modes[flags.mode]
	raw, err := k.run(mechanisms.Encrypt, sm9CipherCall(mode, flags.identity), plain)
	if err != nil || flags.format == "raw" {
		return raw, err
	}
	return asn1.Marshal(sm9Ciphertext{int(mode), pointString(raw[:c1Size]), raw[c1Size:][:c3Size], raw[c1Size+c3Size:]})
}

func decryptSM9(k *key, flags *cipherFlags, ciphertext []byte) ([]byte, error) {
	mode := sm9Modes[flags.mode]
	var der sm9Ciphertext
	if rest, err := asn1.Unmarshal(ciphertext, &der); err == nil && len(rest) == 0 {
		c1 := barePoint(der.C1.Bytes)
		if mode = byte(der.Mode); c1 == nil || len(der.C3) != c3Size || int(mode) != der.Mode {
			return nil, ck.EncryptedDataInvalid
		}
		ciphertext = slices.Concat(c1, der.C3, der.C2)
	}
	return k.run(mechanisms.Decrypt, sm9CipherCall(mode, ""), ciphertext)
}

// pointString returns x‖y as a BIT STRING of 04‖x‖y.
func pointString(point []byte) asn1.BitString {
	return asn1.BitString{Bytes: append([]byte{4}, point...), BitLength: 8 * (1 + len(point))}
}

// barePoint returns the x‖y of a point in G1, with or without its 04, or nil.
func barePoint(point []byte) []byte {
	if len(point) == c1Size || len(point) == 1+c1Size && point[0] == 4 {
		return point[len(point)-c1Size:]
	}
	return nil
}
