package scheduler

import (
	"sync/atomic"
	"time"

	"github.com/warphsm/warphsm/gpu"
)

const (
	// startAfter is the CPU time that batches must have lost before a worker is worth its start.
	startAfter = 20 * time.Millisecond
	// slowStart is how long a worker takes to start beside busy cores. Idle ones halve that.
	slowStart = 1500 * time.Millisecond
)

type forecast struct {
	items int64
	made  time.Time
}

var latestForecast atomic.Pointer[forecast]

// Forecast says that about so many items are to come, and that only the time for all of them matters.
// If the cores could not finish them before a worker has started, they idle while it does.
func Forecast(items int64) { latestForecast.Store(&forecast{items, time.Now()}) }

// awaitsWorker bounds the wait, since the driver may have to compile.
func (s *scheduler) awaitsWorker(cpuPerItem float64) bool {
	f := latestForecast.Load()
	return f != nil && cpuPerItem*float64(f.items) > float64(slowStart/2) && time.Since(f.made) < slowStart && !s.cards.Absent()
}

// bridge works on the CPU until a worker is ready, and returns the number of items that it did.
func (s *scheduler) bridge(job *gpu.Job, cpuPerItem float64) (done int, workers []*gpu.Worker) {
	defer func() { counters.bridgedItems.Add(uint64(done)) }()
	for s.awaitsWorker(cpuPerItem) && len(s.cards.Serving(job.Kernel.Program)) == 0 {
		time.Sleep(2 * time.Millisecond)
	}
	if !s.cards.Running() && s.wanted.Add(int64(cpuPerItem*float64(job.Items))) < int64(startAfter) {
		onCPU(job, 0, job.Items)
		return job.Items, nil
	}
	stride := max(4*grain(job)*Cores(), int(float64(startAfter)/cpuPerItem))
	for ; done < job.Items; done = min(job.Items, done+stride) {
		if workers = s.cards.Serving(job.Kernel.Program); len(workers) > 0 {
			break
		}
		onCPU(job, done, min(job.Items, done+stride))
	}
	return done, workers
}
