package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warphsm/warphsm/internal/config"
	"github.com/warphsm/warphsm/internal/logging"
)

// A worker that ends is started again after a pause, which doubles while workers keep ending.
const (
	shortestPause = 100 * time.Millisecond
	longestPause  = 5 * time.Minute
)

var (
	current   atomic.Pointer[Pool]
	errClosed = errors.New("the library was finalised")
)

// A Pool starts workers when they are first wanted, and again when they end.
type Pool struct {
	backend  config.Backend
	settings config.Workers
	absent   atomic.Bool
	workers  atomic.Pointer[[]*Worker]

	mu       sync.Mutex
	starting chan struct{} // closed when the start in progress ends
	newest   *process      // of that start
	present  uint          // the devices, once a worker has said
	hasRun   bool
	pause    time.Duration
	retryAt  time.Time
	failure  error
	closed   bool
}

// Open ends any pool, and returns a new one. It starts no worker yet.
func Open(c *config.Config) *Pool {
	p := &Pool{backend: c.Backend, settings: c.GPU}
	if p.settings.Program != "" {
		p.settings.Program = c.Path(p.settings.Program)
	}
	p.workers.Store(new([]*Worker))
	current.Swap(p).close()
	return p
}

// Close ends the workers, which takes all keys off the card.
func Close() { current.Swap(nil).close() }

func (p *Pool) close() {
	if p == nil {
		return
	}
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	for _, w := range p.live() {
		w.forget(func(t *placed) bool { return t.owner != 0 })
		w.finish(errClosed)
	}
}

func (p *Pool) live() []*Worker { return *p.workers.Load() }

// Running reports whether there is a worker.
func (p *Pool) Running() bool { return len(p.live()) > 0 }

// Absent reports that no worker could start, and that it is too soon to try again.
func (p *Pool) Absent() bool { return p.absent.Load() }

func (p *Pool) watch(w *Worker) {
	born := time.Now()
	<-w.ended
	p.mu.Lock()
	p.workers.Store(new(slices.DeleteFunc(slices.Clone(p.live()), func(other *Worker) bool { return other == w })))
	if !p.closed {
		if time.Since(born) > time.Minute {
			p.pause = 0
		}
		counters.failures.Add(1)
		p.backOff(fmt.Errorf("device %d: %w", w.device, w.failure()))
	}
	p.mu.Unlock()
	w.freeStaging()
}

func (p *Pool) backOff(cause error) {
	p.failure, p.pause = cause, min(longestPause, max(shortestPause, 2*p.pause))
	p.retryAt = time.Now().Add(p.pause)
	logging.Warn("a GPU is out of use for now", "cause", cause, "pause", p.pause, "workers", len(p.live()))
}

// Serving returns the workers that can run a program now, and has the others made ready meanwhile.
func (p *Pool) Serving(program *Program) []*Worker {
	p.start()
	live, unready := p.live(), func(w *Worker) bool { return !w.serves(program) }
	if slices.ContainsFunc(live, unready) {
		return slices.DeleteFunc(slices.Clone(live), unready)
	}
	return live
}

// Await is Serving, but waits. A card without memory for the program gives no worker and no error.
func (p *Pool) Await(program *Program) (ready []*Worker, err error) {
	if ready = p.Serving(program); len(ready) > 0 {
		return ready, nil
	}
	// A worker that has run here is worth a short wait for its successor.
	for attempt := 0; attempt < 2 && len(ready) == 0; attempt++ {
		p.mu.Lock()
		pause, hasRun := time.Until(p.retryAt), p.hasRun
		p.mu.Unlock()
		if hasRun && pause < 10*shortestPause {
			time.Sleep(max(pause, time.Duration(attempt)*2*shortestPause))
		}
		if ready, err = p.startAndLoad(program); errors.Is(err, ErrOutOfMemory) {
			return ready, nil
		}
	}
	return ready, err
}

func (p *Pool) startAndLoad(program *Program) (ready []*Worker, err error) {
	if started := p.start(); started != nil {
		<-started
	}
	for _, w := range p.live() {
		if err = w.load(program); err == nil && w.alive() {
			ready = append(ready, w)
		}
	}
	if len(ready) > 0 {
		return ready, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return nil, cmp.Or(err, p.failure, errors.New("no GPU worker is running"))
}
