package curve

import "github.com/warphsm/warphsm/internal/field"

// This file covers every case of addition, in variable time.

type jacobian = Jacobian[field.Element]

// evaluateExactly computes item i of s by doubling and adding.
func (c *Curve) evaluateExactly(s *Sum, i int) jacobian {
	var scalars [2]field.Element
	points := [2]Point{c.G.Point}
	if s.Base != nil {
		scalars[0] = s.Base[i]
	}
	if s.Table != nil {
		scalars[1], points[1] = s.Scalars[i], s.Table.Point
	} else if s.Points != nil {
		scalars[1], points[1] = s.Scalars[i], s.Points[i]
	}
	var sum jacobian
	for bit := 255; bit >= 0; bit-- {
		c.single.double(&sum, &sum)
		for j, k := range scalars {
			if k[bit/64]>>(bit%64)&1 == 1 {
				c.addExactly(&sum, &points[j])
			}
		}
	}
	return sum
}

// Add returns p + q, for public points other than infinity.
func (c *Curve) Add(p, q Point) Point {
	var sum jacobian
	c.addExactly(&sum, &p)
	c.addExactly(&sum, &q)
	return c.affine(&sum)
}

func (c *Curve) addExactly(sum *jacobian, p *Point) {
	sum, p = field.Borrow(sum), field.Borrow(p)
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
