package token

import (
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/keystore"
)

// indexed lists the attributes that the keystore finds without a scan, the most selective first.
var indexed = []ck.Attribute{ck.ID, ck.Label, ck.ClassAttr}

func term(attr ck.Attr) []byte { return ck.Template{attr}.Flatten() }

func termsOf(attrs ck.Template) (terms [][]byte) {
	for _, attribute := range indexed {
		if value, _ := attrs.Get(attribute); len(value) > 0 {
			terms = append(terms, term(attribute.Bytes(value)))
		}
	}
	return terms
}

// mayHold checks that a session may make, change or destroy an object with these attributes.
func (a access) mayHold(s Session, attrs ck.Template) error {
	if attrs.Bool(ck.Token) && !s.ReadWrite {
		return ck.SessionReadOnly.Errorf("a token object needs a read-write session")
	}
	if attrs.Bool(ck.Private) && !a.login.is(keystore.User) {
		return ck.UserNotLoggedIn.Errorf("a private object needs the user's login")
	}
	return nil
}

// add stores new objects, all or none, and logs each that goes on the token.
func (a access) add(s Session, event keystore.Event, objects ...ck.Template) ([]ck.Handle, error) {
	for _, attrs := range objects {
		if err := a.mayHold(s, attrs); err != nil {
			return nil, err
		}
	}
	handles := make([]ck.Handle, len(objects))
	var err error
	for i, attrs := range objects {
		if !attrs.Bool(ck.Token) && err == nil {
			handles[i], err = a.addToSession(s.ID, attrs)
		}
	}
	if err == nil && slices.Contains(handles, 0) {
		err = a.addToToken(s, event, objects, handles)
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
func (a access) addToToken(s Session, event keystore.Event, objects []ck.Template, handles []ck.Handle) error {
	var request [][]byte
	if s.Request != [16]byte{} && slices.Max(handles) == 0 {
		request = [][]byte{append([]byte("request "), s.Request[:]...)}
	}
	return a.write(func(t *keystore.Txn) error {
		if request != nil {
			if ids, err := t.Lookup(request[0]); err != nil || len(ids) > 0 {
				return repeatAnswer(ids, handles, err)
			}
		}
		for i, attrs := range objects {
			if !attrs.Bool(ck.Token) {
				continue
			}
			id, err := t.NewID()
			if err != nil {
				return err
			}
			if handles[i] = tokenHandle(id); handles[i] > maxHandle {
				return ck.DeviceMemory.Errorf("the token has used up its object handles")
			}
			if err := a.put(t, handles[i], attrs, event, request...); err != nil {
				return err
			}
		}
		return nil
	})
}

// repeatAnswer gives a repeated request the objects that it made the first time.
func repeatAnswer(ids []uint64, handles []ck.Handle, err error) error {
	if err == nil && len(ids) != len(handles) {
		return ck.ArgumentsBad.Errorf("an earlier request with this ID made other objects")
	}
	for i, id := range ids {
		handles[i] = tokenHandle(id)
	}
	return err
}

func (a access) put(t *keystore.Txn, handle ck.Handle, attrs ck.Template, event keystore.Event, terms ...[]byte) error {
	record, err := a.seal(t, handle, attrs)
	if err != nil {
		return err
	}
	if err := t.Put(record, append(termsOf(attrs), terms...)...); err != nil {
		return err
	}
	return t.Log(about(event, handle, attrs))
}

// change runs a transaction on a token object as the store has it now, then drops it from the cache.
func (a access) change(handle ck.Handle, change func(*keystore.Txn, *object) error) error {
	err := a.write(func(t *keystore.Txn) error {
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

func (a access) addToSession(session uint64, attrs ck.Template) (ck.Handle, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed.Load() || attrs.Bool(ck.Private) && a.View.login.Load() != a.login {
		return 0, ck.UserNotLoggedIn.Errorf("the login ended during the call")
	}
	for {
		a.lastHandle += 2
		if handle := ck.Handle(a.lastHandle&maxHandle | 1); a.known(handle) == nil {
			return handle, a.keep(handle, session, attrs)
		}
	}
}

// keep stores a new or changed session object. The view is locked.
func (a access) keep(handle ck.Handle, session uint64, attrs ck.Template) error {
	record, err := a.seal(nil, handle, attrs)
	if err != nil {
		return err
	}
	o, err := newObject(handle, record)
	if err != nil {
		return err
	}
	o.owner = session
	if old, replaced := a.objects.Swap(handle, o); replaced {
		o.original.Store(old.(*object).original.Load())
		old.(*object).drop()
	}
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
			v.forget(o.handle)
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
