// Package server offers tokens over gRPC to many clients, which share one GPU and hold no keys.
//
// It trusts nothing that a client sends. A connection's certificate or Unix user picks its tenant,
// the tenant picks the tokens, and package token checks each call as it would a local one.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/experimental"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/scheduler"
	"github.com/warphsm/warphsm/server/certs"
	"github.com/warphsm/warphsm/server/wire"
)

const (
	maxHeaders = 8 << 10
	// frameSlack lets a request that is a little too large get its own refusal, and keep its stream.
	frameSlack = 64 << 10
	// warningsPerSweep keeps clients from filling the disk with the log of their refusals.
	warningsPerSweep = 20
	// ballast is heap that is never touched. Without it a busy server, whose live heap is a few
	// megabytes, would collect garbage hundreds of times a second.
	ballast = 64 << 20
	// cardBuffers is the memory for large requests and answers that the card reaches without a copy.
	// It holds the parts that one client has in flight.
	cardBuffers = 128 << 20
)

// shareBuffers leaves all buffers on the heap if there is no shared memory to be had.
var shareBuffers = sync.OnceFunc(func() {
	memory, _ := gpu.AllocShared(cardBuffers)
	wire.Buffers.Reserve(memory)
})

// A Server serves tokens on a list of addresses.
type Server struct {
	config  Config // as it was at the start
	stores  Stores
	log     *slog.Logger
	metrics *metrics
	merger  *merger

	condition atomic.Pointer[keystore.Condition]

	settings     atomic.Pointer[settings]
	own, forEtcd watchedFolder
	reloading    sync.Mutex
	// reviewDue has the next sweep look for clients to drop.
	settingsRefused, reviewDue atomic.Bool

	listeners []net.Listener
	// aliases has the abstract name of each Unix socket.
	aliases        map[string]string
	aliasListeners []net.Listener
	pagesSocket    net.Listener
	lobby          lobby
	draining       chan struct{}
	streams        sync.WaitGroup

	connections, memory budget
	warnings            atomic.Int64
	conns               sync.Map // of *conn
	clients             sync.Map // of *client, by secret
	lightClients        sync.Map // of *lightClient, by secret

	mu      sync.Mutex
	tenants map[string]*tenant
}

// Listen checks the settings and opens the server's addresses. Serve must follow.
func Listen(config Config, stores Stores, log *slog.Logger) (*Server, error) {
	first, err := newSettings(config)
	if err != nil {
		return nil, err
	}
	s := &Server{config: first.Config, stores: stores, log: log, draining: make(chan struct{}), tenants: map[string]*tenant{}, aliases: map[string]string{}}
	if config.Etcd.TLS != "" && len(config.Etcd.Endpoints) > 0 {
		if s.forEtcd.Folder, err = certs.Open(config.Etcd.TLS); err != nil {
			return nil, err
		}
	}
	s.apply(first)
	s.condition.Store(new(keystore.Condition))
	s.metrics = newMetrics(s)
	s.merger = scheduler.NewMerger(runners, wire.Buffers, s.runBatch)
	if err := s.listenAll(); err != nil {
		for _, l := range s.listeners {
			l.Close()
		}
		return nil, err
	}
	for _, l := range s.listeners {
		s.listenAlias(l)
	}
	return s, nil
}

func (s *Server) listenAll() (err error) {
	for _, address := range s.config.Listen {
		l, err := s.listen(address)
		if err != nil {
			return err
		}
		s.listeners = append(s.listeners, l)
	}
	if s.config.Metrics != "" {
		s.pagesSocket, err = s.listenMetrics()
	}
	return err
}

// Addresses returns where the server listens, with the ports that the system chose for port 0.
func (s *Server) Addresses() []string {
	return wire.Map(s.listeners, func(l net.Listener) string {
		return wire.Address{Network: l.Addr().Network(), Place: l.Addr().String()}.String()
	})
}

// MetricsAddress returns where the pages of metrics and health are, if anywhere.
func (s *Server) MetricsAddress() string {
	if s.pagesSocket == nil {
		return ""
	}
	return s.pagesSocket.Addr().String()
}

// Serve serves until ctx ends. Then it answers the requests that are running, sends its clients
// elsewhere, and wipes the keys.
func (s *Server) Serve(ctx context.Context) error {
	defer runtime.KeepAlive(make([]byte, ballast))
	shareBuffers()
	grpcServer := s.newGRPC()
	listeners := slices.Concat(s.listeners, s.aliasListeners)
	failed := make(chan error, len(listeners)+1)
	for _, l := range listeners {
		go func() { failed <- grpcServer.Serve(l) }()
	}
	if s.pagesSocket != nil {
		pages := s.newPages()
		defer pages.Close()
		go func() { failed <- pages.Serve(s.pagesSocket) }()
	}
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	go s.watchStores(watching)
	s.log.Info("serving", "listen", s.Addresses(), "metrics", s.MetricsAddress())
	err := s.sweepUntil(ctx, failed)
	return errors.Join(err, s.drain(grpcServer))
}

