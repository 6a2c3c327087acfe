package keystore

import (
	"container/list"
	"sync/atomic"
)

// A Lease is a piece of the locked arena. While nobody has it pinned, the arena may take it back to
// make room. Pinning takes no lock.
type Lease struct {
	// Bytes starts out zero, and is aligned to 32 bytes.
	Bytes []byte
	// OnEnd, if set while the lease is first pinned, runs once before Bytes is wiped.
	OnEnd func()

	state  atomic.Int64 // the number of pins, and the bit retired
	recent atomic.Bool
	chunk  *chunk
	at     int
	queued *list.Element
}

const retired = 1 << 62

// NewLease returns size bytes, pinned once. If the arena is full, it ends leases that lie idle.
func NewLease(size int) (*Lease, error) {
	l := new(Lease)
	l.state.Store(1)
	for size > 0 {
		placed, victim := placeOrEvict(l, size)
		if placed {
			break
		}
		if victim == nil {
			return nil, ErrLockedMemory
		}
		victim.end()
	}
	return l, nil
}

// placeOrEvict places l, or else retires an idle lease, which the caller must end. A lease that was
// pinned since the last round gets a second chance.
func placeOrEvict(l *Lease, size int) (placed bool, victim *Lease) {
	arena.Lock()
	defer arena.Unlock()
	if place(l, size) {
		l.queued = arena.leases.PushBack(l)
		return true, nil
	}
	count := arena.leases.Len()
	for i := range 2 * count {
		oldest := arena.leases.Front()
		arena.leases.MoveToBack(oldest)
		candidate := oldest.Value.(*Lease)
		if spared := candidate.recent.Swap(false) && i < count; !spared && candidate.state.CompareAndSwap(0, retired) {
			return false, candidate
		}
	}
	return false, nil
}

// Pin keeps the lease until Unpin. It reports false if the lease has been retired.
func (l *Lease) Pin() bool {
	for {
		state := l.state.Load()
		if state&retired != 0 {
			return false
		}
		if l.state.CompareAndSwap(state, state+1) {
			if !l.recent.Load() {
				l.recent.Store(true)
			}
			return true
		}
	}
}

// Unpin undoes one Pin, or the pin of NewLease.
func (l *Lease) Unpin() {
	if l.state.Add(-1) == retired {
		l.end()
	}
}

// Retire ends the lease as soon as its last pin goes.
func (l *Lease) Retire() {
	if l.state.Or(retired) == 0 {
		l.end()
	}
}

func (l *Lease) end() {
	if l.OnEnd != nil {
		l.OnEnd()
	}
	if l.chunk == nil {
		return
	}
	clear(l.Bytes)
	arena.Lock()
	defer arena.Unlock()
	arena.leases.Remove(l.queued)
	l.chunk.set(l.at, (len(l.Bytes)+granule-1)/granule, 0)
	l.chunk.next = l.at
}
