package client

import (
	"errors"

	"github.com/warphsm/warphsm/ck"
)

// A Session is a read-write PKCS#11 session. Give each goroutine its own: they share the login.
type Session struct {
	Library      *Library
	Slot, Handle uint64
}

// OpenSession opens a session on a slot.
func (l *Library) OpenSession(slot uint64) (*Session, error) {
	s := &Session{Library: l, Slot: slot}
	if err := l.Call("C_OpenSession", slot, ck.FlagSerialSession|ck.FlagRWSession, nil, nil, &s.Handle); err != nil {
		return nil, err
	}
	return s, nil
}

// Login opens a session on the token with that label, and logs its user in if need be.
func (l *Library) Login(label, pin string) (*Session, error) {
	slot, err := l.FindToken(label)
	if err != nil {
		return nil, err
	}
	s, err := l.OpenSession(slot)
	if err != nil {
		return nil, err
	}
	if err := s.Call("C_Login", ck.UserNormal, []byte(pin)); err != nil && !errors.Is(err, ck.UserAlreadyLoggedIn) {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Call is Library.Call with the session's handle as the first argument.
func (s *Session) Call(name string, arguments ...any) error {
	return s.Library.Call(name, append([]any{s.Handle}, arguments...)...)
}

// Close closes the session.
func (s *Session) Close() error { return s.Call("C_CloseSession") }

// Find returns the objects that have all of these attributes.
func (s *Session) Find(template ...ck.Attr) (found []ck.Handle, err error) {
	if err := s.Call("C_FindObjectsInit", ck.Template(template)); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.Call("C_FindObjectsFinal")) }()
	page := make([]ck.Handle, 64)
	for count := len(page); count == len(page) && err == nil; {
		count = 0
		err = s.Call("C_FindObjects", page, &count)
		found = append(found, page[:count]...)
	}
	return found, err
}

// FindKey returns the one key of a class that has this label.
func (s *Session) FindKey(class ck.Class, label string) (ck.Handle, error) {
	found, err := s.Find(ck.Ulong(ck.ClassAttr, class), ck.Label.Text(label))
	if err != nil {
		return 0, err
	}
	if len(found) != 1 {
		return 0, ck.KeyHandleInvalid.Errorf("%d objects of class %v have the label %q", len(found), class, label)
	}
	return found[0], nil
}

// Attribute returns the value of one attribute.
func (s *Session) Attribute(object ck.Handle, attribute ck.Attribute) ([]byte, error) {
	return list(func(value *byte, length *uint64) error {
		asked := []struct {
			ck.Attribute
			value  *byte
			length uint64
		}{{attribute, value, *length}}
		err := s.Call("C_GetAttributeValue", object, asked)
		*length = asked[0].length
		return err
	})
}

// newObject calls a function whose last argument receives a new object's handle.
func (s *Session) newObject(name string, arguments ...any) (object ck.Handle, err error) {
	err = s.Call(name, append(arguments, &object)...)
	return object, err
}

// Create imports an object.
func (s *Session) Create(template ...ck.Attr) (ck.Handle, error) {
	return s.newObject("C_CreateObject", ck.Template(template))
}

// GenerateKey makes a secret key.
func (s *Session) GenerateKey(m ck.Mechanism, template ...ck.Attr) (ck.Handle, error) {
	return s.newObject("C_GenerateKey", ck.Call{Mechanism: m}, ck.Template(template))
}

// GenerateKeyPair makes a key pair.
func (s *Session) GenerateKeyPair(m ck.Mechanism, public, private ck.Template) (publicKey, privateKey ck.Handle, err error) {
	privateKey, err = s.newObject("C_GenerateKeyPair", ck.Call{Mechanism: m}, public, private, &publicKey)
	return publicKey, privateKey, err
}

// Derive makes a key from another, such as an SM9 user key from its master key.
func (s *Session) Derive(call ck.Call, base ck.Handle, template ...ck.Attr) (ck.Handle, error) {
	return s.newObject("C_DeriveKey", call, base, ck.Template(template))
}

// Encapsulate makes a secret key, and the ciphertext from which the private key makes it again.
func (s *Session) Encapsulate(call ck.Call, public ck.Handle, template ...ck.Attr) (key ck.Handle, ciphertext []byte, err error) {
	length := 2 << 10 // more than any KEM's
	ciphertext = make([]byte, length)
	if key, err = s.newObject("C_EncapsulateKey", call, public, ck.Template(template), &ciphertext[0], &length); err != nil {
		return 0, nil, err
	}
	return key, ciphertext[:length], nil
}

// Decapsulate makes the secret key that a ciphertext holds.
func (s *Session) Decapsulate(call ck.Call, private ck.Handle, ciphertext []byte, template ...ck.Attr) (ck.Handle, error) {
	return s.newObject("C_DecapsulateKey", call, private, ck.Template(template), ciphertext)
}

// Destroy deletes an object.
func (s *Session) Destroy(object ck.Handle) error { return s.Call("C_DestroyObject", object) }
