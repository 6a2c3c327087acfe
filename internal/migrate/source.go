package migrate

import (
	"errors"
	"fmt"
	"strings"

	"github.com/miekg/pkcs11"

	"github.com/warphsm/warphsm/ck"
)

// A Source is a token of another PKCS#11 library. Nothing stored on it is changed.
type Source struct {
	Label string

	library *pkcs11.Ctx
	session pkcs11.SessionHandle
}

// Open loads a library, and opens its token with that label, or with no label its only token.
func Open(path, label string) (*Source, error) {
	library := pkcs11.New(path)
	if library == nil {
		return nil, fmt.Errorf("%s is not a PKCS#11 library that can be loaded", path)
	}
	s := &Source{library: library}
	if err := s.open(label); err != nil {
		s.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

func (s *Source) open(label string) error {
	if err := s.library.Initialize(); err != nil {
		return fmt.Errorf("the library does not start; check its own settings: %w", err)
	}
	slots, err := s.library.GetSlotList(true)
	if err != nil {
		return err
	}
	var known []string
	var matches []uint
	for _, slot := range slots {
		info, err := s.library.GetTokenInfo(slot)
		if err != nil || info.Flags&pkcs11.CKF_TOKEN_INITIALIZED == 0 {
			continue
		}
		if known = append(known, fmt.Sprintf("%q", info.Label)); label == "" || label == info.Label {
			matches, s.Label = append(matches, slot), info.Label
		}
	}
	if len(known) == 0 {
		return errors.New("the library has no token")
	} else if len(matches) != 1 {
		return fmt.Errorf("choose one of its tokens with --from-token: %s", strings.Join(known, ", "))
	}
	s.session, err = s.library.OpenSession(matches[0], pkcs11.CKF_SERIAL_SESSION)
	return err
}

// Login logs the user in.
func (s *Source) Login(pin []byte) error {
	err := s.library.Login(s.session, pkcs11.CKU_USER, string(pin))
	if errors.Is(err, pkcs11.Error(pkcs11.CKR_PIN_INCORRECT)) {
		return fmt.Errorf("the PIN of the source token %q is wrong", s.Label)
	}
	return err
}

// Close unloads the library.
func (s *Source) Close() {
	_ = s.library.Finalize()
	s.library.Destroy()
}

// Objects returns every stored object.
func (s *Source) Objects() (all []pkcs11.ObjectHandle, err error) {
	if err := s.library.FindObjectsInit(s.session, foreign(ck.Template{ck.Token.Bool(true)})); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.library.FindObjectsFinal(s.session)) }()
	for {
		some, _, err := s.library.FindObjects(s.session, 1024)
		if err != nil || len(some) == 0 {
			return all, err
		}
		all = append(all, some...)
	}
}

// read returns those of the attributes that the object has and shows, and that are not empty. It
// asks for one at a time, since one refusal fails a whole call.
func (s *Source) read(object pkcs11.ObjectHandle, attributes ...ck.Attribute) (template ck.Template, err error) {
	for _, attribute := range attributes {
		values, err := s.library.GetAttributeValue(s.session, object, []*pkcs11.Attribute{{Type: uint(attribute)}})
		switch {
		case errors.Is(err, pkcs11.Error(pkcs11.CKR_ATTRIBUTE_SENSITIVE)), errors.Is(err, pkcs11.Error(pkcs11.CKR_ATTRIBUTE_TYPE_INVALID)):
		case err != nil:
			return template, fmt.Errorf("its %v cannot be read: %w", attribute, err)
		case len(values[0].Value) > 0:
			template = append(template, attribute.Bytes(values[0].Value))
		}
	}
	return template, nil
}

func foreign(template ck.Template) (attributes []*pkcs11.Attribute) {
	for _, attr := range template {
		attributes = append(attributes, &pkcs11.Attribute{Type: uint(attr.Type), Value: attr.Value})
	}
	return attributes
}
