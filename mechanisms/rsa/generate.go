package rsa

import (
	"crypto/rand"
	"crypto/rsa"
	"math/big"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

// usualExponent is the default, and the only one that the standard library generates.
const usualExponent = 65537

func generate(public, private *ck.Template) error {
	bits, ok := public.Ulong(ck.ModulusBits)
	if !ok {
		return ck.TemplateIncomplete.Errorf("the template lacks %v", ck.ModulusBits)
	}
	if bits < minBits || bits > maxBits {
		return ck.KeySizeRange.Errorf("an RSA modulus has %s bits, not %d", mechanisms.Span(minBits, maxBits), bits)
	}
	e := big.NewInt(usualExponent)
	if given, ok := public.Get(ck.PublicExponent); ok {
		e.SetBytes(given)
	}
	if err := checkExponent(e); err != nil {
		return err
	}
	key, err := generateWith(int(bits), e)
	if err != nil {
		return err
	}
	putPublic(public, &key.PublicKey)
	putPrivate(private, key)
	return nil
}

// generateWith takes the primes of the standard library's keys until it has two that suit e. Those have their
// top two bits set, so the primes of different keys make a modulus of the same size.
func generateWith(bits int, e *big.Int) (*rsa.PrivateKey, error) {
	one, primes := big.NewInt(1), make([]*big.Int, 2)
	for {
		key, err := rsa.GenerateKey(rand.Reader, bits)
		if err != nil || int64(key.E) == e.Int64() {
			return key, err
		}
		for i, p := range key.Primes {
			if new(big.Int).GCD(nil, nil, e, new(big.Int).Sub(p, one)).Cmp(one) == 0 {
				primes[i] = p
			}
		}
		if p, q := primes[0], primes[1]; p != nil && q != nil {
			key = &rsa.PrivateKey{PublicKey: rsa.PublicKey{N: new(big.Int).Mul(p, q), E: int(e.Int64())}, Primes: primes}
			key.D = new(big.Int).ModInverse(e, new(big.Int).Mul(new(big.Int).Sub(p, one), new(big.Int).Sub(q, one)))
			if key.Precompute(); key.N.BitLen() == bits && key.Validate() == nil {
				return key, nil
			}
		}
	}
}
