package bn

import (
	"bytes"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/warphsm/warphsm/internal/field"
)

var order, _ = new(big.Int).SetString("b640000002a3a6f1d603ab4ff58ec74449f2934b18ea8beee56ee19cd69ecf25", 16)

// numbers returns some below 2^bits: random ones, runs of ones, and neighbours of multiples of m.
func numbers(count, bits int, m *big.Int) (all []*big.Int) {
	random, limit := rand.NewChaCha8([32]byte{}), new(big.Int).Lsh(big.NewInt(1), uint(bits))
	for i := range count {
		b := make([]byte, bits/8)
		_, _ = random.Read(b)
		x := new(big.Int).SetBytes(b)
		for _, edge := range []*big.Int{x, new(big.Int).Sub(x, new(big.Int).Mod(x, m)), new(big.Int).Rsh(limit, uint(i*bits/count))} {
			for step := range int64(3) {
				near := new(big.Int).Add(edge, big.NewInt(step-1))
				all = append(all, near.Mod(near, limit))
			}
		}
	}
	return all
}

func TestReduceWide(t *testing.T) {
	divisor := new(big.Int).Sub(order, big.NewInt(1))
	for _, x := range numbers(3000, 8*WideSize, divisor) {
		var k field.Element
		got, want := make([]byte, field.Size), new(big.Int).Mod(x, divisor)
		ReduceWide(&k, x.FillBytes(make([]byte, WideSize)))
		if field.SM9N.Encode(got, &k); !bytes.Equal(got, want.Add(want, big.NewInt(1)).FillBytes(make([]byte, field.Size))) {
			t.Fatalf("%x gives %x, not %x", x, got, want)
		}
	}
}

// Tables, GLV and double-and-add recode a scalar in three ways, of which the last has no edge cases.
func TestMultiplesAgree(t *testing.T) {
	type element = field.Element
	var p G1[element]
	prime := field.SM9P.Prime()
	field.SM9PSub(&p.X, &prime, &element{1})
	field.SM9P.FromPlain(&p.X, &p.X)
	field.SM9P.FromPlain(&p.Y, &element{2}) // (-1, 2) is on the curve
	table := &G1Table{Base: &p}
	for _, x := range numbers(32, 256, order) {
		var k Scalars
		field.SM9N.Decode(&k[0], x.Mod(x, order).FillBytes(make([]byte, field.Size)))
		var sums [3]Projective[element]
		base[element]().SetOne(&sums[0].Y)
		for bit := x.BitLen() - 1; bit >= 0; bit-- {
			if G1Double(&sums[0], &sums[0]); x.Bit(bit) == 1 {
				G1AddMixed(&sums[0], &sums[0], &p)
			}
		}
		MulG1(&sums[1], &p, &k)
		MulFixedG1(&sums[2], table, &k)
		var points [3][G1Size]byte
		for i := range sums {
			EncodeG1(Items{points[i][:]}, &sums[i])
		}
		if points[1] != points[0] || points[2] != points[0] || InG1(points[0][:]) != (x.Sign() != 0) {
			t.Fatalf("the multiples by %x are %x", x, points)
		}
	}
}
