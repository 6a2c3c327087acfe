package token

import (
	"bytes"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/catalog"
)

var mlkem = ck.Call{Mechanism: ck.MLKEM}

func (c client) kemPair(forPublic, forPrivate ck.Template) (public, private ck.Handle) {
	return c.generate(ck.MLKEMKeyPairGen, append(forPublic, ck.Ulong(ck.ParameterSet, ck.MLKEM768)), forPrivate)
}

func TestARepeatedEncapsulationGivesItsFirstCiphertext(t *testing.T) {
	c := newToken(t)
	public, _ := c.kemPair(nil, nil)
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
	public, _ := c.kemPair(nil, nil)
	b.ReportAllocs()
	for b.Loop() {
		_, key, err := c.Encapsulate(rw, mlkem, public, out, nil)
		if err != nil || c.Destroy(rw, key) != nil {
			b.Fatal(err)
		}
	}
}

func TestABatchGivesNoSecretThatASingleCallWouldHide(t *testing.T) {
	c := newToken(t)
	run := func(name string, key ck.Handle, in ...batch.Column) ([]batch.Column, error) {
		b, err := catalog.All.BatchNamed("ml-kem-768-" + name)
		c.ok(err)
		call := &mechanisms.Batch{Items: 1, In: in}
		c.ok(b.Allocate(call))
		return call.Out, c.RunBatch(&Batch{Operation: b.ID, Items: 1, Keys: []ck.Handle{key}, In: in, Out: call.Out, Status: call.Status})
	}
	public, private := c.kemPair(nil, nil)
	sent, err := run("encapsulate", public)
	c.ok(err)
	received, err := run("decapsulate", private, sent[0])
	if c.ok(err); !bytes.Equal(received[0].Data, sent[1].Data) {
		t.Error("the secrets differ")
	}
	for _, demand := range []ck.Attr{ck.Sensitive.Bool(true), ck.Extractable.Bool(false), ck.Ulong(ck.ValueLen, 16)} {
		nested := func(guard ck.Attribute) ck.Template { return ck.Template{guard.Bytes(ck.Template{demand}.Flatten())} }
		for _, guard := range []ck.Attribute{ck.DecapsulateTemplate, ck.DeriveTemplate} {
			public, private = c.kemPair(nested(ck.EncapsulateTemplate), nested(guard))
			c.want(ck.KeyHandleInvalid, failure(run("encapsulate", public)))
			c.want(ck.TemplateInconsistent, failure(run("decapsulate", private, sent[0])))
		}
	}
	_, private = c.kemPair(nil, ck.Template{ck.Decapsulate.Bool(false)})
	c.want(ck.KeyFunctionNotPermitted, failure(run("decapsulate", private, sent[0])))
}
