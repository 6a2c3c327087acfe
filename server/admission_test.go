package server

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/config"
	"github.com/warphsm/warphsm/remote"
	"github.com/warphsm/warphsm/server/certs"
)

// newOutsideSite is newSite under a company's authority, which signs for more than this server.
func newOutsideSite(t *testing.T) *site {
	dir := t.TempDir()
	openssl := exec.Command("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "group:P-256", "-noenc", "-subj", "/CN=Company root",
		"-keyout", certs.KeyFile, "-out", certs.CertificateFile)
	openssl.Dir = filepath.Join(dir, "authority")
	check(t, errors.Join(os.Mkdir(openssl.Dir, 0o700), openssl.Run()))
	return openSite(t, dir)
}

func TestAnOutsideAuthoritysClientsGetInOnlyIfListed(t *testing.T) {
	site := newOutsideSite(t)
	for _, name := range []string{"printer", DefaultTenant} {
		wantError(t, failure(connect(t, site.certificate(name), site.serve(Config{}).address).Slots()), ck.DeviceError, "must be listed under [tenants]")
	}
	site.login("shop", site.serve(Config{Tenants: map[string]Tenant{"shop": {}}}).address)
}

func TestBeyondLoopbackOnlyListedCertificatesReadTheMetrics(t *testing.T) {
	site, server := serveSite(t, Config{Metrics: ":0", MetricsClients: []string{"prometheus"}})
	_, port, err := net.SplitHostPort(server.MetricsAddress())
	check(t, err)
	for name, listed := range map[string]bool{"prometheus": true, "alice": false} {
		client := http.Client{Transport: &http.Transport{TLSClientConfig: site.clientTLS(name), DisableKeepAlives: true}}
		response, err := client.Get("https://127.0.0.1:" + port + "/metrics")
		if err == nil {
			response.Body.Close()
		}
		_, asTenant := connect(t, site.certificate(name), server.address).Slots()
		if (err == nil) != listed || (asTenant == nil) == listed {
			t.Errorf("%s gets %v for the metrics, and %v as a tenant", name, err, asTenant)
		}
	}
}

func TestAClientSendsNothingToAnotherUserThanItNames(t *testing.T) {
	server := newSite(t).serve(Config{Listen: []string{"unix:" + filepath.Join(t.TempDir(), "s")}})
	for user, serving := range map[int]bool{os.Geteuid(): true, os.Geteuid() + 1: false} {
		health, err := remote.Health(&config.Config{Server: server.address, ServerUser: fmt.Sprint(user)})
		if check(t, err); health[0].Serving != serving || !serving && !strings.Contains(health[0].State, "listens there") {
			t.Errorf("expecting user %d: %+v", user, health)
		}
	}
}

// The kernel gives the files in /proc of an undumpable process to root.
func TestTheServerIsNotDumpable(t *testing.T) {
	site := newSite(t)
	command := site.command("serve", "--listen", "unix:@warphsm-"+rand.Text())
	if os.Geteuid() == 0 {
		const nobody = 65534
		program, err := os.Open(command.Path) // nobody may not be able to reach its folder
		check(t, err)
		defer program.Close()
		command.Path, command.ExtraFiles, command.Dir = "/proc/self/fd/3", []*os.File{program}, "/"
		command.Env = append(command.Env, "WARPHSM_HOME=/nonexistent")
		command.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	info, err := os.Stat(fmt.Sprintf("/proc/%d/mem", site.start(command).pid))
	if check(t, err); info.Sys().(*syscall.Stat_t).Uid != 0 {
		t.Error("the server's own user can read its memory")
	}
}

func TestATenantsObjectsStayWithinItsStorage(t *testing.T) {
	site, server, first := serveAlice(t, Config{Quota: Quota{StorageMiB: 1}, Metrics: "127.0.0.1:0"})
	view, err := connect(t, site.certificate("alice"), server.address).Open(1)
	check(t, errors.Join(err, view.Init(soPIN, "second"), view.Login(ck.UserSO, soPIN)))
	data := func(kib int) ck.Template { return dataObject(kib<<10, ck.Token.Bool(true)) }
	large := first.made(first.Create(readWrite, data(600)))
	wantError(t, failure(view.Create(readWrite, data(600))), ck.DeviceMemory, "quota of storage")
	small, err := view.Create(readWrite, data(1))
	check(t, err)
	wantError(t, view.SetAttributes(readWrite, small, data(600)[2:]), ck.DeviceMemory, "quota of storage")
	server.wantMetrics(t, `warphsm_refusals_total{reason="storage",tenant="alice"} 2`)
	_, err = site.login("bob", server.address).Create(readWrite, data(600))
	check(t, errors.Join(err, first.Destroy(readWrite, large), view.SetAttributes(readWrite, small, data(600)[2:])))
}

func TestTheOfficersWaitHoldsUpNoUser(t *testing.T) {
	tenant := newSite(t).serve(Config{}).tenant("alice")
	wrong := func() error { return ck.PINIncorrect }
	wantError(t, tenant.tryPIN(ck.UserSO, func() error { return tenant.tryPIN(ck.UserNormal, wrong) }), ck.PINIncorrect, "")
}
