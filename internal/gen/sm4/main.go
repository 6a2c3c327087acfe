// Command sm4 writes the SM4 and GHASH assembly for processors with AVX-512, GFNI and VPCLMULQDQ.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func main() {
	build.ConstraintExpr("amd64,!purego")
	tables := newKeyTables()
	expandKey(tables)
	cryptBlocks()
	chainBlocks()
	ghashBlocks()
	expandLanes(tables)
	cryptLanes()
	build.Generate()
}

// A vector is a register of 128 or 512 bits.
type vector = reg.VecVirtual

// pointer loads a parameter that is a pointer.
func pointer(name string) operand.Mem {
	return operand.Mem{Base: build.Load(build.Param(name), build.GP64())}
}

// slice loads a parameter that is a slice of bytes.
func slice(name string) (base operand.Mem, length reg.Register) {
	p := build.Param(name)
	return operand.Mem{Base: build.Load(p.Base(), build.GP64())}, build.Load(p.Len(), build.GP64())
}

// broadcast returns a register, made by newVector, with value in each 64-bit lane.
func broadcast(newVector func() vector, value uint64) vector {
	scalar, v := build.GP64(), newVector()
	build.MOVQ(operand.U64(value), scalar)
	build.VPBROADCASTQ(scalar, v)
	return v
}

// table returns read-only data.
func table(name string, words ...uint32) operand.Mem {
	data := build.GLOBL(name, build.RODATA|build.NOPTR)
	for i, word := range words {
		build.DATA(4*i, operand.U32(word))
	}
	return data
}

// xor3 sets a to a^b^c.
func xor3(a vector, b, c operand.Op) { build.VPTERNLOGD(operand.U8(0x96), c, b, a) }

// while repeats body as long as length is at least least, and then moves step bytes on.
func while(name string, length reg.Register, least, step int32, body func(), pointers ...operand.Mem) {
	build.Label(name)
	build.CMPQ(length, operand.I32(least))
	build.JL(operand.LabelRef(name + "_done"))
	body()
	for _, p := range pointers {
		build.ADDQ(operand.I32(step), p.Base)
	}
	build.SUBQ(operand.I32(step), length)
	build.JMP(operand.LabelRef(name))
	build.Label(name + "_done")
}

// leave clears the vector registers, from which a signal would copy secrets to a stack, and returns.
func leave() {
	zero := build.GP64()
	build.XORQ(zero, zero)
	for _, r := range []reg.VecPhysical{
		reg.X16, reg.X17, reg.X18, reg.X19, reg.X20, reg.X21, reg.X22, reg.X23,
		reg.X24, reg.X25, reg.X26, reg.X27, reg.X28, reg.X29, reg.X30, reg.X31,
	} {
		build.VMOVQ(zero, r)
	}
	build.VZEROALL()
	build.RET()
}
