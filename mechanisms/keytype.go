package mechanisms

import (
	"cmp"
	"slices"

	"github.com/warphsm/warphsm/ck"
)

// A KeyType describes one kind of key.
type KeyType struct {
	Type ck.KeyType
	// Attributes lists, for each class that the type comes in, the attributes that describe its material
	// and that anyone may read. Secrets lists those of a private or secret key that are sealed, and that
	// CKA_SENSITIVE protects. All are fixed when the key is made, and the token refuses any other.
	Attributes map[ck.Class][]ck.Attribute
	Secrets    []ck.Attribute
	// MinSize, MaxSize and Flags go into the information on its mechanisms.
	MinSize, MaxSize uint64
	Flags            ck.Flags
	// HasLength reports whether a secret key of the type can have that many bytes.
	HasLength func(size int) bool

	// Complete checks the material of a key that is imported or newly made, and adds the
	// attributes that follow from it.
	Complete func(class ck.Class, key *ck.Template) error
	// Adopt rewrites the templates of a client that can only ask for this type under another's name.
	Adopt func(templates ...*ck.Template)

	// Scratch, if set, returns the bytes of locked memory that a private or secret key needs beside its material.
	Scratch func(key ck.Template) int
	// Prepare fills Scratch and Parsed when a key is unsealed.
	Prepare func(key *Key) error

	// Marshal and Unmarshal give the form in which a key is wrapped. Without them it is CKA_VALUE.
	// Unmarshal must copy what it keeps.
	Marshal   func(key *Key) ([]byte, error)
	Unmarshal func(encoded []byte, key *ck.Template) error
}

// secrets returns the secret attributes of a key of that class.
func (kind *KeyType) secrets(class ck.Class) []ck.Attribute {
	if !class.HasSecret() {
		return nil
	}
	return kind.Secrets
}

func (c *Catalog) keyType(class ck.Class, keyType ck.KeyType) (*KeyType, error) {
	kind := c.keyTypes[keyType]
	if kind == nil {
		return nil, ck.AttributeValueInvalid.Errorf("there is no key type %v", keyType)
	}
	if kind.Attributes[class] == nil {
		return nil, ck.TemplateInconsistent.Errorf("a %v cannot be of type %v", class, keyType)
	}
	return kind, nil
}

// keyTypeIn returns the key type that a template names.
func (c *Catalog) keyTypeIn(key ck.Template) (ck.Class, *KeyType, error) {
	if err := key.Require(ck.ClassAttr, ck.KeyTypeAttr); err != nil {
		return 0, nil, err
	}
	class, keyType := key.Kind()
	kind, err := c.keyType(class, keyType)
	return class, kind, err
}

// KeyAttributes returns the attributes that a key has by its type, beside those of its class.
func (c *Catalog) KeyAttributes(class ck.Class, keyType ck.KeyType) ([]ck.Attribute, error) {
	kind, err := c.keyType(class, keyType)
	if err != nil {
		return nil, err
	}
	return slices.Concat(kind.Attributes[class], kind.secrets(class)), nil
}

// Secrets returns the attributes of an object that CKA_SENSITIVE protects. For a key of an unknown
// type, they are those of all types.
func (c *Catalog) Secrets(class ck.Class, keyType ck.KeyType) []ck.Attribute {
	return cmp.Or(c.keyTypes[keyType], &KeyType{Secrets: c.secrets}).secrets(class)
}

// CompleteKey checks the material in the template of an imported key, brings it into its stored
// form, and adds the attributes that follow from it. It changes the template's entries but never
// the bytes that they point to. Pass the result to Wipe when done, if it may write to those.
func (c *Catalog) CompleteKey(key *ck.Template) error {
	class, kind, err := c.keyTypeIn(*key)
	if err != nil {
		return err
	}
	return kind.Complete(class, key)
}

// Wipe clears what may be secret in a key's template, even if that names the wrong type.
func (c *Catalog) Wipe(key ck.Template) {
	class, _ := key.Kind()
	for _, a := range key {
		if class.HasSecret() && slices.Contains(c.secrets, a.Type) {
			clear(a.Value)
		}
	}
}
