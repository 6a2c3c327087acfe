package token

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/warphsm/warphsm/internal/erase"
	"github.com/warphsm/warphsm/internal/logging"
	"github.com/warphsm/warphsm/internal/rescue"
	"github.com/warphsm/warphsm/keystore"
)

const (
	// backlogDelay is how long work waits in a backlog.
	backlogDelay = time.Minute
	// logBatch bounds the entries in one transaction.
	logBatch = 500
	// logBytes bounds the identities that they list.
	logBytes = 128 << 10
	// tallyBatch bounds the keys whose uses one transaction stores.
	tallyBatch = 250
	// maxTallied bounds the keys that wait for their turn to be logged.
	maxTallied = 1 << 18
)

// A backlog holds the writes that no call should wait for. They happen every backlogDelay, and at the
// last logout.
type backlog struct {
	writing sync.Mutex // held while work is done

	mu      sync.Mutex
	waiting work
	timer   *time.Timer
}

type work struct {
	events  []lateEvent
	listed  int       // the bytes of identities in events
	tallied []*object // the keys whose tally is not zero
	sweep   bool      // the store may still hold an object that was destroyed or changed
}

// A lateEvent is logged only in the incarnation that it happened in, and so is a tally.
type lateEvent struct {
	keystore.Event
	incarnation *incarnation
	// instead, unless it is nil, logs the event with whatever belongs to it.
	instead func(*keystore.Txn) error
}

// listedBytes returns the length of the identities that an event lists.
func listedBytes(event keystore.Event) (size int) {
	if event.Issued != nil {
		for _, identity := range event.Issued.Identities {
			size += len(identity)
		}
	}
	return size
}

// behind has a key for each slot of the process whose timer runs.
var behind sync.Map

// Flush does the work that the tokens of this process have put off, such as logging how often keys
// were used. It is for a process that is about to end without closing them.
func Flush() {
	for s := range behind.Range {
		s.(*slot).workAlone(math.MaxInt, 1)
	}
}

func (s *slot) postpone(add func(*work)) {
	b := &s.backlog
	b.mu.Lock()
	defer b.mu.Unlock()
	add(&b.waiting)
	if b.timer == nil {
		// Keys take turns, or a server that keeps using 100,000 would write 7 MB every minute.
		erase.Timed(func() { b.timer = time.AfterFunc(backlogDelay, func() { s.workAlone(logBatch, math.MaxInt) }) })
		behind.Store(s, nil)
	}
}

func (s *slot) sweepSoon() {
	if s.vault.Load().InFile() {
		s.postpone(func(w *work) { w.sweep = true })
	}
}

// logSoon logs an event of a login with the backlog.
func (a access) logSoon(event keystore.Event) {
	event.Time = time.Now()
	var full bool
	a.slot.postpone(func(w *work) {
		w.events, w.listed = append(w.events, lateEvent{event, a.incarnation, nil}), w.listed+listedBytes(event)
		full = w.full()
	})
	if full {
		a.slot.work(a.login.key, 0)
	}
}

func (w *work) full() bool { return len(w.events) >= logBatch || w.listed >= logBytes }

// workAlone is work outside any call, where a panic would end the host program. Then it packs the
// trail in some steps, between which a logout can wipe the key.
func (s *slot) workAlone(tallies, steps int) {
	defer rescue.With(func(cause any) { logging.Error("logging the use of keys failed", "cause", cause) })
	withKey := func(step func(*keystore.Key) bool) bool {
		key := s.vault.Load().Key()
		defer key.Release()
		return step(key)
	}
	more := withKey(func(key *keystore.Key) bool {
		s.work(key, tallies)
		return true
	})
	for ; more && steps > 0; steps-- {
		more = withKey(s.tidy)
	}
}

// tidy packs some of the trail, and reports whether more is to do.
func (s *slot) tidy(key *keystore.Key) (more bool) {
	if key == nil {
		return false
	}
	more, err := s.vault.Load().TidyTrail(key)
	s.settled("packing the audit trail failed", err)
	return more
}

func (s *slot) catchUp(key *keystore.Key) { s.work(key, math.MaxInt) }

// work does what waits, but for the tallies past the first few. What it cannot log stays for the next time.
func (s *slot) work(key *keystore.Key, tallies int) {
	s.backlog.writing.Lock()
	defer s.backlog.writing.Unlock()
	// Without the key, private labels would be written in the clear.
	current := s.incarnation.Load()
	w := s.takeWork(key != nil && current != nil && current.name == key.Incarnation())
	w.events = slices.DeleteFunc(w.events, func(late lateEvent) bool { return late.incarnation != current })
	// A full batch is given up, or a full disk would let them fill the memory.
	if len(w.events) > 0 && !s.log(key, func(t *keystore.Txn) error { return logLate(t, w.events) }) {
		if w.full() {
			w.events, w.listed = slices.DeleteFunc(w.events, func(late lateEvent) bool { return late.instead == nil }), 0
		}
		s.postpone(func(later *work) {
			later.events, later.listed = append(w.events, later.events...), later.listed+w.listed
		})
	}
	w.tallied = slices.DeleteFunc(w.tallied, func(o *object) bool { return o.incarnation != current })
	now := min(len(w.tallied), max(tallies, len(w.tallied)-maxTallied))
	if rest := w.tallied[now:]; len(rest) > 0 {
		s.postpone(func(later *work) { later.tallied = slices.Concat(rest, later.tallied) })
	}
	slices.SortFunc(w.tallied[:now], func(a, b *object) int { return cmp.Compare(a.number, b.number) }) // neighbours share an entry
	for some := range slices.Chunk(w.tallied[:now], tallyBatch) {
		s.storeTallies(key, some)
	}
	if w.sweep {
		s.vault.Load().Sweep()
	}
}

func logLate(t *keystore.Txn, all []lateEvent) error {
	var events []keystore.Event
	for _, late := range all {
		if late.instead == nil {
			events = append(events, late.Event)
		} else if err := late.instead(t); err != nil {
			return err
		}
	}
	return t.Log(events...)
}

func (s *slot) storeTallies(key *keystore.Key, objects []*object) {
	uses := make([]keystore.Uses, len(objects))
	for i, o := range objects {
		uses[i] = o.tally.take()
	}
	if !s.log(key, func(t *keystore.Txn) error { return addUses(t, objects, uses, s.local.options.Clock()) }) {
		for i, o := range objects {
			s.count(o, uses[i])
		}
	}
}

// takeWork stops the timer and empties the backlog, but for what is to be logged unless logs is set.
func (s *slot) takeWork(logs bool) (w work) {
	b := &s.backlog
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.timer != nil {
		b.timer.Stop()
		b.timer = nil
		behind.Delete(s)
	}
	if logs {
		w, b.waiting = b.waiting, work{}
	} else {
		w.sweep, b.waiting.sweep = b.waiting.sweep, false
	}
	return w
}

// log reports false if the write is worth another try.
func (s *slot) log(key *keystore.Key, write func(*keystore.Txn) error) bool {
	return s.settled("writing the audit trail failed", s.vault.Load().Write(key, write))
}

// settled reports whether a write is done with, and otherwise logs its failure.
func (s *slot) settled(failure string, err error) bool {
	if err == nil || errors.Is(err, keystore.ErrReplaced) || errors.Is(err, keystore.ErrNoToken) || errors.Is(err, keystore.ErrReadOnly) {
		return true
	}
	logging.Warn(failure, "slot", s.id, "cause", err)
	return false
}
