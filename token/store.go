package token

import (
	"errors"
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/keystore"
)

// indexed lists the attributes that the keystore finds without a scan, the most selective first.
var indexed = []ck.Attribute{ck.ID, ck.Label, ck.ClassAttr}

func termsOf(attrs ck.Template) (terms [][]byte) {
	for _, attribute := range indexed {
		if value, _ := attrs.Get(attribute); len(value) > 0 {
			terms = append(terms, ck.Template{attribute.Bytes(value)}.Flatten())
		}
	}
	return terms
}

// termsOfRecord is a keystore.Terms.
func termsOfRecord(record *keystore.Record) ([][]byte, error) {
	o, err := newObject(Number(tokenHandle(record.Ref)), record)
	if err != nil {
		return nil, err
	}
	return termsOf(o.attributes()), nil
}

// mayHold checks that a session may make, change or destroy an object with these attributes.
func (a access) mayHold(s Session, attrs ck.Template) error {
	switch {
	case attrs.Bool(ck.Token) && !s.ReadWrite:
		return ck.SessionReadOnly.Errorf("a token object needs a read-write session")
	case attrs.Bool(ck.Private) && !a.login.is(keystore.User):
		return ck.UserNotLoggedIn.Errorf("a private object needs the user's login")
	case attrs.Bool(ck.Token) && a.login == nil:
		return ck.UserNotLoggedIn.Errorf("making, changing or destroying a token object needs a login, even if it is not private")
	}
	return nil
}

// add stores new objects that have passed mayHold, all or none, and logs each that goes on the token.
func (a access) add(s Session, event keystore.Event, from ancestry, objects ...ck.Template) ([]ck.Handle, error) {
	from.incarnation = a.incarnation
	handles := make([]ck.Handle, len(objects))
	var err error
	for i, attrs := range objects {
		if !attrs.Bool(ck.Token) && err == nil {
			handles[i], err = a.addToSession(s, from, attrs)
		}
	}
	if err == nil && slices.Contains(handles, 0) {
		err = from.kin.store(func(marks [][]byte) error { return a.addToToken(s, event, marks, objects, handles) })
	}
	if err != nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		for _, handle := range handles {
			a.forget(handle)
		}
		return nil, err
	}
	return handles, nil
}

// addToToken writes the token objects in one transaction, and fills in their handles.
func (a access) addToToken(s Session, event keystore.Event, marks [][]byte, objects []ck.Template, handles []ck.Handle) error {
	var request [][]byte
	if s.Request != [16]byte{} && slices.Max(handles) == 0 {
		request = [][]byte{append([]byte("request "), s.Request[:]...)}
	}
	return a.grow(func(t *keystore.Txn) error {
		if request != nil {
			if refs, err := t.Lookup(request[0]); err != nil || len(refs) > 0 {
				return repeatAnswer(refs, handles, err)
			}
		}
		for i, attrs := range objects {
			if !attrs.Bool(ck.Token) {
				continue
			}
			ref, err := t.NewRef()
			if err != nil {
				return err
			}
			if ref.ID > MaxNumber/2 {
				return ck.DeviceMemory.Errorf("the token has used up its object handles")
			}
			handles[i] = tokenHandle(ref)
			if err := a.put(t, handles[i], attrs, event, request...); err != nil {
				return err
			}
		}
		return t.Mark(marks...)
	})
}

// repeatAnswer gives a repeated request the objects that it made the first time.
func repeatAnswer(refs []keystore.Ref, handles []ck.Handle, err error) error {
	if err == nil && len(refs) != len(handles) {
		return ck.ArgumentsBad.Errorf("an earlier request with this ID made other objects")
	}
	for i := 0; i < len(refs) && err == nil; i++ {
		handles[i] = tokenHandle(refs[i])
	}
	return err
}

