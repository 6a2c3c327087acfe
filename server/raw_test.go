package server

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"net"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/server/certs"
	"github.com/warphsm/warphsm/server/wire"
)

func (s *site) clientTLS(name string) *tls.Config {
	s.t.Helper()
	return s.folder(s.certificate(name)).Last().TLS()
}

func (s *site) folder(dir string) *certs.Folder {
	s.t.Helper()
	folder, err := certs.Open(dir)
	check(s.t, err)
	return folder
}

func dialGRPC(t testing.TB, address string, security credentials.TransportCredentials, options ...grpc.DialOption) *grpc.ClientConn {
	t.Helper()
	options = append(options, grpc.WithTransportCredentials(security), grpc.WithNoProxy())
	conn, err := grpc.NewClient("passthrough:///"+address, options...)
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// A stub is the client that anyone would get from warphsm.proto, with none of ours's manners.
type stub struct {
	grpc.BidiStreamingClient[wire.Requests, wire.Replies]
}

func (s *site) stub(name, address string) stub {
	s.t.Helper()
	return openStub(s.t.Context(), s.t, s.channel(name, address))
}

func (s *site) channel(name, address string) *grpc.ClientConn {
	s.t.Helper()
	return dialGRPC(s.t, address, credentials.NewTLS(s.clientTLS(name)), grpc.WithStaticStreamWindowSize(64<<10))
}

func openStub(ctx context.Context, t testing.TB, channel *grpc.ClientConn) stub {
	t.Helper()
	stream, err := wire.NewHSMClient(channel).Connect(ctx)
	check(t, err)
	return stub{stream}
}

func loginRequest() *wire.Request {
	return &wire.Request{Call: &wire.Request_Login{Login: &wire.PIN{User: uint64(ck.UserNormal), Pin: userPIN}}}
}

func (s stub) must(t testing.TB, request *wire.Request) *wire.Reply {
	t.Helper()
	reply, err := s.ask(request)
	check(t, err)
	return reply
}

func (s stub) loggedIn(t testing.TB) bool {
	t.Helper()
	return len(s.must(t, &wire.Request{Call: &wire.Request_User{User: &wire.Nothing{}}}).Numbers) > 0
}

// ask returns the error of the stream, or of the reply.
func (s stub) ask(request *wire.Request) (*wire.Reply, error) {
	_ = s.Send(&wire.Requests{Requests: []*wire.Request{request}}) // Recv says why
	replies, err := s.Recv()
	if err != nil {
		return nil, err
	}
	return replies.Replies[0], replies.Replies[0].Err()
}

func hello(join []byte) *wire.Request {
	return &wire.Request{Call: &wire.Request_Hello{Hello: &wire.Hello{Join: join}}}
}

func wantStatus(t testing.TB, err error, code codes.Code, words string) {
	t.Helper()
	if status.Code(err) != code || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want %v with %q", err, code, words)
	}
}

// A dribbler speaks HTTP/2 by hand, to stop in the middle of a message as a stalled client would.
type dribbler struct {
	*http2.Framer
	t    testing.TB
	conn net.Conn
	id   uint32 // of its stream
}

// dribble opens a stream, and announces a message of that length.
func (s *site) dribble(name, address string, length int) dribbler {
	s.t.Helper()
	settings := s.clientTLS(name)
	settings.NextProtos = []string{"h2"}
	conn, err := tls.Dial("tcp", address, settings)
	check(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	check(s.t, failure(conn.Write([]byte(http2.ClientPreface))))
	d := dribbler{http2.NewFramer(conn, conn), s.t, conn, 1}
	d.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	check(s.t, d.WriteSettings())
	return d.open(1, length)
}

// open is dribble on the same connection.
func (d dribbler) open(id uint32, length int) dribbler {
	d.t.Helper()
	d.id = id
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for _, field := range [][2]string{
		{":method", "POST"}, {":scheme", "https"}, {":path", wire.HSM_Connect_FullMethodName}, {":authority", "localhost"},
		{"content-type", "application/grpc"},
	} {
		check(d.t, encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1]}))
	}
	check(d.t, d.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: block.Bytes(), EndHeaders: true}))
	check(d.t, d.WriteData(id, false, binary.BigEndian.AppendUint32([]byte{0}, uint32(length))))
	return d
}

// feed sends about n bytes of the message, or as many as the server takes.
func (d dribbler) feed(n int) {
	part := make([]byte, min(n, 16<<10))
	for ; n > 0 && d.WriteData(d.id, false, part) == nil; n -= len(part) {
	}
}

// verdict waits for the status with which the server ends the stream.
func (d dribbler) verdict() error {
	for {
		frame, err := d.ReadFrame()
		if err != nil {
			return err
		}
		if trailers, ok := frame.(*http2.MetaHeadersFrame); ok && trailers.StreamEnded() && trailers.StreamID == d.id {
			fields := map[string]string{}
			for _, field := range trailers.Fields {
				fields[field.Name] = field.Value
			}
			code, err := strconv.Atoi(fields["grpc-status"])
			check(d.t, err)
			return status.Error(codes.Code(code), fields["grpc-message"])
		}
	}
}
