package server

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/rand"
	"errors"
	"log/slog"
	"math/big"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/emmansun/gmsm/sm2"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/conformance/harness"
	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/config"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/catalog"
	"github.com/warphsm/warphsm/remote"
	"github.com/warphsm/warphsm/server/certs"
	"github.com/warphsm/warphsm/server/wire"
	"github.com/warphsm/warphsm/token"
)

var (
	userPIN, soPIN = []byte("user-pin"), []byte("officer-pin")
	readWrite      = token.Session{ID: 1, ReadWrite: true}
	cheapPINs      = token.Options{Cost: keystore.Cost{Passes: 1, MemoryKiB: 8}}
)

// certificateLife outlasts the longest benchmark.
const certificateLife = 24 * time.Hour

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError checks an error's code, and that its words name the cause.
func wantError(t testing.TB, err error, code ck.Error, words string) {
	t.Helper()
	if ck.Code(err) != code || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want %v with %q", err, code, words)
	}
}

var await = gputest.Await

// A site is a home folder and an authority, on which a test starts servers and clients.
type site struct {
	t         testing.TB
	dir       string
	authority *certs.Authority
	// stores replaces the home folder's, if set.
	stores Stores
}

func newSite(t testing.TB) *site { return openSite(t, t.TempDir()) }

// openSite makes the authority in dir, unless that has one.
func openSite(t testing.TB, dir string) *site {
	t.Helper()
	authority, err := certs.OpenAuthority(filepath.Join(dir, "authority"))
	check(t, err)
	check(t, failure(authority.IssueServer(filepath.Join(dir, "server"), []string{"127.0.0.1"}, certificateLife)))
	return &site{t: t, dir: dir, authority: authority}
}

type running struct {
	*Server
	address string
	stop    func()
	logged  *lockedBuffer
}

type lockedBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.Lock()
	defer b.Unlock()
	return b.text.String()
}

func (s *site) serve(settings Config) *running {
	s.t.Helper()
	if settings.Listen == nil {
		settings.Listen = []string{"127.0.0.1:0"}
	}
	settings.TLS, settings.Tokens.Cost = filepath.Join(s.dir, "server"), cheapPINs.Cost
	stores, logged := s.stores, new(lockedBuffer)
	if stores == nil {
		stores = Home(s.dir)
	}
	server, err := Listen(settings, stores, slog.New(slog.NewTextHandler(logged, nil)))
	check(s.t, err)
	ctx, cancel := context.WithCancel(context.Background()) // not the test's, since clients close first
	done := make(chan error)
	go func() { done <- server.Serve(ctx) }()
	stop := sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil || s.t.Failed() || strings.Contains(logged.String(), "panic") {
			s.t.Errorf("the server ended with %v, and logged:\n%s", err, logged)
		}
	})
	s.t.Cleanup(stop)
	return &running{server, server.Addresses()[0], stop, logged}
}

func (r *running) awaitLog(t testing.TB, words string) {
	t.Helper()
	await(t, "the log to say "+words, func() bool { return strings.Contains(r.logged.String(), words) })
}

// restart stops the server, and starts another at its address.
func (s *site) restart(old *running) *running {
	s.t.Helper()
	old.stop()
	settings := old.config
	settings.Listen = old.Addresses()
	return s.serve(settings)
}

// reload changes the settings that the server started with.
func (r *running) reload(change func(*Config)) ([]string, error) {
	return r.Reload(func() (Config, error) {
		settings := r.config
		change(&settings)
		return settings, nil
	})
}

func (s *site) command(arguments ...string) *exec.Cmd {
	command := exec.Command(harness.Built(s.t, "warphsm"), arguments...)
	command.Env = append(os.Environ(), "WARPHSM_HOME="+s.dir)
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return command
}

type process struct {
	pid  int
	kill func()
}

