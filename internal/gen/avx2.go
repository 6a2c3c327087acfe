package main

import (
	"fmt"
	"log"
	"math/big"
	"slices"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The AVX2 back end works on the Lanes of the IFMA one, within the same resting bound, four lanes at
// a time. Its multiplier takes 32 bits, so a product splits each limb into two digits. That makes
// a product long, and so only a field's own operations and the formulas of InAVX2 are assembly.
// It serves primes just below a power of two that have few signed digits, as those of the curves do.

const (
	digitBits = limbBits / 2
	halfSize  = vectorSize / 2
	// AVX2 shifts only unsigned lanes. So a limb or a column that may turn negative borrows
	// 2^biasBit from the next one, which is more than all that is subtracted from it.
	biasBit = 58
	// mostTerms keeps a sum within that loan.
	mostTerms = 8
)

var halves = []reg.Register{
	reg.Y0, reg.Y1, reg.Y2, reg.Y3, reg.Y4, reg.Y5, reg.Y6, reg.Y7,
	reg.Y8, reg.Y9, reg.Y10, reg.Y11, reg.Y12, reg.Y13, reg.Y14, reg.Y15,
}

// InAVX2 makes a leaf formula one piece of AVX2 assembly, in a unit that is not compact.
func InAVX2[F any](standIn F) F {
	formulaOf(standIn).avx2 = true
	return standIn
}

type avx2 struct{ lanesFrame }

var halfOffset = reg.R13

func (x *avx2) limb(v *value, i int) operand.Mem { return x.lanesFrame.limb(v, i).Idx(halfOffset, 1) }

func emitAVX2(a *assembly, name string, f *formula, m *Modulus) {
	if m.units(m.P)/m.units(powerOfTwo(m.P.BitLen())) < 1-1.0/64 {
		log.Panicf("%s is too far below a power of two for AVX2", m.Doc)
	}
	sums := sumsOf(f, true)
	x := &avx2{a.beginLanes(name, f, m, slices.Collect(slices.Chunk(sums, 1)))}
	if x.slots > 0 || slices.ContainsFunc(sums, (*sum).hasProduct) {
		x.locals = a.alignedFrame((x.slots+3)*m.lanesSize(), reg.RAX)
	}
	// A step does both halves before the next begins, so that the processor has work that does not wait.
	for i, s := range sums {
		again := fmt.Sprint("step", i)
		a.avo.XORQ(halfOffset, halfOffset)
		a.avo.Label(again)
		if s.hasProduct() {
			x.newProduct(s.result, s.terms[0].a, s.terms[0].b).emit()
		} else {
			x.linear(s, staysLoose(s, f, sums))
		}
		a.avo.XORQ(operand.U8(halfSize), halfOffset)
		a.avo.JNZ(operand.LabelRef(again))
	}
	x.eachLeftOver(f, func(i int, v *value) {
		for at := 0; at < m.lanesSize(); at += halfSize {
			a.avo.VMOVDQU(x.lanesFrame.limb(v, 0).Offset(at), halves[0])
			a.avo.VMOVDQU(halves[0], operand.Mem{Base: areaPointers[0], Disp: i*m.lanesSize() + at})
		}
	})
	a.end()
}

// staysLoose reports whether s needs neither carries nor a reduction. That holds for two terms that
// are only multiplied, by inputs or products: 7·3/16 + 1 is within the resting bound.
func staysLoose(s *sum, f *formula, sums []*sum) bool {
	rests := func(v *value) bool { return linearTerms(v) == nil }
	return s.weight() <= 2 && s.terms[0].factor > 0 && !slices.Contains(f.outputs, s.result) && !slices.ContainsFunc(sums, func(user *sum) bool {
		return slices.Contains(user.reads(), s.result) && (!user.hasProduct() || !slices.ContainsFunc(user.reads(), rests))
	})
}

func (s *sum) weight() (total int) {
	for _, t := range s.terms {
		total += abs(t.factor)
	}
	return total
}

func (a *assembly) eachLane(x int64) operand.Mem {
	return a.constant(uint64(x), uint64(x), uint64(x), uint64(x))
}

// loan returns what place i of count gains, if each has so many bits and borrows 2^bit from the next.
func loan(i, count, bits, bit int) (gain int64) {
	if i > 0 {
		gain = -1 << (bit - bits)
	}
	if i < count-1 {
		gain += 1 << bit
	}
	return gain
}

// linear adds up the terms, with a multiple of p that keeps the top limb positive.
func (x *avx2) linear(s *sum, loose bool) {
	if s.weight() > mostTerms || s.constant.Sign() != 0 {
		log.Panic("AVX2 takes no constant, and only short sums")
	}
	t, offset, bit, least := halves[:x.laneLimbs()], new(big.Int), biasBit, 0
	for _, term := range s.terms {
		least += min(term.factor, 0) * restingBound
	}
	for least < 0 && x.units(offset)+float64(least) < x.slack() {
		offset.Add(offset, x.P)
	}
	if loose {
		bit = limbBits + 1
	}
	for i, limb := range limbs(offset, limbBits, len(t)) {
		if least < 0 || !loose {
			limb += uint64(loan(i, len(t), limbBits, bit))
		}
		x.avo.VMOVDQU(x.eachLane(int64(limb)), t[i])
		for _, term := range s.terms {
			for range term.factor {
				x.avo.VPADDQ(x.limb(term.a, i), t[i], t[i])
			}
			for range -term.factor {
				x.avo.VPSUBQ(x.limb(term.a, i), t[i], t[i])
			}
		}
	}
	if !loose {
		x.reduce(t, least == 0)
	}
	for i, r := range t {
		x.avo.VMOVDQU(r, x.limb(s.result, i))
	}
}

// reduce takes p away as often as the top limb shows, and propagates the carries. That limb must
// neither overstate the value nor be negative, so it gets back a loan that no other limb needed.
func (x *avx2) reduce(t []reg.Register, unneeded bool) {
	top, excess, spare := t[len(t)-1], halves[14], halves[15]
	if unneeded {
		x.avo.VPADDQ(x.eachLane(-loan(len(t)-1, len(t), limbBits, biasBit)), top, excess)
		top = excess
	}
	x.avo.VPSRLQ(operand.U8(x.P.BitLen()-x.topBit()), top, excess)
	for i, digit := range signedDigits(new(big.Int).Neg(x.P), digitBits, 2*len(t)) {
		if digit != 0 {
			x.avo.VPMULDQ(x.eachLane(digit), excess, spare)
			if i%2 == 1 {
				x.avo.VPSLLQ(operand.U8(digitBits), spare, spare)
			}
			x.avo.VPADDQ(spare, t[i/2], t[i/2])
		}
	}
	for i, r := range t[:len(t)-1] {
		x.avo.VPSRLQ(operand.U8(limbBits), r, spare)
		x.avo.VPADDQ(spare, t[i+1], t[i+1])
		x.avo.VPAND(x.eachLane(1<<limbBits-1), r, r)
	}
}
