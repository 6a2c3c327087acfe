package primitive

import "filippo.io/bigmod"

// A genericKey has any size, and lives on the Go heap. Package bigmod is the constant-time arithmetic
// of crypto/rsa, as a module of its own.
type genericKey struct {
	n           *bigmod.Modulus
	e           uint
	p, q        genericPrime
	qInv, qModN *bigmod.Nat // 1/q mod p, and q mod n
}

type genericPrime struct {
	*bigmod.Modulus
	exponent []byte
	// radix is 256^digit, the highest power of 256 below the prime.
	radix *bigmod.Nat
	digit int
}

// must unwraps a result that cannot fail for a valid key.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// residue returns a big-endian number that is known to be below m.
func residue(x []byte, m *bigmod.Modulus) *bigmod.Nat { return must(bigmod.NewNat().SetBytes(x, m)) }

func newGenericKey(n []byte, e uint, s *Secrets) *genericKey {
	k := &genericKey{n: must(bigmod.NewModulus(n)), e: e}
	if s != nil {
		k.p, k.q = newGenericPrime(s.P, s.Dp), newGenericPrime(s.Q, s.Dq)
		k.qInv, k.qModN = residue(s.QInv, k.p.Modulus), k.q.Nat().ExpandFor(k.n)
	}
	return k
}

func newGenericPrime(prime, exponent []byte) genericPrime {
	m := must(bigmod.NewModulus(prime))
	radix := make([]byte, m.Size())
	radix[0] = 1
	return genericPrime{m, residue(exponent, m).Bytes(m), residue(radix, m), m.Size() - 1}
}

// reduce returns x mod p, by Horner's rule on its bytes. Nat.Mod takes one bit at a time, which costs as
// much as the check of the result.
func (p *genericPrime) reduce(x *bigmod.Nat, digits []byte) *bigmod.Nat {
	if p.digit == 0 {
		return bigmod.NewNat().Mod(x, p.Modulus)
	}
	first := len(digits) % p.digit
	sum, digit := residue(digits[:first], p.Modulus), bigmod.NewNat()
	for rest := digits[first:]; len(rest) > 0; rest = rest[p.digit:] {
		sum.Mul(p.radix, p.Modulus).Add(must(digit.SetBytes(rest[:p.digit], p.Modulus)), p.Modulus)
	}
	return sum
}

func (k *genericKey) encrypt(out, in []byte) {
	copy(out, bigmod.NewNat().ExpShortVarTime(residue(in, k.n), k.e, k.n).Bytes(k.n))
}

func (k *genericKey) decrypt(out, in []byte) (right bool) {
	c, p, q := residue(in, k.n), k.p.Modulus, k.q.Modulus
	m := bigmod.NewNat().Exp(k.p.reduce(c, in), k.p.exponent, p)
	m2 := bigmod.NewNat().Exp(k.q.reduce(c, in), k.q.exponent, q)
	m.Sub(bigmod.NewNat().Mod(m2, p), p).Mul(k.qInv, p)
	m.ExpandFor(k.n).Mul(k.qModN, k.n).Add(m2.ExpandFor(k.n), k.n)
	if right = bigmod.NewNat().ExpShortVarTime(m, k.e, k.n).Equal(c) == 1; right {
		copy(out, m.Bytes(k.n))
	}
	return right
}
