package scheduler

import (
	"runtime"
	"sync/atomic"
	"syscall"
	"unsafe"
)

// Go hands a processor to a thread of the host by waking two threads, one after the other, and the
// processor idles meanwhile. In a virtual machine that takes longer than an RSA signature. So where
// such threads outnumber the cores, Go gets spare processors, and the threads wait in the kernel.

// spare is the processors for each core: for a thread that runs, one that it has preempted, and one on its way.
const spare = 3

var hostThreads atomic.Bool

// ServeHostThreads says that callers are threads of a C program, and not goroutines.
func ServeHostThreads() { hostThreads.Store(true) }

// realCores is set once Go has more processors than that.
var realCores atomic.Int32

// Cores returns the number of goroutines that can compute at once.
func Cores() int {
	if cores := realCores.Load(); cores > 0 {
		return int(cores)
	}
	return runtime.GOMAXPROCS(0)
}

func addProcessors() {
	if hostThreads.Load() && realCores.Load() == 0 && realCores.CompareAndSwap(0, int32(runtime.GOMAXPROCS(0))) {
		runtime.GOMAXPROCS(spare * Cores())
	}
}

// A waiter is a caller that sleeps until it is told an outcome.
type waiter struct {
	channel chan error
	// inKernel has it sleep on told, and not on the channel.
	inKernel bool
	told     uint32
	outcome  error
}

func newWaiter() waiter { return waiter{channel: make(chan error, 1)} }

const futexWait, futexWake = 128, 129

func (w *waiter) wait() error {
	if !w.inKernel {
		return <-w.channel
	}
	for atomic.LoadUint32(&w.told) == 0 {
		sleepOn(&w.told)
	}
	return w.outcome
}

func (w *waiter) tell(outcome error) {
	if !w.inKernel {
		w.channel <- outcome
		return
	}
	w.outcome = outcome
	atomic.StoreUint32(&w.told, 1)
	_, _, _ = syscall.RawSyscall(syscall.SYS_FUTEX, uintptr(unsafe.Pointer(&w.told)), futexWake, 1)
}

func yieldThread() { _, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) }

// sleepOn waits while a word is zero, or less long. Unlike syscall.Syscall, it frees its processor at once.
//
//go:nosplit
//go:norace
func sleepOn(word *uint32) {
	entersyscallblock()
	_, _, _ = syscall.RawSyscall6(syscall.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWait, 0, 0, 0, 0)
	exitsyscall()
}

// The runtime promises to keep these two for other packages.

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()
