package scheduler

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/warphsm/warphsm/gpu"
)

// busyCallers counts the callers that have a large batch running.
var busyCallers atomic.Int32

// A Caller is a party, such as a client of the server, that gets one share of the cores however many
// large batches it submits. The zero Caller is ready.
type Caller struct {
	mu      sync.Mutex
	running int
	waiting []func()
}

func (c *Caller) start(work func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting = append(c.waiting, work)
	c.advance()
}

// advance runs one batch, since Parallel gives each the same share. A caller that has the cores to
// itself gets a second, to fill the gaps in the first. With a card, batches take turns on its streams.
func (c *Caller) advance() {
	for len(c.waiting) > 0 && (c.running == 0 || c.running < overcommit && busyCallers.Load() == 1 || gpu.InUse()) {
		if c.running++; c.running == 1 {
			busyCallers.Add(1)
		}
		go c.run(c.waiting[0])
		c.waiting[0], c.waiting = nil, c.waiting[1:]
	}
}

// growStack takes the room for a batch in one step. Doubling it, deep in the calls, is slower.
//
//go:noinline
func growStack() {
	var room [40 << 10]byte
	runtime.KeepAlive(&room)
}

func (c *Caller) run(work func()) {
	growStack()
	work()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running--; c.running == 0 {
		busyCallers.Add(-1)
	}
	c.advance()
}
