package token

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/mechanisms"
)

// This file says which key may do what, and keeps sensitive keys from leaving in the clear.
// docs/security.md gives the reasons.

// familyAttribute is on the keys that were made only to wrap and unwrap. Its random value is the
// same on both halves of a pair and on every copy. No rule names it, so no client can see or set it.
const familyAttribute ck.Attribute = 0xFFFFFFFF_00000001

func familyOf(attrs ck.Template) []byte {
	family, _ := attrs.Get(familyAttribute)
	return family
}

// assignRole returns the family of a new key or pair, if it is only for wrapping. A key that asks
// to wrap or unwrap, and names no other use, gets no other use by default.
func assignRole(drafts []*draft) ck.Template {
	inner := drafts[len(drafts)-1]
	class, _ := kindOf(inner.Template)
	if !isKey(class) {
		return nil
	}
	// The private half of an imported public key is somewhere else.
	if class != ck.ClassPublicKey {
		wraps := func(d *draft) bool { return d.Bool(ck.Wrap) || d.Bool(ck.Unwrap) }
		asked := func(r rule) bool { return r.has(dataUse) && inner.Bool(r.attribute) }
		if !slices.ContainsFunc(drafts, wraps) || slices.ContainsFunc(classRules[class], asked) {
			return nil
		}
		for _, r := range classRules[class] {
			if r.has(dataUse) {
				inner.suggest(r.attribute.Bool(false))
			}
		}
	}
	return ck.Template{familyAttribute.Text(rand.Text())}
}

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

// permit checks that an object is a key that may serve a use with a mechanism or its batch twin.
func (o *object) permit(use mechanisms.Use, id ck.Mechanism) error {
	if !isKey(o.class) {
		return invalidKey(use).Errorf("object %d is not a key", o.handle)
	}
	if o.permits&(1<<use) == 0 {
		return ck.KeyFunctionNotPermitted.Errorf("%v of key %d is not true", use.Permit(), o.handle)
	}
	for rest := o.allowed; len(rest) >= 8; rest = rest[8:] {
		if allowed := ck.Mechanism(binary.LittleEndian.Uint64(rest)); allowed == id || allowed.Twin() == id {
			return nil
		}
	}
	if len(o.allowed) > 0 {
		return ck.MechanismInvalid.Errorf("%v of key %d does not list this mechanism", ck.AllowedMechanisms, o.handle)
	}
	return nil
}

// borrow returns a key that may serve a use. Unpin it.
func (a access) borrow(handle ck.Handle, use mechanisms.Use, m *mechanisms.Mechanism) (*object, *pinnedKey, error) {
	if !m.Supports(use) {
		return nil, nil, ck.MechanismInvalid.Errorf("%v cannot %v", m.ID, use)
	}
	return a.borrowFor(handle, use, m.ID)
}

func (a access) borrowFor(handle ck.Handle, use mechanisms.Use, id ck.Mechanism) (*object, *pinnedKey, error) {
	o, err := a.object(handle, invalidKey(use))
	if err != nil {
		return nil, nil, err
	}
	if err := o.permit(use, id); err != nil {
		return nil, nil, err
	}
	// These take one call, so there is no moment to give the PIN, and unwrapping would decrypt without it.
	if o.alwaysAuthenticate && (use == mechanisms.Unwrap || use == mechanisms.Derive) {
		return nil, nil, ck.KeyFunctionNotPermitted.Errorf("key %d has %v, and so cannot %v", handle, ck.AlwaysAuthenticate, use)
	}
	key, err := a.pin(o)
	return o, key, err
}

