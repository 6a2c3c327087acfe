package main

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
)

const sm9Package = "mechanisms/sm9/bn"

func emitSM9() {
	shapeSM9Assembly()
	formulas := slices.Concat(
		[]any{fp2Neg, fp2Conj, fp2Norm, fp12Mul, fp12Sqr, fp12Frobenius, cyclotomicSqr}, sm9GroupFormulas,
		[]any{g2Tangent, g2Chord, fp12MulLine, lineValue})
	GoUnit{sm9Package + "/formulas", "", SM9P, formulas, unrolled}.emit()
	// The kernels put the products in Fp4 and Fp12 together themselves, to reduce each sum once.
	CUDAUnit{
		Path: "gpu/kernels/sm9_formulas_gen.cuh", Modulus: SM9P,
		Formulas: slices.Concat(
			[]any{fp2Neg, fp2Norm, fp2AddU, fp4Add, fp4AddV, fp4Dbl, fp12Frobenius}, sm9GroupFormulas, []any{g2Chord, unitLine}),
		Called: []string{"Fp2Mul", "Fp2Sqr", "Fp2Scale"},
	}.emit()
	emitSM9GoConstants()
	emitSM9CUDAConstants()
	emitSM9Team()
}

// commaList prints items between braces.
func commaList[T any](items []T, separator string, print func(T) string) string {
	return "{" + strings.Join(mapped(items, print), ","+separator) + "}"
}

func intList(numbers []int) string {
	return commaList(numbers, " ", func(n int) string { return fmt.Sprint(n) })
}

func emitSM9GoConstants() {
	text := "var millerMoves = [...]uint8" + intList(millerMoves()) + "\n\nconst (\n"
	for move, name := range moveNames {
		text += fmt.Sprintf("move%s = %d\n", name, move)
	}
	for op, name := range exponentOpNames {
		text += fmt.Sprintf("exponent%s = %d\n", name, op)
	}
	text += fmt.Sprintf("exponentRegisters = %d\n)\n\n", exponentRegisters)
	text += "var exponentProgram = [...]struct{ op, to, a, b uint8 }" + commaList(finalExponentiation(), "\n", intList) + "\n"
	for _, l := range sm9Lattices {
		numbers := commaList(l.numbers(), "\n", func(x *big.Int) string { return SM9N.limbList(x, 64) })
		text += fmt.Sprintf("\nvar %s = lattice{%d, %d, []field.Element%s}\n", strings.ToLower(l.name), len(l.basis), l.bits, numbers)
	}
	writeGo(sm9Package+"/constants_gen.go", text)
}

func emitSM9CUDAConstants() {
	text := generated + `#pragma once

#include <stdint.h>

#ifdef __CUDACC__
#define SM9_TABLE __constant__ const
#else
#define SM9_TABLE const
#endif
`
	text += "\nenum { move_" + strings.ToLower(strings.Join(moveNames, ", move_")) + " };\n"
	text += "SM9_TABLE uint8_t miller_moves[] = " + intList(millerMoves()) + ";\n"
	text += "\nenum { exponent_" + strings.ToLower(strings.Join(exponentOpNames, ", exponent_")) + " };\n"
	text += fmt.Sprintf("constexpr int exponent_registers = %d;\n", exponentRegisters)
	text += "SM9_TABLE struct { uint8_t op, to, a, b; } exponent_program[] = " + commaList(finalExponentiation(), "\n  ", intList) + ";\n"
	for _, l := range sm9Lattices {
		name, numbers := strings.ToLower(l.name), commaList(l.numbers(), "\n  ", func(x *big.Int) string { return SM9N.limbList(x, 32) })
		text += fmt.Sprintf("\nconstexpr int %s_parts = %d, %[1]s_bits = %[3]d;\n", name, len(l.basis), l.bits)
		text += fmt.Sprintf("SM9_TABLE uint32_t %s_numbers[][8] = %s;\n", name, numbers)
	}
	writeFile("gpu/kernels/sm9_constants_gen.cuh", text)
}
