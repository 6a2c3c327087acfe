package token

import (
	"fmt"
	"slices"
	"sync"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/erase"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/mechanisms"
)

// A keyring holds the keys of a slot that need no login. It makes each when it is first wanted.
type keyring struct {
	mu sync.Mutex
	// session seals the secrets of session objects, so that the arena can evict them too.
	session *keystore.Key
	// deposit seals those of the token objects that public sessions make.
	deposit *keystore.Key
	closed  bool
}

// sealer returns the key for the secrets that a transaction stores, or without one, for those of
// session objects. Release it.
func (r *keyring) sealer(t *keystore.Txn) (_ *keystore.Key, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := &r.deposit
	if t == nil {
		key = &r.session
	}
	switch {
	case r.closed:
		return nil, errClosed
	case t == nil && r.session == nil:
		r.session, err = keystore.NewKey()
	case t != nil && (r.deposit == nil || r.deposit.Serial() != t.Serial):
		r.deposit.Release()
		r.deposit, err = t.NewDepositKey()
	}
	(*key).Retain()
	return *key, coded(err)
}

// depositor returns the key of a record that this process has deposited, or nil. Release it.
func (r *keyring) depositor(record *keystore.Record) *keystore.Key {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.deposit.Deposited(record) && r.deposit.Retain() {
		return r.deposit
	}
	return nil
}

func (r *keyring) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.session.Release()
	r.deposit.Release()
	r.session, r.deposit, r.closed = nil, nil, true
}

// sealer is keyring.sealer, but prefers the token key. Release it.
func (a access) sealer(t *keystore.Txn) (*keystore.Key, error) {
	if key := a.login.tokenKey(); t != nil && key.Retain() {
		return key, nil
	}
	return a.slot.keyring.sealer(t)
}

var errSealed = ck.UserNotLoggedIn.Errorf("a key on the token is sealed, and needs a login even if it is not private")

// opener returns a key that opens an object's secrets. Release it.
func (a access) opener(o *object) (*keystore.Key, error) {
	if !isTokenHandle(o.handle) {
		return a.sealer(nil)
	}
	if key := a.slot.keyring.depositor(&o.record); key != nil {
		return key, nil
	}
	if key := a.login.tokenKey(); key.Retain() {
		return key, nil
	}
	return nil, errSealed
}

// withSecrets lends all of an object's attributes, and wipes the secret ones afterwards.
func (a access) withSecrets(o *object, use func(ck.Template) error) error {
	if !hasSecret(o.class) {
		return use(o.attributes())
	}
	key, err := a.opener(o)
	if err != nil {
		return err
	}
	defer key.Release()
	return coded(key.Unseal(&o.record, func(flat []byte) error {
		secrets, err := ck.ParseTemplate(flat)
		if err != nil {
			return fmt.Errorf("%w: the secret of object %d is malformed", keystore.ErrDamaged, o.handle)
		}
		return use(append(o.attributes(), secrets...))
	}))
}

// seal turns a finished template into the record of a new or changed object. The transaction is nil
// for a session object.
func (a access) seal(t *keystore.Txn, handle ck.Handle, attrs ck.Template) (*keystore.Record, error) {
	class, _ := kindOf(attrs)
	secret := func(attr ck.Attr) bool { return mechanisms.IsSecret(class, attr.Type) }
	open := func(attr ck.Attr) bool { return !secret(attr) }
	record := &keystore.Record{
		ID: recordID(handle), Private: attrs.Bool(ck.Private),
		Attributes: slices.DeleteFunc(slices.Clone(attrs), secret).Flatten(),
	}
	if !hasSecret(class) {
		return record, nil
	}
	key, err := a.sealer(t)
	if err != nil {
		return nil, err
	}
	defer key.Release()
	return record, erase.Error(func() error {
		flat := slices.DeleteFunc(slices.Clone(attrs), open).Flatten()
		defer clear(flat)
		return key.Seal(record, flat)
	})
}
