package main

import "math/big"

// The addition formulas are incomplete. Given equal or opposite points they leave Z (or ZZ) zero,
// and a zero Z stays zero through every later step, so one check at the end finds them all.

// An Affine is the point (X, Y).
type Affine[T any] struct{ X, Y T }

// A Jacobian is the point (X/Z², Y/Z³).
type Jacobian[T any] struct{ X, Y, Z T }

// An XYZZ is the point (X/ZZ, Y/ZZZ), where ZZ³ = ZZZ². It saves a squaring in a mixed addition.
type XYZZ[T any] struct{ X, Y, ZZ, ZZZ T }

// tangent doubles p, given the numerator 3X² + aZ⁴ of the slope.
func tangent[T Ring[T]](p Jacobian[T], slope T) Jacobian[T] {
	yy := p.Y.Sqr().Dbl()
	z := p.Y.Mul(p.Z).Dbl()
	s := p.X.Mul(yy).Dbl()
	x := slope.Sqr().Sub(s.Dbl())
	return Jacobian[T]{x, slope.Mul(s.Sub(x)).Sub(yy.Sqr().Dbl()), z}
}

// doubleA3 doubles on a curve with a = -3.
func doubleA3(p Jacobian[Fe]) Jacobian[Fe] {
	zz := p.Z.Sqr()
	return tangent(p, p.X.Sub(zz).Times(3).Mul(p.X.Add(zz)))
}

// doubleA0 doubles on a curve with a = 0.
func doubleA0[T Ring[T]](p Jacobian[T]) Jacobian[T] {
	xx := p.X.Sqr()
	return tangent(p, xx.Dbl().Add(xx))
}

// halvedTangent is tangent with half its Z, given a third of the numerator. That takes five sums and
// a halving for nine sums, and suits the card, which has no spare bits and so reduces every sum.
func halvedTangent(p Jacobian[Fe], third Fe) Jacobian[Fe] {
	slope := third.Halve().Add(third)
	yy := p.Y.Sqr()
	z, s := p.Y.Mul(p.Z), p.X.Mul(yy)
	x := slope.Sqr().Sub(s).Sub(s)
	return Jacobian[Fe]{x, slope.Mul(s.Sub(x)).Sub(yy.Sqr()), z}
}

// chord adds two points that have been brought to one denominator. It returns the sum's X and Y,
// and the factor h by which the denominator grows, with h² and h³.
func chord[T Ring[T]](p, q Affine[T]) (x, y, h, hh, hhh T) {
	h, r := q.X.Sub(p.X), q.Y.Sub(p.Y)
	hh = h.Sqr()
	hhh = h.Mul(hh)
	v := p.X.Mul(hh)
	x = r.Sqr().Sub(hhh).Sub(v.Dbl())
	return x, r.Mul(v.Sub(x)).Sub(p.Y.Mul(hhh)), h, hh, hhh
}

// scale returns (X·z², Y·z³). With z = 1/Z, that makes a Jacobian point affine.
func scale[T Ring[T]](p Affine[T], z T) Affine[T] {
	zz := z.Sqr()
	return Affine[T]{p.X.Mul(zz), p.Y.Mul(z).Mul(zz)}
}

func addJacobian[T Ring[T]](p, q Jacobian[T]) Jacobian[T] {
	x, y, h, _, _ := chord(scale(Affine[T]{p.X, p.Y}, q.Z), scale(Affine[T]{q.X, q.Y}, p.Z))
	return Jacobian[T]{x, y, p.Z.Mul(q.Z).Mul(h)}
}

func addMixed[T Ring[T]](p Jacobian[T], q Affine[T]) Jacobian[T] {
	x, y, h, _, _ := chord(Affine[T]{p.X, p.Y}, scale(q, p.Z))
	return Jacobian[T]{x, y, p.Z.Mul(h)}
}

func addXYZZ[T Ring[T]](p XYZZ[T], q Affine[T]) XYZZ[T] {
	x, y, _, hh, hhh := chord(Affine[T]{p.X, p.Y}, Affine[T]{q.X.Mul(p.ZZ), q.Y.Mul(p.ZZZ)})
	return XYZZ[T]{x, y, p.ZZ.Mul(hh), p.ZZZ.Mul(hhh)}
}

func addAffine[T Ring[T]](p, q Affine[T]) XYZZ[T] {
	x, y, _, hh, hhh := chord(p, q)
	return XYZZ[T]{x, y, hh, hhh}
}

// Affine points add in six products when their divisions share an inversion. timesRun gathers the
// divisors, and addSharing gets the inverse of its own as the product of two factors.

func timesRun(product Fe, p, q Affine[Fe]) Fe { return product.Mul(q.X.Sub(p.X)) }

func addSharing(p, q Affine[Fe], first, second Fe) Affine[Fe] {
	slope := q.Y.Sub(p.Y).Mul(first.Mul(second))
	x := slope.Sqr().Sub(p.X).Sub(q.X)
	return Affine[Fe]{x, slope.Mul(p.X.Sub(x)).Sub(p.Y)}
}

