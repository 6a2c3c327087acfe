// Package curve multiplies points of curves of prime order by scalars, one at a time or eight
// at once, with one code for both.
//
// Scalars are plain numbers below the order. In Evaluate no branch and no address depends on them,
// with one exception: the few scalars for which a formula meets equal or opposite points are done
// again in variable time (exact.go). They are the same few for every point, so the product alone
// already gives them away.
//
// Coordinates are in Montgomery form, and the zero Affine is the point at infinity.
package curve

import (
	"sync"

	"github.com/warphsm/warphsm/internal/comb"
	"github.com/warphsm/warphsm/internal/field"
	"github.com/warphsm/warphsm/internal/isa"
)

// Chunk is the most items that one call takes: enough to make their shared inversion cheap, and
// few enough for their tables to stay in the second-level cache.
const Chunk = 128

// A Curve is y² = x³ + Ax + B over P, with a generator G of prime order N.
type Curve[S field.AnyElement] struct {
	P, N *field.Modulus[S]
	A, B S
	G    *Table[S]

	endomorphism       *endomorphism // or nil
	generatorMultiples func() []Affine[S]

	single engine[S, S]
	// lanes is the engine on the Lanes of this width.
	lanes interface{ EvaluateInLanes(outcome[S], Sum[S]) }
}

// formulas are a curve's functions from internal/gen.
type formulas[E field.AnyValue] struct {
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

func newCurve[S field.AnyElement, L field.AnyValue](p, n *field.Modulus[S], a, b, x, y S, single formulas[S], inLanes formulas[L]) *Curve[S] {
	lanes := new(engine[S, L])
	c := &Curve[S]{P: p, N: n, A: a, B: b, G: &Table[S]{Point: Affine[S]{x, y}}, lanes: lanes}
	c.single.init(c, single, singleCombWindow)
	lanes.init(c, inLanes, laneCombWindow)
	c.generatorMultiples = sync.OnceValue(func() []Affine[S] {
		return c.single.newWorkspace().oddMultiples([]Affine[S]{c.G.Point}, 1<<(generatorWidth-2))
	})
	return c
}

func (*Curve[S]) digitCount(window int) int { return comb.Rows(8*field.SizeOf[S](), window) }

// A Table holds multiples of a point of the curve that is used often, which spare all doublings.
// Each of its forms is built on first use, in the time of ten multiplications or less.
type Table[S field.AnyElement] struct {
	Point         Affine[S]
	combs, spread comb.Forms
}

// A Sum describes, for each item i, the point Base[i]·G + Scalars[i]·Q. Q is Table's point if
// there is a Table, and otherwise Points[i]. Either Base or Scalars may be nil.
type Sum[S field.AnyElement] struct {
	Base, Scalars []S
	Table         *Table[S]
	Points        []Affine[S]
}

// A term is a Table's point times a scalar for each item.
type term[S field.AnyElement] struct {
	table   *Table[S]
	scalars []S
}

// fewestForLanes is the number of items from which a lane for each, with some idle, is fastest.
func (s *Sum[S]) fewestForLanes() int {
	if s.Points != nil {
		return 2
	}
	return 4
}

// fewestForAVX2 is the same for the lanes of AVX2, which are too slow to spread one item over.
const fewestForAVX2 = 6

func usesLanes(items int) bool { return isa.Lanes || isa.AVX2 && items >= fewestForAVX2 }

// An outcome takes each item's result in one of two forms.
type outcome[S field.AnyElement] struct {
	points    []Affine[S]
	jacobians []Jacobian[S]
}

func (o *outcome[S]) items() int { return len(o.points) + len(o.jacobians) }

func (c *Curve[S]) evaluate(out outcome[S], s *Sum[S]) {
	switch {
	case out.items() == 0:
	case usesLanes(out.items()):
		c.lanes.EvaluateInLanes(out, *s)
	default:
		c.single.evaluate(&out, s, (*workspace[S, S]).sum)
	}
}

func (e *engine[S, E]) EvaluateInLanes(out outcome[S], s Sum[S]) {
	if out.items() < s.fewestForLanes() {
		e.curve.single.evaluate(&out, &s, e.sumSpread)
	} else {
		e.evaluate(&out, &s, (*workspace[S, E]).sum)
	}
}

// Evaluate computes s for each of at most Chunk items. The points must be on the curve.
func (c *Curve[S]) Evaluate(out []Affine[S], s *Sum[S]) {
	c.evaluate(outcome[S]{points: out}, s)
	for i := range out {
		if IsInfinity(&out[i]) {
			sum := c.evaluateExactly(s, i)
			out[i] = c.affine(&sum)
		}
	}
}

// Match is Evaluate for public sums, where all that matters is whether each one's x is xs[i] modulo
// n. That needs no inversion. It overwrites scratch, and calls differs for the items that do not.
func (c *Curve[S]) Match(xs []S, s *Sum[S], scratch []Jacobian[S], differs func(i int)) {
	// With no lanes to keep in step and no table, skipping the zero digits is fastest.
	sparse := !usesLanes(len(xs)) && s.Points != nil
	if !sparse {
		c.evaluate(outcome[S]{jacobians: scratch[:len(xs)]}, s)
	}
	for i := range xs {
		if sparse || field.IsZero(&scratch[i].Z) {
			scratch[i] = c.evaluateExactly(s, i)
		}
		if !c.hasX(&scratch[i], xs[i]) {
			differs(i)
		}
	}
}

// hasX tries x, and x + n if that is below p too.
func (c *Curve[S]) hasX(p *Jacobian[S], x S) bool {
	var zz, want, scaled S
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
	return scaled == want && !field.IsZero(&zz)
}

// IsInfinity reports whether p is the point at infinity. No other has y = 0, as the order is odd.
func IsInfinity[S field.AnyElement](p *Affine[S]) bool { return field.IsZero(&p.Y) }

// Decode sets p from x‖y, and reports whether that is a point of the curve.
func (c *Curve[S]) Decode(p *Affine[S], b []byte) bool {
	size := field.SizeOf[S]()
	if len(b) != 2*size || !c.P.Decode(&p.X, b) || !c.P.Decode(&p.Y, b[size:]) {
		return false
	}
	var left, right S
	c.P.Sqr(&left, &p.Y)
	c.single.rightSide(field.Noescape(&right), field.Noescape(&p.X), &c.B)
	return left == right
}

// Lift writes a y for x, if the curve has one and p is 3 modulo 4. Decode tells whether it has.
func (c *Curve[S]) Lift(y, x []byte) {
	var a, root S
	c.P.Decode(&a, x)
	c.single.rightSide(field.Noescape(&a), field.Noescape(&a), &c.B)
	c.P.Sqrt(&root, &a)
	c.P.Encode(y, &root)
}

// Encode writes x‖y.
func (c *Curve[S]) Encode(b []byte, p *Affine[S]) {
	c.P.Encode(b, &p.X)
	c.P.Encode(b[field.SizeOf[S]():], &p.Y)
}
