// Command montgomery writes the arithmetic of package weierstrass for processors with ADX. Its modulus is an
// argument, so one function serves all primes of a width.
package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func main() {
	build.ConstraintExpr("amd64,!purego")
	for _, limbs := range []int{4, 5, 6, 8, 9} {
		add(limbs)
		sub(limbs)
		mul(limbs)
	}
	mulMersenne()
	build.Generate()
}

// A number is limbs in registers, lowest first.
type number []reg.GPVirtual

func begin(name string, limbs int, doc string) {
	name = fmt.Sprint(name, limbs)
	build.TEXT(name, build.NOSPLIT, "func(z, x, y, p *uint64)")
	build.Doc(name + " " + doc)
	build.Pragma("noescape")
}

// argument loads a pointer anew, since the widest product leaves a register for only one.
func argument(name string) operand.Mem {
	return operand.Mem{Base: build.Load(build.Param(name), build.GP64())}
}

func zeros(limbs int) (n number) {
	for i := range limbs {
		n = append(n, build.GP64())
		build.XORQ(n[i], n[i])
	}
	return n
}

func load(name string, limbs int) (n number) {
	for i, from := 0, argument(name); i < limbs; i++ {
		n = append(n, build.GP64())
		build.MOVQ(from.Offset(8*i), n[i])
	}
	return n
}

// chain applies first to the lowest limb and one in memory, and rest to the others.
func (n number) chain(first, rest func(from, to operand.Op), from operand.Mem) {
	for i, limb := range n {
		first(from.Offset(8*i), limb)
		first = rest
	}
}

func (n number) store(to operand.Mem) {
	for i, limb := range n {
		build.MOVQ(limb, to.Offset(8*i))
	}
}

// finish sets z to n, or to n changed by p, as the flags decide after settle.
func (n number) finish(first, rest func(from, to operand.Op), settle func(), keep func(from, to operand.Op)) {
	z := argument("z")
	n.store(z)
	n.chain(first, rest, argument("p"))
	settle()
	n.chain(keep, keep, z)
	n.store(z)
	build.RET()
}

// reduce finishes with a number below 2p, whose highest bit is top.
func (n number) reduce(top reg.GPVirtual) {
	n.finish(build.SUBQ, build.SBBQ, func() { build.SBBQ(operand.U8(0), top) }, build.CMOVQCS)
}

func add(limbs int) {
	begin("add", limbs, "sets z to x + y mod p.")
	sum, top := load("x", limbs), zeros(1)[0]
	sum.chain(build.ADDQ, build.ADCQ, argument("y"))
	build.ADCQ(top, top)
	sum.reduce(top)
}

func sub(limbs int) {
	begin("sub", limbs, "sets z to x - y mod p.")
	difference, borrow := load("x", limbs), zeros(1)[0]
	difference.chain(build.SUBQ, build.SBBQ, argument("y"))
	build.ADCQ(borrow, borrow)
	difference.finish(build.ADDQ, build.ADCQ, func() { build.TESTQ(borrow, borrow) }, build.CMOVQEQ)
}

// addRow adds RDX times an argument, which has two limbs fewer, in two chains of carries.
func (n number) addRow(name string) {
	row, low, high, limbs := argument(name), build.GP64(), build.GP64(), len(n)-2
	build.XORQ(low, low)
	for j := range limbs {
		build.MULXQ(row.Offset(8*j), low, high)
		build.ADCXQ(low, n[j])
		build.ADOXQ(high, n[j+1])
	}
	build.MOVQ(operand.U32(0), low)
	build.ADCXQ(low, n[limbs])
	build.ADCXQ(low, n[limbs+1])
	build.ADOXQ(low, n[limbs+1])
}

// montgomery adds a row of the product at a time, and has cancel add the multiple of p that makes its lowest limb 0.
func montgomery(limbs int, cancel func(t number)) {
	t := zeros(limbs + 2)
	for i := range limbs {
		build.MOVQ(argument("y").Offset(8*i), reg.RDX)
		t.addRow("x")
		cancel(t)
		t = append(t[1:], t[0])
	}
	t[:limbs].reduce(t[limbs])
}

func mul(limbs int) {
	begin("mul", limbs, "sets z to x·y/R mod p. Behind the limbs of p lies -1/p mod 2^64.")
	montgomery(limbs, func(t number) {
		build.MOVQ(t[0], reg.RDX)
		build.IMULQ(argument("p").Offset(8*limbs), reg.RDX)
		t.addRow("p")
	})
}

// mulMersenne serves P-521, where that multiple of p is the lowest limb times 2^521, less the limb itself.
func mulMersenne() {
	const limbs, topBits = 9, 9
	begin("mulMersenne", limbs, "is mul9 for p = 2^521 - 1.")
	montgomery(limbs, func(t number) {
		build.MOVQ(t[0], reg.RDX)
		build.SHLQ(operand.U8(topBits), t[0])
		build.SHRQ(operand.U8(64-topBits), reg.RDX)
		build.ADDQ(t[0], t[limbs-1])
		build.ADCQ(reg.RDX, t[limbs]) // the sum is far below 2^640
		build.XORQ(t[0], t[0])
	})
}
