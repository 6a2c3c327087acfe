package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The reads of lookup.go on Lanes with AVX2, where a limb takes two registers.

// emitLaneScanAVX2 counts the steps in each 32 bits of a register, for visit to compare with.
func emitLaneScanAVX2(a *assembly, picked []reg.Register, visit func(entry operand.Mem, step reg.Register), finish func(out operand.Mem)) {
	step := halves[15]
	a.scanTable(laneRun*vectorSize, 1, func() {
		a.avo.VPXOR(step, step, step)
		for _, r := range picked {
			a.avo.VPXOR(r, r, r)
		}
	}, func(entry, _ operand.Mem) {
		visit(entry, step)
		a.avo.VPADDD(a.eachLane(1<<32|1), step, step)
	}, finish)
}

// spreadIndex gives each 32 bits of a register a byte of the index, which order names.
func (a *assembly) spreadIndex(order uint64, to reg.Register) {
	a.avo.VMOVQ(a.argument("index"), reg.X0)
	a.avo.VPSHUFB(a.constant(order, 0), reg.X0, reg.X0)
	a.avo.VPMOVZXBD(reg.X0, to)
}

func emitLookupLanesAVX2(a *assembly) {
	a.begin("lookupLanesAVX2", lookupParams)
	picked, wanted, mask, masked := halves[:2*laneRun], halves[13:15], halves[12], halves[11]
	a.spreadIndex(0x03030202_01010000, wanted[0])
	a.spreadIndex(0x07070606_05050404, wanted[1])
	emitLaneScanAVX2(a, picked, func(entry operand.Mem, step reg.Register) {
		for half := range 2 {
			a.avo.VPCMPEQD(step, wanted[half], mask)
			for i := half; i < len(picked); i += 2 {
				a.avo.VPAND(entry.Offset(i*halfSize), mask, masked)
				a.avo.VPOR(masked, picked[i], picked[i])
			}
		}
	}, func(out operand.Mem) {
		for i, r := range picked {
			a.avo.VMOVDQU(r, out.Offset(i*halfSize))
		}
	})
}

// One permutation picks 32 bits among eight entries for eight lanes, which are in the order that
// VPUNPCK needs to join the halves of their words.
func emitLookupAcrossLanesAVX2(a *assembly) {
	a.begin("lookupAcrossLanesAVX2", lookupParams)
	picked, place, wanted, mask, words := halves[:2*laneRun], halves[14], halves[13], halves[12], halves[11]
	a.spreadIndex(0x07060302_05040100, place)
	a.avo.VPSRLD(operand.U8(3), place, wanted)
	emitLaneScanAVX2(a, picked, func(entry operand.Mem, step reg.Register) {
		a.avo.VPCMPEQD(step, wanted, mask)
		for i, r := range picked {
			a.avo.VPERMD(entry.Offset(i*halfSize), place, words)
			a.avo.VBLENDVPS(mask, words, r, r)
		}
	}, func(out operand.Mem) {
		for i := range laneRun {
			for half, interleave := range []func(...operand.Op){a.avo.VPUNPCKLDQ, a.avo.VPUNPCKHDQ} {
				interleave(picked[2*i+1], picked[2*i], words)
				a.avo.VMOVDQU(words, out.Offset(i*vectorSize+half*halfSize))
			}
		}
	})
}

func emitSelectLanesAVX2(a *assembly) {
	a.begin("selectLanesAVX2", selectParams)
	out, x, y, at := a.argument("out"), a.argument("x"), a.argument("y"), a.argument("size")
	a.avo.VMOVQ(a.argument("mask"), reg.X2)
	a.avo.VPBROADCASTQ(reg.X2, reg.Y2)
	a.avo.VPSLLVQ(a.constant(63, 62, 61, 60), reg.Y2, halves[0])
	a.avo.VPSLLVQ(a.constant(59, 58, 57, 56), reg.Y2, halves[1])
	a.avo.Label("limb")
	a.avo.SUBQ(operand.U32(vectorSize), at)
	for half, mask := range halves[:2] {
		limb := func(base reg.Register) operand.Mem {
			return operand.Mem{Base: base, Index: at, Scale: 1, Disp: half * halfSize}
		}
		a.avo.VMOVDQU(limb(y), reg.Y2)
		a.avo.VBLENDVPD(mask, limb(x), reg.Y2, reg.Y2)
		a.avo.VMOVDQU(reg.Y2, limb(out))
	}
	a.avo.JNZ(operand.LabelRef("limb"))
	a.end()
}
