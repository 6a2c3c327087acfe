package field

import (
	"math/bits"
	"unsafe"
)

// A prime holds the constants of a modulus, and does its arithmetic where there is no assembly.
type prime struct {
	p          Element
	negInverse uint64  // -1/p mod 2^64
	r, rr, rrr Element // 2^256 mod p, its square and its cube
	toLanes    Element // 2^264 mod p: a product with it in lanes turns x·2^256 into x·2^260
	negLanesIf func(z unsafe.Pointer, mask uint64)
}

// settle sets z to t mod p, for a t of five limbs below 2p.
func (m *prime) settle(z *Element, t0, t1, t2, t3, t4 uint64) {
	d0, b := bits.Sub64(t0, m.p[0], 0)
	d1, b := bits.Sub64(t1, m.p[1], b)
	d2, b := bits.Sub64(t2, m.p[2], b)
	d3, b := bits.Sub64(t3, m.p[3], b)
	_, b = bits.Sub64(t4, 0, b)
	z[0], z[1], z[2], z[3] = d0^(d0^t0)&-b, d1^(d1^t1)&-b, d2^(d2^t2)&-b, d3^(d3^t3)&-b
}

func (m *prime) add(z, x, y *Element) {
	t0, c := bits.Add64(x[0], y[0], 0)
	t1, c := bits.Add64(x[1], y[1], c)
	t2, c := bits.Add64(x[2], y[2], c)
	t3, c := bits.Add64(x[3], y[3], c)
	m.settle(z, t0, t1, t2, t3, c)
}

func (m *prime) sub(z, x, y *Element) {
	t0, b := bits.Sub64(x[0], y[0], 0)
	t1, b := bits.Sub64(x[1], y[1], b)
	t2, b := bits.Sub64(x[2], y[2], b)
	t3, b := bits.Sub64(x[3], y[3], b)
	p0, p1, p2, p3 := m.p[0]&-b, m.p[1]&-b, m.p[2]&-b, m.p[3]&-b
	var c uint64
	z[0], c = bits.Add64(t0, p0, 0)
	z[1], c = bits.Add64(t1, p1, c)
	z[2], c = bits.Add64(t2, p2, c)
	z[3], _ = bits.Add64(t3, p3, c)
}

// mul sets z to x·y/2^256 mod p, adding one row of the product and clearing one limb in turn.
func (m *prime) mul(z, x, y *Element) {
	var t0, t1, t2, t3, t4 uint64
	for _, limb := range x {
		var c, t5 uint64
		c, t0 = mulAdd(limb, y[0], t0, 0)
		c, t1 = mulAdd(limb, y[1], t1, c)
		c, t2 = mulAdd(limb, y[2], t2, c)
		c, t3 = mulAdd(limb, y[3], t3, c)
		t4, t5 = bits.Add64(t4, c, 0)

		q := t0 * m.negInverse
		c, _ = mulAdd(q, m.p[0], t0, 0)
		c, t0 = mulAdd(q, m.p[1], t1, c)
		c, t1 = mulAdd(q, m.p[2], t2, c)
		c, t2 = mulAdd(q, m.p[3], t3, c)
		t3, c = bits.Add64(t4, c, 0)
		t4 = t5 + c
	}
	m.settle(z, t0, t1, t2, t3, t4)
}

// mulAdd returns a·b + c + d.
func mulAdd(a, b, c, d uint64) (high, low uint64) {
	high, low = bits.Mul64(a, b)
	low, c = bits.Add64(low, c, 0)
	high, _ = bits.Add64(high, 0, c)
	low, c = bits.Add64(low, d, 0)
	high, _ = bits.Add64(high, 0, c)
	return high, low
}

func (m *prime) sqr(z, x *Element) { m.mul(z, x, x) }
func (m *prime) dbl(z, x *Element) { m.add(z, x, x) }
func (m *prime) neg(z, x *Element) { m.sub(z, &Element{}, x) }
