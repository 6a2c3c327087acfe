package server

import (
	"cmp"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/status"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/light"
	"github.com/warphsm/warphsm/module"
	"github.com/warphsm/warphsm/token"
)

// A lightClient is a process that has loaded libwarphsm-client.so. It takes one of its tenant's places
// for connections, and a second of the server's for the descriptor of its journal.
type lightClient struct {
	*light.Client
	account
	windows account
	server  *Server
	who     identity
	ending  sync.Once

	stateMu sync.Mutex
	// socket is nil while the client's host has closed it.
	socket *socket
	ended  bool
	tokens map[uint64]*lightToken
}

// greet takes over a connection from a light client. The deadline of its handshake still holds.
func (s *Server) greet(socket *socket, local *net.UnixConn, who identity) {
	secret, err := light.ReadHello(local)
	var c *lightClient
	if err == nil {
		c, err = s.admitLight(who, secret, socket)
	}
	if err != nil {
		why := status.Convert(err).Message()
		s.warn("client refused", "client", who, "reason", why)
		light.Refuse(local, why)
		socket.Close()
		return
	}
	socket.lobby.leave(socket)
	_ = local.SetDeadline(time.Time{}) // it fails only on a closed socket, as reading will
	go func() { c.detach(socket, c.Serve(local, s.aliases[local.LocalAddr().String()])) }()
}

func (s *Server) admitLight(who identity, secret light.Secret, socket *socket) (*lightClient, error) {
	name, err := s.settings.Load().roster.tenantOf(who)
	if err != nil {
		s.metrics.strangers.Inc()
		return nil, err
	}
	t := s.tenant(name)
	if secret != (light.Secret{}) {
		found, _ := s.lightClients.Load(secret)
		if c, _ := found.(*lightClient); c != nil && c.tenant == t && c.attach(socket) {
			return c, nil
		}
		return nil, errors.New("the server does not have this client any more")
	}
	if err := t.takePlace(); err != nil {
		return nil, err
	}
	c := &lightClient{account: account{tenant: t}, windows: account{tenant: t}, server: s, who: who, socket: socket}
	if c.Client, err = light.NewClient(c); err != nil {
		t.connections.add(-1)
		return nil, err
	}
	s.connections.add(1)
	s.lobby.sockets.add(1)
	return c, s.enlist(c)
}

// enlist lets a drain find a client, unless that has begun.
func (s *Server) enlist(c *lightClient) error {
	s.mu.Lock()
	err := s.outage()
	if err == nil {
		s.streams.Add(1)
		s.lightClients.Store(c.Secret, c)
	}
	s.mu.Unlock()
	if err != nil {
		c.release(true)
	}
	return err
}

func (c *lightClient) attach(socket *socket) bool {
	c.stateMu.Lock()
	defer c.stateMu.Unlock()
	if c.ended {
		return false
	}
	if c.socket != nil {
		c.socket.Close()
	}
	c.socket = socket
	return true
}

// detach follows the end of a socket. A client that still maps its journal may come back on another.
func (c *lightClient) detach(socket *socket, why error) {
	socket.Close()
	c.stateMu.Lock()
	current := c.socket == socket
	if current {
		c.socket = nil
	}
	c.stateMu.Unlock()
	if errors.Is(why, light.ErrMalformed) {
		c.tenant.meters.refuse(refusedMalformed)
		c.server.warn("client dropped", "tenant", c.tenant.name, "client", c.who, "reason", why)
		c.end(true)
	} else if current && c.Journal.Abandoned() {
		c.end(true)
	}
}

func (c *lightClient) sweep(outage error) {
	c.stateMu.Lock()
	detached, tokens := c.socket == nil, slices.Collect(maps.Values(c.tokens))
	c.stateMu.Unlock()
	err := c.server.settings.Load().roster.confirm(c.who, c.tenant)
	if err != nil {
		c.server.warn("client refused", "client", c.who, "reason", err)
	}
	if gone := detached && c.Journal.Abandoned(); gone || cmp.Or(err, outage) != nil {
		c.server.lightClients.Delete(c.Secret)
		go c.end(gone)
		return
	}
	for _, t := range tokens {
		t.view.settle()
	}
	c.Trim(false)
}

