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
	curve  *Curve
	combOf func(*Table) *comb[E]
	pool   sync.Pool
}

// A workspace holds all that an engine computes on, so that it lies on cache lines' boundaries,
// is allocated once, and can be wiped.
type workspace[E field.Value] struct {
	*engine[E]
	*scratch[E]
	digits      []digits
	terms       []term
	running     []XYZZ[E]
	fixed, sums []Jacobian[E]
	multiples   []Jacobian[E]
	points      []Affine[E]
	tables      []Affine[E]
	inverses    []E
}

type scratch[E field.Value] struct {
	entries     [2]Affine[E]
	step        Jacobian[E]
	coordinates [2][field.LaneCount]field.Element
}

func (e *engine[E]) init(c *Curve, f formulas[E], combOf func(*Table) *comb[E]) {
	e.formulas, e.Field, e.curve, e.combOf = f, field.Over[E](c.P), c, combOf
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
// sumTerms sets its second argument to the sum of the workspace's terms.
func (e *engine[E]) evaluate(out []Point, s *Sum, sumTerms func(*workspace[E], []Jacobian[E])) {
	w := e.acquire()
	if s.Base != nil {
		w.terms = append(w.terms, term{e.curve.G, s.Base[:len(out)]})
	}
	if s.Table != nil {
		w.terms = append(w.terms, term{s.Table, s.Scalars[:len(out)]})
	}
	sums := resize(&w.sums, groupsOf[E](len(out)))
	if s.Points == nil {
		sumTerms(w, sums)
	} else if w.multiply(sums, s.Scalars[:len(out)], s.Points[:len(out)]); len(w.terms) > 0 {
		sumTerms(w, resize(&w.fixed, len(sums)))
		for g := range sums {
			e.addJacobian(&sums[g], &sums[g], &w.fixed[g])
		}
	}
	w.normalize(resize(&w.points, len(sums)), sums)
	w.unpack(out, w.points)
	w.release()
}

func (e *engine[E]) acquire() *workspace[E] { return e.pool.Get().(*workspace[E]) }

// release wipes what depends on the scalars, and gives w back.
func (w *workspace[E]) release() {
	discard(&w.terms)
	discard(&w.digits)
	discard(&w.running)
	discard(&w.fixed)
	discard(&w.sums)
	discard(&w.points)
	discard(&w.inverses)
	field.Wipe(w.scratch)
	w.pool.Put(w)
}

func discard[T any](s *[]T) {
	clear(*s)
	*s = (*s)[:0]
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
