package token

import (
	"fmt"
	"slices"
	"sync"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/erase"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/mechanisms/catalog"
)

// A keyring holds the key that seals the secrets of a slot's session objects, so that the arena can
// evict them too. It makes it when it is first wanted.
type keyring struct {
	mu     sync.Mutex
	key    *keystore.Key
	closed bool
}

// sessionKey returns that key. Release it.
func (r *keyring) sessionKey() (_ *keystore.Key, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, errClosed
	}
	if r.key == nil {
		r.key, err = keystore.NewKey()
	}
	r.key.Retain()
	return r.key, coded(err)
}

func (r *keyring) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.key.Release()
	r.key, r.closed = nil, true
}

var errSealed = ck.UserNotLoggedIn.Errorf("a key on the token, or a copy of one, needs a login even if it is not private")

// sealer returns the key for the secrets of the object with a handle. Release it.
func (a access) sealer(handle ck.Handle) (*keystore.Key, error) {
	if !OnToken(handle) {
		return a.slot.keyring.sessionKey()
	}
	if key := a.login.tokenKey(); key.Retain() {
		return key, nil
	}
	return nil, errSealed
}

// withSecrets lends all of an object's attributes, and wipes the secret ones afterwards.
func (a access) withSecrets(o *object, use func(ck.Template) error) error {
	if !o.class.HasSecret() {
		return use(o.attributes())
	}
	if a.login == nil && o.needsLogin() {
		return errSealed
	}
	key, err := a.sealer(o.number)
	if err != nil {
		return err
	}
	defer key.Release()
	return coded(key.Unseal(&o.record, func(flat []byte) error {
		secrets, err := ck.ParseTemplate(flat)
		if err != nil {
			return fmt.Errorf("%w: the secret of object %d is malformed", keystore.ErrDamaged, o.number)
		}
		return use(append(o.attributes(), secrets...))
	}))
}

// seal turns a finished template into the record of a new or changed object.
func (a access) seal(handle ck.Handle, attrs ck.Template) (*keystore.Record, error) {
	class, keyType := attrs.Kind()
	secrets := catalog.All.Secrets(class, keyType)
	open, hidden := make(ck.Template, 0, 64), make(ck.Template, 0, 8) // on the stack
	for _, attr := range attrs {
		if slices.Contains(secrets, attr.Type) {
			hidden = append(hidden, attr)
		} else {
			open = append(open, attr)
		}
	}
	record := &keystore.Record{
		Ref: keystore.Ref{ID: recordID(handle), Instance: uint32(handle >> 32)}, Private: attrs.Bool(ck.Private),
		Attributes: open.Flatten(),
	}
	if !class.HasSecret() {
		return record, nil
	}
	key, err := a.sealer(handle)
	if err != nil {
		return nil, err
	}
	defer key.Release()
	flat := make([]byte, hidden.FlatSize())
	defer clear(flat)
	erase.After(func() { hidden.FlattenTo(flat[:0]) })
	return record, key.Seal(record, flat)
}
