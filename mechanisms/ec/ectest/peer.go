// Package ectest gives tests and benchmarks someone else's implementation of each curve: gmsm's, the
// standard library's or Decred's. A point is x‖y, with zeros for infinity, and a signature is r‖s.
//
//nolint:staticcheck // crypto/ecdsa takes only the deprecated form of a curve, which is also the only one that takes any scalar
package ectest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"io"
	"math/big"

	"github.com/decred/dcrd/dcrec/secp256k1/v4"
	"github.com/emmansun/gmsm/sm2"
)

// A Peer is a curve over P, of order N, with its signature scheme.
type Peer struct {
	P, N   *big.Int
	curve  elliptic.Curve
	a      int64
	sign   func(io.Reader, *ecdsa.PrivateKey, []byte) (r, s *big.Int, err error)
	verify func(key *ecdsa.PublicKey, digest []byte, r, s *big.Int) bool
}

// Peers has them by the names of package ec.
var Peers = map[string]*Peer{
	"SM2":       {sm2.P256().Params().P, sm2.P256().Params().N, sm2.P256(), -3, sm2.Sign, sm2.Verify},
	"P-256":     withECDSA(elliptic.P256(), -3),
	"P-384":     withECDSA(elliptic.P384(), -3),
	"secp256k1": withECDSA(secp256k1.S256(), 0),
}

func withECDSA(c elliptic.Curve, a int64) *Peer {
	return &Peer{c.Params().P, c.Params().N, c, a, ecdsa.Sign, ecdsa.Verify}
}

func halves(pair []byte) (first, second *big.Int) {
	return new(big.Int).SetBytes(pair[:len(pair)/2]), new(big.Int).SetBytes(pair[len(pair)/2:])
}

// Encode joins numbers, each in as many bytes as P has.
func (p *Peer) Encode(numbers ...*big.Int) (data []byte) {
	for _, x := range numbers {
		data = append(data, x.FillBytes(make([]byte, p.P.BitLen()/8))...)
	}
	return data
}

// Key returns a point as a public key.
func (p *Peer) Key(point []byte) *ecdsa.PublicKey {
	x, y := halves(point)
	return &ecdsa.PublicKey{Curve: p.curve, X: x, Y: y}
}

// Has reports whether a point is on the curve. Decred would reduce an x of p or more, which SEC 1, 3.2.2.1 refuses.
func (p *Peer) Has(point []byte) bool {
	x, y := halves(point)
	return x.Cmp(p.P) < 0 && p.curve.IsOnCurve(x, y)
}

// Base returns kG.
func (p *Peer) Base(k *big.Int) []byte { return p.Encode(p.curve.ScalarBaseMult(p.Encode(k))) }

// Times returns k times a point.
func (p *Peer) Times(k *big.Int, point []byte) []byte {
	x, y := halves(point)
	return p.Encode(p.curve.ScalarMult(x, y, p.Encode(k)))
}

// Sum adds two points.
func (p *Peer) Sum(a, b []byte) []byte {
	return p.Encode(p.curve.Add(p.Key(a).X, p.Key(a).Y, p.Key(b).X, p.Key(b).Y))
}

// PointNear returns the first point whose x is start, start+step, and so on.
func (p *Peer) PointNear(start *big.Int, step int64) []byte {
	for x := new(big.Int).Set(start); ; x.Add(x, big.NewInt(step)) {
		square := new(big.Int).Mul(x, x)
		square.Add(square, big.NewInt(p.a)).Mul(square, x).Add(square, p.curve.Params().B)
		if y := new(big.Int).ModSqrt(square, p.P); y != nil {
			return p.Encode(x, y)
		}
	}
}

// Signature signs a digest with the private key d.
func (p *Peer) Signature(d *big.Int, digest []byte) ([]byte, error) {
	r, s, err := p.sign(rand.Reader, &ecdsa.PrivateKey{PublicKey: *p.Key(p.Base(d)), D: d}, digest)
	if err != nil {
		return nil, err
	}
	return p.Encode(r, s), nil
}

// Accepts reports whether a signature is valid.
func (p *Peer) Accepts(point, digest, signature []byte) bool {
	r, s := halves(signature)
	return len(signature) == len(point) && p.verify(p.Key(point), digest, r, s)
}

// SplitEdges returns, on a curve with a = 0, small combinations of 1 and a cube root of 1 modulo N.
// A multiplication that splits its scalar meets equal or opposite points in some of them.
func (p *Peer) SplitEdges() (scalars []*big.Int) {
	if p.a != 0 {
		return nil
	}
	root := new(big.Int).ModSqrt(big.NewInt(-3), p.N)
	root.Mul(root.Sub(root, big.NewInt(1)), new(big.Int).ModInverse(big.NewInt(2), p.N))
	for _, root := range []*big.Int{root, new(big.Int).Mul(root, root)} {
		for _, pair := range [][2]int64{{0, 1}, {0, 2}, {0, 6}, {0, 10}, {0, 14}, {0, 18}, {0, 22}, {0, 26}, {0, 30}, {2, 1}, {6, 3}, {10, -5}, {1, 2}} {
			k := new(big.Int).Mul(root, big.NewInt(pair[1]))
			scalars = append(scalars, k.Mod(k.Add(k, big.NewInt(pair[0])), p.N))
		}
	}
	return scalars
}
