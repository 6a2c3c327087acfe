package client

import (
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"
)

// A crowd estimates how many goroutines want a signature. The runnable ones count, since a goroutine
// that is waiting for a core has not called yet.
type crowd struct {
	signing, runnable atomic.Int64
	sampled           atomic.Int64 // when runnable was read, since start
}

var (
	signers crowd
	start   = time.Now()
	// cores is read once, since GOMAXPROCS takes the lock of Go's scheduler.
	cores = runtime.GOMAXPROCS(0)
)

// callersPerCore is about where batches begin to fill the SIMD lanes, and so to pay for the waiting.
const callersPerCore = 16

func (c *crowd) large() bool { return c.signing.Load()+c.runnable.Load() > int64(callersPerCore*cores) }

// enter counts calls that are in the library, until leave.
func (c *crowd) enter(calls int) {
	if c.signing.Add(int64(calls)) == 1 && c.runnable.Load() == 0 {
		return
	}
	if last, now := c.sampled.Load(), int64(time.Since(start)); now-last > int64(time.Millisecond) && c.sampled.CompareAndSwap(last, now) {
		sample := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
		metrics.Read(sample)
		c.runnable.Store(int64(sample[0].Value.Uint64()))
	}
}

func (c *crowd) leave(calls int) { c.signing.Add(int64(-calls)) }
