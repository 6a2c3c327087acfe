package ec

import (
	"sync"

	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/comb"
	"github.com/warphsm/warphsm/internal/curve"
	"github.com/warphsm/warphsm/internal/field"
)

// An engine is a Curve whose scalars and coordinates have the type S.
type engine[S field.AnyElement] struct {
	group  *curve.Curve[S]
	scheme scheme[S]
	tables tableCache[S]
	chunks sync.Pool
}

// anyEngine hides the width.
type anyEngine interface {
	prepare(secret, d []byte) error
	publicKey(public, d []byte) error
	generate(ds, publics batch.Column, from, to int)
	validScalar(k []byte) bool
	checkPoint(point []byte) error
	multiply(status []batch.Status, products batch.Column, scalars, points Keys, from, to int)
	sign(signatures batch.Column, secrets Keys, digests batch.Column, from, to int)
	nonces(nonces batch.Column, k []byte, from, to int)
	finish(signature, secret, digest, nonce []byte) bool
	verify(status []batch.Status, publics Keys, digests, signatures batch.Column, from, to int)
}

// NewECDSA returns ECDSA on a curve of the generator.
func NewECDSA[S field.AnyElement](name string, group *curve.Curve[S]) *Curve {
	return newCurve(name, group, ecdsaScheme[S]{group.N})
}

func newCurve[S field.AnyElement](name string, group *curve.Curve[S], s scheme[S]) *Curve {
	c := &engine[S]{group: group, scheme: s}
	c.tables.uses = comb.Counter{Limit: 2 * cachedTables, Threshold: comb.PointOnCPU}
	c.chunks.New = func() any { return new(chunk[S]) }
	parameters := make([]byte, 4*c.size())
	group.Encode(parameters, &curve.Affine[S]{X: group.A, Y: group.B})
	group.Encode(parameters[2*c.size():], &group.G.Point)
	prime := make([]byte, c.size())
	field.PutBytes(prime, new(group.P.Prime()))
	return &Curve{name, prime, parameters, c}
}

func (*engine[S]) size() int { return field.SizeOf[S]() }

// readScalar sets k from b, and reports whether that is a number from 1 to n-1.
func (c *engine[S]) readScalar(k *S, b []byte) bool {
	if len(b) != c.size() {
		return false
	}
	field.SetBytes(k, b)
	return c.group.N.Exceeds(k) && !field.IsZero(k)
}

// readDigest sets e to as many of digest's leftmost bits as n has, modulo n (FIPS 186-5, 6.4.1).
func (c *engine[S]) readDigest(e *S, digest []byte) {
	var padded [MaxSize]byte
	if len(digest) < c.size() {
		copy(padded[c.size()-len(digest):], digest)
		digest = padded[:]
	}
	field.SetBytes(e, digest)
	c.group.N.Reduce(e, e)
}

// A chunk holds up to Grain items while they are worked on. Secrets live here rather than on the
// stack, so that they can be wiped.
type chunk[S field.AnyElement] struct {
	k, u, scratch  [Grain]S
	points, result [Grain]curve.Affine[S]
	sums           [Grain]curve.Jacobian[S]
	items          [Grain]signing[S]
	nonces         nonceSource[S]
	lifted         [Grain * PointSize]byte // the public keys of a Chain
}

// inChunks calls work on consecutive parts of [from, to), each of n items.
func (c *engine[S]) inChunks(from, to int, work func(w *chunk[S], from, n int)) {
	w := c.chunks.Get().(*chunk[S])
	for first := from; first < to; first += Grain {
		work(w, first, min(Grain, to-first))
	}
	used := min(Grain, max(to-from, 0))
	clear(w.k[:used])
	clear(w.scratch[:used])
	clear(w.result[:used])
	clear(w.items[:used])
	c.chunks.Put(w)
}
