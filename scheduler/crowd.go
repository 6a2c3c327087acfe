package scheduler

import (
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/config"
	"github.com/warphsm/warphsm/internal/erase"
	"github.com/warphsm/warphsm/internal/runqueue"
)

const (
	// crowdFrom is the calls for each core from which lanes save more than sleeping costs.
	crowdFrom = 3
	// spillFrom is the calls for each core that keep its lanes full. Any more may go to a card.
	spillFrom = 12
	// Busy cores delay each launch by about quickLaunch. A card that is quicker does more without their help.
	quickLaunch = 3 * time.Millisecond
	// callCost is what a joined call costs the cores beside its arithmetic, most of it to wake a thread.
	callCost = 40 * time.Microsecond
)

// cores is read once, since GOMAXPROCS takes the lock of Go's scheduler.
var cores = int64(runtime.GOMAXPROCS(0))

// singles counts the slow single calls that are under way.
var singles atomic.Int64

// Enter counts a single call that takes far longer than waking a thread does, until Leave. It
// reports whether so many wait for the cores that it should join them in a Crowd.
func Enter() (crowded bool) {
	if crowded = singles.Add(1)+runqueue.Last() > crowdFrom*cores; crowded {
		addProcessors()
	}
	return crowded
}

// Leave follows each Enter.
func Leave() { singles.Add(-1) }

// A Crowd joins the single calls of one kernel, under any keys, into batches that fill lanes and
// launches. The cores serve them in the order of their coming, and a card takes what would wait.
type Crowd[Key comparable] struct {
	kernel  *gpu.Kernel
	mergers [2]*Merger[struct{}, Key]
	inside  [2]atomic.Int64
	// quickest is the shortest of so many launches, and latest the time of the last.
	quickest, latest, launches atomic.Int64
	// calls spares a call its allocations, which under package erase take one lock for all threads.
	calls sync.Pool
}

type call[Key comparable] struct {
	Batch[Key]
	waiter
	key     [1]Key
	columns [2][4]batch.Column
	status  [1]batch.Status
}

// NewCrowd returns one whose batches go to run, which does them on its goroutine if card is nil.
func NewCrowd[Key comparable](kernel *gpu.Kernel, run func(b *Batch[Key], card gpu.Runner) error) *Crowd[Key] {
	c := &Crowd[Key]{kernel: kernel, calls: sync.Pool{New: func() any { return &call[Key]{waiter: newWaiter()} }}}
	merger := func(runners int, card gpu.Runner) *Merger[struct{}, Key] {
		m := NewMerger(runners, wiped{}, func(_ struct{}, b *Batch[Key], calls int) error {
			counters.joined.Add(uint64(calls - 1))
			return erase.Error(func() error { return run(b, card) })
		})
		m.queues.singles = true
		return m
	}
	c.mergers[cpuSide], c.mergers[gpuSide] = merger(int(cores), nil), merger(smallStreams, c.launch)
	return c
}

// Join waits for one item, which has passed every check that it would meet alone.
func (c *Crowd[Key]) Join(key Key, in, out []batch.Column) (batch.Status, error) {
	own, _ := c.calls.Get().(*call[Key])
	side := c.choose()
	c.inside[side].Add(1)
	defer func() {
		c.inside[side].Add(-1)
		*own = call[Key]{waiter: waiter{channel: own.channel}}
		c.calls.Put(own)
	}()
	own.key[0], own.inKernel = key, realCores.Load() > 0
	own.Batch = Batch[Key]{Items: 1, Keys: own.key[:], In: append(own.columns[0][:0], in...), Out: append(own.columns[1][:0], out...), Status: own.status[:]}
	e, _ := own.entry()
	e.wake = &own.waiter
	c.mergers[side].queues.submit(struct{}{}, []entry[*Batch[Key]]{e})
	err := own.wait()
	return own.status[0], err
}

// choose tries a card with one call at a time, since its first launches build tables. It then gives a quick
// one the whole crowd, and shuns one that takes far longer than the cores would for that.
func (c *Crowd[Key]) choose() side {
	s := current.Load()
	if s == nil || s.cards.Absent() {
		return cpuSide
	}
	tried, onCores := c.launches.Load() >= trusted, singles.Load()*int64(c.kernel.Cost+callCost)/cores
	switch {
	case s.backend == config.GPU && (tried || c.inside[gpuSide].Load() == 0), tried && c.latest.Load() < min(onCores, int64(quickLaunch)):
		return gpuSide
	case c.inside[cpuSide].Load() < spillFrom*cores, !tried && c.inside[gpuSide].Load() > 0, tried && c.quickest.Load() > 4*onCores:
		return cpuSide
	}
	return gpuSide
}

func (c *Crowd[Key]) launch(job *gpu.Job) error {
	var workers []*gpu.Worker
	if s := current.Load(); s != nil {
		workers = s.cards.Serving(c.kernel.Program)
	}
	took := int64(math.MaxInt64)
	if began := time.Now(); len(workers) == 0 {
		onCPU(job, 0, job.Items)
	} else if onGPU(job, workers, 0, 0) {
		if took = int64(time.Since(began)); c.launches.Add(1) == 1 || took < c.quickest.Load() {
			c.quickest.Store(took)
		}
	}
	c.latest.Store(took)
	return nil
}

// wiped is the Memory of columns that may hold secrets, which pass through registers as they are copied.
type wiped struct{}

func (wiped) Get(length int) *[]byte { return new(make([]byte, length)) }
func (wiped) Put(buffer *[]byte)     { erase.After(func() { clear(*buffer) }) }