func (a access) put(t *keystore.Txn, handle ck.Handle, attrs ck.Template, event keystore.Event, terms ...[]byte) error {
	record, err := a.seal(handle, attrs)
	if err != nil {
		return err
	}
	if err := t.Put(record, append(termsOf(attrs), terms...)...); err != nil {
		return err
	}
	return errors.Join(t.Mark(marksOfTrust(attrs)...), t.Log(about(event, Number(handle), attrs)))
}

// change gives an object as it is now to a function that changes it, with nobody else doing so
// meanwhile. For a session object, the transaction is nil and the view is locked. Write is
// access.write or access.grow.
func (a access) change(handle ck.Handle, write func(func(*keystore.Txn) error) error, change func(*keystore.Txn, *object) error) error {
	if !OnToken(handle) {
		a.mu.Lock()
		defer a.mu.Unlock()
		o, err := a.object(handle, ck.ObjectHandleInvalid)
		if err != nil {
			return err
		}
		return change(nil, o)
	}
	err := write(func(t *keystore.Txn) error {
		o, err := readObject(t, handle)
		if err != nil {
			return err
		}
		if !o.visibleTo(a.login) {
			return noSuchObject(handle, ck.ObjectHandleInvalid)
		}
		return change(t, o)
	})
	if err == nil {
		_ = a.slot.resync() // the change stands, and a failure here empties the cache
		a.slot.sweepSoon()
	}
	return err
}

// replace gives an object other attributes, from within change.
func (a access) replace(t *keystore.Txn, o *object, attrs ck.Template, event keystore.Event) error {
	if t == nil {
		return a.keep(o.number, o.owner, o.ancestry, attrs)
	}
	return a.put(t, o.handle(), attrs, event)
}

func (a access) addToSession(s Session, from ancestry, attrs ck.Template) (ck.Handle, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed.Load() || attrs.Bool(ck.Private) && a.View.login.Load() != a.login {
		return 0, ck.UserNotLoggedIn.Errorf("the login ended during the call")
	}
	if s.Handle != 0 {
		a.lastHandle = uint32(s.Handle) - 2
	}
	for {
		a.lastHandle += 2
		handle := ck.Handle(a.lastHandle&MaxNumber | 1)
		if _, taken := a.objects.Load(handle); !taken {
			return handle, a.keep(handle, s.ID, from, attrs)
		}
	}
}

// keep stores a new or changed session object. The view is locked.
func (a access) keep(handle ck.Handle, session uint64, from ancestry, attrs ck.Template) error {
	record, err := a.seal(handle, attrs)
	if err != nil {
		return err
	}
	o, err := newObject(handle, record)
	if err != nil {
		return err
	}
	o.owner, o.ancestry = session, from
	if o.class.HasSecret() && !record.Private {
		a.outlivesLogin.Store(true)
	}
	if old, replaced := a.objects.Swap(handle, o); replaced {
		old.(*object).drop()
		a.index.remove(old.(*object))
		a.held -= old.(*object).footprint()
	}
	a.index.add(o)
	a.held += o.footprint()
	if a.owned[session] == nil {
		a.owned[session] = map[ck.Handle]struct{}{}
	}
	a.owned[session][handle] = struct{}{}
	return nil
}

// forget destroys a session object, if there is one. The view is locked.
func (v *View) forget(handle ck.Handle) {
	if value, ok := v.objects.LoadAndDelete(handle); ok {
		o := value.(*object)
		o.drop()
		v.index.remove(o)
		v.held -= o.footprint()
		if delete(v.owned[o.owner], handle); len(v.owned[o.owner]) == 0 {
			delete(v.owned, o.owner)
		}
	}
}

func (v *View) forgetObjects(which func(*object) bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, value := range v.objects.Range {
		if o := value.(*object); which(o) {
			v.forget(o.number)
		}
	}
}

// EndSession implements Token.
func (v *View) EndSession(id uint64) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	for handle := range v.owned[id] {
		v.forget(handle)
	}
	return nil
}