// spawn runs the built command as a server.
func (s *site) spawn(address string, flags ...string) process {
	s.t.Helper()
	return s.start(s.command(append([]string{"serve", "--listen", address, "--tls", filepath.Join(s.dir, "server")}, flags...)...))
}

// start returns once the command's log says that it serves.
func (s *site) start(command *exec.Cmd) process {
	s.t.Helper()
	log := new(lockedBuffer)
	command.Stderr = log
	check(s.t, command.Start())
	kill := sync.OnceFunc(func() {
		if ended := errors.Join(command.Process.Kill(), command.Wait()); s.t.Failed() {
			s.t.Logf("%v (%v):\n%s", command, ended, log)
		}
	})
	s.t.Cleanup(kill)
	await(s.t, "the server", func() bool { return strings.Contains(log.String(), "serving") })
	return process{command.Process.Pid, kill}
}

// certificate returns the folder of a client's certificate, which it makes on first use.
func (s *site) certificate(name string) string {
	s.t.Helper()
	dir := filepath.Join(s.dir, "clients", name)
	if _, err := os.Stat(dir); err != nil {
		check(s.t, failure(s.authority.IssueClient(dir, name, certificateLife)))
	}
	return dir
}

func connect(t testing.TB, certificate string, addresses ...string) token.Provider {
	t.Helper()
	provider, err := remote.Open(&config.Config{Server: strings.Join(addresses, ","), TLS: certificate})
	check(t, err)
	t.Cleanup(func() { provider.Close() })
	return provider
}

// A user is a view of a tenant's first token, on a connection of its own.
type user struct {
	token.Token
	t testing.TB
}

// visit does not log in.
func (s *site) visit(name string, addresses ...string) user {
	s.t.Helper()
	view, err := connect(s.t, s.certificate(name), addresses...).Open(0)
	check(s.t, err)
	return user{view, s.t}
}

// login initialises the token first, if need be.
func (s *site) login(name string, addresses ...string) user {
	s.t.Helper()
	u := s.visit(name, addresses...)
	info, err := u.Info()
	check(s.t, err)
	if info.Flags&ck.FlagTokenInitialized == 0 {
		check(s.t, errors.Join(u.Init(soPIN, name), u.Login(ck.UserSO, soPIN), u.InitPIN(userPIN), u.Logout()))
	}
	check(s.t, u.Login(ck.UserNormal, userPIN))
	return u
}

// serveSite starts a server on a new site.
func serveSite(t testing.TB, settings Config) (*site, *running) {
	t.Helper()
	site := newSite(t)
	return site, site.serve(settings)
}

// serveAlice also logs the tenant alice in.
func serveAlice(t testing.TB, settings Config) (*site, *running, user) {
	t.Helper()
	site, server := serveSite(t, settings)
	return site, server, site.login("alice", server.address)
}

type keyPair struct {
	public, private ck.Handle
	point           *ecdsa.PublicKey
}

func (u user) tryGenerate(session token.Session, label string) (pair keyPair, err error) {
	template := ck.Template{ck.Token.Bool(true), ck.Label.Text(label)}
	if pair.public, pair.private, err = u.GenerateKeyPair(session, ck.Call{Mechanism: ck.SM2KeyPairGen}, template, template); err != nil {
		return pair, err
	}
	values, err := u.Attributes(pair.public, []ck.Attribute{ck.ECPoint})
	if err == nil {
		pair.point, err = sm2.NewPublicKey(values[0].Value[2:])
	}
	return pair, err
}

func (u user) generate(label string) keyPair {
	u.t.Helper()
	pair, err := u.tryGenerate(readWrite, label)
	check(u.t, err)
	return pair
}

func (u user) generatePair(mechanism ck.Mechanism, public, private ck.Template) (publicKey, privateKey ck.Handle) {
	u.t.Helper()
	publicKey, privateKey, err := u.GenerateKeyPair(readWrite, ck.Call{Mechanism: mechanism}, public, private)
	check(u.t, err)
	return publicKey, privateKey
}

