// Package pqkey describes what the keys of ML-DSA and ML-KEM have in common: a parameter set, a seed
// from which the private key is expanded, their forms in PKCS#8, and their way to a card.
package pqkey

import (
	"bytes"
	"crypto/rand"
	"crypto/subtle"
	"crypto/x509/pkix"
	"encoding/asn1"
	"unsafe"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/der"
	"github.com/warphsm/warphsm/mechanisms"
)

// A Family is one key type with its parameter sets, from the smallest.
type Family struct {
	Type     ck.KeyType
	SeedSize int
	Sets     []*Set
}

// A Set is a parameter set. Its functions get input of the right length.
type Set struct {
	// Number is CKA_PARAMETER_SET.
	Number uint64
	Name   string // such as "ml-dsa-65"
	OID    asn1.ObjectIdentifier
	// ResultSize is that of a signature or a ciphertext.
	PublicSize, PrivateSize, ResultSize int
	// Scratch is the size of a parsed private key, and MatrixSize that of a key's table on a card.
	Scratch, MatrixSize int

	Expand func(seed []byte) (private, public []byte)
	// PublicOf returns nil unless the parts of the private key belong together.
	PublicOf func(private []byte) []byte
	// ParsePublic and ParsePrivate return Key.Parsed, which embeds an Encoded.
	ParsePublic  func(public []byte) (any, error)
	ParsePrivate func(private, scratch []byte) (any, error)
}

// SizeOf is the Scratch of a parsed key of type T.
func SizeOf[T any]() int { return int(unsafe.Sizeof(*new(T))) }

// Lock moves a parsed key that holds no pointer from the heap into its Scratch.
func Lock[T any](key *T, scratch []byte) *T {
	heap := unsafe.Slice((*byte)(unsafe.Pointer(key)), SizeOf[T]())
	copy(scratch[:len(heap)], heap)
	clear(heap)
	return (*T)(unsafe.Pointer(&scratch[0]))
}

// KeyType describes the family's keys.
func (f *Family) KeyType() *mechanisms.KeyType {
	return &mechanisms.KeyType{
		Type: f.Type,
		Attributes: map[ck.Class][]ck.Attribute{
			ck.ClassPublicKey: {ck.ParameterSet, ck.Value}, ck.ClassPrivateKey: {ck.ParameterSet},
		},
		Secrets: []ck.Attribute{ck.Value, ck.Seed},
		MinSize: uint64(f.Sets[0].PublicSize), MaxSize: uint64(f.Sets[len(f.Sets)-1].PublicSize),
		Complete: f.complete, Scratch: f.scratch, Prepare: f.prepare, Marshal: f.marshal, Unmarshal: f.unmarshal,
	}
}

// Generation describes the mechanism that makes a pair.
func (f *Family) Generation(id ck.Mechanism) *mechanisms.Mechanism {
	return &mechanisms.Mechanism{ID: id, Keys: []ck.KeyType{f.Type}, GeneratePair: f.generate, Completes: true}
}

func (f *Family) setOf(key ck.Template) (*Set, error) {
	if _, err := key.Need(ck.ParameterSet); err != nil {
		return nil, err
	}
	number, ok := key.Ulong(ck.ParameterSet)
	if !ok {
		return nil, ck.AttributeValueInvalid.Errorf("%v is not a CK_ULONG", ck.ParameterSet)
	}
	for _, set := range f.Sets {
		if set.Number == number {
			return set, nil
		}
	}
	return nil, ck.ParameterSetNotSupported.Errorf("%v has no parameter set %d", f.Type, number)
}

func (s *Set) algorithm() pkix.AlgorithmIdentifier { return pkix.AlgorithmIdentifier{Algorithm: s.OID} }

func (f *Family) generate(public, private *ck.Template) error {
	set, err := f.setOf(*public)
	if err != nil {
		return err
	}
	seed := make([]byte, f.SeedSize)
	_, _ = rand.Read(seed) // it cannot fail
	secret, open := set.Expand(seed)
	info := der.PublicKeyInfo(set.algorithm(), open)
	private.Set(ck.Seed.Bytes(seed), ck.Value.Bytes(secret), info)
	public.Set(ck.Value.Bytes(open), info)
	return private.Settle(ck.Ulong(ck.ParameterSet, set.Number))
}

func (f *Family) complete(class ck.Class, key *ck.Template) error {
	set, err := f.setOf(*key)
	if err != nil {
		return err
	}
	var public []byte
	if class == ck.ClassPrivateKey {
		public, err = f.completePrivate(set, key)
	} else if public, err = sized(*key, ck.Value, set.PublicSize); err == nil {
		if _, err = set.ParsePublic(public); err != nil {
			return ck.AttributeValueInvalid.Errorf("%v is not a public key: %w", ck.Value, err)
		}
	}
	if err == nil {
		key.Set(der.PublicKeyInfo(set.algorithm(), public))
	}
	return err
}

// completePrivate takes the seed, the expanded key or both, and returns the public key.
func (f *Family) completePrivate(set *Set, key *ck.Template) ([]byte, error) {
	if len(key.Bytes(ck.Seed)) == 0 {
		private, err := sized(*key, ck.Value, set.PrivateSize)
		if err != nil {
			return nil, err
		}
		if public := set.PublicOf(private); public != nil {
			return public, nil
		}
		return nil, ck.AttributeValueInvalid.Errorf("the parts of the private key do not belong together")
	}
	seed, err := sized(*key, ck.Seed, f.SeedSize)
	if err != nil {
		return nil, err
	}
	private, public := set.Expand(seed)
	defer clear(private)
	if given := key.Bytes(ck.Value); len(given) == 0 {
		key.Set(ck.Value.Bytes(bytes.Clone(private)))
	} else if subtle.ConstantTimeCompare(given, private) != 1 {
		return nil, ck.AttributeValueInvalid.Errorf("%v does not follow from %v", ck.Value, ck.Seed)
	}
	return public, nil
}

func sized(key ck.Template, attribute ck.Attribute, size int) ([]byte, error) {
	values, err := key.Need(attribute)
	if err != nil {
		return nil, err
	}
	if len(values[0]) != size {
		return nil, ck.AttributeValueInvalid.Errorf("%v has %d bytes, and for this parameter set must have %d", attribute, len(values[0]), size)
	}
	return values[0], nil
}

func (f *Family) scratch(key ck.Template) int {
	if set, err := f.setOf(key); err == nil {
		return set.Scratch
	}
	return 0 // prepare says why
}

func (f *Family) prepare(key *mechanisms.Key) error {
	set, err := f.setOf(key.Attributes())
	if err != nil {
		return err
	}
	if key.Class == ck.ClassPrivateKey {
		key.Parsed, err = set.ParsePrivate(key.Value, key.Scratch)
	} else {
		key.Parsed, err = set.ParsePublic(key.Value)
	}
	return err
}