func (s *Server) newGRPC() *grpc.Server {
	grpcServer := grpc.NewServer(
		grpc.Creds(gate{credentials.NewTLS(s.serverTLS(nil)), s}),
		grpc.InTapHandle(openRPC),
		grpc.ForceServerCodecV2(wire.Codec{}),
		experimental.BufferPool(wire.Buffers),
		grpc.ConnectionTimeout(s.config.Timeout.Duration()),
		grpc.MaxHeaderListSize(maxHeaders),
		grpc.MaxRecvMsgSize(s.config.largestRequest()+frameSlack),
		grpc.StaticStreamWindowSize(wire.Window),
		grpc.StaticConnWindowSize(wire.Window),
		// TLS has a read buffer, and another for each of many idle connections would add up. openRPC
		// depends on there being none.
		grpc.ReadBufferSize(0),
		grpc.WriteBufferSize(wire.WriteBuffer),
		grpc.KeepaliveParams(keepalive.ServerParameters{
			Time: 3 * wire.PingEvery, Timeout: 2 * wire.PingEvery, MaxConnectionIdle: s.config.Timeout.Duration(),
		}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: wire.PingEvery / 2, PermitWithoutStream: true}),
		grpc.WaitForHandlers(true),
	)
	wire.RegisterHSMServer(grpcServer, service{server: s})
	health.RegisterHealthServer(grpcServer, service{server: s})
	return grpcServer
}

// sweepUntil looks after all connections from one goroutine, so that they need no timers.
func (s *Server) sweepUntil(ctx context.Context, failed <-chan error) error {
	ticks := time.Tick(min(time.Second, s.config.Timeout.Duration()/4))
	var outage error
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-failed:
			return err
		case now := <-ticks:
			outage = s.sweep(now, outage)
		}
	}
}

func (s *Server) sweep(now time.Time, before error) (outage error) {
	if dropped := s.warnings.Swap(0) - warningsPerSweep; dropped > 0 {
		s.log.Warn("warnings left out", "count", dropped)
	}
	switch outage = s.storeHealth(); {
	case outage != nil && before == nil:
		s.log.Error("not serving", "reason", status.Convert(outage).Message())
	case outage == nil && before != nil:
		s.log.Info("serving again")
	}
	for c := range s.conns.Range {
		c.(*conn).sweep(now)
		if outage != nil {
			c.(*conn).end(outage)
		}
	}
	for _, c := range s.clients.Range {
		c.(*client).sweep()
	}
	for _, c := range s.lightClients.Range {
		c.(*lightClient).sweep(outage)
	}
	s.watch("etcd", &s.forEtcd)
	if s.watch("server", &s.own) {
		s.review()
	} else if s.reviewDue.Swap(false) {
		s.dropUnwelcome()
	}
	return outage
}

func (s *Server) drain(grpcServer *grpc.Server) (err error) {
	s.log.Info("draining")
	close(s.draining)
	patience := time.AfterFunc(s.settings.Load().Drain.Duration(), grpcServer.Stop)
	s.drainLightClients()
	grpcServer.GracefulStop()
	patience.Stop()
	s.streams.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.tenants {
		err = errors.Join(err, t.tokens.Close())
	}
	s.log.Info("stopped")
	return err
}

var errDraining = status.Error(codes.Unavailable, "the server is shutting down")

// Health says why the server cannot serve every client in full, if it cannot.
func (s *Server) Health() error { return cmp.Or(s.readiness(), s.condition.Load().Trouble) }

// readiness says why clients should go elsewhere. A store that takes no writes is no reason: all
// servers share it, and they still sign.
func (s *Server) readiness() error { return cmp.Or(s.outage(), s.certificateHealth()) }

// outage says why the server takes no clients, if it takes none.
func (s *Server) outage() error {
	select {
	case <-s.draining:
		return errDraining
	default:
		return s.storeHealth()
	}
}

func (s *Server) storeHealth() error {
	if err := s.stores.Health(); err != nil {
		return status.Error(codes.Unavailable, err.Error())
	}
	return nil
}

func (s *Server) warn(message string, args ...any) {
	if s.warnings.Add(1) <= warningsPerSweep {
		s.log.Warn(message, args...)
	}
}

// service holds the methods that gRPC calls.
type service struct {
	wire.UnimplementedHSMServer
	health.UnimplementedHealthServer
	server *Server
}

// Check implements gRPC's health protocol.
func (s service) Check(ctx context.Context, request *health.HealthCheckRequest) (*health.HealthCheckResponse, error) {
	rpcOf(ctx).arrived(proto.Size(request))
	ask := s.server.Health
	if request.GetService() == "ready" {
		ask = s.server.readiness
	}
	if ask() != nil {
		return &health.HealthCheckResponse{Status: health.HealthCheckResponse_NOT_SERVING}, nil
	}
	return &health.HealthCheckResponse{Status: health.HealthCheckResponse_SERVING}, nil
}
