package main

// The twist maps into the curve by (x, y) -> (x/w², y/w³). The final exponentiation removes any
// factor in Fp4, so a line may be scaled by one freely.

// A Line through points of G2 has the value Constant + OfY·y·v - OfX·x·w² at (x, y) in G1.
type Line struct{ Constant, OfY, OfX Fp2 }

// A Step is a point of Miller's loop, with the line that led to it.
type Step struct {
	Point Projective[Fp2]
	Line  Line
}

// Costello, Lange and Naehrig, "Faster pairing computations on curves with high-degree twists".
func tangentStep(t Projective[Fp2]) Step {
	ofX := thrice(t.X.Sqr())
	twice, constant, ofY := g2Curve.double(t)
	return Step{twice, Line{constant, ofY, ofX}}
}

func chordStep(t Projective[Fp2], q Affine[Fp2]) Step {
	rise, run := t.Y.Sub(q.Y.Mul(t.Z)), t.X.Sub(q.X.Mul(t.Z))
	constant := rise.Mul(q.X).Sub(run.Mul(q.Y))
	square := run.Sqr()
	cube, g := run.Mul(square), t.X.Mul(square)
	h := cube.Add(t.Z.Mul(rise.Sqr())).Sub(g.Dbl())
	sum := Projective[Fp2]{run.Mul(h), rise.Mul(g.Sub(h)).Sub(t.Y.Mul(cube)), t.Z.Mul(cube)}
	return Step{sum, Line{constant, run, rise}}
}

// lineAt returns a line's value at p, as a + b·w².
func lineAt(line Line, p Affine[Fe]) (a Fp4, b Fp2) {
	return Fp4{line.Constant, fp2Scale(line.OfY, p.Y)}, fp2Scale(line.OfX, p.X.Neg())
}

// mulLine takes 13 products in Fp2, where a full one takes 18.
func mulLine(f Fp12, line Line, p Affine[Fe]) Fp12 {
	a, b := lineAt(line, p)
	low, high := fp4Mul(f.C0, a), f.C2.scale(b)
	c2 := fp4Cross(fp4Mul(fp4Add(f.C0, f.C2), Fp4{a.B0.Add(b), a.B1}), low, high)
	c0 := fp4AddV(low, f.C1.scale(b))
	return Fp12{c0, fp4AddV(fp4Mul(f.C1, a), high), c2}
}

// unitLineAt takes a line that has been divided by -OfX, and the point as (1/x, y/x).
func unitLineAt(line Fp4, p Affine[Fe]) Fp4 {
	return Fp4{fp2Scale(line.B0, p.X), fp2Scale(line.B1, p.Y)}
}

var (
	g2Tangent   = Define("TangentStep", "doubles a.", tangentStep)
	g2Chord     = Define("ChordStep", "adds a and b, which are neither equal nor opposite.", chordStep)
	fp12MulLine = Define("MulLine", "multiplies a by the value of line b at point c.", mulLine)
)

var lineValue = Define("LineValue", "sets out to the value of line a at point b.", func(line Line, p Affine[Fe]) Fp12 {
	a, b := lineAt(line, p)
	return Fp12{C0: a, C2: Fp4{B0: b}}
})

// Only the GPU keeps tables of lines.
var unitLine = Define("UnitLine", "divides a line's other coefficients by -OfX, given b = 1/OfX.", func(line Line, inverse Fp2) Fp4 {
	return Fp4{line.Constant, line.OfY}.scale(inverse.Neg())
})
