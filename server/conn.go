package server

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/warphsm/warphsm/server/wire"
)

const (
	// allowance is what a connection may hold without drawing on its tenant's memory, so that small
	// requests pass however much others have taken.
	allowance = 64 << 10
	// connShare keeps one connection to this fraction of its tenant's memory.
	connShare = 4
	// maxUnsent is how many answers may wait for a client before the server stops reading from it.
	maxUnsent = 128
	// closeDelay gives a refusal time to reach the client before its connection closes.
	closeDelay = 500 * time.Millisecond
	// messagePrefix is the length of gRPC's header on each message.
	messagePrefix = 5
)

// A conn is an authenticated connection, and the account of the memory that it holds: requests that
// are arriving or running, answers that have not left, and what its client keeps on the server.
type conn struct {
	net.Conn
	socket *socket
	server *Server
	who    identity
	tenant *tenant // nil if it was not admitted
	// ctx ends, with the status to tell the client as its cause, when the connection is to go.
	ctx    context.Context
	cancel context.CancelCauseFunc
	frames wire.Frames
	sent   chan struct{} // signals that there is room for more answers
	gone   chan struct{}

	streaming atomic.Bool

	mu               sync.Mutex
	held             int64
	arriving, unsent backlog
	closed           bool
	opened           time.Time
}

// A backlog is something in transit. Only the sweep reads the clock for it.
type backlog struct {
	size int64
	// still is when a sweep first found it as it is, and zero if it has moved since.
	still time.Time
}

func (b *backlog) add(n int64) {
	if b.size += n; n < 0 {
		b.still = time.Time{}
	}
}

func (b *backlog) stuck(now time.Time, timeout time.Duration) bool {
	if b.size > 0 && b.still.IsZero() {
		b.still = now
	}
	return b.size > 0 && now.Sub(b.still) > timeout
}

// admit finds a connection's tenant. One that has none, or no room, lives on until it has been told.
func (s *Server) admit(socket *socket, stream net.Conn, who identity) *conn {
	c := &conn{
		Conn: stream, socket: socket, server: s, who: who, frames: wire.ClientFrames(), opened: time.Now(),
		sent: make(chan struct{}, 1), gone: make(chan struct{}),
	}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	s.conns.Store(c, nil)
	name, err := s.roster.tenantOf(who)
	if err != nil {
		s.metrics.strangers.Inc()
		c.turnAway(status.Error(codes.PermissionDenied, err.Error()))
		return c
	}
	if t := s.tenant(name); t.connections.take(1) {
		c.tenant = t
	} else {
		t.meters.refuse(refusedConnections)
		c.turnAway(status.Errorf(codes.ResourceExhausted, "tenant %s has its %d connections open", name, t.quota.Connections))
	}
	return c
}

// turnAway leaves the connection open for the call that will get the refusal, or for the sweep.
func (c *conn) turnAway(refusal error) {
	c.server.warn("client refused", "client", c.who, "reason", status.Convert(refusal).Message())
	c.cancel(refusal)
	c.opened = c.opened.Add(min(0, 4*closeDelay-c.server.config.Timeout.Duration()))
}

// refuse ends the connection over something that its client did.
func (c *conn) refuse(reason refusal, code codes.Code, format string, args ...any) {
	refusal := status.Newf(code, format, args...)
	if c.ctx.Err() == nil {
		c.tenant.meters.refuse(reason)
		c.server.warn("client dropped", "tenant", c.tenant.name, "client", c.who, "reason", refusal.Message())
	}
	c.end(refusal.Err())
}

// end tells the client why, unless it has been told something else, and closes the connection soon.
func (c *conn) end(why error) {
	c.cancel(why)
	time.AfterFunc(closeDelay, func() { c.Close() })
}

// AuthType implements credentials.AuthInfo, which is how a call finds its connection.
func (*conn) AuthType() string { return "warphsm" }

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if data := int64(c.frames.Pass(p[:n])); data > 0 && !c.arrive(data) {
		c.refuse(refusedMemory, codes.ResourceExhausted, "the server has no memory left for this client's requests")
		<-c.gone // to read on would be to buffer more
		return 0, net.ErrClosed
	}
	return n, err
}

func (c *conn) arrive(n int64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.arriving.add(n)
	return c.adjust(n, false)
}

