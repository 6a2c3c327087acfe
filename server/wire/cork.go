package wire

import (
	"net"
	"sync/atomic"
)

// corkSize is the most that a Cork holds.
const corkSize = 256 << 10

// A Cork is a socket that joins the TLS records of a long message into few system calls. It holds
// bytes back only in the middle of an HTTP/2 frame, whose rest gRPC is about to write.
type Cork struct {
	net.Conn
	// more says that the write under way ends in the middle of a frame.
	more   atomic.Bool
	memory Lender
	// held belongs to whoever writes, and TLS lets one do that at a time.
	held *[]byte
	// clean is the bytes at the end of the read buffer that nothing has reached since they were wiped.
	clean int
}

// A Lender has buffers, or returns nil when it has none to spare.
type Lender interface {
	Lend(length int) *[]byte
	TakeBack(buffer *[]byte)
}

// Under returns stream, which must write to the cork, as gRPC should use it.
func (c *Cork) Under(stream net.Conn, frames Frames, memory Lender) net.Conn {
	c.memory = memory
	return &corked{stream, c, frames}
}

type corked struct {
	net.Conn
	cork   *Cork
	frames Frames
}

func (c *corked) Write(p []byte) (int, error) {
	if cap(p) == WriteBuffer {
		defer clear(p) // it is gRPC's, which has no more use for the bytes and would keep them in its pool
	}
	c.frames.Pass(p)
	c.cork.more.Store(c.frames.midFrame())
	return c.Conn.Write(p)
}

// Read wipes the buffer of TLS, which decrypts in place and offers each part again once it is spent.
func (c *Cork) Read(p []byte) (int, error) {
	if _, underTLS := c.Conn.(*net.TCPConn); underTLS {
		clear(p[:max(0, len(p)-c.clean)])
	}
	n, err := c.Conn.Read(p)
	c.clean = len(p) - n
	return n, err
}

func (c *Cork) Write(p []byte) (int, error) {
	more := c.more.Load()
	if more && c.held == nil {
		if c.held = c.memory.Lend(corkSize); c.held != nil {
			*c.held = (*c.held)[:0]
		}
	}
	if c.held == nil {
		return c.Conn.Write(p)
	}
	if more && len(*c.held)+len(p) <= corkSize {
		*c.held = append(*c.held, p...)
		return len(p), nil
	}
	defer c.memory.TakeBack(c.held)
	all := net.Buffers{*c.held, p}
	c.held = nil
	if _, err := all.WriteTo(c.Conn); err != nil {
		return 0, err
	}
	return len(p), nil
}
