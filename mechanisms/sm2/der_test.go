package sm2

import (
	"bytes"
	"encoding/asn1"
	"math/big"
	"testing"
)

func FuzzSignatureEncoding(f *testing.F) {
	f.Add([]byte{}, []byte{0x80})
	f.Add(bytes.Repeat([]byte{0xff}, 32), []byte{0, 0x7f})
	f.Fuzz(func(t *testing.T, r, s []byte) {
		numbers := struct{ R, S *big.Int }{new(big.Int).SetBytes(r), new(big.Int).SetBytes(s)}
		want, _ := asn1.Marshal(numbers)
		raw := make([]byte, 64)
		err := ParseDERSignature(raw, want)
		if fits := max(numbers.R.BitLen(), numbers.S.BitLen()) <= 256; fits != (err == nil) {
			t.Fatalf("parsing %x: %v", want, err)
		}
		if got := AppendDERSignature(nil, raw); err == nil && !bytes.Equal(got, want) {
			t.Fatalf("got %x, want %x", got, want)
		}
	})
}

// FuzzParsers checks that each value has one encoding, so that a signature cannot be altered.
func FuzzParsers(f *testing.F) {
	raw := bytes.Repeat([]byte{0x99}, Overhead+200)
	f.Add(AppendDERSignature(nil, raw[:64]))
	f.Add(Lay(raw).AppendDER(nil))
	f.Add([]byte{0x30, 7, 2, 2, 0, 1, 2, 1, 1})
	f.Fuzz(func(t *testing.T, der []byte) {
		signature := make([]byte, 64)
		if ParseDERSignature(signature, der) == nil && !bytes.Equal(AppendDERSignature(nil, signature), der) {
			t.Error("a signature has a second encoding")
		}
		if c, err := ParseDERCiphertext(der); err == nil && !bytes.Equal(c.AppendDER(nil), der) {
			t.Error("a ciphertext has a second encoding")
		}
		if c, err := ParseCiphertext(der); err == nil && len(c.C2) == 0 {
			t.Error("a ciphertext holds no message")
		}
	})
}
