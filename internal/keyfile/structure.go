package keyfile

import (
	"encoding/asn1"
	"slices"
)

// The types of the fields that tell one structure from another.
const (
	integer     = asn1.TagInteger
	bitString   = asn1.TagBitString
	octetString = asn1.TagOctetString
	objectID    = asn1.TagOID
	sequence    = asn1.TagSequence
	set         = asn1.TagSet
	// tagged stands for every field that is not of a universal type.
	tagged = -1
)

func typeOf(value *node) int {
	if value.identifier>>6 != asn1.ClassUniversal {
		return tagged
	}
	return int(value.identifier &^ constructed)
}

// A structure is a SEQUENCE by the types of its fields, of which the last few may be optional.
type structure struct {
	fields   []int
	optional int
}

func fields(types ...int) structure { return structure{fields: types} }

func (s structure) perhaps(types ...int) structure {
	return structure{append(s.fields, types...), len(types)}
}

func (s structure) fits(value *node) bool {
	n := len(value.children)
	return typeOf(value) == sequence && n >= len(s.fields)-s.optional && n <= len(s.fields) &&
		slices.EqualFunc(value.children, s.fields[:n], func(field *node, want int) bool { return typeOf(field) == want })
}

var (
	privateKeyInfo           = fields(integer, sequence, octetString).perhaps(tagged, tagged) // RFC 5958
	encryptedPrivateKeyInfo  = fields(sequence, octetString)
	ecPrivateKey             = fields(integer, octetString).perhaps(tagged, tagged)          // RFC 5915
	rsaPrivateKey            = fields(slices.Repeat([]int{integer}, 9)...).perhaps(sequence) // RFC 8017
	dsaPrivateKey            = fields(slices.Repeat([]int{integer}, 6)...)
	rsaPublicKey             = fields(integer, integer)
	subjectPublicKeyInfo     = fields(sequence, bitString) // RFC 5280
	signed                   = fields(sequence, sequence, bitString)
	contentInfo              = fields(objectID, tagged)                            // RFC 2315
	certificationRequestInfo = fields(integer, sequence, sequence).perhaps(tagged) // RFC 2986
	encryptedData            = fields(integer, sequence)
	encryptedContentInfo     = fields(objectID, sequence, tagged)
	pfx                      = fields(integer, sequence).perhaps(sequence) // RFC 7292
	safeBag                  = fields(objectID, tagged).perhaps(set)
	sm2EnvelopedKey          = fields(sequence, sequence, bitString, bitString) // GB/T 35276
	cfcaKeyPair              = fields(integer, sequence, sequence)
	cfcaKey                  = fields(objectID, objectID, octetString)
	cfcaCertificate          = fields(objectID, octetString)
	certificateResponse      = fields(set).perhaps(tagged, tagged) // GM/T 0092
	sm9MasterKey             = fields(integer).perhaps(bitString)  // as gmsm and GmSSL write them
	sm9Points                = fields(bitString).perhaps(bitString)
)
