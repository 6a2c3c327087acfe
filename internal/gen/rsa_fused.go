package main

import (
	"fmt"
	"slices"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// fusedLimbs is the longest number in lanes whose columns all fit in registers: a prime of RSA-2048.
const fusedLimbs = 20

// A fused product reduces after each row, and so keeps no column in memory.
type fused struct {
	*assembly
	m          operand.Mem
	negInverse reg.Register
	columns    []reg.VecVirtual
}

func (a *assembly) beginFused(name, params string) *fused {
	a.begin(fmt.Sprint(name, fusedLimbs), params+", m, negInverse *uint64")
	f := &fused{assembly: a, m: a.pointer("m"), negInverse: a.loadVector(a.pointer("negInverse"))}
	for range fusedLimbs {
		f.columns = append(f.columns, a.zeroVector())
	}
	return f
}

func limbsAt(m operand.Mem) (limbs []operand.Op) {
	for j := range fusedLimbs {
		limbs = append(limbs, vectorAt(m, j))
	}
	return limbs
}

// row adds the top limbs of a number times by, and the multiple of m that clears the lowest column, which it drops.
func (f *fused) row(top []operand.Op, by reg.Register) {
	add := func(half func(...operand.Op), limbs []operand.Op, by reg.Register) {
		for j, limb := range limbs {
			half(limb, by, f.columns[fusedLimbs-len(limbs)+j])
		}
	}
	add(f.avo.VPMADD52LUQ, top, by)
	q, lowest := f.zeroVector(), f.columns[0]
	f.avo.VPMADD52LUQ(f.negInverse, lowest, q)
	add(f.avo.VPMADD52LUQ, limbsAt(f.m), q)
	f.columns = append(f.columns[1:], f.zeroVector())
	add(f.avo.VPMADD52HUQ, top, by)
	add(f.avo.VPMADD52HUQ, limbsAt(f.m), q)
	f.avo.VPSRLQ(operand.U8(limbBits), lowest, lowest)
	f.avo.VPADDQ(lowest, f.columns[0], f.columns[0])
}

// finish cuts the columns to limbs, and stores them in z.
func (f *fused) finish() {
	z, mask, carry := f.pointer("z"), f.limbMask(), f.zeroVector()
	for j, column := range f.columns {
		f.avo.VPADDQ(carry, column, column)
		f.avo.VPSRLQ(operand.U8(limbBits), column, carry)
		f.avo.VPANDQ(mask, column, column)
		f.avo.VMOVDQU64(column, vectorAt(z, j))
	}
	f.end()
}

func emitMulFused(a *assembly) {
	f := a.beginFused("mulFused", "z, x, y")
	x, y, left, kept := a.pointer("x"), a.pointer("y"), a.avo.GP64(), slices.Clone(f.columns)
	a.avo.MOVQ(operand.U32(fusedLimbs), left)
	a.repeat("row", left, 1, func() {
		f.row(limbsAt(x), a.loadVector(y))
		a.avo.ADDQ(operand.U32(vectorSize), y.Base)
		for j, column := range f.columns {
			a.avo.VMOVDQA64(column, kept[j])
		}
	})
	f.columns = kept
	f.finish()
}

// emitSqrFused multiplies each limb by itself, and by twice the number above it. The limbs of 2x, which
// must be below R, lie in twice; the lowest of each row goes without the bit from below.
func emitSqrFused(a *assembly) {
	f := a.beginFused("sqrFused", "z, x, twice")
	x, twice := a.pointer("x"), a.pointer("twice")
	doubled := func(j int) reg.Register {
		v := a.loadVector(vectorAt(x, j))
		a.avo.VPADDQ(v, v, v)
		return v
	}
	for j := 2; j < fusedLimbs; j++ {
		limb := a.avo.ZMM()
		a.avo.VPSRLQ(operand.U8(limbBits-1), vectorAt(x, j-1), limb)
		a.avo.VPADDQ(doubled(j), limb, limb)
		a.avo.VMOVDQU64(limb, vectorAt(twice, j))
	}
	for i := range fusedLimbs {
		by, top := a.loadVector(vectorAt(x, i)), limbsAt(twice)[i:]
		if top[0] = by; len(top) > 1 {
			top[1] = doubled(i + 1)
		}
		f.row(top, by)
	}
	f.finish()
}
