package main

import (
	"log"
	"math/big"
	"slices"
)

// A lattice splits a scalar k into short parts c with Σ cᵢ·λⁱ = k mod N, by Babai's rounding: GLV
// in G1 and GLS in GT. Its basis is given as polynomials in t, highest coefficient first.
type lattice struct {
	name   string
	lambda []int64
	basis  [][][]int64
	// bits bounds each part, with its sign.
	bits int
}

// roundingBits is the binary point of a lattice's rounders.
const roundingBits = 320

var sm9Lattices = []lattice{
	{"GLV", []int64{36, 18, 6, 1}, [][][]int64{{{6, 4, 1}, {2, 1}}, {{2, 1}, {-6, -2, 0}}}, 128},
	// Galbraith and Scott, "Exponentiation in pairing-friendly groups using homomorphisms", example 5.
	{"GLS", []int64{6, 0, 0}, [][][]int64{
		{{1, 1}, {1, 0}, {1, 0}, {-2, 0}},
		{{2, 1}, {-1, 0}, {-1, -1}, {-1, 0}},
		{{2, 0}, {2, 1}, {2, 1}, {2, 1}},
		{{1, -1}, {4, 2}, {-2, 1}, {1, -1}},
	}, 66},
}

func atT(polynomial []int64) *big.Int {
	sum := new(big.Int)
	for _, c := range polynomial {
		sum.Mul(sum, sm9T).Add(sum, big.NewInt(c))
	}
	return sum
}

// combine returns Σ partsᵢ·λⁱ mod N.
func (l lattice) combine(parts []*big.Int) *big.Int {
	sum := new(big.Int)
	for _, part := range slices.Backward(parts) {
		sum.Mul(sum, atT(l.lambda)).Add(sum, part)
	}
	return sum.Mod(sum, SM9N.P)
}

// rows evaluates the basis, and checks that it is one and is short enough.
func (l lattice) rows() [][]*big.Int {
	rows := make([][]*big.Int, len(l.basis))
	for i := range rows {
		reach := new(big.Int)
		for j := range rows {
			rows[i] = append(rows[i], atT(l.basis[i][j]))
			reach.Add(reach, new(big.Int).Abs(atT(l.basis[j][i])))
		}
		if l.combine(rows[i]).Sign() != 0 || reach.Add(reach, new(big.Int).Rsh(reach, 32)).BitLen() > l.bits {
			log.Fatalf("row or column %d does not suit %s", i, l.name)
		}
	}
	return rows
}

// cofactor returns the signed minor of a square matrix at the start of a row.
func cofactor(matrix [][]*big.Int, row int) *big.Int {
	minor := mapped(slices.Delete(slices.Clone(matrix), row, row+1), func(other []*big.Int) []*big.Int { return other[1:] })
	return new(big.Int).Mul(determinant(minor), big.NewInt(int64(1-row%2*2)))
}

func determinant(matrix [][]*big.Int) *big.Int {
	if len(matrix) == 0 {
		return big.NewInt(1)
	}
	sum := new(big.Int)
	for i, row := range matrix {
		sum.Add(sum, new(big.Int).Mul(row[0], cofactor(matrix, i)))
	}
	return sum
}

// numbers returns Σ λⁱ, and then for each row its rounder and its entries. The multiple of the row
// to subtract is k·rounder/2^roundingBits; a row is negated if that makes its rounder positive.
func (l lattice) numbers() []*big.Int {
	rows := l.rows()
	numbers := []*big.Int{l.combine(slices.Repeat([]*big.Int{big.NewInt(1)}, len(rows)))}
	for i, row := range rows {
		rounder := new(big.Int).Lsh(cofactor(rows, i), roundingBits)
		rounder.Quo(rounder, determinant(rows))
		for _, x := range append([]*big.Int{rounder}, row...) {
			signed := new(big.Int).Mul(x, big.NewInt(int64(rounder.Sign())))
			numbers = append(numbers, signed.Mod(signed, powerOfTwo(SM9N.bits())))
		}
		if rounder.BitLen() > SM9N.bits() {
			log.Fatalf("rounder %d of %s is too long", i, l.name)
		}
	}
	return numbers
}
