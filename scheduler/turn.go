package scheduler

import (
	"runtime"
	"runtime/metrics"
	"time"
)

// turnLength is how long a caller may keep a core that others wait for.
const turnLength = 4 * time.Millisecond

// A Turn shares the cores among more threads than there are cores. Go lets a thread that comes
// straight back from C keep its core, for seconds at worst. The zero Turn is ready.
type Turn struct {
	calls   uint8
	since   time.Time
	waiting [1]metrics.Sample
}

// Pass goes to the back of the queue for the cores, if the turn is over and anyone waits there.
func (t *Turn) Pass() {
	if t.calls++; t.calls%8 != 0 || time.Since(t.since) < turnLength {
		return
	}
	t.waiting[0].Name = "/sched/goroutines/runnable:goroutines"
	metrics.Read(t.waiting[:])
	count := int32(t.waiting[0].Value.Uint64())
	if queued.Store(count); count > 0 {
		if hostThreads.Load() {
			addProcessors()
		}
		runtime.Gosched()
	}
	t.since = time.Now()
}
