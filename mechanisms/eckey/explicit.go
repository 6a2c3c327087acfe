package eckey

import (
	"bytes"
	"encoding/asn1"
	"math/big"

	"github.com/warphsm/warphsm/ck"
)

// explicitCurve is the start of a curve's numbers (SEC 1, C.2). The order follows from those.
type explicitCurve struct {
	Version int
	Field   struct {
		Type  asn1.ObjectIdentifier
		Prime *big.Int
	}
	Equation struct{ A, B []byte }
	Base     []byte
}

// Name returns the object identifier of a curve whose numbers are spelled out, and any other input as it is.
func Name(params []byte) []byte {
	if !bytes.HasPrefix(params, []byte{0x30}) {
		return params
	}
	var explicit explicitCurve
	if _, err := asn1.Unmarshal(params, &explicit); err == nil {
		for _, c := range Curves {
			if explicit.is(c) {
				return c.Params
			}
		}
	}
	return params
}

func (e *explicitCurve) is(c *Curve) bool {
	p, a, b := c.Equation()
	if e.Field.Prime.Cmp(p) != 0 || new(big.Int).SetBytes(e.Equation.A).Cmp(new(big.Int).Mod(a, p)) != 0 || new(big.Int).SetBytes(e.Equation.B).Cmp(b) != 0 {
		return false
	}
	base, _ := c.PublicKey(c.Widen([]byte{1}))
	return bytes.Equal(base, c.UnwrapPoint(Unhybrid(e.Base)))
}

// Unhybrid returns a point in the hybrid form of X9.62 as an uncompressed one, and any other as it is.
func Unhybrid(point []byte) []byte {
	if len(point) > 0 && point[0]&^1 == 6 {
		return append([]byte{4}, point[1:]...)
	}
	return point
}

// nameCurve applies Name to a template.
func nameCurve(key *ck.Template) {
	if params, given := key.Get(ck.ECParams); given {
		key.Set(ck.ECParams.Bytes(Name(params)))
	}
}
