package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Montgomery products of long numbers in limbs of 52 bits, whose modulus is known only at run time.
// mechanisms/rsa/primitive/ring.go gives the layouts.

func emitRSA() {
	a := newAssembly("mechanisms/rsa/primitive/montgomery_gen")
	for _, vectors := range []int{5, 8, 10} {
		emitProductAcross(a, vectors, 1)
		emitProductAcross(a, vectors, 2)
	}
	emitMulLanes(a)
	emitSqrLanes(a)
	emitReduceLanes(a)
	emitMulFused(a)
	emitSqrFused(a)
	emitMulWords(a)
	emitSqrWords(a)
	emitReduceWords(a)
	a.write()
}

func (a *assembly) pointer(name string) operand.Mem { return operand.Mem{Base: a.argument(name)} }

func vectorAt(m operand.Mem, i int) operand.Mem { return m.Offset(i * vectorSize) }

func (a *assembly) zeroVector() reg.VecVirtual {
	v := a.avo.ZMM()
	a.avo.VPXORQ(v, v, v)
	return v
}

func (a *assembly) limbMask() reg.Register {
	v := a.avo.ZMM()
	a.avo.VPBROADCASTQ(a.constant(1<<limbBits-1), v)
	return v
}

// repeat runs body, and again until it has taken all of count in steps. A count of zero skips it.
func (a *assembly) repeat(label string, count reg.Register, step int, body func()) {
	a.avo.TESTQ(count, count)
	a.avo.JZ(operand.LabelRef(label + "_end"))
	a.avo.Label(label)
	body()
	a.avo.SUBQ(operand.U8(step), count)
	a.avo.JNZ(operand.LabelRef(label))
	a.avo.Label(label + "_end")
}

// emitProductAcross has the limbs of one number, or of two in turn, along its vectors. Each row adds
// multiples of x and of m, and moves the sum down a limb.
func emitProductAcross(a *assembly, vectors, ways int) {
	a.begin(fmt.Sprintf("product%dx%d", vectors, ways), "z, x, y, m, negInverse *uint64, limbs int")
	x, y, m, limbs := a.pointer("x"), a.pointer("y"), a.pointer("m"), a.argument("limbs")
	negInverse, zero, by, lowest := a.loadVector(a.pointer("negInverse")), a.zeroVector(), a.avo.ZMM(), reg.K1
	a.avo.KMOVB(a.constant(1<<ways-1), lowest)
	spread := map[int]func(...operand.Op){1: a.avo.VPBROADCASTQ, 2: a.avo.VBROADCASTI64X2}[ways]
	spread(y, by)
	var sum []reg.VecVirtual
	for j := range vectors {
		sum = append(sum, a.zeroVector())
		a.avo.VPMADD52LUQ(vectorAt(x, j), by, sum[j])
	}
	row := func(last bool) {
		q, next, carry := a.zeroVector(), a.avo.ZMM(), a.avo.ZMM()
		if a.avo.VPMADD52LUQ(negInverse, sum[0], q); ways == 1 {
			a.avo.VPBROADCASTQ(q.AsX(), q)
		} else {
			a.avo.VSHUFI64X2(operand.U8(0), q, q, q)
		}
		if !last {
			a.avo.ADDQ(operand.U8(8*ways), y.Base)
			spread(y, next)
		}
		for j := range sum {
			a.avo.VPMADD52LUQ(vectorAt(m, j), q, sum[j])
		}
		a.avo.VPSRLQ_Z(operand.U8(limbBits), sum[0], lowest, carry)
		for j := range sum {
			above, into := zero, sum[j]
			if j+1 < vectors {
				above = sum[j+1]
			}
			if a.avo.VALIGNQ(operand.U8(ways), sum[j], above, sum[j]); j == 0 {
				into = a.zeroVector() // the next row waits for this vector, so its terms gather apart
			}
			if a.avo.VPMADD52HUQ(vectorAt(x, j), by, into); !last {
				a.avo.VPMADD52LUQ(vectorAt(x, j), next, into)
			}
			if a.avo.VPMADD52HUQ(vectorAt(m, j), q, into); j == 0 {
				a.avo.VPADDQ(into, carry, carry)
				a.avo.VPADDQ(carry, sum[0], sum[0])
			}
		}
		if !last {
			a.avo.VMOVDQA64(next, by)
		}
	}
	a.avo.DECQ(limbs)
	a.repeat("row", limbs, 1, func() { row(false) })
	row(true)
	a.settleAcross(sum, ways, a.pointer("z"))
	a.end()
}

