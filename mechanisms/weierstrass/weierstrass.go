// Package weierstrass is ECDSA and ECDH on any curve y² = x³ + ax + b of prime order. It serves
// the curves that internal/gen does not write. No branch and no address depends on a secret, and no secret is kept.
package weierstrass

//go:generate go -C ../../internal/gen run ./montgomery -out ../../mechanisms/weierstrass/adx_amd64.s -stubs ../../mechanisms/weierstrass/adx_stubs_amd64.go -pkg weierstrass

import (
	"crypto/rand"
	"crypto/sha3"
	"errors"
	"io"
	"math/big"
	"sync"
)

// Numbers are a curve's domain parameters. The prime and the order have the same length.
type Numbers struct{ P, A, B, X, Y, N *big.Int }

// Size returns the length of a scalar and of a coordinate, in bytes.
func (n *Numbers) Size() int { return (n.P.BitLen() + 7) / 8 }

// A Curve takes numbers as big-endian bytes of its size, points as x‖y and signatures as r‖s.
type Curve interface {
	NewPrivate() []byte
	// PublicKey checks a private value. The other methods need one that it has accepted.
	PublicKey(d []byte) ([]byte, error)
	CheckPoint(point []byte) error
	Sign(signature, d, digest []byte)
	Verify(point, digest, signature []byte) bool
	// Multiply returns d times a point.
	Multiply(d, point []byte) ([]byte, error)
}

var (
	errPoint  = errors.New("the point is not on the curve")
	errScalar = errors.New("the private value is 0, or not below the order")
)

type curve[E element] struct {
	field, scalars *field[E]
	a, b           E
	aIsMinus3      bool
	size, bits     int
	base           func() []multiples[E]
}

// New returns the arithmetic of a curve of up to 576 bits.
func New(n *Numbers) Curve {
	switch size := n.Size(); {
	case size <= 32:
		return newCurve[[4]uint64](n)
	case size <= 40:
		return newCurve[[5]uint64](n)
	case size <= 48:
		return newCurve[[6]uint64](n)
	case size <= 64:
		return newCurve[[8]uint64](n)
	}
	return newCurve[[9]uint64](n)
}

func newCurve[E element](n *Numbers) *curve[E] {
	c := &curve[E]{field: newField[E](n.P), scalars: newField[E](n.N), size: n.Size(), bits: n.N.BitLen()}
	of := func(x *big.Int) E {
		e, _ := c.field.decode(x.Bytes())
		return e
	}
	c.a, c.b, c.aIsMinus3 = of(n.A), of(n.B), new(big.Int).Sub(n.P, n.A).Cmp(big.NewInt(3)) == 0
	c.base = sync.OnceValue(func() []multiples[E] { return c.precompute(point[E]{of(n.X), of(n.Y), c.field.one}) })
	return c
}

// scalar reports whether a number lies between 1 and n - 1.
func (c *curve[E]) scalar(b []byte) (E, bool) {
	k, canonical := c.scalars.decode(b)
	return k, canonical && isZero(&k) == 0
}

// draw returns a uniform scalar (FIPS 186-5, A.3.2). Neither source can fail.
func (c *curve[E]) draw(source io.Reader) []byte {
	for k := make([]byte, c.size); ; {
		_, _ = source.Read(k)
		k[0] &= 0xff >> (8*c.size - c.bits)
		if _, ok := c.scalar(k); ok {
			return k
		}
	}
}

func (c *curve[E]) NewPrivate() []byte { return c.draw(rand.Reader) }

func (c *curve[E]) PublicKey(d []byte) ([]byte, error) {
	if len(d) != c.size {
		return nil, errScalar
	} else if _, ok := c.scalar(d); !ok {
		return nil, errScalar
	}
	return c.affine(c.multiplyBase(d)), nil
}

func (c *curve[E]) CheckPoint(point []byte) error {
	_, err := c.parse(point)
	return err
}

func (c *curve[E]) Multiply(d, point []byte) ([]byte, error) {
	p, err := c.parse(point)
	if err != nil {
		return nil, err
	}
	return c.affine(c.multiply(d, p)), nil
}

// leftmost returns as many bits of a digest as the order has.
func (c *curve[E]) leftmost(digest []byte) E {
	digest = digest[:min(len(digest), c.size)]
	e, _ := c.scalars.decode(new(big.Int).Rsh(new(big.Int).SetBytes(digest), uint(max(0, 8*len(digest)-c.bits))).Bytes())
	return e
}

// xModN returns the x of a point as a scalar.
func (c *curve[E]) xModN(point []byte) E {
	x, _ := c.scalars.decode(point[:c.size])
	return x
}

// Sign hedges its nonce: fresh randomness, the key and the digest all feed it.
func (c *curve[E]) Sign(signature, d, digest []byte) {
	n, nonces := c.scalars, sha3.NewSHAKE256()
	defer nonces.Reset()
	_, _ = nonces.Write(c.NewPrivate())
	_, _ = nonces.Write(d)
	_, _ = nonces.Write(digest)
	private, _ := n.decode(d)
	for e := c.leftmost(digest); ; {
		nonce := c.draw(nonces)
		k, _ := n.decode(nonce)
		r := c.xModN(c.affine(c.multiplyBase(nonce)))
		clear(nonce)
		var s E
		n.invert(&k, &k)
		n.mul(&s, &r, &private)
		n.add(&s, &s, &e)
		if n.mul(&s, &s, &k); isZero(&r)|isZero(&s) == 0 {
			n.encode(signature[:c.size], &r)
			n.encode(signature[c.size:], &s)
			return
		}
	}
}

func (c *curve[E]) Verify(point, digest, signature []byte) bool {
	r, rFits := c.scalar(signature[:c.size])
	s, sFits := c.scalar(signature[c.size:])
	q, err := c.parse(point)
	if !rFits || !sFits || err != nil {
		return false
	}
	s = c.scalars.invertPublic(s)
	overS := func(x E) []byte {
		quotient := make([]byte, c.size)
		c.scalars.mul(&x, &x, &s)
		c.scalars.encode(quotient, &x)
		return quotient
	}
	sum, term := c.multiplyBase(overS(c.leftmost(digest))), c.multiply(overS(r), q)
	c.addPublic(&sum, &term)
	return c.xModN(c.scaled(sum, c.field.invertPublic(sum.z))) == r
}
