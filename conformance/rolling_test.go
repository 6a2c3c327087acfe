package conformance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/pkcs11"
	"golang.org/x/sync/errgroup"

	"github.com/warphsm/warphsm/conformance/harness"
)

// A cluster is three servers on one etcd, which a home's clients reach over TLS.
type cluster struct {
	*harness.Home
	etcd      string
	addresses []string
	servers   [3]*harness.Server
	// serial is that of the first certificate of the clients.
	serial string
}

func startCluster(t *testing.T) *cluster {
	c := &cluster{Home: harness.Empty(t)}
	c.addresses = c.FreeAddresses(5)
	peer := "http://" + c.addresses[4]
	c.etcd, c.addresses = "http://"+c.addresses[3], c.addresses[:3]
	c.Env = append(c.Env, "WARPHSM_SERVER="+strings.Join(c.addresses, ","), "WARPHSM_TLS="+c.Path("pki/clients/web"),
		"WARPHSM_PIN="+harness.PIN, "WARPHSM_SO_PIN="+harness.SOPIN, "ETCD_UNSUPPORTED_ARCH="+runtime.GOARCH)
	c.Start("etcd", "--listen-client-urls", c.etcd, "--advertise-client-urls", c.etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)
	var issued []struct{ Serial string }
	c.Check(json.Unmarshal([]byte(c.Warphsm("certs", "pki", "--client", "web", "--json")), &issued))
	c.serial = issued[1].Serial
	c.configure("")
	for i, address := range c.addresses {
		c.servers[i] = c.Serve(address, "--config", "server.toml")
		c.awaitHealth(address)
	}
	c.Warphsm("init", harness.Label)
	return c
}

func (c *cluster) configure(more string) {
	c.Write("server.toml", fmt.Appendf(nil, "tls = 'pki/server'\n%s\n[etcd]\nendpoints = [%q]\nlease = 30\n", more, c.etcd))
}

func (c *cluster) restart(i int, signal os.Signal) {
	c.servers[i].Restart(signal)
	c.awaitHealth(c.addresses[i])
}

func (c *cluster) awaitHealth(address string) {
	c.Await("the server at "+address, func() bool {
		_, err := c.Try("env", "WARPHSM_SERVER="+address, harness.Built(c.T, "warphsm"), "health")
		return err == nil
	})
}

// likePKCS11Provider returns one handshake's calls of latchset's provider. It signs in parts under a
// session copy of the key, and verifies under a public key that it has imported.
func likePKCS11Provider(h *harness.Home) (handshake func() error) {
	s := h.Login()
	find := func(class uint) pkcs11.ObjectHandle {
		h.Check(s.FindObjectsInit(s.Handle, []*pkcs11.Attribute{pkcs11.NewAttribute(pkcs11.CKA_CLASS, class)}))
		found, _, err := s.FindObjects(s.Handle, 1)
		h.Check(errors.Join(err, s.FindObjectsFinal(s.Handle)))
		return found[0]
	}
	private, err := s.CopyObject(s.Handle, find(pkcs11.CKO_PRIVATE_KEY), []*pkcs11.Attribute{pkcs11.NewAttribute(pkcs11.CKA_TOKEN, false)})
	h.Check(err)
	template, err := s.GetAttributeValue(s.Handle, find(pkcs11.CKO_PUBLIC_KEY), []*pkcs11.Attribute{
		{Type: pkcs11.CKA_CLASS}, {Type: pkcs11.CKA_KEY_TYPE}, {Type: pkcs11.CKA_EC_PARAMS}, {Type: pkcs11.CKA_EC_POINT},
	})
	h.Check(err)
	public, err := s.CreateObject(s.Handle, template)
	h.Check(err)
	mechanism, transcript := []*pkcs11.Mechanism{pkcs11.NewMechanism(pkcs11.CKM_ECDSA_SHA256, nil)}, make([]byte, 130)
	return func() error {
		if err := errors.Join(s.SignInit(s.Handle, mechanism, private), s.SignUpdate(s.Handle, transcript)); err != nil {
			return err
		}
		time.Sleep(10 * time.Millisecond) // so that most restarts come in the middle
		signature, err := s.SignFinal(s.Handle)
		return errors.Join(err, s.VerifyInit(s.Handle, mechanism, public), s.Verify(s.Handle, transcript, signature))
	}
}

func TestRollingRestartsAndRenewalsFailNoHandshake(t *testing.T) {
	c := startCluster(t)
	w := startNginx(c.Home)
	ctx, stop := context.WithCancel(t.Context())
	load, ctx := errgroup.WithContext(ctx)
	defer func() { stop(); _ = load.Wait() }() // for a test that fails early
	clients := []func() error{w.visit, w.visit, likePKCS11Provider(c.Home)}
	counts := make([]atomic.Int64, len(clients))
	for i, handshake := range clients {
		load.Go(func() (err error) {
			for ; err == nil && ctx.Err() == nil; counts[i].Add(1) {
				err = handshake()
			}
			return err
		})
	}
	goOn := func() {
		for i := range counts {
			goal := counts[i].Load() + 5
			c.Await("handshakes", func() bool { return counts[i].Load() > goal || ctx.Err() != nil })
		}
	}
	for i := range c.servers {
		goOn()
		c.restart(i, syscall.SIGTERM)
	}
	c.Warphsm("certs", "pki", "--renew")
	c.configure(fmt.Sprintf("revoked = [%q]", c.serial))
	for _, server := range c.servers {
		goOn()
		c.Check(server.Signal(syscall.SIGHUP))
	}
	for i := range c.servers {
		goOn()
		c.restart(i, syscall.SIGKILL)
	}
	goOn()
	stop()
	if err := load.Wait(); err != nil {
		t.Errorf("%v\n%s", err, c.Read("errors.log"))
	}
	t.Logf("%d handshakes through libp11, and %d like pkcs11-provider's", counts[0].Load()+counts[1].Load(), counts[2].Load())
}
