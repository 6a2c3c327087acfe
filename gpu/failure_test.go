package gpu_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/internal/config"
	"github.com/warphsm/warphsm/scheduler"
)

// signalMidway runs a job that signals the worker as its second half is staged.
func signalMidway(t *testing.T, signal syscall.Signal) (worker int) {
	if check(t, plainJob(1, 1)); t.Failed() {
		t.FailNow()
	}
	worker = gpu.Status().Workers[0].PID
	if len(gpu.Status().Workers) > 1 {
		// Those items may be the other's, and this one could be through with its share by then.
		_ = syscall.Kill(worker, syscall.SIGSTOP)
	}
	grown, job := gputest.Counting(), plainJob(200_000, 2)
	send := sync.OnceFunc(func() { _ = syscall.Kill(worker, signal) })
	job.Keys = func(i int) []byte {
		if i >= job.Items/2 { // any one item may be waiting for a stream of the stopped worker
			send()
		}
		return nil
	}
	check(t, job)
	if grown("fallback_items") == 0 || grown("fallback_items")+grown("gpu_items") != job.Items {
		t.Errorf("the CPU did %d items and the GPU %d", grown("fallback_items"), grown("gpu_items"))
	}
	return worker
}

func TestKilledWorkerCostsNoResultAndIsReplaced(t *testing.T) {
	gputest.Configure(t, config.GPU, config.Workers{Timeout: 300}, "arithmetic")
	killed := signalMidway(t, syscall.SIGKILL)
	gputest.Await(t, "the cause", func() bool { return strings.Contains(gpu.Status().Reason, "killed") })
	grown := gputest.Counting()
	check(t, plainJob(100, 3))
	if grown("gpu_items") != 100 || gpu.Status().Workers[0].PID == killed {
		t.Errorf("no new worker took over: %+v", gpu.Status())
	}
}

func TestHungWorkerIsEnded(t *testing.T) {
	workers := config.Workers{Timeout: 2}
	if gputest.OnCard() { // it bounds the start too, which is slow while other tests start theirs
		workers.Timeout = 15
	}
	gputest.Configure(t, config.GPU, workers, "arithmetic")
	hung := signalMidway(t, syscall.SIGSTOP)
	gputest.Await(t, "the cause", func() bool { return strings.Contains(gpu.Status().Reason, "did not answer") })
	if syscall.Kill(hung, 0) == nil {
		t.Error("the hung worker is still there")
	}
}

