package scheduler

import (
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/warphsm/warphsm/internal/batch"
)

const (
	// A copier takes a grain at a time: half of its share, in whole pages, within these bounds.
	leastGrain, mostGrain, page = 16 << 10, 128 << 10, 4 << 10
	// spreadFrom is the size from which other cores help.
	spreadFrom = 256 << 10
	// mostCopiers is enough to fill the memory's channels.
	mostCopiers = 15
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
	dst, src []byte
	grain    int64
	failure  failure
	// The caller polls done while the others still take grains.
	taken atomic.Int64
	_     cpu.CacheLinePad
	done  atomic.Int64
}

// Copy is the built-in copy on most cores, since one moves a sixth of what memory can. The
// slices must not overlap.
func Copy(dst, src []byte) {
	size := min(len(dst), len(src))
	if size < spreadFrom {
		copy(dst, src)
		return
	}
	hands := max(1, min(mostCopiers, Cores()-1))
	c := &copying{dst: dst[:size], src: src, grain: int64(min(mostGrain, max(leastGrain, (size/(2*hands)/page+1)*page)))}
	copiers.latest.Store(c)
	for int(copiers.count.Load()) < hands-1 {
		copiers.count.Add(1)
		go helpCopy()
	}
	c.work()
	// The last grains end within microseconds. On a thread of the host, yielding takes as long as the whole copy.
	for began := time.Now(); c.done.Load() < int64(size); {
		if time.Since(began) > linger {
			runtime.Gosched()
		}
	}
	copiers.latest.CompareAndSwap(c, nil)
	c.failure.raise()
}

func helpCopy() {
	defer copiers.count.Add(-1)
	var helped *copying
	for idle := time.Now(); time.Since(idle) < linger; {
		if c := copiers.latest.Load(); c != nil && c != helped {
			c.work()
			helped, idle = c, time.Now()
		}
	}
}

// work takes grains until none is left.
func (c *copying) work() {
	size, copied := int64(len(c.dst)), int64(0)
	for to := c.taken.Add(c.grain); to-c.grain < size; to = c.taken.Add(c.grain) {
		from, to := to-c.grain, min(to, size)
		c.failure.catch(func() { batch.CopyPastCache(c.dst[from:to], c.src[from:to]) })
		copied += to - from
	}
	c.done.Add(copied)
}
