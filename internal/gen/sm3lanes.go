package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A vector has a word of each message. It is a register, or memory until hold has loaded it.
type vector = operand.Op

// vectorLogic is an instruction set. Only the last operand of add and xor may be memory, and the
// first and last of xor3.
type vectorLogic interface {
	wordLogic[vector]
	base() *vectorWords
	// insert loads 16 bytes into a part of v. Part 0 comes first, and may fill the others.
	insert(v vector, part int, from operand.Mem)
}

// laneWords are the lanes of one vector, with their expanded message.
type laneWords interface {
	words[vector]
	vectorLogic
	// wipe clears what the function left on the stack.
	wipe()
}

// sm3Lanes is the room in the state, whose word i of lane l is state[i][l].
const sm3Lanes = 32

// emitSM3Lanes emits a function that takes each lane through as many blocks, from its own pointer,
// and prefetches what lies so many bytes ahead.
// A round waits for the one before, so a second set of lanes fills the processor's idle time.
func emitSM3Lanes(a *assembly, name string, sets ...laneWords) {
	a.begin(name, "state *[16][32]uint32, data *[32]*byte, blocks, ahead int")
	state, data, blocks, offset := a.pointer("state"), a.argument("data"), a.argument("blocks"), a.avo.GP64()
	ahead := a.argument("ahead")
	word := func(set, i int) operand.Mem { return state.Offset(4*sm3Lanes*i + set*vectorSize) }
	// The rows after the state's are scratch.
	slot := func(set, i int) operand.Mem { return word(set, 8+i) }
	constants, base := a.avo.GP64(), sets[0].base()
	base.constants = operand.Mem{Base: constants}
	a.avo.XORQ(offset, offset)
	a.avo.Label("block")
	a.avo.LEAQ(sm3Constants(a), constants)
	for set, x := range sets {
		loadBlocks(a, x, operand.Mem{Base: data, Disp: set * 16 * 8}, offset, ahead)
	}
	v := make([][8]vector, len(sets))
	each := func(do func(x laneWords, set, i int)) {
		for set, x := range sets {
			for i := range v[set] {
				do(x, set, i)
			}
		}
	}
	rounds := func(from, to int) {
		for j := from; j < to; j++ {
			for set, x := range sets {
				v[set] = sm3Round(x, v[set], j)
			}
		}
	}
	each(func(x laneWords, set, i int) { v[set][i] = x.hold(word(set, i)) })
	if len(sets) == 1 {
		rounds(0, sm3Rounds)
	} else {
		// Unrolled, two sets would outgrow the instruction cache. The last 48 rounds become a loop.
		left := a.avo.GP64()
		save := func(_ laneWords, set, i int) { a.avo.VMOVUPS(v[set][i], slot(set, i)) }
		rounds(0, 16)
		each(save)
		a.avo.MOVQ(operand.U32(sm3Rounds/16-1), left)
		a.avo.Label("rounds")
		each(func(x laneWords, set, i int) { v[set][i] = x.hold(slot(set, i)) })
		rounds(16, 32)
		each(save)
		a.avo.ADDQ(operand.U8(4*16), constants)
		a.avo.DECQ(left)
		a.avo.JNZ(operand.LabelRef("rounds"))
	}
	each(func(x laneWords, set, i int) { a.avo.VMOVUPS(x.xor(v[set][i], word(set, i)), word(set, i)) })
	a.avo.ADDQ(operand.U8(64), offset)
	a.avo.ADDQ(operand.U8(64), ahead)
	a.avo.DECQ(blocks)
	a.avo.JNZ(operand.LabelRef("block"))
	for _, x := range sets {
		x.wipe()
	}
	a.end()
}

func sm3Constants(a *assembly) operand.Mem {
	var pairs []uint64
	for j := 0; j < sm3Rounds; j += 2 {
		pairs = append(pairs, uint64(sm3Constant(j))|uint64(sm3Constant(j+1))<<32)
	}
	return a.constant(pairs...)
}

// loadBlocks transposes a block of each lane into 16 big-endian words, four at a time. The loads
// themselves do the part of that which crosses 128-bit boundaries.
func loadBlocks(a *assembly, x laneWords, data operand.Mem, offset, ahead reg.Register) {
	// As many quarters of a block are read together as there are registers for.
	parts := int(x.base().register().Size()) / 16
	var quarters [4][4]reg.VecVirtual
	for quarter := range quarters {
		for lane := 0; quarter%parts == 0 && lane < 4*parts; lane++ {
			block := operand.Mem{Base: a.avo.GP64(), Index: offset, Scale: 1}
			a.avo.MOVQ(data.Offset(8*lane), block.Base)
			for q := quarter; q < quarter+parts; q++ {
				if lane < 4 {
					quarters[q][lane] = x.base().register()
				}
				x.insert(quarters[q][lane%4], lane/4, block.Offset(16*q))
			}
			if quarter == 0 {
				a.avo.PREFETCHT0(operand.Mem{Base: block.Base, Index: ahead, Scale: 1})
			}
		}
		x.base().transpose(quarters[quarter], func(i int, word vector) { x.remember(4*quarter+i, word) })
	}
}

// transpose turns four rows into columns within each 128 bits, and reverses the bytes of each word.
func (x *vectorWords) transpose(rows [4]reg.VecVirtual, column func(i int, v vector)) {
	const low, high = 0x0405060700010203, 0x0c0d0e0f08090a0b
	swap := x.constant(low, high, low, high, low, high, low, high)
	for half, pair := range []func(...operand.Op){x.avo.VPUNPCKLDQ, x.avo.VPUNPCKHDQ} {
		first, second := x.into(pair, rows[1], rows[0]), x.into(pair, rows[3], rows[2])
		for i, join := range []func(...operand.Op){x.avo.VPUNPCKLQDQ, x.avo.VPUNPCKHQDQ} {
			column(2*half+i, x.into(x.avo.VPSHUFB, swap, x.into(join, second, first)))
		}
	}
}

