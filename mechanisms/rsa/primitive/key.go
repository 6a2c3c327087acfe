// Package primitive is the two bare operations of RSA (RFC 8017, section 5), in constant time: for
// one item, for eight lanes, and on the GPU. Every private result is checked before it leaves, since
// one that is wrong modulo a single prime would give the other away.
package primitive

import (
	"bytes"
	"math/big"
	"sync"
	"unsafe"

	"filippo.io/bigmod"

	"github.com/warphsm/warphsm/internal/isa"
)

// Secrets are the big-endian numbers of a valid private key, which must outlast the Key.
type Secrets struct{ P, Q, Dp, Dq, QInv []byte }

// A Key is a public or a private key. One of 2,048, 3,072 or 4,096 bits whose primes are of about
// one length has forms for our own arithmetic. Any other is left to package bigmod.
type Key struct {
	// N is the modulus, without leading zeros.
	N []byte
	E uint
	// limbs is for IFMA and the card, and words for ADX. Either may be nil.
	limbs, words form
	generic      func() *genericKey
}

// A form is a key's constants in one layout. gpu/kernels/rsa.cu has the same as structures:
//
//	n, R² mod n, -1/n, e
//	for each prime: p, r² mod p, r³ mod p, its exponent in whole words, its weight, -1/p
//
// R and r are the Montgomery radixes of n and of a prime, and R is r². With each prime's power in
// Montgomery form, that of the result is p's power times its weight, plus r times q's power times its own.
type form []uint64

// A layout has limbs of so many bits, and half as many of them for a prime as for n.
type layout struct{ bits, half, primeBits int }

// layouts returns those for a modulus of so many bytes, if there are any.
func layouts(size int) (limbs, words layout, ok bool) {
	return layout{52, size * 10 / 128, 4*size + 2}, layout{64, size / 16, 4 * size}, size == 256 || size == 384 || size == 512
}

func (l layout) publicLength() int  { return 4*l.half + 2 }
func (l layout) primeLength() int   { return 6*l.half + 1 }
func (l layout) privateLength() int { return l.publicLength() + 2*l.primeLength() }

// A modulus is n or a prime, as views of a form. Only a prime has the last three.
type modulus struct{ m, rr, negInverse, rrr, exponent, weight []uint64 }

func (l layout) public(f form) modulus {
	h := l.half
	return modulus{m: f[:2*h], rr: f[2*h : 4*h], negInverse: f[4*h:][:1]}
}

func (l layout) prime(f form, i int) modulus {
	h, f := l.half, f[l.publicLength()+i*l.primeLength():]
	return modulus{m: f[:h], rr: f[h : 2*h], rrr: f[2*h : 3*h], exponent: f[3*h : 4*h], weight: f[4*h : 6*h], negInverse: f[6*h:][:1]}
}

// Memory returns the bytes that NewKey needs for a private key with a modulus of that size.
func Memory(size int) int {
	limbs, words, ok := layouts(size)
	switch {
	case !ok:
		return 0
	case wantsWords():
		return 8 * (limbs.privateLength() + words.privateLength())
	}
	return 8 * limbs.privateLength()
}

func wantsWords() bool { return isa.ADX && !isa.Lanes }

// NewKey takes no secrets and no memory for a public key. The memory is aligned to 8.
func NewKey(n []byte, e uint, secrets *Secrets, memory []byte) *Key {
	k := &Key{N: bytes.TrimLeft(n, "\x00"), E: e}
	k.generic = sync.OnceValue(func() *genericKey { return newGenericKey(k.N, e, secrets) })
	limbs, words, ok := layouts(len(k.N))
	if !ok {
		return k
	}
	room := unsafe.Slice((*uint64)(unsafe.Pointer(unsafe.SliceData(memory))), len(memory)/8)
	if k.limbs = limbs.newForm(k, secrets, room); wantsWords() {
		k.words = words.newForm(k, secrets, room[len(room)-min(len(room), words.privateLength()):])
	}
	return k
}

// Fits reports whether a big-endian number, as long as the modulus, is below it.
func (k *Key) Fits(x []byte) bool { return bytes.Compare(x, k.N) < 0 }

func (l layout) newForm(k *Key, secrets *Secrets, room []uint64) form {
	if secrets == nil {
		room = make([]uint64, l.publicLength())
	} else if room = room[:l.privateLength()]; !l.putPrimes(room, k.N, secrets) {
		return nil
	}
	n, rr := l.public(room), new(big.Int).Lsh(big.NewInt(1), uint(4*l.half*l.bits))
	n.put(k.N, l.bits)
	split(n.rr, rr.Mod(rr, new(big.Int).SetBytes(k.N)).Bytes(), l.bits)
	room[l.publicLength()-1] = uint64(k.E)
	return room
}

func (l layout) putPrimes(f form, modulus []byte, s *Secrets) bool {
	n, radix := must(bigmod.NewModulus(modulus)), uint(l.half*l.bits)
	// The first is 1 modulo p and 0 modulo q, and the second the reverse.
	first := residue(s.Q, n).Mul(residue(s.QInv, n), n)
	weights := [2]*bigmod.Nat{first, residue([]byte{1}, n).Sub(first, n)}
	for i, numbers := range [2][2][]byte{{s.P, s.Dp}, {s.Q, s.Dq}} {
		p, own := must(bigmod.NewModulus(numbers[0])), l.prime(f, i)
		if p.BitLen() > l.primeBits {
			return false
		}
		own.put(numbers[0], l.bits)
		split(own.rr, powerOfTwo(2*radix, p).Bytes(p), l.bits)
		split(own.rrr, powerOfTwo(3*radix, p).Bytes(p), l.bits)
		split(own.exponent, numbers[1], 64)
		split(own.weight, weights[i].Mul(powerOfTwo(uint(3-i)*radix, n), n).Bytes(n), l.bits)
	}
	return true
}

func (m modulus) put(number []byte, bits int) {
	split(m.m, number, bits)
	inverse := m.m[0] // right in three bits, and Newton's method doubles that
	for range 5 {
		inverse *= 2 - m.m[0]*inverse
	}
	m.negInverse[0] = -inverse & limbMask(bits)
}

func powerOfTwo(exponent uint, m *bigmod.Modulus) *bigmod.Nat {
	return bigmod.NewNat().ExpShortVarTime(residue([]byte{2}, m), exponent, m)
}
