package token

import (
	"cmp"
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

// allows reports whether a key has the attribute that permits a use. Unless they are given, CKA_ENCAPSULATE and
// CKA_DECAPSULATE are true for ML-KEM. SM9's keys do the same work through C_DeriveKey, so theirs follow CKA_DERIVE.
func allows(attrs ck.Template, permit ck.Attribute) bool {
	if _, given := attrs.Get(permit); given || permit != ck.Encapsulate && permit != ck.Decapsulate {
		return attrs.Bool(permit)
	}
	class, keyType := attrs.Kind()
	if (class == ck.ClassPublicKey) != (permit == ck.Encapsulate) || issuesKeys(class, keyType) {
		return false
	}
	return keyType == ck.KeyMLKEM || (keyType == ck.KeySM9Enc || keyType == ck.KeySM9EncMaster) && attrs.Bool(ck.Derive)
}

// Encapsulate implements Token.
func (v *View) Encapsulate(s Session, call ck.Call, public ck.Handle, out []byte, template ck.Template) (n int, key ck.Handle, err error) {
	stored := template.Bool(ck.Token)
	key, err = v.share(s, mechanisms.Encapsulate, call, public, template, func(m *mechanisms.Mechanism, half *mechanisms.Key, d *draft) (err error) {
		if n, err = m.EncapsulateKey(half, call.Param, out, &d.Template); err == nil && stored {
			err = d.Settle(ck.ExchangeMessage.Bytes(slices.Clone(out[:n])))
		}
		return err
	})
	if err != nil || !stored || s.Request == [len(s.Request)]byte{} {
		return n, key, err
	}
	// A repeated request has got the key of the first, and must get its ciphertext too.
	values, err := v.Attributes(key, []ck.Attribute{ck.ExchangeMessage})
	if err == nil {
		copy(out, values[0].Value)
	}
	return n, key, err
}

// Decapsulate implements Token.
func (v *View) Decapsulate(s Session, call ck.Call, private ck.Handle, ciphertext []byte, template ck.Template) (ck.Handle, error) {
	return v.share(s, mechanisms.Decapsulate, call, private, template, func(m *mechanisms.Mechanism, half *mechanisms.Key, d *draft) error {
		return m.DecapsulateKey(half, call.Param, ciphertext, &d.Template)
	})
}

// share makes the secret key that the two ends of a KEM share.
func (v *View) share(s Session, use mechanisms.Use, call ck.Call, handle ck.Handle, template ck.Template,
	fill func(*mechanisms.Mechanism, *mechanisms.Key, *draft) error,
) (ck.Handle, error) {
	return v.fromKey(s, use, call.Mechanism, handle, template, func(a access, d *draft, m *mechanisms.Mechanism, o *object, half *mechanisms.Key) (ck.Handle, error) {
		demands, err := d.meet(use, o.attributes())
		if err != nil {
			return 0, err
		}
		err = fill(m, half, d)
		if ck.Code(err) != ck.BufferTooSmall {
			a.slot.count(o, outcome(use, 1, err))
		}
		if err = cmp.Or(err, checkGuardedLength(d.Template, demands)); err != nil {
			return 0, err
		}
		return a.createOne(s, origin{action: use.String(), mechanism: m.ID}, d)
	})
}

// meet gives the draft of a shared key what one half of a pair demands of it, and returns that. It includes
// CKA_DERIVE_TEMPLATE, which guards the same secret.
func (d *draft) meet(use mechanisms.Use, half ck.Template) (ck.Template, error) {
	demands, conflict := nestedIn(half, ck.DecapsulateTemplate), ck.TemplateInconsistent
	if use == mechanisms.Encapsulate {
		demands, conflict = nestedIn(half, ck.EncapsulateTemplate), ck.KeyHandleInvalid
	}
	demands = append(demands, nestedIn(half, ck.DeriveTemplate)...)
	if err := d.insist(demands...); err != nil {
		return nil, conflict.Errorf("%s", ck.Cause(err))
	}
	d.suggest(ck.Extractable.Bool(true))
	return demands, nil
}
