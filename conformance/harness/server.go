package harness

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
)

// A Server is a running warphsm serve.
type Server struct {
	*os.Process
	Address string
	home    *Home
	flags   []string
}

// Serve starts a server, and returns when it listens.
func (h *Home) Serve(address string, flags ...string) *Server {
	h.T.Helper()
	// The test's own context ends before its cleanups, which may still close sessions.
	ctx, stop := context.WithCancel(context.Background())
	process := h.start(ctx, Built(h.T, "warphsm"), append([]string{"serve", "--listen", address}, flags...)...)
	h.T.Cleanup(stop)
	h.AwaitListener(address)
	return &Server{process, address, h, flags}
}

// Restart ends the server with a signal, and starts it again.
func (s *Server) Restart(signal os.Signal) {
	s.home.Check(s.Signal(signal))
	_, err := s.Wait()
	s.home.Check(err)
	*s = *s.home.Serve(s.Address, s.flags...)
}

// ServeClients starts a server on a new socket, and points the home's clients at it.
func (h *Home) ServeClients(flags ...string) *Server {
	h.T.Helper()
	server := h.Serve("unix:"+filepath.Join(h.SocketFolder(), "socket"), flags...)
	h.Env = append(h.Env, "WARPHSM_SERVER="+server.Address)
	return server
}

func (h *Home) serveIfRemote() {
	h.T.Helper()
	if *Remote {
		h.ServeClients()
	}
	if Light {
		h.UseLight("libwarphsm-client.so")
	}
}

// SocketFolder returns a folder that every user can enter. The path of a socket has at most 107
// bytes, and that of a test's folder may have more.
func (h *Home) SocketFolder() string {
	folder, err := os.MkdirTemp("", "warphsm")
	h.Check(err)
	h.T.Cleanup(func() { os.RemoveAll(folder) })
	h.Check(os.Chmod(folder, 0o755))
	return folder
}

// AwaitListener waits until something listens at unix:PATH or HOST:PORT.
func (h *Home) AwaitListener(address string) {
	h.T.Helper()
	network := "tcp"
	if path, isSocket := strings.CutPrefix(address, "unix:"); isSocket {
		network, address = "unix", path
	}
	h.Await(address, func() bool {
		probe, err := net.Dial(network, address)
		return err == nil && probe.Close() == nil
	})
}

// FreeAddresses returns loopback addresses that nothing listened on a moment ago.
func (h *Home) FreeAddresses(n int) (addresses []string) {
	for range n {
		socket, err := net.Listen("tcp", "127.0.0.1:0")
		h.Check(err)
		defer socket.Close()
		addresses = append(addresses, socket.Addr().String())
	}
	return addresses
}
