package gputest

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/batch"
)

// Trace is Use for a test that calls Addresses.
func Trace(t testing.TB, programs ...string) {
	t.Helper()
	if OnCard() {
		t.Skip("only the emulated worker records addresses")
	}
	for _, program := range programs {
		programs = append(programs, program+"-traced")
	}
	Use(t, programs...)
}

// Addresses runs a job of one item, and returns a hash of all addresses that its kernel read and
// wrote, in order (gpu/kernels/trace.cuh).
func Addresses(t testing.TB, job *gpu.Job) uint64 {
	t.Helper()
	traced, trace := *job, batch.Blank(1, 8)
	traced.Kernel = &gpu.Kernel{Program: untested(job.Kernel.Program.Name + "-traced"), Name: job.Kernel.Name, WarpTiles: job.Kernel.WarpTiles}
	traced.Out = append(slices.Concat(job.Out, make([]batch.Column, 3-len(job.Out))), trace)
	traced.Expect = func(x *gpu.Sample) {
		x.Out = x.Out[:len(job.Out)]
		job.Expect(x)
	}
	Run(t, &traced)
	hash := binary.LittleEndian.Uint64(trace.Data)
	if hash == 0 {
		t.Fatalf("kernel %s left no trace", job.Kernel.Name)
	}
	return hash
}
