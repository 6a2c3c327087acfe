package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// A product is a sum of 256-bit products that is not yet reduced, one in each 128-bit lane.
type product struct {
	low, middle, high vector
}

func newProduct() *product {
	return &product{broadcast(build.ZMM, 0), broadcast(build.ZMM, 0), broadcast(build.ZMM, 0)}
}

func (p *product) multiply(halves uint8, a, b vector) vector {
	v := build.ZMM()
	build.VPCLMULQDQ(operand.U8(halves), b, a, v)
	return v
}

func (p *product) add(a, b vector) {
	build.VPXORD(p.multiply(0x00, a, b), p.low, p.low)
	xor3(p.middle, p.multiply(0x01, a, b), p.multiply(0x10, a, b))
	build.VPXORD(p.multiply(0x11, a, b), p.high, p.high)
}

// reduce divides by x^128 modulo POLYVAL's polynomial, 64 bits at a time (RFC 8452, section 3).
func (p *product) reduce(polynomial vector) vector {
	fold := func(from, into vector) {
		multiple := p.multiply(0x00, from, polynomial)
		build.VPSHUFD(operand.U8(0x4e), from, from)
		xor3(into, from, multiple)
	}
	fold(p.low, p.middle)
	fold(p.middle, p.high)
	return p.high
}

// ghashBlocks computes GHASH as POLYVAL over blocks with their bytes reversed (RFC 8452, appendix A).
func ghashBlocks() {
	reversal := table("reversal", 0x0c0d0e0f, 0x08090a0b, 0x04050607, 0x00010203)

	build.TEXT("ghashBlocks", build.NOSPLIT, "func(sum *[16]byte, powers *[256]byte, data []byte)")
	build.Doc("ghashBlocks adds whole blocks to a POLYVAL sum. The powers of its key run from 16 down to 1.")
	build.Pragma("noescape")
	sumAt, powers := pointer("sum"), pointer("powers")
	data, length := slice("data")
	polynomial, reverse, sum := broadcast(build.ZMM, 0xc2<<56), build.ZMM(), build.ZMM()
	build.VBROADCASTI32X4(reversal, reverse)
	build.VMOVDQU32(sumAt, sum.AsX())

	absorb := func(load func(from operand.Mem, i int, to vector)) {
		p := newProduct()
		for i := 3; i >= 0; i-- {
			blocks, power := build.ZMM(), build.ZMM()
			load(data, i, blocks)
			load(powers, i, power)
			build.VPSHUFB(reverse, blocks, blocks)
			if i == 0 {
				build.VPXORD(sum, blocks, blocks)
			}
			p.add(blocks, power)
		}
		lanes, upper := p.reduce(polynomial), build.ZMM()
		build.VEXTRACTI64X4(operand.U8(1), lanes, upper.AsY())
		build.VPXORD(upper.AsY(), lanes.AsY(), lanes.AsY())
		build.VEXTRACTI32X4(operand.U8(1), lanes.AsY(), upper.AsX())
		build.VPXORD(upper.AsX(), lanes.AsX(), sum.AsX())
	}
	while("wide", length, 256, 256, func() {
		absorb(func(from operand.Mem, i int, to vector) { build.VMOVDQU32(from.Offset(64*i), to) })
	}, data)
	while("rest", length, 16, 256, func() { // which takes the lowest powers
		masks := wordMasks(length)
		build.ADDQ(operand.I32(256), powers.Base)
		build.SUBQ(length, powers.Base)
		absorb(func(from operand.Mem, i int, to vector) { build.VMOVDQU32_Z(from.Offset(64*i), masks[i], to) })
	})
	build.VMOVDQU32(sum.AsX(), sumAt)
	leave()
}
