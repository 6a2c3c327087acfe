package sm9

import (
	"sync/atomic"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/field"
	"github.com/warphsm/warphsm/mechanisms/gputable"
	"github.com/warphsm/warphsm/mechanisms/sm9/bn"
)

var (
	g1Tables = combs("table_g1", bn.G1Size)
	g2Tables = combs("table_g2", bn.G2Size)
	gtTables = combs("table_gt", bn.GTSize)

	interleaveG1 = &gpu.Kernel{Program: program, Name: "interleave_g1"}
	interleaveG2 = &gpu.Kernel{Program: program, Name: "interleave_g2"}
	linesKernel  = &gpu.Kernel{Program: program, Name: "table_lines"}
)

func combs(kernel string, entrySize int) *gputable.Combs {
	return &gputable.Combs{Kernel: &gpu.Kernel{Program: program, Name: kernel}, Bits: 8 * field.Size, EntrySize: entrySize}
}

func windows(wide bool) []int {
	if wide {
		return []int{16, 8}
	}
	return []int{8}
}

// interleaved returns the comb of a generator, which a second kernel orders for a warp that reads all of it.
func interleaved(kind *gputable.Combs, order *gpu.Kernel, generator []byte, window int) *gpu.Table {
	table := kind.Of(order, generator, window)
	fill := table.Fill
	table.Fill = func(run gpu.Runner, size int) error {
		if err := fill(run, size); err != nil {
			return err
		}
		return run(&gpu.Job{Kernel: order, Items: size / kind.EntrySize / gputable.FillRun, Tables: []*gpu.Table{table}})
	}
	return table
}

// linesTable holds the lines of Miller's loop for a point of G2, as two elements of Fp2 each.
func linesTable(name any, point []byte) *gpu.Table {
	const lineSize = 4 * field.Size
	return gputable.New(linesKernel, name, point, lineSize, bn.MillerLines*lineSize)
}

const (
	// A batch gets a table of its signers if it has signersAfter items, and signersEach more for each key.
	signersAfter, signersEach = 1 << 18, 1 << 8
	// signerRuns threads fill the signerSize bytes of one key, as in gpu/kernels/sm9_item.cuh.
	signerRuns = 43
	signerSize = signerRuns * gputable.FillRun * bn.G1Size
	// noSigners is the size that a card takes if it has no room for them all. It then signs without.
	noSigners = 256
)

// batchOwners counts down, and so never meets the numbers of keys.
var batchOwners atomic.Uint64

// signersTable holds a comb with 6-bit windows for each key. Its owner is a new one, for the caller to forget.
func signersTable(keys []*Key) *gpu.Table {
	type id uint64
	owner := batchOwners.Add(^uint64(0))
	table := &gpu.Table{ID: id(owner), Owner: owner, Sizes: []int{len(keys) * signerSize, noSigners}}
	table.Fill = func(run gpu.Runner, size int) error {
		return run(&gpu.Job{
			Kernel: g1Tables.Kernel, Items: size / signerSize * signerRuns, Tables: []*gpu.Table{table},
			Keys: func(i int) []byte { return keys[i/signerRuns].Secret },
		})
	}
	return table
}
