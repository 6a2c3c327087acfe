package eckey

import (
	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

// Raw signs as r‖s, by the scheme that belongs to the key's curve.
type Raw struct{}

var errEmptyDigest = ck.DataLenRange.Errorf("the digest is empty")

func (Raw) Size(key *mechanisms.Key) int { return 2 * Of(key).Curve.Size }

func (Raw) Sign(key *mechanisms.Key, out, digest []byte) (int, error) {
	if len(digest) == 0 {
		return 0, errEmptyDigest
	}
	k := Of(key)
	if k.Curve.Own != nil {
		k.Curve.Own.Quick(out, secretOf(key), digest)
	} else {
		k.Curve.portable().Sign(out, key.Value, digest)
	}
	return len(out), nil
}

func (Raw) Verify(key *mechanisms.Key, digest, signature []byte) error {
	if len(digest) == 0 {
		return errEmptyDigest
	}
	k := Of(key)
	if err := mechanisms.CheckSignatureSize(signature, 2*k.Curve.Size); err != nil {
		return err
	}
	if k.Curve.Own != nil {
		return mechanisms.Verdict(k.Curve.Own.Curve.Verify(k.Public, digest, signature))
	}
	return mechanisms.Verdict(k.Curve.portable().Verify(k.Public, digest, signature))
}

// Agree returns the x of d times the peer's point.
func (k *Key) Agree(d, peer []byte) ([]byte, error) {
	point := k.Curve.UnwrapPoint(peer)
	if point == nil {
		return nil, errPointFormat
	}
	if k.Curve.Own != nil {
		product := make([]byte, len(point))
		return product[:k.Curve.Size], k.Curve.Own.Mult(product, d, point)
	}
	product, err := k.Curve.portable().Multiply(d, point)
	return product[:len(product)/2], err
}
