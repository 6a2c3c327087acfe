// Package calls has the handlers of the library's functions. It checks pointers, converts structures
// and turns panics into errors; package module decides everything else. The library runs it on its
// host's memory, and the server on what a light client has sent.
package calls

// #cgo CFLAGS: -Wall -Werror -I${SRCDIR}/../../include
// #include "cryptoki.h"
import "C"

import (
	"runtime"
	"runtime/debug"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/module"
)

// A Caller is where a call comes from. It has a method for each function.
type Caller struct {
	Application *Application
	// Memory is nil if the arguments point into this process.
	Memory module.Memory
}

// Arguments are the C arguments of a function, in order.
type Arguments [12]uint64

// A call is one entry from C. Each of its checks sets err if it fails.
type call struct {
	Caller
	kinds   module.Kind
	module  *module.Module
	slot    *module.Slot
	session *module.Session
	err     error
}

// guard makes a bad address from the caller an error that leave can report. The goroutine is on the
// caller's thread anyway, and saying so makes all of the call as safe as erase.Timed.
func (c *call) guard() {
	debug.SetPanicOnFault(true)
	runtime.LockOSThread()
}

func (c *call) enter() bool {
	if c.module = c.Application.module.Load(); c.module == nil {
		c.err = ck.CryptokiNotInitialized
		return false
	}
	c.guard()
	return true
}

func (c *call) find(slot C.ulong) bool {
	c.slot, c.err = c.module.Slot(uint64(slot))
	return c.err == nil
}

func (c *call) lock(session C.ulong) bool {
	if c.session, c.err = c.module.Lock(uint64(session)); c.err == nil {
		c.session.Memory = c.Memory
	}
	return c.err == nil
}

func (c *call) require(pointersAreGood bool) bool {
	if !pointersAreGood {
		c.abort(ck.ArgumentsBad.Errorf("a pointer is NULL, or a length exceeds all memory"))
	}
	return pointersAreGood
}

func (c *call) abort(err error) {
	c.err = err
	if c.session != nil {
		c.session.Abort(c.kinds)
	}
}

// leave is deferred by every entry, so that no panic reaches the host.
func (c *call) leave(err *error) {
	if cause := recover(); cause != nil {
		c.recover(cause)
	}
	runtime.UnlockOSThread()
	if c.session != nil {
		c.session.Unlock()
	}
	*err = c.err
}

// recover ends the operations that a panic left half done, which may panic in its turn.
func (c *call) recover(cause any) {
	defer func() { _ = recover() }()
	c.abort(module.Panicked(cause))
}
