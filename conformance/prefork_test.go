package conformance

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"os/user"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warphsm/warphsm/conformance/harness"
)

const providerConfig = `openssl_conf = start
[start]
providers = providers
[providers]
default = on
warphsm = warphsm
[on]
activate = 1
[warphsm]
module = %s
activate = 1
`

// A front is a web server whose workers, which run as another user if they can, have keys on the token.
type front struct {
	*served
	website
}

var isRoot = os.Getuid() == 0

func newFront(t *testing.T, worker string) *front {
	t.Parallel()
	account, err := user.Lookup(worker)
	h := harness.Cheap(t)
	h.Check(err)
	f := &front{served: serve(h, "[tenants.default]\nusers = ["+account.Uid+"]\n"), website: website{network: "tcp", roots: x509.NewCertPool()}}
	f.Env = append(f.Env, "OPENSSL_CONF="+f.Write("openssl.cnf", fmt.Appendf(nil, providerConfig, harness.Built(t, "ossl-modules/warphsm.so"))))
	f.Write("pin", []byte(harness.PIN))
	f.address = h.FreeAddresses(1)[0]
	return f
}

// certify makes a key and its certificate NAME.crt, and returns the key's URI.
func (f *front) certify(kind string) string {
	f.Warphsm("keygen", kind, "--type", kind)
	uri := "pkcs11:object=" + kind + "?pin-source=file:" + f.Path("pin")
	f.Run("openssl", "req", "-x509", "-key", uri, "-subj", "/CN="+kind, "-addext", "subjectAltName=DNS:localhost", "-out", kind+".crt")
	f.roots.AppendCertsFromPEM(f.Read(kind + ".crt"))
	return uri
}

func (f *front) await() {
	f.Await("the web server", func() bool { return f.visit() == nil })
}

// endure fails no handshake through a reload and an orderly restart of our server. Then it kills that.
func (f *front) endure(reload func(), configs ...*tls.Config) {
	var done atomic.Int64
	var stop atomic.Bool
	visits, failed := errgroup.WithContext(f.T.Context())
	for i := range 4 {
		visits.Go(func() (err error) {
			for ; err == nil && !stop.Load(); done.Add(1) {
				err = f.visitWith(configs[i%len(configs)].Clone())
			}
			return err
		})
	}
	for _, event := range []func(){reload, func() { f.server.Restart(syscall.SIGTERM) }, func() { stop.Store(true) }} {
		for range 10 {
			goal := done.Load() + int64(*handshakes+29)/30
			f.Await("handshakes", func() bool { return done.Load() >= goal || failed.Err() != nil })
		}
		event()
	}
	f.Check(visits.Wait())
	f.server.Restart(syscall.SIGKILL)
	for range 10 {
		f.Check(f.visitWith(configs[0].Clone()))
	}
	f.T.Logf("%d handshakes", done.Load())
}

const haproxyFrontend = `
frontend web
	no log
	bind %s ssl crt p256.crt crt rsa.crt
	http-request return status 200 content-type text/plain lf-string %%pid
`

func TestHAProxyServesFromItsChrootThroughAReloadAndRestarts(t *testing.T) {
	f := newFront(t, "haproxy")
	for _, kind := range []string{"p256", "rsa"} {
		f.Write(kind+".crt.key", []byte("\r\n"+f.certify(kind)+"\r\n"))
	}
	// Debian's settings stay, but for the places that belong to the machine.
	debian := f.Read("/etc/haproxy/haproxy.cfg")
	f.Check(os.Mkdir(f.Path("jail"), 0o755))
	config := strings.NewReplacer("/var/lib/haproxy", f.Path("jail"), "/run/haproxy/admin.sock", f.SocketFolder()+"/admin",
		"/dev/log", "stderr", "option\thttplog", "", "/etc/ssl/private", f.Work).Replace(string(debian))
	command := []string{"/usr/sbin/haproxy", "-W", "-db", "-f", "haproxy.cfg"}
	if !isRoot {
		config = regexp.MustCompile(`(user|group) haproxy`).ReplaceAllString(config, "")
		command = append([]string{"unshare", "--map-root-user"}, command...)
	}
	f.Write("haproxy.cfg", fmt.Appendf([]byte(config), haproxyFrontend, f.address))
	master := f.Start(command[0], command[1:]...)
	f.await()
	f.endure(func() {
		// The master ignores the signal until it has finished starting.
		var asked time.Time
		f.Await("a new worker", func() bool {
			if time.Since(asked) > 3*time.Second {
				f.Check(master.Signal(syscall.SIGUSR2))
				asked = time.Now()
			}
			return f.workersSeen() > 1
		})
	}, &tls.Config{}, &tls.Config{MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256}})
}

const apacheConfig = `LoadModule mpm_prefork_module /usr/lib/apache2/modules/mod_mpm_prefork.so
LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
LoadModule ssl_module /usr/lib/apache2/modules/mod_ssl.so
ServerName localhost
User www-data
Group www-data
PidFile apache.pid
ErrorLog /dev/stderr
StartServers 8
MinSpareServers 8
MaxRequestWorkers 8
Listen %s
SSLEngine on
SSLCertificateFile %s
SSLCertificateKeyFile "%s"
`

func (f *front) startApache(certificate, key string) *os.Process {
	config := f.Write("apache.conf", fmt.Appendf(nil, apacheConfig, f.address, certificate, key))
	// Apache signals its whole process group.
	master := f.Start("setsid", "/usr/sbin/apache2", "-d", f.Work, "-f", config, "-DFOREGROUND")
	f.await()
	return master
}

// childKiB returns the most memory that one of Apache's children has besides files, after each has served.
func (f *front) childKiB(master *os.Process) (most int) {
	for range 100 {
		f.Check(f.visit())
	}
	for _, child := range harness.Children(master.Pid) {
		kib := 0
		for _, m := range regexp.MustCompile(`Pss_(?:Anon|Shmem): +(\d+)`).FindAllStringSubmatch(f.Run("cat", fmt.Sprintf("/proc/%d/smaps_rollup", child)), -1) {
			part, _ := strconv.Atoi(m[1])
			kib += part
		}
		most = max(most, kib)
	}
	return most
}

func TestApachesChildrenStaySmallAndServeThroughAReloadAndRestarts(t *testing.T) {
	f := newFront(t, "www-data")
	f.Run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "group:P-256", "-noenc", "-keyout", "file.key", "-out", "file.crt",
		"-subj", "/CN=file", "-addext", "subjectAltName=DNS:localhost")
	f.roots.AppendCertsFromPEM(f.Read("file.crt"))
	uri := f.certify("p256")
	f.Env = append(f.Env, "OPENSSL_CONF=/dev/null")
	plain := f.startApache("file.crt", "file.key")
	withFile := f.childKiB(plain)
	f.Check(plain.Signal(syscall.SIGTERM))
	f.Check(errorOf(plain.Wait()))

	f.Env = append(f.Env, "OPENSSL_CONF="+f.Write("engine.cnf", fmt.Appendf(nil, engineConfig, f.Library)))
	master := f.startApache("p256.crt", uri)
	withToken := f.childKiB(master)
	if t.Logf("a child has %d KiB with a file, and %d with the token", withFile, withToken); withFile == 0 || withToken > withFile+1400 {
		t.Error("want under 1.5 MB more")
	}
	f.endure(func() { f.Check(master.Signal(syscall.SIGUSR1)) }, &tls.Config{})
}
