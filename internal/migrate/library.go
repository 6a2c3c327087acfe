package migrate

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/miekg/pkcs11"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms/catalog"
)

// A library is a token of another PKCS#11 library.
type library struct {
	*pkcs11.Ctx
	label   string
	session pkcs11.SessionHandle
	objects []pkcs11.ObjectHandle
	// One random AES key, as a session object on both tokens, carries the keys that cannot be read.
	transport       pkcs11.ObjectHandle
	targetTransport ck.Handle
}

// OpenLibrary loads a library, and opens its token with that label, or with no label its only token.
func OpenLibrary(path, label string) (Source, error) {
	s := &library{Ctx: pkcs11.New(path)}
	if s.Ctx == nil {
		return nil, fmt.Errorf("%s is not a PKCS#11 library that can be loaded", path)
	}
	if err := s.open(label); err != nil {
		s.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

func (s *library) open(label string) error {
	if err := s.Initialize(); err != nil {
		return fmt.Errorf("the library does not start; check its own settings: %w", err)
	}
	slots, err := s.GetSlotList(true)
	if err != nil {
		return err
	}
	var tokens []candidate
	slots = slices.DeleteFunc(slots, func(slot uint) bool {
		info, err := s.GetTokenInfo(slot)
		if err != nil || info.Flags&pkcs11.CKF_TOKEN_INITIALIZED == 0 {
			return true
		}
		tokens = append(tokens, candidate{info.Label, info.SerialNumber})
		return false
	})
	i, err := choose(tokens, label)
	if err != nil {
		return err
	}
	s.label = tokens[i].label
	s.session, err = s.OpenSession(slots[i], pkcs11.CKF_SERIAL_SESSION)
	return err
}

func (s *library) Login(pin []byte) (int, error) {
	err := s.Ctx.Login(s.session, pkcs11.CKU_USER, string(pin))
	if errors.Is(err, pkcs11.Error(pkcs11.CKR_PIN_INCORRECT)) {
		return 0, errWrongPIN(s.label)
	} else if err == nil {
		s.objects, err = s.find()
	}
	return len(s.objects), err
}

func (s *library) Close() {
	_ = s.Finalize()
	s.Destroy()
}

func (s *library) find() (all []pkcs11.ObjectHandle, err error) {
	if err := s.FindObjectsInit(s.session, foreign(ck.Template{ck.Token.Bool(true)})); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.FindObjectsFinal(s.session)) }()
	for {
		some, _, err := s.FindObjects(s.session, 1024)
		if err != nil || len(some) == 0 {
			return all, err
		}
		all = append(all, some...)
	}
}

func (s *library) lend(i int, use func(*object)) error {
	handle, o := s.objects[i], new(object)
	if o.Template, o.err = s.read(handle, ck.ClassAttr, ck.KeyTypeAttr); o.err == nil {
		// Package pkcs11 cannot read a nested template.
		wanted := slices.DeleteFunc(append(carriedBy(o.Template), ck.Trusted), ck.Attribute.IsTemplate)
		o.Template, o.err = s.read(handle, wanted...)
	}
	defer catalog.All.Wipe(o.Template)
	shown := func(secret ck.Attribute) bool { return len(o.Bytes(secret)) > 0 }
	if hasSecret(o.Template) && !slices.ContainsFunc(catalog.All.Secrets(o.Kind()), shown) {
		o.create = func(m *Migration, template ck.Template) (ck.Handle, error) {
			return s.carryWrapped(m, handle, template)
		}
	}
	use(o)
	return nil
}

func (s *library) shareTransport(m *Migration) (err error) {
	value := make([]byte, 32)
	defer clear(value)
	_, _ = rand.Read(value)
	template := ck.Template{ck.Ulong(ck.ClassAttr, ck.ClassSecretKey), ck.Ulong(ck.KeyTypeAttr, ck.KeyAES), ck.Token.Bool(false), ck.Value.Bytes(value)}
	if s.transport, err = s.CreateObject(s.session, foreign(append(template, ck.Wrap.Bool(true)))); err != nil {
		return fmt.Errorf("the source takes no AES key to wrap it with: %w", err)
	}
	s.targetTransport, err = m.target.Create(m.session, append(template, ck.Unwrap.Bool(true)))
	return err
}

// wrappings are tried in order. The transport key serves one run, so a fixed IV costs nothing.
var wrappings = []ck.Call{{Mechanism: ck.AESKeyWrapPad}, {Mechanism: ck.AESKeyWrapKWP}, {Mechanism: ck.AESCBCPad, Param: make([]byte, 16)}}

func (s *library) carryWrapped(m *Migration, key pkcs11.ObjectHandle, template ck.Template) (handle ck.Handle, first error) {
	if !template.Bool(ck.Extractable) {
		return 0, errors.New("it is not extractable, so its library does not let it out")
	}
	if s.targetTransport == 0 {
		if err := s.shareTransport(m); err != nil {
			return 0, err
		}
	}
	template = slices.DeleteFunc(slices.Clone(template), func(a ck.Attr) bool { return slices.Contains(materialOf(template), a.Type) })
	for _, call := range wrappings {
		wrapped, err := s.WrapKey(s.session, []*pkcs11.Mechanism{pkcs11.NewMechanism(uint(call.Mechanism), call.Param)}, s.transport, key)
		if err != nil {
			err = fmt.Errorf("the source does not wrap it: %w", err)
		} else if handle, err = m.target.Unwrap(m.session, call, s.targetTransport, wrapped, template); err == nil {
			return handle, nil
		}
		first = cmp.Or(first, err)
	}
	return 0, first
}

// read returns those of the attributes that the object has and shows. It asks for one at a time,
// since one refusal fails a whole call.
func (s *library) read(object pkcs11.ObjectHandle, attributes ...ck.Attribute) (template ck.Template, err error) {
	for _, attribute := range attributes {
		values, err := s.GetAttributeValue(s.session, object, []*pkcs11.Attribute{{Type: uint(attribute)}})
		switch {
		case errors.Is(err, pkcs11.Error(pkcs11.CKR_ATTRIBUTE_SENSITIVE)), errors.Is(err, pkcs11.Error(pkcs11.CKR_ATTRIBUTE_TYPE_INVALID)):
		case err != nil:
			return template, fmt.Errorf("its %v cannot be read: %w", attribute, err)
		default:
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
