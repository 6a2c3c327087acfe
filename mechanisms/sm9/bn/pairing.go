package bn

import "github.com/warphsm/warphsm/internal/field"

// A tower is Fp12 in the form T, beside points whose coordinates are Es. As in a jointGroup, add
// multiplies, negate conjugates, and double squares an element of GT.
type tower[E field.Value, T any] interface {
	jointGroup[T]
	tableGroup[T, GT[E]]
	frobenius(out, a *T)
	// invert takes an element of Fp4.
	invert(a *T)
	square(f *T)
	mulLine(f *T, line *Line[E], p *G1[E])
}

// Pair sets out to the R-ate pairing of p and q (GB/T 38635.1, B.6.2).
func Pair[E field.Value](out *GT[E], p *G1[E], q *G2[E]) {
	if spreads[E]() {
		pair(spreadGT{}, single(out), &field.Parts[G1[field.Element]](p)[0], &field.Parts[G2[field.Element]](q)[0])
	} else {
		pair(gt[E]{}, out, p, q)
	}
}

func pair[E field.Value, T any](t tower[E, T], out *GT[E], p *G1[E], q *G2[E]) {
	var room [exponentRegisters]T
	registers, result := field.Noescape(&room), field.Noescape(out)
	*result = GT[E]{}
	base[E]().SetOne(&result.C0.B0.A0)
	t.lift(&registers[0], result)
	miller(t, &registers[0], field.Noescape(p), q)
	finalExponentiation(t, registers)
	t.flatten(result, &registers[0])
}

// MillerLines is the number of lines in Miller's loop.
const MillerLines = len(millerMoves)

// miller runs Miller's loop on an f that is one.
func miller[E field.Value, T any](t tower[E, T], f *T, p *G1[E], q *G2[E]) {
	var step Step[E]
	g2[E]{}.lift(&step.Point, q)
	for i, move := range millerMoves {
		if move == moveDouble && i > 0 {
			t.square(f)
		}
		advance(&step, q, move)
		t.mulLine(f, field.Noescape(&step.Line), p)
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
func finalExponentiation[E field.Value, T any](t tower[E, T], registers *[exponentRegisters]T) {
	for _, i := range exponentProgram {
		to, a := &registers[i.to], &registers[i.a]
		switch i.op {
		case exponentMul:
			t.add(to, a, &registers[i.b])
		case exponentConj:
			*to = *a
			t.negate(to, allLanes)
		case exponentSqr:
			for range i.b {
				t.double(to, a)
				a = to
			}
		case exponentFrobenius:
			for range i.b {
				t.frobenius(to, a)
				a = to
			}
		case exponentInvert:
			t.invert(to)
		}
	}
}
