package token

import (
	"bytes"
	"testing"

	"github.com/warphsm/warphsm/ck"
)

var mlkem = ck.Call{Mechanism: ck.MLKEM}

func (c client) kemPair() (public, private ck.Handle) {
	public, private, err := c.GenerateKeyPair(rw, ck.Call{Mechanism: ck.MLKEMKeyPairGen}, ck.Template{ck.Ulong(ck.ParameterSet, ck.MLKEM768)}, nil)
	c.ok(err)
	return public, private
}

func TestARepeatedEncapsulationGivesItsFirstCiphertext(t *testing.T) {
	c := newToken(t)
	public, _ := c.kemPair()
	s, first, second := Session{ID: 1, ReadWrite: true, Request: [16]byte{1}}, make([]byte, 1088), make([]byte, 1088)
	_, key, err := c.Encapsulate(s, mlkem, public, first, ck.Template{onToken})
	c.ok(err)
	_, again, err := c.Encapsulate(s, mlkem, public, second, ck.Template{onToken})
	if c.ok(err); again != key || !bytes.Equal(first, second) {
		t.Fatal("the repeat has another key, or a ciphertext that is not that key's")
	}
}

func BenchmarkEncapsulate(b *testing.B) {
	c, out := newToken(b), make([]byte, 1088)
	public, _ := c.kemPair()
	b.ReportAllocs()
	for b.Loop() {
		_, key, err := c.Encapsulate(rw, mlkem, public, out, nil)
		if err != nil || c.Destroy(rw, key) != nil {
			b.Fatal(err)
		}
	}
}
