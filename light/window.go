package light

// #include "protocol.h"
import "C"

import (
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	windowSize = C.sizeof_struct_window
	// windowCharge counts the shared pages, and the window's own memory.
	windowCharge = windowSize + 16<<10
	futexWake    = 1
)

// The states of a window.
const (
	// A cold window waits for its number on the socket.
	cold = iota
	// A watched one is among those that the pollers look at.
	watched
	// A claimed one belongs to one goroutine.
	claimed
)

// A window is the memory that a client's thread shares with the server. It stays mapped for as long as
// anything refers to it, so pollers need no lock.
type window struct {
	client *Client
	shared *C.struct_window
	state  atomic.Int32
	bell   chan struct{}
	// turn is the last that the server has taken.
	turn atomic.Uint32
	// working is set during a call, answeredAt is when the last one ended, and until is when watching ends.
	working           atomic.Bool
	answeredAt, until atomic.Int64

	// The goroutine that has claimed the window owns the rest.
	listed bool
	pace   pace
	memory *memory
}

func newWindow(c *Client) (w *window, file int, err error) {
	w = &window{client: c, bell: make(chan struct{}, 1)}
	mapped, file, err := mapShared(w, windowSize)
	w.shared = (*C.struct_window)(unsafe.Pointer(unsafe.SliceData(mapped)))
	return w, file, err
}

func word(field *C.uint32_t) *atomic.Uint32 { return (*atomic.Uint32)(unsafe.Pointer(field)) }

func flag(set bool) C.uint32_t {
	if set {
		return 1
	}
	return 0
}

func (w *window) data() []byte { return bytesOf(&w.shared.data) }

// asked reports whether the client has ended a turn that the server has not taken.
func (w *window) asked() bool {
	defer runtime.KeepAlive(w)
	return word(&w.shared.asked).Load() != w.turn.Load()
}

func (w *window) setWatched(watched bool) { word(&w.shared.watched).Store(uint32(flag(watched))) }

// ring follows the window's number on the socket.
func (w *window) ring() {
	word(&w.shared.pulse).Add(1)
	if w.state.CompareAndSwap(cold, claimed) {
		go pollers.attend(w)
		return
	}
	select {
	case w.bell <- struct{}{}:
	default:
	}
}

// answer ends the server's turn.
func (w *window) answer() {
	word(&w.shared.calm).Store(uint32(flag(pollers.calm())))
	word(&w.shared.answered).Store(w.turn.Load())
	if word(&w.shared.sleeping).Load() != 0 {
		w.wake()
	}
}

func (w *window) wake() {
	_, _, _ = unix.RawSyscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&w.shared.answered)), futexWake, 1)
}

// await takes the next turn within a call, and reports whether the client did what it was asked.
func (w *window) await() bool {
	if !w.asked() && pollers.calm() && w.pace.within.due() {
		until := now() + linger
		for !w.asked() && now() < until {
		}
		w.pace.within.record(now() < until)
	}
	if !w.asked() {
		defer w.setWatched(true)
		for w.setWatched(false); !w.asked(); {
			select {
			case <-w.bell:
			case <-w.client.ended:
				return false
			}
		}
	}
	w.turn.Store(word(&w.shared.asked).Load())
	return word(&w.shared.faulted).Load() == 0
}

// serve runs the call that waits, if the server takes it, and reports whether to watch for the next.
func (w *window) serve() bool {
	c, began, turn := w.client, now(), word(&w.shared.asked).Load()
	number := word(&w.shared.function).Load()
	f := lookUp(number)
	if w.turn.Swap(turn) == turn || !f.continues && c.draining.Load() || !c.enter() {
		return false
	}
	defer c.running.Done()
	w.pace.arrived(began - time.Duration(w.answeredAt.Load()))
	word(&w.shared.taken).Store(turn)
	w.setWatched(true)
	w.working.Store(f.name != "C_WaitForSlotEvent")
	defer w.working.Store(false)

	err := c.call(w, f, began)
	if c.hasEnded() {
		return false
	}
	if !c.begun.Load() {
		c.begun.Store(true)
	}
	ended := now()
	w.answeredAt.Store(int64(ended))
	w.finish(f, err, ended-began)
	return w.pace.expectsMore(number)
}

func (w *window) close(discard bool) {
	defer runtime.KeepAlive(w)
	if !discard {
		word(&w.shared.closed).Store(C.CLOSED)
	} else {
		word(&w.shared.closed).Store(C.DISCARDED)
		_ = unix.Madvise(bytesOf(w.shared)[unix.Getpagesize():], unix.MADV_REMOVE)
	}
	w.setWatched(false)
	w.wake()
}
