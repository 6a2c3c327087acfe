package token

import (
	"cmp"
	"sync/atomic"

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
func about(event keystore.Event, handle ck.Handle, attrs ck.Template) keystore.Event {
	label, _ := attrs.Get(ck.Label)
	event.Object, event.Label = uint64(handle), string(label[:min(len(label), maxLoggedLabel)])
	return event
}

// A tally counts the uses of one key that are not logged yet. Signing only adds to it.
type tally struct {
	signatures, others atomic.Uint64
	listed             atomic.Bool
}

// counted returns the object under which the audit trail knows this one.
func (o *object) counted() *object { return cmp.Or(o.original.Load(), o) }

// count notes uses of a private or secret key on the token, or of a copy of one.
func (s *slot) count(o *object, use mechanisms.Use, n uint64) {
	if o = o.counted(); n == 0 || !hasSecret(o.class) || !isTokenHandle(o.handle) {
		return
	}
	if use == mechanisms.Sign || use == mechanisms.SignRecover {
		o.tally.signatures.Add(n)
	} else {
		o.tally.others.Add(n)
	}
	if !o.tally.listed.Load() && !o.tally.listed.Swap(true) {
		s.postpone(func(w *work) { w.tallied = append(w.tallied, o) })
	}
}

func takeTallies(objects []*object) []keystore.Event {
	events := make([]keystore.Event, len(objects))
	for i, o := range objects {
		o.tally.listed.Store(false)
		events[i] = about(keystore.Event{
			Action: "use", Client: thisProcess(), Signatures: o.tally.signatures.Swap(0), OtherUses: o.tally.others.Swap(0),
		}, o.handle, o.attributes())
	}
	return events
}

// Audit verifies the audit trail, and visits each event that has passed. It needs a login.
func (v *View) Audit(visit func(keystore.Event) error) error {
	a, err := v.enter()
	if err != nil {
		return err
	}
	defer a.leave()
	if a.login == nil {
		return ck.UserNotLoggedIn.Errorf("the audit trail needs a login")
	}
	v.slot.catchUp(a.login.key)
	return v.slot.vault.Load().ReadTrail(a.login.key, visit)
}
