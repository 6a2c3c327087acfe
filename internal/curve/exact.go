package curve

import "github.com/warphsm/warphsm/internal/field"

// This file covers every case of addition, in variable time.

type jacobian = Jacobian[field.Element]

// The widths of the non-adjacent forms. A point has 2^(width-2) odd multiples.
const generatorWidth, pointWidth = 8, 5

// A sparseTerm is a scalar in non-adjacent form, lowest digit first, and its point's odd multiples.
type sparseTerm struct {
	digits    [257]int8
	multiples []Point
}

func (t *sparseTerm) set(k *field.Element, width uint, multiples []Point) {
	t.multiples = multiples
	words, carry := [6]uint64{k[0], k[1], k[2], k[3]}, uint64(0)
	for bit := uint(0); bit < uint(len(t.digits)); bit++ {
		window := (words[bit/64]>>(bit%64)|words[bit/64+1]<<(64-bit%64))&(1<<width-1) + carry
		if window&1 == 1 {
			carry = window >> (width - 1)
			t.digits[bit] = int8(window - carry<<width)
			bit += width - 1
		}
	}
}

// evaluateExactly computes item i of s by doubling and adding.
func (c *Curve) evaluateExactly(s *Sum, i int) (sum jacobian) {
	w := c.single.acquire()
	defer w.release()
	var terms [2]sparseTerm
	if s.Base != nil {
		terms[0].set(&s.Base[i], generatorWidth, c.generatorMultiples())
	}
	if s.Table != nil {
		terms[1].set(&s.Scalars[i], pointWidth, w.oddMultiples([]Point{s.Table.Point}, 1<<(pointWidth-2)))
	} else if s.Points != nil {
		terms[1].set(&s.Scalars[i], pointWidth, w.oddMultiples(s.Points[i:i+1], 1<<(pointWidth-2)))
	}
	for bit := len(terms[0].digits) - 1; bit >= 0; bit-- {
		c.single.double(&w.step, &w.step)
		for j := range terms {
			if d := terms[j].digits[bit]; d != 0 {
				p := terms[j].multiples[max(d, -d)/2]
				if d < 0 {
					c.P.Neg(&p.Y, &p.Y)
				}
				c.addExactly(&w.step, &p)
			}
		}
	}
	return w.step
}

// Add returns p + q, for public points other than infinity.
func (c *Curve) Add(p, q Point) Point {
	var sum jacobian
	c.addExactly(&sum, &p)
	c.addExactly(&sum, &q)
	return c.affine(&sum)
}

func (c *Curve) addExactly(to *jacobian, addend *Point) {
	sum, p := field.Borrow(to), field.Borrow(addend)
	if sum.Z.IsZero() {
		c.single.lift(sum, p)
		return
	}
	c.single.addMixed(sum, sum, p)
	// With equal x, the new X is the square of the difference in y.
	if sum.Z.IsZero() && sum.X.IsZero() {
		c.single.lift(sum, p)
		c.single.double(sum, sum)
	}
}

func (c *Curve) affine(p *jacobian) (out Point) {
	var inverse field.Element
	c.P.Invert(&inverse, &p.Z)
	c.single.toAffine(field.Borrow(&out), field.Borrow(p), field.Borrow(&inverse))
	return out
}
