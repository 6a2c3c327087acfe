package weierstrass

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"math/big"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/warphsm/warphsm/internal/isa"
)

// below draws a number under a bound, often one that is near it or has few bits.
func below(t *rapid.T, bound *big.Int) *big.Int {
	digits := rapid.SliceOfN(rapid.OneOf(rapid.Byte(), rapid.SampledFrom([]byte{0, 0xff})), 0, 80).Draw(t, "digits")
	x := new(big.Int).SetBytes(digits)
	if rapid.Bool().Draw(t, "negative") {
		x.Neg(x)
	}
	return x.Mod(x, bound)
}

func checkField[E element](t *testing.T, p *big.Int) {
	f := newField[E](p)
	rapid.Check(t, func(t *rapid.T) {
		a, b := below(t, p), below(t, p)
		x, _ := f.decode(a.Bytes())
		y, _ := f.decode(b.Bytes())
		for want, operation := range map[*big.Int]func(z, x, y *E){
			new(big.Int).Add(a, b): f.add, new(big.Int).Sub(a, b): f.sub, new(big.Int).Mul(a, b): f.mul,
			new(big.Int).Exp(a, new(big.Int).Sub(p, big.NewInt(2)), p): func(z, x, _ *E) { f.invert(z, x) },
		} {
			z, got := x, p.Bytes()
			operation(&z, &z, &y)
			if f.encode(got, &z); new(big.Int).SetBytes(got).Cmp(want.Mod(want, p)) != 0 {
				t.Fatalf("%x and %x give %x, not %x", a, b, got, want)
			}
		}
	})
}

func TestFieldsAgreeWithMathBig(t *testing.T) { isa.Each(t, checkFields) }

func checkFields(t *testing.T) {
	checkField[[4]uint64](t, BrainpoolP224r1.P)
	checkField[[4]uint64](t, elliptic.P256().Params().P) // which fills its limbs
	checkField[[5]uint64](t, BrainpoolP320r1.N)
	checkField[[6]uint64](t, BrainpoolP384r1.P)
	checkField[[8]uint64](t, BrainpoolP512r1.P)
	checkField[[9]uint64](t, elliptic.P521().Params().P)
	checkField[[9]uint64](t, elliptic.P521().Params().N)
}

func TestCurvesAgreeWithTheStandardLibrary(t *testing.T) {
	for _, standard := range []elliptic.Curve{elliptic.P224(), elliptic.P521()} {
		n := NIST(standard)
		c, size := New(n), n.Size()
		generator := slices.Concat(n.X.FillBytes(make([]byte, size)), n.Y.FillBytes(make([]byte, size)))
		rapid.Check(t, func(t *rapid.T) {
			d, digest := below(t, n.N).FillBytes(make([]byte, size)), rapid.SliceOfN(rapid.Byte(), 1, 80).Draw(t, "digest")
			theirs, theirErr := ecdsa.ParseRawPrivateKey(standard, d)
			point, err := c.PublicKey(d)
			if (err == nil) != (theirErr == nil) {
				t.Fatalf("got %v, want %v", err, theirErr)
			} else if err != nil {
				return
			}
			want, _ := theirs.PublicKey.Bytes()
			if product, _ := c.Multiply(d, generator); !bytes.Equal(point, want[1:]) || !bytes.Equal(product, point) {
				t.Fatalf("got %x and %x, want %x", point, product, want)
			}
			signature := make([]byte, 2*size)
			c.Sign(signature, d, digest)
			if !ecdsa.Verify(&theirs.PublicKey, digest, new(big.Int).SetBytes(signature[:size]), new(big.Int).SetBytes(signature[size:])) {
				t.Fatal("they refuse our signature")
			}
			r, s, _ := ecdsa.Sign(rand.Reader, theirs, digest)
			r.FillBytes(signature[:size])
			if s.FillBytes(signature[size:]); !c.Verify(point, digest, signature) {
				t.Fatal("we refuse their signature")
			}
		})
	}
}

// Under the key 1, the digest r makes both terms of a verification the same point, and n - r makes them opposite.
func TestVerifyingAtTheEdges(t *testing.T) {
	n := BrainpoolP256r1
	c, bytesOf := New(n), func(x *big.Int) []byte { return x.FillBytes(make([]byte, 32)) }
	generator := slices.Concat(bytesOf(n.X), bytesOf(n.Y))
	twice, _ := c.PublicKey(bytesOf(big.NewInt(2)))
	r := twice[:32]
	if !c.Verify(generator, r, slices.Concat(r, r)) {
		t.Error("a sum that is a doubling is wrong")
	}
	negated, zero := bytesOf(new(big.Int).Sub(n.N, new(big.Int).SetBytes(r))), make([]byte, 32)
	for i, bad := range [][3][]byte{{negated, r, r}, {zero, zero, r}, {r, r, zero}, {r, r, bytesOf(n.N)}, {r, bytesOf(n.N), r}} {
		if c.Verify(generator, bad[0], slices.Concat(bad[1], bad[2])) {
			t.Errorf("bad signature %d passes", i)
		}
	}
	for _, bad := range [][]byte{make([]byte, 64), slices.Concat(bytesOf(n.X), bytesOf(new(big.Int).Add(n.Y, n.P))), slices.Concat(r, r)} {
		if _, err := c.Multiply(r, bad); err == nil {
			t.Errorf("%x passes for a point", bad)
		}
	}
}
