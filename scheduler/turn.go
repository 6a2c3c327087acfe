package scheduler

import (
	"runtime"
	"time"

	"github.com/warphsm/warphsm/internal/runqueue"
)

// turnLength is how long a caller may keep a core that others wait for.
const turnLength = 3 * time.Millisecond

// A Turn shares the cores among more threads than there are cores. Go lets a thread that comes
// straight back from C keep its core, for seconds at worst. The zero Turn is ready.
type Turn struct {
	calls uint8
	began time.Duration
	// joined is the count of joined calls when the turn began.
	joined uint64
}

// Pass goes to the back of the queue for the cores, if the turn is over and anyone waits there.
// While calls join, their callers free cores all the time.
func (t *Turn) Pass() {
	if t.calls++; t.calls%4 != 0 || time.Since(epoch)-t.began < turnLength {
		return
	}
	if runqueue.Sample() > 0 && counters.joined.Load() == t.joined {
		addProcessors()
		runtime.Gosched()
	}
	t.began, t.joined = time.Since(epoch), counters.joined.Load()
}

var epoch = time.Now()
