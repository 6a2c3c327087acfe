// Package isa says which of the processor's instructions the arithmetic may use.
//
// GODEBUG=cpu.avx512f=off and its like take them away, as they do for Go's own packages.
package isa

import "golang.org/x/sys/cpu"

// A Path is a set of instructions. Each includes those before it.
type Path int

// The paths. The AVX2 path has scalar multiplication with ADX too.
const (
	PortablePath Path = iota
	AVX2Path
	AVX512Path
	IFMAPath
)

func (p Path) String() string { return [...]string{"portable", "AVX2", "AVX-512", "IFMA"}[p] }

// What the current path allows.
var ADX, AVX2, AVX512, IFMA bool

func init() { Force(Best()) }

// Best returns the fastest path that this processor has.
func Best() Path {
	x := &cpu.X86
	switch {
	case !x.HasAVX2 || !x.HasADX || !x.HasBMI2:
		return PortablePath
	case !x.HasAVX512F || !x.HasAVX512BW || !x.HasAVX512DQ || !x.HasAVX512VL:
		return AVX2Path
	case !x.HasAVX512IFMA:
		return AVX512Path
	}
	return IFMAPath
}

// Force switches to a path no better than Best. It is for tests: no arithmetic may be running.
func Force(p Path) {
	ADX, AVX2, AVX512, IFMA = p >= AVX2Path, p >= AVX2Path, p >= AVX512Path, p >= IFMAPath
}

// Each runs a subtest or a sub-benchmark on each path that this processor has.
func Each[T interface{ Run(string, func(T)) bool }](t T, test func(T)) {
	defer Force(Best())
	for p := range Best() + 1 {
		Force(p)
		t.Run(p.String(), test)
	}
}
