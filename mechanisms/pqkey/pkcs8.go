package pqkey

import (
	"bytes"
	"encoding/asn1"
	"slices"

	"golang.org/x/crypto/cryptobyte"
	tags "golang.org/x/crypto/cryptobyte/asn1"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/der"
	"github.com/warphsm/warphsm/mechanisms"
)

// In PKCS#8 the key is a CHOICE of the seed under the tag [0], the expanded key, and a SEQUENCE of both.

// marshal gives the seed if the key has it.
func (f *Family) marshal(key *mechanisms.Key) ([]byte, error) {
	set, err := f.setOf(key.Attributes())
	if err != nil {
		return nil, err
	}
	if seed := key.Attribute(ck.Seed); len(seed) > 0 {
		return der.MarshalPKCS8(set.algorithm(), asn1.RawValue{Class: asn1.ClassContextSpecific, Bytes: seed}), nil
	}
	return der.MarshalPKCS8(set.algorithm(), key.Value), nil
}

// unmarshal ignores what follows the structure, where AES key wrap leaves zeros.
func (f *Family) unmarshal(encoded []byte, key *ck.Template) error {
	var info, algorithm, inner cryptobyte.String
	var oid asn1.ObjectIdentifier
	if !(*cryptobyte.String)(&encoded).ReadASN1(&info, tags.SEQUENCE) || !info.SkipASN1(tags.INTEGER) ||
		!info.ReadASN1(&algorithm, tags.SEQUENCE) || !algorithm.ReadASN1ObjectIdentifier(&oid) || !info.ReadASN1(&inner, tags.OCTET_STRING) {
		return ck.WrappedKeyInvalid.Errorf("the wrapped key is not PKCS#8")
	}
	i := slices.IndexFunc(f.Sets, func(set *Set) bool { return set.OID.Equal(oid) })
	if i < 0 {
		return ck.TemplateInconsistent.Errorf("the wrapped key is not of the template's type")
	}
	seed, private, ok := f.split(f.Sets[i], inner)
	if !ok {
		return ck.WrappedKeyInvalid.Errorf("the private key inside the PKCS#8 is malformed")
	}
	for _, part := range []ck.Attr{ck.Seed.Bytes(seed), ck.Value.Bytes(private)} {
		if part.Value != nil {
			key.Set(part.Type.Bytes(bytes.Clone(part.Value)))
		}
	}
	return key.Settle(ck.Ulong(ck.ParameterSet, f.Sets[i].Number))
}

// split also reads the forms from before the standard, as OpenSSL does: a bare seed, a bare expanded key, and
// liboqs's expanded key with the public one behind it.
func (f *Family) split(set *Set, inner cryptobyte.String) (seed, private []byte, ok bool) {
	var tag tags.Tag
	var chosen cryptobyte.String
	switch {
	case len(inner) == f.SeedSize:
		return inner, nil, true
	case len(inner) == set.PrivateSize:
		return nil, inner, true
	case !inner.ReadAnyASN1(&chosen, &tag) || !inner.Empty():
		return nil, nil, false
	case tag == tags.Tag(0).ContextSpecific():
		return chosen, nil, len(chosen) == f.SeedSize
	case tag == tags.OCTET_STRING && len(chosen) == set.PrivateSize+set.PublicSize:
		private = chosen[:set.PrivateSize]
		return nil, private, bytes.Equal(set.PublicOf(private), chosen[set.PrivateSize:])
	case tag == tags.OCTET_STRING:
		return nil, chosen, len(chosen) == set.PrivateSize
	}
	ok = tag == tags.SEQUENCE && chosen.ReadASN1Bytes(&seed, tags.OCTET_STRING) && chosen.ReadASN1Bytes(&private, tags.OCTET_STRING)
	return seed, private, ok && chosen.Empty() && len(seed) == f.SeedSize && len(private) == set.PrivateSize
}
