package main

import (
	"fmt"
	"log"
	"math"
	"math/big"
	"math/bits"
	"reflect"
	"slices"
	"strings"
)

// This file lays out the rounds of the pairing's formulas for gpu/kernels/sm9_team.cuh, which explains them.

const (
	teamThreads = 16
	// mostWeight bounds the sum of a thread's coefficients, as a Wide of gpu/kernels/sm9_wide.cuh needs.
	mostWeight = 1000
)

// A lineTerms is the value of a line, A + B·w².
type lineTerms struct {
	A Fp4
	B Fp2
}

// A walk is a point of Miller's loop, and the value of the line that led to it.
type walk struct {
	Point Projective[Fp2]
	Value lineTerms
}

func walkAt(step Step, p Affine[Fe]) walk {
	a, b := lineAt(step.Line, p)
	return walk{step.Point, lineTerms{a, b}}
}

var teamRoutines = []struct {
	name string
	body any
}{
	{"mul", fp12Mul},
	{"sqr", fp12Sqr},
	{"cyclotomic", cyclotomicSqr},
	{"frobenius", fp12Frobenius},
	{"add", g2AddMixed},
	{"tangent", func(t Projective[Fp2], p Affine[Fe]) walk { return walkAt(tangentStep(t), p) }},
	{"chord", func(t Projective[Fp2], p Affine[Fe], q Affine[Fp2]) walk { return walkAt(chordStep(t, q), p) }},
	{"unit_line", func(line Fp4, p Affine[Fe]) lineTerms {
		return lineTerms{unitLineAt(line, p), Fp2{A0: Const(big.NewInt(1))}}
	}},
	{"mul_line", func(f Fp12, line lineTerms) Fp12 { return fp12Mul(f, Fp12{C0: line.A, C2: Fp4{B0: line.B}}) }},
}

// A teamLayout numbers the slots that are no parameter's: zero, the constants, and then the sums of a routine.
type teamLayout struct {
	constants    int
	firstSums    []int
	slots        int
	rounds, rows []string
}

// operand returns the bits of a term's first factor.
func (l *teamLayout) operand(a atom) int {
	switch a.kind {
	case atomInput:
		return (a.group+1)<<16 | a.n
	case atomConstant:
		return 1 + a.n
	case atomSum:
		return l.firstSums[a.group] + a.n
	}
	return 0
}

func (l *teamLayout) addRoutine(rounds [][]polynomial) {
	next := 1 + l.constants
	l.firstSums = nil
	for i, sums := range rounds {
		if l.firstSums = append(l.firstSums, next); i < len(rounds)-1 {
			next += len(sums)
			l.addRound(sums, l.firstSums[i])
		} else {
			l.addRound(sums, 0)
		}
	}
	l.slots = max(l.slots, next)
}

func (l *teamLayout) addRound(sums []polynomial, first int) {
	shifts := true
	for _, sum := range sums {
		weight, largest := 0, 0
		for _, coefficient := range sum {
			size := max(coefficient, -coefficient)
			weight, largest, shifts = weight+size, max(largest, size), shifts && bits.OnesCount(uint(size)) == 1
		}
		if weight > mostWeight || largest > math.MaxUint8 || len(sums) > teamThreads {
			log.Fatalf("a team cannot hold %d sums, one of which weighs %d with a coefficient of %d", len(sums), weight, largest)
		}
	}
	firstRow := len(l.rows)
	products := l.addRows(sums, true, shifts)
	l.rounds = append(l.rounds, fmt.Sprintf("{%d, %d, %d, %d, %d, %t}", firstRow, products, l.addRows(sums, false, shifts), len(sums), first, shifts))
}

// addRows writes the terms of one kind, and returns the most that a sum has. The others get zeros.
func (l *teamLayout) addRows(sums []polynomial, products, shifts bool) int {
	for row := 0; ; row++ {
		var terms [teamThreads]uint32
		for thread, sum := range sums {
			if all := sum.terms(products); row < len(all) {
				m, coefficient := all[row], sum[all[row]]
				size := max(coefficient, -coefficient)
				if shifts {
					size = bits.TrailingZeros(uint(size))
				}
				second := l.operand(m.b)
				terms[thread] = uint32(l.operand(m.a)|second&0xff<<8|second>>16<<20|size<<24) | uint32(coefficient)>>31<<7
			}
		}
		if slices.Max(terms[:]) == 0 {
			return row
		}
		l.rows = append(l.rows, commaList(terms[:len(sums)], " ", func(term uint32) string { return fmt.Sprintf("%#x", term) }))
	}
}

func emitSM9Team() {
	var e expander
	var routines [][][]polynomial
	for _, routine := range teamRoutines {
		routines = append(routines, e.expand(trace(routine.name, "", reflect.ValueOf(routine.body))))
	}
	l := teamLayout{constants: len(e.constants)}
	var names []string
	for i, rounds := range routines {
		names = append(names, fmt.Sprintf("routine_%s = %d", teamRoutines[i].name, len(l.rounds)))
		l.addRoutine(rounds)
	}
	asIs := func(text string) string { return text }
	constants := commaList(slices.Insert(e.constants, 0, new(big.Int)), "\n  ", func(x *big.Int) string {
		return "{" + SM9P.limbList(SM9P.shifted(x, SM9P.bits()), 32) + "}"
	})
	writeFile("gpu/kernels/sm9_team_gen.cuh", generated+fmt.Sprintf(`#pragma once

enum { %s };
constexpr u32 TEAM_THREADS = %d, ROUTINE_SLOTS = %d;
SM9_TABLE Round team_rounds[] = %s;
GLOBAL F team_constants[] = %s;
GLOBAL u32 team_terms[%d][TEAM_THREADS] = %s;
`, strings.Join(names, ", "), teamThreads, l.slots, commaList(l.rounds, "\n  ", asIs), constants, len(l.rows)+1, commaList(l.rows, "\n  ", asIs)))
}
