package scheduler

import (
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"
)

// turnLength is how long a caller may keep a core that others wait for.
const turnLength = 3 * time.Millisecond

// A Turn shares the cores among more threads than there are cores. Go lets a thread that comes
// straight back from C keep its core, for seconds at worst. The zero Turn is ready.
type Turn struct {
	calls uint8
	// began is when the turn did, and looked when the clock was last read.
	began, looked time.Duration
}

// Pass goes to the back of the queue for the cores, if the turn is over and anyone waits there.
func (t *Turn) Pass() {
	if t.calls++; t.calls%4 != 0 {
		return
	}
	now := time.Since(epoch)
	slept := now-t.looked > 2*turnLength
	if t.looked = now; now-t.began < turnLength {
		return
	}
	if Runnable() > 0 && !slept {
		addProcessors()
		runtime.Gosched()
	}
	t.began = time.Since(epoch)
	t.looked = t.began
}

var (
	epoch = time.Now()
	// queued is what Runnable last read, and sampled when.
	queued, sampled atomic.Int64
)

// Runnable returns about how many goroutines wait for a core. One caller a millisecond reads that
// anew, since readers queue for a lock.
func Runnable() int {
	if last, now := sampled.Load(), int64(time.Since(epoch)); now-last > int64(time.Millisecond) && sampled.CompareAndSwap(last, now) {
		sample := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
		metrics.Read(sample)
		queued.Store(int64(sample[0].Value.Uint64()))
	}
	return int(queued.Load())
}
