// Package ec signs, verifies and multiplies on the SM2 and P-256 curves, in constant time wherever
// a secret is involved.
//
// Everything is big-endian bytes: a scalar takes 32, a point is x‖y with no 04, and a signature is
// r‖s. Results go into the caller's memory, which must have the right size.
//
// The Range methods work on items [from, to) of their columns, on the calling goroutine. They share
// inversions and fill vector lanes, so give them Grain items or more.
package ec

import (
	"errors"
	"sync"

	"github.com/warphsm/warphsm/internal/curve"
	"github.com/warphsm/warphsm/internal/field"
)

// Sizes in bytes.
const (
	ScalarSize    = field.Size
	PointSize     = 2 * field.Size
	SignatureSize = 2 * field.Size
	// SecretSize is the size of a prepared signing secret.
	SecretSize = field.Size
	// NonceSize is the size of a precomputed nonce.
	NonceSize = 2 * field.Size
)

// Grain is the number of items from which a Range method runs at its full speed.
const Grain = curve.Chunk

// Errors for input that is of the wrong length or out of range.
var (
	ErrScalar = errors.New("the private value is not 32 bytes within the curve's range")
	ErrPoint  = errors.New("the point is not on the curve")
)

// Keys gives the key of item i. A column's At method is one.
type Keys func(i int) []byte

// A Curve is one of the two curves, with its signature scheme: GB/T 32918.2 or ECDSA.
type Curve struct {
	name       string
	group      *curve.Curve
	scheme     scheme
	parameters [4 * field.Size]byte
	tables     tableCache
}

// The curves.
var (
	SM2  = newCurve("SM2", curve.SM2, sm2Scheme{curve.SM2.N})
	P256 = newCurve("P-256", curve.P256, ecdsaScheme{curve.P256.N})
)

func newCurve(name string, group *curve.Curve, s scheme) *Curve {
	c := &Curve{name: name, group: group, scheme: s}
	a := field.Element{3}
	group.P.Neg(&a, &a)
	a.PutBytes(c.parameters[:])
	group.P.Encode(c.parameters[field.Size:], &group.B)
	group.Encode(c.parameters[2*field.Size:], &group.G.Point)
	return c
}

// Name returns "SM2" or "P-256".
func (c *Curve) Name() string { return c.name }

// Parameters returns a‖b‖xG‖yG, as they enter SM2's Z. The caller must not change them.
func (c *Curve) Parameters() []byte { return c.parameters[:] }

// readScalar sets k from b, and reports whether that is a number from 1 to n-1.
func (c *Curve) readScalar(k *field.Element, b []byte) bool {
	if len(b) != ScalarSize {
		return false
	}
	k.SetBytes(b)
	return c.group.N.Exceeds(k) && !k.IsZero()
}

// readDigest sets e to the leftmost 256 bits of digest, modulo n (FIPS 186-5, 6.4.1).
func (c *Curve) readDigest(e *field.Element, digest []byte) {
	var padded [field.Size]byte
	copy(padded[max(0, field.Size-len(digest)):], digest)
	e.SetBytes(padded[:])
	c.group.N.Reduce(e, e)
}

// readX sets x to the first coordinate of p, modulo n.
func (c *Curve) readX(x *field.Element, p *curve.Point) {
	c.group.P.ToPlain(x, &p.X)
	c.group.N.Reduce(x, x)
}

// A chunk holds up to Grain items while they are worked on. Secrets live here rather than on the
// stack, so that they can be wiped.
type chunk struct {
	k, u, scratch  [Grain]field.Element
	points, result [Grain]curve.Point
	sums           [Grain]curve.Jacobian[field.Element]
	items          [Grain]signing
	nonces         nonceSource
}

var chunks = sync.Pool{New: func() any { return new(chunk) }}

// inChunks calls work on consecutive parts of [from, to), each of n items.
func inChunks(from, to int, work func(w *chunk, from, n int)) {
	w := chunks.Get().(*chunk)
	for first := from; first < to; first += Grain {
		work(w, first, min(Grain, to-first))
	}
	used := min(Grain, max(to-from, 0))
	clear(w.k[:used])
	clear(w.scratch[:used])
	clear(w.result[:used])
	clear(w.items[:used])
	chunks.Put(w)
}
