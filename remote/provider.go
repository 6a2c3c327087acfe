// Package remote is the token behind WARPHSM_SERVER: the token interface, spoken to `warphsm serve`.
//
// It decides nothing about keys. It does keep what it needs to carry on with another server when
// one fails: each view's login, the recipes of its session objects, and what its operations have had.
package remote

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/grpclog"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/config"
	"github.com/warphsm/warphsm/internal/fresh"
	"github.com/warphsm/warphsm/internal/logging"
	"github.com/warphsm/warphsm/server/certs"
	"github.com/warphsm/warphsm/server/wire"
	"github.com/warphsm/warphsm/token"
)

const (
	// patience is how long after losing its server a client keeps looking before calls fail. It
	// covers a restart, or an election in etcd.
	patience   = 5 * time.Second
	retryPause = 100 * time.Millisecond
	// maxAttempts keeps a request that brings down every server it meets from doing so for ever.
	maxAttempts = 6
)

// gRPC prints errors by default, and standard error belongs to the program that loaded us.
func init() { grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, io.Discard)) }

// A provider is the slots of one tenant, on whichever of its servers answers.
type provider struct {
	servers  []Endpoint
	current  atomic.Pointer[link]
	lastView atomic.Uint32
	closed   atomic.Bool
	loggedIn sync.Map // of *view

	mu      sync.Mutex // held while connecting
	next    int
	failure error // of the last search for a server
	failed  time.Time
}

// Open returns the tokens of the servers in the settings. It connects on first use.
func Open(settings *config.Config) (token.Provider, error) {
	p, err := newProvider(settings)
	if err != nil {
		return nil, err
	}
	// An order of its own spreads clients that share a list, and spreads them again when a server goes.
	fresh.Rand.Shuffle(len(p.servers), func(i, j int) { p.servers[i], p.servers[j] = p.servers[j], p.servers[i] })
	return p, nil
}

// TLSFolder returns where the client's certificate is.
func TLSFolder(settings *config.Config) string { return settings.Path(cmp.Or(settings.TLS, "tls")) }

func newProvider(settings *config.Config) (*provider, error) {
	p, last := new(provider), Endpoint{}
	var err error
	if last.User, err = lookUpUser(settings.ServerUser); err != nil {
		return nil, err
	}
	for text := range strings.SplitSeq(settings.Server, ",") {
		if last.Address, err = wire.ParseAddress(text); err != nil {
			return nil, fmt.Errorf("WARPHSM_SERVER: %w", err)
		}
		if !last.Unix() && last.TLS == nil {
			if last.TLS, err = certs.Open(TLSFolder(settings)); err != nil {
				return nil, fmt.Errorf("the client's certificate (WARPHSM_TLS): %w", err)
			}
		}
		p.servers = append(p.servers, last)
	}
	return p, nil
}

func (p *provider) Slots() ([]uint64, error) {
	m := message{request: &wire.Request{Call: &wire.Request_Slots{Slots: &wire.Nothing{}}}}
	err := p.attempt(func(l *link) error { return l.exchange(&m) })
	return m.reply.GetNumbers(), err
}

func (p *provider) Open(slot uint64) (token.Token, error) {
	slots, err := p.Slots()
	if err != nil {
		return nil, err
	}
	if !slices.Contains(slots, slot) {
		return nil, ck.SlotIDInvalid.Errorf("the server has no slot %d", slot)
	}
	v := &view{provider: p, number: p.lastView.Add(1), slot: slot}
	v.recipes.bySession = map[uint64]map[*recipe]struct{}{}
	v.lastHandle.Store(fresh.Rand.Uint32())
	return v, nil
}

// Close hangs up, upon which the server closes the views.
func (p *provider) Close() error {
	p.closed.Store(true)
	defer p.loggedIn.Range(func(v, _ any) bool { v.(*view).forget(); return true })
	p.mu.Lock()
	defer p.mu.Unlock()
	if l := p.current.Load(); l != nil {
		l.fail(errClosed)
		l.workers.Wait()
	}
	return nil
}

var errClosed = errors.New("the client has closed")

// attempt calls try on the current link, and again on a new one for as long as links break under it.
func (p *provider) attempt(try func(*link) error) (err error) {
	for range maxAttempts {
		var l *link
		if l, err = p.link(); err != nil {
			return err
		}
		if err = try(l); err == nil {
			return nil
		}
		if lost, ok := errors.AsType[*lostError](err); !ok || !lost.worthRetrying() {
			break
		}
	}
	return err
}

// link returns a link that was working when last seen.
func (p *provider) link() (*link, error) {
	if l := p.current.Load(); l.alive() {
		return l, nil
	}
	asked := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	old := p.current.Load()
	switch {
	case old.alive():
		return old, nil
	case p.failed.After(asked):
		return nil, p.failure // callers that queued behind a search share its outcome
	case old != nil:
		logging.Warn("lost the server", "error", old.lost.Load())
	}
	for !p.closed.Load() {
		l, err := p.search()
		if err == nil {
			p.current.Store(l)
			return l, nil
		}
		if old == nil || time.Since(old.lost.Load().when) > patience {
			p.failure, p.failed = ck.DeviceError.Errorf("no server answers: %s", err.Error()), time.Now()
			return nil, p.failure
		}
		time.Sleep(retryPause/2 + time.Duration(fresh.Rand.Int64N(int64(retryPause))))
	}
	return nil, ck.DeviceError.Errorf("%w", errClosed)
}

// search tries each server once, the one that was used last at the end.
func (p *provider) search() (*link, error) {
	var failures []string
	for range p.servers {
		server := p.servers[p.next]
		p.next = (p.next + 1) % len(p.servers)
		l, err := dial(server, nil)
		if err == nil {
			logging.Info("connected", "server", server.String())
			l.followRenewals(l.shown)
			return l, nil
		}
		failures = append(failures, err.Error())
	}
	return nil, errors.New(strings.Join(failures, "; "))
}
