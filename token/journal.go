package token

import (
	"sync"

	"github.com/warphsm/warphsm/keystore"
)

// A journal lets events that must be on disk before their calls return share a transaction. A
// server gets a large batch in many parts at once, and each would otherwise wait for all the others.
type journal struct {
	writing sync.Mutex

	mu   sync.Mutex
	open *entries // still taking events
}

type entries struct {
	events  []keystore.Event
	written sync.Once
	err     error
}

// logNow returns when the event is on disk.
func (a access) logNow(event keystore.Event) error {
	if a.login == nil { // it has no key to seal others' events with
		return a.write(func(t *keystore.Txn) error { return t.Log(event) })
	}
	j := &a.slot.journal
	j.mu.Lock()
	if j.open == nil || len(j.open.events) == logBatch {
		j.open = &entries{err: errClosed} // the error stands if the write panics
	}
	e := j.open
	e.events = append(e.events, event)
	j.mu.Unlock()
	e.written.Do(func() {
		j.writing.Lock()
		defer j.writing.Unlock()
		j.mu.Lock()
		if j.open == e {
			j.open = nil
		}
		j.mu.Unlock()
		e.err = a.write(func(t *keystore.Txn) error { return t.Log(e.events...) })
	})
	return e.err
}
