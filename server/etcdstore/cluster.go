// Package etcdstore keeps tokens in an etcd cluster, so that several servers can share them. Like
// every keystore.Store, it sees only sealed records.
//
// Under the cluster's prefix, each token has a head and one generation of entries:
//
//	v1/heads/TENANT/SLOT      which generation is current, and the version
//	v1/heads/TENANT/SLOT!     the fuse, whose deletion tells of deletions in a full cluster
//	v1/data/GENERATION/KEY    an entry
//	v1/data/GENERATION~...    the parts of long entries
//	v1/drafts/NAME            data that no head leads to; it goes unless NAME/alive is there
//	v1/pins/NAME              keeps the history for a long reader
//	v1/turns/TENANT/SLOT      present while a transaction that lost a race has the next go
//
// Every transaction rewrites the head, on condition that the head has not changed since it was read.
package etcdstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	etcd "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/warphsm/warphsm/internal/erase"
	"github.com/warphsm/warphsm/internal/logging"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/server/certs"
)

// DefaultLease outlasts an election at etcd's default settings.
const DefaultLease = 5 * time.Second

// Options say how to reach a cluster.
type Options struct {
	Endpoints []string
	// Prefix starts every key. It is "/warphsm/" if empty.
	Prefix string
	// TLS is the folder of the certificate to show to etcd. Only loopback endpoints do without.
	TLS string
	// Lease is how long what was read stays trusted without word from the cluster.
	Lease time.Duration
}

// A Cluster is a connection to etcd that follows the heads of all tokens.
type Cluster struct {
	client                           *etcd.Client
	web                              *http.Transport // to the members' metrics
	heads, data, drafts, pins, turns string
	// writer names this connection in the heads.
	writer    string
	lease     time.Duration
	ctx       context.Context
	cancel    context.CancelFunc
	followers sync.WaitGroup
	eras      eras

	// written counts the bytes since the last compaction, and inUse is what a member last said it holds.
	written, inUse atomic.Int64
	compactSoon    chan struct{}

	// validUntil is when the lease ends, as time since start, which no change of the clock affects.
	start      time.Time
	validUntil atomic.Int64

	mu     sync.Mutex
	tokens map[string]*shared // by head key
}

// Open connects to a cluster, and fails unless a quorum answers within the lease.
func Open(options Options) (*Cluster, error) {
	config, err := options.clientConfig()
	if err != nil {
		return nil, err
	}
	prefix := strings.TrimSuffix(cmp.Or(options.Prefix, "/warphsm"), "/") + "/v1/"
	c := &Cluster{
		heads: prefix + "heads/", data: prefix + "data/", drafts: prefix + "drafts/", pins: prefix + "pins/", turns: prefix + "turns/",
		web:    &http.Transport{TLSClientConfig: config.TLS.Clone(), DisableKeepAlives: true},
		writer: rand.Text()[:8], lease: cmp.Or(options.Lease, DefaultLease), compactSoon: make(chan struct{}, 1),
		start: time.Now(), tokens: map[string]*shared{},
	}
	if c.lease < 100*time.Millisecond {
		return nil, fmt.Errorf("the lease of %v is shorter than the least, 0.1 seconds", c.lease)
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.eras.next(c.ctx, nil)
	config.DialOptions = append(config.DialOptions, grpc.WithStatsHandler(connectionWatcher{c}))
	if c.client, err = etcd.New(config); err != nil {
		c.cancel()
		return nil, err
	}
	if err := c.persist(c.renew); err != nil {
		c.Close()
		return nil, fmt.Errorf("%s: %w", strings.Join(options.Endpoints, ", "), err)
	}
	c.followers.Go(c.poll)
	c.followers.Go(c.watch)
	c.followers.Go(c.keepHistoryShort)
	c.followers.Go(func() {
		for c.sweep(""); c.pause(3 * c.lease); {
			c.sweep("")
		}
	})
	return c, nil
}

func (o Options) clientConfig() (config etcd.Config, err error) {
	config = etcd.Config{
		Endpoints: o.Endpoints, Logger: zap.NewNop(),
		DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: 3 * time.Second,
		DialOptions: []grpc.DialOption{
			grpc.WithNoProxy(),
			// gRPC's own pauses grow to two minutes, for all of which the server would stay out.
			grpc.WithConnectParams(grpc.ConnectParams{
				Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
				MinConnectTimeout: 5 * time.Second,
			}),
		},
	}
	if o.TLS != "" {
		if config.TLS, err = certs.Load(o.TLS); err != nil {
			return config, err
		}
	}
	for _, endpoint := range o.Endpoints {
		u, err := url.Parse(endpoint)
		switch {
		case err != nil || u.Scheme != "http" && u.Scheme != "https":
			return config, fmt.Errorf("the etcd endpoint %q must look like https://HOST:PORT", endpoint)
		case (u.Scheme == "https") != (o.TLS != ""):
			return config, fmt.Errorf("the etcd endpoint %q: https:// and the tls setting go together", endpoint)
		case u.Scheme == "http" && !isLoopback(u.Hostname()):
			// Whoever reads a token's header can guess at its PINs without limit.
			return config, fmt.Errorf("the etcd endpoint %q is not on this machine, so it needs https:// and the tls setting", endpoint)
		}
	}
	return config, nil
}

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return host == "localhost" || address.IsLoopback()
}

