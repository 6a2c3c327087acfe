package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const rounds = 32

// A state is the four words of one block in each 32-bit lane. The words stay big-endian, so a
// rotation to the left by whole bytes is one to the right here.
type state [4]vector

// A core holds the constants of the round function.
type core struct {
	newVector            func() vector
	same, middle, far    vector
	intoField, fromField vector
}

func newCore(newVector func() vector) *core {
	constant := func(m uint64) vector { return broadcast(newVector, m) }
	return &core{
		newVector, constant(roundMatrix(0)), constant(roundMatrix(1)), constant(roundMatrix(3)),
		constant(uint64(intoField)), constant(uint64(intoField.inverse())),
	}
}

// terms returns four values whose sum is the round function of t. The first is ready soonest.
func (c *core) terms(t vector) (same, one, two, three vector) {
	same, one, two, three = c.newVector(), c.newVector(), c.newVector(), c.newVector()
	build.VGF2P8AFFINEINVQB(operand.U8(0), c.middle, t, one)
	build.VGF2P8AFFINEINVQB(operand.U8(0), c.far, t, three)
	build.VGF2P8AFFINEINVQB(operand.U8(roundConstant), c.same, t, same)
	build.VPRORD(operand.U8(16), one, two)
	build.VPRORD(operand.U8(8), one, one)
	build.VPRORD(operand.U8(24), three, three)
	return same, one, two, three
}

// keyed returns a^b^c^key, or a^b^key without c.
func (c *core) keyed(key operand.Mem, words ...vector) vector {
	t := c.newVector()
	build.VPXORD_BCST(key, words[0], t)
	if len(words) == 2 {
		build.VPXORD(words[1], t, t)
	} else {
		xor3(t, words[1], words[2])
	}
	return t
}

// addRound adds the round function of t to a word, in the fewest instructions.
func (c *core) addRound(word, t vector) {
	same, one, two, three := c.terms(t)
	xor3(word, same, one)
	xor3(word, two, three)
}

// eachRound loops over the rounds, four at a time. The pointers move on by a word for each.
func eachRound(round func(i int), words ...operand.Mem) {
	left := build.GP64()
	build.MOVQ(operand.U32(4*rounds), left)
	while("rounds", left, 1, 16, func() {
		for i := range 4 {
			round(i)
		}
	}, words...)
}

// wideRounds runs the rounds on several states at once.
func (c *core) wideRounds(keys operand.Mem, states []state) {
	key := operand.Mem{Base: build.GP64()}
	build.MOVQ(keys.Base, key.Base)
	eachRound(func(i int) {
		for _, x := range states {
			c.addRound(x[i], c.keyed(key.Offset(4*i), x[(i+1)%4], x[(i+2)%4], x[(i+3)%4]))
		}
	}, key)
}

// narrowRounds runs the rounds on one state, with the shortest chain of dependent instructions:
// the next round's input comes straight from the terms, and the new word from that.
func (c *core) narrowRounds(keys operand.Mem, x state) {
	t := c.keyed(keys, x[1], x[2], x[3])
	for i := range rounds {
		// After the last round any key will do, since it cancels.
		rest := c.keyed(keys.Offset(4*((i+1)%rounds)), x[(i+2)%4], x[(i+3)%4])
		build.VPXORD(rest, x[i%4], x[i%4])
		same, one, two, three := c.terms(t)
		build.VPXORD(x[i%4], same, same)
		xor3(one, two, three)
		build.VPXORD(same, one, t)
		build.VPXORD(rest, t, x[i%4])
	}
}

// transpose turns rows of blocks into words, or back.
func (c *core) transpose(rows state) (out state) {
	var pairs state
	for i := range pairs {
		pairs[i], out[i] = c.newVector(), c.newVector()
	}
	build.VPUNPCKLDQ(rows[1], rows[0], pairs[0])
	build.VPUNPCKHDQ(rows[1], rows[0], pairs[1])
	build.VPUNPCKLDQ(rows[3], rows[2], pairs[2])
	build.VPUNPCKHDQ(rows[3], rows[2], pairs[3])
	for i := range 2 {
		build.VPUNPCKLQDQ(pairs[2+i], pairs[i], out[2*i])
		build.VPUNPCKHQDQ(pairs[2+i], pairs[i], out[2*i+1])
	}
	return out
}

