package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

type vector = reg.VecVirtual

// laneWords are vectors with a word of each message.
type laneWords interface {
	words[vector]
	fresh() vector
	// insert loads 16 bytes into a part of v. Part 0 comes first, and may fill the others.
	insert(v vector, part int, from operand.Mem)
	// wipe clears what the function left on the stack.
	wipe()
}

// emitSM3Lanes emits a function that takes each lane through as many blocks, from its own pointer.
// Word i of lane l's state is state[i][l], with room for 16 lanes.
func emitSM3Lanes(a *assembly, name string, x laneWords) {
	a.begin(name, "state *[8][16]uint32, data *[16]*byte, blocks int")
	state, data, blocks, offset := operand.Mem{Base: a.argument("state")}, a.argument("data"), a.argument("blocks"), a.GP64()
	a.XORQ(offset, offset)
	a.Label("block")
	loadBlocks(a, x, data, offset)
	var v [8]vector
	for i := range v {
		v[i] = x.fresh()
		a.VMOVUPS(state.Offset(i*vectorSize), v[i])
	}
	for i, word := range sm3Rounds(x, v) {
		a.VXORPS(state.Offset(i*vectorSize), word, word)
		a.VMOVUPS(word, state.Offset(i*vectorSize))
	}
	a.ADDQ(operand.U8(64), offset)
	a.DECQ(blocks)
	a.JNZ(operand.LabelRef("block"))
	x.wipe()
	a.VZEROUPPER()
	a.RET()
}

// loadBlocks transposes a block of each lane into 16 big-endian words, four at a time. The loads
// themselves do the part of that which crosses 128-bit boundaries.
func loadBlocks(a *assembly, x laneWords, data, offset reg.Register) {
	const prefetchDistance = 256
	const low, high = 0x0405060700010203, 0x0c0d0e0f08090a0b
	swap := a.constant(low, high, low, high, low, high, low, high)
	for quarter := range 4 {
		var rows [4]vector
		for row := range rows {
			rows[row] = x.fresh()
			for part := range int(rows[row].Size()) / 16 {
				block := operand.Mem{Base: a.GP64(), Index: offset, Scale: 1}
				a.MOVQ(operand.Mem{Base: data, Disp: 8 * (4*part + row)}, block.Base)
				x.insert(rows[row], part, block.Offset(16*quarter))
				if quarter == row {
					a.PREFETCHT0(block.Offset(prefetchDistance))
				}
			}
		}
		unpack := func(instruction func(...operand.Op), low, high vector) vector {
			out := x.fresh()
			instruction(high, low, out)
			return out
		}
		for half, pair := range []func(...operand.Op){a.VPUNPCKLDQ, a.VPUNPCKHDQ} {
			first, second := unpack(pair, rows[0], rows[1]), unpack(pair, rows[2], rows[3])
			for i, join := range []func(...operand.Op){a.VPUNPCKLQDQ, a.VPUNPCKHQDQ} {
				word := unpack(join, first, second)
				a.VPSHUFB(swap, word, word)
				x.remember(4*quarter+2*half+i, word)
			}
		}
	}
}

// vectorWords is what AVX2 and AVX-512 have in common.
type vectorWords struct {
	*assembly
	register func() vector
}

func (x vectorWords) fresh() vector      { return x.register() }
func (vectorWords) hold(a vector) vector { return a }

func (x vectorWords) into(instruction func(...operand.Op), operands ...operand.Op) vector {
	out := x.fresh()
	instruction(append(operands, out)...)
	return out
}

func (x vectorWords) add(a, b vector) vector { return x.into(x.VPADDD, a, b) }

type avx512Words struct {
	vectorWords
	window [16]vector
}

func (x *avx512Words) logic(table uint8, a, b, c vector) vector {
	out := x.into(x.VMOVDQA64, a)
	x.VPTERNLOGD(operand.U8(table), c, b, out)
	return out
}

func (x *avx512Words) addConstant(a vector, k uint32) vector {
	return x.into(x.VPADDD_BCST, x.constant(uint64(k)), a)
}
func (x *avx512Words) xor(a, b vector) vector           { return x.into(x.VPXORD, a, b) }
func (x *avx512Words) xor3(a, b, c vector) vector       { return x.logic(0x96, a, b, c) }
func (x *avx512Words) majority(a, b, c vector) vector   { return x.logic(0xe8, a, b, c) }
func (x *avx512Words) choose(a, b, c vector) vector     { return x.logic(0xca, a, b, c) }
func (x *avx512Words) rotate(a vector, left int) vector { return x.into(x.VPROLD, operand.U8(left), a) }
func (x *avx512Words) recall(j int) vector              { return x.window[j%16] }
func (x *avx512Words) remember(j int, a vector)         { x.window[j%16] = a }
func (x *avx512Words) wipe()                            {}
func (x *avx512Words) insert(v vector, part int, from operand.Mem) {
	if part == 0 {
		x.VBROADCASTI32X4(from, v)
	} else {
		x.VINSERTI32X4(operand.U8(part), from, v, v)
	}
}

// avx2Words has too few registers for the expanded message, and keeps it on the stack.
type avx2Words struct {
	vectorWords
	window *operand.Mem
}

func (x *avx2Words) slot(j int) operand.Mem {
	if x.window == nil {
		x.window = new(x.alignedFrame(16*32, x.GP64()))
	}
	return x.window.Offset(j % 16 * 32)
}

func (x *avx2Words) and(a, b vector) vector { return x.into(x.VANDPS, a, b) }
func (x *avx2Words) xor(a, b vector) vector { return x.into(x.VXORPS, a, b) }

func (x *avx2Words) addConstant(a vector, k uint32) vector {
	return x.add(a, x.into(x.VPBROADCASTD, x.constant(uint64(k))))
}
func (x *avx2Words) xor3(a, b, c vector) vector     { return x.xor(x.xor(b, c), a) }
func (x *avx2Words) majority(a, b, c vector) vector { return x.xor(x.and(b, c), x.and(a, x.xor(b, c))) }
func (x *avx2Words) choose(a, b, c vector) vector   { return x.xor(x.and(a, x.xor(b, c)), c) }
func (x *avx2Words) rotate(a vector, left int) vector {
	return x.xor(x.into(x.VPSLLD, operand.U8(left), a), x.into(x.VPSRLD, operand.U8(32-left), a))
}
func (x *avx2Words) recall(j int) vector      { return x.into(x.VMOVUPS, x.slot(j)) }
func (x *avx2Words) remember(j int, a vector) { x.VMOVDQU(a, x.slot(j)) }
func (x *avx2Words) insert(v vector, part int, from operand.Mem) {
	if part == 0 {
		x.VBROADCASTI128(from, v)
	} else {
		x.VINSERTI128(operand.U8(part), from, v, v)
	}
}

func (x *avx2Words) wipe() {
	zero := x.into(x.VPBROADCASTD, x.constant(0))
	for j := range 16 {
		x.remember(j, zero)
	}
}
