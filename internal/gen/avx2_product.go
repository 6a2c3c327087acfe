package main

import (
	"math/bits"
	"slices"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The registers of a product. The others hold digits of its first factor.
var (
	columnPair, carryPair, heldDigits = halves[14:], halves[12:14], halves[:9]
	loaded, addend, digitMask         = halves[11], halves[10], halves[9]
)

// A product is Montgomery's, column by column. Each column of the lower half gives a digit of the
// multiplier of p, which the later ones need. Two columns go together, and share their loads.
type product struct {
	*avx2
	result *value
	// For a square, right is twice left.
	left, right, multipliers []operand.Op
	square                   bool
	prime                    []int64
	// sums says where the two columns are so far, and then what the next two get from them, if anything.
	sums [4]operand.Op
}

// newProduct splits a and b into digits.
func (x *avx2) newProduct(result, a, b *value) *product {
	n := 2 * x.laneLimbs()
	p := &product{avx2: x, result: result, square: a == b, prime: signedDigits(x.P, digitBits, n)}
	split := func(v *value, i int, to reg.Register) {
		if i%2 == 0 {
			x.avo.VMOVDQU(x.limb(v, i/2), loaded)
			x.avo.VPAND(digitMask, loaded, to)
		} else {
			x.avo.VPSRLQ(operand.U8(digitBits), loaded, to)
		}
	}
	x.avo.VMOVDQU(x.eachLane(1<<digitBits-1), digitMask)
	for i := range n {
		slot, digit := func(j int) operand.Op { return x.locals.Offset(x.slots*x.lanesSize() + (3*i+j)*halfSize) }, addend
		p.left, p.right, p.multipliers = append(p.left, slot(0)), append(p.right, slot(1)), append(p.multipliers, slot(2))
		if i < len(heldDigits) {
			digit, p.left[i] = heldDigits[i], heldDigits[i]
		}
		if split(a, i, digit); i >= len(heldDigits) {
			x.avo.VMOVDQU(digit, p.left[i])
		}
		if p.square && i > 0 {
			x.avo.VPADDQ(digit, digit, addend)
			x.avo.VMOVDQU(addend, p.right[i])
		}
	}
	for i := 0; !p.square && i < n; i++ {
		split(b, i, addend)
		x.avo.VMOVDQU(addend, p.right[i])
	}
	return p
}

func (p *product) emit() {
	n := len(p.prime)
	for k := 0; k < 2*n; k += 2 {
		for c := range columnPair {
			p.sums[c] = p.eachLane(loan(k+c, 2*n-1, digitBits, biasBit))
		}
		if p.square {
			digit := p.inRegister(p.left[k/2])
			p.avo.VPMULUDQ(digit, digit, addend)
			p.add(0, addend)
		}
		p.eachTerm(k, p.right, func(i, j int) bool { return !p.square || i < j }, func(c, i int) {
			p.avo.VPMULUDQ(p.left[i], loaded, addend)
			p.add(c, addend)
		})
		p.eachTerm(k, p.multipliers[:max(0, min(k-2, n))], func(i, _ int) bool { return p.prime[i] != 0 }, func(c, i int) { p.addMultiple(c, p.prime[i]) })
		for c, carry := range carryPair {
			if p.sums[2+c] != nil {
				p.add(c, carry)
			}
			p.sums[2+c] = nil
		}
		if k < n {
			p.clearPair(k)
		} else {
			p.storePair((k - n) / 2)
		}
	}
}

// eachTerm loads each digit j that meets a wanted digit i in column k+c, and then visits.
func (p *product) eachTerm(k int, digits []operand.Op, wanted func(i, j int) bool, visit func(c, i int)) {
	for j, digit := range digits {
		for c := range columnPair {
			if i := k + c - j; i >= 0 && i < len(p.prime) && wanted(i, j) {
				digit = p.inRegister(digit)
				visit(c, i)
			}
		}
	}
}

func (p *product) inRegister(digit operand.Op) operand.Op {
	if !operand.IsMem(digit) {
		return digit
	}
	p.avo.VMOVDQU(digit, loaded)
	return loaded
}

func (p *product) add(c int, x reg.Register) {
	to := slices.Concat(columnPair, carryPair)[c]
	if p.sums[c] == nil {
		p.avo.VMOVDQU(x, to)
	} else {
		p.avo.VPADDQ(p.sums[c], x, to)
	}
	p.sums[c] = to
}

// addMultiple adds factor times the loaded digit to a column, by a shift if that will do.
func (p *product) addMultiple(c int, factor int64) {
	switch {
	case factor == 0:
	case !isPowerOfTwo(int(factor)) || factor < 0 && !operand.IsRegister(p.sums[c]):
		p.avo.VPMULDQ(p.eachLane(factor), loaded, addend)
		p.add(c, addend)
	default:
		if p.avo.VPSLLQ(operand.U8(bits.TrailingZeros64(uint64(factor))), loaded, addend); factor > 0 {
			p.add(c, addend)
		} else {
			p.avo.VPSUBQ(addend, p.sums[c], p.sums[c])
		}
	}
}

func (p *product) carry(c int) {
	p.avo.VPSRLQ(operand.U8(digitBits), columnPair[c], addend)
	p.add(c+1, addend)
}

// clearPair finds the digits of the multiplier that clear columns k and k+1. The next pair would
// wait for them to come back from memory, so it gets its multiples here.
func (p *product) clearPair(k int) {
	for c, column := range columnPair {
		if inverse := p.negInverse(digitBits); inverse == 1 {
			// The lowest digit of p is -1, and the carry drops just what that would subtract.
			p.avo.VPAND(digitMask, column, loaded)
		} else {
			p.avo.VPMULUDQ(p.eachLane(int64(inverse)), column, loaded)
			p.avo.VPAND(digitMask, loaded, loaded)
			p.addMultiple(c, p.prime[0])
		}
		p.avo.VMOVDQU(loaded, p.multipliers[k+c])
		for later := c + 1; later < len(p.sums); later++ {
			p.addMultiple(later, p.prime[later-c])
		}
		p.carry(c)
	}
}

// storePair writes the columns as a limb of the result. The last limb has only one column.
func (p *product) storePair(limb int) {
	lower, upper := columnPair[0], columnPair[1]
	if limb < p.laneLimbs()-1 {
		p.carry(0)
		p.carry(1)
		p.avo.VPAND(digitMask, lower, lower)
		p.avo.VPAND(digitMask, upper, upper)
		p.avo.VPSLLQ(operand.U8(digitBits), upper, upper)
		p.avo.VPOR(upper, lower, lower)
	}
	p.avo.VMOVDQU(lower, p.limb(p.result, limb))
}
