package softhsm

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"slices"

	"github.com/emmansun/gmsm/padding"

	"github.com/warphsm/warphsm/internal/erase"
)

// A locked key is a salt, and then the magic and the token's key, encrypted under a hash of the salt
// and the PIN. The salt's last byte adds to the number of hashes.
const (
	saltSize      = 8
	lockedKeySize = saltSize + 4*aes.BlockSize
	keySize       = 32
	magic         = "RJR"
	leastHashes   = 1500
)

// unlockKey returns nil for a wrong PIN.
func unlockKey(locked, pin []byte) (key []byte) {
	erase.After(func() {
		salted := slices.Concat(locked[:saltSize], pin)
		defer clear(salted)
		sum := sha256.Sum256(salted)
		for range leastHashes + int(locked[saltSize-1]) - 1 {
			sum = sha256.Sum256(sum[:])
		}
		_ = withCipher(sum[:], func(c tokenCipher) error {
			if rest, ok := bytes.CutPrefix(c.decrypt(bytes.Clone(locked[saltSize:])), []byte(magic)); ok && len(rest) == keySize {
				key = rest
			}
			return nil
		})
	})
	return key
}

// A tokenCipher is AES-256 in CBC mode, with the IV in front and the padding of PKCS #7. Nothing
// authenticates what it encrypts.
type tokenCipher struct{ cipher.Block }

func withCipher(key []byte, use func(tokenCipher) error) error {
	return erase.Error(func() error {
		block, err := aes.NewCipher(key)
		if err != nil {
			return err
		}
		return use(tokenCipher{block})
	})
}

// decrypt works in place, and returns nil if the length or the padding is wrong.
func (c tokenCipher) decrypt(sealed []byte) []byte {
	if len(sealed) < 2*aes.BlockSize || len(sealed)%aes.BlockSize != 0 {
		return nil
	}
	iv, text := sealed[:aes.BlockSize], sealed[aes.BlockSize:]
	cipher.NewCBCDecrypter(c, iv).CryptBlocks(text, text)
	plain, _ := padding.NewPKCS7Padding(aes.BlockSize).Unpad(text)
	return plain
}
