package main

import "math/big"

// The tower of GB/T 38635.1: u² = -2, v² = u, w³ = v. Every operation on Fp2 is a call, which
// keeps the code above it small enough for a GPU's instruction cache.

// An Fp2 is A0 + A1·u.
type Fp2 struct{ A0, A1 Fe }

// An Fp4 is B0 + B1·v.
type Fp4 struct{ B0, B1 Fp2 }

// An Fp12 is C0 + C1·w + C2·w².
type Fp12 struct{ C0, C1, C2 Fp4 }

// The additive steps are grouped as Karatsuba's method uses them, so that each group costs one
// call and, in vector lanes, one reduction. These are their inlined parts.

func (a Fp2) plus(b Fp2) Fp2  { return Fp2{a.A0.Add(b.A0), a.A1.Add(b.A1)} }
func (a Fp2) minus(b Fp2) Fp2 { return Fp2{a.A0.Sub(b.A0), a.A1.Sub(b.A1)} }
func (a Fp2) times(k int) Fp2 { return Fp2{a.A0.Times(k), a.A1.Times(k)} }
func (a Fp2) plusU(b Fp2) Fp2 { return Fp2{a.A0.Sub(b.A1.Dbl()), a.A1.Add(b.A0)} }
func (a Fp4) plus(b Fp4) Fp4  { return Fp4{a.B0.plus(b.B0), a.B1.plus(b.B1)} }
func (a Fp4) minus(b Fp4) Fp4 { return Fp4{a.B0.minus(b.B0), a.B1.minus(b.B1)} }
func (a Fp4) plusV(b Fp4) Fp4 { return Fp4{a.B0.plusU(b.B1), a.B1.plus(b.B0)} }

var (
	fp2Add   = Define("Fp2Add", "sets out to a + b.", Fp2.plus)
	fp2Sub   = Define("Fp2Sub", "sets out to a - b.", Fp2.minus)
	fp2AddU  = Define("Fp2AddU", "sets out to a + b·u.", Fp2.plusU)
	fp2Neg   = Define("Fp2Neg", "sets out to -a.", func(a Fp2) Fp2 { return a.times(-1) })
	fp2Dbl   = Define("Fp2Dbl", "sets out to 2a.", func(a Fp2) Fp2 { return a.times(2) })
	fp2Conj  = Define("Fp2Conj", "sets out to a^p.", func(a Fp2) Fp2 { return Fp2{a.A0, a.A1.Neg()} })
	fp2Scale = Define("Fp2Scale", "sets out to a·b.", func(a Fp2, b Fe) Fp2 { return Fp2{a.A0.Mul(b), a.A1.Mul(b)} })
	fp2Norm  = Define("Fp2Norm", "sets out to a·a^p.", func(a Fp2) Fe { return a.A0.Sqr().Add(a.A1.Sqr().Dbl()) })

	fp2Mul = Define("Fp2Mul", "sets out to a·b.", func(a, b Fp2) Fp2 {
		sumA, sumB := a.A0.Add(a.A1), b.A0.Add(b.A1)
		low, high := a.A0.Mul(b.A0), a.A1.Mul(b.A1)
		cross := sumA.Mul(sumB)
		return Fp2{low.Sub(high.Dbl()), cross.Sub(low).Sub(high)}
	})
	fp2Sqr = Define("Fp2Sqr", "sets out to a².", func(a Fp2) Fp2 {
		sum, difference := a.A0.Add(a.A1), a.A0.Sub(a.A1.Dbl())
		cross := a.A0.Mul(a.A1)
		return Fp2{sum.Mul(difference).Add(cross), cross.Dbl()}
	})
)

// Add returns a + b.
func (a Fp2) Add(b Fp2) Fp2 { return fp2Add(a, b) }

// Sub returns a - b.
func (a Fp2) Sub(b Fp2) Fp2 { return fp2Sub(a, b) }

// Mul returns a·b.
func (a Fp2) Mul(b Fp2) Fp2 { return fp2Mul(a, b) }

// Sqr returns a².
func (a Fp2) Sqr() Fp2 { return fp2Sqr(a) }

// Neg returns -a.
func (a Fp2) Neg() Fp2 { return fp2Neg(a) }

// Dbl returns 2a.
func (a Fp2) Dbl() Fp2 { return fp2Dbl(a) }

var (
	fp4Add   = Define("Fp4Add", "sets out to a + b.", Fp4.plus)
	fp4AddV  = Define("Fp4AddV", "sets out to a + b·v.", Fp4.plusV)
	fp4Cross = Define("Fp4Cross", "sets out to a - b - c.", func(a, b, c Fp4) Fp4 { return a.minus(b).minus(c) })

	fp4JoinProduct = Define("Fp4JoinProduct", "joins the low, high and cross products of Fp4Mul.",
		func(low, high, cross Fp2) Fp4 { return Fp4{low.plusU(high), cross.minus(low).minus(high)} })
	fp4JoinSquare = Define("Fp4JoinSquare", "joins the two products of Fp4Sqr.",
		func(mixed, cross Fp2) Fp4 { return Fp4{mixed.minus(cross.plusU(cross)), cross.times(2)} })

	fp4Mul = Define("Fp4Mul", "sets out to a·b.", func(a, b Fp4) Fp4 {
		cross := a.B0.Add(a.B1).Mul(b.B0.Add(b.B1))
		return fp4JoinProduct(a.B0.Mul(b.B0), a.B1.Mul(b.B1), cross)
	})
	fp4Sqr = Define("Fp4Sqr", "sets out to a².", func(a Fp4) Fp4 {
		return fp4JoinSquare(a.B0.Add(a.B1).Mul(fp2AddU(a.B0, a.B1)), a.B0.Mul(a.B1))
	})
)

