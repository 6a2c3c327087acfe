package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

type keyTables struct{ byteSwap, fk, ck operand.Mem }

func newKeyTables() keyTables {
	var constants [rounds]uint32
	for j := range 4 * rounds {
		constants[j/4] = constants[j/4]<<8 | uint32(byte(7*j))
	}
	return keyTables{
		table("byteSwap", 0x00010203, 0x04050607, 0x08090a0b, 0x0c0d0e0f),
		table("fk", 0xa3b1bac6, 0x56aa3350, 0x677d9197, 0xb27022dc), table("ck", constants[:]...),
	}
}

// An expander follows GB/T 32907, 7.3, on words in the processor's order.
type expander struct {
	core
	fk                    operand.Mem
	byteSwap, into, outOf vector
}

func newExpander(newVector func() vector, tables keyTables) *expander {
	e := &expander{core{newVector: newVector}, tables.fk, newVector(), broadcast(newVector, uint64(intoField)), broadcast(newVector, uint64(outOfField))}
	build.VBROADCASTI32X4(tables.byteSwap, e.byteSwap.AsZ())
	return e
}

func (e *expander) start(k state) {
	for i := range k {
		build.VPSHUFB(e.byteSwap, k[i], k[i])
		build.VPXORD_BCST(e.fk.Offset(4*i), k[i], k[i])
	}
}

// round returns the next round key, in the form that the rounds add to the state.
func (e *expander) round(k state, i int, constant operand.Mem) vector {
	t, rotated := e.keyed(constant, k[(i+1)%4], k[(i+2)%4], k[(i+3)%4]), e.newVector()
	build.VGF2P8AFFINEQB(operand.U8(intoConstant), e.into, t, t)
	build.VGF2P8AFFINEINVQB(operand.U8(outConstant), e.outOf, t, t)
	build.VPROLD(operand.U8(13), t, rotated)
	xor3(k[i%4], t, rotated)
	build.VPROLD(operand.U8(23), t, rotated)
	build.VPXORD(rotated, k[i%4], k[i%4])

	build.VPSHUFB(e.byteSwap, k[i%4], t)
	build.VGF2P8AFFINEQB(operand.U8(intoConstant), e.into, t, t)
	return t
}

func expandKey(tables keyTables) {
	build.TEXT("expandKey", build.NOSPLIT, "func(encrypt, decrypt *[128]byte, key *[16]byte)")
	build.Doc("expandKey writes the round keys in both orders, in the form that the rounds add to the state.")
	build.Pragma("noescape")
	encrypt, decrypt, key := pointer("encrypt"), pointer("decrypt"), pointer("key")
	e := newExpander(build.XMM, tables)
	var k state
	for i := range k {
		k[i] = build.XMM()
		build.VMOVD(key.Offset(4*i), k[i])
	}
	e.start(k)
	for i := range rounds {
		t := e.round(k, i, tables.ck.Offset(4*i))
		build.VMOVD(t, encrypt.Offset(4*i))
		build.VMOVD(t, decrypt.Offset(4*(rounds-1-i)))
	}
	leave()
}
