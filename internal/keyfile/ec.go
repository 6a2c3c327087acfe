package keyfile

import (
	"bytes"
	"encoding/asn1"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/der"
	"github.com/warphsm/warphsm/mechanisms/eckey"
)

// kindOfCurve takes a curve's object identifier, or its numbers (SEC 1, C.2).
func kindOfCurve(params []byte) (*Kind, error) {
	var explicit explicitCurve
	_, notExplicit := asn1.Unmarshal(params, &explicit)
	var names []string
	for _, kind := range curveKinds {
		if bytes.Equal(params, kind.Curve.Params) || notExplicit == nil && explicit.is(kind) {
			return kind, nil
		}
		names = append(names, kind.Name)
	}
	var oid asn1.ObjectIdentifier
	curve := "a curve that the file spells out"
	if _, err := asn1.Unmarshal(params, &oid); err == nil {
		curve = "the curve " + oid.String()
	} else if len(params) == 0 {
		curve = "a curve that the file does not name"
	}
	return nil, fmt.Errorf("the key is on %s, which is not one of %s", curve, strings.Join(names, ", "))
}

type explicitCurve struct {
	Version int
	Field   struct {
		Type  asn1.ObjectIdentifier
		Prime *big.Int
	}
	Equation struct{ A, B []byte }
	Base     []byte
}

// is compares the equation and the base point. The order follows from those.
func (e *explicitCurve) is(kind *Kind) bool {
	p, a, b := kind.Curve.Equation()
	if e.Field.Prime.Cmp(p) != 0 || new(big.Int).SetBytes(e.Equation.A).Cmp(new(big.Int).Mod(a, p)) != 0 || new(big.Int).SetBytes(e.Equation.B).Cmp(b) != 0 {
		return false
	}
	base, _ := kind.fromScalar([]byte{1})
	return base.hasPoint(e.Base)
}

func (k *Key) hasPoint(encoded []byte) bool {
	other, err := k.Kind.fromEncodedPoint(encoded)
	return err == nil && bytes.Equal(Point(k.Public), Point(other.Public))
}

// parseECPrivateKey takes the curve from around the key if it is named there.
func parseECPrivateKey(encoded, params []byte) (*Key, error) {
	var parsed eckey.PrivateKey
	if _, err := asn1.Unmarshal(encoded, &parsed); err != nil {
		return nil, fmt.Errorf("the private key is damaged: %w", err)
	}
	defer clear(parsed.Value)
	if len(params) == 0 || bytes.Equal(params, asn1.NullBytes) {
		params = parsed.Curve.Bytes
	}
	kind, err := kindOfCurve(params)
	if err != nil {
		return nil, err
	}
	return kind.fromScalar(parsed.Value)
}

// fromScalar takes a private value with any number of leading zeros.
func (k *Kind) fromScalar(d []byte) (*Key, error) {
	d = k.Curve.Widen(d)
	point, err := k.Curve.PublicKey(d)
	if err != nil {
		return nil, fmt.Errorf("the private key is out of range for %s", k.Name)
	}
	return k.fromPoint(der.Uncompressed(point)).withPrivate(ck.Value.Bytes(d)), nil
}

func (k *Kind) fromEncodedPoint(encoded []byte) (*Key, error) {
	if len(encoded) == 1+2*k.Curve.Size && encoded[0]&^1 == 6 { // the hybrid form of X9.62
		encoded = slices.Concat([]byte{4}, encoded[1:])
	}
	point, err := k.Curve.ParsePoint(k.Curve.Decompress(encoded))
	if err != nil {
		return nil, errors.New("the public key is not a point of the curve " + k.Name)
	}
	return k.fromPoint(der.Uncompressed(point)), nil
}