// A CoZ is two Jacobian points with one Z, which last grew by the factor Growth.
type CoZ[T any] struct {
	Growth, Z T
	Sum, Step Affine[T]
}

// startCoZ returns the formula that pairs p with its double, for an a that is a multiple of 3.
func startCoZ(a int) func(p Affine[Fe]) CoZ[Fe] {
	return func(p Affine[Fe]) CoZ[Fe] {
		one := Const(big.NewInt(1))
		d := tangent(Jacobian[Fe]{p.X, p.Y, one}, p.X.Sqr().Sub(one.Times(-a/3)).Times(3))
		return CoZ[Fe]{d.Z, d.Z, scale(p, d.Z), Affine[Fe]{d.X, d.Y}}
	}
}

// stepCoZ adds Step to Sum, and finds Step under the new Z on the way (Meloni).
func stepCoZ(c CoZ[Fe]) CoZ[Fe] {
	h, r := c.Sum.X.Sub(c.Step.X), c.Sum.Y.Sub(c.Step.Y)
	hh := h.Sqr()
	left, right := c.Step.X.Mul(hh), c.Sum.X.Mul(hh)
	x, y := r.Sqr().Sub(left).Sub(right), c.Step.Y.Mul(right.Sub(left))
	return CoZ[Fe]{h, c.Z.Mul(h), Affine[Fe]{x, r.Mul(left.Sub(x)).Sub(y)}, Affine[Fe]{left, y}}
}

// toJacobian takes ZZ, that is Z², as the new Z.
func toJacobian[T Ring[T]](p XYZZ[T]) Jacobian[T] {
	return Jacobian[T]{p.X.Mul(p.ZZ), p.Y.Mul(p.ZZZ), p.ZZ}
}

// The point formulas over a prime field.
var (
	AddJacobian = Define("AddJacobian", "adds a and b; equal or opposite points leave Z zero.", addJacobian[Fe])
	AddMixed    = Hot(Each(Define("AddMixed", "adds a and b; equal or opposite points leave Z zero.", addMixed[Fe])))
	AddXYZZ     = Each(Define("AddXYZZ", "adds a and b; equal or opposite points leave ZZ zero.", addXYZZ[Fe]))
	AddAffine   = Define("AddAffine", "adds a and b; equal or opposite points leave ZZ zero.", addAffine[Fe])
	ToJacobian  = Define("ToJacobian", "changes the coordinates of a.", toJacobian[Fe])
	ToAffine    = Define("ToAffine", "changes the coordinates of a, given b = 1/Z.",
		func(p Jacobian[Fe], inverse Fe) Affine[Fe] { return scale(Affine[Fe]{p.X, p.Y}, inverse) })
	TimesRun   = InAVX2(Each(Define("TimesRun", "multiplies a by the difference in x from b to c.", timesRun)))
	AddSharing = InAVX2(Each(Define("AddSharing", "adds a and b, given that c·d is the inverse of their difference in x.", addSharing)))
	StepCoZ    = Define("StepCoZ", "adds Step to Sum.", stepCoZ)
	Scale      = Define("Scale", "multiplies X by b² and Y by b³.", scale[Fe])
)

// The doublings of the card.
var (
	cudaDoubleA3 = Define("DoubleA3", "doubles a on a curve y² = x³ - 3x + b.", func(p Jacobian[Fe]) Jacobian[Fe] {
		zz := p.Z.Sqr()
		return halvedTangent(p, p.X.Sub(zz).Mul(p.X.Add(zz)))
	})
	cudaDoubleA0 = Define("DoubleA0", "doubles a on a curve y² = x³ + b.", func(p Jacobian[Fe]) Jacobian[Fe] { return halvedTangent(p, p.X.Sqr()) })
)

// shapes holds the formulas that depend on the a of y² = x³ + ax + b.
var shapes = map[int64]struct{ double, rightSide, startCoZ any }{
	-3: {
		Hot(Each(Define("DoubleA3", "doubles a on a curve y² = x³ - 3x + b.", doubleA3))),
		Define("RightSideA3", "computes a³ - 3a + b.", func(x, b Fe) Fe { return x.Sqr().Mul(x).Sub(x.Times(3)).Add(b) }),
		Define("StartCoZ", "sets Sum to a and Step to its double, on a curve y² = x³ - 3x + b.", startCoZ(-3)),
	},
	0: {
		Hot(Each(Define("DoubleA0", "doubles a on a curve y² = x³ + b.", doubleA0[Fe]))),
		Define("RightSideA0", "computes a³ + b.", func(x, b Fe) Fe { return x.Sqr().Mul(x).Add(b) }),
		Define("StartCoZ", "sets Sum to a and Step to its double, on a curve y² = x³ + b.", startCoZ(0)),
	},
}
