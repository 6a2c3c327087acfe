package main

import (
	"log"
	"math"
	"math/big"
	"slices"
)

// The IFMA back end proves, while it generates, that no lane overflows. Sizes are in units of
// 2^width, of which the limbs hold 16 or more.
const (
	// restingBound holds for every parameter and result, whose limbs are also below 2^52.
	restingBound = 3
	// factorBound keeps a product of two intermediate values from needing a long reduction.
	factorBound = 12
	// looseBound, in units of 2^52, is how far a limb may grow before its carry is propagated.
	looseBound = 128
)

// capacity is what the limbs hold.
func (w width) capacity() float64 { return w.units(powerOfTwo(w.laneBits())) }

// topBit is where the top limb begins, and unseen bounds the carries that it has not had yet.
func (w width) topBit() int      { return w.laneBits() - limbBits }
func (w width) unseen() *big.Int { return powerOfTwo(w.topBit() + 64 - limbBits) }

// slack covers those carries, and the rounding of these estimates.
func (w width) slack() float64 { return w.units(w.unseen()) + 1.0/(1<<20) }

// A bound limits a value, which is never negative, and the magnitude of its limbs.
type bound struct{ size, limb float64 }

// A plan says how a sum is brought back within bounds.
type plan struct {
	offset      *big.Int // the sum's constant, plus a multiple of p that keeps it positive
	cuts        []cut    // reductions by table
	carry, mask bool     // whether to propagate carries, and to clear them from where they were
}

// A cut subtracts multiples[top limb >> shift], each a multiple of p.
type cut struct {
	shift     int
	multiples []*big.Int
}

func (w width) units(x *big.Int) float64 {
	size, _ := x.Float64()
	return math.Ldexp(size, -w.bits())
}

// plansOf plans each sum of f, which come in an order that they can be computed in.
func plansOf(f *formula, sums []*sum, m *Modulus) map[*sum]plan {
	bounds, isFactor, isAddend := map[*value]bound{}, map[*value]bool{}, map[*value]bool{}
	for _, v := range slices.Concat(f.inputs...) {
		bounds[v] = bound{restingBound, 1}
	}
	for _, s := range sums {
		for _, t := range s.terms {
			if t.b == nil {
				isAddend[t.a] = true
			} else {
				isFactor[t.a], isFactor[t.b] = true, true
			}
		}
	}
	plans := map[*sum]plan{}
	for _, s := range sums {
		var p plan
		var b bound
		p.offset, b = s.bound(bounds, m)
		isOutput, limit := slices.Contains(f.outputs, s.result), 4.0*factorBound
		if isOutput {
			limit = restingBound
		} else if isFactor[s.result] {
			limit = factorBound
		}
		for b.size > limit {
			var c cut
			c, b.size = newCut(b.size, limit, m)
			p.cuts, b.limb = append(p.cuts, c), b.limb+1
		}
		// IFMA ignores the top 12 bits of a factor, so a value that is only a factor needs no mask.
		if p.carry = isOutput || isFactor[s.result] || b.limb > looseBound; p.carry {
			p.mask, b.limb = isOutput || isAddend[s.result], max(1, b.size/m.capacity())
		}
		plans[s], bounds[s.result] = p, b
	}
	return plans
}

// bound returns the offset that s needs, and its bound with that offset.
func (s *sum) bound(bounds map[*value]bound, m *Modulus) (*big.Int, bound) {
	offset := m.shifted(s.constant, m.laneShift())
	least, most, limb := 0.0, 0.0, 1.0
	for _, t := range s.terms {
		factor, size, limbs := float64(t.factor), bounds[t.a].size, bounds[t.a].limb
		if t.b != nil {
			size, limbs = m.reducedSize(size*bounds[t.b].size), float64(2*m.laneLimbs())
		}
		least, most, limb = least+min(factor, 0)*size, most+max(factor, 0)*size, limb+math.Abs(factor)*limbs
	}
	if m.folds {
		s.checkFold(bounds, m)
	}
	if s.hasProduct() {
		most, limb = most+m.units(m.P), limb+float64(2*m.laneLimbs())+1
	}
	for least < 0 && least+m.units(offset) < m.slack() {
		offset.Add(offset, m.P)
	}
	if limb += m.units(offset) / m.capacity(); limb >= 1<<(63-limbBits) {
		log.Panic("a sum has too many terms for 64-bit lanes; split its formula")
	}
	return offset, bound{most + m.units(offset) + m.slack(), limb}
}

// newCut returns a cut for values below size, and the size that it leaves. A table of 8 entries
// is cheaper than one of 16.
func newCut(size, limit float64, m *Modulus) (c cut, left float64) {
	for _, entries := range []int{8, 16} {
		step := max(0, int(math.Ceil(math.Log2((size+m.slack())/float64(entries)))))
		c, left = cut{shift: m.bits() + step - m.topBit()}, 0
		for i := range entries {
			floor := new(big.Int).Lsh(big.NewInt(int64(i)), uint(m.bits()+step))
			multiple := new(big.Int)
			if i > 0 {
				multiple.Sub(floor, m.unseen())
				multiple.Sub(multiple, new(big.Int).Mod(multiple, m.P))
			}
			c.multiples = append(c.multiples, multiple)
			left = max(left, m.units(floor)+math.Ldexp(1, step)-m.units(multiple)+m.slack())
		}
		if left <= limit {
			break
		}
	}
	return c, left
}