// arrived notes that gRPC has handed over a message.
func (c *conn) arrived(length int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.arriving.add(-int64(messagePrefix + length))
	c.adjust(-int64(messagePrefix+length), true)
}

// take reserves memory, or reports that there is none.
func (c *conn) take(n int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.adjust(int64(n), false)
}

func (c *conn) give(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.adjust(-int64(n), true)
}

// drawn is what a connection draws from its tenant to hold that much. It goes in steps, so that
// most requests leave the count that all connections share alone.
func drawn(held int64) int64 { return max(0, held-1) / allowance * allowance }

func (c *conn) adjust(n int64, force bool) bool {
	charge := drawn(c.held+n) - drawn(c.held)
	switch {
	case c.closed || c.tenant == nil:
		if charge > 0 {
			return false
		}
	case force || charge <= 0:
		c.tenant.memory.add(charge)
	case c.held+n > c.tenant.memory.limit/connShare || !c.tenant.memory.take(charge):
		return false
	}
	c.held += n
	return true
}

// Lend returns memory for an answer, or nil if there is none. A short answer always gets it: it
// tells of something that has happened, and maxUnsent bounds them.
func (c *conn) Lend(length int) *[]byte {
	size := wire.Capacity(length)
	c.mu.Lock()
	ok := c.adjust(int64(size), size == wire.Capacity(0))
	c.mu.Unlock()
	if !ok {
		return nil
	}
	return wire.Buffers.Get(length)
}

// TakeBack undoes Lend.
func (c *conn) TakeBack(buffer *[]byte) {
	c.give(cap(*buffer))
	wire.Buffers.Put(buffer)
}

// posted notes that an answer is waiting to leave. gRPC calls Put when it has.
func (c *conn) posted() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unsent.add(1)
}

// Get implements mem.BufferPool, for which gRPC only needs Put.
func (c *conn) Get(length int) *[]byte { return wire.Buffers.Get(length) }

// Put implements mem.BufferPool.
func (c *conn) Put(buffer *[]byte) {
	c.mu.Lock()
	c.unsent.add(-1)
	room := c.unsent.size == maxUnsent-1
	c.mu.Unlock()
	c.TakeBack(buffer)
	if room {
		wire.Signal(c.sent)
	}
}

// awaitRoom holds back a client that asks faster than it reads. It reports whether to go on.
func (c *conn) awaitRoom() bool {
	for c.ctx.Err() == nil {
		c.mu.Lock()
		room := c.unsent.size < maxUnsent
		c.mu.Unlock()
		if room {
			return true
		}
		select {
		case <-c.sent:
		case <-c.ctx.Done():
		}
	}
	return false
}

// startStream claims the connection for its one stream.
func (c *conn) startStream() error {
	if c.streaming.Swap(true) {
		return status.Error(codes.FailedPrecondition, "a connection carries one Connect stream")
	}
	return context.Cause(c.ctx)
}

// sweep ends the connection if something on it has not moved for the server's timeout.
func (c *conn) sweep(now time.Time) {
	timeout := c.server.config.Timeout.Duration()
	c.mu.Lock()
	idle := !c.streaming.Load() && now.Sub(c.opened) > timeout
	slowRequest, slowAnswer := c.arriving.stuck(now, timeout), c.unsent.stuck(now, timeout)
	c.mu.Unlock()
	switch {
	case idle:
		c.Close()
	case c.ctx.Err() != nil:
	case slowAnswer:
		c.refuse(refusedSlow, codes.DeadlineExceeded, "the client left an answer unread for %v", timeout)
	case slowRequest:
		c.refuse(refusedSlow, codes.DeadlineExceeded, "a request took longer than %v to arrive", timeout)
	case c.who.certificate != nil && now.After(c.who.certificate.NotAfter):
		c.end(status.Error(codes.PermissionDenied, "the client's certificate has expired"))
	}
}

// Close settles the account: whatever gRPC still holds for the connection is garbage now.
func (c *conn) Close() error {
	c.mu.Lock()
	closed := c.closed
	c.adjust(-c.held, true)
	c.closed = true
	c.mu.Unlock()
	if closed {
		return nil
	}
	c.cancel(status.Error(codes.Canceled, "the connection closed"))
	close(c.gone)
	c.server.conns.Delete(c)
	if c.tenant != nil {
		c.tenant.connections.add(-1)
	}
	return c.Conn.Close()
}
