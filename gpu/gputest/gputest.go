// Package gputest gives tests a GPU worker: the emulated one, or the one in WARPHSM_GPU_PROGRAM,
// which is how the same tests run on a card. Where that is "none", tests that need a worker are skipped.
package gputest

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/config"
	"github.com/warphsm/warphsm/scheduler"
)

var tables = flag.Uint("tables", 0, "the setting gpu.tables; compute-sanitizer takes long to fill large ones")

// OnCard reports whether the tests were given a real worker.
func OnCard() bool { return os.Getenv("WARPHSM_GPU_PROGRAM") != "" }

// Program returns the path of the worker. It builds the emulated one, with the named programs.
func Program(t testing.TB, programs ...string) string {
	t.Helper()
	if program := os.Getenv("WARPHSM_GPU_PROGRAM"); program == "none" {
		t.Skip("there is no card")
	} else if OnCard() {
		return program
	}
	command := exec.Command("flock", "Makefile", "make", "build/emulated/warphsm-gpu", "build/emulated/checksum.so")
	for _, program := range programs {
		command.Args = append(command.Args, "build/emulated/"+program+".so")
	}
	command.Dir = root()
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("cannot build the emulated worker: %v\n%s", err, output)
	}
	return filepath.Join(root(), "build", "emulated", "warphsm-gpu")
}

func root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Use sends every job to a worker until the test ends, and fails the test if the CPU stood in.
func Use(t testing.TB, programs ...string) {
	t.Helper()
	Configure(t, config.GPU, config.Workers{Timeout: 300}, programs...)
	grown := Counting()
	t.Cleanup(func() {
		if items := grown("fallback_items"); items > 0 {
			t.Errorf("the CPU did %d items in place of the GPU: %s", items, gpu.Status().Reason)
		}
	})
}

// Everywhere runs a test on the CPU, and then on a worker.
func Everywhere(t *testing.T, programs []string, test func(*testing.T)) {
	t.Run("cpu", test)
	t.Run("gpu", func(t *testing.T) {
		Use(t, programs...)
		test(t)
	})
}

// Configure applies settings until the test ends.
func Configure(t testing.TB, backend config.Backend, workers config.Workers, programs ...string) {
	t.Helper()
	workers.Tables = *tables
	workers.Program = Program(t, programs...)
	scheduler.Configure(&config.Config{Backend: backend, GPU: workers})
	t.Cleanup(scheduler.Close)
}

// Run does a job, which must not fail.
func Run(t testing.TB, job *gpu.Job) {
	t.Helper()
	if err := scheduler.Run(job); err != nil {
		t.Fatal(err)
	}
}

// Counting returns a function that tells how much a counter has grown since.
func Counting() func(name string) int {
	before := scheduler.Counters()
	return func(name string) int { return int(scheduler.Counters()[name] - before[name]) }
}

// Anything is the Expect of a test's own kernel, whose outputs the test itself checks in full.
func Anything(x *gpu.Sample) { x.Out = nil }

// Await waits until something holds.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s: %+v", what, gpu.Status())
		}
	}
}
