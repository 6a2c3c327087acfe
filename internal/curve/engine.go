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
	signs           []signs
	terms           []term
	running         []XYZZ[E]
	added           int // to running
	fixed, sums     []Jacobian[E]
	multiples       []Jacobian[E]
	points, entries []Affine[E]
	tables          []Affine[E]
	inverses        []E
}

type scratch[E field.Value] struct {
	step        Jacobian[E]
	coordinates [field.LaneCount]field.Element
	oneLane     [field.Size + 8]byte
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

// evaluate has sum set a point for each group, and gives them to out. Z is zero wherever a formula
// met a case that it does not cover.
func (e *engine[E]) evaluate(out *outcome, s *Sum, sum func(*workspace[E], Sum, []Jacobian[E])) {
	w, items := e.acquire(), out.items()
	if s.Base != nil {
		w.terms = append(w.terms, term{e.curve.G, s.Base[:items]})
	}
	if s.Table != nil {
		w.terms = append(w.terms, term{s.Table, s.Scalars[:items]})
	}
	sums := resize(&w.sums, groupsOf[E](items))
	sum(w, *s, sums)
	if out.points != nil {
		w.normalize(resize(&w.points, len(sums)), sums)
	}
	for g := range sums {
		if out.points != nil {
			unpack(w, groupAt[E](out.points, g), &w.points[g])
		} else {
			unpack(w, groupAt[E](out.jacobians, g), &sums[g])
		}
	}
	w.release()
}

// sum gives each item a lane.
func (w *workspace[E]) sum(s Sum, sums []Jacobian[E]) {
	if s.Points == nil {
		w.sumCombs(sums)
	} else if w.multiply(sums, s.Scalars[:len(s.Points)], s.Points); len(w.terms) > 0 {
		w.sumCombs(resize(&w.fixed, len(sums)))
		for g := range sums {
			w.addJacobian(&sums[g], &sums[g], &w.fixed[g])
		}
	}
}

func (e *engine[E]) acquire() *workspace[E] { return e.pool.Get().(*workspace[E]) }

// release wipes what depends on the scalars, and gives w back.
func (w *workspace[E]) release() {
	discard(&w.terms)
	discard(&w.signs)
	discard(&w.entries)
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

// pack puts a point in each lane of packed, which has the same coordinates.
func pack[E field.Value, Packed, P any](w *workspace[E], packed *Packed, points []P) {
	for c := range field.Parts[E](packed) {
		for i := range points {
			w.coordinates[i] = field.Parts[field.Element](&points[i])[c]
		}
		w.Pack(&field.Parts[E](packed)[c], w.coordinates[:len(points)])
	}
}

// unpack is the reverse of pack.
func unpack[E field.Value, P, Packed any](w *workspace[E], points []P, packed *Packed) {
	for c := range field.Parts[E](packed) {
		w.Unpack(w.coordinates[:len(points)], &field.Parts[E](packed)[c])
		for i := range points {
			field.Parts[field.Element](&points[i])[c] = w.coordinates[i]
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
	multiples := resize(&w.multiples, groupsOf[E](len(points))*count)
	for g := range groupsOf[E](len(points)) {
		row, first := multiples[g*count:][:count], &resize(&w.points, 1)[0]
		pack(w, first, groupAt[E](points, g))
		w.lift(&row[0], first)
		w.fillOddMultiples(row)
	}
	w.normalize(resize(&w.tables, len(multiples)), multiples)
	return w.tables
}

// fillOddMultiples completes a row from its first point.
func (w *workspace[E]) fillOddMultiples(row []Jacobian[E]) {
	w.double(&w.step, &row[0])
	for i := 1; i < len(row); i++ {
		w.addJacobian(&row[i], &row[i-1], &w.step)
	}
}
