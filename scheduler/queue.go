package scheduler

import (
	"errors"
	"slices"
	"sync"

	"github.com/warphsm/warphsm/gpu"
)

// queues gathers the batches of each kind K that arrive while all of that kind's runners are busy,
// and runs them as one. Nothing waits for company: a batch that finds its kind idle starts at once,
// so merged batches grow only with load.
type queues[K comparable, B any] struct {
	runners int
	most    size // of a merged batch
	// singles says that each batch is one item of a Crowd.
	singles bool
	run     func(kind K, batches []entry[B]) error

	mu     sync.Mutex
	byKind map[K]queue[B] // of values, so that a lone batch allocates no queue
}

type size struct{ batches, items, bytes int }

type queue[B any] struct {
	waiting                    []entry[B]
	runners                    int
	waitingItems, runningItems int
}

type entry[B any] struct {
	batch        B
	items, bytes int
	// done takes the outcome of a batch that was submitted. That of one whose caller waits goes to
	// wake, which may carry errLead instead.
	done func(error)
	wake *waiter
}

var errLead = errors.New("run the next merged batch")

// due keeps a few items from taking a runner while many more run: one of those runners is about to
// be free, and takes them along.
func (q *queue[B]) due(runners int) bool {
	return len(q.waiting) > 0 && q.waitingItems*runners >= q.runningItems
}

// places returns the runners that a kind may have. Single calls need a processor on which to come and go.
func (s *queues[K, B]) places() int {
	if s.singles && realCores.Load() == 0 {
		return max(1, s.runners-1)
	}
	return s.runners
}

// store puts a changed queue back, and ends the lock.
func (s *queues[K, B]) store(kind K, q *queue[B]) {
	defer s.mu.Unlock()
	if s.byKind == nil {
		s.byKind = map[K]queue[B]{}
	}
	if q.runners == 0 {
		delete(s.byKind, kind)
	} else {
		s.byKind[kind] = *q
	}
}

// submit queues batches for runners in the background.
func (s *queues[K, B]) submit(kind K, batches []entry[B]) {
	s.lock()
	q := s.byKind[kind]
	if len(q.waiting) == cap(q.waiting) {
		q.waiting = slices.Grow(q.waiting, 8*lanes) // since taking from the front uses its room up
	}
	q.waiting = append(q.waiting, batches...)
	for i := range batches {
		q.waitingItems += batches[i].items
	}
	starts := q.runners < s.places() && q.due(s.places())
	if starts {
		q.runners++
	}
	if s.store(kind, &q); starts {
		go s.serve(kind)
	}
}

// lock spares the host's threads Go's queue for a mutex, in which they are woken one after another.
// If it is held for long, the kernel has most likely preempted its holder.
func (s *queues[K, B]) lock() {
	for try := 0; s.singles && try < 100 && realCores.Load() > 0; try++ {
		if s.mu.TryLock() {
			return
		}
		yieldThread()
	}
	s.mu.Lock()
}

func (s *queues[K, B]) serve(kind K) {
	for batches, items := s.next(kind, 0); batches != nil; batches, items = s.next(kind, items) {
		err := s.guarded(kind, batches)
		for i := range batches {
			batches[i].tell(s.outcome(kind, batches, i, err))
		}
	}
}

// next gives a runner in the background more batches when it has finished some items, or ends it.
func (s *queues[K, B]) next(kind K, finished int) (batches []entry[B], items int) {
	s.lock()
	q := s.byKind[kind]
	defer s.store(kind, &q)
	if q.runningItems -= finished; !q.due(s.places()) {
		q.runners--
		return nil, 0
	}
	most := s.most
	if s.singles { // a fair share, in whole lanes
		most.batches = max(1, min(q.waitingItems, (q.waitingItems+q.runningItems)/s.places())/lanes) * lanes
	}
	n, items := q.take(size{}, most)
	batches, q.waiting = q.waiting[:n:n], q.waiting[n:]
	return batches, items
}

// take counts as running the first batches that fit beside those that a runner has.
func (q *queue[B]) take(has, most size) (n, items int) {
	for ; n < len(q.waiting); n++ {
		e := &q.waiting[n]
		has = size{has.batches + 1, has.items + e.items, has.bytes + e.bytes}
		if has.batches > 1 && (has.batches > most.batches || has.items > most.items || has.bytes > most.bytes) {
			break
		}
		items += e.items
	}
	q.waitingItems, q.runningItems = q.waitingItems-items, q.runningItems+items
	return n, items
}

// do waits for a batch. Callers take turns as the runner, so a lone batch stays on its goroutine.
func (s *queues[K, B]) do(kind K, own entry[B]) error {
	if wake := s.enter(kind, own); wake != nil {
		if err := wake.wait(); !errors.Is(err, errLead) {
			return err
		}
	}
	others, items := s.gather(kind, own)
	batches := append(append(make([]entry[B], 0, 1+len(others)), own), others...)
	err := s.guarded(kind, batches)
	if next := s.leave(kind, items); next != nil {
		next.tell(errLead)
	}
	for i := 1; i < len(batches); i++ {
		batches[i].tell(s.outcome(kind, batches, i, err))
	}
	return s.outcome(kind, batches, 0, err)
}

// enter makes the caller a runner, or queues its batch and returns what to wait on.
func (s *queues[K, B]) enter(kind K, own entry[B]) *waiter {
	s.mu.Lock()
	q := s.byKind[kind]
	defer s.store(kind, &q)
	if q.runners < s.places() && (q.waitingItems+own.items)*s.places() >= q.runningItems {
		q.runners, q.runningItems = q.runners+1, q.runningItems+own.items
		return nil
	}
	own.wake = new(newWaiter())
	q.waiting, q.waitingItems = append(q.waiting, own), q.waitingItems+own.items
	return own.wake
}

func (s *queues[K, B]) gather(kind K, own entry[B]) (others []entry[B], items int) {
	s.mu.Lock()
	q := s.byKind[kind]
	defer s.store(kind, &q)
	n, items := q.take(size{1, own.items, own.bytes}, s.most)
	others, q.waiting = q.waiting[:n:n], q.waiting[n:]
	return others, own.items + items
}

// leave hands a caller's place as a runner to the batch that has waited longest. It returns whom to
// wake for that, which under the lock would let the woken preempt its holder.
func (s *queues[K, B]) leave(kind K, finished int) (next *waiter) {
	s.mu.Lock()
	q := s.byKind[kind]
	defer s.store(kind, &q)
	switch q.runningItems -= finished; {
	case !q.due(s.places()):
		q.runners--
	case q.waiting[0].wake == nil:
		go s.serve(kind)
	default:
		q.take(size{}, size{})
		next, q.waiting = q.waiting[0].wake, q.waiting[1:]
	}
	return next
}

// guarded keeps a panic from stranding the batches that wait.
func (s *queues[K, B]) guarded(kind K, batches []entry[B]) error {
	return gpu.Guarded(func() error { return s.run(kind, batches) })
}

// outcome runs batch i again, alone, if the merged batch failed. So only its own sender hears of
// whatever spoilt that.
func (s *queues[K, B]) outcome(kind K, batches []entry[B], i int, merged error) error {
	if merged == nil || len(batches) == 1 {
		return merged
	}
	return s.guarded(kind, batches[i:i+1])
}

func (e *entry[B]) tell(err error) {
	if e.wake != nil {
		e.wake.tell(err)
	} else {
		e.done(err)
	}
}
