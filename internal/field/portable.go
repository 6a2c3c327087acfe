package field

import (
	"math/bits"
	"unsafe"
)

// A prime holds the constants of a modulus, and does its arithmetic where there is no assembly.
type prime[S AnyElement] struct {
	p          S
	negInverse uint64 // -1/p mod 2^64
	r, rr, rrr S      // R mod p, its square and its cube
	// A product with toLanes turns the Montgomery form of an Element into that of Lanes.
	one, toLanes, fromLanes Constant
	negLanesIf              func(z unsafe.Pointer, mask uint64)
}

// MulAdd returns a·b + c + d.
func MulAdd(a, b, c, d uint64) (high, low uint64) {
	high, low = bits.Mul64(a, b)
	low, c = bits.Add64(low, c, 0)
	high, _ = bits.Add64(high, 0, c)
	low, c = bits.Add64(low, d, 0)
	high, _ = bits.Add64(high, 0, c)
	return high, low
}

func (m *prime[S]) sqr(z, x *S) { m.mul(z, x, x) }
func (m *prime[S]) dbl(z, x *S) { m.add(z, x, x) }
func (m *prime[S]) neg(z, x *S) { m.sub(z, new(S), x) }

const (
	opAdd = iota
	opDbl
	opSub
	opNeg
	opMul
	opSqr
)

// inLanes is the portable back end of Lanes, which does one lane after another. An operation with
// one operand has it as both x and y.
func inLanes[S AnyElement, E AnyValue](m *prime[S], op int, z, x, y *E) {
	load := func(lanes *E, i int) (a S) {
		top := join(&a, unsafe.Pointer(lanes), i)
		for m.reduce(&a, &a, 0); top > 0; top-- {
			m.add(&a, &a, &m.r)
		}
		return a
	}
	for i := range LaneCount {
		a, b := load(x, i), load(y, i)
		switch op {
		case opAdd, opDbl:
			m.add(&a, &a, &b)
		case opSub:
			m.sub(&a, &a, &b)
		case opNeg:
			m.neg(&a, &a)
		case opMul, opSqr:
			m.mul(&a, &a, &b)
			m.mul(&a, &a, as[S](&m.fromLanes))
		}
		split(unsafe.Pointer(z), i, &a)
	}
}
