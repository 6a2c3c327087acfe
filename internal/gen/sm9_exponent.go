package main

import (
	"math/big"
	"slices"
)

// sm9T is the parameter of the curve, t in GB/T 38635.1.
var sm9T = Hex("600000000058f98a")

// The moves of Miller's loop: double, or add Q, -Q, [p]Q or -[p²]Q.
const (
	moveDouble = iota
	movePlus
	moveMinus
	moveFrobenius
	moveLast
)

var moveNames = []string{"Double", "Plus", "Minus", "Frobenius", "Last"}

// millerMoves walks 6t + 2 in non-adjacent form, and ends as the R-ate pairing does.
func millerMoves() []int {
	moves := []int{moveFrobenius, moveLast}
	n := new(big.Int).Add(new(big.Int).Mul(sm9T, big.NewInt(6)), big.NewInt(2))
	for ; n.BitLen() > 1; n.Rsh(n, 1) {
		switch {
		case n.Bit(0) == 0:
		case n.Bit(1) == 0:
			moves = slices.Insert(moves, 0, movePlus)
		default:
			moves = slices.Insert(moves, 0, moveMinus)
			n.Add(n, big.NewInt(1))
		}
		moves = slices.Insert(moves, 0, moveDouble)
	}
	return moves
}

// The final exponentiation is a list of instructions on a few registers, not a formula. Spelled
// out as calls, its 250 steps would each take an element of Fp12 of a GPU thread's memory.

// An exponentOp sets one register from register a and operand b.
type exponentOp int

const (
	exponentMul       exponentOp = iota // a times register b
	exponentConj                        // a^(p⁶)
	exponentSqr                         // a, cyclotomic, squared b times
	exponentFrobenius                   // a^(p^b)
	exponentInvert                      // 1/a in place, for a in Fp4
)

var exponentOpNames = []string{"Mul", "Conj", "Sqr", "Frobenius", "Invert"}

// The registers. Input and result are in regF.
const (
	regF = iota
	regA
	regB
	regC
	regX
	regY
	exponentRegisters
)

type exponentProgram [][]int

func (p *exponentProgram) do(op exponentOp, to, a, b int) { *p = append(*p, []int{int(op), to, a, b}) }
func (p *exponentProgram) mul(to, a, b int)               { p.do(exponentMul, to, a, b) }
func (p *exponentProgram) conj(to, a int)                 { p.do(exponentConj, to, a, 0) }
func (p *exponentProgram) sqr(to, a, times int)           { p.do(exponentSqr, to, a, times) }
func (p *exponentProgram) frobenius(to, a, power int)     { p.do(exponentFrobenius, to, a, power) }

// easyPart raises f to (p⁶ - 1)(p² + 1). It divides by way of f's norm f·f^(p⁴)·f^(p⁸), which lies in Fp4.
func (p *exponentProgram) easyPart() {
	p.frobenius(regA, regF, 2)
	p.frobenius(regB, regA, 2)
	p.conj(regA, regA)
	p.mul(regA, regA, regB)
	p.mul(regB, regA, regF)
	p.do(exponentInvert, regB, regB, 0)
	p.mul(regA, regA, regB)
	p.conj(regF, regF)
	p.mul(regF, regF, regA)
	p.frobenius(regA, regF, 2)
	p.mul(regF, regF, regA)
}

// powerT raises a to t = 3·2⁶¹ + 3·2²¹ - 2¹⁹ + 2¹⁶ - 3·2⁹ - 2⁷ + 2³ + 2.
func (p *exponentProgram) powerT(to, a int) {
	const cube = regX
	p.sqr(cube, a, 1)
	p.mul(cube, cube, a)
	from, position := cube, 61
	for _, digit := range []struct {
		position, factor int
		negative         bool
	}{{21, cube, false}, {19, a, true}, {16, a, false}, {9, cube, true}, {7, a, true}, {3, a, false}, {1, a, false}} {
		p.sqr(to, from, position-digit.position)
		if digit.negative {
			p.conj(regY, digit.factor)
			digit.factor = regY
		}
		p.mul(to, to, digit.factor)
		from, position = to, digit.position
	}
	p.sqr(to, to, position)
}

// hardPart raises f to (p⁴ - p² + 1)/N, as y0·y1²·y2⁶·y3¹²·y4¹⁸·y5³⁰·y6³⁶. See Scott and others,
// "On the final exponentiation for calculating pairings on ordinary elliptic curves", section 5.
// To share conjugations, registers C and Y hold the inverses of their T0 and T1.
func (p *exponentProgram) hardPart() {
	p.powerT(regA, regF)
	p.powerT(regB, regA)
	p.powerT(regC, regB)
	p.frobenius(regX, regC, 1)
	p.mul(regC, regC, regX) // 1/y6
	p.sqr(regC, regC, 1)
	p.frobenius(regX, regB, 1)
	p.mul(regC, regC, regX)
	p.mul(regC, regC, regA) // with the line above, 1/y4
	p.mul(regC, regC, regB) // 1/y5
	p.frobenius(regY, regA, 1)
	p.mul(regY, regY, regB) // 1/(y3·y5)
	p.mul(regY, regY, regC)
	p.frobenius(regX, regX, 1)
	p.conj(regX, regX) // 1/y2
	p.mul(regC, regC, regX)
	p.sqr(regY, regY, 1)
	p.mul(regY, regY, regC)
	p.sqr(regY, regY, 1)
	p.mul(regC, regY, regF) // 1/y1
	p.sqr(regC, regC, 1)
	p.mul(regC, regC, regY)
	p.conj(regC, regC)
	for range 2 { // y0 = f^p·f^(p²)·f^(p³)
		p.frobenius(regF, regF, 1)
		p.mul(regC, regC, regF)
	}
	p.frobenius(regF, regF, 1)
	p.mul(regF, regF, regC)
}

func finalExponentiation() exponentProgram {
	var p exponentProgram
	p.easyPart()
	p.hardPart()
	return p
}
