package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/warphsm/warphsm/gpu/protocol"
	"github.com/warphsm/warphsm/internal/logging"
	"github.com/warphsm/warphsm/internal/rescue"
)

// A Worker is a process with what it holds for us: streams, programs, tables and shared buffers.
type Worker struct {
	*process
	device  uint
	staging *buffer
	// Small jobs have streams of their own, so that no large one can starve them.
	urgent, large chan *stream
	// users counts the jobs that may touch the staging memory.
	users sync.RWMutex
	// fault is set once the worker has failed a check.
	fault atomic.Pointer[error]

	programs sync.Map // *Program to *loading
	kernels  sync.Map // *Kernel to its handle in the worker
	mappings sync.Map // *buffer to its address in the worker
	tables   tableCache
}

// stagingSize bounds the input and output of a launch.
const stagingSize = 8 << 20

// A stream carries one launch at a time, in staging memory that has a copy on the card.
type stream struct {
	index        uint32
	memory       []byte
	host, device uint64
	// stage and parts are those of the launch under way, with room for a decoy.
	stage stage
	parts [MaxParts + 1]Part
}

// newWorker gives a process its programs and streams. With little memory on the card it makes do with fewer.
func newWorker(p *process, device, tables uint) (*Worker, error) {
	w := &Worker{process: p, device: device}
	// If the driver must compile them, it does so now, while no batch is waiting for this worker.
	for _, program := range append([]*Program{checksumKernel.Program}, programs...) {
		if _, err := p.resolve(program.Name); err != nil && !errors.Is(err, ErrOutOfMemory) {
			return nil, err
		}
	}
	w.tables.budget = int(min(uint64(cmp.Or(tables, defaultTables)), p.hello.FreeMemory/2>>20)) << 20
	streams := min(protocol.Streams, max(protocol.UrgentStreams+2, int(p.hello.FreeMemory/4/stagingSize)))
	w.urgent, w.large = make(chan *stream, protocol.UrgentStreams), make(chan *stream, streams-protocol.UrgentStreams)
	card, err := p.call(&protocol.Request{Op: protocol.Alloc, Size: uint64(streams * stagingSize)})
	if err != nil {
		return nil, err
	}
	if w.staging, err = newBuffer(streams * stagingSize); err != nil {
		return nil, err
	}
	w.staging.conceal()
	host, err := w.pin(w.staging)
	if errors.Is(err, ErrOutOfMemory) {
		err = fmt.Errorf("the driver cannot pin %d MiB of host memory: free some, or raise the limit on the worker's", streams*stagingSize>>20)
	}
	if err != nil {
		w.staging.free()
		return nil, err
	}
	for i := range streams {
		at := i * stagingSize
		w.release(&stream{index: uint32(i), memory: w.staging.memory[at : at+stagingSize], host: host + uint64(at), device: card + uint64(at)})
	}
	return w, nil
}

func (w *Worker) release(on *stream) {
	if on.index < protocol.UrgentStreams {
		w.urgent <- on
	} else {
		w.large <- on
	}
}

// Busy reports whether large jobs have launches under way.
func (w *Worker) Busy() bool { return len(w.large) < cap(w.large) }

// freeStaging frees the staging memory of a worker that has ended, once no job is copying to it.
func (w *Worker) freeStaging() {
	w.users.Lock()
	defer w.users.Unlock()
	w.staging.free()
}

// loading is the self-test of one program on one worker.
type loading struct {
	once   sync.Once
	begun  atomic.Bool
	passed atomic.Bool
	err    error
}

func (w *Worker) loadingOf(program *Program) *loading {
	l, ok := w.programs.Load(program)
	if !ok {
		l, _ = w.programs.LoadOrStore(program, new(loading))
	}
	return l.(*loading)
}

// load waits until the program has passed its self-test here.
func (w *Worker) load(program *Program) error {
	l := w.loadingOf(program)
	l.once.Do(func() {
		l.err = Guarded(func() error { return program.SelfTest(w.runner(nil)) })
		switch {
		case l.err == nil:
			l.passed.Store(true)
		case errors.Is(l.err, ErrOutOfMemory):
			logging.Warn("a GPU program has no room, so the CPU does its work", "program", program.Name, "cause", l.err)
		default:
			w.stop(fmt.Errorf("the GPU failed the self-test of %s: %w", program.Name, l.err))
		}
	})
	return l.err
}

// serves reports whether the program is ready here, and if it is not, has it loaded meanwhile.
func (w *Worker) serves(program *Program) bool {
	l := w.loadingOf(program)
	if !l.passed.Load() && !l.begun.Swap(true) {
		go func() { _ = w.load(program) }()
	}
	return l.passed.Load() && w.alive()
}

// Guarded turns a panic into an error. On a goroutine of ours it would end the host program.
func Guarded(work func() error) (err error) {
	defer rescue.With(func(cause any) { err = fmt.Errorf("internal error: %v", cause) })
	// The work may touch a C caller's memory, whose length the caller may have got wrong.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	return work()
}

// handleOf has the worker find a kernel, if it has not yet.
func (w *Worker) handleOf(kernel *Kernel) (uint64, error) {
	if handle, ok := w.kernels.Load(kernel); ok {
		return handle.(uint64), nil
	}
	handle, err := w.resolve(kernel.Program.Name + "/" + kernel.Name)
	if err == nil {
		w.kernels.Store(kernel, handle)
	}
	return handle, err
}

func (p *process) resolve(name string) (uint64, error) {
	request := &protocol.Request{Op: protocol.Resolve}
	copy(request.Name[:], name)
	return p.call(request)
}
