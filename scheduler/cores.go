package scheduler

import (
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/warphsm/warphsm/internal/erase"
	"github.com/warphsm/warphsm/internal/rescue"
)

// overcommit is the goroutines for each core that long loops have between them. With two, no core
// idles while one loop ends and another grows. More would only make short work wait for a core.
const overcommit = 2

// loops counts the calls of Parallel in progress.
var loops atomic.Int32

// Parallel calls work on ranges of at most grain items that together cover [0, items), and returns
// when all have ended. Alone it takes all cores. Calls at the same time take equal shares, which
// grow and shrink between ranges.
func Parallel(items, grain int, work func(from, to int)) {
	if items <= grain {
		if items > 0 {
			work(0, items)
		}
		return
	}
	ranges, cores, callers := (items+grain-1)/grain, Cores(), int(loops.Add(1))
	defer loops.Add(-1)
	most := cores
	if ranges <= cores { // it will not outlast the others, and waking their cores only costs time
		most = min(ranges, max(1, cores/callers))
	}
	if most == 1 {
		erase.After(func() {
			for from := 0; from < items; from += grain {
				work(from, min(from+grain, items))
			}
		})
		return
	}
	l := &loop{items: items, grain: grain, work: work, most: int32(most), all: int32(overcommit * cores)}
	l.goroutines.Store(1)
	l.finish(func() { l.run(false) })
}

// A loop is a call of Parallel.
type loop struct {
	group
	items, grain int
	work         func(from, to int)
	// most bounds its goroutines, and all those of all loops.
	most, all  int32
	goroutines atomic.Int32
	next       atomic.Int64
}

// run takes ranges until none is left or, for a helper, until the loop has more than its share.
func (l *loop) run(helper bool) {
	for int(l.next.Load()) < l.items {
		switch have, share := l.goroutines.Load(), min(l.most, 1+(l.all-1)/loops.Load()); {
		case have > share && helper && l.goroutines.CompareAndSwap(have, have-1):
			return
		case have < share && l.goroutines.CompareAndSwap(have, share):
			l.start(int(share-have), func() { l.run(true) })
		}
		if to := int(l.next.Add(int64(l.grain))); to-l.grain < l.items {
			l.work(to-l.grain, min(to, l.items))
		}
	}
}

// Together runs work on n goroutines, the caller's among them, and waits for all.
func Together(n int, work func()) {
	var g group
	g.start(n-1, work)
	g.finish(work)
}

// A group is goroutines that work for one caller. A panic in one is raised again in the caller,
// where the C boundary can turn it into an error: left in its own goroutine, it would end the host
// program.
type group struct {
	running sync.WaitGroup
	failure failure
}

func (g *group) start(n int, work func()) {
	guarded := func() {
		defer g.running.Done()
		g.guard(work)
	}
	for range n {
		g.running.Add(1)
		go guarded()
	}
}

// finish does the caller's own work, and waits for the others.
func (g *group) finish(work func()) {
	g.guard(work)
	g.running.Wait()
	g.failure.raise()
}

func (g *group) guard(work func()) { g.failure.catch(func() { erase.After(work) }) }

// A failure carries a panic from one goroutine to another.
type failure struct{ cause atomic.Pointer[any] }

func (f *failure) catch(work func()) {
	defer rescue.With(func(cause any) { f.cause.Store(new(cause)) })
	// The work may touch a C caller's memory, whose length the caller may have got wrong.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	work()
}

func (f *failure) raise() {
	if cause := f.cause.Load(); cause != nil {
		panic(*cause)
	}
}
