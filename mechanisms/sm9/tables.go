package sm9

import (
	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/field"
	"github.com/warphsm/warphsm/mechanisms/gputable"
	"github.com/warphsm/warphsm/mechanisms/sm9/bn"
)

var (
	g1Tables = combs("table_g1", bn.G1Size)
	g2Tables = combs("table_g2", bn.G2Size)
	gtTables = combs("table_gt", bn.GTSize)

	interleavedG1 = combs("interleaved_g1", bn.G1Size)
	interleavedG2 = combs("interleaved_g2", bn.G2Size)

	linesKernel = &gpu.Kernel{Program: program, Name: "table_lines"}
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

// linesTable holds the lines of Miller's loop for a point of G2, as two elements of Fp2 each.
func linesTable(name any, point []byte) *gpu.Table {
	const lineSize = 4 * field.Size
	return gputable.New(linesKernel, name, point, lineSize, bn.MillerLines*lineSize)
}
