package main

import (
	"fmt"
	"log"
	"math/big"
)

// An endomorphism takes (x, y) to (beta·x, y), which is λ times the point. Each row (a, b) of the
// basis has a + b·λ = 0 modulo n, and half its length (Gallant, Lambert and Vanstone).
type endomorphism struct {
	beta  *big.Int
	basis [2][2]*big.Int
}

// withEndomorphism wants the parities and lengths that splitting a scalar counts on: see
// internal/curve/endomorphism.go.
func (c *curve) withEndomorphism(beta, a1, b1, a2, b2 string) *curve {
	c.endomorphism = &endomorphism{Hex(beta), [2][2]*big.Int{{Hex(a1), Hex(b1)}, {Hex(a2), Hex(b2)}}}
	for i, row := range c.endomorphism.basis {
		if row[0].Bit(0) != uint(1-i) || row[1].Bit(0) != 1 || row[0].BitLen() > 129 || row[1].BitLen() > 128 || row[1].Sign() != 2*i-1 {
			log.Panicf("the basis of %s has the wrong shape", c.name)
		}
	}
	return c
}

// splitting returns, for each row of the basis, 2^384/n times its share in a scalar, and then the
// row's negative modulo 2^256.
func (c *curve) splitting() (rows [2][3]*big.Int) {
	for i, row := range c.endomorphism.basis {
		share := new(big.Int).Lsh(c.endomorphism.basis[1-i][1], 384)
		rows[i][0] = share.Div(share.Abs(share), c.n.P)
		for j, x := range row {
			rows[i][1+j] = new(big.Int).Mod(new(big.Int).Neg(x), powerOfTwo(256))
		}
	}
	return rows
}

func (c *curve) goEndomorphism() string {
	if c.endomorphism == nil {
		return ""
	}
	text := fmt.Sprintf(".with(&endomorphism{\nbeta: field.Constant%s,\nrows: [2]basisRow{\n", c.p.goConstant(c.endomorphism.beta))
	for _, row := range c.splitting() {
		text += fmt.Sprintf("{field.Element%s, [2]field.Element{%s, %s}},\n", c.p.limbList(row[0], 64), c.p.limbList(row[1], 64), c.p.limbList(row[2], 64))
	}
	return text + "},\n})"
}

func (c *curve) cudaEndomorphism() (text string) {
	if c.endomorphism == nil {
		return ""
	}
	for i, row := range c.splitting() {
		for j, name := range []string{"share", "minus_a", "minus_b"} {
			text += c.p.cudaLimbs(fmt.Sprint(name, i+1), row[j])
		}
	}
	return text + c.p.cudaLimbs("beta", c.p.onCard(c.endomorphism.beta))
}
