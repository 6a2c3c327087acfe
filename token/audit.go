package token

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/mechanisms"
)

// maxLoggedLabel keeps an entry small whatever the object's label is.
const maxLoggedLabel = 128

func (a access) event(action string) keystore.Event {
	event := keystore.Event{Action: action, Client: a.client}
	if a.login != nil {
		event.Role = a.login.role.String()
	}
	return event
}

// about makes an event name an object.
func about(event keystore.Event, number ck.Handle, attrs ck.Template) keystore.Event {
	label, _ := attrs.Get(ck.Label)
	event.Object, event.Label = uint64(number), string(label[:min(len(label), maxLoggedLabel)])
	return event
}

// counted returns the object under which the audit trail knows this one.
func (o *object) counted() *object { return cmp.Or(o.original, o) }

// named makes an event name that object.
func (o *object) named(event keystore.Event) keystore.Event {
	return about(event, o.counted().number, o.counted().attributes())
}

// audited reports whether an object is a private or secret key on the token, or a copy of one.
func (o *object) audited() bool {
	return o != nil && o.class.HasSecret() && OnToken(o.counted().number)
}

// outcome returns n uses that ended with err.
func outcome(use mechanisms.Use, n uint64, err error) keystore.Uses {
	switch {
	case err != nil:
		return keystore.Uses{Failures: n}
	case use == mechanisms.Sign || use == mechanisms.SignRecover:
		return keystore.Uses{Signatures: n}
	}
	return keystore.Uses{OtherUses: n}
}

// A tally counts the uses of one key that are not logged yet. Signing only adds to it.
type tally struct {
	signatures, others, failures atomic.Uint64
	listed                       atomic.Bool
}

// count notes uses of a key, if it is audited.
func (s *slot) count(o *object, u keystore.Uses) {
	if !o.audited() || u == (keystore.Uses{}) {
		return
	}
	o = o.counted()
	addTo(&o.tally.signatures, u.Signatures)
	addTo(&o.tally.others, u.OtherUses)
	addTo(&o.tally.failures, u.Failures)
	if !o.tally.listed.Load() && !o.tally.listed.Swap(true) {
		s.postpone(func(w *work) { w.tallied = append(w.tallied, o) })
	}
}

func addTo(counter *atomic.Uint64, n uint64) {
	if n > 0 {
		counter.Add(n)
	}
}

func (t *tally) take() keystore.Uses {
	t.listed.Store(false)
	return keystore.Uses{Signatures: t.signatures.Swap(0), OtherUses: t.others.Swap(0), Failures: t.failures.Swap(0)}
}

// UseAction is the action of the events that count uses.
const UseAction = "use"

// addUses stores the uses of some keys, and logs those that are due for an entry.
func addUses(t *keystore.Txn, objects []*object, uses []keystore.Uses, now time.Time) error {
	var events []keystore.Event
	counters := t.Counters()
	for i, o := range objects {
		due, err := counters.Add(o.record.ID, uses[i], now)
		if err != nil {
			return err
		} else if due != (keystore.Uses{}) {
			events = append(events, o.named(keystore.Event{Time: now, Action: UseAction, Client: thisProcess(), Uses: due}))
		}
	}
	if err := counters.Save(); err != nil || events == nil {
		return err
	}
	return t.Log(events...)
}
