package token

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/catalog"
)

// Every use of a key, in a single call, a twin or a batch, gets the key through access.pinKey and so
// passes permit. wrap.go and derive.go add the rules for keys that leave or are made.
// docs/security.md gives the reasons.

// invalidKey is the code for a handle that names no key.
func invalidKey(use mechanisms.Use) ck.Error {
	switch use {
	case mechanisms.Wrap:
		return ck.WrappingKeyHandleInvalid
	case mechanisms.Unwrap:
		return ck.UnwrappingKeyHandleInvalid
	default:
		return ck.KeyHandleInvalid
	}
}

// permit checks that an object is a key that may serve a use with a mechanism.
func (o *object) permit(use mechanisms.Use, id ck.Mechanism) error {
	switch {
	case !isKey(o.class):
		return invalidKey(use).Errorf("object %d is not a key", o.number)
	case !o.may(use):
		return ck.KeyFunctionNotPermitted.Errorf("%v of key %d is not true", use.Permit(), o.number)
	case len(o.allowed) > 0 && !o.lists(id):
		return ck.MechanismInvalid.Errorf("%v of key %d does not list this mechanism", ck.AllowedMechanisms, o.number)
	case o.derivesOnly && use != mechanisms.Derive:
		return ck.KeyFunctionNotPermitted.Errorf("key %d only derives, since to %v would give away the keys that its %v protects", o.number, use, ck.DeriveTemplate)
	case o.guardsBlocks && !o.derivesOnly && use == mechanisms.Derive:
		return ck.KeyFunctionNotPermitted.Errorf("key %d was made to encrypt too, which would give away the keys that its %v protects", o.number, ck.DeriveTemplate)
	case id == ck.RSAX509 && use == mechanisms.Sign && o.may(mechanisms.Unwrap) && !o.may(mechanisms.Decrypt):
		return ck.MechanismInvalid.Errorf("key %d unwraps and does not decrypt, which signing with %v would do", o.number, id)
	// These take one call, so there is no moment to give the PIN, and unwrapping would decrypt without it.
	case o.alwaysAuthenticate && !use.IsOperation():
		return ck.KeyFunctionNotPermitted.Errorf("key %d has %v, and so cannot %v", o.number, ck.AlwaysAuthenticate, use)
	}
	return nil
}

func (o *object) may(use mechanisms.Use) bool { return o.permits&(1<<use) != 0 }

// lists reports whether CKA_ALLOWED_MECHANISMS names a mechanism, or the one whose twin it is.
func (o *object) lists(id ck.Mechanism) bool {
	for number := range slices.Chunk(o.allowed, 8) {
		if allowed := ck.Mechanism(binary.LittleEndian.Uint64(number)); allowed == id || allowed.Twin() == id {
			return true
		}
	}
	return false
}

// mechanismTo looks up a mechanism that serves a use.
func mechanismTo(use mechanisms.Use, id ck.Mechanism) (*mechanisms.Mechanism, error) {
	m, err := catalog.All.Mechanism(id)
	if err == nil && !m.Supports(use) {
		return nil, ck.MechanismInvalid.Errorf("%v cannot %v", id, use)
	}
	return m, err
}

// pinKey returns a key that may serve a use. Unpin it.
func (a access) pinKey(handle ck.Handle, use mechanisms.Use, id ck.Mechanism) (*object, *pinnedKey, error) {
	if o, key := a.pinUnsealed(a.login, handle, use, id); key != nil {
		return o, key, nil
	}
	o, err := a.object(handle, invalidKey(use))
	if err != nil {
		return nil, nil, err
	}
	if err := cmp.Or(o.permit(use, id), a.login.checkUnlocked(o)); err != nil {
		return nil, nil, err
	}
	key, err := a.pin(o)
	return o, key, err
}

// pinUnsealed is the fast path of pinKey: a key that is unsealed already needs no lock or file.
func (v *View) pinUnsealed(l *login, handle ck.Handle, use mechanisms.Use, id ck.Mechanism) (*object, *pinnedKey) {
	o := v.known(handle)
	if !o.visibleTo(l) || l == nil && o.needsLogin() || o.permit(use, id) != nil || !l.unlocks(o) {
		return nil, nil
	}
	return o, o.pinned()
}
