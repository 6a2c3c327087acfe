package eta

import (
	"errors"
	"fmt"
	"io"
)

// The ways in which a point can be unfit.
var (
	ErrLength   = fmt.Errorf("not %d bytes long", PointSize)
	ErrRange    = fmt.Errorf("a coordinate has more than %d bits", degree)
	ErrCurve    = errors.New("not on the curve y² + y = x³ + x")
	ErrSubgroup = errors.New("on the curve, but not of prime order (multiply it by the cofactor, 5)")
)

// A point of y² + y = x³ + x other than the one at infinity. The curve has 2^1223 + 2^612 + 1 = 5r
// points, and r is prime.
type point struct{ x, y element }

func parsePoint(encoded []byte) (point, error) {
	if len(encoded) != PointSize {
		return point{}, ErrLength
	}
	x, xInRange := parseElement(encoded[:ElementSize])
	y, yInRange := parseElement(encoded[ElementSize:])
	switch p := (point{x, y}); {
	case !xInRange || !yInRange:
		return point{}, ErrRange
	case !p.onCurve():
		return point{}, ErrCurve
	case !p.inSubgroup():
		return point{}, ErrSubgroup
	default:
		return p, nil
	}
}

func cubic(x element) element { return x.square().add(one).mul(x) }

func (p point) onCurve() bool { return p.y.square().add(p.y) == cubic(p.x) }

// inSubgroup reports whether p has order r, which is when its Tate pairing of order 5 with the
// distorted point (0, 0) is 1. That pairing is a power of the cube of a norm: that of the tangent at
// the distorted point, evaluated at p, down to F(16). The cube is 1 when the norm lies in F(4).
func (p point) inSubgroup() bool {
	line := quartic{tangent(p, point{}), quadratic{c0: one}}
	return frobeniusProduct(line, degree).c1 == quadratic{}
}

// add returns p + q for points whose x differ.
func (p point) add(q point) point {
	slope := p.y.add(q.y).mul(p.x.add(q.x).inverse())
	x := slope.square().add(p.x).add(q.x)
	return point{x, slope.mul(x.add(p.x)).add(p.y).add(one)}
}

// RandomPoint writes a random point of order r to the first PointSize bytes of out.
func RandomPoint(out []byte, random io.Reader) error {
	seed := make([]byte, ElementSize)
	for {
		if _, err := io.ReadFull(random, seed); err != nil {
			return fmt.Errorf("drawing a point: %w", err)
		}
		sign := element{uint64(seed[0] >> 7)}
		seed[0] &= 0x7f
		x, _ := parseElement(seed)
		p := point{x, cubic(x).halfTrace().add(sign)}
		if p.onCurve() && x != x.square() {
			// Squaring the coordinates fixes just the five points over F(2), so this clears the cofactor.
			p = point{x.square(), p.y.square().add(one)}.add(p)
			putElements(out, p.x, p.y)
			return nil
		}
	}
}