func TestWithoutAGPU(t *testing.T) {
	refusing := filepath.Join(t.TempDir(), "worker")
	if err := os.WriteFile(refusing, []byte("#!/bin/sh\necho no driver here >&2\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	defer scheduler.Close()
	for program, cause := range map[string]string{refusing + "-absent": "no such file", refusing: "no driver here"} {
		scheduler.Configure(&config.Config{Backend: config.Auto, GPU: config.Workers{Program: program}})
		check(t, plainJob(50_000, 1))
		if reason := gpu.Probe().Reason; !strings.Contains(reason, cause) {
			t.Errorf("the status says %q, not %q", reason, cause)
		}
		scheduler.Configure(&config.Config{Backend: config.GPU, GPU: config.Workers{Program: program}})
		if err := scheduler.Run(plainJob(1, 1)); ck.Code(err) != ck.DeviceError || !strings.Contains(err.Error(), cause) {
			t.Errorf("with the back end gpu, a batch gave %v", err)
		}
	}
}

func TestWorkerThatFailsASelfTestServesNothing(t *testing.T) {
	gputest.Configure(t, config.GPU, config.Workers{Timeout: 300}, "arithmetic")
	grown, job := gputest.Counting(), plainJob(10, 1)
	job.Kernel = &gpu.Kernel{Name: "join", Program: &gpu.Program{
		Name: "arithmetic", SelfTest: func(gpu.Runner) error { return errors.New("2 + 2 is 5") },
	}}
	if err := scheduler.Run(job); ck.Code(err) != ck.DeviceError || !strings.Contains(err.Error(), "2 + 2") || grown("gpu_items") > 0 {
		t.Errorf("the batch gave %v", err)
	}
}

func TestFullCardCostsOnlySpeed(t *testing.T) {
	gputest.Configure(t, config.GPU, config.Workers{Timeout: 300}, "arithmetic")
	var filled []int
	for _, sizes := range [][]int{{1 << 50}, {1 << 50, 4096}} {
		grown, job := gputest.Counting(), plainJob(100, 1)
		job.Tables = []*gpu.Table{{ID: len(sizes), Sizes: sizes, Fill: func(_ gpu.Runner, size int) error {
			filled = append(filled, size)
			return nil
		}}}
		if check(t, job); grown("gpu_items") != 100*(len(sizes)-1) || grown("worker_failures") > 0 {
			t.Errorf("with tables of %v bytes, the GPU did %d items", sizes, grown("gpu_items"))
		}
	}
	if len(filled) != 1 || filled[0] != 4096 {
		t.Errorf("tables of %v bytes were filled", filled)
	}
}

func TestSecondCardServesWhenTheFirstIsFull(t *testing.T) {
	if gputest.OnCard() {
		t.Skip("it needs the emulated worker's cards")
	}
	t.Setenv("WARPHSM_EMULATED_MEMORY", "1,96")
	gputest.Use(t, "arithmetic")
	check(t, plainJob(100, 1))
	if report := gpu.Status(); len(report.Workers) != 1 || report.Workers[0].Device != 1 || !strings.Contains(report.Reason, "device 0: the card is full") {
		t.Errorf("the report is %+v", report)
	}
}

func TestForgottenKeyLosesItsTable(t *testing.T) {
	gputest.Use(t, "arithmetic")
	fills, job := 0, plainJob(1, 1)
	job.Tables = []*gpu.Table{{ID: "mine", Owner: 7, Sizes: []int{4096}, Fill: func(gpu.Runner, int) error { fills++; return nil }}}
	for _, step := range []struct {
		forget uint64
		fills  int
	}{{8, 1}, {8, 1}, {7, 2}} {
		gpu.Forget(step.forget)
		if check(t, job); fills != step.fills {
			t.Errorf("after forgetting key %d, the table was filled %d times", step.forget, fills)
		}
	}
}

func TestTwoWorkersShareAJobAndOutliveEachOther(t *testing.T) {
	gputest.Configure(t, config.GPU, config.Workers{Workers: 2, Timeout: 300}, "arithmetic")
	gputest.Await(t, "both workers", func() bool {
		check(t, plainJob(1, 1))
		return len(gpu.Status().Workers) == 2
	})
	// Each worker that takes part fills a table of its own.
	fills := make(chan struct{}, 2)
	job := plainJob(100_000, 1)
	job.Tables = []*gpu.Table{{ID: "both", Sizes: []int{16}, Fill: func(gpu.Runner, int) error { fills <- struct{}{}; return nil }}}
	gputest.Await(t, "both to serve", func() bool {
		check(t, job)
		return len(fills) == 2
	})
	grown := gputest.Counting()
	signalMidway(t, syscall.SIGKILL)
	if grown("gpu_items") <= 1 {
		t.Errorf("the GPU did only %d items", grown("gpu_items"))
	}
}

func TestCloseEndsTheWorker(t *testing.T) {
	gputest.Use(t, "arithmetic")
	check(t, plainJob(1, 1))
	worker := gpu.Status().Workers[0].PID
	if scheduler.Close(); syscall.Kill(worker, 0) == nil {
		t.Error("the worker is still there")
	}
}

// The kernel gives the files in /proc of an undumpable process to root's group.
func TestAWorkerIsOnlyAsDumpableAsItsParent(t *testing.T) {
	if own := os.Getgid(); own == 0 && syscall.Setresgid(1, 1, 1) == nil {
		defer syscall.Setresgid(own, own, own) //nolint:errcheck // it has just worked
	}
	for _, dumpable := range []uintptr{0, 1} {
		t.Run(fmt.Sprint(dumpable), func(t *testing.T) {
			if err := unix.Prctl(unix.PR_SET_DUMPABLE, dumpable, 0, 0, 0); err != nil {
				t.Fatal(err)
			}
			gputest.Configure(t, config.GPU, config.Workers{}, "arithmetic")
			check(t, plainJob(1, 1))
			var memory unix.Stat_t
			if err := unix.Stat(fmt.Sprintf("/proc/%d/mem", gpu.Status().Workers[0].PID), &memory); err != nil || (memory.Gid != 0) != (dumpable == 1) {
				t.Errorf("the worker's memory belongs to group %d: %v", memory.Gid, err)
			}
		})
	}
}
