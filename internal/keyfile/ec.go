package keyfile

import (
	"bytes"
	"encoding/asn1"
	"errors"
	"fmt"
	"strings"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/der"
	"github.com/warphsm/warphsm/mechanisms/eckey"
)

// kindOfCurve takes a curve's object identifier, or its numbers (SEC 1, C.2).
func kindOfCurve(params []byte) (*Kind, error) {
	params = eckey.Name(params)
	var names []string
	for _, kind := range curveKinds {
		if bytes.Equal(params, kind.Curve.Params) {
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
	point, err := k.Curve.ParsePoint(k.Curve.Decompress(eckey.Unhybrid(encoded)))
	if err != nil {
		return nil, errors.New("the public key is not a point of the curve " + k.Name)
	}
	return k.fromPoint(der.Uncompressed(point)), nil
}
