package mechanisms

import (
	"bytes"
	"crypto/subtle"
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/erase"
)

// The functions here make a key by adding its class, type and material to the caller's template.
// The secret values are new memory: pass the template to Wipe when done, after an error too.

// A Draft is the template of a key that a mechanism is making.
type Draft struct {
	*ck.Template
	catalog *Catalog
}

// GenerateKey makes a secret key.
func (m *Mechanism) GenerateKey(param []byte, key *ck.Template) error {
	if m.Generate == nil {
		return ck.MechanismInvalid.Errorf("%v cannot generate a secret key", m.ID)
	}
	if err := m.prepareTemplates(param, []ck.Class{ck.ClassSecretKey}, key); err != nil {
		return err
	}
	return m.catalog.makeSecret(key, 0, m.Generate)
}

// makeSecret has fill write a secret key's value. It erases its own traces, and only around what reads the
// value: erasing makes every allocation slow.
func (c *Catalog) makeSecret(key *ck.Template, most int, fill func(value []byte) error) error {
	value, err := Draft{key, c}.Secret(most)
	if err != nil {
		return err
	}
	if most > 0 && len(value) > most {
		return ck.TemplateInconsistent.Errorf("the shared secret has %d bytes, not %d", most, len(value))
	}
	if err := erase.Error(func() error { return fill(value) }); err != nil {
		return err
	}
	if _, keyType := key.Kind(); slices.Contains(GenericSecrets, keyType) {
		return c.CompleteKey(key)
	}
	return erase.Error(func() error { return c.CompleteKey(key) })
}

// GenerateKeyPair makes both halves of a key pair.
func (m *Mechanism) GenerateKeyPair(param []byte, public, private *ck.Template) error {
	if m.GeneratePair == nil {
		return ck.MechanismInvalid.Errorf("%v cannot generate a key pair", m.ID)
	}
	if err := m.prepareTemplates(param, []ck.Class{ck.ClassPublicKey, ck.ClassPrivateKey}, public, private); err != nil {
		return err
	}
	if err := m.GeneratePair(public, private); err != nil || m.Completes {
		return err
	}
	if err := m.catalog.CompleteKey(private); err != nil {
		return err
	}
	return m.catalog.CompleteKey(public)
}

func (m *Mechanism) prepareTemplates(param []byte, classes []ck.Class, templates ...*ck.Template) error {
	if err := m.catalog.refuseMaterial(templates...); err != nil {
		return err
	}
	if err := checkParam(m.Param, param); err != nil {
		return err
	}
	if adopt := m.catalog.keyTypes[m.Keys[0]].Adopt; adopt != nil {
		adopt(templates...)
	}
	keyType := m.Keys[0]
	if _, asked := templates[0].Kind(); slices.Contains(m.Keys, asked) {
		keyType = asked
	}
	for i, t := range templates {
		if err := t.SettleKind(classes[i], keyType); err != nil {
			return err
		}
	}
	return nil
}

// refuseMaterial fails if a template brings material for a key that the token is to make. It drops
// those entries, so that a later Wipe leaves the caller's memory alone.
func (c *Catalog) refuseMaterial(templates ...*ck.Template) (err error) {
	for _, t := range templates {
		*t = slices.DeleteFunc(*t, func(a ck.Attr) bool {
			secret := slices.Contains(c.secrets, a.Type)
			if secret {
				err = ck.TemplateInconsistent.Errorf("the template of a key that the token makes cannot hold %v", a.Type)
			}
			return secret
		})
	}
	return err
}

// checkMaking checks a call that makes a key from another.
func (m *Mechanism) checkMaking(use Use, supported bool, from *Key, param []byte, key *ck.Template) error {
	if err := m.catalog.refuseMaterial(key); err != nil {
		return err
	}
	if !supported {
		return m.unsupported(use)
	}
	return m.check(use, from, param)
}

// DeriveKey makes a key from a base key.
func (m *Mechanism) DeriveKey(base *Key, param []byte, key *ck.Template) error {
	if err := m.checkMaking(Derive, m.Derive != nil, base, param, key); err != nil {
		return err
	}
	if err := m.Derive(base, param, Draft{key, m.catalog}); err != nil {
		return err
	}
	if class, _ := key.Kind(); m.Completes && class == ck.ClassPrivateKey {
		return nil
	}
	return m.catalog.CompleteKey(key)
}

