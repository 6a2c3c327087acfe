package main

import "github.com/mmcloughlin/avo/operand"

// emitUncached writes the loop of batch.CopyPastCache, for whole cache lines of the destination.
func emitUncached() {
	const line, ahead = 64, 4 << 10
	a := newAssembly("internal/batch/uncached_gen")
	a.begin("streamLines", "dst, src *byte, size int")
	dst, src, size := a.pointer("dst"), a.pointer("src"), a.argument("size")
	a.avo.Label("line")
	a.avo.PREFETCHT1(src.Offset(ahead))
	for i, r := range halves[:line/halfSize] {
		a.avo.VMOVDQU(src.Offset(i*halfSize), r)
	}
	for i, r := range halves[:line/halfSize] {
		a.avo.VMOVNTDQ(r, dst.Offset(i*halfSize))
	}
	a.avo.ADDQ(operand.U8(line), src.Base)
	a.avo.ADDQ(operand.U8(line), dst.Base)
	a.avo.SUBQ(operand.U8(line), size)
	a.avo.JNZ(operand.LabelRef("line"))
	a.avo.SFENCE()
	a.end()
	a.write()
}
