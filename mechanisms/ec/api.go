// Package ec signs, verifies and multiplies on the SM2 and P-256 curves, in constant time wherever
// a secret is involved.
//
// Everything is big-endian bytes: a scalar takes 32, a point is x‖y with no 04, and a signature is
// r‖s. Results go into the caller's memory, which must have the right size.
//
// The Range methods work on items [from, to) of their columns, on the calling goroutine. They share
// inversions and fill vector lanes, so give them Grain items or more.
package ec

import (
	"errors"

	"github.com/warphsm/warphsm/internal/batch"
)

// Sizes in bytes.
const (
	ScalarSize    = 32
	PointSize     = 64
	SignatureSize = 64
	// SecretSize is the size of a prepared signing secret.
	SecretSize = 32
	// NonceSize is the size of a precomputed nonce.
	NonceSize = 64
)

// Grain is the number of items from which a Range method runs at its full speed.
const Grain = 256

// Errors for input that is of the wrong length or out of range.
var (
	ErrScalar = errors.New("the private value is not 32 bytes within the curve's range")
	ErrPoint  = errors.New("the point is not on the curve")
)

// A Curve is one of the two curves, with its signature scheme: GB/T 32918.2 or ECDSA.
type Curve struct{ name string }

// The curves.
var SM2, P256 = &Curve{"SM2"}, &Curve{"P-256"}

const pending = "ec: the arithmetic is not written yet"

// Name returns "SM2" or "P-256".
func (c *Curve) Name() string { return c.name }

// Parameters returns a‖b‖xG‖yG, as they enter SM2's Z. The caller must not change them.
func (c *Curve) Parameters() []byte { panic(pending) }

// Prepare checks the private key d and writes the secret that signing needs: (1+d)^-1 mod n for
// SM2, and d itself for P-256.
func (c *Curve) Prepare(secret, d []byte) error { panic(pending) }

// PublicKey checks the private key d and writes dG.
func (c *Curve) PublicKey(public, d []byte) error { panic(pending) }

// GenerateKey writes a fresh key pair. It serves for one-time pairs (k, kG) too.
func (c *Curve) GenerateKey(d, public []byte) { panic(pending) }

// CheckPoint returns ErrPoint unless point is a point of the curve.
func (c *Curve) CheckPoint(point []byte) error { panic(pending) }

// Mult writes k times point, after checking both. ECDH's secret is the first half.
func (c *Curve) Mult(product, k, point []byte) error { panic(pending) }

// ExchangeSecret writes t = d + x̄r mod n, where x̄ comes from ownR = rG (GB/T 32918.3, 6.1 A5).
func (c *Curve) ExchangeSecret(t, d, r, ownR []byte) { panic(pending) }

// Exchange writes the shared point of SM2 key exchange (6.1 A7), from t and the peer's public key
// and one-time point, after checking both.
func (c *Curve) Exchange(shared, t, peerPublic, peerR []byte) error { panic(pending) }

// Sign signs digest with a prepared secret and a hedged nonce. A digest longer than 32 bytes is
// cut, and a shorter one is read as a number, as ECDSA asks.
func (c *Curve) Sign(signature, secret, digest []byte) { panic(pending) }

// Finish signs with a precomputed nonce: k‖x1 for SM2 and k^-1‖x1 for P-256, where x1 is the x of kG.
// If it returns false the nonce does not suit this digest. Either way, never use the nonce again.
func (c *Curve) Finish(signature, secret, digest, nonce []byte) bool { panic(pending) }

// Verify reports whether signature is valid. A key that is used often earns a table.
func (c *Curve) Verify(public, digest, signature []byte) bool { panic(pending) }

// Keys gives the key of item i. A column's At method is one.
type Keys func(i int) []byte

// SignRange is Sign for each item.
func (c *Curve) SignRange(signatures batch.Column, secrets Keys, digests batch.Column, from, to int) {
	panic(pending)
}

// VerifyRange sets status[i] to OK, to Rejected, or to Malformed for a public key off the curve.
func (c *Curve) VerifyRange(status []batch.Status, publics Keys, digests, signatures batch.Column, from, to int) {
	panic(pending)
}

// GenerateRange is GenerateKey for each item.
func (c *Curve) GenerateRange(ds, publics batch.Column, from, to int) { panic(pending) }

// NonceRange writes fresh nonces for Finish.
func (c *Curve) NonceRange(nonces batch.Column, from, to int) { panic(pending) }

// BaseMultRange writes kG for each item. A scalar outside [1, n-1] gives Malformed and zeros.
func (c *Curve) BaseMultRange(status []batch.Status, products batch.Column, scalars Keys, from, to int) {
	panic(pending)
}

// MultRange is Mult for each item. A bad scalar or point gives Malformed and zeros.
func (c *Curve) MultRange(status []batch.Status, products batch.Column, scalars, points Keys, from, to int) {
	panic(pending)
}
