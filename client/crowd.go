package client

import (
	"runtime"
	"sync/atomic"

	"github.com/warphsm/warphsm/internal/runqueue"
)

// A crowd estimates how many goroutines want a signature. The runnable ones count, since a goroutine
// that is waiting for a core has not called yet.
type crowd struct{ signing atomic.Int64 }

var (
	signers crowd
	// cores is read once, since GOMAXPROCS takes the lock of Go's scheduler.
	cores = runtime.GOMAXPROCS(0)
)

// callersPerCore is about where batches begin to fill the SIMD lanes, and so to pay for the waiting.
const callersPerCore = 16

func (c *crowd) large() bool { return c.signing.Load()+runqueue.Last() > int64(callersPerCore*cores) }

// enter counts calls that are in the library, until leave.
func (c *crowd) enter(calls int) {
	if c.signing.Add(int64(calls)) > 1 || runqueue.Last() > 0 {
		runqueue.Sample()
	}
}

func (c *crowd) leave(calls int) { c.signing.Add(int64(-calls)) }
