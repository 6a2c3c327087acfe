//go:build goexperiment.runtimesecret

// Package erase removes the copies of secrets that Go code cannot reach: those in registers, on
// stacks and in the heap of other packages. It needs the flags that make sets; see package require.
package erase

import (
	"crypto/rand"
	"runtime"
	"runtime/secret"
	"sync"
)

// After runs work, and then wipes the registers and the stack that it used. What it allocated is
// wiped when it is collected. This does not extend to goroutines that work starts.
//
// Work must not call C, and sets timers only through Timed. Each of its allocations takes one lock
// for all threads, so a quick call should make none.
func After(work func()) {
	if secret.Enabled() { // the outer call wipes it all
		work()
		return
	}
	firstRandom()
	secret.Do(work)
}

// firstRandom is the first use of crypto/rand, which sets a timer.
var firstRandom = sync.OnceFunc(func() { rand.Read(make([]byte, 1)) })

// Timed runs work that sets a timer, and may be inside After. A timer can start a thread, and there
// Go 1.26 crashes on that, by wiping registers that its call into C needs. A goroutine that is locked
// to its thread leaves the start to another.
func Timed(work func()) {
	if secret.Enabled() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
	}
	work()
}
