package sigfile

import (
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509/pkix"
	"encoding/asn1"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/der"
	"github.com/warphsm/warphsm/internal/keyfile"
)

// A Scheme is how one kind of key signs.
type Scheme struct {
	// Mechanism takes a message, and DigestMechanism a digest. Both give a raw signature.
	Mechanism, DigestMechanism ck.Mechanism
	Layout                     Layout
	Param                      []byte
	// Messages and Digests are how the names of the batch operations begin, where there are any.
	Messages, Digests string
	// DigestSize is set with Digests. Each digest goes behind DigestPrefix, if there is one.
	DigestSize   int
	DigestPrefix []byte
	// oid is set where X.509 names the scheme as it does the key.
	oid asn1.ObjectIdentifier
	// macKey is set for a MAC.
	macKey *keyfile.Kind
}

// SchemeOf returns nil for a kind that does not sign.
func SchemeOf(kind *keyfile.Kind) *Scheme {
	switch c := kind.Curve; {
	case c != nil:
		digests, messages := c.BatchNames()
		return &Scheme{Mechanism: c.Messages, DigestMechanism: c.Digests(), Layout: pairLayout(c.Size), Messages: messages, Digests: digests, DigestSize: c.Size}
	case kind == keyfile.Ed25519:
		return &Scheme{Mechanism: ck.EdDSA, Layout: Layout{Size: ed25519.SignatureSize}, Messages: kind.Name, oid: kind.OID}
	case kind.Type == ck.KeyECEdwards:
		return &Scheme{Mechanism: ck.EdDSA, oid: kind.OID}
	case kind.Type == ck.KeyMLDSA:
		return &Scheme{Mechanism: ck.MLDSA, Layout: Layout{Size: kind.Set.ResultSize}, Messages: kind.Name, oid: kind.OID}
	case kind == keyfile.RSA:
		return &Scheme{Mechanism: ck.SHA256RSAPKCS}
	case kind == keyfile.RSAPSS:
		return &Scheme{Mechanism: ck.SHA256RSAPKCSPSS, Param: ck.Flatten(&ck.PSSParams{Hash: ck.SHA256, MGF: ck.MGF1SHA256, SaltLen: sha256.Size})}
	case kind.Master() == keyfile.SM9Sign:
		return &Scheme{Mechanism: ck.SM9Sign, Layout: sm9Layout, Messages: "sm9"}
	}
	return nil
}

// ForLists completes an RSA scheme for a key's signatures of size bytes, and the batch operations
// whose names begin so.
func (s Scheme) ForLists(batches string, size int) *Scheme {
	s.Layout = Layout{Size: size}
	if s.Mechanism == ck.SHA256RSAPKCSPSS {
		s.Messages = batches + "-sha256-pss"
		return &s
	}
	info := der.Of(struct {
		Algorithm pkix.AlgorithmIdentifier
		Digest    []byte
	}{sha256Identifier, make([]byte, sha256.Size)})
	s.Messages, s.Digests, s.DigestMechanism = batches+"-sha256", batches, ck.RSAPKCS
	s.DigestSize, s.DigestPrefix = sha256.Size, info[:len(info)-sha256.Size]
	return &s
}

var sha256Identifier = pkix.AlgorithmIdentifier{Algorithm: asn1.ObjectIdentifier{2, 16, 840, 1, 101, 3, 4, 2, 1}, Parameters: asn1.NullRawValue}

var identifiers = map[ck.Mechanism]pkix.AlgorithmIdentifier{
	ck.SM2SM3:           {Algorithm: asn1.ObjectIdentifier{1, 2, 156, 10197, 1, 501}},
	ck.ECDSASHA224:      {Algorithm: asn1.ObjectIdentifier{1, 2, 840, 10045, 4, 3, 1}},
	ck.ECDSASHA256:      {Algorithm: asn1.ObjectIdentifier{1, 2, 840, 10045, 4, 3, 2}},
	ck.ECDSASHA384:      {Algorithm: asn1.ObjectIdentifier{1, 2, 840, 10045, 4, 3, 3}},
	ck.ECDSASHA512:      {Algorithm: asn1.ObjectIdentifier{1, 2, 840, 10045, 4, 3, 4}},
	ck.SHA256RSAPKCS:    {Algorithm: asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 11}, Parameters: asn1.NullRawValue},
	ck.SHA256RSAPKCSPSS: {Algorithm: asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 10}, Parameters: pssParameters()},
}

// pssParameters is the RSASSA-PSS-params of RFC 4055, for SHA-256.
func pssParameters() asn1.RawValue {
	mask := pkix.AlgorithmIdentifier{Algorithm: asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 8}, Parameters: asn1.RawValue{FullBytes: der.Of(sha256Identifier)}}
	return asn1.RawValue{FullBytes: der.Of(struct {
		Hash pkix.AlgorithmIdentifier `asn1:"explicit,tag:0"`
		Mask pkix.AlgorithmIdentifier `asn1:"explicit,tag:1"`
		Salt int                      `asn1:"explicit,tag:2"`
	}{sha256Identifier, mask, sha256.Size})}
}

// Identifier names the scheme in X.509, if it has a name there. The scheme may be nil.
func (s *Scheme) Identifier() (id pkix.AlgorithmIdentifier, ok bool) {
	if s != nil && s.oid != nil {
		return pkix.AlgorithmIdentifier{Algorithm: s.oid}, true
	} else if s != nil {
		id, ok = identifiers[s.Mechanism]
	}
	return id, ok
}
