package eddsa

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509/pkix"
	"encoding/asn1"

	"github.com/cloudflare/circl/dh/x25519"
	"github.com/cloudflare/circl/dh/x448"
	"github.com/cloudflare/circl/sign/ed448"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/der"
)

// A Curve is an Edwards or a Montgomery curve.
type Curve struct {
	Name   string // as the command spells it
	Type   ck.KeyType
	OID    asn1.ObjectIdentifier
	Params []byte // CKA_EC_PARAMS
	Size   int    // of a private and of a public key, in bytes
	// printable is the other form of Params.
	printable []byte
	public    func(private []byte) []byte
}

// The curves.
var (
	Ed25519 = newCurve("ed25519", "edwards25519", ck.KeyECEdwards, 112, ed25519.SeedSize, func(seed []byte) []byte {
		return secondHalf(ed25519.NewKeyFromSeed(seed))
	})
	Ed448 = newCurve("ed448", "edwards448", ck.KeyECEdwards, 113, ed448.SeedSize, func(seed []byte) []byte {
		return secondHalf(ed448.NewKeyFromSeed(seed))
	})
	X25519 = newCurve("x25519", "curve25519", ck.KeyECMontgomery, 110, x25519.Size, func(private []byte) []byte {
		var public x25519.Key
		x25519.KeyGen(&public, (*x25519.Key)(private))
		return public[:]
	})
	X448 = newCurve("x448", "curve448", ck.KeyECMontgomery, 111, x448.Size, func(private []byte) []byte {
		var public x448.Key
		x448.KeyGen(&public, (*x448.Key)(private))
		return public[:]
	})

	Curves = []*Curve{Ed25519, Ed448, X25519, X448}
)

func newCurve(name, printable string, keyType ck.KeyType, arc, size int, public func([]byte) []byte) *Curve {
	oid := asn1.ObjectIdentifier{1, 3, 101, arc}
	return &Curve{name, keyType, oid, der.Of(oid), size, der.Of(printable), public}
}

func secondHalf(pair []byte) []byte {
	defer clear(pair)
	return bytes.Clone(pair[len(pair)/2:])
}

func (c *Curve) algorithm() pkix.AlgorithmIdentifier {
	return pkix.AlgorithmIdentifier{Algorithm: c.OID}
}

// Named returns the curve that CKA_EC_PARAMS names, by its object identifier or by a printable string.
func Named(params []byte) (*Curve, error) {
	for _, c := range Curves {
		if bytes.Equal(params, c.Params) || bytes.Equal(params, c.printable) {
			return c, nil
		}
	}
	return nil, ck.CurveNotSupported.Errorf("%v does not name Ed25519, Ed448, X25519 or X448", ck.ECParams)
}
