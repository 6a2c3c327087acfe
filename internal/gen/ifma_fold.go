package main

import (
	"log"
	"slices"

	"github.com/mmcloughlin/avo/operand"
)

// Lanes modulo a prime with a small gap need no Montgomery form. The upper half of a product comes
// down as a multiple of the gap, in two thirds of the instructions.

// laneShift is the power of two that is the Montgomery radix in lanes.
func (m *Modulus) laneShift() int {
	if m.folds {
		return 0
	}
	return m.laneBits()
}

// reducedSize is what a product of that size adds to a sum, beside one p for them all.
func (m *Modulus) reducedSize(size float64) float64 {
	if m.folds {
		return 0
	}
	return size / m.capacity()
}

// checkFold refuses products whose top column would not be a factor of 52 bits.
func (s *sum) checkFold(bounds map[*value]bound, m *Modulus) {
	total := 0.0
	for _, t := range s.terms {
		if t.b == nil {
			continue
		}
		if total += float64(t.factor) * bounds[t.a].size * bounds[t.b].size; t.factor < 0 || total >= m.capacity()*m.capacity()-1 {
			log.Panic("a sum of products is negative or too large to fold; split its formula")
		}
	}
}

// fold is reduce for such a prime. It leaves less than p and a few carries.
func (b *bank) fold() {
	n, excess := b.laneLimbs(), b.spare[0]
	low, high := b.columns[:n], b.columns[n:]
	factor := b.constant(b.power(b.laneBits()).Uint64())
	over := b.zero(b.spare[1])
	for i, column := range high {
		next := over
		if i < n-1 {
			// IFMA takes the low 52 bits of the column, and the next one gets the rest.
			next = low[i+1]
			b.do(b.avo.VPSRLQ, operand.U8(limbBits), column, excess)
			b.do(b.avo.VPADDQ, excess, high[i+1], high[i+1])
		}
		b.do(b.avo.VPMADD52LUQ_BCST, factor, column, low[i])
		b.do(b.avo.VPMADD52HUQ_BCST, factor, column, next)
	}
	b.do(b.avo.VPMADD52LUQ_BCST, factor, over, low[0])
	topBits := b.P.BitLen() - b.topBit()
	b.do(b.avo.VPSRLQ, operand.U8(topBits), low[n-1], excess)
	b.do(b.avo.VPANDQ_BCST, b.constant(1<<topBits-1), low[n-1], low[n-1])
	b.do(b.avo.VPMADD52LUQ_BCST, b.constant(b.gap()), excess, low[0])
	b.columns = slices.Concat(high, low)
}
