package main

// G1 is y² = x³ + 5 over Fp, and G2 lies on the twist y² = x³ + 5u over Fp2. Both use the complete
// formulas of Renes, Costello and Batina, which have no special cases to branch on.

// A Projective is the point (X/Z, Y/Z). The point at infinity is (0, 1, 0).
type Projective[T any] struct{ X, Y, Z T }

// A bnCurve multiplies by three times its constant term.
type bnCurve[T Ring[T]] func(T) T

func fifteen(a Fe) Fe { return a.Times(16).Sub(a) }

func thrice[T Ring[T]](a T) T { return a.Dbl().Add(a) }

var (
	g1Curve = bnCurve[Fe](fifteen)
	g2Curve = bnCurve[Fp2](Define("Fp2Times3B", "sets out to 15u·a.", func(a Fp2) Fp2 {
		return Fp2{}.plusU(Fp2{fifteen(a.A0), fifteen(a.A1)})
	}))
)

// double also returns two coefficients of the tangent at p: Y² - 3bZ² and 2YZ.
func (times3b bnCurve[T]) double(p Projective[T]) (twice Projective[T], constant, ofY T) {
	yy, e := p.Y.Sqr(), times3b(p.Z.Sqr())
	f, yz := thrice(e), p.Y.Mul(p.Z).Dbl()
	x := p.X.Mul(p.Y).Dbl().Mul(yy.Sub(f))
	y := yy.Add(f).Sqr().Sub(thrice(e.Dbl().Sqr()))
	return Projective[T]{x, y, yy.Dbl().Dbl().Mul(yz)}, yy.Sub(e), yz
}

// crossTerm returns a0·b1 + a1·b0, given low = a0·b0 and high = a1·b1.
func crossTerm[T Ring[T]](a0, a1, b0, b1, low, high T) T {
	return a0.Add(a1).Mul(b0.Add(b1)).Sub(low).Sub(high)
}

// join ends an addition, from the products and the cross terms of the coordinates.
func (times3b bnCurve[T]) join(xx, yy, zz, xy, yz, xz T) Projective[T] {
	xx, zz, xz = thrice(xx), times3b(zz), times3b(xz)
	sum, difference := yy.Add(zz), yy.Sub(zz)
	return Projective[T]{xy.Mul(difference).Sub(yz.Mul(xz)), sum.Mul(difference).Add(xx.Mul(xz)), yz.Mul(sum).Add(xx.Mul(xy))}
}

func (times3b bnCurve[T]) add(p, q Projective[T]) Projective[T] {
	xx, yy, zz := p.X.Mul(q.X), p.Y.Mul(q.Y), p.Z.Mul(q.Z)
	return times3b.join(xx, yy, zz, crossTerm(p.X, p.Y, q.X, q.Y, xx, yy),
		crossTerm(p.Y, p.Z, q.Y, q.Z, yy, zz), crossTerm(p.X, p.Z, q.X, q.Z, xx, zz))
}

func (times3b bnCurve[T]) addMixed(p Projective[T], q Affine[T]) Projective[T] {
	xx, yy := p.X.Mul(q.X), p.Y.Mul(q.Y)
	return times3b.join(xx, yy, p.Z, crossTerm(p.X, p.Y, q.X, q.Y, xx, yy), q.Y.Mul(p.Z).Add(p.Y), q.X.Mul(p.Z).Add(p.X))
}

// excess returns 3(y² - x³ - b), which is zero for a point on the curve.
func (times3b bnCurve[T]) excess(p Affine[T], one T) T {
	return thrice(p.Y.Sqr().Sub(p.X.Sqr().Mul(p.X))).Sub(times3b(one))
}

var g2AddMixed = Define("G2AddMixed", "sets out to a + b.", g2Curve.addMixed)

var sm9GroupFormulas = []any{
	Define("G1Double", "sets out to 2a.", func(p Projective[Fe]) Projective[Fe] {
		twice, _, _ := g1Curve.double(p)
		return twice
	}),
	Define("G1Add", "sets out to a + b.", g1Curve.add),
	Define("G1AddMixed", "sets out to a + b.", g1Curve.addMixed),
	Define("G1Excess", "is zero if a is on the curve.", func(p Affine[Fe]) Fe { return g1Curve.excess(p, Const(Hex("1"))) }),
	Define("G1Endomorphism", "maps the x of a point to the x of its multiple by a cube root of 1.",
		func(x Fe) Fe { return x.Mul(gamma(4)) }),
	g2AddMixed,
	Define("G2Excess", "is zero if a is on the twist.", func(p Affine[Fp2]) Fp2 { return g2Curve.excess(p, Fp2{A0: Const(Hex("1"))}) }),
	Define("G2Frobenius", "sets out to [p]a, for a in G2.", func(p Affine[Fp2]) Affine[Fp2] {
		return Affine[Fp2]{frobenius(p.X, 12-2), frobenius(p.Y, 12-3)}
	}),
}
