package module

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"os"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/erase"
)

// expandFrom is the length from which a cipher is faster than the kernel's generator.
const expandFrom = 1 << 10

// Random fills out from the kernel's generator, or if it is long, with AES-256-CTR under a new key from there.
func (*Session) Random(out []byte) error {
	if out == nil {
		return ck.ArgumentsBad.Errorf("the buffer is NULL")
	}
	// rand.Read ends the process if the kernel refuses the address, so any fault must happen here.
	clear(out)
	if len(out) < expandFrom {
		_, err := rand.Read(out)
		return err
	}
	return erase.Error(func() error {
		var key [32]byte
		var counter [aes.BlockSize]byte
		_, _ = rand.Read(key[:]) // it cannot fail
		block, err := aes.NewCipher(key[:])
		if err == nil {
			cipher.NewCTR(block, counter[:]).XORKeyStream(out, out)
		}
		return err
	})
}

// Seed mixes bytes into the kernel's generator.
func (*Session) Seed(seed []byte) error {
	if seed == nil {
		return ck.ArgumentsBad.Errorf("the seed is NULL")
	}
	pool, err := os.OpenFile("/dev/urandom", os.O_WRONLY, 0)
	if err == nil {
		defer pool.Close()
		_, err = pool.Write(seed)
	}
	if err != nil {
		return ck.RandomSeedNotSupported.Errorf("%w", err)
	}
	return nil
}
