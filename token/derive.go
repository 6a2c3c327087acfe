package token

import (
	"cmp"
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/erase"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/mechanisms"
)

// minGuardedSecret is the least length of a derived secret that a template protects. A longer secret
// begins or ends with a shorter one, so from a short start it could be guessed a byte at a time.
const minGuardedSecret = 16

// issuesKeys reports whether deriving from a key yields others' private keys.
func issuesKeys(class ck.Class, keyType ck.KeyType) bool {
	return class == ck.ClassPrivateKey && (keyType == ck.KeySM9SignMaster || keyType == ck.KeySM9EncMaster)
}

// isOneTime reports whether a key is the state between the two steps of a key exchange.
func isOneTime(class ck.Class, keyType ck.KeyType) bool {
	return class == ck.ClassPrivateKey && (keyType == ck.KeySM2Exchange || keyType == ck.KeySM9Exchange)
}

// derivesByDefault is true of the vendor's keys whose purpose that is, and of keys made for HKDF. For
// all others PKCS#11 has CKA_DERIVE false, but SunPKCS11 names no use for the EC keys of its sessions,
// and TLS agrees with them.
func derivesByDefault(attrs ck.Template) bool {
	class, keyType := attrs.Kind()
	if class == ck.ClassPrivateKey && keyType == ck.KeyEC && !attrs.Bool(ck.Token) {
		return !slices.ContainsFunc(classRules[class], func(r rule) bool { return r.has(dataUse) && attrs.Bool(r.attribute) })
	}
	return issuesKeys(class, keyType) || keyType == ck.KeySM9EncMaster || keyType == ck.KeySM9Enc || keyType == ck.KeyHKDF ||
		class == ck.ClassPrivateKey && keyType == ck.KeyECMontgomery
}

// demandsOnDerived returns what must be true of every key that is derived from base. The user keys
// of a sensitive master key are sensitive, unless it was made to say otherwise, and those of one that
// leaves only under a trusted key do so too.
func demandsOnDerived(base ck.Template) ck.Template {
	demands := nestedIn(base, ck.DeriveTemplate)
	if !issuesKeys(base.Kind()) {
		return demands
	}
	if base.Bool(ck.WrapWithTrusted) || demands.Bool(ck.WrapWithTrusted) {
		demands.Set(ck.WrapWithTrusted.Bool(true), ck.Sensitive.Bool(true))
	} else if _, decided := demands.Get(ck.Sensitive); !decided && base.Bool(ck.Sensitive) {
		demands.Set(ck.Sensitive.Bool(true))
	}
	return demands
}

// forbids reports whether a template has an attribute, and has it false.
func forbids(demands ck.Template, attribute ck.Attribute) bool {
	_, decided := demands.Get(attribute)
	return decided && !demands.Bool(attribute)
}

// pastOf returns what a derived key can say of its past. A master key makes the same user key again
// for whoever asks, so that key has only been what all of them must be.
func pastOf(base, demands ck.Template) past {
	p := past{base.Bool(ck.AlwaysSensitive), base.Bool(ck.NeverExtractable)}
	if issuesKeys(base.Kind()) {
		p.alwaysSensitive = p.alwaysSensitive && demands.Bool(ck.Sensitive)
		p.neverExtractable = p.neverExtractable && forbids(demands, ck.Extractable)
	}
	return p
}

// Derive implements Token.
func (v *View) Derive(s Session, call ck.Call, base ck.Handle, template ck.Template) (ck.Handle, error) {
	return v.fromKey(s, mechanisms.Derive, call.Mechanism, base, template, func(a access, d *draft, m *mechanisms.Mechanism, o *object, key *mechanisms.Key) (ck.Handle, error) {
		attrs, oneTime := o.attributes(), isOneTime(o.class, o.keyType)
		demands := demandsOnDerived(attrs)
		if !oneTime && (m.ID == ck.SM2Exchange || m.ID == ck.SM9Exchange) {
			d.handOn(demands)
		} else if err := d.insist(demands...); err != nil {
			return 0, err
		}
		err := erase.Error(func() error { return m.DeriveKey(key, call.Param, &d.Template) })
		a.slot.count(o, outcome(mechanisms.Derive, 1, err))
		if err = cmp.Or(err, checkGuardedLength(d.Template, demands), checkEnciphered(o, d.Template, demands)); err != nil {
			return 0, err
		}
		from := origin{action: "derive", mechanism: m.ID, past: pastOf(attrs, demands)}
		if oneTime {
			from.commit = func() error { return a.useUp(base) }
		} else if issuesKeys(o.class, o.keyType) {
			from.commit = func() error { return a.recordUserKey(o, d.Template) }
		}
		return a.createOne(s, from, d)
	})
}

// handOn makes the draft of a one-time key put a long-term key's demands on the secret that it agrees.
func (d *draft) handOn(demands ck.Template) {
	d.suggest(ck.Copyable.Bool(false))
	if own, _ := d.Get(ck.DeriveTemplate); len(demands) > 0 {
		d.Set(ck.DeriveTemplate.Bytes(slices.Concat(demands.Flatten(), own)))
	}
}

func checkGuardedLength(derived, demands ck.Template) error {
	size, secret := derived.Ulong(ck.ValueLen)
	_, fixed := demands.Get(ck.ValueLen)
	if secret && !fixed && size < minGuardedSecret && protects(demands) {
		return ck.TemplateInconsistent.Errorf("a secret that %v protects has at least %d bytes", ck.DeriveTemplate, minGuardedSecret)
	}
	return nil
}

// checkEnciphered keeps a protected key from ending early in an encrypted block. HMAC pads its key with
// zeros, so a comparison with the shorter key would test those few bytes, which start another key.
func checkEnciphered(base *object, derived, demands ck.Template) error {
	size, _ := derived.Ulong(ck.ValueLen)
	if _, fixed := demands.Get(ck.ValueLen); base.derivesOnly && !fixed && size%8 != 0 {
		return ck.TemplateInconsistent.Errorf("a secret that %v protects has a multiple of 8 bytes if it comes from a cipher", ck.DeriveTemplate)
	}
	return nil
}

// useUp wipes a one-time key. The object stays, for its owner to destroy. Of two calls, only one succeeds.
func (a access) useUp(handle ck.Handle) error {
	return a.change(handle, a.write, func(t *keystore.Txn, o *object) error {
		attrs := o.attributes()
		if !attrs.Bool(ck.Derive) {
			return ck.KeyFunctionNotPermitted.Errorf("one-time key %d is used up", o.number)
		}
		attrs.Set(ck.Derive.Bool(false), ck.Value.Bytes([]byte{0}))
		return a.replace(t, o, attrs, a.event("use-up"))
	})
}

// recordUserKey logs the key that a master key has derived: before it is stored, unless it can never
// leave its session.
func (a access) recordUserKey(master *object, attrs ck.Template) error {
	if !master.audited() {
		return nil
	}
	event := master.named(a.issuing(ck.SM9Extract.String(), describeIdentities(batch.Shared(attrs.Bytes(ck.SM9ID)), 1)))
	if attrs.Bool(ck.Extractable) || attrs.Bool(ck.Token) {
		return a.logNow(event)
	}
	a.logSoon(event)
	return nil
}
