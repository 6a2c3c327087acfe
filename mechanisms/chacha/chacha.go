// Package chacha describes ChaCha20-Poly1305, which comes from x/crypto.
package chacha

import (
	"crypto/cipher"

	"golang.org/x/crypto/chacha20"
	"golang.org/x/crypto/chacha20poly1305"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/modes"
)

// ciphers is the Parsed form of a key: the cipher of RFC 8439, and XChaCha20-Poly1305.
type ciphers [2]cipher.AEAD

// Algorithm describes the key type and its mechanisms.
func Algorithm() mechanisms.Algorithm {
	keys := mechanisms.SecretKeyType(ck.KeyChaCha20, chacha20.KeySize, chacha20.KeySize, 1)
	keys.Prepare = func(key *mechanisms.Key) error {
		plain, _ := chacha20poly1305.New(key.Value)
		extended, err := chacha20poly1305.NewX(key.Value)
		key.Parsed = &ciphers{plain, extended}
		return err
	}
	return mechanisms.Algorithm{KeyTypes: []*mechanisms.KeyType{keys}, Mechanisms: []*mechanisms.Mechanism{
		mechanisms.SecretKeyGen(ck.ChaCha20KeyGen, ck.KeyChaCha20),
		modes.AEAD{New: choose, Stream: stream}.Mechanism(ck.ChaCha20Poly1305, ck.KeyChaCha20).InMessages(),
	}}
}

func choose(key *mechanisms.Key, p *ck.GCMParams) (cipher.AEAD, error) {
	for _, aead := range key.Parsed.(*ciphers) {
		if len(p.IV) == aead.NonceSize() && p.TagBits == 8*chacha20poly1305.Overhead {
			return aead, nil
		}
	}
	return nil, ck.MechanismParamInvalid.Errorf("ChaCha20-Poly1305 takes a nonce of 12 or 24 bytes, and its tag has 16")
}

// stream starts at block 1, behind Poly1305's key.
func stream(key *mechanisms.Key, nonce []byte) cipher.Stream {
	c, _ := chacha20.NewUnauthenticatedCipher(key.Value, nonce) // both sizes are checked
	c.SetCounter(1)
	return c
}
