package migrate

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/catalog"
)

// try makes a key as a session object on the target, uses it, and returns its identity there. That
// object has every use, so the key's own restrictions do not stand in the way, and one that fails is
// never stored.
func (m *Migration) try(o *object, outcome *Outcome) (ck.Template, error) {
	template := bareKey(o.Template, ck.Label, ck.ID, ck.Sensitive, ck.Extractable)
	key, err := m.create(o, append(template, ck.Derive.Bool(true)))
	if err != nil {
		return nil, err
	}
	defer m.discard(key)
	if !hasSecret(template) {
		return m.read(key, append(identity, ck.Value)...)
	}
	seen, err := m.read(key, identity...)
	if err != nil {
		return nil, err
	}
	if checkValuesDiffer(o.Template, seen) {
		outcome.Notes = append(outcome.Notes, "its old check value does not fit, as with keys that SoftHSM derived")
	}
	if err := m.exercise(key, seen); errors.Is(err, errNoTrial) {
		outcome.Notes = append(outcome.Notes, err.Error())
	} else if err != nil {
		return nil, fmt.Errorf("it failed its trial: %w", err)
	}
	return seen, nil
}

func (m *Migration) discard(handle ck.Handle) { _ = m.target.Destroy(m.session, handle) }

func checkValuesDiffer(a, b ck.Template) bool {
	first, second := a.Bytes(ck.CheckValue), b.Bytes(ck.CheckValue)
	return len(first) > 0 && len(second) > 0 && !bytes.Equal(first, second)
}

var (
	errNoTrial    = errors.New("a key of this type cannot be tried on its own")
	errMismatch   = errors.New("the result is wrong")
	allMechanisms = sync.OnceValue(catalog.All.Mechanisms)
	sample        = bytes.Repeat([]byte("trial of"), 4)
)

// exercise signs and verifies, encrypts and decrypts, or agrees on a secret, with the first mechanism
// that takes the key.
func (m *Migration) exercise(key ck.Handle, seen ck.Template) (err error) {
	class, keyType := seen.Kind()
	outer := key
	if class == ck.ClassPrivateKey {
		if outer, err = m.publicHalf(key, keyType); err != nil {
			return err
		}
		defer m.discard(outer)
	}
	op := m.target.NewOperation()
	defer op.Close()
	run := func(use mechanisms.Use, call ck.Call, key ck.Handle, in []byte) ([]byte, error) {
		if op.Begin(use, call, key) != nil {
			return nil, errNoTrial
		}
		return mechanisms.Finish(op, nil, in)
	}
	for _, mechanism := range allMechanisms() {
		if !slices.Contains(mechanism.Keys, keyType) {
			continue
		}
		call := ck.Call{Mechanism: mechanism.ID}
		if signature, err := run(mechanisms.Sign, call, key, sample); err == nil && op.Begin(mechanisms.Verify, call, outer) == nil {
			return op.Verify(sample, signature)
		} else if err != nil && !errors.Is(err, errNoTrial) {
			return err
		}
		if sealed, err := run(mechanisms.Encrypt, call, outer, sample); err == nil {
			opened, err := run(mechanisms.Decrypt, call, key, sealed)
			if err == nil && !bytes.Equal(opened, sample) {
				err = errMismatch
			}
			return err
		}
	}
	if keyType == ck.KeyECMontgomery || keyType == ck.KeyECEdwards { // SoftHSM has X25519 and X448 as the latter.
		return m.agree(key, seen.Bytes(ck.ECPoint))
	}
	return errNoTrial
}

func (m *Migration) publicHalf(private ck.Handle, keyType ck.KeyType) (ck.Handle, error) {
	kind := ck.Template{ck.Ulong(ck.ClassAttr, ck.ClassPublicKey), ck.Ulong(ck.KeyTypeAttr, keyType)}
	// Where both halves call their material CKA_VALUE, the private one does not show the other's.
	attributes := materialOf(kind)
	if len(attributes) == 0 || slices.Contains(attributes, ck.Value) {
		return 0, errNoTrial
	}
	material, err := m.read(private, attributes...)
	if err != nil {
		return 0, err
	}
	return m.target.Create(m.session, append(kind, material...))
}

// agree derives a secret from a key and its own point.
func (m *Migration) agree(key ck.Handle, point []byte) error {
	call := ck.Call{Mechanism: ck.ECDH1Derive, Param: ck.Flatten(&ck.ECDHParams{KDF: ck.KDFNull, PublicData: point})}
	secret, err := m.target.Derive(m.session, call, key, nil)
	if err == nil {
		m.discard(secret)
	}
	return err
}
