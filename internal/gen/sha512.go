package main

import (
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// rootFractions returns the first 64 bits of the fractions of roots of the first primes, which are
// the constants of SHA-512 (FIPS 180-4, 4.2.3 and 5.3.5).
func rootFractions(degree int64, count int) (words []uint64) {
	for n := int64(2); len(words) < count; n++ {
		if !big.NewInt(n).ProbablyPrime(0) {
			continue
		}
		root, scaled := new(big.Int), new(big.Int).Lsh(big.NewInt(n), uint(64*degree))
		for bit := 68; bit >= 0; bit-- {
			if root.SetBit(root, bit, 1); new(big.Int).Exp(root, big.NewInt(degree), nil).Cmp(scaled) > 0 {
				root.SetBit(root, bit, 0)
			}
		}
		words = append(words, root.Mod(root, powerOfTwo(64)).Uint64())
	}
	return words
}

func emitSHA512() {
	start, rounds := rootFractions(2, 8), rootFractions(3, 80)
	table := func(name string, words []uint64) string {
		var b strings.Builder
		for line := range slices.Chunk(words, 4) {
			fmt.Fprintf(&b, "    0x%016x, 0x%016x, 0x%016x, 0x%016x,\n", line[0], line[1], line[2], line[3])
		}
		return fmt.Sprintf("\nGLOBAL u64 %s[] = {\n%s};\n", name, &b)
	}
	writeFile("gpu/kernels/sha512_gen.cuh", generated+"#pragma once\n\n#include \"platform.cuh\"\n"+table("SHA512_START", start)+table("SHA512_ROUNDS", rounds))
	const path = "mechanisms/eddsa/edwards/sha512_gen"
	writeGo(path+".go", fmt.Sprintf("var hashStart = %#v\n", [8]uint64(start)))
	a := newAssembly(path)
	emitSHA512Lanes(a, rounds)
	a.write()
}

// emitSHA512Lanes emits the compression (FIPS 180-4, 6.4.2) of a block in each of eight lanes, for AVX-512.
func emitSHA512Lanes(a *assembly, rounds []uint64) {
	const xor3, choose, majority = operand.U8(0x96), operand.U8(0xca), operand.U8(0xe8)
	a.begin("compressLanes", "state *[8][8]uint64, block *[16][8]uint64")
	state, block, constants, left := operand.Mem{Base: reg.RDI}, operand.Mem{Base: reg.RSI}, operand.Mem{Base: reg.RDX}, reg.RCX
	v, w, t := vectors[:8], vectors[8:24], vectors[24:]
	// addSigma adds three rotations of x, of which the last may be a shift.
	addSigma := func(sum, x reg.Register, first, second, third operand.U8, last func(...operand.Op)) {
		a.avo.VPRORQ(first, x, t[0])
		a.avo.VPRORQ(second, x, t[1])
		last(third, x, t[2])
		a.avo.VPTERNLOGQ(xor3, t[2], t[1], t[0])
		a.avo.VPADDQ(t[0], sum, sum)
	}
	addLogic := func(sum reg.Register, table operand.U8, x, y, z reg.Register) {
		a.avo.VMOVDQA64(x, t[0])
		a.avo.VPTERNLOGQ(table, z, y, t[0])
		a.avo.VPADDQ(t[0], sum, sum)
	}
	a.avo.Load(a.avo.Param("state"), state.Base)
	a.avo.Load(a.avo.Param("block"), block.Base)
	a.avo.LEAQ(a.constant(rounds...), constants.Base)
	a.avo.MOVQ(operand.U32(len(rounds)/len(w)), left)
	for i, r := range v {
		a.avo.VMOVDQU64(state.Offset(i*vectorSize), r)
	}
	for i, r := range w {
		a.avo.VMOVDQU64(block.Offset(i*vectorSize), r)
	}
	a.avo.Label("rounds")
	for j := range w {
		at := func(i int) reg.Register { return v[(i-j)&7] }
		a.avo.VPADDQ_BCST(constants.Offset(8*j), at(7), at(7))
		a.avo.VPADDQ(w[j], at(7), at(7))
		addLogic(at(7), choose, at(4), at(5), at(6))
		addSigma(at(7), at(4), 14, 18, 41, a.avo.VPRORQ)
		a.avo.VPADDQ(at(7), at(3), at(3))
		addLogic(at(7), majority, at(0), at(1), at(2))
		addSigma(at(7), at(0), 28, 34, 39, a.avo.VPRORQ)
		addSigma(w[j], w[(j+1)%16], 1, 8, 7, a.avo.VPSRLQ)
		a.avo.VPADDQ(w[(j+9)%16], w[j], w[j])
		addSigma(w[j], w[(j+14)%16], 19, 61, 6, a.avo.VPSRLQ)
	}
	a.avo.ADDQ(operand.U32(8*len(w)), constants.Base)
	a.avo.DECQ(left)
	a.avo.JNZ(operand.LabelRef("rounds"))
	for i, r := range v {
		a.avo.VPADDQ(state.Offset(i*vectorSize), r, r)
		a.avo.VMOVDQU64(r, state.Offset(i*vectorSize))
	}
	a.end()
}
