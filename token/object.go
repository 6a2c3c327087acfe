package token

import (
	"sync"
	"sync/atomic"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/catalog"
)

// An object is a record, and what the hot path needs to know of it. A change of attributes makes a
// new one.
type object struct {
	number ck.Handle
	record keystore.Record
	owner  uint64 // the session of a session object
	ancestry

	class              ck.Class
	keyType            ck.KeyType
	permits            uint32 // a bit for each mechanisms.Use
	allowed            []byte // CKA_ALLOWED_MECHANISMS
	alwaysAuthenticate bool
	guardsBlocks       bool
	derivesOnly        bool
	verifier           verifier

	tally    tally
	unsealed atomic.Pointer[pinnedKey]

	mu      sync.Mutex // held to change unsealed
	dropped bool
}

// An ancestry says where an object in memory comes from.
type ancestry struct {
	incarnation *incarnation
	// original is the key on the token that a session object is a copy of, and whose tally it uses.
	original *object
	// kin is nil unless the object's family was made in a session.
	kin *sessionFamily
}

func newObject(number ck.Handle, record *keystore.Record) (*object, error) {
	attrs, err := make(ck.Template, 0, ck.UsualAttributes).AppendFlat(record.Attributes)
	if err != nil {
		return nil, ck.DeviceError.Errorf("%w: the attributes of object %d are malformed", keystore.ErrDamaged, number)
	}
	o := &object{number: number, record: *record, alwaysAuthenticate: attrs.Bool(ck.AlwaysAuthenticate)}
	o.class, o.keyType = attrs.Kind()
	o.guardsBlocks, o.derivesOnly = guardsBlocks(attrs), attrs.Bool(derivesOnlyAttribute)
	o.verifier = verifierOf(attrs)
	o.allowed, _ = attrs.Get(ck.AllowedMechanisms)
	for use := mechanisms.Digest + 1; use.Valid(); use++ {
		if allows(attrs, use.Permit()) {
			o.permits |= 1 << use
		}
	}
	return o, nil
}

// readObject returns nil if the transaction sees no such object.
func readObject(t *keystore.Txn, handle ck.Handle) (*object, error) {
	record, err := t.Get(recordID(handle))
	if record == nil {
		return nil, err
	}
	o, err := newObject(Number(handle), record)
	if !o.answersTo(handle) {
		return nil, err
	}
	return o, nil
}

// attributes returns all but the secret ones, as views of the record.
func (o *object) attributes() ck.Template {
	attrs, _ := make(ck.Template, 0, ck.UsualAttributes).AppendFlat(o.record.Attributes) // newObject has checked them
	return attrs
}

func isKey(class ck.Class) bool { return class == ck.ClassPublicKey || class.HasSecret() }

func (o *object) visibleTo(l *login) bool {
	return o != nil && (!o.record.Private || l.is(keystore.User))
}

// needsLogin is true of a key in the keystore, and of its copies, even if it is not private: its
// secret is sealed all the same, and only a login can log its uses.
func (o *object) needsLogin() bool { return o.record.Private || o.audited() }

// known returns an object that is in memory, or nil. It takes no lock.
func (v *View) known(handle ck.Handle) *object {
	if OnToken(handle) {
		return v.slot.cachedObject(handle)
	}
	value, _ := v.objects.Load(handle)
	if o, _ := value.(*object); o != nil && v.slot.isCurrent(o.incarnation) {
		return o
	}
	return nil
}

// object returns an object that the caller may see, or else the error invalid.
func (a access) object(handle ck.Handle, invalid ck.Error) (o *object, err error) {
	if o = a.known(handle); o == nil && OnToken(handle) {
		if o, err = a.slot.load(a.login.userKey(), handle); err != nil {
			return nil, err
		}
	}
	if !o.visibleTo(a.login) {
		return nil, noSuchObject(handle, invalid)
	}
	return o, nil
}

func noSuchObject(handle ck.Handle, invalid ck.Error) error {
	return invalid.Errorf("there is no object %d: it is gone, or the token was replaced, or it is private and the user is not logged in",
		Number(handle))
}

// A pinnedKey is an unsealed key and the locked memory that it lies in.
type pinnedKey struct {
	*mechanisms.Key
	lease *keystore.Lease
}

// pinned returns the object's key if it is unsealed already. It takes no lock.
func (o *object) pinned() *pinnedKey {
	if key := o.unsealed.Load(); key != nil && key.lease.Pin() {
		return key
	}
	return nil
}

func (k *pinnedKey) unpin() {
	if k != nil {
		k.lease.Unpin()
	}
}

// pin unseals an object's key if need be. Unpin it.
func (a access) pin(o *object) (key *pinnedKey, err error) {
	if a.login == nil && o.needsLogin() {
		return nil, errSealed
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if key = o.pinned(); key != nil {
		return key, nil
	}
	err = a.withSecrets(o, func(attrs ck.Template) (err error) {
		key, err = unseal(attrs)
		return err
	})
	if err != nil {
		return nil, err
	}
	if o.unsealed.Store(key); o.dropped {
		key.lease.Retire()
	}
	return key, nil
}

func unseal(attrs ck.Template) (*pinnedKey, error) {
	lease, err := keystore.NewLease(catalog.All.KeyMemory(attrs))
	if err != nil {
		return nil, err
	}
	key, err := catalog.All.NewKey(attrs, lease.Bytes)
	if err != nil {
		lease.Retire()
		lease.Unpin()
		return nil, err
	}
	lease.OnEnd = key.Release
	return &pinnedKey{key, lease}, nil
}

// drop wipes the object's key, here and on the GPU, as soon as no operation is using it.
func (o *object) drop() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.dropped = true
	if key := o.unsealed.Swap(nil); key != nil {
		key.lease.Retire()
	}
}
