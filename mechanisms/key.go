package mechanisms

import (
	"slices"
	"sync/atomic"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/gpu"
)

// A Key is an unsealed key as the mechanisms see it. Its secrets lie in memory that the token
// lends from its locked arena. Any number of goroutines may use it between NewKey and Release.
type Key struct {
	// ID names this unsealing of the key in caches and on the GPU. A process never reuses one.
	ID    uint64
	Class ck.Class
	Type  ck.KeyType
	// Value is CKA_VALUE, which is in locked memory unless the key is public.
	Value []byte
	// Scratch is locked memory, aligned as the memory of NewKey was, for secrets derived from the key.
	// The key type's Prepare fills it, and it does not change afterwards.
	Scratch []byte
	// Parsed is whatever else Prepare worked out. It lives on the Go heap.
	Parsed any

	kind       *KeyType
	attributes ck.Template
	memory     []byte
}

var lastKeyID atomic.Uint64

// KeyMemory returns the bytes of locked memory that NewKey needs: none for a public key.
func (c *Catalog) KeyMemory(attributes ck.Template) (size int) {
	class, kind, err := c.keyTypeIn(attributes)
	if err != nil {
		return 0 // NewKey says why
	}
	for _, secret := range kind.secrets(class) {
		size += len(attributes.Bytes(secret))
	}
	return size + kind.scratchSize(class, attributes)
}

func (kind *KeyType) scratchSize(class ck.Class, key ck.Template) int {
	if kind.Scratch == nil || !class.HasSecret() {
		return 0
	}
	return kind.Scratch(key)
}

// NewKey makes a key from attributes that CompleteKey has accepted. It copies the secret ones
// into memory, which must have KeyMemory bytes, so the caller can wipe its own copy. It keeps the
// other values, which must not change.
func (c *Catalog) NewKey(attributes ck.Template, memory []byte) (*Key, error) {
	class, kind, err := c.keyTypeIn(attributes)
	if err != nil {
		return nil, err
	}
	key := &Key{ID: lastKeyID.Add(1), Class: class, Type: kind.Type, kind: kind, attributes: slices.Clone(attributes), memory: memory}
	size := kind.scratchSize(class, attributes)
	key.Scratch, memory = memory[:size:size], memory[size:]
	for i, a := range attributes {
		if slices.Contains(kind.secrets(class), a.Type) {
			n := copy(memory[:len(a.Value)], a.Value)
			key.attributes[i].Value, memory = memory[:n:n], memory[n:]
		}
	}
	key.Value = key.Attribute(ck.Value)
	if kind.Prepare != nil {
		if err := kind.Prepare(key); err != nil {
			key.Release()
			return nil, err
		}
	}
	return key, nil
}

// Attribute returns the value that an attribute had when the key was unsealed, or nil.
func (k *Key) Attribute(attribute ck.Attribute) []byte {
	return k.attributes.Bytes(attribute)
}

// Attributes returns all of them, the secret ones too. The caller must not change them.
func (k *Key) Attributes() ck.Template { return k.attributes }

// Release wipes the key, here and wherever a mechanism sent it. No operation may be using it.
func (k *Key) Release() {
	gpu.Forget(k.ID)
	clear(k.memory)
	k.Parsed = nil
}

// suits checks that the key is of one of the types, and is a secret key or the given half of a pair.
func (k *Key) suits(use Use, half ck.Class, types []ck.KeyType) error {
	if !slices.Contains(types, k.Type) {
		return uses[use].wrongKey.Errorf("the key is of type %v, and the mechanism takes %v", k.Type, types)
	}
	if k.Class != ck.ClassSecretKey && k.Class != half {
		return uses[use].wrongKey.Errorf("a %v cannot %v", k.Class, use)
	}
	return nil
}
