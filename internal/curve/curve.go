// Package curve multiplies points of the SM2 and P-256 curves by scalars, one at a time or eight
// at once, with one code for both.
//
// Scalars are plain numbers below the order. In Evaluate no branch and no address depends on them,
// with one exception: the few scalars for which a formula meets equal or opposite points are done
// again in variable time (exact.go). They are the same few for every point, so the product alone
// already gives them away.
package curve

import (
	"sync"

	"github.com/warphsm/warphsm/internal/field"
	"github.com/warphsm/warphsm/internal/isa"
)

// A Point has its coordinates in Montgomery form. The zero value is the point at infinity.
type Point = Affine[field.Element]

// Chunk is the most items that one call takes: enough to make their shared inversion cheap, and
// few enough for their tables to stay in the second-level cache.
const Chunk = 128

// A Curve is y² = x³ - 3x + B over P, with a generator G of prime order N.
type Curve struct {
	P, N *field.Modulus
	B    field.Element
	G    *Table

	generatorMultiples func() []Point

	single engine[field.Element]
	lanes  engine[field.Lanes]
}

// formulas are a curve's functions from internal/gen.
type formulas[E field.Value] struct {
	double       func(out, a *Jacobian[E])
	doubleEach   func(out, a []Jacobian[E])
	addJacobian  func(out, a, b *Jacobian[E])
	addMixed     func(out, a *Jacobian[E], b *Affine[E])
	addMixedEach func(out, a []Jacobian[E], b []Affine[E])
	addXYZZ      func(out, a *XYZZ[E], b *Affine[E])
	addXYZZEach  func(out, a []XYZZ[E], b []Affine[E])
	addAffine    func(out *XYZZ[E], a, b *Affine[E])
	toJacobian   func(out *Jacobian[E], a *XYZZ[E])
	toAffine     func(out *Affine[E], a *Jacobian[E], inverse *E)
	rightSide    func(out, x, b *E)

	timesRun       func(out, product *E, a, b *Affine[E])
	timesRunEach   func(out, product []E, a, b []Affine[E])
	addSharing     func(out, a, b *Affine[E], first, second *E)
	addSharingEach func(out, a, b []Affine[E], first, second []E)
	startCoZ       func(out *CoZ[E], a *Affine[E])
	stepCoZ        func(out, a *CoZ[E])
	scale          func(out, a *Affine[E], z *E)
}

func newCurve(p, n *field.Modulus, b, x, y field.Element, single formulas[field.Element], lanes formulas[field.Lanes]) *Curve {
	c := &Curve{P: p, N: n, B: b}
	c.single.init(c, single, func(t *Table) *comb[field.Element] { return t.single() })
	c.lanes.init(c, lanes, func(t *Table) *comb[field.Lanes] { return t.lanes() })
	c.G = c.NewTable(Point{x, y})
	c.generatorMultiples = sync.OnceValue(func() []Point {
		return c.single.newWorkspace().oddMultiples([]Point{c.G.Point}, 1<<(generatorWidth-2))
	})
	return c
}

// A Table holds multiples of a point that is used often, which spare all doublings. Each of its
// forms is built on first use, in the time of ten multiplications or less.
type Table struct {
	Point  Point
	single func() *comb[field.Element]
	lanes  func() *comb[field.Lanes]
	spread func() []Affine[field.Lanes]
}

// NewTable returns a table for a point of the curve.
func (c *Curve) NewTable(p Point) *Table {
	return &Table{
		Point:  p,
		single: sync.OnceValue(func() *comb[field.Element] { return c.single.newComb(p, singleCombWindow) }),
		lanes:  sync.OnceValue(func() *comb[field.Lanes] { return c.lanes.newComb(p, laneCombWindow) }),
		spread: sync.OnceValue(func() []Affine[field.Lanes] { return c.newSpread(p) }),
	}
}

// A Sum describes, for each item i, the point Base[i]·G + Scalars[i]·Q. Q is Table's point if
// there is a Table, and otherwise Points[i]. Either Base or Scalars may be nil.
type Sum struct {
	Base, Scalars []field.Element
	Table         *Table
	Points        []Point
}

// A term is a Table's point times a scalar for each item.
type term struct {
	table   *Table
	scalars []field.Element
}

// fewestForLanes is the number of items from which a lane for each, with some idle, is fastest.
func (s *Sum) fewestForLanes() int {
	if s.Points != nil {
		return 2
	}
	return 4
}

// An outcome takes each item's result in one of two forms.
type outcome struct {
	points    []Point
	jacobians []jacobian
}

func (o *outcome) items() int { return len(o.points) + len(o.jacobians) }

func (c *Curve) evaluate(out *outcome, s *Sum) {
	switch {
	case out.items() == 0:
	case !isa.IFMA:
		c.single.evaluate(out, s, (*workspace[field.Element]).sum)
	case out.items() < s.fewestForLanes():
		c.single.evaluate(out, s, sumSpread)
	default:
		c.lanes.evaluate(out, s, (*workspace[field.Lanes]).sum)
	}
}

// Evaluate computes s for each of at most Chunk items. The points must be on the curve.
func (c *Curve) Evaluate(out []Point, s *Sum) {
	c.evaluate(&outcome{points: out}, s)
	for i := range out {
		if IsInfinity(&out[i]) {
			sum := c.evaluateExactly(s, i)
			out[i] = c.affine(&sum)
		}
	}
}

// Match is Evaluate for public sums, where all that matters is whether each one's x is xs[i] modulo
// n. That needs no inversion. It overwrites scratch, and calls differs for the items that do not.
func (c *Curve) Match(xs []field.Element, s *Sum, scratch []Jacobian[field.Element], differs func(i int)) {
	// With no lanes to keep in step and no table, skipping the zero digits is fastest.
	sparse := !isa.IFMA && s.Points != nil
	if !sparse {
		c.evaluate(&outcome{jacobians: scratch[:len(xs)]}, s)
	}
	for i := range xs {
		if sparse || scratch[i].Z.IsZero() {
			scratch[i] = c.evaluateExactly(s, i)
		}
		if !c.hasX(&scratch[i], xs[i]) {
			differs(i)
		}
	}
}

// hasX tries x, and x + n if that is below p too.
func (c *Curve) hasX(p *jacobian, x field.Element) bool {
	var zz, want, scaled field.Element
	c.P.Sqr(&zz, &p.Z)
	c.P.ToPlain(&want, &p.X)
	if c.P.Mul(&scaled, &x, &zz); scaled != want {
		n := c.N.Prime()
		// The sum wraps round to below n just if it is not below p.
		if c.P.Add(&x, &x, &n); c.N.Exceeds(&x) {
			return false
		}
		c.P.Mul(&scaled, &x, &zz)
	}
	return scaled == want && !zz.IsZero()
}

// IsInfinity reports whether p is the point at infinity. No other has y = 0, as the order is odd.
func IsInfinity(p *Point) bool { return p.Y.IsZero() }

// Decode sets p from x‖y, and reports whether that is a point of the curve.
func (c *Curve) Decode(p *Point, b []byte) bool {
	if len(b) != 2*field.Size || !c.P.Decode(&p.X, b) || !c.P.Decode(&p.Y, b[field.Size:]) {
		return false
	}
	var left, right field.Element
	c.P.Sqr(&left, &p.Y)
	c.single.rightSide(field.Borrow(&right), field.Borrow(&p.X), &c.B)
	return left == right
}

// Encode writes x‖y.
func (c *Curve) Encode(b []byte, p *Point) {
	c.P.Encode(b, &p.X)
	c.P.Encode(b[field.Size:], &p.Y)
}
