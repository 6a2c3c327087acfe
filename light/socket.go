package light

// #include "protocol.h"
import "C"

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/warphsm/warphsm/ck"
)

// ErrMalformed means that a client has sent what is not the protocol.
var ErrMalformed = errors.New("that is not the light client's protocol")

// Speaks waits for a connection's first byte, and reports whether that is a light client's.
func Speaks(socket *net.UnixConn) bool {
	var first [1]byte
	raw, err := socket.SyscallConn()
	return err == nil && raw.Read(func(fd uintptr) bool {
		_, _, err := unix.Recvfrom(int(fd), first[:], unix.MSG_PEEK)
		return !errors.Is(err, unix.EAGAIN)
	}) == nil && first[0] == C.GREETING[0]
}

func bytesOf[T any](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}

// ReadHello returns the secret of a client that has been here before, and otherwise zeros.
func ReadHello(socket io.Reader) (Secret, error) {
	var hello C.struct_hello
	if _, err := io.ReadFull(socket, bytesOf(&hello)); err != nil {
		return Secret{}, err
	}
	if greeting := string(bytesOf(&hello.greeting)); greeting != C.GREETING {
		return Secret{}, fmt.Errorf("%w: the server speaks %q, not %q", ErrMalformed, C.GREETING, greeting)
	}
	return Secret(bytesOf(&hello.secret)), nil
}

// grantTime is how long a client may leave its socket too full for a grant.
const grantTime = 5 * time.Second

// grant sends a file unless that is negative.
func grant(socket *net.UnixConn, g C.struct_grant, text string, file int) error {
	copy(bytesOf(&g.greeting), C.GREETING)
	copy(bytesOf(&g.text)[:C.TEXT_SIZE-1], text)
	var rights []byte
	if file >= 0 {
		rights = unix.UnixRights(file)
	}
	_ = socket.SetWriteDeadline(time.Now().Add(grantTime)) // on a closed socket, the write fails too
	_, _, err := socket.WriteMsgUnix(bytesOf(&g), rights, nil)
	return err
}

// Refuse tells a client why it gets no place.
func Refuse(socket *net.UnixConn, why string) {
	_ = grant(socket, C.struct_grant{code: C.uint32_t(ck.DeviceError)}, why, -1)
}

// Serve answers a hello, and serves the socket until it closes. Alias is the socket's abstract name.
func (c *Client) Serve(socket *net.UnixConn, alias string) error {
	var welcome C.struct_grant
	copy(bytesOf(&welcome.secret), c.Secret[:])
	if err := c.Journal.lend(func(file int) error { return grant(socket, welcome, alias, file) }); err != nil {
		return err
	}
	var word [4]byte
	for words := bufio.NewReaderSize(socket, 256); ; {
		if _, err := io.ReadFull(words, word[:]); err != nil {
			return err
		}
		if err := c.heed(socket, binary.NativeEndian.Uint32(word[:])); err != nil {
			return err
		}
	}
}

func (c *Client) heed(socket *net.UnixConn, word uint32) error {
	give := func(number uint32, file int, err error) error {
		if err != nil {
			return grant(socket, C.struct_grant{code: C.uint32_t(ck.Code(err))}, ck.Cause(err), -1)
		}
		defer unix.Close(file)
		return grant(socket, C.struct_grant{number: C.uint32_t(number)}, "", file)
	}
	switch {
	case word == C.NEW_WINDOW:
		return give(c.addWindow())
	case word&C.NEW_BUFFER != 0:
		return give(c.share(int(word&^C.NEW_BUFFER) * C.BUFFER_UNIT))
	case word&C.OLD_BUFFER != 0:
		c.unshare(word&^C.OLD_BUFFER, true)
		return nil
	}
	c.mu.Lock()
	windows := c.windows
	c.mu.Unlock()
	if int(word) >= len(windows) {
		return fmt.Errorf("%w: there is no window %d", ErrMalformed, word)
	}
	windows[word].ring()
	return nil
}

func (c *Client) addWindow() (number uint32, file int, err error) {
	if !c.host.TakeWindow(windowCharge) {
		return 0, 0, c.host.NoMemory()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var w *window
	switch {
	case c.hasEnded():
		err = errEnded
	case len(c.windows) > 0 && !c.begun.Load():
		err = errors.New("the first call has not ended")
	default:
		w, file, err = newWindow(c)
	}
	if err != nil {
		c.host.TakeWindow(-windowCharge)
		return 0, 0, ck.DeviceMemory.Errorf("%v", err)
	}
	c.windows = append(c.windows, w)
	return uint32(len(c.windows) - 1), file, nil
}
