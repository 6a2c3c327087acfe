package main

import (
	"math/big"
	"strings"
)

const (
	// chainWindow bounds the odd powers that a chain keeps, each of which costs a GPU 8 registers.
	chainWindow = 3
	// A run of ones is taken in pieces of at most longestRun, and one shorter than shortestRun is
	// left to the window.
	shortestRun, longestRun = 8, 32
)

// Pow returns a^e by an addition chain that suits the long runs of ones in our moduli.
func (a Fe) Pow(e *big.Int) Fe {
	powers := powers{"1": a}
	var result Fe
	for rest, shift := e.Text(2), 0; ; shift = 0 {
		trimmed := strings.TrimLeft(rest, "0")
		shift += len(rest) - len(trimmed)
		if trimmed == "" {
			return result.SqrN(shift)
		}
		digit := leadingDigit(trimmed)
		rest = trimmed[len(digit):]
		if result.v == nil {
			result = powers.of(digit)
		} else {
			result = result.SqrN(shift + len(digit)).Mul(powers.of(digit))
		}
	}
}

// leadingDigit cuts an odd number off the front of bits: a run of ones whose length is a power of
// two, or a window.
func leadingDigit(bits string) string {
	ones := len(bits) - len(strings.TrimLeft(bits, "1"))
	for run := longestRun; run >= shortestRun; run /= 2 {
		if ones >= run {
			return bits[:run]
		}
	}
	return strings.TrimRight(bits[:min(chainWindow, len(bits))], "0")
}

// powers remembers a^digit, by the digit in binary.
type powers map[string]Fe

func (p powers) of(digit string) Fe {
	if _, known := p[digit]; !known {
		high := strings.TrimRight(digit[:(len(digit)+1)/2], "0")
		low := digit[len(high):]
		p[digit] = p.of(high).SqrN(len(low)).Mul(p.of(strings.TrimLeft(low, "0")))
	}
	return p[digit]
}
