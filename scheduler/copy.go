package scheduler

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/warphsm/warphsm/internal/batch"
)

const (
	copyGrain = 32 << 10
	// spreadFrom is the size from which other cores help.
	spreadFrom = 256 << 10
	// linger is how long a copier looks for more work. Waking a core takes as long as copying a
	// megabyte on several, so between the parts of a stream they stay awake.
	linger = 100 * time.Microsecond
)

// copiers is the goroutines that help with whichever copy began last.
var copiers struct {
	count  atomic.Int32
	latest atomic.Pointer[copying]
}

type copying struct {
	dst, src    []byte
	taken, done atomic.Int64
	failure     failure
}

// Copy is the built-in copy on most cores, since one moves a sixth of what memory can. The
// slices must not overlap.
func Copy(dst, src []byte) {
	size := min(len(dst), len(src))
	if size < spreadFrom {
		copy(dst, src)
		return
	}
	c := &copying{dst: dst[:size], src: src}
	copiers.latest.Store(c)
	for int(copiers.count.Load()) < min(12, Cores()*3/4)-1 {
		copiers.count.Add(1)
		go helpCopy()
	}
	for c.work(); c.done.Load() < int64(size); {
		runtime.Gosched()
	}
	copiers.latest.CompareAndSwap(c, nil)
	c.failure.raise()
}

func helpCopy() {
	defer copiers.count.Add(-1)
	for idle := time.Now(); time.Since(idle) < linger; {
		if c := copiers.latest.Load(); c != nil && c.work() {
			idle = time.Now()
		}
	}
}

// work reports whether there was any left.
func (c *copying) work() (worked bool) {
	for size := int64(len(c.dst)); c.taken.Load() < size; worked = true {
		to := c.taken.Add(copyGrain)
		if from, to := to-copyGrain, min(to, size); from < to {
			c.failure.catch(func() { batch.CopyPastCache(c.dst[from:to], c.src[from:to]) })
			c.done.Add(to - from)
		}
	}
	return worked
}
