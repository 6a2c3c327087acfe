package curve

import "github.com/warphsm/warphsm/internal/field"

// Every read of a table goes through all its entries, which limits the windows.
const (
	// variableWindow is small because each item builds its own table.
	variableWindow   = 4
	singleCombWindow = 6
	// laneCombWindow is wider because one permutation reads sixteen entries for eight lanes.
	laneCombWindow = 8
)

// A comb has a row for each digit: the odd multiples of 2^(window·row) times a point, laid out for
// field.LookupShared.
type comb[E field.Value] struct {
	window int
	rows   [][]Affine[E]
}

func (e *engine[E]) newComb(p Point, window int) *comb[E] {
	width, count := field.Width[E](), 1<<(window-1)
	bases := e.curve.shifts(p, window)
	multiples := e.newWorkspace().oddMultiples(bases, count)
	entries := make([]Affine[E], len(bases)*count/width)
	c := &comb[E]{window: window}
	for r := range bases {
		row := entries[r*count/width:][:count/width]
		for i := range count {
			field.CopyLane[E](&row[i/width], i%width, &multiples[r/width*count+i], r%width)
		}
		c.rows = append(c.rows, row)
	}
	return c
}

// shifts returns 2^(window·i)·p for each digit i.
func (c *Curve) shifts(p Point, window int) []Point {
	w := c.single.newWorkspace()
	shifted, affine := make([]jacobian, digitCount(window)), make([]Point, digitCount(window))
	w.shift(shifted, &p, window)
	w.normalize(affine, shifted)
	return affine
}

// shift sets out[i] to 2^(bits·i)·p.
func (e *engine[E]) shift(out []Jacobian[E], p *Affine[E], bits int) {
	e.lift(&out[0], p)
	for i := 1; i < len(out); i++ {
		e.double(&out[i], &out[i-1])
		for range bits - 1 {
			e.double(&out[i], &out[i])
		}
	}
}

// sumCombs reads row by row, so that a row comes into the first-level cache once for all groups.
func (w *workspace[E]) sumCombs(sums []Jacobian[E]) {
	for j, t := range w.terms {
		c := w.combOf(t.table)
		signs, rows := w.recode(t.scalars, c.window), w.newRows(len(c.rows), len(sums))
		for i, entries := range rows {
			for g := range entries {
				d := signs[g].digit(i, c.window)
				field.LookupShared[E](&entries[g], c.rows[i], d.index)
				w.NegIf(&entries[g].Y, d.negative)
			}
		}
		w.addRows(rows, j == 0)
	}
	w.finishSums(sums)
}

// read sets entry to d times the point whose odd multiples each lane of table holds.
func (w *workspace[E]) read(entry *Affine[E], table []Affine[E], d digit) {
	field.Lookup[E](entry, table, d.index)
	w.NegIf(&entry.Y, d.negative)
}

// multiply sets products to scalars times points.
func (w *workspace[E]) multiply(products []Jacobian[E], scalars []field.Element, points []Point) {
	const count = 1 << (variableWindow - 1)
	tables, signs := w.oddMultiples(points, count), w.recode(scalars, variableWindow)
	entries, last := resize(&w.entries, len(products)), digitCount(variableWindow)-1
	for i := last; i >= 0; i-- {
		for g := range entries {
			w.read(&entries[g], tables[g*count:][:count], signs[g].digit(i, variableWindow))
			if i == last {
				w.lift(&products[g], &entries[g])
			}
		}
		if i < last {
			for range variableWindow {
				w.doubleEach(products, products)
			}
			w.addMixedEach(products, products, entries)
		}
	}
}
