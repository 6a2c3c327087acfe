package ec

import (
	"github.com/warphsm/warphsm/internal/field"
)

// recoverable is ECDSA with the lower of s and n - s, and then the ID from which SEC 1, 4.1.6 recovers
// the public key. Its bit 0 is that of the y of kG, and bit 1 is set if that point's x is not below n.
type recoverable struct{ ecdsaScheme[field.Element] }

func (recoverable) digest(message []byte) [ScalarSize]byte { return [ScalarSize]byte(message) }

func (m recoverable) id(r noncePoint) byte {
	if m.n.Exceeds(&r.x) {
		return byte(r.odd)
	}
	return byte(r.odd) | 2
}

// high returns 1 if s is above n/2. Then twice s passes n, which is odd.
func (m recoverable) high(s *field.Element) uint64 {
	var twice field.Element
	m.n.Add(&twice, s, s)
	return twice[0] & 1
}

// The other s is that of the nonce -k, whose point has the other y.
func (m recoverable) write(signature []byte, t *signing[field.Element], k *field.Element, r noncePoint, _, _ []byte) bool {
	if m.n.Reduce(&t.x, &r.x); !m.sign(t, k) {
		return false
	}
	high := m.high(&t.s)
	negateIf(m.n, &t.s, high)
	t.write(signature)
	signature[SignatureSize] = m.id(r) ^ byte(high)
	return true
}

func (m recoverable) read(t *signing[field.Element], signature, _, digest []byte) bool {
	secp256k1.readDigest(&t.e, digest)
	return secp256k1.readScalar(&t.r, signature[:ScalarSize]) && secp256k1.readScalar(&t.s, signature[ScalarSize:SignatureSize]) && m.high(&t.s) == 0
}

func (m recoverable) holds(signature []byte, r noncePoint) bool {
	var got, want field.Element
	m.n.Reduce(&got, &r.x)
	field.SetBytes(&want, signature)
	return got == want && signature[SignatureSize] == m.id(r)
}
