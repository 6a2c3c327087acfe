package token

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/erase"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/catalog"
)

// Wrapping is a token's rules for wrapping.
type Wrapping string

// The rules. Keys with CKA_WRAP_WITH_TRUSTED, and the keys that wrap them, are under the strict ones on
// any token.
const (
	// Strict keeps the value of a sensitive key from following from the calls that wrap and unwrap it.
	Strict Wrapping = "strict"
	// Standard has only the rules of PKCS#11.
	Standard Wrapping = "standard"
)

func wrappingIn(t *keystore.Txn) (Wrapping, error) {
	name, err := t.Policy()
	return cmp.Or(Wrapping(name), Strict), err
}

// SetWrapping implements Token.
func (v *View) SetWrapping(policy Wrapping) error {
	if policy != Strict && policy != Standard {
		return ck.ArgumentsBad.Errorf("the rules for wrapping are %s or %s", Strict, Standard)
	}
	return v.asOfficer(func(a access) error {
		event := a.event("set-policy")
		event.Detail = "wrapping " + string(policy)
		return a.write(func(t *keystore.Txn) error { return errors.Join(t.SetPolicy(string(policy)), t.Log(event)) })
	})
}

// strictly returns the refusal of a strict rule, or nil where the standard rules hold for a wrapping
// key. Guarded says that a key with CKA_WRAP_WITH_TRUSTED is at stake.
func (a access) strictly(wrapper *object, guarded bool, code ck.Error, rule string) error {
	marked, err := a.marked(wrapper, ck.WrapWithTrusted)
	if err != nil {
		return err
	} else if guarded || marked {
		return code.Errorf("%s; where %v is at stake, that holds under any policy", rule, ck.WrapWithTrusted)
	}
	var policy Wrapping
	if err := a.read(func(t *keystore.Txn) (err error) {
		policy, err = wrappingIn(t)
		return err
	}); err != nil || policy == Standard {
		return err
	}
	return code.Errorf("%s; the SO can allow it with 'warphsm token policy --wrapping standard'", rule)
}

// checkUnpadded has the rules of ECB and CBC without padding, on any token. Their blocks can be cut out and
// joined, so a private key could be guessed at where a block is mostly ASN.1, or be made to show a secret's bytes.
func checkUnpadded(wrapper *object, id ck.Mechanism, key ck.Template, wrongClass ck.Error) error {
	switch class, _ := key.Kind(); {
	case id != ck.SM4ECB && id != ck.SM4CBC:
	case !wrapper.lists(id):
		return ck.MechanismInvalid.Errorf("%v wraps only under a key whose %v names it, and that of key %d does not", id, ck.AllowedMechanisms, wrapper.number)
	case class != ck.ClassSecretKey:
		return wrongClass.Errorf("%v wraps only secret keys", id)
	}
	return nil
}

// mayWrapBy keeps a key from being a decryption oracle through a mechanism that it was not made for.
// A key that can decrypt anyway has nothing to give away, and nor has a stranger's public key.
func (a access) mayWrapBy(wrapper *object, id ck.Mechanism, guarded bool) error {
	attrs := wrapper.attributes()
	stranger := wrapper.class == ck.ClassPublicKey && attrs.Bool(ck.Encrypt) && (!attrs.Bool(ck.Local) || familyOf(attrs) == nil)
	if m, err := catalog.All.Mechanism(id); err == nil && m.Authenticated || wrapper.lists(id) || attrs.Bool(ck.Decrypt) || stranger && !guarded {
		return nil
	}
	return a.strictly(wrapper, guarded, ck.MechanismInvalid, fmt.Sprintf(
		"%v has no integrity check, and %v of wrapping key %d does not name it", id, ck.AllowedMechanisms, wrapper.number))
}

// mayWrap checks that keys with these attributes may leave under a key, by a mechanism.
func (a access) mayWrap(wrapper *object, id ck.Mechanism, attrs ck.Template) error {
	rules, err := rulesFor(attrs)
	own, guarded := wrapper.attributes(), attrs.Bool(ck.WrapWithTrusted)
	switch err = cmp.Or(err, checkUnpadded(wrapper, id, attrs, ck.KeyNotWrappable)); {
	case err != nil:
		return err
	case !attrs.Bool(ck.Extractable):
		return ck.KeyUnextractable.Errorf("the key is not extractable")
	case !rules.matches(attrs, nestedIn(own, ck.WrapTemplate)):
		return ck.KeyNotWrappable.Errorf("the key does not match the wrapping key's %v", ck.WrapTemplate)
	case guarded && !own.Bool(ck.Trusted):
		return ck.KeyNotWrappable.Errorf("the key leaves only under a key that the SO has marked %v", ck.Trusted)
	case attrs.Bool(ck.Sensitive) && familyOf(own) == nil:
		if err := a.strictly(wrapper, guarded, ck.KeyNotWrappable, fmt.Sprintf("a sensitive key leaves only under a key that was "+
			"made with %v or %v and no other use, and key %d could decrypt it", ck.Wrap, ck.Unwrap, wrapper.number)); err != nil {
			return err
		}
	}
	return a.mayWrapBy(wrapper, id, guarded)
}

