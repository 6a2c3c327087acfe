package light

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// linger is how long the server looks for a client's next turn. Waking it through the socket costs
// more than a signature does, and calls come in runs, such as C_SignInit and C_Sign.
const linger = 200 * time.Microsecond

// A backoff passes up more chances to poll after each that was in vain. On a busy machine, polling only
// keeps the other end from its core.
type backoff struct{ penalty, skipping int }

func (b *backoff) due() bool {
	b.skipping--
	return b.skipping < 0
}

func (b *backoff) record(worked bool) {
	const maxPenalty = 1 << 12
	if worked {
		b.penalty, b.skipping = b.penalty*7/8, 0
	} else {
		b.penalty, b.skipping = min(2*b.penalty+1, maxPenalty), b.penalty
	}
}

// A pace is what the server has learnt of how soon a client takes its turns.
type pace struct {
	// prompt has, for each function, whether the last call of it was soon followed by another.
	prompt          [128]bool
	last            uint32
	watching        bool
	between, within backoff
}

func (p *pace) arrived(gap time.Duration) {
	if p.prompt[p.last] = gap < linger; p.watching {
		p.between.record(gap < linger)
	}
}

func (p *pace) expectsMore(function uint32) bool {
	p.last = function % uint32(len(p.prompt))
	p.watching = p.prompt[p.last] && p.between.due()
	return p.watching
}

// A pollerSet is the goroutines that look at the watched windows. One that finds a call runs it, and
// sees that another goes on looking.
type pollerSet struct {
	looking atomic.Int32
	// summoned is set while a goroutine that is to look waits for a core.
	summoned atomic.Bool
	// windows has those that are watched, or claimed and likely to be watched again.
	windows atomic.Pointer[[]*window]
	mu      sync.Mutex
}

var pollers pollerSet

var cores = runtime.GOMAXPROCS(0)

func (p *pollerSet) list() []*window {
	if list := p.windows.Load(); list != nil {
		return *list
	}
	return nil
}

// calm reports whether each busy client can have two cores: one for itself and one for the server.
func (p *pollerSet) calm() bool { return max(1, len(p.list())) <= cores/2 }

func (p *pollerSet) setListed(w *window, listed bool) {
	if w.listed == listed {
		return
	}
	w.listed = listed
	p.mu.Lock()
	defer p.mu.Unlock()
	list := slices.DeleteFunc(slices.Clone(p.list()), func(other *window) bool { return other == w })
	if listed {
		list = append(list, w)
	}
	p.windows.Store(&list)
}

// attend serves a window that it has claimed, and then whichever has a call.
func (p *pollerSet) attend(w *window) {
	for served := 1; w != nil; served++ {
		if w.serve() && cores > 1 {
			p.setListed(w, true)
			w.until.Store(int64(now() + linger))
			w.state.Store(watched)
		} else if p.cool(w) {
			continue
		}
		if served%256 == 0 {
			runtime.Gosched()
		}
		w = p.look(w)
	}
}

// cool gives up a claimed window. It reports whether it has claimed it again, for a call that came meanwhile.
func (p *pollerSet) cool(w *window) bool {
	p.setListed(w, false)
	w.setWatched(false)
	w.state.Store(cold)
	return w.asked() && w.state.CompareAndSwap(cold, claimed)
}

// look claims a window that has a call. It returns nil if there is none to watch, or enough others do.
func (p *pollerSet) look(last *window) *window {
	for p.anyWatched() {
		if looking := p.looking.Load(); int(looking) >= max(1, min(len(p.list()), cores/2)) {
			return nil
		} else if !p.looking.CompareAndSwap(looking, looking+1) {
			continue
		}
		w := p.scan(last)
		if p.looking.Add(-1) == 0 && w != nil && !p.summoned.Load() && p.anyWatched() && !p.summoned.Swap(true) {
			go func() {
				p.summoned.Store(false)
				p.attend(p.look(w))
			}()
		}
		if w != nil {
			return w
		}
	}
	return nil
}

func (p *pollerSet) anyWatched() bool {
	return slices.ContainsFunc(p.list(), func(w *window) bool { return w.state.Load() == watched })
}

// scan goes round from behind the last window, until one has a call or none is watched.
func (p *pollerSet) scan(last *window) *window {
	first := slices.Index(p.list(), last) + 1
	for watching := true; watching; {
		list, at := p.list(), int64(now())
		watching = false
		for i := range list {
			w := list[(first+i)%len(list)]
			if w.state.Load() != watched {
				continue
			}
			asked := w.asked()
			if !asked && at < w.until.Load() {
				watching = true
			} else if w.state.CompareAndSwap(watched, claimed) && (w.asked() || p.cool(w)) {
				return w
			}
		}
		if watching && !p.calm() {
			// The client that is to call next may be waiting for this very core.
			_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
		}
	}
	return nil
}
