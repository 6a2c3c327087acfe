package rsa

import (
	"crypto/rsa"
	"math/big"

	"filippo.io/bigmod"

	"github.com/warphsm/warphsm/ck"
)

// A crtKey does the bare private operation, which crypto/rsa keeps to itself. Package bigmod is the
// constant-time arithmetic of crypto/rsa, as a module of its own.
type crtKey struct {
	n           *bigmod.Modulus
	e           uint
	p, q        crtPrime
	qInv, qModN *bigmod.Nat // 1/q mod p, and q mod n
}

type crtPrime struct {
	*bigmod.Modulus
	exponent []byte
	// radix is 256^digit, the highest power of 256 below the prime.
	radix *bigmod.Nat
	digit int
}

// checked unwraps a result that cannot fail for a key that has passed Validate.
func checked[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// residue returns a big-endian number that is known to be below m.
func residue(x []byte, m *bigmod.Modulus) *bigmod.Nat { return checked(bigmod.NewNat().SetBytes(x, m)) }

func newCRTKey(key *rsa.PrivateKey, n *bigmod.Modulus) *crtKey {
	k := &crtKey{
		n: n, e: uint(key.E),
		p: newCRTPrime(key.Primes[0], key.Precomputed.Dp), q: newCRTPrime(key.Primes[1], key.Precomputed.Dq),
	}
	k.qInv, k.qModN = residue(key.Precomputed.Qinv.Bytes(), k.p.Modulus), k.q.Nat().ExpandFor(k.n)
	return k
}

func newCRTPrime(prime, exponent *big.Int) crtPrime {
	m := checked(bigmod.NewModulus(prime.Bytes()))
	radix := make([]byte, m.Size())
	radix[0] = 1
	return crtPrime{m, exponent.FillBytes(make([]byte, m.Size())), residue(radix, m), m.Size() - 1}
}

// reduce returns x mod p, by Horner's rule on its bytes. Nat.Mod takes one bit at a time, which costs as
// much as the check of the result.
func (p *crtPrime) reduce(x *bigmod.Nat, digits []byte) *bigmod.Nat {
	if p.digit == 0 {
		return bigmod.NewNat().Mod(x, p.Modulus)
	}
	first := len(digits) % p.digit
	sum, digit := residue(digits[:first], p.Modulus), bigmod.NewNat()
	for rest := digits[first:]; len(rest) > 0; rest = rest[p.digit:] {
		sum.Mul(p.radix, p.Modulus).Add(checked(digit.SetBytes(rest[:p.digit], p.Modulus)), p.Modulus)
	}
	return sum
}

// power returns c^d, as long as the modulus. It takes c as bytes too.
func (k *crtKey) power(c *bigmod.Nat, ciphertext []byte) ([]byte, error) {
	p, q := k.p.Modulus, k.q.Modulus
	m := bigmod.NewNat().Exp(k.p.reduce(c, ciphertext), k.p.exponent, p)
	m2 := bigmod.NewNat().Exp(k.q.reduce(c, ciphertext), k.q.exponent, q)
	m.Sub(bigmod.NewNat().Mod(m2, p), p).Mul(k.qInv, p)
	m.ExpandFor(k.n).Mul(k.qModN, k.n).Add(m2.ExpandFor(k.n), k.n)
	// A result that is wrong modulo one prime alone would give the other away.
	if bigmod.NewNat().ExpShortVarTime(m, k.e, k.n).Equal(c) != 1 {
		return nil, ck.FunctionFailed.Errorf("the RSA key does not invert its public exponent")
	}
	return m.Bytes(k.n), nil
}
