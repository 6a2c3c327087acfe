package gputest

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/config"
)

var spoil = &gpu.Kernel{Program: untested("arithmetic"), Name: "spoil"}

func untested(name string) *gpu.Program {
	return &gpu.Program{Name: name, SelfTest: func(gpu.Runner) error { return nil }}
}

// Spoiling returns the job that flips a bit of a table at an offset, and every 64 bytes from there.
func Spoiling(table *gpu.Table, offset, bits int) *gpu.Job {
	return &gpu.Job{Kernel: spoil, Items: bits, Params: binary.LittleEndian.AppendUint64(nil, uint64(offset)), Tables: []*gpu.Table{table}}
}

// Misfilled returns a copy of a table whose entries are all wrong from the start, which no checksum shows.
func Misfilled(table *gpu.Table) *gpu.Table {
	wrong := &gpu.Table{ID: table, Sizes: table.Sizes}
	wrong.Fill = func(run gpu.Runner, size int) error {
		if err := table.Fill(func(job *gpu.Job) error {
			job.Tables = []*gpu.Table{wrong}
			return run(job)
		}, size); err != nil {
			return err
		}
		return run(Spoiling(wrong, 0, size/64))
	}
	return wrong
}

// Faulty gives a test a worker that it must get retired, for a cause that holds the given words.
func Faulty(t testing.TB, cause string, programs ...string) {
	t.Helper()
	Configure(t, config.GPU, config.Workers{Timeout: 300}, append(programs, "arithmetic")...)
	grown := Counting()
	t.Cleanup(func() {
		if faults := grown("gpu_faults"); faults != 1 {
			t.Fatalf("%d workers were retired", faults)
		}
		Await(t, "the cause "+cause, func() bool { return strings.Contains(gpu.Status().Reason, cause) })
	})
}