func (a Fp4) scale(b Fp2) Fp4 { return Fp4{a.B0.Mul(b), a.B1.Mul(b)} }

var (
	fp12Mul = Define("Fp12Mul", "sets out to a·b.", func(a, b Fp12) Fp12 {
		cross := func(a0, a1, b0, b1 Fp4) Fp4 { return fp4Mul(fp4Add(a0, a1), fp4Add(b0, b1)) }
		t0, t1 := fp4Mul(a.C0, b.C0), fp4Mul(a.C1, b.C1)
		t01 := fp4Cross(cross(a.C0, a.C1, b.C0, b.C1), t0, t1)
		t2 := fp4Mul(a.C2, b.C2)
		t12 := fp4Cross(cross(a.C1, a.C2, b.C1, b.C2), t1, t2)
		t02 := fp4Cross(cross(a.C0, a.C2, b.C0, b.C2), t0, t2)
		return Fp12{fp4AddV(t0, t12), fp4AddV(t01, t2), fp4Add(t02, t1)}
	})

	fp4Alternate = Define("Fp4Alternate", "sets out to a - b + c.", func(a, b, c Fp4) Fp4 { return a.minus(b).plus(c) })
	fp4Dbl       = Define("Fp4Dbl", "sets out to 2a.", func(a Fp4) Fp4 { return Fp4{a.B0.times(2), a.B1.times(2)} })

	// Chung and Hasan, "Asymmetric squaring formulae", SQR2.
	fp12Sqr = Define("Fp12Sqr", "sets out to a².", func(a Fp12) Fp12 {
		s0, s4 := fp4Sqr(a.C0), fp4Sqr(a.C2)
		s2 := fp4Cross(fp4Sqr(fp4Alternate(a.C0, a.C1, a.C2)), s0, s4)
		twice := fp4Dbl(a.C1)
		s1, s3 := fp4Mul(a.C0, twice), fp4Mul(a.C2, twice)
		return Fp12{fp4AddV(s0, s3), fp4AddV(s1, s4), fp4Add(fp4Add(s1, s2), s3)}
	})

	fp12Frobenius = Define("Fp12Frobenius", "sets out to a^p.", func(a Fp12) Fp12 {
		pair := func(c Fp4, power int) Fp4 { return Fp4{frobenius(c.B0, power), frobenius(c.B1, power+3)} }
		return Fp12{pair(a.C0, 0), pair(a.C1, 1), pair(a.C2, 2)}
	})
)

// gamma returns (w^power)^(p-1), which lies in the prime field because w¹² = -2.
func gamma(power int) Fe {
	exponent := new(big.Int).Div(SM9P.P, big.NewInt(12))
	return Const(new(big.Int).Exp(big.NewInt(-2), exponent.Mul(exponent, big.NewInt(int64(power))), SM9P.P))
}

// frobenius returns the coefficient that a·w^power has after it is raised to the p.
func frobenius(a Fp2, power int) Fp2 {
	if power == 0 {
		return fp2Conj(a)
	}
	return fp2Scale(fp2Conj(a), gamma(power))
}

func thriceLess(s, a Fp2) Fp2 { return s.minus(a).times(2).plus(s) }
func thriceMore(s, a Fp2) Fp2 { return s.plus(a).times(2).plus(s) }

// Granger and Scott, "Faster squaring in the cyclotomic subgroup of sixth degree extensions", 3.2.
var (
	cyclotomicEven = Define("CyclotomicEven", "sets out to 3a - 2·conj(b).", func(s, a Fp4) Fp4 {
		return Fp4{thriceLess(s.B0, a.B0), thriceMore(s.B1, a.B1)}
	})
	cyclotomicOdd = Define("CyclotomicOdd", "sets out to 3a·v + 2·conj(b).", func(s, a Fp4) Fp4 {
		return Fp4{thriceMore(Fp2{}.plusU(s.B1), a.B0), thriceLess(s.B0, a.B1)}
	})
	cyclotomicSqr = Define("CyclotomicSqr", "sets out to a², for a in GT.", func(a Fp12) Fp12 {
		c0 := cyclotomicEven(fp4Sqr(a.C0), a.C0)
		s1, s2 := fp4Sqr(a.C1), fp4Sqr(a.C2)
		return Fp12{c0, cyclotomicOdd(s2, a.C1), cyclotomicEven(s1, a.C2)}
	})
)
