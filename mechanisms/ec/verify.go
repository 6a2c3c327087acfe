package ec

import (
	"bytes"

	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/curve"
	"github.com/warphsm/warphsm/internal/field"
)

func (c *engine[S]) verify(status []batch.Status, publics Keys, digests, signatures batch.Column, from, to int) {
	c.inChunks(from, to, func(w *chunk[S], from, n int) {
		status, items := status[from:from+n], w.items[:n]
		for i := range items {
			c.readDigest(&items[i].e, digests.At(from+i))
			status[i] = c.readSignature(&items[i], signatures.At(from+i))
		}
		sum := c.sumUnder(w, status, publics, from)
		c.scheme.verifiers(sum.Base, sum.Scalars, items, w.scratch[:n])
		for i := range items {
			if field.IsZero(&sum.Scalars[i]) {
				status[i], sum.Scalars[i] = max(status[i], batch.Rejected), field.Small[S](standIn)
			}
		}
		xs := w.scratch[:n]
		for i := range items {
			c.scheme.expectedX(&xs[i], &items[i])
		}
		c.group.Match(xs, &sum, w.sums[:n], func(i int) { status[i] = max(status[i], batch.Rejected) })
	})
}

// sumUnder returns the sum that verifies an item for each status, with its scalars yet to be set.
func (c *engine[S]) sumUnder(w *chunk[S], status []batch.Status, publics Keys, from int) curve.Sum[S] {
	n := len(status)
	sum := curve.Sum[S]{Base: w.u[:n], Scalars: w.k[:n], Table: c.sharedTable(publics, from, n)}
	if sum.Table == nil {
		sum.Points = w.points[:n]
		c.readPoints(status, sum.Points, publics, from)
	}
	return sum
}

// standIn takes the place of a scalar in an item that has already failed, so that the item costs
// the others nothing. It is no exceptional case of the formulas.
const standIn = 0x101

func (c *engine[S]) readSignature(t *signing[S], signature []byte) batch.Status {
	if len(signature) == 2*c.size() && c.readScalar(&t.r, signature[:c.size()]) && c.readScalar(&t.s, signature[c.size():]) {
		return batch.OK
	}
	t.r, t.s = field.Small[S](2), field.Small[S](standIn)
	return batch.Rejected
}

// readPoints marks the items whose point is bad, and gives those the generator.
func (c *engine[S]) readPoints(status []batch.Status, points []curve.Affine[S], encoded Keys, from int) {
	for i := range points {
		if !c.group.Decode(&points[i], encoded(from+i)) {
			status[i], points[i] = batch.Malformed, c.group.G.Point
		}
	}
}

// sharedTable returns a table if n items all have one key, and that has been used enough.
func (c *engine[S]) sharedTable(publics Keys, from, n int) *curve.Table[S] {
	public := publics(from)
	for i := 1; i < n; i++ {
		if !bytes.Equal(publics(from+i), public) {
			return nil
		}
	}
	return c.tables.use(c.group, public, n)
}
