package ck

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// An Attr is a CK_ATTRIBUTE. Its value has the C layout of a 64-bit little-endian machine, except
// that a nested template (see IsTemplate) is flat.
type Attr struct {
	Type  Attribute
	Value []byte
}

// A Template is a list of attributes.
type Template []Attr

// Bytes returns the attribute a with a value of bytes.
func (a Attribute) Bytes(value []byte) Attr { return Attr{a, value} }

// Text returns the attribute a with a value of UTF-8 text.
func (a Attribute) Text(value string) Attr { return Attr{a, []byte(value)} }

// Bool returns the attribute a with a CK_BBOOL value.
func (a Attribute) Bool(value bool) Attr {
	if value {
		return Attr{a, []byte{1}}
	}
	return Attr{a, []byte{0}}
}

// Ulong returns the attribute a with a CK_ULONG value, such as a class or a key type.
func Ulong[T ~uint64 | ~int](a Attribute, value T) Attr {
	return Attr{a, binary.LittleEndian.AppendUint64(make([]byte, 0, 8), uint64(value))}
}

// IsTemplate reports whether a's value is itself a template, in the form that Flatten gives it.
func (a Attribute) IsTemplate() bool {
	return a == WrapTemplate || a == UnwrapTemplate || a == DeriveTemplate || a == EncapsulateTemplate || a == DecapsulateTemplate
}

// Get returns the first value of a in t.
func (t Template) Get(a Attribute) (value []byte, ok bool) {
	for _, attr := range t {
		if attr.Type == a {
			return attr.Value, true
		}
	}
	return nil, false
}

// Set puts each of attrs in t, in place of an entry of its type if there is one.
func (t *Template) Set(attrs ...Attr) {
	for _, attr := range attrs {
		if i := slices.IndexFunc(*t, func(old Attr) bool { return old.Type == attr.Type }); i >= 0 {
			(*t)[i] = attr
		} else {
			*t = append(*t, attr)
		}
	}
}

// Settle is Set for attributes that are not secret. It refuses a template that says otherwise.
func (t *Template) Settle(attrs ...Attr) error {
	for _, attr := range attrs {
		if old, ok := t.Get(attr.Type); ok && !bytes.Equal(old, attr.Value) {
			return TemplateInconsistent.Errorf("%v in the template does not fit this key", attr.Type)
		}
		t.Set(attr)
	}
	return nil
}

// SettleKind settles the class and the key type.
func (t *Template) SettleKind(class Class, keyType KeyType) error {
	if given, ok := t.Ulong(KeyTypeAttr); ok && KeyType(given) == keyType {
		if given, ok = t.Ulong(ClassAttr); ok && Class(given) == class {
			return nil
		}
	}
	return t.Settle(Ulong(ClassAttr, class), Ulong(KeyTypeAttr, keyType))
}

// Kind returns the class and the key type, or zero for each that t lacks.
func (t Template) Kind() (Class, KeyType) {
	class, _ := t.Ulong(ClassAttr)
	keyType, _ := t.Ulong(KeyTypeAttr)
	return Class(class), KeyType(keyType)
}

// Need returns the values of attributes that t must have.
func (t Template) Need(attributes ...Attribute) ([][]byte, error) {
	values := make([][]byte, len(attributes))
	for i, a := range attributes {
		values[i] = t.Bytes(a)
	}
	return values, t.Require(attributes...)
}

// Require refuses a template that lacks any of these attributes.
func (t Template) Require(attributes ...Attribute) error {
	for _, a := range attributes {
		if _, ok := t.Get(a); !ok {
			return TemplateIncomplete.Errorf("the template lacks %v", a)
		}
	}
	return nil
}

// Bytes returns the value of a, or nil.
func (t Template) Bytes(a Attribute) []byte {
	value, _ := t.Get(a)
	return value
}

// Bool reports whether a is in t and true.
func (t Template) Bool(a Attribute) bool {
	value, _ := t.Get(a)
	return len(value) == 1 && value[0] != 0
}

// Ulong returns the value of a, if t has it and it has the size of a CK_ULONG.
func (t Template) Ulong(a Attribute) (value uint64, ok bool) {
	raw, _ := t.Get(a)
	if len(raw) != 8 {
		return 0, false
	}
	return binary.LittleEndian.Uint64(raw), true
}

// Flatten returns t as the value of an attribute: for each entry a type, then a value.
func (t Template) Flatten() []byte { return t.FlattenTo(make([]byte, 0, t.FlatSize())) }

// FlatSize returns the length of the flat form.
func (t Template) FlatSize() (size int) {
	for _, attr := range t {
		size += 16 + len(attr.Value)
	}
	return size
}

// FlattenTo appends the flat form. Give it room for all: growing would leave copies of a secret behind.
func (t Template) FlattenTo(flat []byte) []byte {
	for _, attr := range t {
		flat = appendCounted(binary.LittleEndian.AppendUint64(flat, uint64(attr.Type)), attr.Value)
	}
	return flat
}

// ParseTemplate undoes Template.Flatten. The values are views of flat.
func ParseTemplate(flat []byte) (Template, error) {
	return make(Template, 0, min(len(flat)/16, UsualAttributes)).AppendFlat(flat)
}

// UsualAttributes is room for the attributes of most objects.
const UsualAttributes = 40

// AppendFlat is ParseTemplate into room that the caller has, which may be on its stack.
func (t Template) AppendFlat(flat []byte) (Template, error) {
	for len(flat) > 0 {
		if len(flat) < 16 || binary.LittleEndian.Uint64(flat[8:]) > uint64(len(flat)-16) {
			return nil, AttributeValueInvalid.Errorf("a nested template is cut off")
		}
		end := 16 + binary.LittleEndian.Uint64(flat[8:])
		t, flat = append(t, Attr{Attribute(binary.LittleEndian.Uint64(flat)), flat[16:end:end]}), flat[end:]
	}
	return t, nil
}
