package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Table reads whose addresses do not depend on the index. Every entry is loaded in full: a masked
// load could leave the lanes that it does not need out of the cache.

const lookupParams = "out, table unsafe.Pointer, size, entries int, index uint64"

func init() {
	register(unitFunc(func() {
		a := newAssembly(fieldPackage + "/lookup_gen")
		emitLookupAVX2(a)
		emitLookupLanes(a, "lookupLanes", 0, func(entry, _, to reg.Register) { a.VMOVDQA64(entry, reg.K1, to) })
		emitLookupLanes(a, "lookupAcrossLanes", 3, func(entry, index, to reg.Register) { a.VPERMQ(entry, index, reg.K1, to) })
		emitSelectLanes(a)
		emitBroadcastLanes(a)
		a.write()
	}))
}

// scanTable goes through the entries once for each piece of the given size: start, then visit for
// each entry, then finish.
func (a *assembly) scanTable(piece int, start func(), visit, finish func(operand.Mem)) {
	out, table, size := a.argument("out"), a.argument("table"), a.argument("size")
	left, entry := a.argument("size"), a.GP64()
	a.Label("piece")
	entries := a.argument("entries")
	a.MOVQ(table, entry)
	start()
	a.Label("entry")
	visit(operand.Mem{Base: entry})
	a.ADDQ(size, entry)
	a.DECQ(entries)
	a.JNZ(operand.LabelRef("entry"))
	finish(operand.Mem{Base: out})
	a.ADDQ(operand.U32(piece), out)
	a.ADDQ(operand.U32(piece), table)
	a.SUBQ(operand.U32(piece), left)
	a.JNZ(operand.LabelRef("piece"))
	a.VZEROUPPER()
	a.RET()
}

func emitLookupAVX2(a *assembly) {
	a.begin("lookupAVX2", lookupParams)
	index, ahead, minusOne, picked := a.YMM(), a.YMM(), a.YMM(), []reg.Register{a.YMM(), a.YMM()}
	a.VMOVQ(a.argument("index"), index.AsX())
	a.VPBROADCASTQ(index.AsX(), index)
	a.VPBROADCASTQ(a.constant(1<<64-1), minusOne)
	a.scanTable(64, func() {
		for _, r := range append(picked, ahead) {
			a.VPXOR(r, r, r)
		}
	}, func(entry operand.Mem) {
		mask := a.YMM()
		a.VPCMPEQQ(ahead, index, mask)
		a.VPSUBQ(minusOne, ahead, ahead)
		for i, r := range picked {
			masked := a.YMM()
			a.VPAND(entry.Offset(32*i), mask, masked)
			a.VPOR(masked, r, r)
		}
	}, func(out operand.Mem) {
		for i, r := range picked {
			a.VMOVDQU(r, out.Offset(32*i))
		}
	})
}

// emitLookupLanes takes a byte of the index for each lane. Its low bits are left to pick, which
// moves the lanes of K1.
func emitLookupLanes(a *assembly, name string, lowBits int, pick func(entry, index, to reg.Register)) {
	a.begin(name, lookupParams)
	index, wanted, ahead, one := a.ZMM(), a.ZMM(), a.ZMM(), a.ZMM()
	var picked []reg.Register
	for range laneLimbs {
		picked = append(picked, a.ZMM())
	}
	a.VMOVQ(a.argument("index"), index.AsX())
	a.VPMOVZXBQ(index.AsX(), index)
	a.VPSRLQ(operand.U8(lowBits), index, wanted)
	a.VPBROADCASTQ(a.constant(1), one)
	a.scanTable(lanesSize, func() {
		for _, r := range append(picked, ahead) {
			a.VPXORQ(r, r, r)
		}
	}, func(entry operand.Mem) {
		a.VPCMPEQQ(ahead, wanted, reg.K1)
		a.VPADDQ(one, ahead, ahead)
		for i, r := range picked {
			loaded := a.ZMM()
			a.VMOVDQU64(entry.Offset(i*vectorSize), loaded)
			pick(loaded, index, r)
		}
	}, func(out operand.Mem) {
		for i, r := range picked {
			a.VMOVDQU64(r, out.Offset(i*vectorSize))
		}
	})
}

func emitSelectLanes(a *assembly) {
	a.begin("selectLanes", "out, x, y unsafe.Pointer, size int, mask uint64")
	out, x, y, at := a.argument("out"), a.argument("x"), a.argument("y"), a.argument("size")
	a.KMOVB(a.argument("mask").As32(), reg.K1)
	a.Label("element")
	a.SUBQ(operand.U32(lanesSize), at)
	for i := range laneLimbs {
		limb := func(base reg.Register) operand.Mem {
			return operand.Mem{Base: base, Index: at, Scale: 1, Disp: i * vectorSize}
		}
		a.VMOVDQU64(limb(x), reg.Z16)
		a.VMOVDQU64(limb(y), reg.Z17)
		a.VMOVDQA64(reg.Z16, reg.K1, reg.Z17)
		a.VMOVDQU64(reg.Z17, limb(out))
	}
	a.JNZ(operand.LabelRef("element"))
	a.RET()
}

func emitBroadcastLanes(a *assembly) {
	a.begin("broadcastLanes", "out, limbs unsafe.Pointer")
	out, limbs := operand.Mem{Base: a.argument("out")}, operand.Mem{Base: a.argument("limbs")}
	for i := range laneLimbs {
		a.VPBROADCASTQ(limbs.Offset(8*i), reg.Z16)
		a.VMOVDQU64(reg.Z16, out.Offset(i*vectorSize))
	}
	a.RET()
}
