package remote

import (
	"runtime"
	"slices"
	"sync/atomic"
	"time"
)

// One connection decrypts on one core, which is about a gigabyte a second. A client that keeps it
// busy with batches therefore opens more, which share the first one's logins.
const (
	maxExtras = 11
	// requestLoad is the cost of a request apart from its bytes, in bytes. It keeps hundreds of
	// small requests on one connection, where they share frames and system calls.
	requestLoad = 2 << 10
	// busyLoad is the work in flight at which a connection counts as busy.
	busyLoad = 1 << 20
	// loneLoad is the load from which a request gains nothing from company, and would only queue.
	loneLoad = 128 << 10
	// refusalRest is how long to do without a further connection after the server refused one.
	refusalRest = 10 * time.Second
)

// extras are the connections beside a client's first.
type extras struct {
	links   atomic.Pointer[[]*link]
	dialing atomic.Bool
}

func (l *extras) list() []*link {
	if links := l.links.Load(); links != nil {
		return *links
	}
	return nil
}

// connectionFor returns the first connection that is not too busy for a request, or else the least busy. It
// never waits for a new one.
func (l *link) connectionFor(request int64) *link {
	best, busy := l, int64(busyLoad)
	if request >= loneLoad {
		busy = loneLoad
	}
	for _, extra := range l.extras.list() {
		if load := best.load.Load(); load >= busy && extra.alive() && extra.load.Load() < load {
			best = extra
		}
	}
	if best.load.Load() >= busy && l.hasRoomForExtra() && l.extras.dialing.CompareAndSwap(false, true) {
		go l.addExtra()
	}
	return best
}

func (l *link) hasRoomForExtra() bool {
	open := l.extras.list()
	return len(open) < min(maxExtras, runtime.NumCPU()*3/4) || slices.ContainsFunc(open, isDead)
}

func isDead(l *link) bool { return !l.alive() }

func (l *link) addExtra() {
	extra, err := dial(l.server, l.welcome.GetJoin())
	if err != nil {
		time.AfterFunc(refusalRest, func() { l.extras.dialing.Store(false) })
		return
	}
	open := append(slices.DeleteFunc(slices.Clone(l.extras.list()), isDead), extra)
	l.extras.links.Store(&open)
	if !l.alive() {
		extra.fail(errClosed)
	}
	l.extras.dialing.Store(false)
}

// closeExtras takes all extra connections out of use before it ends one, so that no request is repeated on the next.
func (l *link) closeExtras(cause error) {
	if open := l.extras.links.Swap(nil); open != nil {
		for _, extra := range *open {
			extra.fail(cause)
		}
	}
}
