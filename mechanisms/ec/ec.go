// Package ec signs, verifies and multiplies on curves of prime order, in constant time wherever a
// secret is involved.
//
// Everything is big-endian bytes. A scalar, a coordinate and a prepared secret take the curve's Size.
// A point is x‖y with no 04, a signature is r‖s, and a precomputed nonce is as long as those. Results
// go into the caller's memory, which must have the right size.
//
// The Range methods work on items [from, to) of their columns, on the calling goroutine. They share
// inversions and fill vector lanes, so give them Grain items or more.
package ec

import (
	"cmp"
	"errors"

	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/curve"
	"github.com/warphsm/warphsm/internal/field"
)

// The curves that other packages name. NewECDSA makes any other.
var (
	SM2       = newCurve[field.Element]("SM2", curve.SM2, sm2Scheme{curve.SM2.N})
	P256      = NewECDSA("P-256", curve.P256)
	Secp256k1 = NewECDSA("secp256k1", curve.Secp256k1)
)

// Sizes in bytes on the curves of 256 bits.
const (
	ScalarSize    = field.Size
	PointSize     = 2 * field.Size
	SignatureSize = 2 * field.Size
)

// MaxSize is the largest Size of any curve.
const MaxSize = field.MaxSize

// Grain is the number of items from which a Range method runs at its full speed.
const Grain = curve.Chunk

// Errors for input that is of the wrong length or out of range.
var (
	ErrScalar = errors.New("the private value is not of the curve's size and within its range")
	ErrPoint  = errors.New("the point is not on the curve")
)

// Keys gives the key of item i. A column's At method is one.
type Keys func(i int) []byte

// A Curve is a curve with its signature scheme: GB/T 32918.2 or ECDSA.
type Curve struct {
	name       string
	prime      []byte
	parameters []byte
	engine     anyEngine
}

// noescape keeps a caller's buffers, secrets among them, on its stack across a call through an
// interface. An engine keeps none of its arguments.
func noescape[T any](x T) T { return *field.Noescape(&x) }

// Name returns the standard's name, such as "P-256".
func (c *Curve) Name() string { return c.name }

// Size returns the length of a scalar, and of a coordinate, in bytes.
func (c *Curve) Size() int { return len(c.parameters) / 4 }

// Prime returns p. The caller must not change it.
func (c *Curve) Prime() []byte { return c.prime }

// Parameters returns a‖b‖xG‖yG, as they enter SM2's Z. The caller must not change them.
func (c *Curve) Parameters() []byte { return c.parameters }

// Prepare checks the private key d and writes the secret that signing needs: (1+d)^-1 mod n for
// SM2, and d itself for ECDSA.
func (c *Curve) Prepare(secret, d []byte) error {
	return c.engine.prepare(noescape(secret), noescape(d))
}

// PublicKey checks the private key d and writes dG.
func (c *Curve) PublicKey(public, d []byte) error {
	return c.engine.publicKey(noescape(public), noescape(d))
}

// GenerateKey writes a fresh key pair. It serves for one-time pairs (k, kG) too.
func (c *Curve) GenerateKey(d, public []byte) {
	c.GenerateRange(batch.Shared(d), batch.Shared(public), 0, 1)
}

// GenerateRange is GenerateKey for each item.
func (c *Curve) GenerateRange(ds, publics batch.Column, from, to int) {
	c.engine.generate(noescape(ds), noescape(publics), from, to)
}

// ValidScalar reports whether k is a number from 1 to n-1.
func (c *Curve) ValidScalar(k []byte) bool { return c.engine.validScalar(noescape(k)) }

// CheckPoint returns ErrPoint unless point is a point of the curve.
func (c *Curve) CheckPoint(point []byte) error { return c.engine.checkPoint(noescape(point)) }

// Mult writes k times point, after checking both. ECDH's secret is the first half.
func (c *Curve) Mult(product, k, point []byte) error {
	var status [1]batch.Status
	c.MultRange(status[:], batch.Shared(product), func(int) []byte { return k }, func(int) []byte { return point }, 0, 1)
	if status[0] == batch.OK {
		return nil
	}
	return cmp.Or(c.CheckPoint(point), ErrScalar)
}

// MultRange is Mult for each item. A bad scalar or point gives Malformed and zeros. A point that
// is used often, such as a recipient's key, gets a precomputed table.
func (c *Curve) MultRange(status []batch.Status, products batch.Column, scalars, points Keys, from, to int) {
	c.engine.multiply(noescape(status), noescape(products), noescape(scalars), noescape(points), from, to)
}

// Sign signs digest with a prepared secret and a hedged nonce. A digest longer than Size is cut,
// and a shorter one is read as a number, as ECDSA asks.
func (c *Curve) Sign(signature, secret, digest []byte) {
	c.SignRange(batch.Shared(signature), func(int) []byte { return secret }, batch.Shared(digest), 0, 1)
}

// SignRange is Sign for each item.
func (c *Curve) SignRange(signatures batch.Column, secrets Keys, digests batch.Column, from, to int) {
	c.engine.sign(noescape(signatures), noescape(secrets), noescape(digests), from, to)
}

// NonceRange writes fresh nonces for Finish.
func (c *Curve) NonceRange(nonces batch.Column, from, to int) {
	c.engine.nonces(noescape(nonces), nil, from, to)
}

// NonceOf writes the nonce for Finish that has a given k, from 1 to n-1.
func (c *Curve) NonceOf(nonce, k []byte) {
	c.engine.nonces(batch.Shared(noescape(nonce)), noescape(k), 0, 1)
}

// Finish signs with a precomputed nonce: k‖x1 for SM2 and k^-1‖x1 for ECDSA, where x1 is the x of kG.
// If it returns false the nonce does not suit this digest. Either way, never use the nonce again.
func (c *Curve) Finish(signature, secret, digest, nonce []byte) (signed bool) {
	return c.engine.finish(noescape(signature), noescape(secret), noescape(digest), noescape(nonce))
}

// Verify reports whether signature is valid. A key that is used often gets a precomputed table.
func (c *Curve) Verify(public, digest, signature []byte) bool {
	var status [1]batch.Status
	c.VerifyRange(status[:], func(int) []byte { return public }, batch.Shared(digest), batch.Shared(signature), 0, 1)
	return status[0] == batch.OK
}

// VerifyRange sets status[i] to OK, to Rejected, or to Malformed for a public key off the curve.
func (c *Curve) VerifyRange(status []batch.Status, publics Keys, digests, signatures batch.Column, from, to int) {
	c.engine.verify(noescape(status), noescape(publics), noescape(digests), noescape(signatures), from, to)
}
