package token

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/logging"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/mechanisms"
)

const (
	// usageDelay is the longest that a use of a key waits to be logged.
	usageDelay = time.Minute
	// usageBatch bounds the entries in one transaction.
	usageBatch = 500
	// maxLoggedLabel keeps an entry small whatever the object's label is.
	maxLoggedLabel = 128
)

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

// usage is what waits to be logged: events, and the keys whose tally is not zero.
type usage struct {
	mu      sync.Mutex
	events  []keystore.Event
	objects []*object
	timer   *time.Timer
}

// count notes uses of a private or secret key on the token.
func (s *slot) count(o *object, use mechanisms.Use, n uint64) {
	if n == 0 || !hasSecret(o.class) || !isTokenHandle(o.handle) {
		return
	}
	if use == mechanisms.Sign || use == mechanisms.SignRecover {
		o.tally.signatures.Add(n)
	} else {
		o.tally.others.Add(n)
	}
	if !o.tally.listed.Load() {
		s.list(o)
	}
}

func (s *slot) list(o *object) {
	s.usage.mu.Lock()
	defer s.usage.mu.Unlock()
	if !o.tally.listed.Swap(true) {
		s.usage.objects = append(s.usage.objects, o)
	}
	s.armTimer()
}

// logSoon queues an event.
func (s *slot) logSoon(key *keystore.Key, event keystore.Event) {
	event.Time = time.Now()
	s.usage.mu.Lock()
	s.usage.events = append(s.usage.events, event)
	full := len(s.usage.events) >= usageBatch
	s.armTimer()
	s.usage.mu.Unlock()
	if full {
		s.logUsage(key)
	}
}

func (s *slot) armTimer() {
	if s.usage.timer == nil {
		s.usage.timer = time.AfterFunc(usageDelay, s.logUsageLater)
	}
}

func (s *slot) logUsageLater() {
	defer func() {
		if cause := recover(); cause != nil {
			logging.Error("logging the use of keys failed", "cause", cause)
		}
	}()
	key := s.vault.Load().Key()
	defer key.Release()
	s.logUsage(key)
}

// logUsage moves what waits into the audit trail. Tallies that it cannot write stay for the next time.
func (s *slot) logUsage(key *keystore.Key) {
	logins, objects := s.usage.take(key != nil) // without the key, private labels would be written in the clear
	if len(logins) > 0 {
		s.log(key, logins)
	}
	for some := range slices.Chunk(objects, usageBatch) {
		if events := takeTallies(some); !s.log(key, events) {
			for i, o := range some {
				s.count(o, mechanisms.Sign, events[i].Signatures)
				s.count(o, mechanisms.Decrypt, events[i].OtherUses)
			}
		}
	}
}

// take stops the timer, and empties the lists if all is set.
func (u *usage) take(all bool) (events []keystore.Event, objects []*object) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.timer != nil {
		u.timer.Stop()
		u.timer = nil
	}
	if all {
		events, objects = u.events, u.objects
		u.events, u.objects = nil, nil
	}
	return events, objects
}

// log reports false if the events are worth another try.
func (s *slot) log(key *keystore.Key, events []keystore.Event) bool {
	err := s.vault.Load().Write(key, func(t *keystore.Txn) error { return t.Log(events...) })
	if err == nil || errors.Is(err, keystore.ErrReplaced) || errors.Is(err, keystore.ErrNoToken) {
		return true
	}
	logging.Warn("writing the audit trail failed", "slot", s.id, "cause", err)
	return false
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
	v.slot.logUsage(a.login.key)
	return v.slot.vault.Load().ReadTrail(a.login.key, visit)
}
