package batch

import (
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/warphsm/warphsm/internal/erase"
)

// Parallel calls work on ranges of at most grain items that together cover [0, items), on all
// cores, and returns when all have ended.
func Parallel(items, grain int, work func(from, to int)) {
	if items <= grain {
		if items > 0 {
			work(0, items)
		}
		return
	}
	var next atomic.Int64
	Together(min(runtime.GOMAXPROCS(0), (items+grain-1)/grain), func() {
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
		failure atomic.Pointer[any]
	)
	guarded := func() {
		defer func() {
			if cause := recover(); cause != nil {
				failure.Store(&cause)
			}
		}()
		// The work may touch a C caller's memory, whose length the caller may have got wrong.
		defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
		erase.After(work)
	}
	for range n - 1 {
		group.Go(guarded)
	}
	guarded()
	group.Wait()
	if cause := failure.Load(); cause != nil {
		panic(*cause)
	}
}

// copyGrain is large enough to pay for waking a core, and small enough to spread 1 MiB.
const copyGrain = 128 << 10

// Copy is the built-in copy on all cores: one core moves a sixth of what memory can.
func Copy(dst, src []byte) {
	Parallel(min(len(dst), len(src)), copyGrain, func(from, to int) { copy(dst[from:to], src[from:to]) })
}
