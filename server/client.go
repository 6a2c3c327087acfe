package server

import (
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/scheduler"
	"github.com/warphsm/warphsm/token"
)

// stateOverhead is what a view or an operation is charged beyond its known bytes.
const stateOverhead = 2 << 10

// A client is the state that lasts from one request to the next. It belongs to the stream that made
// it and ends with it, so there is no login ticket that could be stolen or outlive its holder.
type client struct {
	owner *rpc
	// requestLimit stays as the client was told it, whatever the settings say later.
	requestLimit int
	// secret lets more streams of the same identity share the state while the owner's is open.
	secret string
	caller scheduler.Caller
	// wholeHandles says that the client takes handles of 64 bits.
	wholeHandles atomic.Bool
	closed       atomic.Bool

	mu    sync.RWMutex
	views map[uint32]*view // nil once closed
}

// A view is a login state on one token, with what was made under it.
type view struct {
	*token.View
	slot    uint64
	account *account

	mu         sync.Mutex
	operations map[uint32]*operation
	// charged is what the account has of the session objects' memory.
	charged int
}

func (s *Server) newClient(owner *rpc) *client {
	c := &client{
		owner: owner, requestLimit: int(owner.tenant.quota.Load().RequestKiB) << 10,
		secret: rand.Text(), views: map[uint32]*view{},
	}
	s.clients.Store(c.secret, c)
	return c
}

// join lets a guest share a client. One that shows a newer certificate has proved that the client holds
// it, so the first connection goes by that one from then on, and keeps its login and its session objects.
func (s *Server) join(guest *conn, secret string) (*client, error) {
	found, _ := s.clients.Load(secret)
	c, _ := found.(*client)
	if c == nil || c.owner.tenant != guest.tenant || !c.owner.conn.who().sameName(guest.who()) {
		return nil, errors.New("there is no such stream to join")
	}
	old, shown := c.owner.conn.who().certificate, guest.who().certificate
	if shown != nil && (shown.NotAfter.After(old.NotAfter) || !shown.NotBefore.Before(old.NotBefore)) {
		c.owner.conn.identity.Store(guest.identity.Load())
	}
	return c, nil
}

// orphaned reports whether the stream that made the client has ended.
func (c *client) orphaned() bool { return c.closed.Load() || c.owner.ctx.Err() != nil }

// sweep gives back the memory of session objects that a new incarnation has ended.
func (c *client) sweep() {
	if !c.mu.TryRLock() { // opening a view may wait for the store
		return
	}
	defer c.mu.RUnlock()
	for _, v := range c.views {
		v.settle()
	}
}

func (c *client) close() {
	c.closed.Store(true)
	c.owner.server.clients.Delete(c.secret)
	c.mu.Lock()
	views := c.views
	c.views = nil
	c.mu.Unlock()
	for _, v := range views {
		if err := v.close(); err != nil {
			c.owner.server.warn("cannot close a view", "tenant", c.owner.tenant.name, "error", err)
		}
	}
}

// view returns the view of that number, and opens it on slot if it is new.
func (c *client) view(number uint32, slot uint64) (*view, error) {
	c.mu.RLock()
	v := c.views[number]
	c.mu.RUnlock()
	if v != nil {
		return v, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch v = c.views[number]; {
	case v != nil:
		return v, nil
	case c.views == nil:
		return nil, errOrphan
	}
	v, err := c.owner.openView(slot, c.owner.conn.who())
	if err != nil {
		return nil, err
	}
	c.views[number] = v
	return v, nil
}

func (c *client) closeView(number uint32) error {
	c.mu.Lock()
	v := c.views[number]
	delete(c.views, number)
	c.mu.Unlock()
	if v == nil {
		return nil
	}
	return v.close()
}

func (v *view) close() error {
	v.mu.Lock()
	operations := v.operations
	v.operations = nil
	v.mu.Unlock()
	for _, op := range operations {
		op.close()
	}
	defer v.settle()
	v.account.Give(stateOverhead)
	return v.Close()
}

// settle charges for the session objects that there are now, or reports that they do not fit.
func (v *view) settle() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	held := v.Held()
	fits := held == v.charged || v.account.Take(held-v.charged)
	if fits {
		v.charged = held
	}
	return fits
}

// grow runs a call that makes or changes objects, if there is memory for about size bytes more. It
// destroys what the call has made if that turns out not to fit.
func (v *view) grow(session token.Session, size int, call func() ([]ck.Handle, error)) ([]ck.Handle, error) {
	if size += stateOverhead; !v.settle() || !v.account.Take(size) {
		return nil, v.account.tenant.noMemory()
	}
	handles, err := call()
	v.account.Give(size)
	if err == nil && !v.settle() && slices.ContainsFunc(handles, func(h ck.Handle) bool { return !token.OnToken(h) }) {
		err = v.account.tenant.noMemory()
		for _, handle := range handles {
			err = errors.Join(err, v.Destroy(session, handle))
		}
	}
	return handles, err
}
