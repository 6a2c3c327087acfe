package batch

import (
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/warphsm/warphsm/internal/erase"
)

// callers counts the calls of Parallel in progress.
var callers atomic.Int32

// Parallel calls work on ranges of at most grain items that together cover [0, items), on all
// cores, and returns when all have ended.
func Parallel(items, grain int, work func(from, to int)) {
	if items <= grain {
		if items > 0 {
			work(0, items)
		}
		return
	}
	pieces, cores, others := (items+grain-1)/grain, runtime.GOMAXPROCS(0), int(callers.Add(1))-1
	defer callers.Add(-1)
	// Waking cores that others keep busy only costs time. A long job wakes them all the same, as
	// it may outlast the others.
	if pieces <= cores {
		cores = max(1, cores/(1+others))
	}
	if cores == 1 {
		erase.After(func() {
			for from := 0; from < items; from += grain {
				work(from, min(from+grain, items))
			}
		})
		return
	}
	var next atomic.Int64
	Together(min(cores, pieces), func() {
		for {
			to := int(next.Add(int64(grain)))
			if to-grain >= items {
				return
			}
			work(to-grain, min(to, items))
		}
	})
}

// Together runs work on n goroutines, the caller's among them, and waits for all. A panic in one
// is raised again in the caller, where the C boundary can turn it into an error: left in its own
// goroutine, it would end the host program.
func Together(n int, work func()) {
	var (
		group   sync.WaitGroup
		failure failure
	)
	guarded := func() { failure.catch(func() { erase.After(work) }) }
	for range n - 1 {
		group.Go(guarded)
	}
	guarded()
	group.Wait()
	failure.raise()
}

// A failure carries a panic from one goroutine to another.
type failure struct{ cause atomic.Pointer[any] }

func (f *failure) catch(work func()) {
	defer func() {
		if cause := recover(); cause != nil {
			f.cause.Store(new(cause))
		}
	}()
	// The work may touch a C caller's memory, whose length the caller may have got wrong.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	work()
}

func (f *failure) raise() {
	if cause := f.cause.Load(); cause != nil {
		panic(*cause)
	}
}
