package curve

import (
	"slices"
	"sync"

	"github.com/warphsm/warphsm/internal/field"
)

// An engine is a curve's arithmetic on E. It works on groups of as many items as E has lanes.
type engine[E field.Value] struct {
	formulas[E]
	*field.Field[E]
	curve *Curve
	pool  sync.Pool
}

// A workspace holds all that an engine computes on, so that it lies on cache lines' boundaries,
// is allocated once, and can be wiped.
type workspace[E field.Value] struct {
	*engine[E]
	*scratch[E]
	digits    []digits
	fixed     []XYZZ[E]
	sums      []Jacobian[E]
	multiples []Jacobian[E]
	points    []Affine[E]
	tables    []Affine[E]
	inverses  []E
}

type scratch[E field.Value] struct {
	entry, first Affine[E]
	step         Jacobian[E]
	coordinates  [2][field.LaneCount]field.Element
}

func (e *engine[E]) init(c *Curve, f formulas[E]) {
	e.formulas, e.Field, e.curve = f, field.Over[E](c.P), c
	e.pool.New = func() any { return e.newWorkspace() }
}

func (e *engine[E]) newWorkspace() *workspace[E] {
	return &workspace[E]{engine: e, scratch: new(scratch[E])}
}

// resize sets the length of s to n, and returns it.
func resize[T any](s *[]T, n int) []T {
	*s = slices.Grow((*s)[:0], n)[:n]
	return *s
}

func groupsOf[E field.Value](items int) int { return (items + field.Width[E]() - 1) / field.Width[E]() }

// evaluate leaves the point at infinity wherever a formula met a case that it does not cover.
func (e *engine[E]) evaluate(out []Point, s *Sum, combOf func(*Table) *comb[E]) {
	w := e.pool.Get().(*workspace[E])
	groups := groupsOf[E](len(out))
	sums, fixed := resize(&w.sums, groups), resize(&w.fixed, groups)
	if s.Points != nil {
		w.multiply(sums, s.Scalars[:len(out)], s.Points[:len(out)])
	}
	if s.Base != nil {
		w.addFixed(fixed, combOf(e.curve.G), s.Base[:len(out)], true)
	}
	if s.Table != nil {
		w.addFixed(fixed, combOf(s.Table), s.Scalars[:len(out)], s.Base == nil)
	}
	for g := range sums {
		if s.Points == nil {
			e.toJacobian(&sums[g], &fixed[g])
		} else if s.Base != nil {
			e.toJacobian(&w.step, &fixed[g])
			e.addJacobian(&sums[g], &sums[g], &w.step)
		}
	}
	w.normalize(resize(&w.points, groups), sums)
	w.unpack(out, w.points)
	w.wipe()
	e.pool.Put(w)
}

// wipe clears what depends on the scalars.
func (w *workspace[E]) wipe() {
	clear(w.digits)
	clear(w.fixed)
	clear(w.sums)
	clear(w.points)
	clear(w.inverses)
	field.Wipe(w.scratch)
}

// normalize makes points affine, with one inversion for all.
func (w *workspace[E]) normalize(out []Affine[E], points []Jacobian[E]) {
	inverses := resize(&w.inverses, 2*len(points))
	for i := range points {
		inverses[i] = points[i].Z
	}
	w.InvertAll(inverses[:len(points)], inverses[len(points):])
	for i := range points {
		w.toAffine(&out[i], &points[i], &inverses[i])
	}
}

func (w *workspace[E]) pack(points []Point) []Affine[E] {
	packed, xs, ys := resize(&w.points, groupsOf[E](len(points))), &w.coordinates[0], &w.coordinates[1]
	for g := range packed {
		group := groupAt[E](points, g)
		for i := range group {
			xs[i], ys[i] = group[i].X, group[i].Y
		}
		w.Pack(&packed[g].X, xs[:len(group)])
		w.Pack(&packed[g].Y, ys[:len(group)])
	}
	return packed
}

func (w *workspace[E]) unpack(points []Point, packed []Affine[E]) {
	xs, ys := &w.coordinates[0], &w.coordinates[1]
	for g := range packed {
		group := groupAt[E](points, g)
		w.Unpack(xs[:len(group)], &packed[g].X)
		w.Unpack(ys[:len(group)], &packed[g].Y)
		for i := range group {
			group[i] = Point{xs[i], ys[i]}
		}
	}
}

// groupAt returns the items of group g. The last group may be short.
func groupAt[E field.Value, T any](items []T, g int) []T {
	return items[g*field.Width[E]() : min((g+1)*field.Width[E](), len(items))]
}

func (e *engine[E]) lift(out *Jacobian[E], p *Affine[E]) {
	out.X, out.Y = p.X, p.Y
	e.SetOne(&out.Z)
}

// oddMultiples returns P, 3P, 5P and so on, count of them for each group of points in turn.
func (w *workspace[E]) oddMultiples(points []Point, count int) []Affine[E] {
	packed := w.pack(points)
	multiples := resize(&w.multiples, len(packed)*count)
	for g := range packed {
		row := multiples[g*count:][:count]
		w.lift(&row[0], &packed[g])
		w.double(&w.step, &row[0])
		w.addMixed(&row[1], &w.step, &packed[g])
		for i := 2; i < count; i++ {
			w.addJacobian(&row[i], &row[i-1], &w.step)
		}
	}
	w.normalize(resize(&w.tables, len(multiples)), multiples)
	return w.tables
}
