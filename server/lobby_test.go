package server

import (
	"errors"
	"io"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/server/etcdstore/etcdtest"
)

// idleSockets connects from an address of loopback, and sends nothing.
func idleSockets(t *testing.T, from, to string, n int) (sockets []net.Conn) {
	t.Helper()
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}
	for range n {
		socket, err := dialer.Dial("tcp", to)
		check(t, err)
		t.Cleanup(func() { socket.Close() })
		sockets = append(sockets, socket)
	}
	return sockets
}

func TestSocketsLeaveTheKeystoreItsDescriptors(t *testing.T) {
	site, setUp, _ := serveAlice(t, Config{})
	setUp.stop()
	addresses := etcdtest.FreeAddresses(t, 2)
	command := site.command("serve", "--listen", addresses[0], "--metrics", addresses[1], "--tls", filepath.Join(site.dir, "server"))
	command.Path, command.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -n 128 && exec "$@"`, "sh"}, command.Args...)
	site.start(command)
	alice := site.login("alice", addresses[0])
	for _, address := range addresses {
		_, err := idleSockets(t, "127.0.0.1", address, 200)[100].Read(make([]byte, 1))
		if !errors.Is(err, io.EOF) {
			t.Fatalf("a socket that should have made room gives %v", err)
		}
	}
	key := alice.generate("key")
	check(t, site.login("alice", addresses[0]).sign(key))

	var err error
	admitted := 1
	for ; err == nil; admitted++ {
		_, err = connect(t, site.certificate("alice"), addresses[0]).Slots()
	}
	if wantError(t, err, ck.DeviceError, "the server has its 56 connections open"); admitted != 56 {
		t.Errorf("%d clients got in", admitted)
	}
	check(t, alice.sign(alice.generate("another")))
}

func TestOneHostsIdleSocketsPushOutItsOwnAndHoldUpNoDrain(t *testing.T) {
	_, server := serveSite(t, Config{Connections: 32, Timeout: 3600, Drain: 3600})
	slow := idleSockets(t, "127.0.0.2", server.address, 1)[0]
	flood := idleSockets(t, "127.0.0.3", server.address, 300)
	if _, err := flood[200].Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Fatalf("a socket that should have made room gives %v", err)
	}
	check(t, slow.SetReadDeadline(time.Now().Add(10*time.Millisecond)))
	if _, err := slow.Read(make([]byte, 1)); errors.Is(err, io.EOF) {
		t.Error("another host's client was pushed out before its handshake")
	}
	server.stop()
}
