package curve

import (
	"sync"

	"github.com/warphsm/warphsm/internal/comb"
	"github.com/warphsm/warphsm/internal/field"
)

// An engine is a curve's arithmetic on E. It works on groups of as many items as E has lanes.
type engine[S field.AnyElement, E field.AnyValue] struct {
	formulas[E]
	*field.Field[S, E]
	curve  *Curve[S]
	window int // of its combs
	pool   sync.Pool
}

// A workspace holds all that an engine computes on, so that it lies on cache lines' boundaries,
// is allocated once, and can be wiped.
type workspace[S field.AnyElement, E field.AnyValue] struct {
	*engine[S, E]
	*scratch[S, E]
	signs              []comb.Signs
	terms              []term[S]
	running            []XYZZ[E]
	rows               [][]Affine[E]
	fixed, sums        []Jacobian[E]
	multiples          []Jacobian[E]
	points, entries    []Affine[E]
	tables             []Affine[E]
	inverses, products []E
}

type scratch[S field.AnyElement, E field.AnyValue] struct {
	step        Jacobian[E]
	pair        CoZ[E]
	beta        E
	coordinates [field.LaneCount]S
	halves      [2]field.Element
}

func (e *engine[S, E]) init(c *Curve[S], f formulas[E], window int) {
	e.formulas, e.Field, e.curve, e.window = f, field.Over[E](c.P), c, window
	e.pool.New = func() any { return e.newWorkspace() }
}

func (e *engine[S, E]) newWorkspace() *workspace[S, E] {
	return &workspace[S, E]{engine: e, scratch: new(scratch[S, E])}
}

// resize returns the first n of s, with any contents. The length of s covers all that was used, for discard.
func resize[T any](s *[]T, n int) []T {
	if n > cap(*s) {
		clear(*s)
		*s = make([]T, n)
	}
	*s = (*s)[:max(n, len(*s))]
	return (*s)[:n]
}

func groupsOf[E field.AnyValue](items int) int {
	return (items + field.Width[E]() - 1) / field.Width[E]()
}

// evaluate has sum set a point for each group, and gives them to out. Z is zero wherever a formula
// met a case that it does not cover.
func (e *engine[S, E]) evaluate(out *outcome[S], s *Sum[S], sum func(*workspace[S, E], Sum[S], []Jacobian[E])) {
	w, items := e.acquire(), out.items()
	if s.Base != nil {
		w.terms = append(w.terms, term[S]{e.curve.G, s.Base[:items]})
	}
	if s.Table != nil {
		w.terms = append(w.terms, term[S]{s.Table, s.Scalars[:items]})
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
func (w *workspace[S, E]) sum(s Sum[S], sums []Jacobian[E]) {
	if s.Points == nil {
		w.sumCombs(sums)
	} else if w.multiply(sums, s.Scalars[:len(s.Points)], s.Points); len(w.terms) > 0 {
		w.sumCombs(resize(&w.fixed, len(sums)))
		for g := range sums {
			w.addJacobian(&sums[g], &sums[g], &w.fixed[g])
		}
	}
}

func (e *engine[S, E]) acquire() *workspace[S, E] { return e.pool.Get().(*workspace[S, E]) }

// release wipes what depends on the scalars, and gives w back.
func (w *workspace[S, E]) release() {
	discard(&w.terms)
	discard(&w.signs)
	discard(&w.entries)
	discard(&w.running)
	discard(&w.fixed)
	discard(&w.sums)
	discard(&w.points)
	discard(&w.inverses)
	discard(&w.products)
	field.Wipe(w.scratch)
	w.pool.Put(w)
}

func discard[T any](s *[]T) {
	clear(*s)
	*s = (*s)[:0]
}

// normalize makes points affine, with one inversion for all.
func (w *workspace[S, E]) normalize(out []Affine[E], points []Jacobian[E]) {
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
func pack[S field.AnyElement, E field.AnyValue, Packed, P any](w *workspace[S, E], packed *Packed, points []P) {
	for c := range field.Parts[E](packed) {
		for i := range points {
			w.coordinates[i] = field.Parts[S](&points[i])[c]
		}
		w.Pack(&field.Parts[E](packed)[c], w.coordinates[:len(points)])
	}
}

// unpack is the reverse of pack.
func unpack[S field.AnyElement, E field.AnyValue, P, Packed any](w *workspace[S, E], points []P, packed *Packed) {
	for c := range field.Parts[E](packed) {
		w.Unpack(w.coordinates[:len(points)], &field.Parts[E](packed)[c])
		for i := range points {
			field.Parts[S](&points[i])[c] = w.coordinates[i]
		}
	}
}

// groupAt returns the items of group g. The last group may be short.
func groupAt[E field.AnyValue, T any](items []T, g int) []T {
	return items[g*field.Width[E]() : min((g+1)*field.Width[E](), len(items))]
}

func (e *engine[S, E]) lift(out *Jacobian[E], p *Affine[E]) {
	out.X, out.Y = p.X, p.Y
	e.SetOne(&out.Z)
}

// oddMultiples returns P, 3P, 5P and so on, count of them for each group of points in turn.
func (w *workspace[S, E]) oddMultiples(points []Affine[S], count int) []Affine[E] {
	groups := groupsOf[E](len(points))
	tables, growths := resize(&w.tables, groups*count), resize(&w.products, groups*count)
	inverses := resize(&w.inverses, 2*groups)
	for g := range groups {
		row := tables[g*count:][:count]
		pack(w, &row[0], groupAt[E](points, g))
		w.startCoZ(&w.pair, &row[0])
		for i := 1; i < count; i++ {
			w.stepCoZ(&w.pair, &w.pair)
			row[i], growths[g*count+i] = w.pair.Sum, w.pair.Growth
		}
		inverses[g] = w.pair.Z
	}
	// Each multiple's Z divides the next one's, so only the last needs inverting.
	w.InvertAll(inverses[:groups], inverses[groups:])
	for i := count - 1; i > 0; i-- {
		for g := range groups {
			w.scale(&tables[g*count+i], &tables[g*count+i], &inverses[g])
			w.Mul(&inverses[g], &inverses[g], &growths[g*count+i])
		}
	}
	return tables
}
