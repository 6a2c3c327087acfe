package main

import "math/big"

// edwards25519 is -x² + y² = 1 + d·x²·y² (RFC 8032, 5.1). Its formulas are those of Hisil, Wong,
// Carter and Dawson, which hold for any points of the curve.

// Its moduli do not fill their width. So a product reduces any number, and one subtraction does not.
var (
	Ed25519P = &Modulus{Name: "Ed25519P", Doc: "the field of edwards25519", width: 256, folds: true, P: new(big.Int).Sub(powerOfTwo(255), big.NewInt(19))}
	Ed25519N = &Modulus{Name: "Ed25519N", Doc: "the order of the base point of edwards25519", width: 256, P: Hex("1000000000000000000000000000000014def9dea2f79cd65812631a5cf5d3ed")}
)

// A Completed is the point (X/Z, Y/T). Every formula ends in this form, and the next takes only
// the products that it needs of it.
type Completed struct{ X, Y, Z, T Fe }

// A Homogeneous is the point (X/Z, Y/Z).
type Homogeneous struct{ X, Y, Z Fe }

// A Cached is (Y + X, Y - X, 2d·XY/Z, 2Z) of a Homogeneous: all of an addition that depends on one term.
type Cached struct{ Sum, Difference, Product, Z Fe }

// A Niels is a Cached whose Z is 1.
type Niels struct{ Sum, Difference, Product Fe }

// A Ratio is U/V.
type Ratio struct{ U, V Fe }

// fraction returns a/b in the field.
func fraction(a, b int64) Fe {
	x := new(big.Int).ModInverse(big.NewInt(b), Ed25519P.P)
	return Const(x.Mod(x.Mul(x, big.NewInt(a)), Ed25519P.P))
}

func edwardsD(times int64) Fe { return fraction(-121665*times, 121666) }

func (p Completed) homogeneous() Homogeneous {
	return Homogeneous{p.X.Mul(p.T), p.Y.Mul(p.Z), p.Z.Mul(p.T)}
}

func (p Completed) double() Completed {
	q := p.homogeneous()
	xx, yy := q.X.Sqr(), q.Y.Sqr()
	sum, difference := yy.Add(xx), yy.Sub(xx)
	return Completed{q.X.Add(q.Y).Sqr().Sub(sum), sum, difference, q.Z.Sqr().Dbl().Sub(difference)}
}

// add takes the term's Z as a function that multiplies by it.
func (p Completed) add(term Niels, timesZ func(Fe) Fe) Completed {
	q := p.homogeneous()
	a, b := q.Y.Sub(q.X).Mul(term.Difference), q.Y.Add(q.X).Mul(term.Sum)
	c, d := p.X.Mul(p.Y).Mul(term.Product), timesZ(q.Z)
	return Completed{b.Sub(a), b.Add(a), d.Add(c), d.Sub(c)}
}

var edwardsFormulas = []any{
	Hot(Define("DoubleEdwards", "doubles a.", Completed.double)),
	Hot(Define("AddNiels", "adds a and b.", func(p Completed, q Niels) Completed { return p.add(q, func(z Fe) Fe { return z }) })),
	Hot(Define("AddCached", "adds a and b.", func(p Completed, q Cached) Completed { return p.add(Niels{q.Sum, q.Difference, q.Product}, q.Z.Mul) })),
	Define("ToHomogeneous", "changes the coordinates of a.", Completed.homogeneous),
	Hot(Define("ToCached", "changes the coordinates of a.", func(p Completed) Cached {
		q := p.homogeneous()
		return Cached{q.Y.Add(q.X), q.Y.Sub(q.X), p.X.Mul(p.Y).Mul(edwardsD(2)), q.Z.Dbl()}
	})),
	Define("ToNiels", "changes the coordinates of a.", func(p Affine[Fe]) Niels {
		half := fraction(1, 2)
		return Niels{p.Y.Add(p.X).Mul(half), p.Y.Sub(p.X).Mul(half), p.X.Mul(p.Y).Mul(edwardsD(1))}
	}),
	Define("FromNiels", "changes the coordinates of a.", func(p Niels) Completed {
		return Completed{p.Sum.Sub(p.Difference), p.Sum.Add(p.Difference), fraction(1, 1), fraction(1, 1)}
	}),
	Define("SquareOfX", "gives x² for the points whose y is a.", func(y Fe) Ratio {
		yy, one := y.Sqr(), fraction(1, 1)
		return Ratio{yy.Sub(one), yy.Mul(edwardsD(1)).Add(one)}
	}),
	Define("TimesI", "multiplies a by a square root of -1.", func(x Fe) Fe {
		return x.Mul(Const(new(big.Int).Exp(big.NewInt(2), new(big.Int).Rsh(Ed25519P.P, 2), Ed25519P.P)))
	}),
}

func emitEdwards() {
	CUDAUnit{Path: "gpu/kernels/edwards_gen.cuh", Modulus: Ed25519P, Formulas: edwardsFormulas}.emit()
	GoUnit{Path: "mechanisms/eddsa/edwards/formulas", Prefix: "ed", Modulus: Ed25519P, Formulas: edwardsFormulas, Compact: true}.emit()
	emitSHA512()
}