// WrapKey encrypts a secret key's value, or a private key as PKCS#8. It erases its own traces.
func (m *Mechanism) WrapKey(wrapping *Key, param []byte, key *Key) ([]byte, error) {
	if key.Class == ck.ClassPublicKey {
		return nil, ck.KeyNotWrappable.Errorf("a public key cannot be wrapped")
	}
	op, err := m.Start(Wrap, wrapping, param)
	if err != nil {
		return nil, err
	}
	defer op.End()
	return erase.Result(func() ([]byte, error) { return m.wrap(op, key) })
}

func (m *Mechanism) wrap(op Operation, key *Key) (wrapped []byte, err error) {
	plain := key.Value
	if marshal := key.kind.Marshal; marshal != nil {
		if plain, err = marshal(key); err != nil {
			return nil, err
		}
		defer clear(plain)
	}
	padded := plain
	if size := RoundUp(len(plain), max(1, m.WrapUnit)); size > len(plain) {
		padded = make([]byte, size)
		defer clear(padded)
		copy(padded, plain)
	}
	if wrapped, err = Finish(op, nil, padded); ck.Code(err) == ck.DataLenRange {
		return nil, ck.KeySizeRange.Errorf("%v cannot wrap a key of %d bytes", m.ID, len(plain))
	}
	return wrapped, err
}

// UnwrapKey makes a key from the output of WrapKey. The template gives its class and type.
func (m *Mechanism) UnwrapKey(unwrapping *Key, param, wrapped []byte, key *ck.Template) error {
	if err := m.catalog.refuseMaterial(key); err != nil {
		return err
	}
	class, kind, err := m.catalog.keyTypeIn(*key)
	if err != nil {
		return err
	}
	if class == ck.ClassPublicKey {
		return ck.TemplateInconsistent.Errorf("a public key cannot be unwrapped")
	}
	if m.UnwrapInto != nil {
		if err := m.check(Unwrap, unwrapping, param); err != nil {
			return err
		}
		return asUnwrapError(m.UnwrapInto(unwrapping, wrapped, kind, key))
	}
	plain, err := m.Run(Unwrap, unwrapping, param, wrapped)
	if err != nil {
		return asUnwrapError(err)
	}
	defer clear(plain[:cap(plain)])
	if size, given := key.Ulong(ck.ValueLen); given && class == ck.ClassSecretKey {
		plain = m.unpad(plain, size)
	}
	return asUnwrapError(kind.Restore(class, plain, key))
}

// unpad cuts a secret to a size, if all that it loses could be the zeros of WrapKey. Cutting off anything
// else would give away those bytes, to whoever compares the two keys' results for each guess at them.
func (m *Mechanism) unpad(plain []byte, size uint64) []byte {
	if size >= uint64(len(plain)) || len(plain)-int(size) >= m.WrapUnit {
		return plain
	}
	if padding := plain[size:]; subtle.ConstantTimeCompare(padding, zeroBlock[:len(padding)]) == 1 {
		return plain[:size]
	}
	return plain
}

// Restore completes a key from the form in which it is wrapped.
func (kind *KeyType) Restore(class ck.Class, plain []byte, key *ck.Template) error {
	if kind.Unmarshal == nil {
		key.Set(ck.Value.Bytes(bytes.Clone(plain)))
	} else if err := kind.Unmarshal(plain, key); err != nil {
		return err
	}
	return kind.Complete(class, key)
}

var unwrapCodes = map[ck.Error]ck.Error{
	ck.EncryptedDataLenRange: ck.WrappedKeyLenRange,
	ck.EncryptedDataInvalid:  ck.WrappedKeyInvalid,
	ck.AttributeValueInvalid: ck.WrappedKeyInvalid,
}

// asUnwrapError gives a failure to decrypt or to import the code that C_UnwrapKey has for it.
func asUnwrapError(err error) error {
	if code, ok := unwrapCodes[ck.Code(err)]; ok {
		return code.Errorf("%s", ck.Cause(err))
	}
	return err
}

// RoundUp returns the least multiple of unit that holds size.
func RoundUp(size, unit int) int { return (size + unit - 1) / unit * unit }

// RestoreKey completes a template, which gives a class and a type, from the plain form in which such
// a key is wrapped. For a private key that is PKCS#8.
func (c *Catalog) RestoreKey(plain []byte, key *ck.Template) error {
	class, kind, err := c.keyTypeIn(*key)
	if err != nil {
		return err
	}
	return kind.Restore(class, plain, key)
}
