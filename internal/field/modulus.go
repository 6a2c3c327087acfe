package field

import (
	"math/bits"
	"unsafe"
)

// A Modulus is a prime, with its arithmetic on single elements. Add, Sub and Neg serve for plain
// numbers too, and the product of a plain number and an element is plain.
type Modulus struct {
	Field[Element]
	lanes Field[Lanes]
}

// A Field is the arithmetic of a modulus on E, for code that serves several moduli. Code for just
// one is a little faster with the functions named after it, such as SM9PMul. Any operands may be
// the same memory.
type Field[E Value] struct {
	operations[E]
	prime  *prime
	single *Field[Element]
	one    Constant
}

type operations[E Value] struct {
	add, sub, mul func(z, x, y *E)
	neg, sqr      func(z, x *E)
}

func newModulus(p *prime, single operations[Element], lanes operations[Lanes]) *Modulus {
	m := new(Modulus)
	one := p.constant(&p.r)
	m.Field = Field[Element]{single, p, &m.Field, one}
	m.lanes = Field[Lanes]{lanes, p, &m.Field, one}
	return m
}

// Over returns the arithmetic of m on E.
func Over[E Value](m *Modulus) *Field[E] {
	if Width[E]() == 1 {
		return (*Field[E])(unsafe.Pointer(&m.Field))
	}
	return (*Field[E])(unsafe.Pointer(&m.lanes))
}

// Add sets z to x + y.
func (f *Field[E]) Add(z, x, y *E) { f.add(Borrow(z), Borrow(x), Borrow(y)) }

// Sub sets z to x - y.
func (f *Field[E]) Sub(z, x, y *E) { f.sub(Borrow(z), Borrow(x), Borrow(y)) }

// Mul sets z to x·y.
func (f *Field[E]) Mul(z, x, y *E) { f.mul(Borrow(z), Borrow(x), Borrow(y)) }

// Neg sets z to -x.
func (f *Field[E]) Neg(z, x *E) { f.neg(Borrow(z), Borrow(x)) }

// Sqr sets z to x².
func (f *Field[E]) Sqr(z, x *E) { f.sqr(Borrow(z), Borrow(x)) }

// SetOne sets z to 1.
func (f *Field[E]) SetOne(z *E) { Load(z, &f.one) }

// NegIf negates the lanes of z that are in mask.
func (f *Field[E]) NegIf(z *E, mask Mask) {
	if Width[E]() > 1 {
		f.prime.negLanesIf(unsafe.Pointer(Borrow(z)), uint64(mask))
		return
	}
	x, all := narrow(z), -uint64(mask&1)
	var negated Element
	f.single.Neg(&negated, x)
	for i := range x {
		x[i] ^= (x[i] ^ negated[i]) & all
	}
}

// IsZero returns the lanes of x that are 0.
func (f *Field[E]) IsZero(x *E) Mask {
	var lanes [LaneCount]Element
	f.Unpack(lanes[:Width[E]()], x)
	var mask Mask
	for i := range Width[E]() {
		mask |= Mask(lanes[i].zeroBit() << i)
	}
	return mask
}

// Prime returns the modulus as a plain number.
func (m *Modulus) Prime() Element { return m.prime.p }

// Exceeds reports whether the modulus is greater than the plain number x.
func (m *Modulus) Exceeds(x *Element) bool {
	var borrowed uint64
	for i := range x {
		_, borrowed = bits.Sub64(x[i], m.prime.p[i], borrowed)
	}
	return borrowed == 1
}

// Reduce sets z to x mod p, for any plain x.
func (m *Modulus) Reduce(z, x *Element) { m.prime.settle(z, x[0], x[1], x[2], x[3], 0) }

// FromPlain brings any plain x into Montgomery form.
func (m *Modulus) FromPlain(z, x *Element) { m.Mul(z, x, &m.prime.rr) }

// ToPlain takes x out of Montgomery form.
func (m *Modulus) ToPlain(z, x *Element) { m.Mul(z, x, &Element{1}) }

// Decode sets z from 32 big-endian bytes, modulo p, and reports whether they were below p.
func (m *Modulus) Decode(z *Element, b []byte) bool {
	z.SetBytes(b)
	canonical := m.Exceeds(z)
	m.FromPlain(z, z)
	return canonical
}

// Encode writes x as 32 big-endian bytes.
func (m *Modulus) Encode(b []byte, x *Element) {
	var plain Element
	m.ToPlain(&plain, x)
	plain.PutBytes(b)
	Wipe(&plain)
}
