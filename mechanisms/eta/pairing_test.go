package eta

import (
	"errors"
	"io"
	"math/big"
	"slices"
	"testing"
)

var unity = quartic{c0: quadratic{c0: one}}

func twoTo(n uint) *big.Int { return new(big.Int).Lsh(big.NewInt(1), n) }

// order returns r.
func order() *big.Int {
	n := twoTo(1223)
	return n.Add(n, twoTo(612)).Add(n, twoTo(0)).Div(n, big.NewInt(5))
}

func (a quartic) power(n *big.Int) quartic {
	result := unity
	for i := n.BitLen() - 1; i >= 0; i-- {
		if result = result.mul(result); n.Bit(i) == 1 {
			result = result.mul(a)
		}
	}
	return result
}

// times returns n·p by the textbook's tangents and chords. No partial sum may be ±p or infinity.
func (p point) times(n *big.Int) point {
	result := p
	for i := n.BitLen() - 2; i >= 0; i-- {
		slope := result.x.square().add(one)
		x := slope.square()
		result = point{x, slope.mul(x.add(result.x)).add(result.y).add(one)}
		if n.Bit(i) == 1 {
			result = result.add(p)
		}
	}
	return result
}

func (p point) encode() []byte {
	encoded := make([]byte, PointSize)
	putElements(encoded, p.x, p.y)
	return encoded
}

func drawPoint(t testing.TB, random io.Reader) point {
	t.Helper()
	encoded := make([]byte, PointSize)
	if err := RandomPoint(encoded, random); err != nil {
		t.Fatal(err)
	}
	p, err := parsePoint(encoded)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func pair(p, q point) quartic { return finalPower(miller(p, q)) }

func TestBilinearInBothArguments(t *testing.T) {
	random := seeded()
	for range 2 {
		p, q, s := drawPoint(t, random), drawPoint(t, random), drawPoint(t, random)
		n := new(big.Int).SetUint64(random.Uint64())
		e := pair(p, q)
		for claim, holds := range map[string]bool{
			"e(nP, Q) = e(P, Q)^n":         pair(p.times(n), q) == e.power(n),
			"e(P, nQ) = e(P, Q)^n":         pair(p, q.times(n)) == e.power(n),
			"e(P + S, Q) = e(P, Q)e(S, Q)": pair(p.add(s), q) == e.mul(pair(s, q)),
			"e(P, Q + S) = e(P, Q)e(P, S)": pair(p, q.add(s)) == e.mul(pair(p, s)),
		} {
			if !holds {
				t.Errorf("%s fails", claim)
			}
		}
	}
}

func TestValuesHaveTheOrderOfTheGroup(t *testing.T) {
	r := order()
	if !r.ProbablyPrime(1) {
		t.Fatal("r is not prime")
	}
	random := seeded()
	p, q := drawPoint(t, random), drawPoint(t, random)
	if p.times(r.Sub(r, twoTo(0))) != (point{p.x, p.y.add(one)}) {
		t.Error("(r - 1)P is not -P")
	}
	for _, e := range []quartic{pair(p, q), pair(p, p)} {
		if e == unity {
			t.Error("the pairing is degenerate")
		}
		if e.power(order()) != unity {
			t.Error("e^r is not 1")
		}
	}
}

// The published loop has other terms, which the curve's equation turns into ours, and a plain power.
func TestAgreesWithThePublishedAlgorithm(t *testing.T) {
	random := seeded()
	p, q := drawPoint(t, random), drawPoint(t, random)
	x1, y1, x2, y2 := p.x, p.y, q.x, q.y
	line := func(c0, c1 element) quartic { return quartic{quadratic{c0, c1}, quadratic{c0: one}} }
	s := x1.add(one)
	f := line(s.mul(x1.add(x2).add(one)).add(y1).add(y2), s.add(x2))
	for range 612 {
		s, x1, y1 = x1, x1.sqrt(), y1.sqrt()
		f = f.mul(line(s.mul(x1.add(x2)).add(y1).add(y2).add(x1).add(one), s.add(x2)))
		x2, y2 = x2.square(), y2.square()
	}
	exponent := twoTo(4 * 1223)
	exponent.Sub(exponent, twoTo(0)).Div(exponent, order()).Div(exponent, big.NewInt(5))
	e, want, got := f.power(exponent), make([]byte, PairingSize), make([]byte, PairingSize)
	putElements(want, e.c0.c0, e.c0.c1, e.c1.c0, e.c1.c1)
	if err := Pair(got, p.encode(), q.encode()); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %x, %v; want %x", got, err, want)
	}
}

func TestUnfitPointsAreNamed(t *testing.T) {
	random := seeded()
	good, out := drawPoint(t, random), make([]byte, PairingSize)
	refused := func(encoded []byte, want error) {
		t.Helper()
		for _, err := range []error{Pair(out, encoded, good.encode()), Pair(out, good.encode(), encoded)} {
			if !errors.Is(err, want) {
				t.Errorf("%x: got %v, want %v", encoded, err, want)
			}
		}
	}
	refused(nil, ErrLength)
	refused(good.encode()[1:], ErrLength)
	refused(append(good.encode(), 0), ErrLength)
	refused(point{good.x, good.y.add(element{2})}.encode(), ErrCurve)
	refused(point{good.x.add(element{words - 1: 1 << topBit}), good.y}.encode(), ErrRange)
	for _, small := range []point{{}, {x: one}, {y: one}, {one, one}} {
		refused(small.encode(), ErrSubgroup)
		for range 3 {
			refused(drawPoint(t, random).add(small).encode(), ErrSubgroup)
		}
	}
}

func BenchmarkPair(b *testing.B) {
	random := seeded()
	p, q, out := drawPoint(b, random).encode(), drawPoint(b, random).encode(), make([]byte, PairingSize)
	for b.Loop() {
		if err := Pair(out, p, q); err != nil {
			b.Fatal(err)
		}
	}
}
