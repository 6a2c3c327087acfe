// Package light is the server's end of libwarphsm-client.so, whose source is in the folder client.
// It runs the library's own handlers for each client, and trusts nothing that the client sends.
//
// No handler sees shared memory. A call works on private copies, and its results are copied out when it
// has ended, so a client that changes the shared memory meanwhile only makes another call.
package light

// #cgo CFLAGS: -Wall -Werror
// #include "protocol.h"
import "C"

import (
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/cshim/calls"
	"github.com/warphsm/warphsm/module"
)

// A Host is what the server gives one client: its tenant's tokens, under its tenant's quotas.
type Host interface {
	// Open serves C_Initialize.
	Open(lastSession *atomic.Uint64) (*module.Module, error)
	// Resume gives a new module what the records of a former journal describe.
	Resume(m *module.Module, lastSession *atomic.Uint64, records []Record) error
	// Opened follows C_OpenSession, and can refuse the session.
	Opened(slot uint64, flags ck.Flags, session uint64) error

	// MayWatch checks that the client may read the counters, which are those of all tenants.
	MayWatch() error
	// Admit can refuse a call. Done follows each call that it has not.
	Admit() error
	Done(batch bool, took time.Duration, err error)
	// Take reserves memory, or reports that there is none. NoMemory counts a refusal for that, and returns it.
	Take(size int) bool
	Give(size int)
	NoMemory() error
	// TakeSpare is Take for memory that the client can do without.
	TakeSpare(size int) bool
	// TakeWindow is Take from a share of its own, so that threads leave a client's keys their room.
	// A negative size gives it back.
	TakeWindow(size int) bool
}

// A Secret lets a client that has lost its socket come back on another.
type Secret [C.SECRET_SIZE]byte

// A Client is one process that has initialised the light client.
type Client struct {
	Secret  Secret
	Journal *Journal

	host        Host
	application calls.Application
	module      atomic.Pointer[module.Module]
	lastSession atomic.Uint64
	buffers     buffers

	// begun is set once a call has ended. Until then there is one window, so a journal is resumed in peace.
	begun atomic.Bool
	// running counts the calls. Each is added under mu, unless the client has ended.
	running sync.WaitGroup
	// draining leaves new operations to the next server.
	draining atomic.Bool
	ended    chan struct{}

	mu      sync.Mutex
	windows []*window
	// tickets has the memory of the batches in the background.
	tickets map[ticket]*memory
	// held is what each session is charged for beyond its operations.
	held           map[uint64]int
	allocations    map[uint32]*allocation
	lastAllocation uint32
}

type ticket struct{ session, number uint64 }

// NewClient returns a client that waits for Serve. Close must follow.
func NewClient(host Host) (*Client, error) {
	journal, err := newJournal(host)
	if err != nil {
		return nil, err
	}
	c := &Client{
		Journal: journal, host: host, buffers: buffers{host: host, forCard: map[*byte]bool{}}, ended: make(chan struct{}),
		tickets: map[ticket]*memory{}, held: map[uint64]int{}, allocations: map[uint32]*allocation{},
	}
	rand.Read(c.Secret[:])
	c.application.Closed = func(error) { c.module.Store(nil) }
	c.application.Open = func() (*module.Module, error) {
		m, err := host.Open(&c.lastSession)
		c.module.Store(m)
		return m, err
	}
	return c, nil
}

func (c *Client) hasEnded() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

// enter counts a call, unless the client has ended.
func (c *Client) enter() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.hasEnded() {
		return false
	}
	c.running.Add(1)
	return true
}

// EndSession frees what a session has left. Its batches must have ended.
func (c *Client) EndSession(session uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.host.Give(c.held[session])
	delete(c.held, session)
	for t, m := range c.tickets {
		if t.session == session {
			m.release(false)
			delete(c.tickets, t)
		}
	}
}

// Trim frees the buffers that are kept for the next large call: all, or those unused since the last time.
func (c *Client) Trim(all bool) { c.buffers.trim(all) }

// Drain lets running calls end, and operations that are about to. The next server gets the others.
func (c *Client) Drain(patience time.Duration) {
	const lull = 50 * time.Millisecond
	c.draining.Store(true)
	for start := time.Now(); time.Since(start) < patience && c.activeWithin(lull); time.Sleep(lull / 10) {
	}
}

func (c *Client) activeWithin(span time.Duration) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range c.windows {
		if w.working.Load() || now()-time.Duration(w.answeredAt.Load()) < span {
			return true
		}
	}
	return false
}

// Close ends the client's sessions and its login. Its journal stays as it is, for the next server.
// With discard the windows' memory is freed at once, and any answer in them is lost.
func (c *Client) Close(discard bool) error {
	c.mu.Lock()
	if c.hasEnded() {
		c.mu.Unlock()
		return nil
	}
	close(c.ended)
	windows, numbers := c.windows, slices.Collect(maps.Keys(c.allocations))
	c.mu.Unlock()
	err := c.Journal.close()
	for _, w := range windows {
		w.close(discard)
	}
	// The first releases those who wait for a slot event, and the second follows a late C_Initialize.
	own := calls.Caller{Application: &c.application}
	_ = own.C_Finalize(calls.Arguments{})
	c.running.Wait()
	_ = own.C_Finalize(calls.Arguments{})
	for _, m := range c.tickets {
		m.release(false)
	}
	for _, number := range numbers {
		c.unshare(number, discard)
	}
	c.buffers.trim(true)
	return err
}

var errEnded = errors.New("the client has ended")

var start = time.Now()

func now() time.Duration { return time.Since(start) }
