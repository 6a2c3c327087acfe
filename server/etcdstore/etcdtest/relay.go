package etcdtest

import (
	"net"
	"sync/atomic"
	"testing"
)

// A Relay passes TCP connections on to an address, and loses bytes when told to.
type Relay struct {
	Address string
	// Cut makes the relay drop everything, as a broken network would.
	Cut atomic.Bool
	// Sever, if set, sees what the client sends. If it returns true, those bytes still arrive, but
	// the client loses its connection before any answer.
	Sever atomic.Pointer[func(sent []byte) bool]
}

// NewRelay relays to target until the test ends.
func NewRelay(t testing.TB, target string) *Relay {
	t.Helper()
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket.Close() })
	r := &Relay{Address: socket.Addr().String()}
	go func() {
		for client, err := socket.Accept(); err == nil; client, err = socket.Accept() {
			go r.relay(client, target)
		}
	}()
	return r
}

func (r *Relay) relay(client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	var severed atomic.Bool
	go func() {
		defer server.Close()
		r.pass(server, client, func(sent []byte) bool {
			if sever := r.Sever.Load(); sever != nil && (*sever)(sent) {
				severed.Store(true)
			}
			return true
		})
	}()
	r.pass(client, server, func(answer []byte) bool { return !severed.Load() || len(answer) <= controlFrames })
}

// controlFrames is more than HTTP/2's pings and window updates take, and less than an answer.
const controlFrames = 39

// pass copies until allow says no. A connection that has lost bytes closes when the cut heals.
func (r *Relay) pass(to, from net.Conn, allow func([]byte) bool) {
	buffer, damaged := make([]byte, 64<<10), false
	for {
		n, err := from.Read(buffer)
		if cut := r.Cut.Load(); err == nil && cut {
			damaged = true
			continue
		}
		if err != nil || damaged || !allow(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
