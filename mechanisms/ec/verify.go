package ec

import (
	"bytes"

	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/curve"
	"github.com/warphsm/warphsm/internal/field"
)

// Verify reports whether signature is valid. A key that is used often earns a table.
func (c *Curve) Verify(public, digest, signature []byte) bool {
	var status [1]batch.Status
	c.VerifyRange(status[:], func(int) []byte { return public }, batch.Shared(digest), batch.Shared(signature), 0, 1)
	return status[0] == batch.OK
}

// VerifyRange sets status[i] to OK, to Rejected, or to Malformed for a public key off the curve.
func (c *Curve) VerifyRange(status []batch.Status, publics Keys, digests, signatures batch.Column, from, to int) {
	inChunks(from, to, func(w *chunk, from, n int) {
		status, items := status[from:from+n], w.items[:n]
		for i := range items {
			c.readDigest(&items[i].e, digests.At(from+i))
			status[i] = c.readSignature(&items[i], signatures.At(from+i))
		}
		sum := curve.Sum{Base: w.u[:n], Scalars: w.k[:n], Table: c.sharedTable(publics, from, n)}
		if sum.Table == nil {
			sum.Points = w.points[:n]
			c.readPoints(status, sum.Points, publics, from)
		}
		c.scheme.verifiers(sum.Base, sum.Scalars, items, w.scratch[:n])
		for i := range items {
			if sum.Scalars[i].IsZero() {
				status[i], sum.Scalars[i] = max(status[i], batch.Rejected), standIn
			}
		}
		xs := w.scratch[:n]
		for i := range items {
			c.scheme.expectedX(&xs[i], &items[i])
		}
		c.group.Match(xs, &sum, w.sums[:n], func(i int) { status[i] = max(status[i], batch.Rejected) })
	})
}

// standIn takes the place of a scalar in an item that has already failed, so that the item costs
// the others nothing. It is no exceptional case of the formulas.
var standIn = field.Element{0x101}

func (c *Curve) readSignature(t *signing, signature []byte) batch.Status {
	if len(signature) == SignatureSize && c.readScalar(&t.r, signature[:ScalarSize]) && c.readScalar(&t.s, signature[ScalarSize:]) {
		return batch.OK
	}
	t.r, t.s = field.Element{2}, standIn
	return batch.Rejected
}

// readPoints marks the items whose point is bad, and gives those the generator.
func (c *Curve) readPoints(status []batch.Status, points []curve.Point, encoded Keys, from int) {
	for i := range points {
		if !c.group.Decode(&points[i], encoded(from+i)) {
			status[i], points[i] = batch.Malformed, c.group.G.Point
		}
	}
}

// sharedTable returns a table if n items all have one key, and that has earned it.
func (c *Curve) sharedTable(publics Keys, from, n int) *curve.Table {
	public := publics(from)
	for i := 1; i < n; i++ {
		if !bytes.Equal(publics(from+i), public) {
			return nil
		}
	}
	return c.tables.use(c.group, public, n)
}
