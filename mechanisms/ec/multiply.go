package ec

import (
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/curve"
	"github.com/warphsm/warphsm/internal/field"
)

// Mult writes k times point, after checking both. ECDH's secret is the first half.
func (c *Curve) Mult(product, k, point []byte) error {
	var status [1]batch.Status
	c.MultRange(status[:], batch.Shared(product), func(int) []byte { return k }, func(int) []byte { return point }, 0, 1)
	if status[0] == batch.OK {
		return nil
	}
	if err := c.CheckPoint(point); err != nil {
		return err
	}
	return ErrScalar
}

// BaseMultRange writes kG for each item. A scalar outside [1, n-1] gives Malformed and zeros.
func (c *Curve) BaseMultRange(status []batch.Status, products batch.Column, scalars Keys, from, to int) {
	c.MultRange(status, products, scalars, nil, from, to)
}

// MultRange is Mult for each item. A bad scalar or point gives Malformed and zeros. A point that
// is used often, such as a recipient's key, earns a table.
func (c *Curve) MultRange(status []batch.Status, products batch.Column, scalars, points Keys, from, to int) {
	inChunks(from, to, func(w *chunk, from, n int) {
		status, sum := status[from:from+n], curve.Sum{Scalars: w.k[:n], Table: c.group.G}
		for i := range status {
			status[i] = batch.OK
			if !c.readScalar(&w.k[i], scalars(from+i)) {
				status[i], w.k[i] = batch.Malformed, standIn
			}
		}
		if points != nil {
			sum.Table = c.sharedTable(points, from, n)
		}
		if sum.Table == nil {
			sum.Points = w.points[:n]
			c.readPoints(status, sum.Points, points, from)
		}
		c.group.Evaluate(w.result[:n], &sum)
		for i := range status {
			if status[i] != batch.OK {
				w.result[i] = curve.Point{}
			}
			c.group.Encode(products.At(from+i), &w.result[i])
		}
	})
}

// shortX returns 2^127 + (x mod 2^127) for the point x‖y (GB/T 32918.3, 6.1 A4).
func shortX(point []byte) field.Element {
	var x field.Element
	x.SetBytes(point)
	return field.Element{x[0], x[1] | 1<<63}
}

// ExchangeSecret writes t = d + x̄·r mod n (GB/T 32918.3, 6.1 A5), from our private key d and our
// one-time pair (r, ownR).
func (c *Curve) ExchangeSecret(t, d, r, ownR []byte) {
	var secrets struct{ d, t field.Element }
	x, n := shortX(ownR), c.group.N
	secrets.d.SetBytes(d)
	n.Decode(&secrets.t, r)
	n.Mul(&secrets.t, &secrets.t, &x)
	n.Add(&secrets.t, &secrets.t, &secrets.d)
	secrets.t.PutBytes(t)
	field.Wipe(&secrets)
}

// Exchange writes the shared point t·(peerPublic + x̄·peerR) of SM2 key exchange (A6 and A7). It
// fails if that is the point at infinity.
func (c *Curve) Exchange(shared, t, peerPublic, peerR []byte) error {
	var public curve.Point
	var r, product [1]curve.Point
	if !c.group.Decode(&public, peerPublic) || !c.group.Decode(&r[0], peerR) {
		return ErrPoint
	}
	c.group.Evaluate(product[:], &curve.Sum{Scalars: []field.Element{shortX(peerR)}, Points: r[:]})
	var encoded [PointSize]byte
	sum := c.group.Add(public, product[0])
	c.group.Encode(encoded[:], &sum)
	return c.Mult(shared, t, encoded[:])
}
