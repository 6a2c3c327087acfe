package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/keyfile"
	sm2 "github.com/warphsm/warphsm/mechanisms/sm2/scheme"
)

// A maker puts an object on the token.
type maker func(ck.Template) (ck.Handle, error)

func (s *session) create(template ck.Template) (ck.Handle, error) {
	return s.Create(writable, template)
}

// try makes a key as a session object, and gives it to check.
func (s *session) try(create maker, template ck.Template, check func(*key) error) error {
	handle, err := create(slices.Concat(template, ck.Template{ck.Token.Bool(false)}))
	if err != nil {
		return err
	}
	k := &key{session: s}
	if k.object, err = s.object(handle); err == nil {
		err = check(k)
	}
	return errors.Join(err, s.Destroy(writable, handle))
}

// unwrapper returns the maker of a wrapped key.
func (im *importer) unwrapper(cmd *cobra.Command, s *session, wrapped *keyfile.Key) (maker, error) {
	switch {
	case im.unwrapWith == "":
		return nil, usagef("this key is wrapped; name the token's key that opens it with --unwrap-with")
	case im.trusted:
		return nil, usagef("a key that was once wrapped cannot be --trusted")
	}
	k, err := s.privateKey(cmd, im.unwrapWith)
	if err != nil {
		return nil, err
	}
	call, err := wrapCall(k, wrapped.Enveloped)
	if err != nil {
		return nil, err
	}
	if wrapped.Enveloped && k.onlyDecrypts() {
		return func(template ck.Template) (ck.Handle, error) { return im.openHere(cmd, s, wrapped.Wrapped, template) }, nil
	} else if err := k.readyToUnwrap(); err != nil {
		return nil, err
	}
	return func(template ck.Template) (ck.Handle, error) {
		handle, err := s.Unwrap(writable, call, k.handle, wrapped.Wrapped, template)
		if code := ck.Code(err); code == ck.WrappedKeyInvalid || code == ck.WrappedKeyLenRange {
			what := map[bool]string{false: "wrapped", true: "enveloped"}[wrapped.Enveloped]
			err = fmt.Errorf("key %q does not open this %s key: it is for another key, or was altered", im.unwrapWith, what)
		}
		return handle, err
	}, nil
}

// onlyDecrypts reports whether a key decrypts, and neither it nor a copy of it can open an envelope on the token.
func (k *key) onlyDecrypts() bool {
	fixed := !k.Bool(ck.Unwrap) && (!k.Bool(ck.Copyable) || !k.Bool(ck.Modifiable))
	return k.Bool(ck.Decrypt) && (fixed || k.Bool(ck.AlwaysAuthenticate) || len(k.Bytes(ck.AllowedMechanisms)) > 0)
}

// openHere has the token decrypt only the SM4 key of an envelope.
func (im *importer) openHere(cmd *cobra.Command, s *session, encoded []byte, template ck.Template) (ck.Handle, error) {
	envelope, err := sm2.ParseEnvelope(encoded)
	if err != nil {
		return 0, err
	}
	cipherKey, err := im.decrypt(cmd, s, envelope.CipherKey.AppendDER(nil))
	if err != nil {
		return 0, err
	}
	d := make([]byte, keyfile.SM2.Curve.Size)
	defer clear(cipherKey)
	defer clear(d)
	if err := envelope.OpenWith(d, cipherKey); err != nil {
		return 0, err
	}
	return s.create(append(template, ck.Value.Bytes(d)))
}

// readyToUnwrap replaces a key that may only decrypt with a nameless session copy that unwraps. That is the
// lesser use, and with it the new key never passes through this process.
func (k *key) readyToUnwrap() (err error) {
	switch {
	case k.Bool(ck.Unwrap):
		return nil
	case !k.Bool(ck.Decrypt):
		return fmt.Errorf("key %q may neither unwrap nor decrypt", k.label())
	}
	k.handle, err = k.session.Copy(writable, k.handle, ck.Template{ck.Token.Bool(false), ck.Label.Text(""), ck.ID.Text(""), ck.Unwrap.Bool(true)})
	if err != nil {
		return fmt.Errorf("key %q may not unwrap: %w", k.label(), err)
	}
	return nil
}

// findPublicHalf unwraps a private key once, to learn its public half.
func (s *session) findPublicHalf(unwrap maker, wrapped *keyfile.Key) error {
	if wrapped.Public != nil || wrapped.Kind.Secret || wrapped.Kind.IsSM9User() {
		return nil
	}
	return s.try(unwrap, wrapped.Private, func(k *key) (err error) {
		wrapped.Public, err = keyfile.PublicHalf(k.Template)
		return err
	})
}
