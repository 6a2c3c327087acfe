package ec

import (
	"crypto/sha256"

	"github.com/warphsm/warphsm/internal/curve"
	"github.com/warphsm/warphsm/internal/field"
)

// schnorr is BIP-340. It takes the key and the nonce, or their negatives, so that each point has an even y.
type schnorr struct{ *curve.Curve[field.Element] }

var challengeTag = sha256.Sum256([]byte("BIP0340/challenge"))

// challengeHash returns the tagged hash of the parts.
func challengeHash(parts ...[]byte) (sum [sha256.Size]byte) {
	h := sha256.New()
	h.Write(challengeTag[:])
	h.Write(challengeTag[:])
	for _, part := range parts {
		h.Write(part)
	}
	h.Sum(sum[:0])
	return sum
}

// Hashing keeps the nonces of long messages apart, and all from those of ECDSA, even if a seed repeats.
func (schnorr) digest(message []byte) [ScalarSize]byte { return challengeHash(message) }

func (schnorr) prepareNonces(_, _ []field.Element) {}

// challenge sets e to that of the BIP, or to its negative if the public key's y is odd.
func (m schnorr) challenge(e *field.Element, signature, public, message []byte) {
	secp256k1.readDigest(e, new(challengeHash(signature[:ScalarSize], public[:ScalarSize], message))[:])
	negateIf(m.N, e, uint64(public[PointSize-1]&1))
}

func (m schnorr) write(signature []byte, t *signing[field.Element], k *field.Element, r noncePoint, public, message []byte) bool {
	var x [ScalarSize]byte
	t.r = r.x
	field.PutBytes(x[:], &t.r)
	m.challenge(&t.e, x[:], public, message)
	m.N.FromPlain(&t.e, &t.e)
	m.N.Mul(&t.s, &t.e, &t.secret)
	negateIf(m.N, k, r.odd)
	m.N.Add(&t.s, &t.s, k)
	t.write(signature)
	return true
}

// An r that is not below p needs no check, as no point has it.
func (m schnorr) read(t *signing[field.Element], signature, public, message []byte) bool {
	m.challenge(&t.e, signature, public, message)
	field.SetBytes(&t.s, signature[ScalarSize:])
	return m.N.Exceeds(&t.s)
}

func (m schnorr) verifiers(u, v []field.Element, items []signing[field.Element], _ []field.Element) {
	for i := range items {
		u[i] = items[i].s
		m.N.Neg(&v[i], &items[i].e)
	}
}

func (schnorr) holds(signature []byte, r noncePoint) bool {
	var want field.Element
	field.SetBytes(&want, signature)
	return r == noncePoint{x: want}
}
