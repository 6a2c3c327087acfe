package field

const limbMask = 1<<52 - 1

func split(x *Element) (l0, l1, l2, l3, l4 uint64) {
	return x[0] & limbMask, (x[0]>>52 | x[1]<<12) & limbMask, (x[1]>>40 | x[2]<<24) & limbMask,
		(x[2]>>28 | x[3]<<36) & limbMask, x[3] >> 16
}

// raw returns x's bits in limbs of 52, with no change of Montgomery form.
func raw(x *Element) (c Constant) {
	c.Limbs[0], c.Limbs[1], c.Limbs[2], c.Limbs[3], c.Limbs[4] = split(x)
	return c
}

func (m *prime) constant(x *Element) Constant {
	shifted := *x
	for range 260 - 256 {
		m.dbl(&shifted, &shifted)
	}
	return Constant{*x, raw(&shifted).Limbs}
}

// Constant returns x in the form that Load spreads over lanes.
func (m *Modulus) Constant(x *Element) Constant { return m.prime.constant(x) }

// mulRaw multiplies x by the bits of factor, and so changes its Montgomery form.
func (f *Field[E]) mulRaw(z, x *E, factor *Element) {
	var spread E
	c := raw(factor)
	Load(&spread, &c)
	f.Mul(z, x, &spread)
}

// Pack puts the first Width elements of x into z. If there are fewer, the last is repeated.
func (f *Field[E]) Pack(z *E, x []Element) {
	if Width[E]() == 1 {
		*narrow(z) = x[0]
		return
	}
	l := wide(z)
	for i := range LaneCount {
		l[0][i], l[1][i], l[2][i], l[3][i], l[4][i] = split(&x[min(i, len(x)-1)])
	}
	f.mulRaw(z, z, &f.prime.toLanes)
}

// Unpack writes the lanes of x to z, as many as fit.
func (f *Field[E]) Unpack(z []Element, x *E) {
	if Width[E]() == 1 {
		z[0] = *narrow(x)
		return
	}
	// A product is below 2p, so one subtraction finishes it.
	var product E
	f.mulRaw(&product, x, &f.prime.r)
	l := wide(&product)
	for i := range min(len(z), LaneCount) {
		f.prime.settle(&z[i], l[0][i]|l[1][i]<<52, l[1][i]>>12|l[2][i]<<40, l[2][i]>>24|l[3][i]<<28,
			l[3][i]>>36|l[4][i]<<16, l[4][i]>>48)
	}
}

// CopyLane copies lane from of x to lane to of z. T is E, or made of nothing but Es.
func CopyLane[E Value, T any](z *T, to int, x *T, from int) {
	target, source := words(z), words(x)
	for i := 0; i < len(target); i += Width[E]() {
		target[i+to] = source[i+from]
	}
}