// Close ends the connection.
func (c *Cluster) Close() error {
	c.cancel()
	c.followers.Wait()
	return c.client.Close()
}

// Backend returns the tokens of one tenant, whose name must have no slash.
func (c *Cluster) Backend(tenant string) keystore.Backend { return backend{c, c.heads + tenant + "/"} }

// ErrCutOff means that no quorum of the cluster has answered for as long as the lease.
var ErrCutOff = errors.New("the server is cut off from etcd")

// Health returns ErrCutOff if a token may have changed longer than the lease ago, unnoticed.
func (c *Cluster) Health() error {
	if int64(time.Since(c.start)) > c.validUntil.Load() {
		return ErrCutOff
	}
	return nil
}

// renew reads every head through the quorum. Whatever was committed before it asked is then known
// here, so the lease runs from that moment.
func (c *Cluster) renew(ctx context.Context) error {
	for {
		asked, when := c.now(), time.Since(c.start)
		heads, err := c.client.Get(ctx, c.heads, etcd.WithPrefix())
		if err != nil {
			return err
		}
		if c.answered(asked, heads.Header.Revision); asked.ctx.Err() != nil {
			continue
		}
		c.observeAll(asked.era, heads)
		if c.Health() != nil {
			c.eras.next(c.ctx, asked.era)
		}
		c.validUntil.Store(int64(when + c.lease))
		return nil
	}
}

func (c *Cluster) observeAll(e *era, heads *etcd.GetResponse) {
	entries := byKey(heads.Kvs)
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, token := range c.tokens {
		(&store{c, key, token}).take(e, heads.Header.Revision, entries)
	}
}

func (c *Cluster) poll() {
	for c.pause(c.lease / 20) {
		_ = c.once(c.renew) // the lease running out is what a failure means
	}
}

// watch only makes changes known sooner than poll would. Nothing relies on it.
func (c *Cluster) watch() {
	for c.pause(0) {
		e := c.eras.current.Load()
		for change := range c.client.Watch(etcd.WithRequireLeader(e.ctx), c.heads, etcd.WithPrefix()) {
			for _, event := range change.Events {
				if key := string(event.Kv.Key); strings.HasSuffix(key, fuseSuffix) {
					_ = c.once(c.renew)
				} else {
					c.token(key).observe(e, event.Kv.ModRevision, event.Kv.Value)
				}
			}
		}
		if e.ctx.Err() == nil {
			c.pause(c.lease / 20)
		}
	}
}

// pause reports whether the cluster is still open after a while.
func (c *Cluster) pause(d time.Duration) bool {
	var over <-chan time.Time
	erase.Timed(func() { over = time.After(d) })
	select {
	case <-c.ctx.Done():
	case <-over:
	}
	return c.ctx.Err() == nil
}

func (c *Cluster) token(key string) *shared {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tokens[key] == nil {
		c.tokens[key] = new(shared)
	}
	return c.tokens[key]
}

// warn logs a failure that must not fail the call that met it.
func warn(what string, err error) {
	if err != nil {
		logging.Warn(what, "cause", err)
	}
}
