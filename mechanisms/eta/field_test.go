package eta

import (
	"math/big"
	"math/rand/v2"
	"testing"
)

func seeded() *rand.ChaCha8 { return rand.NewChaCha8([32]byte{'e', 't', 'a'}) }

func polynomial(a element) *big.Int {
	encoded := make([]byte, ElementSize)
	putElements(encoded, a)
	return new(big.Int).SetBytes(encoded)
}

// mulBitByBit shares nothing with the package: it shifts, reduces and adds for each bit of a.
func mulBitByBit(a, b *big.Int) *big.Int {
	modulus := big.NewInt(1)
	modulus.SetBit(modulus, 255, 1).SetBit(modulus, 1223, 1)
	sum := new(big.Int)
	for i := a.BitLen() - 1; i >= 0; i-- {
		if sum.Lsh(sum, 1).Bit(1223) == 1 {
			sum.Xor(sum, modulus)
		}
		if a.Bit(i) == 1 {
			sum.Xor(sum, b)
		}
	}
	return sum
}

// samples returns the elements at the edges of words and of the field, and some random ones.
func samples() []element {
	var full element
	for i := range degree {
		full[i/64] |= 1 << (i % 64)
	}
	elements := []element{{}, full}
	for _, i := range []int{0, 1, 63, 64, 255, 611, 612, 967, 968, 1215, 1216, 1222} {
		var a element
		a[i/64] = 1 << (i % 64)
		elements = append(elements, a)
	}
	random := seeded()
	for range 20 {
		a := full
		for i := range a {
			a[i] &= random.Uint64()
		}
		elements = append(elements, a)
	}
	return elements
}

func TestFieldAgreesWithBitByBitArithmetic(t *testing.T) {
	elements := samples()
	for _, a := range elements {
		check := func(name string, got, left, right element) {
			t.Helper()
			if want := mulBitByBit(polynomial(left), polynomial(right)); polynomial(got).Cmp(want) != 0 {
				t.Fatalf("%s of %x: %x times %x is %x, not %x", name, a, left, right, want, polynomial(got))
			}
		}
		for _, b := range elements {
			check("product", a.mul(b), a, b)
		}
		check("square", a.square(), a, a)
		check("root", a, a.sqrt(), a.sqrt())
		if a != (element{}) {
			check("inverse", one, a, a.inverse())
		}
	}
}
