package main

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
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
}
