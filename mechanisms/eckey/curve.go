package eckey

import (
	"bytes"
	"encoding/asn1"
	"errors"
	"math/big"
	"slices"
	"strings"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/der"
	"github.com/warphsm/warphsm/mechanisms/ecbatch"
	"github.com/warphsm/warphsm/mechanisms/weierstrass"
)

// A Curve is a named Weierstrass curve. Its points are x‖y with no 04.
type Curve struct {
	Name string // as the command and the batches spell it
	Type ck.KeyType
	// Messages is the mechanism whose hash goes with the curve.
	Messages ck.Mechanism
	Params   []byte // CKA_EC_PARAMS
	Size     int    // of a scalar and of a coordinate, in bytes
	// Own is nil on a curve that has its numbers and portable arithmetic instead.
	Own        *ecbatch.Curve
	firstBatch uint32
	numbers    *weierstrass.Numbers
	portable   func() weierstrass.Curve
	// These come before x‖y in CKA_EC_POINT and in CKA_PUBLIC_KEY_INFO.
	pointPrefix, infoPrefix []byte
}

// identified encodes a point once. All of a curve's encode alike up to their coordinates.
func (c *Curve) identified(size int, oid asn1.ObjectIdentifier) *Curve {
	c.Size, c.Params = size, der.Of(oid)
	point := der.Uncompressed(make([]byte, 2*size))
	prefix := func(encoded []byte) []byte { return encoded[:len(encoded)-2*size] }
	c.pointPrefix, c.infoPrefix = prefix(der.Of(point)), prefix(der.PublicKeyInfo(c.algorithm(), point).Value)
	return c
}

// Generate returns the mechanism that makes a pair.
func (c *Curve) Generate() ck.Mechanism {
	if c.Type == ck.KeySM2 {
		return ck.SM2KeyPairGen
	}
	return ck.ECKeyPairGen
}

// Digests returns the mechanism that signs a digest.
func (c *Curve) Digests() ck.Mechanism {
	if c.Type == ck.KeySM2 {
		return ck.SM2
	}
	return ck.ECDSA
}

// Named returns the curve that CKA_EC_PARAMS names.
func Named(params []byte) (*Curve, error) {
	if i := slices.IndexFunc(Curves, func(c *Curve) bool { return bytes.Equal(params, c.Params) }); i >= 0 {
		return Curves[i], nil
	}
	var names []string
	for _, c := range Curves {
		names = append(names, c.Name)
	}
	return nil, ck.CurveNotSupported.Errorf("the curve is not supported; these are, by their object identifiers: %s", strings.Join(names, ", "))
}

var errPointFormat = errors.New("the point is not 04‖x‖y or a compressed point of the curve, bare or in a DER OCTET STRING")

// curveIn returns the curve of a template of type CKK_EC or CKK_SM2, and names it there.
func curveIn(key *ck.Template) (*Curve, error) {
	nameCurve(key)
	if _, keyType := key.Kind(); keyType == ck.KeySM2 {
		return SM2, key.Settle(ck.ECParams.Bytes(SM2.Params))
	}
	values, err := key.Need(ck.ECParams)
	if err != nil {
		return nil, err
	}
	if bytes.Equal(values[0], SM2.Params) {
		return nil, ck.TemplateInconsistent.Errorf("a key on the SM2 curve has the type %v", ck.KeySM2)
	}
	return Named(values[0])
}

// generate returns a new key pair.
func (c *Curve) generate() (d, public []byte, err error) {
	if c.Own != nil {
		d, public = make([]byte, c.Size), make([]byte, 2*c.Size)
		c.Own.GenerateKey(d, public)
		return d, public, nil
	}
	d = c.portable().NewPrivate()
	public, err = c.PublicKey(d)
	return d, public, err
}

// Widen returns a copy of a private value at the curve's size, if it fits. Clients drop leading zeros,
// or add one for a sign.
func (c *Curve) Widen(d []byte) []byte {
	d = bytes.TrimLeft(d, "\x00")
	return slices.Concat(make([]byte, max(0, c.Size-len(d))), d)
}

// PublicKey checks a private value and returns its point.
func (c *Curve) PublicKey(d []byte) ([]byte, error) {
	if c.Own != nil {
		public := make([]byte, 2*c.Size)
		return public, c.Own.PublicKey(public, d)
	}
	return c.portable().PublicKey(d)
}

// UnwrapPoint returns x‖y from 04‖x‖y or a compressed point, which may lie in a DER OCTET STRING, or nil.
func (c *Curve) UnwrapPoint(encoded []byte) []byte {
	if compressed := der.Octets(encoded, 1+c.Size); compressed != nil {
		encoded = c.Decompress(compressed)
	}
	if encoded = der.Octets(encoded, 1+2*c.Size); encoded == nil || encoded[0] != 4 {
		return nil
	}
	return encoded[1:]
}

// ParsePoint is UnwrapPoint with a check of the curve equation.
func (c *Curve) ParsePoint(encoded []byte) (point []byte, err error) {
	switch point = c.UnwrapPoint(encoded); {
	case point == nil:
		err = errPointFormat
	case c.Own != nil:
		err = c.Own.CheckPoint(point)
	default:
		err = c.portable().CheckPoint(point)
	}
	return point, err
}

// Decompress returns 04‖x‖y for a point that files hold as 02‖x or 03‖x, and any other input as it is.
// It does not check the point.
func (c *Curve) Decompress(encoded []byte) []byte {
	if len(encoded) != 1+c.Size || encoded[0]&^1 != 2 {
		return encoded
	}
	p, a, b := c.Equation()
	x := new(big.Int).SetBytes(encoded[1:])
	y := new(big.Int).Mul(x, x)
	if y.ModSqrt(y.Add(y, a).Mul(y, x).Add(y, b).Mod(y, p), p) == nil {
		return encoded
	}
	if y.Bit(0) != uint(encoded[0]&1) {
		y.Sub(p, y)
	}
	return der.Uncompressed(slices.Concat(encoded[1:], y.FillBytes(make([]byte, c.Size))))
}

// Equation returns the numbers in y² = x³ + ax + b mod p. The caller must not change them.
func (c *Curve) Equation() (p, a, b *big.Int) {
	if c.Own == nil {
		return c.numbers.P, c.numbers.A, c.numbers.B
	}
	numbers := c.Own.Parameters()
	a, b = new(big.Int).SetBytes(numbers[:c.Size]), new(big.Int).SetBytes(numbers[c.Size:][:c.Size])
	return new(big.Int).SetBytes(c.Own.Prime()), a, b
}