func (s *Server) drainLightClients() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, value := range s.lightClients.Range {
		go func(c *lightClient) {
			c.Drain(s.settings.Load().Drain.Duration())
			c.end(false)
		}(value.(*lightClient))
	}
}

func (c *lightClient) end(discard bool) {
	c.ending.Do(func() {
		defer c.server.streams.Done()
		c.server.lightClients.Delete(c.Secret)
		c.stateMu.Lock()
		c.ended = true
		if c.socket != nil {
			defer c.socket.Close()
		}
		c.stateMu.Unlock()
		c.release(discard)
	})
}

func (c *lightClient) release(discard bool) {
	if err := c.Close(discard); err != nil {
		c.server.warn("cannot close a light client", "tenant", c.tenant.name, "error", err)
	}
	c.settle()
	c.windows.settle()
	c.tenant.connections.add(-1)
	c.server.connections.add(-1)
	c.server.lobby.sockets.add(-1)
}

// Open implements light.Host.
func (c *lightClient) Open(lastSession *atomic.Uint64) (*module.Module, error) {
	var profiles map[string]string
	if read := c.server.config.Profiles; read != nil {
		var err error
		if profiles, err = read(); err != nil {
			return nil, ck.GeneralError.Errorf("%w", err)
		}
	}
	c.stateMu.Lock()
	defer c.stateMu.Unlock()
	c.tokens = map[uint64]*lightToken{}
	return module.New(func() (token.Provider, error) { return &lightProvider{client: c}, nil }, profiles, lastSession)
}

// MayWatch implements light.Host.
func (c *lightClient) MayWatch() error {
	if c.tenant.name != DefaultTenant {
		return ck.FunctionRejected.Errorf("the counters are those of the whole server, so only tenant %s may read them", DefaultTenant)
	}
	return nil
}

// Admit implements light.Host.
func (c *lightClient) Admit() error { return c.tenant.enqueue() }

// Done implements light.Host.
func (c *lightClient) Done(batch bool, took time.Duration, err error) {
	t, meter := c.tenant, c.tenant.meters.calls
	if t.queue.add(-1); batch {
		meter = t.meters.batches
	}
	meter.observe(took, err)
	if errors.Is(err, token.ErrStorage) {
		t.meters.refuse(refusedStorage)
	} else if ck.Code(err) == ck.GeneralError {
		c.server.warn("call failed", "tenant", t.name, "client", c.who, "error", err)
	}
}

// TakeSpare implements light.Host. It leaves the client as much again, and the tenant three quarters.
func (c *lightClient) TakeSpare(size int) bool {
	memory := &c.tenant.memory
	if memory.used.Load()+int64(size) > memory.limit.Load()/accountShare || !c.Take(2*size) {
		return false
	}
	c.Give(size)
	return true
}

// TakeWindow implements light.Host.
func (c *lightClient) TakeWindow(size int) bool { return c.windows.Take(size) }

// NoMemory implements light.Host.
func (c *lightClient) NoMemory() error { return c.tenant.noMemory() }

func (c *lightClient) token(slot uint64) *lightToken {
	c.stateMu.Lock()
	defer c.stateMu.Unlock()
	return c.tokens[slot]
}

// A lightProvider is the tenant's tokens from one C_Initialize to its C_Finalize. Its module orders its calls.
type lightProvider struct {
	client *lightClient
	opened []*lightToken
	closed bool
}

func (p *lightProvider) Slots() ([]uint64, error) { return p.client.tenant.tokens.Slots() }

func (p *lightProvider) Open(slot uint64) (token.Token, error) {
	c := p.client
	if p.closed {
		return nil, ck.CryptokiNotInitialized
	}
	v, err := c.openView(slot, c.who)
	if err != nil {
		return nil, err
	}
	t := &lightToken{Neutral: v, view: v, client: c, journal: newTokenJournal(c.Journal, slot)}
	p.opened = append(p.opened, t)
	c.stateMu.Lock()
	defer c.stateMu.Unlock()
	c.tokens[slot] = t
	return t, nil
}

func (p *lightProvider) Close() (err error) {
	p.closed = true
	for _, t := range p.opened {
		err = errors.Join(err, t.Close())
	}
	return err
}
