package server

import (
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/server/certs"
)

func (r *running) mustReload(t *testing.T, change func(*Config)) {
	t.Helper()
	if needRestart, err := r.reload(change); err != nil || needRestart != nil {
		t.Fatalf("the reload leaves out %q: %v", needRestart, err)
	}
}

func TestAReloadDropsOnlyThoseWhoAreNoLongerAdmitted(t *testing.T) {
	site, server := serveSite(t, Config{Tenants: map[string]Tenant{"shop": {Clients: []string{"kept", "revoked", "unlisted", "moved"}}}})
	site.login("kept", server.address)
	streams := map[string]stub{}
	for _, name := range []string{"kept", "revoked", "unlisted", "moved"} {
		streams[name] = site.stub(name, server.address)
		streams[name].must(t, loginRequest())
	}
	server.mustReload(t, func(c *Config) {
		c.Revoked = []string{certs.Serial(site.folder(site.certificate("revoked")).Last().Certificate())}
		c.Tenants = map[string]Tenant{"shop": {Clients: []string{"kept", "revoked", "new"}}, "moved": {}}
	})
	for name, words := range map[string]string{"revoked": "is revoked", "unlisted": "belongs to no tenant", "moved": "another tenant now"} {
		wantStatus(t, failure(streams[name].ask(hello(nil))), codes.PermissionDenied, words)
	}
	wantStatus(t, failure(site.stub("revoked", server.address).ask(hello(nil))), codes.PermissionDenied, "is revoked")
	if site.stub("new", server.address).must(t, loginRequest()); !streams["kept"].loggedIn(t) {
		t.Error("a client that is still listed has lost its login")
	}
}

func TestAReloadChangesTheQuotasOfClientsThatAreConnected(t *testing.T) {
	site := newSite(t)
	socket := filepath.Join(site.dir, "socket")
	server := site.serve(Config{Listen: []string{"127.0.0.1:0", "unix:" + socket}, Quota: Quota{Connections: 1, StorageMiB: 1}})
	alice := site.login("alice", server.address)
	create := func(u user, onToken bool) error {
		return failure(u.Create(readWrite, dataObject(600<<10, ck.Token.Bool(onToken))))
	}
	check(t, create(alice, true))
	wantError(t, create(alice, true), ck.DeviceMemory, "quota of storage")

	server.mustReload(t, func(c *Config) {
		c.Tenants = map[string]Tenant{"alice": {Users: []uint32{4711}, Quota: Quota{Connections: 2, StorageMiB: 2, RequestKiB: 64}}}
	})
	check(t, create(alice, true)) // it keeps the request_kib that it was told
	wantError(t, create(site.login("alice", server.address), false), ck.DataLenRange, "limit is 65536")
	if info, err := os.Stat(socket); err != nil || info.Mode().Perm() != 0o666 {
		t.Errorf("a user who is listed now cannot open the socket: %v, %v", info.Mode(), err)
	}

	server.mustReload(t, func(c *Config) { c.Quota.MemoryMiB = 4 })
	wantError(t, create(alice, false), ck.DeviceMemory, "no memory left")
}

func TestBadSettingsLeaveTheOldAndFixedOnesAreNamed(t *testing.T) {
	site, server := serveSite(t, Config{Metrics: "127.0.0.1:0", Tenants: map[string]Tenant{"alice": {}}})
	_, err := server.reload(func(c *Config) { c.Tenants, c.Revoked = nil, []string{"xyz"} })
	if err == nil || !strings.Contains(server.logged.String(), "is not hex") {
		t.Fatalf("the reload gives %v", err)
	}
	server.wantMetrics(t, `warphsm_reload_failing{files="settings"} 1`)
	wantStatus(t, failure(site.stub("bob", server.address).ask(hello(nil))), codes.PermissionDenied, "belongs to no tenant")

	needRestart, err := server.reload(func(c *Config) {
		c.Listen, c.TLS, c.Metrics, c.Timeout, c.Etcd.Lease = []string{":1"}, "other", "", 1, 1
		c.Tenants, c.Quota.RequestKiB = nil, 1<<20
	})
	if want := []string{"etcd", "listen", "metrics", "request_kib above 16384", "timeout", "tls"}; err != nil || !slices.Equal(needRestart, want) {
		t.Errorf("the reload leaves out %q: %v", needRestart, err)
	}
	server.wantMetrics(t, `warphsm_reload_failing{files="settings"} 0`)
	if limit := site.stub("bob", server.address).must(t, hello(nil)).Welcome.RequestLimit; limit != 16<<20 {
		t.Errorf("a client is told the limit %d, which gRPC does not have", limit)
	}
}

func TestAReloadReachesAReaderOfMetricsThatIsConnected(t *testing.T) {
	site, server := serveSite(t, Config{Metrics: ":0", MetricsClients: []string{"prometheus"}})
	_, port, err := net.SplitHostPort(server.MetricsAddress())
	check(t, err)
	client := http.Client{Transport: &http.Transport{TLSClientConfig: site.clientTLS("prometheus")}}
	for _, want := range []int{http.StatusOK, http.StatusForbidden} {
		response, err := client.Head("https://127.0.0.1:" + port + "/metrics")
		if check(t, err); response.StatusCode != want {
			t.Errorf("got %v, want %d", response.Status, want)
		}
		check(t, response.Body.Close())
		server.mustReload(t, func(c *Config) { c.MetricsClients = nil })
	}
}

func TestSIGHUPReloadsAndTellsSystemd(t *testing.T) {
	site := newSite(t)
	file, address := filepath.Join(site.dir, ConfigFile), "unix:"+filepath.Join(site.dir, "s")
	systemd, err := net.ListenPacket("unixgram", filepath.Join(site.dir, "n"))
	check(t, err)
	defer systemd.Close()
	check(t, systemd.SetDeadline(time.Now().Add(time.Minute)))
	hear := func(want ...string) {
		t.Helper()
		text := make([]byte, 1024)
		n, _, err := systemd.ReadFrom(text)
		if check(t, err); slices.ContainsFunc(want, func(words string) bool { return !strings.Contains(string(text[:n]), words) }) {
			t.Fatalf("systemd hears %q, want %q", text[:n], want)
		}
	}
	write := func(text string) error { return os.WriteFile(file, []byte(text), 0o600) }
	check(t, write(""))
	command := site.command("serve", "--listen", address)
	command.Env = append(command.Env, "NOTIFY_SOCKET="+systemd.LocalAddr().String())
	pid := site.start(command).pid
	hear("READY=1")
	hangUp := func(changed error, status string) {
		t.Helper()
		check(t, errors.Join(changed, syscall.Kill(pid, syscall.SIGHUP)))
		hear("RELOADING=1\nMONOTONIC_USEC=")
		hear("READY=1\nSTATUS=", status)
	}
	hangUp(write("timeout = 3\n[quota]\nconnections = 1\n"), "wait for a restart: timeout")
	hangUp(write("[quota]\nconections = 5\n"), "server.toml, line 2")
	hangUp(os.Remove(file), "no such file")
	site.visit(DefaultTenant, address)
	wantError(t, failure(connect(t, "", address).Slots()), ck.DeviceError, "has its 1 connections open")
	check(t, syscall.Kill(pid, syscall.SIGTERM))
	hear("STOPPING=1")
}