// mayExport checks that a key may be wrapped under another.
func mayExport(wrapper ck.Template, o *object) error {
	if !hasSecret(o.class) {
		return ck.KeyNotWrappable.Errorf("object %d is not a private or secret key", o.handle)
	}
	attrs := o.attributes()
	if !attrs.Bool(ck.Extractable) {
		return ck.KeyUnextractable.Errorf("key %d is not extractable", o.handle)
	}
	rules, err := rulesFor(attrs)
	if err != nil {
		return err
	}
	if !rules.matches(attrs, nestedIn(wrapper, ck.WrapTemplate)) {
		return ck.KeyNotWrappable.Errorf("key %d does not match the wrapping key's %v", o.handle, ck.WrapTemplate)
	}
	return mayWrap(wrapper, attrs)
}

func mayWrap(wrapper, attrs ck.Template) error {
	if attrs.Bool(ck.WrapWithTrusted) && !wrapper.Bool(ck.Trusted) {
		return ck.KeyNotWrappable.Errorf("the key leaves only under a key that the SO has marked %v", ck.Trusted)
	}
	if attrs.Bool(ck.Sensitive) && familyOf(wrapper) == nil {
		return ck.KeyNotWrappable.Errorf("a sensitive key leaves only under a key that was made with %v or %v and "+
			"no other use; this one could decrypt it", ck.Wrap, ck.Unwrap)
	}
	return nil
}

// safeguards do not travel with a wrapped key. Once a family has wrapped a key that has one, every
// key that the family unwraps gets it.
var safeguards = []ck.Attribute{ck.Sensitive, ck.WrapWithTrusted}

func safeguardMark(family []byte, safeguard ck.Attribute) []byte {
	return fmt.Appendf(nil, "%s %x", family, uint64(safeguard))
}

// noteExport records, before any result leaves, that keys with these attributes were wrapped. They
// are source, or derived from it.
func (a access) noteExport(wrapper, source *object, attrs ck.Template, action, detail string) error {
	var marks [][]byte
	family := familyOf(wrapper.attributes())
	for _, safeguard := range safeguards {
		if family == nil || !attrs.Bool(safeguard) {
			continue
		}
		mark := safeguardMark(family, safeguard)
		if marked, _ := a.slot.marked(mark); !marked { // the write meets any failure again
			marks = append(marks, mark)
		}
	}
	a.slot.count(wrapper, mechanisms.Wrap, 1)
	if source = source.counted(); marks == nil && !isTokenHandle(source.handle) {
		return nil
	}
	event := about(a.event(action), source.handle, source.attributes())
	event.Detail = fmt.Sprintf("%s under key %d", detail, wrapper.handle)
	if marks == nil {
		return a.logNow(event)
	}
	return a.write(func(t *keystore.Txn) error {
		for _, mark := range marks {
			if err := t.Mark(mark); err != nil {
				return err
			}
		}
		return t.Log(event)
	})
}

// demandsOnUnwrapped returns what must be true of every key that a key unwraps.
func (a access) demandsOnUnwrapped(unwrapping ck.Template) (ck.Template, error) {
	demands, family := nestedIn(unwrapping, ck.UnwrapTemplate), familyOf(unwrapping)
	if family == nil {
		return demands, nil
	}
	for _, safeguard := range safeguards {
		marked, err := a.slot.marked(safeguardMark(family, safeguard))
		if err != nil {
			return nil, err
		}
		if marked {
			demands = append(demands, safeguard.Bool(true))
		}
	}
	return demands, nil
}

// issuesKeys reports whether deriving from a key yields others' private keys.
func issuesKeys(class ck.Class, keyType ck.KeyType) bool {
	return class == ck.ClassPrivateKey && (keyType == ck.KeySM9SignMaster || keyType == ck.KeySM9EncMaster)
}

// demandsOnDerived returns what must be true of every key that is derived from base. The user keys
// of a sensitive master key are sensitive, unless it was made to say otherwise.
func demandsOnDerived(base ck.Template) ck.Template {
	demands := nestedIn(base, ck.DeriveTemplate)
	if _, decided := demands.Get(ck.Sensitive); !decided && issuesKeys(kindOf(base)) && base.Bool(ck.Sensitive) {
		demands.Set(ck.Sensitive.Bool(true))
	}
	return demands
}
