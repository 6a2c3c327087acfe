package ec

import (
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/curve"
	"github.com/warphsm/warphsm/internal/field"
)

func (c *engine[S]) multiply(status []batch.Status, products batch.Column, scalars, points Keys, from, to int) {
	c.inChunks(from, to, func(w *chunk[S], from, n int) {
		status, sum := status[from:from+n], curve.Sum[S]{Scalars: w.k[:n], Table: c.sharedTable(points, from, n)}
		for i := range status {
			status[i] = batch.OK
			if !c.readScalar(&w.k[i], scalars(from+i)) {
				status[i], w.k[i] = batch.Malformed, field.Small[S](standIn)
			}
		}
		if sum.Table == nil {
			sum.Points = w.points[:n]
			c.readPoints(status, sum.Points, points, from)
		}
		c.group.Evaluate(w.result[:n], &sum)
		for i := range status {
			if status[i] != batch.OK {
				w.result[i] = curve.Affine[S]{}
			}
			c.group.Encode(products.At(from+i), &w.result[i])
		}
	})
}
