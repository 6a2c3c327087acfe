package server

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"

	"github.com/warphsm/warphsm/light"
	"github.com/warphsm/warphsm/server/wire"
)

// listen opens one of the server's addresses.
func (s *Server) listen(text string) (net.Listener, error) {
	address, err := wire.ParseAddress(text)
	if err != nil {
		return nil, err
	}
	var inner net.Listener
	if address.Unix() {
		inner, err = listenUnix(address.Place, s.settings.Load().roster)
	} else if err = s.loadTLS(text); err == nil {
		inner, err = net.Listen(address.Network, address.Place)
	}
	if err != nil {
		return nil, err
	}
	return &listener{inner, s, &s.lobby}, nil
}

// listenAlias opens an abstract socket beside one that has a path. Light clients learn its name, and
// use it from a chroot. Anyone can reach it, but peer credentials decide who gets in.
func (s *Server) listenAlias(l net.Listener) {
	address, isUnix := l.Addr().(*net.UnixAddr)
	if !isUnix || address.Name[0] == '@' {
		return
	}
	path, _ := filepath.Abs(address.Name) // any name will do that the next server finds too
	name := fmt.Sprintf("@warphsm-%.16x", sha256.Sum256([]byte(path)))
	inner, err := net.Listen("unix", name)
	if err != nil {
		s.log.Warn("light clients cannot connect from a chroot", "socket", address.Name, "error", err)
		return
	}
	s.aliasListeners = append(s.aliasListeners, &listener{inner, s, &s.lobby})
	s.aliases[address.Name], s.aliases[name] = name, name
}

// maxSocketPath is the room in sockaddr_un.
const maxSocketPath = len(unix.RawSockaddrUnix{}.Path) - 1

// listenUnix takes over a socket that a dead server left, but no other file.
func listenUnix(path string, roster *roster) (net.Listener, error) {
	if len(path) > maxSocketPath {
		return nil, fmt.Errorf("the socket path %s is longer than the %d bytes that Linux allows", path, maxSocketPath)
	}
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		probe, err := net.Dial("unix", path)
		if err == nil {
			probe.Close()
			return nil, fmt.Errorf("another server is listening on %s", path)
		}
		if errors.Is(err, syscall.ECONNREFUSED) {
			os.Remove(path)
		}
	}
	socket, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	if err := setSocketMode(socket, roster); err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return socket, nil
}

// setSocketMode only spares the server some visitors: peer credentials decide who gets in.
func setSocketMode(l net.Listener, roster *roster) error {
	address, isUnix := l.Addr().(*net.UnixAddr)
	switch {
	case !isUnix || address.Name[0] == '@':
		return nil
	case len(roster.users) > 1:
		return os.Chmod(address.Name, 0o666)
	}
	return os.Chmod(address.Name, 0o600)
}

// A listener counts sockets from the moment they are accepted, before they have proved anything.
type listener struct {
	net.Listener
	server *Server
	lobby  *lobby
}

func (l *listener) Accept() (net.Conn, error) {
	for {
		raw, err := l.Listener.Accept()
		if err != nil {
			// gRPC waits for every handshake before it tells any client that the server stops.
			if errors.Is(err, net.ErrClosed) {
				l.lobby.clear()
			}
			return nil, err
		}
		if s := (&socket{Cork: wire.Cork{Conn: raw}, lobby: l.lobby}); l.lobby.enter(s) {
			return s, nil
		}
		l.server.metrics.strangers.Inc()
		raw.Close()
	}
}

// A socket is a connection below its TLS.
type socket struct {
	wire.Cork
	seat
	lobby *lobby
	once  sync.Once
}

func (s *socket) Close() (err error) {
	s.once.Do(func() {
		s.lobby.leave(s)
		err = s.Conn.Close()
		s.lobby.sockets.add(-1)
	})
	return err
}

// A gate is the credentials of the gRPC server: it learns who each connection is.
type gate struct {
	credentials.TransportCredentials // mutual TLS
	server                           *Server
}

func (g gate) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	s := raw.(*socket)
	stream, who, err := g.identify(s)
	if local, ok := s.Conn.(*net.UnixConn); ok && err == nil && light.Speaks(local) {
		g.server.greet(s, local, who)
		return nil, nil, credentials.ErrConnDispatched
	}
	if err != nil {
		g.server.metrics.strangers.Inc()
		g.server.warn("handshake failed", "from", raw.RemoteAddr(), "error", err)
		return nil, nil, err
	}
	c := g.server.admit(s, stream, who)
	return s.Under(c, wire.Frames{OnEnd: c.endRPC}, c), c, nil
}

func (g gate) identify(raw *socket) (net.Conn, identity, error) {
	if socket, ok := raw.Conn.(*net.UnixConn); ok {
		user, err := wire.PeerUser(socket)
		return raw, identity{user: user}, err
	}
	stream, info, err := g.TransportCredentials.ServerHandshake(raw)
	if err != nil {
		return nil, identity{}, err
	}
	return stream, identityIn(info.(credentials.TLSInfo).State), nil
}

// connOf returns the connection on which a call came.
func connOf(ctx context.Context) *conn {
	p, _ := peer.FromContext(ctx)
	return p.AuthInfo.(*conn)
}
