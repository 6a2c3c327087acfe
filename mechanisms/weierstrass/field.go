package weierstrass

import (
	"crypto/elliptic"
	"math/big"
	"math/bits"

	generated "github.com/warphsm/warphsm/internal/field"
)

// An element is a number in limbs of 64 bits, lowest first. Arithmetic keeps it in Montgomery form.
type element interface {
	[4]uint64 | [5]uint64 | [6]uint64 | [8]uint64 | [9]uint64
}

// A field is the numbers modulo an odd prime. Any operands may be the same memory.
type field[E element] struct {
	p          E
	negInverse uint64 // -1/p mod 2^64, which the assembly finds behind p
	one, rr    E      // R and R² mod p
	inverter   []byte // p - 2
	prime      *big.Int
	isP521     bool
}

func newField[E element](p *big.Int) *field[E] {
	f, word := &field[E]{p: fromBytes[E](p.Bytes()), prime: p, isP521: p.Cmp(elliptic.P521().Params().P) == 0}, new(big.Int).Lsh(big.NewInt(1), 64)
	f.negInverse, f.inverter = -new(big.Int).ModInverse(p, word).Uint64(), new(big.Int).Sub(p, big.NewInt(2)).Bytes()
	f.rr = fromBytes[E](new(big.Int).Exp(word, big.NewInt(int64(2*len(f.p))), p).Bytes())
	f.one, _ = f.decode([]byte{1})
	return f
}

// fromBytes reads a big-endian number that fits.
func fromBytes[E element](b []byte) (x E) {
	for i := range b {
		x[i/8] |= uint64(b[len(b)-1-i]) << (8 * (i % 8))
	}
	return x
}

// decode reduces a big-endian number that fits, and reports whether it was below p.
func (f *field[E]) decode(b []byte) (x E, canonical bool) {
	x = fromBytes[E](b)
	var borrow uint64
	for i := range len(x) {
		_, borrow = bits.Sub64(x[i], f.p[i], borrow)
	}
	f.mul(&x, &x, &f.rr)
	return x, borrow == 1
}

func (f *field[E]) encode(b []byte, x *E) {
	var plain E
	plain[0] = 1
	f.mul(&plain, &plain, x)
	for i := range b {
		b[len(b)-1-i] = byte(plain[i/8] >> (8 * (i % 8)))
	}
}

// isZero returns all ones if x is 0, and otherwise 0.
func isZero[E element](x *E) uint64 {
	var union uint64
	for i := range len(*x) {
		union |= (*x)[i]
	}
	return (union|-union)>>63 - 1
}

// assignIf copies x to z under a mask of all ones or all zeros.
func assignIf[E element](z, x *E, mask uint64) {
	for i := range len(*z) {
		(*z)[i] ^= ((*z)[i] ^ (*x)[i]) & mask
	}
}

// reduce sets z to a number below 2p, whose highest bit is top, modulo p. Z is not x.
func (f *field[E]) reduce(z, x *E, top uint64) {
	var borrow uint64
	for i := range len(*z) {
		(*z)[i], borrow = bits.Sub64((*x)[i], f.p[i], borrow)
	}
	assignIf(z, x, -(borrow &^ top))
}

func (f *field[E]) addPortably(z, x, y *E) {
	var sum E
	var carry uint64
	for i := range len(sum) {
		sum[i], carry = bits.Add64((*x)[i], (*y)[i], carry)
	}
	f.reduce(z, &sum, carry)
}

func (f *field[E]) subPortably(z, x, y *E) {
	var borrow, carry uint64
	for i := range len(*z) {
		(*z)[i], borrow = bits.Sub64((*x)[i], (*y)[i], borrow)
	}
	for i := range len(*z) {
		(*z)[i], carry = bits.Add64((*z)[i], f.p[i]&-borrow, carry)
	}
}

// mulPortably is Montgomery multiplication, which reduces a limb after each row of the product.
func (f *field[E]) mulPortably(z, x, y *E) {
	var t E
	var top uint64
	for i := range len(t) {
		row := (*y)[i]
		product, low := generated.MulAdd((*x)[0], row, t[0], 0)
		q := low * f.negInverse
		reduction, _ := generated.MulAdd(q, f.p[0], low, 0)
		for j := 1; j < len(t); j++ {
			product, low = generated.MulAdd((*x)[j], row, t[j], product)
			reduction, t[j-1] = generated.MulAdd(q, f.p[j], low, reduction)
		}
		t[len(t)-1], top = bits.Add64(product, reduction, top)
	}
	f.reduce(z, &t, top)
}

// invertPublic takes variable time. It leaves 0 as it is.
func (f *field[E]) invertPublic(x E) E {
	digits, n := make([]byte, len(f.inverter)), new(big.Int)
	f.encode(digits, &x)
	n.ModInverse(n.SetBytes(digits), f.prime)
	x, _ = f.decode(n.Bytes())
	return x
}

// invert raises x to the power p - 2, which is public.
func (f *field[E]) invert(z, x *E) {
	powers := [windowValues]E{f.one}
	for i := 1; i < len(powers); i++ {
		f.mul(&powers[i], &powers[i-1], x)
	}
	*z = f.one
	for i := 2*len(f.inverter) - 1; i >= 0; i-- {
		for range windowBits {
			f.mul(z, z, z)
		}
		f.mul(z, z, &powers[digit(f.inverter, i)])
	}
}
