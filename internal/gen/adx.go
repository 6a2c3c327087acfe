package main

import (
	"math/big"
	"slices"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The scalar back end keeps every value fully reduced, in limbs of 64 bits. No modulus has a spare
// top bit, so each sum carries into one more register.

var (
	low, high = reg.RAX, reg.RBX
	top       = reg.RCX // zero during a product, and then the carry out of the last limb
	work      = []reg.Register{reg.R8, reg.R9, reg.R10, reg.R11, reg.R12, reg.R13, reg.R14, reg.R15}
)

type adx struct {
	*assembly
	*frame
	modulus *Modulus
	n       int // the number of limbs
	locals  operand.Mem
}

func emitADX(a *assembly, name string, f *formula, m *Modulus) {
	steps := overlapped(f.steps)
	moments := mapped(steps, func(v *value) moment { return moment{v.args, []*value{v}} })
	a.beginFormula(name, f)
	x := adx{assembly: a, frame: newFrame(f, moments), modulus: m, n: m.words()}
	x.locals = a.avo.AllocLocal(8 * x.n * x.slots)
	for _, v := range steps {
		x.store(x.compute(v), x.address(v, reg.RDI))
	}
	x.eachLeftOver(f, func(i int, v *value) {
		x.store(x.load(x.address(v, reg.RSI)), x.within(0, i, reg.RDI))
	})
	a.avo.RET()
}

// address returns v's memory. Registers are too few to keep the pointers, so it reloads one.
func (x adx) address(v *value, pointer reg.Register) operand.Mem {
	area, index := x.locate(v)
	return x.within(area, index, pointer)
}

func (x adx) within(area, index int, pointer reg.Register) operand.Mem {
	if area == stack {
		return x.locals.Offset(8 * x.n * index)
	}
	x.avo.Load(x.avo.ParamIndex(area), pointer)
	return operand.Mem{Base: pointer, Disp: 8 * x.n * index}
}

func (x adx) number(n *big.Int) operand.Mem { return x.constant(limbs(n, 64, x.n)...) }

func (x adx) load(from operand.Mem) []reg.Register {
	chain(x.avo.MOVQ, x.avo.MOVQ, inMemory(from), work[:x.n])
	return work[:x.n]
}

// spare returns as many other registers as t has. It leaves top, and the second operand's pointer.
func spare(t []reg.Register) []reg.Register {
	all := slices.Concat(work, []reg.Register{low, high, reg.RDX, reg.RSI})
	return slices.DeleteFunc(all, func(r reg.Register) bool { return slices.Contains(t, r) })[:len(t)]
}

func (x adx) store(t []reg.Register, to operand.Mem) {
	for i, r := range t {
		x.avo.MOVQ(r, to.Offset(8*i))
	}
}

// chain applies first to the lowest limb and rest to the others.
func chain(first, rest func(from, to operand.Op), from func(i int) operand.Op, t []reg.Register) {
	for i, r := range t {
		first(from(i), r)
		first = rest
	}
}

func inMemory(m operand.Mem) func(int) operand.Op {
	return func(i int) operand.Op { return m.Offset(8 * i) }
}

func listed(operands ...operand.Op) func(int) operand.Op {
	return func(i int) operand.Op { return operands[i] }
}

func inRegisters(t []reg.Register) func(int) operand.Op {
	return func(i int) operand.Op { return t[i] }
}

// compute leaves v in the registers that it returns.
func (x adx) compute(v *value) []reg.Register {
	switch v.op {
	case opConst:
		return x.load(x.number(x.modulus.shifted(v.constant, x.modulus.bits())))
	case opNeg:
		return x.subtract(x.load(x.number(new(big.Int))), x.address(v.args[0], reg.RDI))
	}
	a := x.address(v.args[0], reg.RSI)
	switch v.op {
	case opAdd:
		return x.add(x.load(a), inMemory(x.address(v.args[1], reg.RDI)))
	case opDbl:
		return x.add(x.load(a), inRegisters(work))
	case opSub:
		return x.subtract(x.load(a), x.address(v.args[1], reg.RDI))
	case opMul:
		return x.multiply(a, x.address(v.args[1], reg.RDI))
	case opSqr:
		return x.square(a)
	}
	return x.load(a)
}

// clearCarries zeroes top and both carry flags.
func (x adx) clearCarries() { x.avo.XORL(reg.ECX, reg.ECX) }

// add returns t + addend mod p, for a sum below 2p.
func (x adx) add(t []reg.Register, addend func(int) operand.Op) []reg.Register {
	x.clearCarries()
	chain(x.avo.ADDQ, x.avo.ADCQ, addend, t)
	x.avo.ADCQ(operand.U8(0), top)
	return x.settle(t)
}

// settle subtracts p from t, with top above it, unless that is less.
func (x adx) settle(t []reg.Register) []reg.Register {
	less := spare(t)
	chain(x.avo.MOVQ, x.avo.MOVQ, inRegisters(t), less)
	chain(x.avo.SUBQ, x.avo.SBBQ, inMemory(x.number(x.modulus.P)), less)
	x.avo.SBBQ(operand.U8(0), top)
	chain(x.avo.CMOVQCC, x.avo.CMOVQCC, inRegisters(less), t)
	return t
}

func (x adx) subtract(t []reg.Register, b operand.Mem) []reg.Register {
	correction := spare(t)
	for _, r := range correction {
		x.avo.XORQ(r, r)
	}
	chain(x.avo.SUBQ, x.avo.SBBQ, inMemory(b), t)
	chain(x.avo.CMOVQCS, x.avo.CMOVQCS, inMemory(x.number(x.modulus.P)), correction)
	chain(x.avo.ADDQ, x.avo.ADCQ, inRegisters(correction), t)
	return t
}

// row adds DX·b to t, whose last register is new and need not be zero; b has one limb less than t.
func (x adx) row(t []reg.Register, b operand.Mem) {
	x.clearCarries()
	last := len(t) - 2
	for i := range last {
		x.avo.MULXQ(b.Offset(8*i), low, high)
		x.avo.ADCXQ(low, t[i])
		x.avo.ADOXQ(high, t[i+1])
	}
	x.avo.MULXQ(b.Offset(8*last), low, t[last+1])
	x.avo.ADCXQ(low, t[last])
	x.avo.ADOXQ(top, t[last+1])
	x.avo.ADCXQ(top, t[last+1])
}

// firstRow sets t to DX·b.
func (x adx) firstRow(t []reg.Register, b operand.Mem) {
	x.avo.MULXQ(b, t[0], t[1])
	add := x.avo.ADDQ
	for i := 1; i < len(t)-1; i++ {
		x.avo.MULXQ(b.Offset(8*i), low, t[i+1])
		add(low, t[i])
		add = x.avo.ADCQ
	}
	x.avo.ADCQ(operand.U8(0), t[len(t)-1])
}

// interleaved returns a·b/R mod p, for a product that is too long for the registers. It adds a row
// and clears a limb in turn, and the register of that limb, now zero, becomes the highest.
func (x adx) interleaved(a, b operand.Mem) []reg.Register {
	t := work[:x.n+2]
	addRow := func(factor operand.Mem) {
		x.clearCarries()
		for i := range x.n {
			x.avo.MULXQ(factor.Offset(8*i), low, high)
			x.avo.ADCXQ(low, t[i])
			x.avo.ADOXQ(high, t[i+1])
		}
		x.avo.ADCXQ(top, t[x.n])
		x.avo.ADOXQ(top, t[x.n+1])
		x.avo.ADCXQ(top, t[x.n+1])
	}
	for _, r := range t {
		x.avo.XORQ(r, r)
	}
	for i := range x.n {
		x.avo.MOVQ(a.Offset(8*i), reg.RDX)
		addRow(b)
		x.avo.MOVQ(t[0], reg.RDX)
		x.avo.IMULQ(x.constant(x.modulus.negInverse(64)), reg.RDX)
		addRow(x.number(x.modulus.P))
		t = slices.Concat(t[1:], t[:1])
	}
	x.avo.MOVQ(t[x.n], top)
	return x.settle(t[:x.n])
}

// multiply returns a·b/R mod p. A limb is cleared as soon as it is final, so that the rounds,
// which wait for each other, overlap the rows.
func (x adx) multiply(a, b operand.Mem) []reg.Register {
	if 2*x.n > len(work) {
		return x.interleaved(a, b)
	}
	x.avo.MOVQ(a, reg.RDX)
	x.firstRow(work[:5], b)
	for i := 1; i < 4; i++ {
		x.avo.MOVQ(a.Offset(8*i), reg.RDX)
		x.row(work[i:i+5], b)
		x.clearLimb(i - 1)
	}
	x.clearLimb(3)
	return x.add(work[:4], inRegisters(work[4:]))
}

// square returns a²/R mod p: the cross products once, then doubled while the squares are added.
func (x adx) square(a operand.Mem) []reg.Register {
	if 2*x.n > len(work) {
		return x.interleaved(a, a)
	}
	x.avo.MOVQ(a, reg.RDX)
	x.firstRow(work[1:5], a.Offset(8))
	for i := 1; i < 3; i++ {
		x.avo.MOVQ(a.Offset(8*i), reg.RDX)
		x.row(work[2*i+1:i+5], a.Offset(8*i+8))
	}
	x.avo.XORQ(work[0], work[0])
	x.avo.XORQ(work[7], work[7])
	for i := range 4 {
		x.avo.MOVQ(a.Offset(8*i), reg.RDX)
		x.avo.MULXQ(reg.RDX, low, high)
		for j, half := range []reg.Register{low, high} {
			x.avo.ADCXQ(work[2*i+j], work[2*i+j])
			x.avo.ADOXQ(half, work[2*i+j])
		}
	}
	for i := range 4 {
		x.clearLimb(i)
	}
	return x.add(work[:4], inRegisters(work[4:]))
}

// clearLimb is round i of Montgomery's reduction, on the low half of work alone. The register of
// the cleared limb takes the new top limb, so after four rounds the half is in order again.
func (x adx) clearLimb(i int) {
	p, t := x.modulus.P, slices.Concat(work[i:4], work[:i+1])
	x.avo.MOVQ(t[0], reg.RDX)
	if x.modulus.gap() != 0 && p.BitLen() == x.modulus.bits() {
		x.clearByGap(t)
		return
	}
	// If p+1 is upper·2^192 + lower·2^64, then (t + t0·p)/2^64 is t/2^64 + t0·(upper·2^128 + lower).
	lower := new(big.Int).Add(p, big.NewInt(1))
	upper := new(big.Int).Add(lower, powerOfTwo(191))
	upper.Rsh(upper, 192)
	lower.Sub(lower, new(big.Int).Lsh(upper, 192))
	if lower.TrailingZeroBits() < 64 || lower.BitLen() > 128 {
		x.avo.IMULQ(x.constant(x.modulus.negInverse(64)), reg.RDX)
		x.row(t, x.number(p))
		return
	}
	x.avo.MULXQ(x.constant(new(big.Int).Rsh(new(big.Int).Abs(lower), 64).Uint64()), low, high)
	x.avo.MULXQ(x.constant(upper.Uint64()), top, t[4])
	zero := operand.U8(0)
	if lower.Sign() > 0 {
		chain(x.avo.ADDQ, x.avo.ADCQ, listed(low, high, top, zero), t[1:])
		return
	}
	chain(x.avo.SUBQ, x.avo.SBBQ, listed(low, high, zero, zero), t[1:])
	chain(x.avo.ADDQ, x.avo.ADCQ, listed(top, zero), t[3:])
}

// clearByGap is that round for p = 2^n - c. Of q·p, the low word of q·c just clears the limb.
func (x adx) clearByGap(t []reg.Register) {
	zero := operand.U8(0)
	x.avo.IMULQ(x.constant(x.modulus.negInverse(64)), reg.RDX)
	x.avo.MULXQ(x.constant(x.modulus.gap()), low, high)
	x.avo.MOVQ(reg.RDX, t[4])
	chain(x.avo.SUBQ, x.avo.SBBQ, listed(high, zero, zero, zero), t[1:])
}

// overlapped reorders steps so that neighbours seldom wait for each other.
func overlapped(steps []*value) []*value {
	var sums []*sum
	for _, v := range steps {
		s := &sum{result: v}
		for _, arg := range v.args {
			if s.terms = append(s.terms, term{a: arg}); v.op == opMul || v.op == opSqr {
				s.terms[0].b = arg
			}
		}
		sums = append(sums, s)
	}
	return mapped(slices.Concat(schedule(sums, 2)...), func(s *sum) *value { return s.result })
}
