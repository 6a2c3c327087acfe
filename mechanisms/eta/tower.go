package eta

// A quadratic is c0 + c1·u, with u² = u + 1.
type quadratic struct{ c0, c1 element }

// A quartic is c0 + c1·v, with v² = v + u. Pairings take their values here.
type quartic struct{ c0, c1 quadratic }

func (a quadratic) add(b quadratic) quadratic {
	return quadratic{a.c0.add(b.c0), a.c1.add(b.c1)}
}

func (a quadratic) mul(b quadratic) quadratic {
	low := a.c0.mul(b.c0)
	return quadratic{low.add(a.c1.mul(b.c1)), low.add(a.c0.add(a.c1).mul(b.c0.add(b.c1)))}
}

func (a quadratic) timesU() quadratic { return quadratic{a.c1, a.c0.add(a.c1)} }

// conjugate returns a^q, where q = 2^1223.
func (a quadratic) conjugate() quadratic { return quadratic{a.c0.add(a.c1), a.c1} }

func (a quadratic) inverse() quadratic {
	conjugate := a.conjugate()
	return conjugate.mul(quadratic{c0: a.mul(conjugate).c0.inverse()})
}

func (a quadratic) frobenius(n int) quadratic {
	return quadratic{a.c0.frobenius(n), a.c1.frobenius(n)}
}

func (a quartic) mul(b quartic) quartic {
	low := a.c0.mul(b.c0)
	return quartic{low.add(a.c1.mul(b.c1).timesU()), low.add(a.c0.add(a.c1).mul(b.c0.add(b.c1)))}
}

// mulLine returns a·(line + v), in six field multiplications.
func (a quartic) mulLine(line quadratic) quartic {
	return quartic{a.c0.mul(line).add(a.c1.timesU()), a.c1.mul(line).add(a.c0).add(a.c1)}
}

// conjugate returns a^(q²).
func (a quartic) conjugate() quartic { return quartic{a.c0.add(a.c1), a.c1} }

// powerQ returns a^q, in which v becomes v + u + 1.
func (a quartic) powerQ() quartic {
	c1 := a.c1.conjugate()
	return quartic{a.c0.conjugate().add(c1).add(c1.timesU()), c1}
}

// frobenius raises each coefficient to the power 2^n. That is a^(2^n) when 4 divides n, since u and
// v lie in F(16).
func (a quartic) frobenius(n int) quartic {
	return quartic{a.c0.frobenius(n), a.c1.frobenius(n)}
}
