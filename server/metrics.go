package server

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc/status"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/scheduler"
)

// A refusal is a reason to turn a request or a client away, as the metrics name it.
type refusal string

const (
	refusedConnections refusal = "connections"
	refusedLogins      refusal = "logins"
	refusedMalformed   refusal = "malformed"
	refusedMemory      refusal = "memory"
	refusedQueue       refusal = "queue"
	refusedSize        refusal = "size"
	refusedSlow        refusal = "slow"
	refusedStorage     refusal = "storage"
	refusedTokens      refusal = "tokens"
)

type metrics struct {
	registry *prometheus.Registry
	add      promauto.Factory

	seconds                   *prometheus.HistogramVec
	failures, refusals, items *prometheus.CounterVec
	strangers                 prometheus.Counter
	merged                    prometheus.Histogram
}

func newMetrics(s *Server) *metrics {
	m := &metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.add = promauto.With(prometheus.WrapRegistererWithPrefix("warphsm_", m.registry))
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return m.add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m.failures = counter("failures_total", "Requests that returned an error.", "tenant", "code")
	m.refusals = counter("refusals_total", "Requests and connections that a quota turned away.", "tenant", "reason")
	m.items = counter("batch_items_total", "Items of batches served.", "tenant")
	m.strangers = counter("strangers_total", "Connections that were admitted to no tenant.").WithLabelValues()
	m.seconds = m.add.NewHistogramVec(prometheus.HistogramOpts{
		Name: "request_seconds", Help: "Time from a request's arrival to its answer.",
		Buckets: prometheus.ExponentialBuckets(25e-6, 2, 18),
	}, []string{"tenant", "kind"})
	m.merged = m.add.NewHistogram(prometheus.HistogramOpts{
		Name: "merged_requests", Help: "Batch requests that ran as one call.",
		Buckets: prometheus.ExponentialBuckets(1, 2, 12),
	})
	gauge := func(name, help string, value func() float64) {
		m.add.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, value)
	}
	gauge("healthy", "1 while the server can serve every client in full.", func() float64 { return oneIf(s.Health() == nil) })
	gauge("connections_limit", "The most connections of all tenants.", func() float64 { return float64(s.connections.limit.Load()) })
	gauge("store_used_bytes", "What the fullest member of etcd holds, or the file system of the tokens.",
		func() float64 { return float64(s.condition.Load().Used) })
	gauge("store_limit_bytes", "What that can hold, or 0 if it is unknown.", func() float64 { return float64(s.condition.Load().Limit) })
	gauge("store_blocked", "1 while the store is full, or a process holds a token without end.",
		func() float64 { return oneIf(s.condition.Load().Trouble != nil) })
	m.registry.MustRegister(fileGauges{s})
	for name := range scheduler.Counters() {
		m.add.NewCounterFunc(prometheus.CounterOpts{Name: "engine_total", Help: "Where batches ran.", ConstLabels: prometheus.Labels{"counter": name}},
			func() float64 { return float64(scheduler.Counters()[name]) })
	}
	return m
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

type tenantMeters struct {
	calls, batches callMeter
	items          prometheus.Counter
	refusals       *prometheus.CounterVec
}

type callMeter struct {
	seconds  prometheus.Observer
	failures *prometheus.CounterVec
}

func (m *metrics) forTenant(t *tenant) tenantMeters {
	label := prometheus.Labels{"tenant": t.name}
	gauge := func(name, help string, b *budget) {
		m.add.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: label},
			func() float64 { return float64(b.used.Load()) })
	}
	gauge("connections", "Open connections, and their further streams.", &t.connections)
	gauge("queued_requests", "Requests that are waiting or running.", &t.queue)
	gauge("memory_bytes", "Memory that counts against the quota.", &t.memory)
	failures := m.failures.MustCurryWith(label)
	return tenantMeters{
		calls:    callMeter{m.seconds.WithLabelValues(t.name, "call"), failures},
		batches:  callMeter{m.seconds.WithLabelValues(t.name, "batch"), failures},
		items:    m.items.With(label),
		refusals: m.refusals.MustCurryWith(label),
	}
}

func (m tenantMeters) refuse(reason refusal) { m.refusals.WithLabelValues(string(reason)).Inc() }

func (m callMeter) observe(took time.Duration, err error) {
	m.seconds.Observe(took.Seconds())
	if err != nil {
		m.failures.WithLabelValues(ck.Code(err).Error()).Inc()
	}
}

// listenMetrics opens the address of the pages. They name the tenants, so beyond loopback they ask
// for a certificate that is listed for them.
func (s *Server) listenMetrics() (net.Listener, error) {
	inner, err := net.Listen("tcp", s.config.Metrics)
	if err != nil {
		return nil, err
	}
	socket := &listener{inner, s, new(lobby)}
	if socket.lobby.sockets.limit.Store(pageSockets); socket.Addr().(*net.TCPAddr).IP.IsLoopback() {
		return socket, nil
	}
	if err := s.loadTLS("the metrics address " + s.config.Metrics); err != nil {
		socket.Close()
		return nil, err
	}
	return tls.NewListener(socket, s.serverTLS(s.mayWatch)), nil
}

func (s *Server) mayWatch(state tls.ConnectionState) error {
	who := identityIn(state)
	err := cmp.Or(s.settings.Load().roster.mayWatch(who), who.checkStanding(s.own.Last()))
	if err != nil {
		s.warn("client refused", "page", "metrics", "reason", err)
	}
	return err
}

func (s *Server) newPages() *http.Server {
	pages := http.NewServeMux()
	pages.Handle("GET /metrics", promhttp.HandlerFor(s.metrics.registry, promhttp.HandlerOpts{}))
	for path, ask := range map[string]func() error{"/healthz": s.Health, "/readyz": s.readiness} {
		pages.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
			if err := ask(); err != nil {
				http.Error(w, status.Convert(err).Message(), http.StatusServiceUnavailable)
				return
			}
			fmt.Fprintln(w, "ok")
		})
	}
	// A connection may be older than the settings.
	guarded := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.TLS != nil && s.mayWatch(*r.TLS) != nil {
			w.Header().Set("Connection", "close")
			http.Error(w, "this certificate may not read the pages", http.StatusForbidden)
			return
		}
		pages.ServeHTTP(w, r)
	})
	timeout := s.config.Timeout.Duration()
	return &http.Server{
		Handler: guarded, ReadTimeout: timeout, WriteTimeout: timeout, MaxHeaderBytes: maxHeaders,
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}
}
