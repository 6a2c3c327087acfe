package scheduler

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/warphsm/warphsm/internal/batch"
)

// singles counts the slow single calls that are under way.
var singles atomic.Int64

// Enter counts a single call that takes far longer than waking a thread does, until Leave. It
// reports whether so many wait for the cores that it should join them in a Crowd.
func Enter() (crowded bool) {
	crowded = singles.Add(1)+queued.Load() > int64(2*cores)
	if crowded {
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
type Crowd[Kind, Key comparable] struct {
	merger *Merger[Kind, Key]
	// calls spares a call its allocations, which under package erase take one lock for all threads.
	calls *sync.Pool
}

type call[Key comparable] struct {
	Batch[Key]
	waiter
	key     [1]Key
	columns [2][4]batch.Column
	status  [1]batch.Status
}

// NewCrowd returns one whose batches go to run.
func NewCrowd[Kind, Key comparable](run func(Kind, *Batch[Key]) error) Crowd[Kind, Key] {
	merger := NewMerger(cores, wiped{}, func(kind Kind, b *Batch[Key], calls int) error {
		counters.joined.Add(uint64(calls - 1))
		return run(kind, b)
	})
	merger.queues.singles = true
	return Crowd[Kind, Key]{merger, &sync.Pool{New: func() any { return &call[Key]{waiter: newWaiter()} }}}
}

// Join waits for one item, which has passed every check that it would meet alone.
func (c Crowd[Kind, Key]) Join(kind Kind, key Key, in, out []batch.Column) (batch.Status, error) {
	own, _ := c.calls.Get().(*call[Key])
	defer func() {
		*own = call[Key]{waiter: waiter{channel: own.channel}}
		c.calls.Put(own)
	}()
	own.key[0], own.inKernel = key, realCores.Load() > 0
	own.Batch = Batch[Key]{Items: 1, Keys: own.key[:], In: append(own.columns[0][:0], in...), Out: append(own.columns[1][:0], out...), Status: own.status[:]}
	err := c.merger.do(kind, &own.Batch, &own.waiter)
	return own.status[0], err
}

// wiped is the Memory of columns that may hold secrets.
type wiped struct{}

func (wiped) Get(length int) *[]byte { return new(make([]byte, length)) }
func (wiped) Put(buffer *[]byte)     { clear(*buffer) }
