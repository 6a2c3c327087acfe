package main

import (
	"cmp"
	"math/big"
	"math/bits"
	"reflect"
	"slices"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The IFMA back end works on eight values at once, each in signed limbs of 52 bits.

const vectorSize = 64

func (w width) lanesSize() int { return w.laneLimbs() * vectorSize }

// bankSize is the registers for one sum: the columns of a product, a factor, and a limb of the other.
func (w width) bankSize() int { return 3*w.laneLimbs() + 1 }

var (
	vectors = []reg.Register{
		reg.Z0, reg.Z1, reg.Z2, reg.Z3, reg.Z4, reg.Z5, reg.Z6, reg.Z7,
		reg.Z8, reg.Z9, reg.Z10, reg.Z11, reg.Z12, reg.Z13, reg.Z14, reg.Z15,
		reg.Z16, reg.Z17, reg.Z18, reg.Z19, reg.Z20, reg.Z21, reg.Z22, reg.Z23,
		reg.Z24, reg.Z25, reg.Z26, reg.Z27, reg.Z28, reg.Z29, reg.Z30, reg.Z31,
	}
	areaPointers = []reg.Register{reg.RDI, reg.RSI, reg.RDX, reg.RCX, reg.RBX, reg.R8, reg.R9, reg.R10, reg.R11, reg.R12, reg.R13}
)

// A lanesFrame is a function on Lanes while it is emitted.
type lanesFrame struct {
	*assembly
	*frame
	*Modulus
	locals operand.Mem
}

// beginLanes starts a function that computes the groups of sums in turn, and loads its pointers.
func (a *assembly) beginLanes(name string, f *formula, m *Modulus, groups [][]*sum) lanesFrame {
	moments := mapped(groups, func(group []*sum) moment {
		return moment{slices.Concat(mapped(group, (*sum).reads)...), mapped(group, func(s *sum) *value { return s.result })}
	})
	a.beginFormula(name, f)
	for i := range len(f.params) + 1 {
		a.avo.Load(a.avo.ParamIndex(i), areaPointers[i])
	}
	return lanesFrame{assembly: a, frame: newFrame(f, moments), Modulus: m}
}

type ifma struct{ lanesFrame }

func emitIFMA(a *assembly, name string, f *formula, m *Modulus) {
	sums := sumsOf(f, false)
	plans, groups := plansOf(f, sums, m), schedule(sums, len(vectors)/m.bankSize())
	x := &ifma{a.beginLanes(name, f, m, groups)}
	if x.slots > 0 {
		x.locals = a.alignedFrame(x.slots*m.lanesSize(), reg.RAX)
	}
	for _, group := range groups {
		x.group(group, plans)
	}
	x.eachLeftOver(f, func(i int, v *value) {
		for limb, r := range vectors[:m.laneLimbs()] {
			a.avo.VMOVDQU64(x.limb(v, limb), r)
			a.avo.VMOVDQU64(r, operand.Mem{Base: areaPointers[0], Disp: i*m.lanesSize() + limb*vectorSize})
		}
	})
	a.end()
}

// emitNegIf emits a function that negates the lanes of a mask in place. It stores every lane.
func emitNegIf(a *assembly, name string, m *Modulus) {
	f := trace(name, "", reflect.ValueOf(Fe.Neg))
	sums, z := sumsOf(f, false), areaPointers[1]
	a.begin(name, "z unsafe.Pointer, mask uint64")
	a.avo.Load(a.avo.Param("z"), z)
	a.avo.Load(a.avo.Param("mask"), reg.RAX)
	a.avo.KMOVB(reg.EAX, reg.K1)
	b := (&ifma{lanesFrame{assembly: a, frame: new(frame), Modulus: m}}).newBank(0)
	b.compute(sums[0], plansOf(f, sums, m)[sums[0]])
	for _, emit := range b.pending {
		emit()
	}
	for i, negated := range b.result() {
		limb := operand.Mem{Base: z, Disp: i * vectorSize}
		a.avo.VMOVDQU64(limb, b.spare[0])
		a.avo.VMOVDQA64(negated, reg.K1, b.spare[0])
		a.avo.VMOVDQU64(b.spare[0], limb)
	}
	a.end()
}

func (x *lanesFrame) limb(v *value, limb int) operand.Mem {
	area, index := x.locate(v)
	base := x.locals
	if area != stack {
		base = operand.Mem{Base: areaPointers[area]}
	}
	return base.Offset(index*x.lanesSize() + limb*vectorSize)
}

// group computes sums side by side, each in its own bank of registers, and then stores them.
func (x *ifma) group(sums []*sum, plans map[*sum]plan) {
	var all []instruction
	var banks []*bank
	for i, s := range sums {
		b := x.newBank(i)
		b.compute(s, plans[s])
		for j, emit := range b.pending {
			all = append(all, instruction{float64(j) / float64(len(b.pending)), emit})
		}
		banks = append(banks, b)
	}
	slices.SortStableFunc(all, func(a, b instruction) int { return cmp.Compare(a.progress, b.progress) })
	for _, i := range all {
		i.emit()
	}
	for limb := range x.laneLimbs() {
		for i, b := range banks {
			x.avo.VMOVDQU64(b.result()[limb], x.limb(sums[i].result, limb))
		}
	}
}

type instruction struct {
	progress float64
	emit     func()
}

// A bank computes one sum. Its instructions are held back, to be interleaved with another's.
type bank struct {
	*ifma
	columns, spare []reg.Register
	live           map[reg.Register]bool // the columns that hold something; the others count as 0
	pending        []func()
}

func (x *ifma) newBank(i int) *bank {
	registers := vectors[i*x.bankSize() : (i+1)*x.bankSize()]
	return &bank{ifma: x, columns: registers[:2*x.laneLimbs()], spare: registers[2*x.laneLimbs():], live: map[reg.Register]bool{}}
}

func (b *bank) do(emit func(...operand.Op), operands ...operand.Op) {
	b.pending = append(b.pending, func() { emit(operands...) })
}

func (b *bank) result() []reg.Register { return b.columns[b.laneLimbs():] }

func (b *bank) zero(r reg.Register) reg.Register {
	b.do(b.avo.VPXORQ, r, r, r)
	return r
}

// touch returns a column that is about to be added to.
func (b *bank) touch(r reg.Register) reg.Register {
	if !b.live[r] {
		b.live[b.zero(r)] = true
	}
	return r
}

func (b *bank) compute(s *sum, p plan) {
	if s.hasProduct() {
		b.products(s.terms)
		b.reduce()
	}
	for i, r := range b.result() {
		if offset := limbs(p.offset, limbBits, b.laneLimbs())[i]; offset != 0 && b.live[r] {
			b.do(b.avo.VPADDQ_BCST, b.constant(offset), r, r)
		} else if offset != 0 {
			b.do(b.avo.VPBROADCASTQ, b.constant(offset), r)
			b.live[r] = true
		}
		for _, t := range s.terms {
			if t.b == nil {
				b.addMultiple(r, t.factor, b.limb(t.a, i))
			}
		}
		b.touch(r)
	}
	for _, c := range p.cuts {
		b.cut(c)
	}
	if p.carry {
		b.carry(p.mask)
	}
}

// addMultiple adds factor·x to r, by shifts.
func (b *bank) addMultiple(r reg.Register, factor int, x operand.Mem) {
	for rest := uint(abs(factor)); rest != 0; rest &= rest - 1 {
		var addend operand.Op = x
		if shift := bits.TrailingZeros(rest); shift > 0 {
			addend = b.spare[0]
			b.do(b.avo.VPSLLQ, operand.U8(shift), x, addend)
		}
		switch {
		case factor < 0:
			b.do(b.avo.VPSUBQ, addend, b.touch(r), r)
		case b.live[r]:
			b.do(b.avo.VPADDQ, addend, r, r)
		default:
			b.do(b.avo.VMOVDQU64, addend, r)
			b.live[r] = true
		}
	}
}

// A block is some limb products of one term, all with the same factor.
type block struct {
	term
	includes func(i, j int) bool
}

// products sums the product terms into the columns. IFMA can only add, so the factors are applied
// as in Horner's rule: the largest first, and the columns rescaled on the way to each next.
func (b *bank) products(terms []term) {
	var blocks []block
	for _, t := range terms {
		if t.a == t.b {
			blocks = append(blocks, block{term{2 * t.factor, t.a, t.a}, func(i, j int) bool { return i < j }},
				block{t, func(i, j int) bool { return i == j }})
		} else if t.b != nil {
			blocks = append(blocks, block{t, func(_, _ int) bool { return true }})
		}
	}
	slices.SortStableFunc(blocks, func(x, y block) int {
		return cmp.Or(cmp.Compare(abs(y.factor), abs(x.factor)), cmp.Compare(x.factor, y.factor))
	})
	scale, loaded := blocks[0].factor, (*value)(nil)
	for _, next := range blocks {
		b.rescale(scale / next.factor)
		if loaded != next.a {
			for i := range b.laneLimbs() {
				b.do(b.avo.VMOVDQU64, b.limb(next.a, i), b.spare[i])
			}
		}
		b.block(next)
		scale, loaded = next.factor, next.a
	}
	b.rescale(scale)
}

func (b *bank) block(k block) {
	for j := range b.laneLimbs() {
		y := b.spare[j]
		if k.a != k.b {
			y = b.spare[b.laneLimbs()]
			b.do(b.avo.VMOVDQU64, b.limb(k.b, j), y)
		}
		for half, multiply := range []func(...operand.Op){b.avo.VPMADD52LUQ, b.avo.VPMADD52HUQ} {
			for i := range b.laneLimbs() {
				if k.includes(i, j) {
					b.do(multiply, y, b.spare[i], b.touch(b.columns[i+j+half]))
				}
			}
		}
	}
}

// rescale multiplies the columns by a power of two, which may be negative.
func (b *bank) rescale(factor int) {
	if factor < 0 {
		b.zero(b.spare[b.laneLimbs()])
	}
	for _, r := range b.columns {
		switch shift := bits.TrailingZeros(uint(factor)); {
		case !b.live[r]:
			continue
		case shift == 1:
			b.do(b.avo.VPADDQ, r, r, r)
		case shift > 1:
			b.do(b.avo.VPSLLQ, operand.U8(shift), r, r)
		}
		if factor < 0 {
			b.do(b.avo.VPSUBQ, r, b.spare[b.laneLimbs()], r)
		}
	}
}

// reduce divides the columns by the radix modulo p, which leaves the upper half.
func (b *bank) reduce() {
	if b.folds {
		b.fold()
		return
	}
	inverse := b.negInverse(limbBits)
	owed := map[int]reg.Register{} // for a column, what is still to be subtracted from it
	for i := range b.laneLimbs() {
		column, carry := b.touch(b.columns[i]), b.spare[0]
		if inverse == 1 {
			// p ends in 52 ones: the multiplier is the column itself, and p+1 has few signed digits.
			b.addProduct(i, column, signedDigits(new(big.Int).Add(b.P, big.NewInt(1)), limbBits, b.laneLimbs()), owed)
		} else if digits := b.digitsBelowPower(); digits != nil {
			multiplier := b.zero(b.spare[0])
			b.do(b.avo.VPMADD52LUQ_BCST, b.constant(inverse), column, multiplier)
			b.addProduct(i, multiplier, digits, owed)
		} else {
			multiplier := b.zero(b.spare[1])
			b.do(b.avo.VPMADD52LUQ_BCST, b.constant(inverse), column, multiplier)
			digits = mapped(limbs(b.P, limbBits, b.laneLimbs()), func(limb uint64) int64 { return int64(limb) })
			b.addProduct(i, multiplier, digits, owed)
		}
		next := b.touch(b.columns[i+1])
		b.do(b.avo.VPSRAQ, operand.U8(limbBits), column, carry)
		b.do(b.avo.VPADDQ, carry, next, next)
		b.settle(i+1, owed)
	}
	for i := range b.columns {
		b.settle(i, owed)
	}
}

// digitsBelowPower writes p as a power of two less a short number, or returns nil if that saves nothing.
func (m *Modulus) digitsBelowPower() []int64 {
	power := powerOfTwo(m.P.BitLen())
	short := new(big.Int).Sub(power, m.P)
	if short.BitLen() > limbBits*(m.laneLimbs()-2) {
		return nil
	}
	digits := signedDigits(power, limbBits, m.laneLimbs())
	for i, limb := range limbs(short, limbBits, m.laneLimbs()) {
		digits[i] -= int64(limb)
	}
	return digits
}

// addProduct adds multiplier·digits to the columns from first on.
func (b *bank) addProduct(first int, multiplier reg.Register, digits []int64, owed map[int]reg.Register) {
	for j, digit := range digits {
		for half, multiply := range []func(...operand.Op){b.avo.VPMADD52LUQ_BCST, b.avo.VPMADD52HUQ_BCST} {
			at := first + j + half
			if digit < 0 && at == first {
				continue // the carry drops just what this would subtract
			}
			if digit < 0 && owed[at] == nil {
				owed[at] = b.zero(b.spare[1+at%b.laneLimbs()])
			}
			if digit < 0 {
				b.do(multiply, b.constant(uint64(-digit)), multiplier, owed[at])
			} else if digit > 0 {
				b.do(multiply, b.constant(uint64(digit)), multiplier, b.touch(b.columns[at]))
			}
		}
	}
}

func (b *bank) settle(column int, owed map[int]reg.Register) {
	if debt := owed[column]; debt != nil {
		b.do(b.avo.VPSUBQ, debt, b.touch(b.columns[column]), b.columns[column])
		delete(owed, column)
	}
}

func (b *bank) cut(c cut) {
	index, multiple := b.spare[0], b.spare[1]
	b.do(b.avo.VPSRAQ, operand.U8(c.shift), b.result()[b.laneLimbs()-1], index)
	b.do(b.avo.VPMAXSQ, b.zero(multiple), index, index)
	for i, r := range b.result() {
		row := mapped(c.multiples, func(m *big.Int) uint64 { return limbs(m, limbBits, b.laneLimbs())[i] })
		if table := b.constant(row...); len(row) == 8 {
			b.do(b.avo.VPERMQ, table, index, multiple)
		} else {
			b.do(b.avo.VMOVDQU64, table, multiple)
			b.do(b.avo.VPERMT2Q, table.Offset(vectorSize), index, multiple)
		}
		b.do(b.avo.VPSUBQ, multiple, r, r)
	}
}

func (b *bank) carry(mask bool) {
	t := b.result()
	for i := range b.laneLimbs() - 1 {
		b.do(b.avo.VPSRAQ, operand.U8(limbBits), t[i], b.spare[0])
		b.do(b.avo.VPADDQ, b.spare[0], t[i+1], t[i+1])
		if mask {
			b.do(b.avo.VPANDQ_BCST, b.constant(1<<limbBits-1), t[i], t[i])
		}
	}
}
