package server

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/server/certs"
	"github.com/warphsm/warphsm/server/wire"
)

func TestATenantCannotListOrUseAnothersKeysOrLockItsPIN(t *testing.T) {
	site, server, alice := serveAlice(t, Config{})
	key := alice.generate("alice's")

	slots, err := connect(t, site.certificate("bob"), server.address).Slots()
	if check(t, err); !slices.Equal(slots, []uint64{0}) {
		t.Fatalf("bob sees the slots %v, and should see only his blank one", slots)
	}
	// Bob's token has the same slot and the same PIN as Alice's.
	bob := site.login("bob", server.address)
	if found := bob.find(); len(found) != 0 {
		t.Fatalf("bob finds %v", found)
	}
	wantError(t, bob.sign(key), ck.KeyHandleInvalid, "")
	wantError(t, bob.signBatch(key, 3), ck.KeyHandleInvalid, "")
	wantError(t, bob.Destroy(readWrite, key.private), ck.ObjectHandleInvalid, "")

	check(t, bob.Logout())
	for ck.Code(bob.Login(ck.UserNormal, []byte("wrong"))) == ck.PINIncorrect {
	}
	wantError(t, bob.Login(ck.UserNormal, userPIN), ck.PINLocked, "")
	if info, err := alice.Info(); err != nil || info.Flags&ck.FlagUserPINCountLow != 0 {
		t.Fatalf("bob's guesses reached alice's token: %+v, %v", info, err)
	}
	check(t, site.login("alice", server.address).sign(key))
	if log := server.logged.String(); !strings.Contains(log, "tenant=bob") || strings.Contains(log, string(userPIN)) {
		t.Fatalf("the log should name the guesser and no PIN:\n%s", log)
	}
}

func TestOneClientsLoginIsNoLoginForAnother(t *testing.T) {
	site, server := serveSite(t, Config{Tenants: map[string]Tenant{"shop": {Clients: []string{"web", "batch"}}}})
	first := site.login("web", server.address)
	key := first.generate("key")
	check(t, first.sign(key))
	secret := first.made(first.Create(readWrite, ck.Template{ck.Ulong(ck.ClassAttr, ck.ClassData), ck.Private.Bool(false)}))

	for _, name := range []string{"web", "batch"} {
		other := site.visit(name, server.address)
		if found := other.find(); !slices.Equal(found, []ck.Handle{key.public}) {
			t.Fatalf("%s finds %v without a login", name, found)
		}
		if other.sign(key) == nil || other.signBatch(key, 2) == nil {
			t.Fatalf("%s signs without a login", name)
		}
		_, err := site.stub(name, server.address).ask(&wire.Request{View: 1, Call: &wire.Request_Logout{Logout: &wire.Nothing{}}})
		wantError(t, err, ck.UserNotLoggedIn, "")
		check(t, other.Login(ck.UserNormal, userPIN))
		wantError(t, other.Destroy(readWrite, secret), ck.ObjectHandleInvalid, "")
		check(t, other.Logout())
		check(t, first.sign(key))
	}
}

func TestOnlyTheSameClientCanJoinAStreamAndOnlyWhileItLasts(t *testing.T) {
	site, server := serveSite(t, Config{Tenants: map[string]Tenant{"shop": {Clients: []string{"web", "batch"}}}})
	site.login("web", server.address)
	owner := site.stub("web", server.address)
	welcome := owner.must(t, hello(nil))
	owner.must(t, loginRequest())
	join, who := welcome.Welcome.Join, &wire.Request{Call: &wire.Request_User{User: &wire.Nothing{}}}

	wantStatus(t, failure(site.stub("batch", server.address).ask(hello(join))), codes.InvalidArgument, "no such stream")
	wantStatus(t, failure(site.stub("web", server.address).ask(hello([]byte("a guess")))), codes.InvalidArgument, "no such stream")

	guest := site.stub("web", server.address)
	guest.must(t, hello(join))
	if reply, err := guest.ask(who); err != nil || len(reply.Numbers) != 1 {
		t.Fatalf("the joined stream is not logged in: %v, %v", reply, err)
	}
	check(t, owner.CloseSend())
	var err error
	await(t, "the joined stream to end", func() bool { _, err = guest.ask(who); return err != nil })
	wantStatus(t, err, codes.Unavailable, "first stream has ended")
}

