package token

import (
	"bytes"
	"crypto/sha1"
	"errors"
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/erase"
	"github.com/warphsm/warphsm/mechanisms"
)

// The CKA_CHECK_VALUE of a certificate or a secret key is the start of the SHA-1 of its value
// (PKCS#11 3.0, sections 4.6.2 and 4.10). An empty one in a template suppresses it. That of a block
// cipher's key belongs to its key type.

func hasHashedCheckValue(class ck.Class, keyType ck.KeyType) bool {
	return class == ck.ClassCertificate || class == ck.ClassSecretKey && !isBlockCipher(keyType)
}

func suppressesCheckValue(attrs ck.Template) bool {
	value, given := attrs.Get(ck.CheckValue)
	return given && len(value) == 0
}

// isGuessable reports whether an object is a secret so short that its check value would give it away.
func isGuessable(attrs ck.Template) bool {
	size, secret := attrs.Ulong(ck.ValueLen)
	return secret && size < minGuardedSecret
}

func checkValueOf(attrs ck.Template) ck.Attr {
	check := make([]byte, mechanisms.CheckValueSize)
	erase.After(func() {
		sum := sha1.Sum(attrs.Bytes(ck.Value))
		copy(check, sum[:])
	})
	return ck.CheckValue.Bytes(check)
}

// settleCheckValue refuses a wrong check value in a new object, and stores the right one. Known says
// that the caller gave the value.
func (d *draft) settleCheckValue(known bool) error {
	if !hasHashedCheckValue(d.Kind()) || suppressesCheckValue(d.Template) {
		return nil
	}
	check := checkValueOf(d.Template)
	switch given, isGiven := d.Get(ck.CheckValue); {
	case isGiven && isGuessable(d.Template) && !known && !readable(d.Template):
		return ck.TemplateInconsistent.Errorf("a secret of under %d bytes that cannot be read has no %v", minGuardedSecret, ck.CheckValue)
	case isGiven && !bytes.Equal(given, check.Value):
		return ck.AttributeValueInvalid.Errorf("%v is not that of this object", ck.CheckValue)
	case isGuessable(d.Template): // it may become sensitive later
		d.Template = slices.DeleteFunc(d.Template, func(attr ck.Attr) bool { return attr.Type == ck.CheckValue })
	default:
		d.Set(check)
	}
	return nil
}

// withCheckValue makes use see an object's true check value, if that is wanted. It is worked out again
// where the login allows, because release 0.1.0 stored none, or whatever a template said.
func (a access) withCheckValue(o *object, wanted []ck.Attribute, use func(ck.Template) error) func(ck.Template) error {
	if !hasHashedCheckValue(o.class, o.keyType) || !slices.Contains(wanted, ck.CheckValue) {
		return use
	}
	return func(attrs ck.Template) error {
		if suppressesCheckValue(attrs) || isGuessable(attrs) && !readable(attrs) {
			attrs.Set(ck.CheckValue.Bytes([]byte{}))
			return use(attrs)
		}
		err := a.withSecrets(o, func(whole ck.Template) error {
			attrs.Set(checkValueOf(whole))
			return nil
		})
		if err != nil && !errors.Is(err, ck.UserNotLoggedIn) {
			return err
		}
		return use(attrs)
	}
}
