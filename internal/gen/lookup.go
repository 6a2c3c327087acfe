package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Table reads whose addresses do not depend on the index. Every entry is loaded in full: a masked
// load could leave the lanes that it does not need out of the cache.

// laneRun is the vectors that one pass over a table reads of each entry: the narrowest element.
var laneRun = widths[0].laneLimbs()

const (
	lookupParams = "out, table unsafe.Pointer, size, entries int, index uint64"
	selectParams = "out, x, y unsafe.Pointer, size int, mask uint64"
)

func emitLookups() {
	a := newAssembly(fieldPackage + "/lookup_gen")
	emitLookupAVX2(a)
	emitLookupLanes(a)
	emitLookupAcrossLanes(a)
	emitSelectLanes(a)
	emitBroadcastLanes(a)
	emitLookupLanesAVX2(a)
	emitLookupAcrossLanesAVX2(a)
	emitSelectLanesAVX2(a)
	a.write()
}

// scanTable goes through the entries, so many at a step, once for each piece of the given size:
// start, then visit for each step, then finish. The last piece may overlap the one before.
func (a *assembly) scanTable(piece, step int, start func(), visit func(entry, next operand.Mem), finish func(operand.Mem)) {
	out, table, size := a.argument("out"), a.argument("table"), a.argument("size")
	left, entry := a.argument("size"), a.avo.GP64()
	a.avo.SUBQ(operand.U32(piece), left)
	a.avo.Label("piece")
	entries := a.argument("entries")
	a.avo.MOVQ(table, entry)
	start()
	a.avo.Label("entry")
	next := a.avo.GP64()
	a.avo.MOVQ(entry, next)
	if step == 2 {
		// An odd table's last entry is its own neighbour.
		a.avo.ADDQ(size, next)
		a.avo.CMPQ(entries, operand.U8(1))
		a.avo.CMOVQEQ(entry, next)
	}
	visit(operand.Mem{Base: entry}, operand.Mem{Base: next})
	a.avo.LEAQ(operand.Mem{Base: next, Index: size, Scale: 1}, entry)
	a.avo.SUBQ(operand.U8(step), entries)
	a.avo.JG(operand.LabelRef("entry"))
	finish(operand.Mem{Base: out})
	a.avo.MOVQ(operand.U32(piece), entry)
	a.avo.CMPQ(left, entry)
	a.avo.CMOVQLT(left, entry)
	a.avo.ADDQ(entry, out)
	a.avo.ADDQ(entry, table)
	a.avo.SUBQ(entry, left)
	a.avo.TESTQ(entry, entry)
	a.avo.JNZ(operand.LabelRef("piece"))
	a.end()
}

func emitLookupAVX2(a *assembly) {
	a.begin("lookupAVX2", lookupParams)
	index, ahead, minusOne, picked := a.avo.YMM(), a.avo.YMM(), a.avo.YMM(), []reg.Register{a.avo.YMM(), a.avo.YMM()}
	a.avo.VMOVQ(a.argument("index"), index.AsX())
	a.avo.VPBROADCASTQ(index.AsX(), index)
	a.avo.VPBROADCASTQ(a.constant(1<<64-1), minusOne)
	a.scanTable(64, 1, func() {
		for _, r := range append(picked, ahead) {
			a.avo.VPXOR(r, r, r)
		}
	}, func(entry, _ operand.Mem) {
		mask := a.avo.YMM()
		a.avo.VPCMPEQQ(ahead, index, mask)
		a.avo.VPSUBQ(minusOne, ahead, ahead)
		for i, r := range picked {
			masked := a.avo.YMM()
			a.avo.VPAND(entry.Offset(32*i), mask, masked)
			a.avo.VPOR(masked, r, r)
		}
	}, func(out operand.Mem) {
		for i, r := range picked {
			a.avo.VMOVDQU(r, out.Offset(32*i))
		}
	})
}

