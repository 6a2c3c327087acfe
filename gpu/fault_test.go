package gpu_test

import (
	"bytes"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/scheduler"
)

// misread returns a job for which the card gets other input than the CPU, in the given items.
func misread(items int, out []byte, wrong func(i int) bool) (job *gpu.Job, right func() bool) {
	in, status := batch.Fixed(random(1, 40*items), 40), make([]batch.Status, items)
	honest := joinJob(items, in, batch.Shared(nil), batch.Blank(items, 32), 0)
	honest.CPU(0, items)
	job = joinJob(items, in, batch.Shared(nil), batch.Fixed(out, 32), 0)
	job.In[0].Data = bytes.Clone(in.Data)
	for i := range items {
		if wrong(i) {
			job.In[0].At(i)[0] ^= 1
		}
	}
	return job, func() bool { return bytes.Equal(out, honest.Out[0].Data) && bytes.Equal(job.Status, status) }
}

// All of the last launch is wrong, and one item of each other, which their samples seldom meet.
func TestOneWrongSampleCostsTheWorkerItsWholeBatch(t *testing.T) {
	const items, chunk = 60_000, 2000
	for name, out := range map[string][]byte{"staged": make([]byte, 32*items), "shared": sharedBuffer(t, make([]byte, 32*items))} {
		t.Run(name, func(t *testing.T) {
			gputest.Faulty(t, "kernel arithmetic/join gave a result that differs")
			check(t, plainJob(1, 1))
			worker, grown := gpu.Status().Workers[0].PID, gputest.Counting()
			job, right := misread(items, out, func(i int) bool { return i%chunk == 7 || i >= items-chunk })
			job.Kernel = &gpu.Kernel{Program: arithmetic, Name: "join", Chunk: chunk}
			if gputest.Run(t, job); !right() || grown("gpu_items") != 0 || grown("fallback_items") != items {
				t.Errorf("the results are right: %v; the GPU did %d items", right(), grown("gpu_items"))
			}
			if syscall.Kill(worker, 0) == nil {
				t.Error("the worker is still there")
			}
			if check(t, plainJob(100, 3)); grown("gpu_items") != 100 {
				t.Errorf("no new worker took over: %+v", gpu.Status())
			}
		})
	}
}

func TestEarlierJobsOfABatchAreDoneAgain(t *testing.T) {
	gputest.Faulty(t, "differs")
	const items = 3000
	first, firstRight := misread(items, make([]byte, 32*items), func(i int) bool { return i == 7 })
	second, secondRight := misread(1, make([]byte, 32), func(int) bool { return true })
	first.Expect = gputest.Anything
	if err := scheduler.RunAll(func(run gpu.Runner) error {
		if err := run(first); err != nil {
			return err
		}
		return run(second)
	}); err != nil || !firstRight() || !secondRight() {
		t.Errorf("the jobs are right: %v and %v, with the error %v", firstRight(), secondRight(), err)
	}
}

func TestEveryLaunchHasASampleAndAnyItemMayBeIt(t *testing.T) {
	gputest.Use(t, "arithmetic")
	var mu sync.Mutex
	var threads sync.WaitGroup
	grown, samples, seen := gputest.Counting(), 0, map[int]bool{}
	for thread := range 8 {
		threads.Go(func() {
			job := plainJob(6, byte(thread))
			if thread == 0 {
				job.Kernel = &gpu.Kernel{Program: arithmetic, Name: "join", Chunk: 3}
			}
			expect := job.Expect
			job.Expect = func(x *gpu.Sample) {
				mu.Lock()
				defer mu.Unlock()
				samples, seen[x.Item] = samples+1, true
				expect(x)
			}
			for range 100 {
				check(t, job)
			}
		})
	}
	if threads.Wait(); samples != grown("gpu_launches") || len(seen) != 6 {
		t.Errorf("%d launches had %d samples, of the items %v", grown("gpu_launches"), samples, seen)
	}
}

func TestKernelThatAcceptsEverythingIsRetired(t *testing.T) {
	gputest.Faulty(t, "accepted a forgery")
	job := plainJob(100, batch.OK)
	job.Tag = &gpu.Tag{Offset: 24}
	check(t, job)
}

func TestDecoyLeavesNoTrace(t *testing.T) {
	gputest.Use(t, "arithmetic")
	for _, items := range []int{1, 100, 50_000} {
		in := sharedBuffer(t, random(1, 40*items))
		job := joinJob(items, batch.Fixed(in, 40), batch.Shared(nil), batch.Fixed(sharedBuffer(t, make([]byte, 32*items)), 32), batch.Rejected)
		job.Tag = &gpu.Tag{Offset: 24}
		if check(t, job); !bytes.Equal(in, random(1, 40*items)) {
			t.Errorf("the input of %d items has changed", items)
		}
	}
}

func TestKernelThatSkipsAnItemIsRetired(t *testing.T) {
	gputest.Faulty(t, "without a status")
	job := plainJob(100, batch.OK)
	job.Kernel, job.Key, job.Expect = &gpu.Kernel{Program: arithmetic, Name: "keystream"}, make([]byte, 32), gputest.Anything
	check(t, job)
}

func TestJobThatCannotBeCheckedIsRefused(t *testing.T) {
	unchecked, verdicts := plainJob(1, 1), plainJob(1, 1)
	unchecked.Expect, verdicts.Out = nil, nil
	for missing, job := range map[string]*gpu.Job{"Expect": unchecked, "Tag": verdicts} {
		if err := scheduler.Run(job); err == nil || !strings.Contains(err.Error(), missing) {
			t.Errorf("a job without %s gave %v", missing, err)
		}
	}
}

// The kernel does not read the table, so only the checksum can show the fault.
func TestOneFlippedBitOfATableRetiresTheWorker(t *testing.T) {
	const size = 1<<20 + 48
	gputest.Faulty(t, "table has changed")
	job, grown := plainJob(100, 1), gputest.Counting()
	job.Tables = []*gpu.Table{{ID: "table", Sizes: []int{size}, Fill: func(gpu.Runner, int) error { return nil }}}
	check(t, job)
	gputest.Run(t, gputest.Spoiling(job.Tables[0], size-1, 1))
	time.Sleep(time.Second)
	clear(job.Out[0].Data)
	if check(t, job); grown("fallback_items") != 100 {
		t.Errorf("the CPU did %d items again", grown("fallback_items"))
	}
}
