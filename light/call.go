package light

// #include "protocol.h"
import "C"

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/cshim/calls"
	"github.com/warphsm/warphsm/internal/rescue"
	"github.com/warphsm/warphsm/module"
)

// A function is one that clients can call.
type function struct {
	name      string
	run       func(calls.Caller, calls.Arguments) error
	onSession bool
	// continues says that it goes on with what an earlier call has begun.
	continues bool
}

var (
	resumption = &function{name: "resume"}
	unknown    = &function{name: "unknown", run: func(calls.Caller, calls.Arguments) error { return ck.FunctionNotSupported }}
)

func lookUp(number uint32) *function {
	if number == C.RESUME {
		return resumption
	}
	return cmp.Or(functions[number], unknown)
}

// call runs the call in a window, and leaves the last of its results there.
func (c *Client) call(w *window, f *function, began time.Duration) (err error) {
	w.shared.piece_count = 0
	if err := c.host.Admit(); err != nil {
		return err
	}
	defer func() { c.host.Done(f.name == "Run" || f.name == "Submit", now()-began, err) }()
	defer rescue.With(func(cause any) { err = module.Panicked(cause) })
	var a calls.Arguments
	copy(bytesOf(&a), bytesOf(&w.shared.arguments))
	if f.name == "Wait" {
		return c.wait(w, a)
	}
	if w.memory == nil {
		w.memory = &memory{client: c}
	}
	m := w.memory
	defer func() {
		if w.memory == m {
			m.release(err == nil)
		}
	}()
	if err := m.begin(w, f.name == "Submit"); err != nil {
		return err
	}
	caller := calls.Caller{Application: &c.application, Memory: m}
	switch f.name {
	case resumption.name:
		return m.explain(c.resume(caller, a))
	case "Submit":
		return c.submit(caller, m, a)
	case "GetCounters":
		if err = c.host.MayWatch(); err == nil {
			err = f.run(caller, a)
		}
	case "C_OpenSession":
		err = c.openSession(caller, m, a)
	default:
		err = f.run(caller, a)
	}
	if err = m.explain(err); f.onSession {
		err = cmp.Or(c.chargeSession(a[0]), err)
	}
	return cmp.Or(m.deliver(err, f.name != "Run"), err)
}

func (c *Client) openSession(caller calls.Caller, m *memory, a calls.Arguments) error {
	m.handleAt = a[4]
	err := caller.C_OpenSession(a)
	if err != nil {
		return err
	}
	session := binary.NativeEndian.Uint64(m.handle)
	c.Journal.setLastSession(c.lastSession.Load())
	if err = c.host.Opened(a[0], ck.Flags(a[1]), session); err != nil {
		_ = caller.C_CloseSession(calls.Arguments{session})
	}
	return err
}

// MaxSession bounds the handles that a journal can claim. No handle may come twice: the end of one session
// would free the memory of the other's batches.
const MaxSession = 1 << 62

// resume keeps new session handles apart from old ones, and gives a client that has lost a server its state.
func (c *Client) resume(caller calls.Caller, a calls.Arguments) error {
	address, size, last, locked := a[0], a[1], a[2], a[3] != 0
	if size > C.JOURNAL_SIZE || c.begun.Load() {
		return ck.ArgumentsBad.Errorf("the journal is too long, or the client has begun already")
	}
	c.Journal.keepsPINs.Store(locked)
	if size >= C.sizeof_struct_journal {
		old := caller.Memory.View(address, size)
		last = max(last, binary.NativeEndian.Uint64(old[lastSessionAt:]))
		if err := caller.C_Initialize(calls.Arguments{}); err != nil {
			return err
		}
		m := c.module.Load()
		if m == nil {
			return ck.CryptokiNotInitialized
		}
		if err := c.host.Resume(m, &c.lastSession, parseJournal(old)); err != nil {
			return err
		}
	}
	c.lastSession.Store(max(min(last, MaxSession), c.lastSession.Load()))
	c.Journal.setLastSession(c.lastSession.Load())
	return nil
}

// chargeSession charges for what a session keeps, and ends its operations if that is too much.
func (c *Client) chargeSession(handle uint64) error {
	m := c.module.Load()
	if m == nil {
		return nil
	}
	s, err := m.Lock(handle)
	if err != nil {
		return nil // the call has said so
	}
	defer s.Unlock()
	if c.setHeld(handle, s.Held()) {
		return nil
	}
	s.Shed()
	c.setHeld(handle, s.Held())
	return c.host.NoMemory()
}

func (c *Client) setHeld(session uint64, size int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if change := size - c.held[session]; change == 0 || !c.host.Take(change) {
		return change == 0
	}
	c.held[session] = size
	return true
}

// submit gives the client only its ticket. The batch keeps its memory, and the window gets another.
func (c *Client) submit(caller calls.Caller, m *memory, a calls.Arguments) error {
	m.handleAt = a[2]
	if err := caller.Submit(a); err != nil {
		return m.explain(err)
	}
	m.window.memory, m.regions[m.handleIn].viewed = nil, false
	s := storer{window: m.window}
	s.store(m.handleIn, m.handle)
	s.settle()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tickets[ticket{a[0], binary.NativeEndian.Uint64(m.handle)}] = m
	return nil
}

// wait gives the results of a batch in the background to the call that collects it.
func (c *Client) wait(w *window, a calls.Arguments) error {
	err := calls.Caller{Application: &c.application}.Wait(a)
	switch ck.Code(err) {
	case ck.NoEvent, ck.OperationNotInitialized, ck.SessionHandleInvalid, ck.CryptokiNotInitialized:
		return err
	}
	c.mu.Lock()
	m := c.tickets[ticket{a[0], a[1]}]
	delete(c.tickets, ticket{a[0], a[1]})
	c.mu.Unlock()
	if m == nil {
		return cmp.Or(err, ck.SessionClosed.Errorf("the session closed before the batch was collected"))
	}
	err = cmp.Or(err, m.deferred)
	defer m.release(err == nil)
	m.window = w
	return cmp.Or(err, m.deliver(err, false))
}

// finish publishes a call's last turn.
func (w *window) finish(f *function, err error, took time.Duration) {
	s := w.shared
	s.final, s.code, s.nanoseconds, s.text[0] = 1, C.uint64_t(ck.Code(err)), C.uint64_t(took), 0
	if err != nil && s.logging != 0 && !calls.IsProbe(f.name, err) {
		text := bytesOf(&s.text)
		cause := ck.Cause(err)
		if ck.Code(err) == ck.GeneralError {
			cause = "the server failed; see its log"
		}
		line := fmt.Sprintf("msg=%s code=%v cause=%.400q", f.name, ck.Code(err), cause)
		text[copy(text[:len(text)-1], line)] = 0
	}
	w.answer()
}
