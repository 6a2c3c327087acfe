package token

import (
	"cmp"
	"fmt"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/erase"
	"github.com/warphsm/warphsm/mechanisms"
)

// A Loan is a batch that has passed the token's checks, with its keys unsealed. A server merges the
// loans of many clients into one launch.
type Loan struct {
	Bulk *mechanisms.Bulk
	Call mechanisms.Call

	pins []*pinnedKey
	// issues are the writes to the audit trail that the call owes, and holder is the login for them.
	issues []func() error
	holder access
}

// Issues reports whether the call hands out user keys, and so has something to Record.
func (l *Loan) Issues() bool { return l.issues != nil }

// Record returns when the audit trail has the keys that the call hands out. The call may run
// meanwhile, but none of its results may leave the token sooner, or after a failure.
func (l *Loan) Record() error {
	for _, record := range l.issues {
		if err := record(); err != nil {
			return err
		}
	}
	return nil
}

// Return gives the keys back. The call must not run afterwards.
func (l *Loan) Return() {
	for _, key := range l.pins {
		key.unpin()
	}
	l.holder.leave()
	l.pins, l.issues, l.holder = nil, nil, access{}
}

// Bulk implements Token.
func (v *View) Bulk(call *BulkCall) error {
	loan, err := v.Borrow(call)
	if err != nil {
		return err
	}
	defer loan.Return()
	if err := loan.Record(); err != nil {
		return err
	}
	return erase.Error(func() error { return loan.Bulk.Run(&loan.Call) })
}

// Borrow checks a call, and that this client may make it, and counts it as made. Record the loan,
// and return it.
func (v *View) Borrow(call *BulkCall) (lent *Loan, err error) {
	b, err := mechanisms.LookupBulk(call.Bulk)
	if err != nil {
		return nil, err
	}
	loan := &Loan{Bulk: b, Call: mechanisms.Call{
		Items: call.Items, KeyIndex: call.KeyIndex, Param: call.Param, In: call.In, Out: call.Out, Status: call.Status,
	}}
	if call.Items < 1 || call.Items > mechanisms.MaxBulkItems {
		return nil, b.CheckShape(&loan.Call)
	}
	defer func() {
		if lent == nil { // after a panic too: the spans and indexes are the caller's memory
			loan.Return()
		}
	}()
	if _, err := within(v, func(a access) (any, error) { return nil, a.lend(loan, call) }); err != nil {
		return nil, err
	}
	return loan, nil
}

func (a access) lend(loan *Loan, call *BulkCall) error {
	if err := a.slot.preload(a.login.userKey(), call.Keys); err != nil {
		return err
	}
	var wrapper *object
	var err error
	if call.Wrapping != 0 {
		if wrapper, loan.Call.Wrapping, err = a.lendKey(loan, call.Wrapping, mechanisms.Wrap); err != nil {
			return err
		}
	}
	objects := make([]*object, len(call.Keys))
	loan.Call.Keys = make([]*mechanisms.Key, len(call.Keys))
	for i, handle := range call.Keys {
		if objects[i], loan.Call.Keys[i], err = a.lendKey(loan, handle, loan.Bulk.Use); err != nil {
			return err
		}
	}
	if err := loan.Bulk.Check(&loan.Call); err != nil {
		return err
	}
	for i, items := range itemsByKey(call) {
		if loan.Bulk.Use == mechanisms.Derive && !loan.Bulk.DeriveFromPublic && issuesKeys(objects[i].class, objects[i].keyType) {
			if err := a.issue(loan, objects[i], wrapper, items); err != nil {
				return err
			}
		}
		a.slot.count(objects[i], loan.Bulk.Use, items)
	}
	if loan.Issues() && a.login.retain() {
		loan.holder = a
	}
	return nil
}

// noMechanism is in no key's CKA_ALLOWED_MECHANISMS.
const noMechanism = ck.Mechanism(ck.Unavailable)

func (a access) lendKey(loan *Loan, handle ck.Handle, use mechanisms.Use) (o *object, _ *mechanisms.Key, err error) {
	if use == mechanisms.Digest {
		return nil, nil, ck.ArgumentsBad.Errorf("%s takes no key", loan.Bulk.Name)
	}
	mechanism := cmp.Or(loan.Bulk.Twin, noMechanism)
	o, key := a.borrowUnsealed(handle, use, mechanism)
	if key == nil {
		if o, key, err = a.borrowFor(handle, use, mechanism); err != nil {
			return nil, nil, err
		}
	}
	loan.pins = append(loan.pins, key)
	if o.alwaysAuthenticate {
		return nil, nil, errOwesPIN
	}
	return o, key.Key, nil
}

// itemsByKey counts the items of each key.
func itemsByKey(call *BulkCall) []uint64 {
	items := make([]uint64, len(call.Keys))
	if len(items) == 1 {
		items[0] = uint64(call.Items)
		return items
	}
	for _, i := range call.KeyIndex {
		items[i]++
	}
	return items
}

// issue checks that a master key may hand out user keys, in the clear or wrapped, and has the loan
// record it.
func (a access) issue(loan *Loan, master, wrapper *object, items uint64) error {
	b := loan.Bulk
	demands, detail := demandsOnDerived(master.attributes()), fmt.Sprintf("%d keys by %s", items, b.Name)
	if _, decided := demands.Get(ck.Extractable); decided && !demands.Bool(ck.Extractable) {
		return ck.KeyUnextractable.Errorf("the user keys of master key %d are not extractable", master.handle)
	}
	if wrapper != nil && len(b.Wrapping) > 0 {
		if err := mayWrap(wrapper.attributes(), demands); err != nil {
			return err
		}
		loan.issues = append(loan.issues, func() error { return a.noteExport(wrapper, master, demands, "extract", detail) })
		return nil
	}
	if demands.Bool(ck.Sensitive) || demands.Bool(ck.WrapWithTrusted) {
		return ck.KeyUnextractable.Errorf("master key %d was not made to let user keys out in the clear", master.handle)
	}
	if master = master.counted(); !isTokenHandle(master.handle) {
		return nil
	}
	event := about(a.event("extract"), master.handle, master.attributes())
	event.Detail = detail + " in the clear"
	loan.issues = append(loan.issues, func() error { return a.logNow(event) })
	return nil
}
