package ec

import (
	"testing"

	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/isa"
)

func BenchmarkCurves(b *testing.B) {
	const items = 1024
	isa.Each(b, func(b *testing.B) {
		for _, o := range oracles {
			ds, publics, digests := batch.Blank(items, o.Size()), batch.Blank(items, 2*o.Size()), randomColumn(1, items, o.Size())
			o.GenerateRange(ds, publics, 0, items)
			secrets, status := o.secrets(b, ds, items), make([]batch.Status, items)
			signatures, scratch := batch.Blank(items, 2*o.Size()), batch.Blank(items, 2*o.Size())
			o.SignRange(signatures, secrets.At, digests, 0, items)
			for _, op := range []struct {
				name string
				run  func(from, to int)
			}{
				{"sign", func(from, to int) { o.SignRange(scratch, secrets.At, digests, from, to) }},
				{"verify", func(from, to int) { o.VerifyRange(status, publics.At, digests, signatures, from, to) }},
				{"verify-one-key", func(from, to int) {
					o.VerifyRange(status, func(int) []byte { return publics.At(0) }, digests, signatures, from, to)
				}},
			} {
				b.Run(o.name+"/"+op.name+"/single", inSteps(1, items, op.run))
				b.Run(o.name+"/"+op.name+"/batch", inSteps(Grain, items, op.run))
			}
		}
	})
}

// inSteps reports the time for one item.
func inSteps(step, items int, run func(from, to int)) func(*testing.B) {
	return func(b *testing.B) {
		b.ReportAllocs()
		for done := 0; done < b.N; done += step {
			run(done%items, done%items+step)
		}
	}
}
