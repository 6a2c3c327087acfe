package token

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/mechanisms/catalog"
)

// Copy implements Token.
func (v *View) Copy(s Session, handle ck.Handle, changes ck.Template) (ck.Handle, error) {
	return withDraft(v, changes, func(a access, d *draft) (made ck.Handle, err error) {
		o, err := a.object(handle, ck.ObjectHandleInvalid)
		if err != nil {
			return 0, err
		}
		err = a.withSecrets(o, func(attrs ck.Template) error {
			made, err = a.copy(s, o, attrs, d.Template)
			return err
		})
		return made, err
	})
}

func (a access) copy(s Session, o *object, attrs, changes ck.Template) (ck.Handle, error) {
	if !attrs.Bool(ck.Copyable) || isOneTime(o.class, o.keyType) {
		return 0, ck.ActionProhibited.Errorf("object %d is not copyable", o.number)
	}
	edited, err := a.edit(attrs, changes, true)
	if err != nil {
		return 0, err
	}
	if err := a.mayHold(s, edited); err != nil {
		return 0, err
	}
	edited.Set(newUniqueID())
	event, from := a.event("copy"), ancestry{kin: o.kin}
	event.Detail = fmt.Sprint("of object ", o.counted().number)
	if o.audited() {
		from.original = o.counted()
	}
	handles, err := a.add(s, event, from, edited)
	if err != nil {
		return 0, err
	}
	a.slot.count(o, keystore.Uses{OtherUses: 1})
	return handles[0], nil
}

// SetAttributes implements Token.
func (v *View) SetAttributes(s Session, handle ck.Handle, changes ck.Template) error {
	if len(changes) == 1 && changes[0].Type == ck.Unlock {
		return v.givePassword(handle, changes[0].Value)
	}
	_, err := withDraft(v, changes, func(a access, d *draft) (ck.Handle, error) {
		return handle, a.change(handle, a.grow, func(t *keystore.Txn, o *object) error {
			if err := a.mayAlter(s, o, ck.Modifiable); err != nil {
				return err
			}
			return a.withSecrets(o, func(attrs ck.Template) error {
				edited, err := a.editInPlace(o, attrs, d.Template)
				if err != nil {
					return err
				}
				event := a.event("set-attributes")
				event.Detail = names(d.Template)
				return a.replace(t, o, edited, event)
			})
		})
	})
	return err
}

func names(template ck.Template) string {
	list := make([]string, len(template))
	for i, attr := range template {
		list[i] = attr.Type.String()
	}
	return strings.Join(list, " ")
}

// Destroy implements Token.
func (v *View) Destroy(s Session, handle ck.Handle) error {
	a, err := v.enter()
	if err != nil {
		return err
	}
	defer a.leave()
	var record func(*keystore.Txn) error
	write := func(destroy func(*keystore.Txn) error) error {
		err := a.write(destroy)
		if errors.Is(err, keystore.ErrOnlyDeleted) {
			a.slot.postpone(func(w *work) { w.events = append(w.events, lateEvent{incarnation: a.incarnation, instead: record}) })
			return nil
		}
		return err
	}
	return a.change(handle, write, func(t *keystore.Txn, o *object) error {
		if err := a.mayAlter(s, o, ck.Destroyable); err != nil {
			return err
		}
		if t == nil {
			a.forget(handle)
			return nil
		}
		size, err := t.Delete(o.record.ID)
		if err != nil {
			return err
		}
		record = recordDestruction(o.record.ID, size, about(a.event("destroy"), o.number, o.attributes()))
		return record(t)
	})
}

// recordDestruction returns the writes that follow the deletion of a record, which a full store puts off.
func recordDestruction(id uint64, size int64, event keystore.Event) func(*keystore.Txn) error {
	event.Time = time.Now()
	return func(t *keystore.Txn) error {
		uses, err := t.Uncount(id, size)
		if err == nil && uses != (keystore.Uses{}) {
			err = t.Log(keystore.Event{Time: event.Time, Action: UseAction, Client: event.Client, Object: event.Object, Label: event.Label, Uses: uses})
		}
		return cmp.Or(err, t.Log(event))
	}
}

// mayAlter checks that a session may change an object, and that its attribute permit allows it.
func (a access) mayAlter(s Session, o *object, permit ck.Attribute) error {
	attrs := o.attributes()
	if err := a.mayHold(s, attrs); err != nil {
		return err
	}
	if !attrs.Bool(permit) {
		return ck.ActionProhibited.Errorf("%v of object %d is false", permit, o.number)
	}
	return nil
}

// readable reports whether a key's secrets may leave the token in the clear.
func readable(attrs ck.Template) bool { return !attrs.Bool(ck.Sensitive) && attrs.Bool(ck.Extractable) }

func isSecret(attrs ck.Template, attribute ck.Attribute) bool {
	return slices.Contains(catalog.All.Secrets(attrs.Kind()), attribute)
}

// reveal lends an object's attributes. They include the secret ones only if some are wanted and may
// be read.
func (a access) reveal(o *object, wanted []ck.Attribute, use func(ck.Template) error) error {
	attrs, use := o.attributes(), a.withCheckValue(o, wanted, use)
	secret := func(attribute ck.Attribute) bool { return isSecret(attrs, attribute) }
	if readable(attrs) && slices.ContainsFunc(wanted, secret) {
		if err := a.withSecrets(o, use); !errors.Is(err, ck.UserNotLoggedIn) {
			return err
		}
	}
	return use(attrs)
}

// Attributes implements Token.
func (v *View) Attributes(handle ck.Handle, types []ck.Attribute) ([]Value, error) {
	return within(v, func(a access) (values []Value, err error) {
		o, err := a.object(handle, ck.ObjectHandleInvalid)
		if err != nil {
			return nil, err
		}
		err = a.reveal(o, types, func(attrs ck.Template) error {
			rules, err := rulesFor(attrs)
			if len(types) == 0 {
				types = rules.listed(attrs)
			}
			for _, attribute := range types {
				values = append(values, rules.answer(attrs, attribute))
			}
			return err
		})
		return values, err
	})
}

// listed returns the attributes that an object has, other than its secrets and the uses that it lacks by implication.
func (rules ruleSet) listed(attrs ck.Template) (types []ck.Attribute) {
	for _, r := range rules {
		if _, given := attrs.Get(r.attribute); r.has(implied) && !given && !allows(attrs, r.attribute) {
			continue
		}
		if rules.answer(attrs, r.attribute).Refusal == 0 && !slices.Contains(types, r.attribute) {
			types = append(types, r.attribute)
		}
	}
	return types
}

func (rules ruleSet) answer(attrs ck.Template, attribute ck.Attribute) Value {
	value, ok := rules.value(attrs, attribute)
	_, belongs := rules.find(attribute)
	switch secret := isSecret(attrs, attribute); {
	case ok && secret:
		return Value{Attr: attribute.Bytes(bytes.Clone(value))}
	case ok:
		return Value{Attr: attribute.Bytes(value)}
	case belongs && secret:
		return Value{attribute.Bytes(nil), ck.AttributeSensitive}
	default:
		return Value{attribute.Bytes(nil), ck.AttributeTypeInvalid}
	}
}