func randomBytes(n int) []byte {
	data := make([]byte, n)
	rand.Read(data)
	return data
}

// verifies asks gmsm.
func (k keyPair) verifies(digest, signature []byte) bool {
	return sm2.Verify(k.point, digest, new(big.Int).SetBytes(signature[:32]), new(big.Int).SetBytes(signature[32:]))
}

var errWrongSignature = errors.New("a signature does not verify under its key")

func (u user) sign(key keyPair) error {
	op, digest, signature := u.NewOperation(), randomBytes(32), make([]byte, 64)
	defer op.Close()
	if err := op.Begin(mechanisms.Sign, ck.Call{Mechanism: ck.SM2}, key.private); err != nil {
		return err
	}
	if _, err := op.Final(signature, digest); err != nil || key.verifies(digest, signature) {
		return err
	}
	return errWrongSignature
}

func signCall(t testing.TB, items int, keys ...ck.Handle) *token.Batch {
	operation, err := catalog.All.BatchNamed("sm2-sign")
	check(t, err)
	return &token.Batch{
		Operation: operation.ID, Items: items, Keys: keys, Status: make([]batch.Status, items),
		In:  []batch.Column{batch.Fixed(randomBytes(32*items), 32)},
		Out: []batch.Column{batch.Fixed(make([]byte, 64*items), 64)},
	}
}

// signBatch checks the first and the last signature.
func (u user) signBatch(key keyPair, items int) error {
	call := signCall(u.t, items, key.private)
	if err := u.RunBatch(call); err != nil {
		return err
	}
	for _, i := range []int{0, items - 1} {
		if !key.verifies(call.In[0].At(i), call.Out[0].At(i)) {
			return errWrongSignature
		}
	}
	return nil
}

func (u user) find(template ...ck.Attr) []ck.Handle {
	u.t.Helper()
	found, err := u.Find(template)
	check(u.t, err)
	return found
}

// attributes reads those that are named, or else all.
func (u user) attributes(handle ck.Handle, types ...ck.Attribute) ck.Template {
	u.t.Helper()
	values, err := u.Attributes(handle, types)
	check(u.t, err)
	return wire.Map(values, func(v token.Value) ck.Attr { return v.Attr })
}

// inParallel fails the test with the errors of n goroutines.
func inParallel(t testing.TB, n int, work func(i int) error) {
	t.Helper()
	var group sync.WaitGroup
	failures := make([]error, n)
	for i := range n {
		group.Go(func() { failures[i] = work(i) })
	}
	group.Wait()
	check(t, errors.Join(failures...))
}

// until repeats a call until it fails, but only so often.
func until(tries int, call func() error) (err error) {
	for ; err == nil && tries > 0; tries-- {
		err = call()
	}
	return err
}

// failure drops a result.
func failure[T any](_ T, err error) error { return err }

// dataObject returns the template of a data object of a size.
func dataObject(size int, attrs ...ck.Attr) ck.Template {
	return append(attrs, ck.Ulong(ck.ClassAttr, ck.ClassData), ck.Value.Bytes(make([]byte, size)))
}

// sm4Key returns the template of an SM4 key with a value.
func sm4Key(value []byte, attrs ...ck.Attr) ck.Template {
	return append(attrs, ck.Ulong(ck.ClassAttr, ck.ClassSecretKey), ck.Ulong(ck.KeyTypeAttr, ck.KeySM4), ck.Value.Bytes(value))
}

// inside returns a view of a tenant's first token that is logged in, and goes through no connection.
func (r *running) inside(t testing.TB, tenant string, role ck.User, pin []byte) *token.View {
	t.Helper()
	view, err := r.tenant(tenant).tokens.OpenView(0, "inside")
	check(t, err)
	t.Cleanup(func() { view.Close() })
	check(t, view.Login(role, pin))
	return view
}