// settleAcross cuts the limbs to 52 bits and stores them. After one step each carry is a bit, and an
// addition of masks takes it through the limbs that are all ones, and those of the other number.
func (a *assembly) settleAcross(sum []reg.VecVirtual, ways int, z operand.Mem) {
	mask, below := a.limbMask(), a.zeroVector()
	carries := []reg.GPVirtual{a.avo.GP32(), a.avo.GP32()}[:ways]
	for _, carry := range carries {
		a.avo.XORL(carry, carry)
	}
	for j, v := range sum {
		over, k, generate, propagate, raised := a.avo.ZMM(), reg.K1, a.avo.GP32(), a.avo.GP32(), a.avo.GP32()
		a.avo.VPSRLQ(operand.U8(limbBits), v, over)
		a.avo.VALIGNQ(operand.U8(8-ways), below, over, below)
		a.avo.VPANDQ(mask, v, v)
		a.avo.VPADDQ(below, v, v)
		a.avo.VPCMPGTQ(mask, v, k)
		a.avo.KMOVB(k, generate)
		a.avo.VPCMPEQQ(mask, v, k)
		a.avo.KMOVB(k, propagate)
		a.avo.XORL(raised, raised)
		for way, carry := range carries {
			own, g, p := uint8(0xff/(1<<ways-1)<<way), a.avo.GP32(), a.avo.GP32()
			a.avo.MOVL(generate, g)
			a.avo.ANDL(operand.U32(own), g)
			a.avo.MOVL(propagate, p)
			a.avo.ORL(operand.U32(^own), p)
			a.avo.LEAL(operand.Mem{Base: p, Index: g, Scale: 2}, g)
			a.avo.ADDL(g, carry)
			a.avo.XORL(carry, p)
			a.avo.ANDL(operand.U32(own), p)
			a.avo.ORL(p, raised)
			a.avo.SHRL(operand.U8(8), carry)
		}
		a.avo.KMOVB(raised, k)
		a.avo.VPSUBQ(mask, v, k, v)
		a.avo.VPANDQ(mask, v, v)
		a.avo.VMOVDQU64(v, vectorAt(z, j))
		below = over
	}
}

// blockLimbs divides the length of every number in lanes.
const blockLimbs = 10

// A window multiplies ten limbs in registers by one limb after another. Ten columns of the product
// lie in registers too, and move along it.
type window struct {
	*assembly
	limbs, columns [blockLimbs]reg.VecVirtual
	t              operand.Mem
}

func (a *assembly) openWindow(limbs, t operand.Mem) *window {
	b := &window{assembly: a, t: operand.Mem{Base: a.avo.GP64()}}
	a.avo.MOVQ(t.Base, b.t.Base)
	for j := range blockLimbs {
		b.limbs[j], b.columns[j] = a.avo.ZMM(), a.avo.ZMM()
		a.avo.VMOVDQU64(vectorAt(t, j), b.columns[j])
	}
	b.load(limbs)
	return b
}

func (b *window) load(limbs operand.Mem) {
	for j, limb := range b.limbs {
		b.avo.VMOVDQU64(vectorAt(limbs, j), limb)
	}
}

// row adds the first count limbs times by. The lowest column is then whole, and goes to retire.
func (b *window) row(i, count int, by reg.Register, retire func(column, next reg.VecVirtual)) {
	column := func(j int) reg.VecVirtual { return b.columns[(i+j)%blockLimbs] }
	for j := range count {
		b.avo.VPMADD52LUQ(by, b.limbs[j], column(j))
	}
	if retire == nil {
		b.avo.VMOVDQU64(column(0), vectorAt(b.t, i))
	} else {
		retire(column(0), column(1))
	}
	b.avo.VMOVDQU64(vectorAt(b.t, i+blockLimbs), column(0))
	for j := range count {
		b.avo.VPMADD52HUQ(by, b.limbs[j], column(j+1))
	}
	if i == blockLimbs-1 {
		b.advance(b.t, 1)
	}
}

func (a *assembly) advance(m operand.Mem, blocks int) {
	a.avo.ADDQ(operand.U32(blocks*blockLimbs*vectorSize), m.Base)
}