func TestAClientWithoutAValidCertificateGetsNothing(t *testing.T) {
	site := newSite(t)
	check(t, failure(site.authority.IssueClient(filepath.Join(site.dir, "clients", "expired"), "alice", -time.Minute)))
	stolen, err := site.authority.IssueClient(filepath.Join(site.dir, "clients", "revoked"), "alice", time.Hour)
	check(t, err)
	server := site.serve(Config{Tenants: map[string]Tenant{"alice": {}}, Revoked: []string{strings.ToLower(certs.Serial(stolen))}})
	site.login("alice", server.address)

	showing := func(shown ...tls.Certificate) credentials.TransportCredentials {
		settings := site.clientTLS("alice")
		settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &append(shown, tls.Certificate{})[0], nil
		}
		return credentials.NewTLS(settings)
	}
	for name, security := range map[string]credentials.TransportCredentials{
		"no TLS":            insecure.NewCredentials(),
		"no certificate":    showing(),
		"another authority": showing(newSite(t).clientTLS("alice").Certificates...),
		"expired":           showing(site.clientTLS("expired").Certificates...),
		"revoked":           showing(site.clientTLS("revoked").Certificates...),
		"no tenant's":       showing(site.clientTLS("mallory").Certificates...),
		"the server's":      showing(server.own.Last().TLS().Certificates...),
	} {
		if err := askAnything(t, dialGRPC(t, server.address, security)); err == nil {
			t.Errorf("%s: the client got an answer", name)
		}
	}
	check(t, askAnything(t, dialGRPC(t, server.address, showing(site.clientTLS("alice").Certificates...))))
	wantError(t, failure(connect(t, site.certificate("revoked"), server.address).Slots()), ck.DeviceError, "is revoked")
}

// askAnything succeeds if either service answers.
func askAnything(t *testing.T, conn *grpc.ClientConn) error {
	if _, err := health.NewHealthClient(conn).Check(t.Context(), &health.HealthCheckRequest{}); err == nil {
		return nil
	}
	stream, err := wire.NewHSMClient(conn).Connect(t.Context())
	if err == nil {
		_, err = stub{stream}.ask(hello(nil))
	}
	return err
}

func TestANameThatCouldLeaveTheHomeFolderIsNoTenant(t *testing.T) {
	roster, err := newRoster(&Config{})
	check(t, err)
	for _, name := range []string{"alice", "", "..", "../alice", "a/b", "a\nb", strings.Repeat("a", 65)} {
		certificate, authority := &x509.Certificate{}, &x509.Certificate{}
		certificate.Subject.CommonName, authority.Subject.CommonName = name, "WarpHSM authority TEST"
		if _, err := roster.tenantOf(identity{certificate: certificate, authority: authority}); (err == nil) != (name == "alice") {
			t.Errorf("%q gave %v", name, err)
		}
	}
}

func TestAUnixSocketAdmitsOnlyTheServersUserAndThoseListed(t *testing.T) {
	own := uint32(os.Geteuid())
	roster, err := newRoster(&Config{Tenants: map[string]Tenant{"shop": {Users: []uint32{own + 1}}}})
	check(t, err)
	for user, want := range map[uint32]string{own: DefaultTenant, own + 1: "shop", own + 2: ""} {
		if got, err := roster.tenantOf(identity{user: user}); got != want || (err != nil) != (want == "") {
			t.Errorf("user %d: got %q, %v", user, got, err)
		}
	}
	// An abstract socket has no mode, so only peer credentials guard it.
	name := "@warphsm-test-" + filepath.Base(filepath.Dir(t.TempDir()))[40:]
	server := newSite(t).serve(Config{Listen: []string{"unix:" + name}})
	check(t, failure(connect(t, "", server.address).Slots()))
	if own == 0 {
		asNobody := grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return dialAs(65534, name) })
		wantStatus(t, askAnything(t, dialGRPC(t, "localhost", insecure.NewCredentials(), asNobody)), codes.PermissionDenied, "Unix user 65534")
	}
}

// dialAs changes the user of one thread, which ends with its goroutine.
func dialAs(user uintptr, socket string) (conn net.Conn, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if _, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, user, user, user); errno != 0 {
			err = errno
			return
		}
		conn, err = net.Dial("unix", socket)
	}()
	<-done
	return conn, err
}
