package server

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	health "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/config"
	"github.com/warphsm/warphsm/remote"
	"github.com/warphsm/warphsm/server/certs"
)

// shortLife is enough for a few handshakes on a loaded machine.
const shortLife = 4 * time.Second

// renew returns when the folder's new certificate ends.
func (s *site) renew(dir string, life time.Duration) time.Time {
	s.t.Helper()
	certificate, err := s.authority.Renew(dir, nil, life)
	check(s.t, err)
	return certificate.NotAfter
}

func endGauge(certificate, tenant string, when time.Time) string {
	return fmt.Sprintf("warphsm_certificate_end_timestamp_seconds{certificate=%q,tenant=%q} %v", certificate, tenant, float64(when.Unix()))
}

func TestRenewedCertificatesTakeOverWithoutAFailedCallOrALostKey(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	server, own := site.serve(Config{Timeout: 2, Metrics: "127.0.0.1:0"}), filepath.Join(site.dir, "server")
	site.login("bob", server.address)
	site.renew(own, shortLife)
	site.renew(site.certificate("alice"), shortLife)
	ends := site.renew(site.certificate("bob"), shortLife)
	alice, lazy := site.login("alice", server.address), site.stub("bob", server.address)
	lazy.must(t, loginRequest())
	key := alice.generate("key")
	passing := alice.made(alice.GenerateKey(readWrite, ck.Call{Mechanism: ck.SM4KeyGen}, nil)) // which no failover would keep

	serverEnds, aliceEnds := site.renew(own, time.Hour), site.renew(site.certificate("alice"), 2*time.Hour)
	for ; time.Since(ends) < time.Second; time.Sleep(20 * time.Millisecond) {
		check(t, alice.signBatch(key, 2))
	}
	var err error
	await(t, "the client that has not renewed to go", func() bool { _, err = lazy.ask(hello(nil)); return err != nil })
	wantStatus(t, err, codes.PermissionDenied, "has expired")
	check(t, failure(alice.Attributes(passing, nil)))
	check(t, site.login("alice", server.address).sign(key))
	server.wantMetrics(t, "warphsm_healthy 1", endGauge("server", "", serverEnds), endGauge("client", "alice", aliceEnds),
		endGauge("server-authority", "", site.authority.Ends()))
}

func TestAnExpiredServerCertificateShowsInEveryKindOfHealth(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	own := filepath.Join(site.dir, "server")
	site.renew(own, shortLife)
	server := site.serve(Config{Listen: []string{"127.0.0.1:0", "unix:" + filepath.Join(site.dir, "s")}, Metrics: "127.0.0.1:0"})
	settings := &config.Config{Server: strings.Join(server.Addresses(), ","), TLS: site.certificate("alice")}
	alice, channel := site.login("alice", server.address), site.channel("alice", server.address)
	openStub(t.Context(), t, channel).must(t, hello(nil))
	healthIs := func(serving bool, words string) {
		t.Helper()
		await(t, "the health to change", func() bool { return (server.Health() == nil) == serving })
		server.wantMetrics(t, fmt.Sprint("warphsm_healthy ", oneIf(serving)))
		status, page := server.page(t, "/healthz")
		answer, err := health.NewHealthClient(channel).Check(t.Context(), &health.HealthCheckRequest{})
		check(t, err)
		asked, err := remote.Health(settings)
		check(t, err)
		wrong := func(h remote.ServerHealth) bool { return h.Serving != serving || !strings.Contains(h.State, words) }
		if (status == http.StatusOK) != serving || (answer.Status == health.HealthCheckResponse_SERVING) != serving || slices.ContainsFunc(asked, wrong) {
			t.Fatalf("the page says %q, gRPC %v, and the command %+v", page, answer.Status, asked)
		}
	}
	healthIs(false, "expired")
	check(t, alice.sign(alice.generate("key")))
	site.login(DefaultTenant, server.Addresses()[1])
	site.renew(own, time.Hour)
	healthIs(true, "serving")
}

func TestAuthoritiesComeAndGoWhileTheServerRuns(t *testing.T) {
	old, next := newSite(t), newSite(t)
	server := old.serve(Config{Timeout: 2, Metrics: "127.0.0.1:0"})
	trust := func(dir string, sites ...*site) {
		var all []byte
		for _, s := range sites {
			text, err := os.ReadFile(filepath.Join(s.dir, "authority", certs.CertificateFile))
			check(t, err)
			all = append(all, text...)
		}
		check(t, os.WriteFile(filepath.Join(dir, certs.AuthorityFile), all, 0o600))
	}
	own, leaving := filepath.Join(old.dir, "server"), old.stub("alice", server.address)
	leaving.must(t, hello(nil))
	newcomer := connect(t, next.certificate("alice"), server.address)
	wantError(t, failure(newcomer.Slots()), ck.DeviceError, "unknown authority")
	trust(own, old, next)
	trust(next.certificate("alice"), old, next)
	check(t, failure(newcomer.Slots()))

	trust(own)
	server.awaitLog(t, "ca.pem holds no PEM certificate")
	server.wantMetrics(t, `warphsm_reload_failing{files="server"} 1`, "warphsm_healthy 1")
	leaving.must(t, hello(nil))
	trust(own, next)
	var err error
	await(t, "the old authority's client to go", func() bool { _, err = leaving.ask(hello(nil)); return err != nil })
	wantStatus(t, err, codes.PermissionDenied, "no longer trusts")
	check(t, failure(newcomer.Slots()))
}
