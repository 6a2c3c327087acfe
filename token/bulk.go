package token

import (
	"cmp"
	"fmt"
	"slices"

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
}

// Return gives the keys back. The call must not run afterwards.
func (l *Loan) Return() {
	for _, key := range l.pins {
		key.unpin()
	}
	l.pins = nil
}

// Bulk implements Token.
func (v *View) Bulk(call *BulkCall) error {
	loan, err := v.Borrow(call)
	if err != nil {
		return err
	}
	defer loan.Return()
	return erase.Error(func() error { return loan.Bulk.Do(&loan.Call) })
}

// Borrow checks that this client may make a call, and counts it as made. It leaves the shape of the
// columns and the types of the keys to the Bulk. Return the loan.
func (v *View) Borrow(call *BulkCall) (*Loan, error) {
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
	if _, err := within(v, func(a access) (any, error) { return nil, a.lend(loan, call) }); err != nil {
		loan.Return()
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
	for i, items := range itemsByKey(call) {
		if loan.Bulk.Use == mechanisms.Derive && issuesKeys(objects[i].class, objects[i].keyType) {
			if err := a.issue(loan.Bulk, objects[i], wrapper, items); err != nil {
				return err
			}
		}
		a.slot.count(objects[i], loan.Bulk.Use, items)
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

// itemsByKey counts the items of each key. The Bulk refuses an index that is out of range.
func itemsByKey(call *BulkCall) []uint64 {
	items := make([]uint64, len(call.Keys))
	if len(items) == 1 {
		items[0] = uint64(call.Items)
		return items
	}
	for _, i := range call.KeyIndex {
		if int(i) < len(items) {
			items[i]++
		}
	}
	return items
}

// IssuesKeys reports whether an operation hands out user keys. Borrow then waits for the audit trail.
func IssuesKeys(b *mechanisms.Bulk) bool {
	return b.Use == mechanisms.Derive && !b.DeriveFromPublic &&
		slices.ContainsFunc(b.Keys, func(t ck.KeyType) bool { return issuesKeys(ck.ClassPrivateKey, t) })
}

// issue checks and logs that a master key hands out user keys, in the clear or wrapped.
func (a access) issue(b *mechanisms.Bulk, master, wrapper *object, items uint64) error {
	demands, detail := demandsOnDerived(master.attributes()), fmt.Sprintf("%d keys by %s", items, b.Name)
	if _, decided := demands.Get(ck.Extractable); decided && !demands.Bool(ck.Extractable) {
		return ck.KeyUnextractable.Errorf("the user keys of master key %d are not extractable", master.handle)
	}
	if wrapper != nil && len(b.Wrapping) > 0 {
		if err := mayWrap(wrapper.attributes(), demands); err != nil {
			return err
		}
		return a.noteExport(wrapper, master, demands, "extract", detail)
	}
	if demands.Bool(ck.Sensitive) || demands.Bool(ck.WrapWithTrusted) {
		return ck.KeyUnextractable.Errorf("master key %d was not made to let user keys out in the clear", master.handle)
	}
	if master = master.counted(); !isTokenHandle(master.handle) {
		return nil
	}
	event := about(a.event("extract"), master.handle, master.attributes())
	event.Detail = detail + " in the clear"
	return a.logNow(event)
}
