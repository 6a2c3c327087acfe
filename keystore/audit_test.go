package keystore

import (
	"bytes"
	"fmt"
	"testing"
)

const trailLength = 300 // more than a page

// withTrail returns a vault in whose trail every third entry was written without the key.
func withTrail(t *testing.T) *fixture {
	f := newFixture(t, 0)
	check(t, f.Write(f.key, func(t *Txn) error {
		for n := 2; n <= trailLength; n++ {
			if t.key = f.key; n%3 == 0 {
				t.key = nil
			}
			if err := t.Log(Event{Action: fmt.Sprint("action ", n)}); err != nil {
				return err
			}
		}
		return nil
	}))
	return f
}

func (f *fixture) trail() (events []Event, err error) {
	err = f.ReadTrail(f.key, func(event Event) error {
		events = append(events, event)
		return nil
	})
	return events, err
}

func TestTrail(t *testing.T) {
	events, err := withTrail(t).trail()
	if err != nil || len(events) != trailLength {
		t.Fatal(len(events), err)
	}
	for i, event := range events[1:] {
		if n := i + 2; event.Number != uint64(n) || event.Sealed != (n%3 != 0) || event.Action != fmt.Sprint("action ", n) {
			t.Fatalf("entry %d is %+v", n, event)
		}
	}
}

func TestTamperedTrail(t *testing.T) {
	entry := func(n uint64) []byte { return numbered(auditPrefix, n) }
	cut := func(f *fixture) {
		f.put(entry(trailLength), nil)
		check(t, f.Write(nil, func(t *Txn) error {
			var head trailHead
			err := t.load(trailKey, &head)
			if head.Count--; err != nil {
				return err
			}
			return t.save(trailKey, head)
		}))
	}
	for name, c := range map[string]struct {
		tamper func(*fixture)
		sound  int
	}{
		"edit": {func(f *fixture) {
			f.put(entry(9), bytes.Replace(f.get(entry(9)), []byte("action 9"), []byte("action 8"), 1))
		}, 8},
		"edit sealed":   {func(f *fixture) { f.put(entry(10), append(f.get(entry(10)), 0)) }, 9},
		"claim a seal":  {func(f *fixture) { f.put(entry(9), append([]byte{1}, f.get(entry(9))[1:]...)) }, 8},
		"remove first":  {func(f *fixture) { f.put(entry(1), nil) }, 0},
		"remove middle": {func(f *fixture) { f.put(entry(256), nil) }, 255},
		"remove last":   {cut, trailLength - 1},
		"remove last, then go on": {func(f *fixture) {
			cut(f)
			check(t, f.Write(f.key, func(t *Txn) error { return t.Log(Event{Action: "login"}) }))
		}, trailLength - 1},
		"reorder": {func(f *fixture) {
			first, second := f.get(entry(3)), f.get(entry(6))
			f.put(entry(3), second)
			f.put(entry(6), first)
		}, 2},
	} {
		f := withTrail(t)
		c.tamper(f)
		events, err := f.trail()
		if wantError(t, err, ErrTrailBroken); len(events) != c.sound {
			t.Errorf("%s: %d entries passed, want %d: %v", name, len(events), c.sound, err)
		}
	}
}