// emitLaneScan takes a byte of the index for each lane. The bits above lowBits say at which step
// the lane is in K1. Each limb's register begins as start says, and pick moves an entry into it.
func emitLaneScan(a *assembly, name string, step, lowBits int, start func(index, limb reg.Register), pick func(entry, next operand.Mem, limb reg.Register)) {
	a.begin(name, lookupParams)
	index, wanted, ahead, one := a.avo.ZMM(), a.avo.ZMM(), a.avo.ZMM(), a.avo.ZMM()
	var picked []reg.Register
	for range laneRun {
		picked = append(picked, a.avo.ZMM())
	}
	a.avo.VMOVQ(a.argument("index"), index.AsX())
	a.avo.VPMOVZXBQ(index.AsX(), index)
	a.avo.VPSRLQ(operand.U8(lowBits), index, wanted)
	a.avo.VPBROADCASTQ(a.constant(1), one)
	a.scanTable(laneRun*vectorSize, step, func() {
		a.avo.VPXORQ(ahead, ahead, ahead)
		for _, r := range picked {
			start(index, r)
		}
	}, func(entry, next operand.Mem) {
		a.avo.VPCMPEQQ(ahead, wanted, reg.K1)
		a.avo.VPADDQ(one, ahead, ahead)
		for i, r := range picked {
			pick(entry.Offset(i*vectorSize), next.Offset(i*vectorSize), r)
		}
	}, func(out operand.Mem) {
		for i, r := range picked {
			a.avo.VMOVDQU64(r, out.Offset(i*vectorSize))
		}
	})
}

func (a *assembly) loadVector(from operand.Mem) reg.Register {
	r := a.avo.ZMM()
	a.avo.VMOVDQU64(from, r)
	return r
}

func emitLookupLanes(a *assembly) {
	emitLaneScan(a, "lookupLanes", 1, 0, func(_, limb reg.Register) { a.avo.VPXORQ(limb, limb, limb) },
		func(entry, _ operand.Mem, limb reg.Register) { a.avo.VMOVDQA64(a.loadVector(entry), reg.K1, limb) })
}

// One permutation picks among 16 entries. It overwrites its index, which a lane keeps until its turn.
func emitLookupAcrossLanes(a *assembly) {
	emitLaneScan(a, "lookupAcrossLanes", 2, 4, func(index, limb reg.Register) { a.avo.VMOVDQU64(index, limb) },
		func(entry, next operand.Mem, limb reg.Register) {
			a.avo.VPERMI2Q(a.loadVector(next), a.loadVector(entry), reg.K1, limb)
		})
}

func emitSelectLanes(a *assembly) {
	a.begin("selectLanes", selectParams)
	out, x, y, at := a.argument("out"), a.argument("x"), a.argument("y"), a.argument("size")
	a.avo.KMOVB(a.argument("mask").As32(), reg.K1)
	limb := func(base reg.Register) operand.Mem { return operand.Mem{Base: base, Index: at, Scale: 1} }
	a.avo.Label("limb")
	a.avo.SUBQ(operand.U32(vectorSize), at)
	a.avo.VMOVDQU64(limb(x), reg.Z16)
	a.avo.VMOVDQU64(limb(y), reg.Z17)
	a.avo.VMOVDQA64(reg.Z16, reg.K1, reg.Z17)
	a.avo.VMOVDQU64(reg.Z17, limb(out))
	a.avo.JNZ(operand.LabelRef("limb"))
	a.avo.RET()
}

func emitBroadcastLanes(a *assembly) {
	a.begin("broadcastLanes", "out, limbs unsafe.Pointer, size int")
	out, limbs, at := a.argument("out"), a.argument("limbs"), a.argument("size")
	a.avo.SHRQ(operand.U8(3), at)
	a.avo.Label("limb")
	a.avo.SUBQ(operand.U8(8), at)
	a.avo.VPBROADCASTQ(operand.Mem{Base: limbs, Index: at, Scale: 1}, reg.Z16)
	a.avo.VMOVDQU64(reg.Z16, operand.Mem{Base: out, Index: at, Scale: 8})
	a.avo.JNZ(operand.LabelRef("limb"))
	a.avo.RET()
}
