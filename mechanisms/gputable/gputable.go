// Package gputable describes the precomputed tables that a kernel fills on the card, from a base
// that it takes as its key.
package gputable

import (
	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/comb"
)

// FillRun is the number of a comb's entries that one thread fills: RUN of gpu/kernels/comb.cuh.
const FillRun = 32

type id struct {
	kernel *gpu.Kernel
	name   any
	size   int
}

// New returns a table that kernel fills with one thread for each run of runSize bytes. The name
// is comparable: a public base's bytes, or the key whose secret is the base.
func New(kernel *gpu.Kernel, name any, base []byte, runSize int, sizes ...int) *gpu.Table {
	table := &gpu.Table{ID: id{kernel, name, sizes[0]}, Sizes: sizes}
	table.Fill = func(run gpu.Runner, size int) error {
		return run(&gpu.Job{Kernel: kernel, Items: size / runSize, Key: base, Tables: []*gpu.Table{table}})
	}
	return table
}

// Combs are those of one group, whose scalars have so many bits.
type Combs struct {
	Kernel          *gpu.Kernel
	Bits, EntrySize int
}

// Of returns the comb of a base. The windows are even, at least 6, and go from the best to the smallest.
func (c *Combs) Of(name any, base []byte, windows ...int) *gpu.Table {
	var sizes []int
	for _, window := range windows {
		sizes = append(sizes, comb.Rows(c.Bits, window)<<(window-1)*c.EntrySize)
	}
	return New(c.Kernel, name, base, FillRun*c.EntrySize, sizes...)
}