// finish adds a row for each limb of y from first up to end, and stores the columns.
func (b *window) finish(y operand.Mem, first int, end reg.Register) {
	by, left := operand.Mem{Base: b.avo.GP64()}, b.avo.GP64()
	b.avo.LEAQ(vectorAt(y, first), by.Base)
	b.avo.LEAQ(operand.Mem{Base: end, Disp: -first}, left)
	b.repeat("rows", left, blockLimbs, func() {
		for i := range blockLimbs {
			b.row(i, blockLimbs, b.loadVector(vectorAt(by, i)), nil)
		}
		b.advance(by, 1)
	})
	for j, column := range b.columns {
		b.avo.VMOVDQU64(column, vectorAt(b.t, j))
	}
}

// The three functions for lanes share a product t, which is zero before mulLanes or sqrLanes and
// again after reduceLanes.

func emitMulLanes(a *assembly) {
	a.begin("mulLanes", "t, x, y *uint64, limbs int")
	t, x, y := a.pointer("t"), a.pointer("x"), a.pointer("y")
	a.repeat("block", a.argument("limbs"), blockLimbs, func() {
		a.openWindow(x, t).finish(y, 0, a.argument("limbs"))
		a.advance(x, 1)
		a.advance(t, 1)
	})
	a.end()
}

func emitSqrLanes(a *assembly) {
	a.begin("sqrLanes", "t, x *uint64, limbs int")
	t, x, left := a.pointer("t"), a.pointer("x"), a.argument("limbs")
	a.repeat("block", left, blockLimbs, func() {
		b := a.openWindow(x, t)
		for i, limb := range b.limbs {
			b.row(i, i, limb, nil)
		}
		b.finish(x, blockLimbs, left)
		a.advance(x, 1)
		a.advance(t, 2)
	})
	t, x = a.pointer("t"), a.pointer("x")
	a.repeat("diagonal", a.argument("limbs"), 1, func() {
		limb := a.loadVector(x)
		for half, add := range []func(...operand.Op){a.avo.VPMADD52LUQ, a.avo.VPMADD52HUQ} {
			column := a.loadVector(vectorAt(t, half))
			a.avo.VPADDQ(column, column, column)
			add(limb, limb, column)
			a.avo.VMOVDQU64(column, vectorAt(t, half))
		}
		a.avo.ADDQ(operand.U32(vectorSize), x.Base)
		a.avo.ADDQ(operand.U32(2*vectorSize), t.Base)
	})
	a.end()
}

// emitReduceLanes finds ten quotient digits from the lowest limbs of m, and keeps them in z while it
// multiplies the other limbs by them.
func emitReduceLanes(a *assembly) {
	a.begin("reduceLanes", "z, t, m, negInverse *uint64, limbs int")
	z, t, m := a.pointer("z"), a.pointer("t"), a.pointer("m")
	negInverse, zero := a.loadVector(a.pointer("negInverse")), a.zeroVector()
	a.repeat("block", a.argument("limbs"), blockLimbs, func() {
		b := a.openWindow(m, t)
		for i := range blockLimbs {
			q := a.zeroVector()
			a.avo.VPMADD52LUQ(negInverse, b.columns[i], q)
			a.avo.VMOVDQU64(q, vectorAt(z, i))
			b.row(i, blockLimbs, q, func(column, next reg.VecVirtual) {
				a.avo.VPSRLQ(operand.U8(limbBits), column, column)
				a.avo.VPADDQ(column, next, next)
				a.avo.VMOVDQU64(zero, vectorAt(b.t, i))
			})
		}
		b.load(z)
		b.finish(m, blockLimbs, a.argument("limbs"))
		a.advance(t, 1)
	})
	mask, carry := a.limbMask(), a.zeroVector()
	a.repeat("carry", a.argument("limbs"), 1, func() {
		limb := a.avo.ZMM()
		a.avo.VPADDQ(t, carry, carry)
		a.avo.VMOVDQU64(zero, t)
		a.avo.VPANDQ(mask, carry, limb)
		a.avo.VMOVDQU64(limb, z)
		a.avo.VPSRLQ(operand.U8(limbBits), carry, carry)
		a.avo.ADDQ(operand.U32(vectorSize), t.Base)
		a.avo.ADDQ(operand.U32(vectorSize), z.Base)
	})
	a.end()
}
