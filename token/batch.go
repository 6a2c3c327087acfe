package token

import (
	"slices"
	"sync"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/erase"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/catalog"
	"github.com/warphsm/warphsm/scheduler"
)

// A PinnedBatch is a batch that has passed the token's checks, with its keys unsealed. A server merges the
// batches of many clients into one launch.
type PinnedBatch struct {
	Operation *mechanisms.BatchOperation
	Batch     mechanisms.Batch

	// access keeps the login, under which the uses are logged.
	access  access
	keys    []*object
	wrapper *object
	pins    []*pinnedKey
	// records are the writes to the audit trail that the call owes.
	records []func() error
}

// Issues reports whether the call hands out keys, and so has something to Record.
func (l *PinnedBatch) Issues() bool { return l.records != nil }

// Record returns when the audit trail has the keys that the call hands out. The call may run
// meanwhile, but none of its results may leave the token sooner, or after a failure.
func (l *PinnedBatch) Record() error {
	for _, record := range l.records {
		if err := record(); err != nil {
			return err
		}
	}
	return nil
}

// Unpin counts the uses of a call that has ended with err, and gives the keys back.
func (l *PinnedBatch) Unpin(err error) {
	defer l.release()
	if !l.wrapper.audited() && !slices.ContainsFunc(l.keys, (*object).audited) {
		return
	}
	var all keystore.Uses
	for i, u := range l.usages(err) {
		if i < len(l.keys) {
			l.access.slot.count(l.keys[i], u)
		}
		all.OtherUses, all.Failures = all.OtherUses+u.OtherUses, all.Failures+u.Failures
	}
	l.access.slot.count(l.wrapper, all)
}

// usages counts the items of each key, or of the whole call if it has none.
func (l *PinnedBatch) usages(err error) []keystore.Uses {
	call := &l.Batch
	items, failed := make([]uint64, max(1, len(l.keys))), make([]uint64, max(1, len(l.keys)))
	failures := scheduler.Failures(call.Status)
	if len(items) == 1 {
		items[0], failed[0] = uint64(call.Items), uint64(failures)
	} else {
		countByKey(items, call.KeyIndex)
		for i := 0; failures > 0 && i < len(call.KeyIndex); i++ {
			if call.Status[i] != batch.OK {
				failed[call.KeyIndex[i]]++
			}
		}
	}
	usages := make([]keystore.Uses, len(items))
	for i := range usages {
		if usages[i] = outcome(l.Operation.Use, items[i], err); err == nil {
			usages[i] = outcome(l.Operation.Use, items[i]-failed[i], nil)
			usages[i].Failures = failed[i]
		}
	}
	return usages
}

// countByKey adds each index to its count. Of a long list, each core counts a part by itself.
func countByKey(counts []uint64, indexes []uint32) {
	grain := max(mechanisms.IndexGrain, 16*len(counts))
	if len(indexes) <= grain {
		for _, key := range indexes {
			counts[key]++
		}
		return
	}
	var mu sync.Mutex
	scheduler.Parallel(len(indexes), grain, func(from, to int) {
		own := make([]uint64, len(counts))
		countByKey(own, indexes[from:to])
		mu.Lock()
		defer mu.Unlock()
		for key, count := range own {
			counts[key] += count
		}
	})
}

func (l *PinnedBatch) release() {
	for _, key := range l.pins {
		key.unpin()
	}
	l.access.leave()
	l.pins, l.records, l.access = nil, nil, access{}
}

// RunBatch implements Token.
func (v *View) RunBatch(call *Batch) error {
	pinned, err := v.PinBatch(call)
	if err != nil {
		return err
	}
	err = ck.GeneralError // it stands if the call panics
	defer func() { pinned.Unpin(err) }()
	if refusal := pinned.Record(); refusal != nil {
		return refusal
	}
	err = erase.Error(func() error { return pinned.Operation.Run(&pinned.Batch) })
	return err
}

// PinBatch checks a call, and that this client may make it. Record the batch, and unpin it.
func (v *View) PinBatch(call *Batch) (checked *PinnedBatch, err error) {
	b, err := catalog.All.Batch(call.Operation)
	if err != nil {
		return nil, err
	}
	pinned := &PinnedBatch{Operation: b, Batch: mechanisms.Batch{
		Items: call.Items, KeyIndex: call.KeyIndex, Param: call.Param, In: call.In, Out: call.Out, Status: call.Status,
	}}
	if err := b.CheckShape(&pinned.Batch); err != nil {
		return nil, err
	}
	if pinned.access, err = v.enter(); err != nil {
		return nil, err
	}
	defer func() {
		if checked == nil { // after a panic too: the spans and indexes are the caller's memory
			pinned.release()
		}
	}()
	if err := pinned.pinKeys(call); err != nil {
		return nil, err
	}
	if err := b.CheckKeys(&pinned.Batch); err != nil {
		return nil, err
	}
	if err := pinned.checkDerivedUse(); err != nil {
		return nil, err
	}
	if err := pinned.checkYield(); err != nil {
		return nil, err
	}
	return pinned, nil
}

func (l *PinnedBatch) pinKeys(call *Batch) (err error) {
	switch {
	case len(call.Keys) > 0 && len(l.Operation.Keys) == 0:
		return ck.ArgumentsBad.Errorf("%s takes no key", l.Operation.Name)
	case call.Wrapping != 0 && len(l.Operation.Wrapping) == 0:
		return ck.ArgumentsBad.Errorf("%s takes no wrapping key", l.Operation.Name)
	case call.Wrapping != 0:
		if l.wrapper, l.Batch.Wrapping, err = l.pinKey(call.Wrapping, mechanisms.Wrap, l.Operation.WrapsBy); err != nil {
			return err
		}
	}
	if err := l.access.slot.preload(l.access.login.userKey(), call.Keys); err != nil {
		return err
	}
	l.keys, l.Batch.Keys = make([]*object, len(call.Keys)), make([]*mechanisms.Key, len(call.Keys))
	for i := 0; i < len(call.Keys) && err == nil; i++ {
		l.keys[i], l.Batch.Keys[i], err = l.pinKey(call.Keys[i], l.Operation.Use, l.Operation.Mechanism.ID.Twin())
	}
	return err
}

func (l *PinnedBatch) pinKey(handle ck.Handle, use mechanisms.Use, id ck.Mechanism) (*object, *mechanisms.Key, error) {
	o, key, err := l.access.pinKey(handle, use, id)
	if err != nil {
		return nil, nil, err
	}
	if l.pins = append(l.pins, key); o.alwaysAuthenticate {
		return nil, nil, errOwesPIN
	}
	return o, key.Key, nil
}
