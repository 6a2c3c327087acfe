// Command zuc writes ZUC's assembly (GB/T 33133) for processors with AVX-512, VBMI and GFNI.
//
// The shift register runs on the integer units, and beside it the function F in a vector register.
// The S-boxes lie in registers too, so no address depends on a secret.
package main

import (
	"encoding/binary"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func main() {
	build.ConstraintExpr("amd64,!purego")
	constants := writeConstants()
	clock(constants, "mix", "runs the rounds of initialisation, whose output is fed back.", true)
	clock(constants, "generate", "writes the key stream.", false)
	fold()
	build.Generate()
}

// Constants lie in the registers from 16 on, so VZEROALL clears all secrets.
var (
	boxes     = [2][4]reg.VecPhysical{{reg.Z16, reg.Z17, reg.Z18, reg.Z19}, {reg.Z20, reg.Z21, reg.Z22, reg.Z23}}
	rotations = [4]reg.VecPhysical{reg.X24, reg.X25, reg.X26, reg.X27}
	// memory has R1 in its first 32 bits, and R2 in the next.
	memory = reg.X0
	// oddBytes marks the bytes that go through S0, and highHalf those of 128 or more.
	oddBytes, highHalf = reg.K1, reg.K2
)

// writeConstants lays out both S-boxes, and then the rotations of L1 beside those of L2.
func writeConstants() operand.Mem {
	var all []byte
	for _, box := range []func(byte) byte{s0, s1} {
		for x := range 256 {
			all = append(all, box(byte(x)))
		}
	}
	for _, pair := range [][2]byte{{2, 8}, {10, 14}, {18, 22}, {24, 30}} {
		all = append(all, pair[0], 0, 0, 0, pair[1], 0, 0, 0)
	}
	data := build.GLOBL("constants", build.RODATA|build.NOPTR)
	for at := 0; at < len(all); at += 8 {
		build.DATA(at, operand.U64(binary.LittleEndian.Uint64(all[at:])))
	}
	return data
}

func loadConstants(constants operand.Mem) {
	for i := range 4 {
		build.VMOVDQU64(constants.Offset(64*i), boxes[0][i])
		build.VMOVDQU64(constants.Offset(256+64*i), boxes[1][i])
		build.VMOVQ(constants.Offset(512+8*i), rotations[i])
	}
	odd := build.GP32()
	build.MOVL(operand.U32(0xaa), odd)
	build.KMOVD(odd, oddBytes)
}

// eachWord runs body for each four bytes of a parameter that is a slice, which must have some.
func eachWord(slice string, body func(word operand.Mem)) {
	word := operand.Mem{Base: build.Load(build.Param(slice).Base(), build.GP64())}
	left := build.Load(build.Param(slice).Len(), build.GP64())
	build.Label("word")
	body(word)
	build.ADDQ(operand.U8(4), word.Base)
	build.SUBQ(operand.U8(4), left)
	build.JG(operand.LabelRef("word"))
}

func clock(constants operand.Mem, name, does string, feedsBack bool) {
	build.TEXT(name, build.NOSPLIT, "func(cells *uint32, memory *uint64, words []byte)")
	build.Doc(name+" "+does, "There is a round for each four bytes of words. Each adds a cell behind the 16 that it reads.")
	build.Pragma("noescape")
	cells := operand.Mem{Base: build.Load(build.Param("cells"), build.GP64())}
	saved := operand.Mem{Base: build.Load(build.Param("memory"), build.GP64())}
	loadConstants(constants)
	build.VMOVQ(saved, memory)
	eachWord("words", func(word operand.Mem) {
		w, sum := output(cells), feedback(cells)
		if feedsBack {
			build.SHRL(operand.U8(1), w.As32())
			build.ADDQ(w, sum)
		} else {
			build.XORL(halves(cells, 2, 0).As32(), w.As32())
			build.BSWAPL(w.As32())
			build.MOVL(w.As32(), word)
		}
		advanceMemory(halves(cells, 11, 9), halves(cells, 7, 5))
		build.MOVL(reduce(reduce(sum)).As32(), cells.Offset(4*16))
		build.ADDQ(operand.U8(4), cells.Base)
	})
	build.VMOVQ(memory, saved)
	build.KXORQ(highHalf, highHalf, highHalf)
	build.VZEROALL()
	build.RET()
}

func cell(cells operand.Mem, i int) reg.GPVirtual {
	value := build.GP64()
	build.MOVL(cells.Offset(4*i), value.As32())
	return value
}

// halves joins the low 16 bits of one cell and the high 16 of another's 31.
func halves(cells operand.Mem, low, high int) reg.GPVirtual {
	left, right := cell(cells, low), cell(cells, high)
	build.SHLL(operand.U8(16), left.As32())
	build.SHRL(operand.U8(15), right.As32())
	build.ORL(right.As32(), left.As32())
	return left
}

// output returns W = (X0 ⊕ R1) + R2.
func output(cells operand.Mem) reg.GPVirtual {
	w, low, both := cell(cells, 15), build.GP32(), build.GP64()
	build.SHRL(operand.U8(15), w.As32())
	build.SHLL(operand.U8(16), w.As32())
	build.MOVWLZX(cells.Offset(4*14), low)
	build.ORL(low, w.As32())
	build.VMOVQ(memory, both)
	build.XORL(both.As32(), w.As32())
	build.SHRQ(operand.U8(32), both)
	build.ADDL(both.As32(), w.As32())
	return w
}

// feedback returns the next cell before its reduction.
func feedback(cells operand.Mem) reg.GPVirtual {
	sum := cell(cells, 0)
	for _, tap := range [][2]int{{0, 8}, {4, 20}, {10, 21}, {13, 17}, {15, 15}} {
		term := cell(cells, tap[0])
		build.SHLQ(operand.U8(tap[1]), term)
		build.ADDQ(term, sum)
	}
	return sum
}

// reduce is a step of reduction modulo 2³¹ − 1. It never gives zero, as the standard wants.
func reduce(sum reg.GPVirtual) reg.GPVirtual {
	high := build.GP64()
	build.MOVQ(sum, high)
	build.SHRQ(operand.U8(31), high)
	build.ANDL(operand.U32(1<<31-1), sum.As32())
	build.ADDQ(high, sum)
	return sum
}

// advanceMemory computes the next R1 and R2. One rotation of 64 bits swaps the halves of W1 and W2.
func advanceMemory(x1, x2 reg.GPVirtual) {
	const xor3 = operand.U8(0x96)
	t := [4]reg.VecPhysical{reg.X1, reg.X2, reg.X3, reg.X4}
	build.SHLQ(operand.U8(32), x2)
	build.VMOVQ(x1, t[0])
	build.VMOVQ(x2, t[1])
	build.VPADDD(t[0], memory, memory)
	build.VPXOR(t[1], memory, memory)
	build.VPROLQ(operand.U8(16), memory, memory)
	for i := range t {
		build.VPROLVD(rotations[i], memory, t[i])
	}
	build.VPTERNLOGD(xor3, t[0], t[1], memory)
	build.VPTERNLOGD(xor3, t[2], t[3], memory)

	build.VPMOVB2M(memory, highHalf)
	for i := range t {
		build.VMOVDQA(memory, t[i])
		build.VPERMI2B(boxes[i/2][i%2*2+1], boxes[i/2][i%2*2], t[i].AsZ())
	}
	build.VPBLENDMB(t[1], t[0], highHalf, t[0])
	build.VPBLENDMB(t[3], t[2], highHalf, t[2])
	build.VPBLENDMB(t[0], t[2], oddBytes, memory)
}

// fold multiplies, without carries, 64 bits of key stream by each word of the message with its bits
// reversed. The middle of that is the sum of the windows that the word's bits select.
func fold() {
	build.TEXT("fold", build.NOSPLIT, "func(stream *byte, words []byte) uint32")
	build.Doc("fold returns what whole words of a message add to the tag of EIA3. The key stream has one word more.")
	build.Pragma("noescape")
	sum, reverse, message, key, scalar := reg.X0, reg.X1, reg.X2, reg.X3, build.GP64()
	stream := operand.Mem{Base: build.Load(build.Param("stream"), build.GP64())}
	build.VPXOR(sum, sum, sum)
	build.MOVQ(operand.U64(0x8040201008040201), scalar)
	build.VMOVQ(scalar, reverse)
	eachWord("words", func(word operand.Mem) {
		build.VMOVD(word, message)
		build.VGF2P8AFFINEQB(operand.U8(0), reverse, message, message)
		build.MOVQ(stream, scalar)
		build.BSWAPQ(scalar)
		build.VMOVQ(scalar, key)
		build.VPCLMULQDQ(operand.U8(0), key, message, message)
		build.VPXOR(message, sum, sum)
		build.ADDQ(operand.U8(4), stream.Base)
	})
	build.VPEXTRD(operand.U8(1), sum, scalar.As32())
	build.Store(scalar.As32(), build.ReturnIndex(0))
	build.VZEROALL()
	build.RET()
}
