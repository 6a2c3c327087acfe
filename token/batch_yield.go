package token

import (
	"bytes"
	"fmt"
	"sync"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/mechanisms"
)

// checkYield judges a batch that writes out keys as the single calls that would make each of them,
// and then read or wrap it.
func (l *PinnedBatch) checkYield() error {
	if l.Operation.Yields == nil {
		return nil
	}
	if len(l.keys) == 0 {
		event := l.access.event("wrap")
		event.Detail = fmt.Sprintf("%d new keys by %s", l.Batch.Items, l.Operation.Name)
		return l.letOut(l.wrapper, nil, func() keystore.Event { return event })
	}
	identities := sync.OnceValue(l.identitiesByKey)
	for i, base := range l.keys {
		if use := l.Operation.Use; use == mechanisms.Encapsulate || use == mechanisms.Decapsulate {
			d := &draft{Template: append(l.Operation.Yields(l.Batch.Param), ck.Extractable.Bool(true), ck.Sensitive.Bool(false))}
			if _, err := d.meet(use, base.attributes()); err != nil {
				return err
			}
			continue
		}
		demands := demandsOnDerived(base.attributes())
		var event func() keystore.Event
		if l.Operation.Mechanism.ID == ck.SM9Extract {
			own := identities()[i]
			if own.count == 0 {
				continue
			}
			if err := own.admitted(base, demands, l.Operation.WrapsBy != 0); err != nil {
				return err
			}
			event = func() keystore.Event {
				return l.access.issuing(l.Operation.Name, describeIdentities(own.Column, own.count))
			}
		}
		if err := l.letOut(base, demands, event); err != nil {
			return err
		}
	}
	return nil
}

// letOut checks the keys that come from a source, which has these demands on them. If they have an
// event, it has the batch record it.
func (l *PinnedBatch) letOut(source *object, demands ck.Template, event func() keystore.Event) error {
	a, d := l.access, &draft{Template: append(l.Operation.Yields(l.Batch.Param), ck.Extractable.Bool(true))}
	// Without a wrapping key, a batch that wraps does so for public keys among its inputs.
	forStrangers, how := l.wrapper == nil && l.Operation.WrapsBy != 0, " in the clear"
	switch {
	case forStrangers && demands.Bool(ck.WrapWithTrusted):
		return ck.KeyNotWrappable.Errorf("the keys leave only under a key that the SO has marked %v", ck.Trusted)
	case forStrangers:
		how = " under the caller's public keys"
	case l.wrapper == nil:
		d.Set(ck.Sensitive.Bool(false))
	}
	if err := d.insist(demands...); err != nil {
		return err
	}
	if l.wrapper == nil {
		if event != nil && source.audited() {
			l.records = append(l.records, func() error {
				named := source.named(event())
				named.Detail += how
				return a.logNow(named)
			})
		}
		return nil
	}
	d.suggest(ck.Sensitive.Bool(false))
	if err := a.complete(d); err != nil {
		return err
	}
	if err := a.mayWrap(l.wrapper, l.Operation.WrapsBy, d.Template); err != nil {
		return err
	}
	l.records = append(l.records, func() error { return a.recordWrap(l.wrapper, source, d.Template, event()) })
	return nil
}

// An identityList is the identities that one master key serves in a batch.
type identityList struct {
	batch.Column
	count int
}

func (l *PinnedBatch) identitiesByKey() []identityList {
	all := l.Batch.In[0]
	if len(l.keys) == 1 {
		return []identityList{{all, l.Batch.Items}}
	}
	lists := make([]identityList, len(l.keys))
	for i, key := range l.Batch.KeyIndex {
		span := batch.Span{Offset: i * all.Stride, Length: all.Width}
		if all.Spans != nil {
			span = all.Spans[i]
		}
		list := &lists[key]
		list.Data, list.Spans, list.count = all.Data, append(list.Spans, span), list.count+1
	}
	return lists
}

// admitted checks that a master key lets the keys of these identities out.
func (list identityList) admitted(master *object, demands ck.Template, wrapped bool) error {
	switch {
	case forbids(demands, ck.Extractable):
		return ck.KeyUnextractable.Errorf("the user keys of master key %d are not extractable", master.number)
	case !wrapped && demands.Bool(ck.Sensitive):
		return ck.KeyUnextractable.Errorf("master key %d was not made to let user keys out in the clear", master.number)
	}
	only, limited := demands.Get(ck.SM9ID)
	for i := 0; limited && i < list.count; i++ {
		if !bytes.Equal(list.At(i), only) {
			return ck.TemplateInconsistent.Errorf("%v of master key %d names another identity", ck.DeriveTemplate, master.number)
		}
	}
	return nil
}
