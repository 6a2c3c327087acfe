package bn

import "github.com/warphsm/warphsm/internal/field"

// Pair sets out to the R-ate pairing of p and q (GB/T 38635.1, B.6.2).
func Pair[E field.Value](out *GT[E], p *G1[E], q *G2[E]) {
	var registers [exponentRegisters]Fp12[E]
	miller(&registers[0], p, q)
	finalExponentiation(&registers)
	*out = registers[0]
}

// MillerLines is the number of lines in Miller's loop.
const MillerLines = len(millerMoves)

// miller runs Miller's loop on an f that is zero.
func miller[E field.Value](f *Fp12[E], p *G1[E], q *G2[E]) {
	var step Step[E]
	g2[E]{}.lift(&step.Point, q)
	base[E]().SetOne(&f.C0.B0.A0)
	for i, move := range millerMoves {
		if move == moveDouble && i > 0 {
			Fp12Sqr(f, f)
		}
		advance(&step, q, move)
		MulLine(f, f, &step.Line, p)
	}
}

func advance[E field.Value](step *Step[E], q *G2[E], move uint8) {
	if move == moveDouble {
		TangentStep(step, &step.Point)
		return
	}
	addend := *q
	for range max(move, moveMinus) - moveMinus {
		G2Frobenius(&addend, &addend)
	}
	if move == moveMinus || move == moveLast {
		Fp2Neg(&addend.Y, &addend.Y)
	}
	ChordStep(step, &step.Point, &addend)
}

// finalExponentiation runs the instructions of internal/gen/sm9_exponent.go.
func finalExponentiation[E field.Value](registers *[exponentRegisters]Fp12[E]) {
	for _, i := range exponentProgram {
		to, a := &registers[i.to], &registers[i.a]
		switch i.op {
		case exponentMul:
			Fp12Mul(to, a, &registers[i.b])
		case exponentConj:
			Fp12Conj(to, a)
		case exponentSqr:
			for range i.b {
				CyclotomicSqr(to, a)
				a = to
			}
		case exponentFrobenius:
			for range i.b {
				Fp12Frobenius(to, a)
				a = to
			}
		case exponentInvert:
			invertFp2(&to.C0.B0, &a.C0.B0)
		}
	}
}
