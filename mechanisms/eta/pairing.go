// Package eta computes the eta-T pairing on y² + y = x³ + x over F(2^1223).
//
// Discrete logarithms in fields of small characteristic have become easy, so this curve protects
// nothing. It is here for research and for checking old data. No key may rest on it, and the code
// does not run in constant time.
package eta

import "fmt"

// A field element is a big-endian number whose bit i is the coefficient of x^i. A point is x‖y. A
// pairing is its coefficients of 1, u, v and uv, where u² = u + 1 and v² = v + u.
const (
	ElementSize = (degree + 7) / 8
	PointSize   = 2 * ElementSize
	PairingSize = 4 * ElementSize
)

const steps = (degree + 1) / 2

// Pair writes the pairing of two points of order r to the first PairingSize bytes of out.
func Pair(out, encodedP, encodedQ []byte) error {
	p, err := parsePoint(encodedP)
	if err != nil {
		return fmt.Errorf("point P: %w", err)
	}
	q, err := parsePoint(encodedQ)
	if err != nil {
		return fmt.Errorf("point Q: %w", err)
	}
	e := finalPower(miller(p, q))
	putElements(out, e.c0.c0, e.c0.c1, e.c1.c0, e.c1.c1)
	return nil
}

// miller is the loop of Barreto, Galbraith, Ó hÉigeartaigh and Scott, with the distortion map
// (x, y) → (x + u², y + xu + v).
func miller(p, q point) quartic {
	t := p.x.add(one)
	f := quartic{quadratic{t.mul(t.add(q.x)).add(p.y).add(q.y), t.add(q.x)}, quadratic{c0: one}}
	for range steps {
		f = f.mulLine(tangent(p, q))
		p = point{p.x.sqrt(), p.y.sqrt()}
		q = point{q.x.square(), q.y.square()}
	}
	return f
}

// tangent returns one step's line, without its term v.
func tangent(p, q point) quadratic {
	return quadratic{p.x.mul(q.x).add(p.y).add(q.y).add(one), p.x.add(q.x)}
}

// finalPower returns f^((q² - 1)(q + 1 - 2^612)). After the first factor, conjugation inverts.
func finalPower(f quartic) quartic {
	conjugate := f.conjugate()
	h := conjugate.mul(conjugate).mul(quartic{c0: f.mul(conjugate).c0.inverse()})
	return h.powerQ().mul(h).mul(h.frobenius(steps).conjugate())
}