// emitSM3Digests emits a function that writes the digests of eight lanes, stride bytes apart.
func emitSM3Digests(x *vectorWords) {
	x.begin("writeDigests", "out *byte, stride int, firstLane *uint32")
	out, stride, state := x.argument("out"), x.argument("stride"), x.pointer("firstLane")
	for half := range 2 {
		var rows [4]reg.VecVirtual
		for i := range rows {
			rows[i] = x.register()
			x.avo.VMOVDQU(state.Offset(4*sm3Lanes*(4*half+i)), rows[i])
		}
		at := x.avo.GP64()
		x.avo.LEAQ(operand.Mem{Base: out, Disp: 16 * half}, at)
		x.transpose(rows, func(_ int, v vector) {
			x.avo.VEXTRACTI128(operand.U8(0), v, operand.Mem{Base: at})
			x.avo.VEXTRACTI128(operand.U8(1), v, operand.Mem{Base: at, Index: stride, Scale: 4})
			x.avo.ADDQ(stride, at)
		})
	}
	x.end()
}

// A registerWindow keeps the expanded message in registers.
type registerWindow struct {
	vectorLogic
	window [16]vector
}

func (x *registerWindow) recall(j int) vector      { return x.window[j%16] }
func (x *registerWindow) remember(j int, a vector) { x.window[j%16] = a }
func (x *registerWindow) wipe()                    {}

// A stackWindow is for when the registers are too few.
type stackWindow struct {
	vectorLogic
	window *operand.Mem
}

func (x *stackWindow) recall(j int) vector {
	b := x.base()
	size := int(b.register().Size())
	if x.window == nil {
		x.window = new(b.alignedFrame(16*size, b.avo.GP64()))
	}
	return x.window.Offset(j % 16 * size)
}

func (x *stackWindow) remember(j int, a vector) { x.base().avo.VMOVUPS(a, x.recall(j)) }

func (x *stackWindow) wipe() {
	b := x.base()
	zero := b.into(b.avo.VPBROADCASTD, b.constant(0))
	for j := range 16 {
		x.remember(j, zero)
	}
}

// vectorWords is what AVX2 and AVX-512 have in common.
type vectorWords struct {
	*assembly
	register  func() reg.VecVirtual
	constants operand.Mem // of the rounds
}

func (x *vectorWords) base() *vectorWords { return x }

func (x *vectorWords) into(instruction func(...operand.Op), operands ...operand.Op) vector {
	out := x.register()
	instruction(append(operands, out)...)
	return out
}

func (x *vectorWords) hold(a vector) vector {
	if operand.IsMem(a) {
		return x.into(x.avo.VMOVUPS, a)
	}
	return a
}

func (x *vectorWords) add(a, b vector) vector { return x.into(x.avo.VPADDD, b, a) }

type avx512Words struct{ *vectorWords }

func (x avx512Words) logic(table uint8, a, b, c vector) vector {
	out := x.into(x.avo.VMOVDQA64, a)
	x.avo.VPTERNLOGD(operand.U8(table), c, b, out)
	return out
}

func (x avx512Words) addConstant(a vector, j int) vector {
	return x.into(x.avo.VPADDD_BCST, x.constants.Offset(4*j), a)
}
func (x avx512Words) xor(a, b vector) vector         { return x.into(x.avo.VPXORD, b, a) }
func (x avx512Words) xor3(a, b, c vector) vector     { return x.logic(0x96, a, b, c) }
func (x avx512Words) majority(a, b, c vector) vector { return x.logic(0xe8, a, b, c) }
func (x avx512Words) choose(a, b, c vector) vector   { return x.logic(0xca, a, b, c) }
func (x avx512Words) rotate(a vector, left int) vector {
	return x.into(x.avo.VPROLD, operand.U8(left), a)
}
func (x avx512Words) insert(v vector, part int, from operand.Mem) {
	if part == 0 {
		x.avo.VBROADCASTI32X4(from, v)
	} else {
		x.avo.VINSERTI32X4(operand.U8(part), from, v, v)
	}
}

type avx2Words struct{ *vectorWords }

func (x avx2Words) and(a, b vector) vector { return x.into(x.avo.VANDPS, b, a) }
func (x avx2Words) xor(a, b vector) vector { return x.into(x.avo.VXORPS, b, a) }

func (x avx2Words) addConstant(a vector, j int) vector {
	return x.add(a, x.into(x.avo.VPBROADCASTD, x.constants.Offset(4*j)))
}
func (x avx2Words) xor3(a, b, c vector) vector     { return x.xor(x.xor(b, c), a) }
func (x avx2Words) majority(a, b, c vector) vector { return x.xor(x.and(b, c), x.and(a, x.xor(b, c))) }
func (x avx2Words) choose(a, b, c vector) vector   { return x.xor(x.and(a, x.xor(b, c)), c) }
func (x avx2Words) rotate(a vector, left int) vector {
	a = x.hold(a)
	return x.xor(x.into(x.avo.VPSLLD, operand.U8(left), a), x.into(x.avo.VPSRLD, operand.U8(32-left), a))
}
func (x avx2Words) insert(v vector, part int, from operand.Mem) {
	if part == 0 {
		x.avo.VBROADCASTI128(from, v)
	} else {
		x.avo.VINSERTI128(operand.U8(part), from, v, v)
	}
}
