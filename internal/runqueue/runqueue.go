// Package runqueue estimates how many goroutines wait for a core.
package runqueue

import (
	"runtime/metrics"
	"sync/atomic"
	"time"
)

var (
	start = time.Now()
	// length is what Sample last read, and sampled when.
	length, sampled atomic.Int64
)

// Sample returns their number. One caller a millisecond reads it anew, since readers queue for a lock.
func Sample() int64 {
	if last, now := sampled.Load(), int64(time.Since(start)); now-last > int64(time.Millisecond) && sampled.CompareAndSwap(last, now) {
		sample := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
		metrics.Read(sample)
		length.Store(int64(sample[0].Value.Uint64()))
	}
	return length.Load()
}

// Last returns the latest sample, and reads no clock.
func Last() int64 { return length.Load() }
