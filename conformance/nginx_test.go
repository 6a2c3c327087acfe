package conformance

import (
	"crypto/tls"
	"crypto/x509"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/user"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/warphsm/warphsm/conformance/harness"
)

var handshakes = flag.Int("handshakes", 1000, "TLS handshakes with nginx")

const engineConfig = `openssl_conf = start
[start]
engines = engines
[engines]
pkcs11 = pkcs11
[pkcs11]
engine_id = pkcs11
MODULE_PATH = %s
init = 1
`

const nginxConfig = `daemon off;
user %s;
worker_processes 2;
pid nginx.pid;
error_log errors.log warn;
events {}
http {
	access_log off;
	client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
	server {
		listen unix:%s ssl;
		ssl_certificate certificate.pem;
		ssl_certificate_key "%s";
		return 200 "worker $pid";
	}
}
`

const nginxKey = "pkcs11:token=" + harness.Label + ";object=tls;type=private;pin-value=" + harness.PIN

// A website is a web server with its key on the token.
type website struct {
	master           *os.Process
	network, address string
	roots            *x509.CertPool
	greeting         string   // with which each page begins
	workers          sync.Map // the rest of the pages seen, which names the worker
}

func useEngine(h *harness.Home) {
	h.Env = append(h.Env, "OPENSSL_CONF="+h.Write("openssl.cnf", fmt.Appendf(nil, engineConfig, h.Library)))
}

func startNginx(h *harness.Home) *website {
	h.Tool("--keypairgen", "--key-type", "EC:prime256v1", "--label", "tls", "--id", "01", "--usage-sign")
	useEngine(h)
	h.Run("openssl", "req", "-x509", "-engine", "pkcs11", "-keyform", "engine", "-key", nginxKey,
		"-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost", "-out", "certificate.pem")
	return serveNginx(h, "engine:pkcs11:"+nginxKey)
}

// serveNginx starts nginx with a key, and the certificate in certificate.pem.
func serveNginx(h *harness.Home, key string) *website {
	w := &website{network: "unix", address: h.Path("s"), greeting: "worker ", roots: x509.NewCertPool()}
	w.roots.AppendCertsFromPEM(h.Read("certificate.pem"))
	config := h.Write("nginx.conf", fmt.Appendf(nil, nginxConfig, harness.Must(user.Current()).Username, w.address, key))
	w.master = h.Start("/usr/sbin/nginx", "-p", h.Work, "-e", "stderr", "-c", config)
	h.Await("nginx's socket", func() bool { _, err := os.Stat(w.address); return err == nil })
	return w
}

func (w *website) visit() error { return w.visitWith(&tls.Config{}) }

// visitWith makes one full handshake and one request.
func (w *website) visitWith(config *tls.Config) error {
	config.RootCAs, config.ServerName = w.roots, "localhost"
	connection, err := tls.DialWithDialer(&net.Dialer{Timeout: time.Minute}, w.network, w.address, config)
	if err != nil {
		return err
	}
	defer connection.Close()
	if _, err := io.WriteString(connection, "GET / HTTP/1.0\r\n\r\n"); err != nil {
		return err
	}
	response, err := io.ReadAll(connection)
	_, worker, ok := strings.Cut(string(response), "\r\n\r\n"+w.greeting)
	if !ok || err != nil {
		return fmt.Errorf("the response is %q: %w", response, err)
	}
	w.workers.Store(worker, true)
	return nil
}

func (w *website) workersSeen() (n int) {
	for range w.workers.Range {
		n++
	}
	return n
}

func TestNginxServesThroughAReload(t *testing.T) {
	t.Parallel()
	h := harness.Cheap(t)
	w := startNginx(h)
	visits, failed := errgroup.WithContext(t.Context())
	visits.SetLimit(4)
	// Visits go on until a worker from after the reload has answered too.
	for i := 0; (i < *handshakes || w.workersSeen() < 3 && i < 100**handshakes) && failed.Err() == nil; i++ {
		if i == *handshakes/2 {
			h.Check(w.master.Signal(syscall.SIGHUP))
		}
		visits.Go(w.visit)
	}
	err := visits.Wait()
	log := string(h.Read("errors.log"))
	if err != nil || w.workersSeen() < 3 || strings.Contains(log, "[alert]") || strings.Contains(log, "[crit]") {
		t.Errorf("%d workers answered: %v\n%s", w.workersSeen(), err, log)
	}
}

// busy returns the processor time of the workers that have answered.
func (w *website) busy() (sum time.Duration) {
	for page := range w.workers.Range {
		pid, _ := strconv.Atoi(page.(string))
		var used unix.Timespec
		_ = unix.ClockGettime(int32(^pid<<3|2), &used) // what clock_getcpuclockid gives
		sum += time.Duration(used.Nano())
	}
	return sum
}

// BenchmarkNginx gives the handshakes a second of a busy worker, with one RSA key on the token and in a file.
func BenchmarkNginx(b *testing.B) {
	token, file := harness.New(b), harness.Empty(b)
	file.Run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-noenc", "-keyout", "key.pem",
		"-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost", "-out", "certificate.pem")
	token.Write("certificate.pem", file.Read("certificate.pem"))
	token.Tool("--write-object", file.Path("key.pem"), "--type", "privkey", "--label", "tls", "--id", "01", "--usage-sign")
	useEngine(token)
	sites := []*website{serveNginx(token, "engine:pkcs11:"+nginxKey), serveNginx(file, "key.pem")}
	var rates [2][]float64
	for b.Loop() {
		for i, w := range sites {
			const visits = 200
			before := w.busy()
			for range visits {
				token.Check(w.visit())
			}
			rates[i] = append(rates[i], visits/(w.busy()-before).Seconds())
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(harness.Median(rates[0]), "handshakes/s")
	b.ReportMetric(harness.Median(rates[0])/harness.Median(rates[1]), "times-file")
}
