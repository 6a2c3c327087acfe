package weierstrass

const (
	windowBits   = 4
	windowValues = 1 << windowBits
)

// digit returns the i-th half byte of a big-endian number, from the lowest.
func digit(k []byte, i int) uint64 { return uint64(k[len(k)-1-i/2] >> (windowBits * (i % 2)) & 15) }

// A point is (x/z², y/z³), in Jacobian coordinates. At infinity z is 0.
type point[E element] struct{ x, y, z E }

func (p *point[E]) assignIf(q *point[E], mask uint64) {
	assignIf(&p.x, &q.x, mask)
	assignIf(&p.y, &q.y, mask)
	assignIf(&p.z, &q.z, mask)
}

// double is right for every point, since none has the order 2.
func (c *curve[E]) double(p *point[E]) {
	var xx, slope, s, yy E
	f := c.field
	f.mul(&slope, &p.z, &p.z)
	if c.aIsMinus3 {
		f.add(&xx, &p.x, &slope)
		f.sub(&slope, &p.x, &slope)
		f.mul(&xx, &xx, &slope)
		slope = xx
	} else {
		f.mul(&slope, &slope, &slope)
		f.mul(&slope, &slope, &c.a)
		f.mul(&xx, &p.x, &p.x)
		f.add(&slope, &slope, &xx)
	}
	f.add(&xx, &xx, &xx)
	f.add(&slope, &slope, &xx) // 3x² + az⁴
	f.add(&s, &p.y, &p.y)
	f.mul(&p.z, &p.z, &s)
	f.mul(&yy, &p.y, &s) // 2y²
	f.add(&xx, &yy, &yy)
	f.mul(&s, &p.x, &xx) // 4xy²
	f.mul(&yy, &yy, &xx) // 8y⁴
	f.mul(&p.x, &slope, &slope)
	f.sub(&p.x, &p.x, &s)
	f.sub(&p.x, &p.x, &s)
	f.sub(&s, &s, &p.x)
	f.mul(&s, &s, &slope)
	f.sub(&p.y, &s, &yy)
}

// add sets p to p + q, unless they are the same finite point, which it reports with a mask of ones.
func (c *curve[E]) add(p, q *point[E]) (same uint64) {
	var u, s, h, r, hh E
	var sum point[E]
	f := c.field
	f.mul(&s, &q.z, &q.z)
	f.mul(&u, &p.x, &s)
	f.mul(&s, &s, &q.z)
	f.mul(&s, &s, &p.y)
	f.mul(&r, &p.z, &p.z)
	f.mul(&h, &q.x, &r)
	f.mul(&r, &r, &p.z)
	f.mul(&r, &r, &q.y)
	f.sub(&h, &h, &u)
	f.sub(&r, &r, &s)
	same = isZero(&h) & isZero(&r) &^ isZero(&p.z) &^ isZero(&q.z)
	f.mul(&sum.z, &p.z, &q.z)
	f.mul(&sum.z, &sum.z, &h)
	f.mul(&hh, &h, &h)
	f.mul(&h, &h, &hh)
	f.mul(&u, &u, &hh)
	f.mul(&sum.x, &r, &r)
	f.sub(&sum.x, &sum.x, &h)
	f.sub(&sum.x, &sum.x, &u)
	f.sub(&sum.x, &sum.x, &u)
	f.sub(&u, &u, &sum.x)
	f.mul(&u, &u, &r)
	f.mul(&s, &s, &h)
	f.sub(&sum.y, &u, &s)
	sum.assignIf(q, isZero(&p.z))
	p.assignIf(&sum, ^isZero(&q.z))
	return same
}

// addPublic is add for any two points that are no secret.
func (c *curve[E]) addPublic(p, q *point[E]) {
	if sum := *p; c.add(&sum, q) == 0 {
		*p = sum
	} else {
		c.double(p)
	}
}

// multiples are 0 to 15 times a point.
type multiples[E element] [windowValues]point[E]

func (c *curve[E]) fill(table *multiples[E], p *point[E]) {
	for i := 1; i < len(table); i++ {
		table[i] = table[i-1]
		c.addPublic(&table[i], p)
	}
}

// addMultiple reads the whole table. In both multiplications below, the two terms are different multiples of
// one point whose sum is below the order, or one is 0, so add never meets the case that it lacks.
func (c *curve[E]) addMultiple(p *point[E], table *multiples[E], digit uint64) {
	var entry point[E]
	var masks [windowValues]uint64
	for i := range masks {
		masks[i] = -(((uint64(i) ^ digit) - 1) >> 63)
	}
	for limb := range len(entry.x) {
		var x, y, z uint64
		for i := 1; i < windowValues; i++ {
			x, y, z = x|table[i].x[limb]&masks[i], y|table[i].y[limb]&masks[i], z|table[i].z[limb]&masks[i]
		}
		entry.x[limb], entry.y[limb], entry.z[limb] = x, y, z
	}
	c.add(p, &entry)
}

// multiply returns k times a public point, for k below the order.
func (c *curve[E]) multiply(k []byte, p *point[E]) (product point[E]) {
	var table multiples[E]
	c.fill(&table, p)
	for i := 2*len(k) - 1; i >= 0; i-- {
		for range windowBits {
			c.double(&product)
		}
		c.addMultiple(&product, &table, digit(k, i))
	}
	return product
}

// precompute returns the multiples of the generator for each digit of a scalar.
func (c *curve[E]) precompute(g point[E]) []multiples[E] {
	tables := make([]multiples[E], 2*c.size)
	for i := range tables {
		c.fill(&tables[i], &g)
		g = tables[i][windowValues/2]
		c.double(&g)
	}
	return tables
}

// multiplyBase returns k times the generator, for k below the order.
func (c *curve[E]) multiplyBase(k []byte) (product point[E]) {
	tables := c.base()
	for i := range tables {
		c.addMultiple(&product, &tables[i], digit(k, i))
	}
	return product
}

// affine returns x‖y, or zeros for the point at infinity.
func (c *curve[E]) affine(p point[E]) []byte {
	var inverse E
	c.field.invert(&inverse, &p.z)
	return c.scaled(p, inverse)
}

// scaled is affine, given 1/z.
func (c *curve[E]) scaled(p point[E], inverse E) []byte {
	var square E
	f, encoded := c.field, make([]byte, 2*c.size)
	f.mul(&square, &inverse, &inverse)
	f.mul(&p.x, &p.x, &square)
	f.mul(&p.y, &p.y, &square)
	f.mul(&p.y, &p.y, &inverse)
	f.encode(encoded[:c.size], &p.x)
	f.encode(encoded[c.size:], &p.y)
	return encoded
}

func (c *curve[E]) parse(encoded []byte) (*point[E], error) {
	f, p := c.field, &point[E]{z: c.field.one}
	var left, right E
	var xFits, yFits bool
	p.x, xFits = f.decode(encoded[:c.size])
	p.y, yFits = f.decode(encoded[c.size:])
	f.mul(&left, &p.y, &p.y)
	f.mul(&right, &p.x, &p.x)
	f.add(&right, &right, &c.a)
	f.mul(&right, &right, &p.x)
	f.add(&right, &right, &c.b)
	if !xFits || !yFits || left != right {
		return nil, errPoint
	}
	return p, nil
}