// recordWrap returns when the token knows that keys with these attributes leave under a key. The event
// is logged if it is about an audited key, or marks a family.
func (a access) recordWrap(wrapper, source *object, attrs ck.Template, event keystore.Event) error {
	marks := a.mark(wrapper, attrs)
	event = source.named(event)
	event.Detail += fmt.Sprint(" under key ", wrapper.counted().number)
	switch {
	case marks != nil:
		return a.write(func(t *keystore.Txn) error { return errors.Join(t.Mark(marks...), t.Log(event)) })
	case source.audited():
		return a.logNow(event)
	}
	return nil
}

// Wrap implements Token.
func (v *View) Wrap(call ck.Call, wrapping, handle ck.Handle) ([]byte, error) {
	m, err := mechanismTo(mechanisms.Wrap, call.Mechanism)
	if err != nil {
		return nil, err
	}
	return within(v, func(a access) ([]byte, error) {
		wrapper, wrappingKey, err := a.pinKey(wrapping, mechanisms.Wrap, m.ID)
		if err != nil {
			return nil, err
		}
		defer wrappingKey.unpin()
		o, err := a.object(handle, ck.KeyHandleInvalid)
		if err != nil {
			return nil, err
		} else if !o.class.HasSecret() {
			return nil, ck.KeyNotWrappable.Errorf("object %d is not a private or secret key", o.number)
		}
		attrs := o.attributes()
		if err := a.mayWrap(wrapper, m.ID, attrs); err != nil {
			return nil, err
		}
		key, err := a.pin(o)
		if err != nil {
			return nil, err
		}
		defer key.unpin()
		wrapped, err := m.WrapKey(wrappingKey.Key, call.Param, key.Key)
		if a.slot.count(wrapper, outcome(mechanisms.Wrap, 1, err)); err != nil {
			return nil, err
		}
		event := a.event("wrap")
		event.Detail = m.ID.String()
		if err := a.recordWrap(wrapper, o, attrs, event); err != nil {
			return nil, err
		}
		return wrapped, nil
	})
}

// Unwrap implements Token.
func (v *View) Unwrap(s Session, call ck.Call, unwrapping ck.Handle, wrapped []byte, template ck.Template) (ck.Handle, error) {
	return v.fromKey(s, mechanisms.Unwrap, call.Mechanism, unwrapping, template, func(a access, d *draft, m *mechanisms.Mechanism, o *object, key *mechanisms.Key) (ck.Handle, error) {
		if err := cmp.Or(checkUnpadded(o, m.ID, d.Template, ck.TemplateInconsistent), a.mayWrapBy(o, m.ID, false)); err != nil {
			return 0, err
		}
		if err := a.guardUnwrapped(o, d); err != nil {
			return 0, err
		}
		err := erase.Error(func() error { return m.UnwrapKey(key, call.Param, wrapped, &d.Template) })
		if a.slot.count(o, outcome(mechanisms.Unwrap, 1, err)); err != nil {
			return 0, err
		}
		return a.createOne(s, origin{action: "unwrap", mechanism: m.ID}, d)
	})
}

// guardUnwrapped gives a draft what must be true of every key that a key unwraps.
func (a access) guardUnwrapped(unwrapper *object, d *draft) error {
	if err := d.insist(nestedIn(unwrapper.attributes(), ck.UnwrapTemplate)...); err != nil {
		return err
	}
	for _, safeguard := range safeguards {
		marked, err := a.marked(unwrapper, safeguard)
		if marked && d.insist(safeguard.Bool(true)) != nil {
			err = a.strictly(unwrapper, false, ck.TemplateInconsistent, fmt.Sprintf(
				"key %d may have wrapped a key with %v, so all that it unwraps must have it", unwrapper.number, safeguard))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
