package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/net/http2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/server/wire"
)

const proxyConfig = `daemon off;
master_process off;
pid nginx.pid;
events {}
http {
	access_log off;
	client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
	upstream hsm { server %s; keepalive 4; }
	server {
		listen unix:%s http2;
		client_max_body_size 0;
		grpc_ssl_protocols TLSv1.3;
		grpc_ssl_certificate %[3]s/cert.pem;
		grpc_ssl_certificate_key %[3]s/key.pem;
		location / { grpc_pass grpcs://hsm; }
	}
}
`

// proxy returns the address of an nginx that passes streams on under a client's certificate.
func (s *site) proxy(name, address string) string {
	dir := s.t.TempDir()
	socket, config := filepath.Join(dir, "s"), filepath.Join(dir, "nginx.conf")
	check(s.t, os.WriteFile(config, fmt.Appendf(nil, proxyConfig, address, socket, s.certificate(name)), 0o600))
	nginx := exec.CommandContext(s.t.Context(), "/usr/sbin/nginx", "-p", dir, "-e", "stderr", "-c", config)
	nginx.Stderr, nginx.SysProcAttr = s.t.Output(), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check(s.t, nginx.Start())
	s.t.Cleanup(func() { _ = nginx.Wait() }) // it reports the signal
	await(s.t, "nginx", func() bool { _, err := os.Stat(socket); return err == nil })
	return socket
}

func (s stub) endCleanly(t *testing.T) {
	t.Helper()
	check(t, s.CloseSend())
	if _, err := s.Recv(); !errors.Is(err, io.EOF) {
		t.Fatalf("the stream ends with %v", err)
	}
}

func TestEachStreamIsAClient(t *testing.T) {
	for name, reach := range map[string]func(*site, string) *grpc.ClientConn{
		"direct": func(s *site, address string) *grpc.ClientConn { return s.channel("alice", address) },
		"nginx": func(s *site, address string) *grpc.ClientConn {
			socket := s.proxy("alice", address)
			return dialGRPC(s.t, "localhost", insecure.NewCredentials(), grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
				return net.Dial("unix", socket)
			}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			site, server, alice := serveAlice(t, Config{})
			key := alice.generate("key")
			channel, sign := reach(site, server.address), batchRequestFor(signCall(t, 600, key.private))
			lasting := openStub(t.Context(), t, channel)
			lasting.must(t, loginRequest())
			for range 5 {
				other := openStub(t.Context(), t, channel)
				if other.loggedIn(t) || !lasting.loggedIn(t) {
					t.Fatal("two streams share a login")
				}
				other.must(t, loginRequest())
				if reply := other.must(t, sign); !key.verifies(sign.Data[:32], reply.Data[:64]) {
					t.Fatal(errWrongSignature)
				}
				other.endCleanly(t)
			}
			answer, err := health.NewHealthClient(channel).Check(t.Context(), &health.HealthCheckRequest{})
			if check(t, err); answer.Status != health.HealthCheckResponse_SERVING {
				t.Fatalf("beside a stream, health is %v", answer.Status)
			}
			wantStatus(t, failure(openStub(t.Context(), t, channel).ask(hello([]byte("a guess")))), codes.InvalidArgument, "no such stream")
			lasting.must(t, sign)
			lasting.endCleanly(t)
			openStub(t.Context(), t, channel).must(t, hello(nil))
			server.awaitNothingHeld(t)
		})
	}
}

func TestOurClientWorksThroughAProxy(t *testing.T) {
	site, server := serveSite(t, Config{})
	alice := site.login("alice", "unix:"+site.proxy("alice", server.address))
	key := alice.generate("key")
	check(t, alice.signBatch(key, 5000))
	site.restart(server)
	check(t, alice.sign(key))
}

func TestStreamsCountAsConnections(t *testing.T) {
	site, server := serveSite(t, Config{Quota: Quota{Connections: 3}})
	channel := site.channel("alice", server.address)
	var open []stub
	for range 3 {
		open = append(open, openStub(t.Context(), t, channel))
		_, err := open[len(open)-1].Header() // before it has sent anything
		check(t, err)
	}
	for range 20 {
		wantStatus(t, failure(openStub(t.Context(), t, channel).ask(hello(nil))), codes.ResourceExhausted, "has its 3 connections open")
		open[0].endCleanly(t)
		open = append(open[1:], openStub(t.Context(), t, channel))
		open[2].must(t, hello(nil))
	}
	check(t, channel.Close())
	await(t, "the places to be free", func() bool { return server.connections.used.Load() == 0 })
}

// largeRead returns a request whose answer has 50 KiB.
func (u user) largeRead() *wire.Requests {
	large := u.made(u.Create(readWrite, dataObject(50<<10, ck.Token.Bool(true), ck.Private.Bool(false))))
	read := &wire.Object{Handle: uint64(large), Template: []*wire.Attribute{{Type: uint64(ck.Value)}}}
	return &wire.Requests{Requests: []*wire.Request{{Call: &wire.Request_Attributes{Attributes: read}}}}
}

func TestAStreamThatStallsOrIsResetCostsItsNeighboursNothing(t *testing.T) {
	t.Parallel()
	site, server := serveSite(t, Config{Timeout: 2})
	read, channel := site.login("alice", server.address).largeRead(), site.channel("alice", server.address)
	neighbour := openStub(t.Context(), t, channel)
	neighbour.must(t, loginRequest())
	flood := func() context.CancelFunc {
		ctx, reset := context.WithCancel(t.Context())
		deaf := openStub(ctx, t, channel)
		for range 20 {
			check(t, deaf.Send(read))
		}
		return reset
	}
	for range 50 {
		flood()()
	}
	server.awaitNothingHeld(t)

	reset := flood()
	server.awaitLog(t, "left an answer unread")
	if held := server.memory.used.Load(); held < 500<<10 {
		t.Errorf("the answers that gRPC still holds count as %d bytes", held)
	}
	reset()
	server.awaitNothingHeld(t)
	await(t, "the places to be free", func() bool { return server.connections.used.Load() == 2 })
	if !neighbour.loggedIn(t) {
		t.Error("the neighbour has lost its login")
	}
}

func TestHalfSentRequestsOnOneConnectionStayUnderTheCap(t *testing.T) {
	site, server := serveSite(t, Config{Timeout: 60, Quota: Quota{MemoryMiB: 8}})
	first, memory := site.dribble("alice", server.address, 8<<20), &server.tenant("alice").memory
	hogs := []dribbler{first}
	for id := uint32(3); len(hogs) < 8; id += 2 {
		hogs = append(hogs, first.open(id, 8<<20))
	}
	for _, hog := range hogs {
		hog.feed(1<<20 + allowance - 16<<10)
	}
	await(t, "the hogs' bytes", func() bool { return memory.used.Load() == 8<<20 })
	for id := uint32(101); id < 109; id += 2 {
		late := first.open(id, 8<<20)
		late.feed(3 << 20)
		if wantStatus(t, late.verdict(), codes.ResourceExhausted, "no memory left"); memory.used.Load() != 8<<20 {
			t.Fatalf("the tenant holds %d bytes", memory.used.Load())
		}
	}
	for _, hog := range hogs {
		check(t, hog.WriteRSTStream(hog.id, http2.ErrCodeCancel))
	}
	server.awaitNothingHeld(t)
	await(t, "the connection alone to stay", func() bool { return server.connections.used.Load() == 1 })
}
