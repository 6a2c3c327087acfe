package main

// Vector lanes reduce a whole sum of products at once. There the schoolbook's products cost about
// what Karatsuba's do with their reductions, and need no additions.

// convolve multiplies polynomials modulo xⁿ + 2, which is what each floor of the tower is.
func convolve(a, b []Fe) []Fe {
	n := len(a)
	product := make([]Fe, n)
	for i := range n {
		for j := range n {
			term := a[i].Mul(b[j])
			if a[i] == b[i] && a[j] == b[j] && i != j { // a square has this term twice
				if term = term.Dbl(); i > j {
					continue
				}
			}
			if i+j >= n {
				term = term.Dbl().Neg()
			}
			product[(i+j)%n] = product[(i+j)%n].Add(term)
		}
	}
	return product
}

func schoolFp2(a, b Fp2) Fp2 {
	c := convolve([]Fe{a.A0, a.A1}, []Fe{b.A0, b.A1})
	return Fp2{c[0], c[1]}
}

// inV returns the coefficients of a as a polynomial in v.
func (a Fp4) inV() []Fe { return []Fe{a.B0.A0, a.B1.A0, a.B0.A1, a.B1.A1} }

func schoolFp4(a, b Fp4) Fp4 {
	c := convolve(a.inV(), b.inV())
	return Fp4{Fp2{c[0], c[2]}, Fp2{c[1], c[3]}}
}

func schoolLine(f Fp12, line Line, p Affine[Fe]) Fp12 {
	a, b := lineAt(line, p)
	high := func(c Fp4) Fp4 { return schoolFp4(c, Fp4{B0: b}) }
	return Fp12{schoolFp4(f.C0, a).plusV(high(f.C1)), schoolFp4(f.C1, a).plusV(high(f.C2)), schoolFp4(f.C2, a).plus(high(f.C0))}
}

func shapeSM9Assembly() {
	InLanes(fp2Mul, schoolFp2)
	InLanes(fp2Sqr, func(a Fp2) Fp2 { return schoolFp2(a, a) })
	InLanes(fp4Mul, schoolFp4)
	InLanes(fp4Sqr, func(a Fp4) Fp4 { return schoolFp4(a, a) })
	InLanes(fp12MulLine, schoolLine)
	Flat(onIFMA, fp12Mul, fp12Sqr, cyclotomicSqr, g2Tangent, g2AddMixed)
	Flat(onADX, fp4Mul, fp4Sqr)
}
