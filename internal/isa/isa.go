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

// Lanes says to compute on eight field elements at once, in any field. Without IFMA, only tests set it:
// the portable lanes are slow, and do not run in constant time. AVX2 has lanes for the curves' fields alone.
var Lanes bool

func init() { force(Best()) }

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

func force(p Path) {
	ADX, AVX2, AVX512, IFMA, Lanes = p >= AVX2Path, p >= AVX2Path, p >= AVX512Path, p >= IFMAPath, p >= IFMAPath
}

// UseLanes gives a test the lanes until it ends, the portable ones if need be, and then says so.
func UseLanes(t interface {
	Log(...any)
	Cleanup(func())
}) {
	if !IFMA {
		t.Log("the lanes run in portable Go, and the IFMA assembly does not run")
		Lanes = true
		t.Cleanup(func() { Lanes = IFMA })
	}
}

// A tester is a *testing.T or a *testing.B.
type tester[T any] interface {
	Run(string, func(T)) bool
	Skipf(string, ...any)
}

// Each runs a subtest or a sub-benchmark on each path, and skips by name those that this processor
// lacks. A test also runs on the portable lanes. No other arithmetic may be running.
func Each[T tester[T]](t T, test func(T)) {
	defer force(Best())
	for p := range IFMAPath + 1 {
		t.Run(p.String(), func(t T) {
			if p > Best() {
				t.Skipf("this processor cannot run the %s assembly", p)
			}
			force(p)
			test(t)
		})
	}
	if _, benchmark := any(t).(interface{ Loop() bool }); !benchmark {
		force(min(Best(), AVX2Path))
		Lanes = true
		t.Run("portable lanes", test)
	}
}
