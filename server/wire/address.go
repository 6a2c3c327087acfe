package wire

import (
	"fmt"
	"net"
	"strings"
)

// An Address is where a server listens: a Unix socket, or a TCP port that speaks mutual TLS.
type Address struct {
	Network, Place string
}

// ParseAddress reads unix:PATH or HOST:PORT.
func ParseAddress(text string) (Address, error) {
	text = strings.TrimSpace(text)
	if path, ok := strings.CutPrefix(text, "unix:"); ok && path != "" {
		return Address{"unix", path}, nil
	}
	if _, port, err := net.SplitHostPort(text); err != nil || port == "" || strings.Contains(text, "/") {
		return Address{}, fmt.Errorf("server address %q is neither unix:PATH nor HOST:PORT", text)
	}
	return Address{"tcp", text}, nil
}

// Unix reports whether a is a Unix socket.
func (a Address) Unix() bool { return a.Network == "unix" }

func (a Address) String() string {
	if a.Unix() {
		return "unix:" + a.Place
	}
	return a.Place
}
