package keyfile

import (
	"cmp"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/warphsm/warphsm/internal/der"
	"github.com/warphsm/warphsm/mechanisms/sm2/scheme"
)

// This file has the forms in which a key management centre delivers an SM2 encryption key.

var errEnveloped = errors.New("this is an enveloped key; name the token's SM2 key that opens it with --unwrap-with")

func (r *reader) readEnvelope(encoded []byte) error {
	envelope, err := scheme.ParseEnvelope(encoded)
	if err != nil {
		return err
	}
	key, err := SM2.fromEncodedPoint(der.Uncompressed(envelope.Public))
	if err != nil {
		return fmt.Errorf("the enveloped key is damaged: %w", err)
	}
	key.Wrapped, key.Enveloped = envelope.DER(), true
	return r.add(key.withPrivate(), nil)
}

// skfEnvelope is the ENVELOPEDKEYBLOB of GM/T 0016, as a little-endian machine has it.
type skfEnvelope struct {
	Version, Cipher, Bits uint32
	Private               [64]byte
	PublicBits            uint32
	Public, C1            skfPoint
	C3                    [32]byte
	Length                uint32
	C2                    [16]byte
}

// An skfPoint has each coordinate at the end of 64 bytes.
type skfPoint [2]struct{ Zeros, Number [32]byte }

func newSKFPoint(point []byte) skfPoint {
	return skfPoint{{Number: [32]byte(point)}, {Number: [32]byte(point[32:])}}
}

func (p skfPoint) bare() []byte { return slices.Concat(p[0].Number[:], p[1].Number[:]) }

// sgdSM4ECB is the cipher's number in GM/T 0006.
const sgdSM4ECB = 0x401

// MarshalSKF converts the output of CKM_SM2_ENVELOPE for SKF_ImportECCKeyPair.
func MarshalSKF(encoded []byte) ([]byte, error) {
	e, err := scheme.ParseEnvelope(encoded)
	if err != nil {
		return nil, err
	}
	blob := skfEnvelope{
		Version: 1, Cipher: sgdSM4ECB, Bits: 256, PublicBits: 256, Public: newSKFPoint(e.Public),
		C1: newSKFPoint(e.CipherKey.C1), C3: [32]byte(e.CipherKey.C3), Length: 16, C2: [16]byte(e.CipherKey.C2),
	}
	copy(blob.Private[32:], e.Private)
	return binary.Append(nil, binary.LittleEndian, &blob)
}

// parseSKF returns nil for a file of another kind. Vendors leave a structure's spare room behind it.
func parseSKF(data []byte) *skfEnvelope {
	blob := new(skfEnvelope)
	if _, err := binary.Decode(data, binary.LittleEndian, blob); err != nil || blob.Version != 1 || blob.Bits != 256 {
		return nil
	}
	return blob
}

func (r *reader) readSKF(blob *skfEnvelope) error {
	if blob.Cipher != sgdSM4ECB || int(blob.Length) != len(blob.C2) {
		return fmt.Errorf("the SKF envelope uses the cipher %#x with a key of %d bytes, and only SM4-ECB is supported", blob.Cipher, blob.Length)
	}
	envelope := scheme.Envelope{CipherKey: scheme.Ciphertext{C1: blob.C1.bare(), C3: blob.C3[:], C2: blob.C2[:]}, Public: blob.Public.bare(), Private: blob.Private[:]}
	return r.readEnvelope(envelope.DER())
}

// readResponse takes the answer of GM/T 0092 to a certificate request: the signing certificates, and
// perhaps an enveloped encryption key with its certificates.
func (r *reader) readResponse(response *node) error {
	envelope := response.field(0)
	if err := r.readCertificates(response.children[0]); err != nil || envelope == nil {
		return cmp.Or(err, r.readCertificates(response.field(1)))
	}
	r.Signing, r.Certificates = r.Certificates, nil
	if len(envelope.children) == 1 { // tagged explicitly, as gmsm does
		envelope = envelope.children[0]
	}
	if err := r.readEnvelope(slices.Concat([]byte{constructed | sequence}, envelope.der()[1:])); err != nil {
		return err
	}
	return r.readCertificates(response.field(1))
}

// MarshalResponse returns that answer, in gmsm's tagging.
func MarshalResponse(signing []*Certificate, envelope, encryption []byte) []byte {
	var chain []byte
	for _, certificate := range signing {
		chain = append(chain, certificate.Raw...)
	}
	return der.Of([]asn1.RawValue{
		{Tag: asn1.TagSet, IsCompound: true, Bytes: chain},
		{Class: asn1.ClassContextSpecific, Tag: 0, IsCompound: true, Bytes: envelope},
		{Class: asn1.ClassContextSpecific, Tag: 1, IsCompound: true, Bytes: encryption},
	})
}
