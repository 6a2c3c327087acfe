package field

import (
	"math/bits"
	"unsafe"

	"github.com/warphsm/warphsm/internal/isa"
)

// A Modulus is a prime, with its arithmetic on single elements. Add, Sub and Neg serve for plain
// numbers too, and the product of a plain number and an element is plain.
type Modulus[S AnyElement] struct {
	Field[S, S]
	lanes unsafe.Pointer // to the Field on the Lanes of this width
}

// A Field is the arithmetic of a modulus on E, for code that serves several moduli. Code for just
// one is a little faster with the functions named after it, such as SM9PMul. Any operands may be
// the same memory.
type Field[S AnyElement, E AnyValue] struct {
	operations[E]
	prime  *prime[S]
	single *Field[S, S]
}

type operations[E AnyValue] struct {
	add, sub, mul func(z, x, y *E)
	neg, sqr      func(z, x *E)
}

func newModulus[S AnyElement, L AnyValue](p *prime[S], single operations[S], lanes operations[L]) *Modulus[S] {
	m := new(Modulus[S])
	m.Field, m.lanes = Field[S, S]{single, p, &m.Field}, unsafe.Pointer(&Field[S, L]{lanes, p, &m.Field})
	return m
}

// Over returns the arithmetic of m on E.
func Over[E AnyValue, S AnyElement](m *Modulus[S]) *Field[S, E] {
	if Width[E]() == 1 {
		return as[Field[S, E]](&m.Field)
	}
	return (*Field[S, E])(m.lanes)
}

// Add sets z to x + y.
func (f *Field[S, E]) Add(z, x, y *E) { f.add(Noescape(z), Noescape(x), Noescape(y)) }

// Sub sets z to x - y.
func (f *Field[S, E]) Sub(z, x, y *E) { f.sub(Noescape(z), Noescape(x), Noescape(y)) }

// Mul sets z to x·y.
func (f *Field[S, E]) Mul(z, x, y *E) { f.mul(Noescape(z), Noescape(x), Noescape(y)) }

// Neg sets z to -x.
func (f *Field[S, E]) Neg(z, x *E) { f.neg(Noescape(z), Noescape(x)) }

// Sqr sets z to x².
func (f *Field[S, E]) Sqr(z, x *E) { f.sqr(Noescape(z), Noescape(x)) }

// SetOne sets z to 1.
func (f *Field[S, E]) SetOne(z *E) { Load(z, &f.prime.one) }

// NegIf negates the lanes of z that are in mask.
func (f *Field[S, E]) NegIf(z *E, mask Mask) {
	if Width[E]() > 1 && isa.IFMA {
		f.prime.negLanesIf(unsafe.Pointer(Noescape(z)), uint64(mask))
		return
	}
	var negated E
	f.Neg(&negated, z)
	Select[E](z, &negated, z, mask)
}

// IsZero returns the lanes of x that are 0.
func (f *Field[S, E]) IsZero(x *E) Mask {
	var lanes [LaneCount]S
	f.Unpack(lanes[:Width[E]()], x)
	var mask Mask
	for i := range Width[E]() {
		mask |= Mask(zeroBit(union(&lanes[i])) << i)
	}
	return mask
}

// Prime returns the modulus as a plain number.
func (m *Modulus[S]) Prime() S { return m.prime.p }

// Exceeds reports whether the modulus is greater than the plain number x.
func (m *Modulus[S]) Exceeds(x *S) bool {
	var borrow uint64
	for i := 0; i < len(*x); i += 2 {
		_, borrow = bits.Sub64((*x)[i], m.prime.p[i], borrow)
		_, borrow = bits.Sub64((*x)[i+1], m.prime.p[i+1], borrow)
	}
	return borrow == 1
}

// Reduce sets z to x mod p, for any plain x.
func (m *Modulus[S]) Reduce(z, x *S) { m.prime.reduce(z, x, 0) }

// FromPlain brings any plain x into Montgomery form.
func (m *Modulus[S]) FromPlain(z, x *S) { m.Mul(z, x, &m.prime.rr) }

// ToPlain takes x out of Montgomery form.
func (m *Modulus[S]) ToPlain(z, x *S) { m.Mul(z, x, new(Small[S](1))) }

// Sqrt sets z to a square root of x, if that has one and p is 3 modulo 4. It raises to (p + 1)/4,
// and is fastest if most bytes of that are ones.
func (m *Modulus[S]) Sqrt(z, x *S) {
	var exponent [MaxSize]byte
	quarter, ones, power := m.Prime(), *x, m.prime.r
	for i := range len(quarter) {
		if quarter[i] >>= 2; i+1 < len(quarter) {
			quarter[i] |= quarter[i+1] << 62
		}
	}
	m.Add(&quarter, &quarter, new(Small[S](1)))
	PutBytes(exponent[:], &quarter)
	for range 7 {
		m.Sqr(&ones, &ones)
		m.Mul(&ones, &ones, x)
	}
	for _, bits := range exponent[:SizeOf[S]()] {
		for i := 7; i >= 0; i-- {
			if m.Sqr(&power, &power); bits != 0xff && bits>>i&1 == 1 {
				m.Mul(&power, &power, x)
			}
		}
		if bits == 0xff {
			m.Mul(&power, &power, &ones)
		}
	}
	*z = power
}

// Decode sets z from big-endian bytes, modulo p, and reports whether they were below p.
func (m *Modulus[S]) Decode(z *S, b []byte) bool {
	SetBytes(z, b)
	canonical := m.Exceeds(z)
	m.FromPlain(z, z)
	return canonical
}

// Encode writes x as big-endian bytes.
func (m *Modulus[S]) Encode(b []byte, x *S) {
	var plain S
	m.ToPlain(&plain, x)
	PutBytes(b, &plain)
	Wipe(&plain)
}
