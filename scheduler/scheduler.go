// Package scheduler owns the processor's cores and the cards. It runs each batch where it is
// faster, cuts large ones into launches, merges small ones, and shares the cores among callers.
//
// Small batches merge at two steps, through one kind of queue. A Merger joins batches of one
// operation before their algorithm sees them, which fills SIMD lanes and blocks of threads. Jobs of
// one kernel then share a launch, even if their parameters and tables differ.
package scheduler

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/config"
)

// current is nil while all jobs run on the CPU.
var current atomic.Pointer[scheduler]

type scheduler struct {
	backend config.Backend
	cards   *gpu.Pool
	// wanted is the CPU time of the jobs that a worker would have done faster.
	wanted atomic.Int64
	// demand is the cores that the running jobs would take, were they all on the CPU.
	demand atomic.Int64
}

// Configure applies the settings. Until then, and after Close, all jobs run on the CPU.
func Configure(c *config.Config) {
	if Close(); c.Backend != config.CPU {
		current.Store(&scheduler{backend: c.Backend, cards: gpu.Open(c)})
	}
}

// Close ends the workers, which takes all keys off the cards.
func Close() {
	current.Store(nil)
	gpu.Close()
}

// HasCard reports whether a card may take work. Calls that are no faster in a batch on the cores join only then.
func HasCard() bool {
	s := current.Load()
	return s != nil && !s.cards.Absent()
}

// Run does all items of a job. Whatever the GPU cannot finish, the CPU does. It fails only when
// the back end is "gpu" and no worker can start.
func Run(job *gpu.Job) error {
	if err := job.Checkable(); err != nil {
		return err
	}
	switch s := current.Load(); {
	case s == nil || s.backend == config.Auto && s.cards.Absent():
		onCPU(job, 0, job.Items)
	case s.backend == config.GPU:
		workers, err := s.cards.Await(job.Kernel.Program)
		if err != nil {
			return ck.DeviceError.Errorf("the back end is gpu, but %v", err)
		}
		if job.Items > 0 {
			onGPU(job, workers, 0, 0)
		}
	case job.Items > 0:
		s.dispatch(job)
	}
	return nil
}

// RunAll does a batch that takes several jobs. If a worker is retired meanwhile, the CPU does all
// of them again.
func RunAll(jobs func(run gpu.Runner) error) error {
	before := gpu.Faults()
	if err := jobs(Run); gpu.Faults() == before {
		return err
	}
	return jobs(func(job *gpu.Job) error {
		onCPU(job, 0, job.Items)
		return nil
	})
}

func onCPU(job *gpu.Job, from, to int) {
	counters.cpuItems.Add(uint64(to - from))
	work := job.CPU
	if from > 0 {
		work = func(a, b int) { job.CPU(from+a, from+b) }
	}
	Parallel(to-from, grainFor(job, to-from), work)
}

func grain(job *gpu.Job) int { return cmp.Or(job.Grain, job.Kernel.Grain, 1) }

// lanes is the items that the widest arithmetic takes at once.
const lanes = 8

// grainFor gives up some of the grain's economy to spread few items over the cores, as long as
// each share fills SIMD lanes and outlasts the waking of a core.
func grainFor(job *gpu.Job, items int) int {
	const wake = 60 * time.Microsecond
	share := max(items/Cores(), int(wake/max(1, job.Kernel.Cost)), 1)
	return min(grain(job), (share+lanes-1)/lanes*lanes)
}

var counters struct{ cpuItems, gpuItems, fallbackItems, bridgedItems, merged, joined atomic.Uint64 }

// Counters returns totals since the process began.
func Counters() map[string]uint64 {
	return map[string]uint64{
		"cpu_items":       counters.cpuItems.Load(),
		"joined_calls":    counters.joined.Load(),
		"gpu_items":       counters.gpuItems.Load(),
		"fallback_items":  counters.fallbackItems.Load(), // meant for the GPU, and done by the CPU
		"bridged_items":   counters.bridgedItems.Load(),  // done by the CPU before a worker was ready
		"merged_calls":    counters.merged.Load(),        // that joined another's launch
		"gpu_launches":    gpu.Launches(),
		"worker_failures": gpu.Failures(),
		"gpu_faults":      gpu.Faults(),
	}
}
