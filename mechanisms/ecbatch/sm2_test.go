package ecbatch

import (
	"bytes"
	"crypto/rand"
	"math/big"
	"testing"

	gmsm "github.com/emmansun/gmsm/sm2"

	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/comb"
	"github.com/warphsm/warphsm/mechanisms/sm2/scheme"
)

// resized returns a blank column whose items are longer by a number of bytes.
func resized(items [][]byte, by int) batch.Column {
	var blanks [][]byte
	for _, item := range items {
		blanks = append(blanks, noise(max(0, len(item)+by)))
	}
	return batch.Of(blanks...)
}

func TestGmsmDecryptsWhatWeEncrypt(t *testing.T) {
	everywhere(t, func(t *testing.T) {
		o := oracles[0]
		key, err := gmsm.NewPrivateKey(o.Encode(o.scalar()))
		succeed(t, err)
		point, messages := o.Encode(key.X, key.Y), [][]byte{nil, noise(1), noise(32), noise(33), noise(1000)}
		for round := range 3 {
			if round == 2 {
				messages = append(messages, noise(longPlaintext+1))
			}
			ciphertexts, status := resized(messages, scheme.Overhead), noise(len(messages))
			succeed(t, EncryptSM2(status, ciphertexts, Keys{One: point}, batch.Of(messages...)))
			for i, message := range messages {
				got, err := gmsm.Decrypt(key, ciphertexts.At(i))
				if i == 0 && status[i] != batch.Malformed || i > 0 && (status[i] != batch.OK || err != nil || !bytes.Equal(got, message)) {
					t.Errorf("a message of %d bytes has status %d: %v", len(message), status[i], err)
				}
			}
			o.tableOf(point, comb.PointOnCard)
		}
		ciphertexts, status := batch.Blank(2, 3+scheme.Overhead), noise(2)
		succeed(t, EncryptSM2(status, ciphertexts, Keys{Column: batch.Fixed(append(noise(64), point...), 64)}, batch.Shared([]byte("abc"))))
		if got, _ := gmsm.Decrypt(key, ciphertexts.At(1)); !bytes.Equal(status, []byte{batch.Malformed, batch.OK}) || string(got) != "abc" {
			t.Errorf("a key off the curve and a good one gave %v and %q", status, got)
		}
	})
}

func TestWeDecryptWhatGmsmEncrypts(t *testing.T) {
	everywhere(t, func(t *testing.T) {
		o := oracles[0]
		var ds, messages, ciphertexts [][]byte
		for _, d := range append([]*big.Int{o.scalar(), o.scalar(), o.scalar(), o.scalar()}, o.hardScalars()...) {
			if d.Cmp(plus(o.N, -1)) < 0 {
				message := noise(1 + 3*len(ds))
				ciphertext, err := gmsm.Encrypt(rand.Reader, o.Key(o.Base(d)), message, nil)
				succeed(t, err)
				ds, messages, ciphertexts = append(ds, o.Encode(d)), append(messages, message), append(ciphertexts, ciphertext)
			}
		}
		ciphertexts[0][70] ^= 1
		ciphertexts[1][9] ^= 1
		ciphertexts[2] = ciphertexts[2][:20]
		want := append([]byte{batch.Rejected, batch.Malformed, batch.Malformed}, make([]byte, len(ds)-3)...)
		out, status := resized(ciphertexts, -scheme.Overhead), noise(len(ds))
		succeed(t, DecryptSM2(status, out, Keys{Each: func(i int) []byte { return ds[i] }}, batch.Of(ciphertexts...)))
		for i, message := range messages {
			if want[i] != batch.OK {
				message = make([]byte, len(out.At(i)))
			}
			if status[i] != want[i] || !bytes.Equal(out.At(i), message) {
				t.Errorf("key %x gave status %d and %x, want %d and %x", ds[i], status[i], out.At(i), want[i], message)
			}
		}
	})
}
