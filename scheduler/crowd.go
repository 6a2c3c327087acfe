package scheduler

import (
	"runtime"
	"sync/atomic"
)

// singles counts the slow single calls that are under way, and queued those of any kind that waited
// for a core when a Turn last looked.
var singles, queued atomic.Int32

// Enter counts a single call that takes far longer than waking a thread does, until Leave. It
// reports whether so many wait for the cores that it should join them in a Crowd.
func Enter() (crowded bool) {
	crowded = singles.Add(1)+queued.Load() > int32(2*cores)
	if crowded && hostThreads.Load() {
		addProcessors()
	}
	return crowded
}

// Leave follows each Enter.
func Leave() { singles.Add(-1) }

// cores is read once, since GOMAXPROCS takes the lock of Go's scheduler.
var cores = runtime.GOMAXPROCS(0)

// A Crowd joins single calls of one kind, under any keys, into batches that fill lanes and launches.
// They are served in the order of their coming, and one that finds a core free starts at once.
type Crowd[Kind, Key comparable] struct{ merger *Merger[Kind, Key] }

// NewCrowd returns one whose batches go to run.
func NewCrowd[Kind, Key comparable](run func(Kind, *Batch[Key]) error) Crowd[Kind, Key] {
	merger := NewMerger(cores, wiped{}, func(kind Kind, b *Batch[Key], calls int) error {
		counters.joined.Add(uint64(calls - 1))
		return run(kind, b)
	})
	merger.queues.singles = true
	return Crowd[Kind, Key]{merger}
}

// Join waits for a call, which has passed every check that it would meet alone.
func (c Crowd[Kind, Key]) Join(kind Kind, call Batch[Key]) error {
	return c.merger.Do(&Request[Kind, Key]{Batch: call, Kind: kind})
}

// wiped is the Memory of columns that may hold secrets.
type wiped struct{}

func (wiped) Get(length int) *[]byte { return new(make([]byte, length)) }
func (wiped) Put(buffer *[]byte)     { clear(*buffer) }
