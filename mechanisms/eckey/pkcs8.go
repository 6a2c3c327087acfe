package eckey

import (
	"crypto/x509/pkix"
	"encoding/asn1"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/der"
)

// OID is id-ecPublicKey, which names the algorithm of keys on all these curves.
var OID = asn1.ObjectIdentifier{1, 2, 840, 10045, 2, 1}

func (c *Curve) algorithm() pkix.AlgorithmIdentifier {
	return pkix.AlgorithmIdentifier{Algorithm: OID, Parameters: asn1.RawValue{FullBytes: c.Params}}
}

// PrivateKey is the structure of RFC 5915.
type PrivateKey struct {
	Version int
	Value   []byte
	Curve   asn1.RawValue  `asn1:"optional,explicit,tag:0"`
	Public  asn1.BitString `asn1:"optional,explicit,tag:1"`
}

// MarshalPKCS8 encodes a private value with its point.
func (c *Curve) MarshalPKCS8(d, point []byte) []byte {
	return der.MarshalPKCS8(c.algorithm(), PrivateKey{Version: 1, Value: d, Public: der.Bits(der.Uncompressed(point))})
}

func unmarshal(encoded []byte, key *ck.Template) error {
	var inner PrivateKey
	params, err := der.ParsePKCS8(encoded, OID, &inner)
	key.Set(ck.Value.Bytes(inner.Value))
	if err != nil {
		return err
	}
	nameCurve(key)
	return key.Settle(ck.ECParams.Bytes(Name(params)))
}