func mapBytes(x state, bytewise vector) state {
	for _, v := range x {
		build.VGF2P8AFFINEQB(operand.U8(0), bytewise, v, v)
	}
	return x
}

func (c *core) load(row func(i int, v vector)) state {
	var rows state
	for i := range rows {
		rows[i] = c.newVector()
		row(i, rows[i])
	}
	return mapBytes(c.transpose(rows), c.intoField)
}

func (c *core) store(x state, row func(i int, v vector)) {
	for i, v := range mapBytes(c.transpose(state{x[3], x[2], x[1], x[0]}), c.fromField) {
		row(i, v)
	}
}

func cryptBlocks() {
	build.TEXT("cryptBlocks", build.NOSPLIT, "func(keys *[128]byte, dst, src []byte)")
	build.Doc("cryptBlocks runs the rounds on each block of src: 64 at a time, and the rest 16 at a time.")
	build.Pragma("noescape")
	keys := pointer("keys")
	dst, _ := slice("dst")
	src, length := slice("src")
	c := newCore(build.ZMM)
	while("wide", length, 1024, 1024, func() {
		states := c.loadLanes(src)
		c.wideRounds(keys, states)
		c.storeLanes(states, dst)
	}, dst, src)
	while("narrow", length, 1, 256, func() {
		masks := wordMasks(length)
		x := c.load(func(i int, v vector) { build.VMOVDQU32_Z(src.Offset(64*i), masks[i], v) })
		c.narrowRounds(keys, x)
		c.store(x, func(i int, v vector) { build.VMOVDQU32(v, masks[i], dst.Offset(64*i)) })
	}, dst, src)
	leave()
}

// wordMasks selects the words of four rows that lie within length, which is under 1,024.
func wordMasks(length reg.Register) (masks [4]reg.OpmaskVirtual) {
	words, mask := build.GP64(), build.GP64()
	build.MOVQ(length, words)
	build.SHRQ(operand.U8(2), words)
	build.MOVQ(operand.I32(-1), mask)
	build.BZHIQ(words, mask, mask)
	for i := range masks {
		masks[i] = build.K()
		build.KMOVW(mask.As32(), masks[i])
		build.SHRQ(operand.U8(16), mask)
	}
	return masks
}

// words spreads a block over the first lanes of a state.
func (c *core) words(block operand.Mem) (x state) {
	for i := range x {
		x[i] = c.newVector()
		build.VMOVD(block.Offset(4*i), x[i])
		build.VGF2P8AFFINEQB(operand.U8(0), c.intoField, x[i], x[i])
	}
	return x
}

func chainBlocks() {
	build.TEXT("chainBlocks", build.NOSPLIT, "func(keys *[128]byte, iv *[16]byte, dst, src []byte)")
	build.Doc("chainBlocks encrypts in CBC mode. It leaves iv as it was.")
	build.Pragma("noescape")
	keys, iv := pointer("keys"), pointer("iv")
	dst, _ := slice("dst")
	src, length := slice("src")
	c := newCore(build.XMM)
	chain := c.words(iv)
	while("block", length, 16, 16, func() {
		x := c.words(src)
		for i := range x {
			build.VPXORD(chain[i], x[i], x[i])
		}
		c.narrowRounds(keys, x)
		for i := range x {
			build.VMOVDQA32(x[3-i], chain[i])
			build.VGF2P8AFFINEQB(operand.U8(0), c.fromField, x[3-i], x[3-i])
			build.VMOVD(x[3-i], dst.Offset(4*i))
		}
	}, dst, src)
	leave()
}
