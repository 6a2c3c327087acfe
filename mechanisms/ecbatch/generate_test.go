package ecbatch

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"math/big"
	"slices"
	"testing"

	"github.com/emmansun/gmsm/sm4"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/scheduler"
)

// keyWrap is RFC 3394, 2.2.1, or backwards 2.2.2, in place.
func keyWrap(block cipher.Block, text []byte, backwards bool) {
	n := len(text)/8 - 1
	for step := range 6 * n {
		if backwards {
			step = 6*n - 1 - step
		}
		r, t := text[8+step%n*8:][:8], uint64(step+1)
		b := slices.Concat(text[:8], r)
		if !backwards {
			block.Encrypt(b, b)
		}
		if binary.BigEndian.PutUint64(b, binary.BigEndian.Uint64(b)^t); backwards {
			block.Decrypt(b, b)
		}
		copy(text, b[:8])
		copy(r, b[8:])
	}
}

// generating wraps under a fresh key, with the ciphers of the standard library and of gmsm.
func generating(method WrapMethod, keySize int) trial {
	return func(t *testing.T, o *oracle, _ *big.Int, items int) (*gpu.Job, func(int) bool) {
		w := &Wrapping{Method: method, Key: noise(keySize), Pattern: noise(128), Private: 21, Public: 58}
		block, err := map[bool]func([]byte) (cipher.Block, error){true: aes.NewCipher, false: sm4.NewCipher}[method == AESKWP](w.Key)
		succeed(t, err)
		crypt := func(key []byte, backwards bool) { keyWrap(block, key, backwards) }
		if method == SM4CBC {
			crypt = func(key []byte, backwards bool) {
				mode := map[bool]func(cipher.Block, []byte) cipher.BlockMode{true: cipher.NewCBCDecrypter, false: cipher.NewCBCEncrypter}[backwards]
				mode(block, make([]byte, cipherBlockSize)).CryptBlocks(key, key)
			}
		}
		w.Wrap = func(keys []byte, size int) {
			for key := range slices.Chunk(keys, size) {
				crypt(key, false)
			}
		}
		publics, wrapped := batch.Blank(items, 2*o.Size()), batch.Blank(items, len(w.Pattern))
		return generateJob(publics, wrapped, items, w), func(i int) bool {
			key, want := bytes.Clone(wrapped.At(i)), make([]byte, len(w.Pattern))
			crypt(key, true)
			d := key[w.Private:][:o.Size()]
			w.lay(want, d, publics.At(i), func(block []byte) { copy(block, key) })
			return bytes.Equal(o.Base(number(d)), publics.At(i)) && bytes.Equal(key, want)
		}
	}
}

func TestGeneratedKeysUnwrapAndDiffer(t *testing.T) {
	everywhere(t, func(t *testing.T) {
		for _, c := range []struct {
			method         WrapMethod
			keySize, items int
		}{{AESKWP, 16, 1}, {AESKWP, 24, 31}, {AESKWP, 32, 32}, {SM4KWP, 16, 33}, {SM4CBC, 16, 131}} {
			job, right := generating(c.method, c.keySize)(t, oracles[0], nil, c.items)
			succeed(t, scheduler.Run(job))
			seen := map[[16]byte]bool{}
			for i := range c.items {
				seen[[16]byte(job.Out[0].At(i))], seen[[16]byte(job.Out[1].At(i))] = true, true
				if !right(i) || len(seen) != 2*(i+1) {
					t.Fatalf("%v: pair %d is wrong or repeated", c, i)
				}
			}
		}
	})
}

func TestSampleShowsAWrongWrapping(t *testing.T) {
	gputest.Faulty(t, "sm2/generate gave a result that differs", "sm2")
	job, right := generating(SM4CBC, 16)(t, oracles[0], nil, 3)
	job.Key = noise(16)
	if succeed(t, scheduler.Run(job)); !right(0) || !right(2) {
		t.Error("the card's keys were kept")
	}
}
