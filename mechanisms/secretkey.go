package mechanisms

import (
	"crypto/rand"

	"github.com/warphsm/warphsm/ck"
)

// CheckValueSize is the length of CKA_CHECK_VALUE.
const CheckValueSize = 3

// MaxSecretSize bounds a generic secret, in bytes, so that a few keys cannot fill the locked arena.
const MaxSecretSize = 16 << 10

// GenericSecrets are the key types that hold bytes of any length.
var GenericSecrets = []ck.KeyType{
	ck.KeyGenericSecret, ck.KeySHA1HMAC, ck.KeySHA224HMAC, ck.KeySHA256HMAC, ck.KeySHA384HMAC, ck.KeySHA512HMAC, ck.KeyHKDF,
	ck.KeySHA3_224HMAC, ck.KeySHA3_256HMAC, ck.KeySHA3_384HMAC, ck.KeySHA3_512HMAC,
}

// secretKeyAttributes include what a key exchange or encapsulation leaves on the key that it makes.
var secretKeyAttributes = []ck.Attribute{ck.ValueLen, ck.ExchangeMessage, ck.ExchangeConfirmation, ck.ExchangeExpected}

// SecretKeyType describes a key of least to most bytes, in steps.
func SecretKeyType(keyType ck.KeyType, least, most, step int) *KeyType {
	hasLength := func(size int) bool { return size >= least && size <= most && size%step == 0 }
	return &KeyType{
		Type:       keyType,
		Attributes: map[ck.Class][]ck.Attribute{ck.ClassSecretKey: secretKeyAttributes},
		Secrets:    []ck.Attribute{ck.Value},
		MinSize:    uint64(least),
		MaxSize:    uint64(most),
		HasLength:  hasLength,
		Complete: func(_ ck.Class, key *ck.Template) error {
			if err := key.Require(ck.Value); err != nil {
				return err
			}
			size := len(key.Bytes(ck.Value))
			if !hasLength(size) {
				return ck.AttributeValueInvalid.Errorf("a key of type %v cannot have %d bytes", keyType, size)
			}
			return key.Settle(ck.Ulong(ck.ValueLen, size))
		},
	}
}

// SecretKeyGen describes the mechanism that draws a secret key.
func SecretKeyGen(id ck.Mechanism, keyType ck.KeyType) *Mechanism {
	return &Mechanism{ID: id, Keys: []ck.KeyType{keyType}, Generate: func(value []byte) error {
		_, err := rand.Read(value)
		return err
	}}
}

// Secret makes the template that of a secret key, generic unless it says otherwise, and returns
// its CKA_VALUE for the caller to fill. The length is CKA_VALUE_LEN, or else the only one that the
// type allows, or else natural, unless that is 0.
func (key Draft) Secret(natural int) ([]byte, error) {
	keyType := ck.KeyGenericSecret
	if asked, ok := key.Ulong(ck.KeyTypeAttr); ok {
		keyType = ck.KeyType(asked)
	}
	if err := key.SettleKind(ck.ClassSecretKey, keyType); err != nil {
		return nil, err
	}
	kind, err := key.catalog.keyType(ck.ClassSecretKey, keyType)
	if err != nil {
		return nil, err
	}
	size, given := key.Ulong(ck.ValueLen)
	switch {
	case given:
	case kind.MinSize == kind.MaxSize:
		size = kind.MinSize
	case natural > 0:
		size = min(uint64(natural), kind.MaxSize)
	default:
		return nil, ck.TemplateIncomplete.Errorf("the template lacks %v", ck.ValueLen)
	}
	if size < kind.MinSize || size > kind.MaxSize {
		return nil, ck.AttributeValueInvalid.Errorf("a key of type %v cannot have %d bytes", keyType, size)
	}
	value := make([]byte, size)
	key.Set(ck.Value.Bytes(value))
	return value, nil
}
