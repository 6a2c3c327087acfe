package curve

import "github.com/warphsm/warphsm/internal/field"

// Every read of a table goes through all its entries, which limits the windows.
const (
	// variableWindow is small because each item builds its own table.
	variableWindow   = 4
	singleCombWindow = 6
	// laneCombWindow is wider because one permutation reads eight entries for eight lanes.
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
	shifted, affine := make([]Jacobian[field.Element], digitCount(window)), make([]Point, digitCount(window))
	w.lift(&w.step, &p)
	for i := range shifted {
		shifted[i] = w.step
		for range window {
			w.double(&w.step, &w.step)
		}
	}
	w.normalize(affine, shifted)
	return affine
}

// addFixed adds scalars times c's point to sums, or starts them with that. It goes row by row, so
// that a row comes into the first-level cache once for all the groups.
func (w *workspace[E]) addFixed(sums []XYZZ[E], c *comb[E], scalars []field.Element, start bool) {
	digits := w.recode(scalars, c.window)
	read := func(entry *Affine[E], g, row int) {
		field.LookupShared[E](entry, c.rows[row], digits[g][row].index)
		w.NegIf(&entry.Y, digits[g][row].negative)
	}
	row := 0
	if start {
		for g := range sums {
			read(&w.first, g, 0)
			read(&w.entry, g, 1)
			w.addAffine(&sums[g], &w.first, &w.entry)
		}
		row = 2
	}
	for ; row < len(c.rows); row++ {
		for g := range sums {
			read(&w.entry, g, row)
			w.addXYZZ(&sums[g], &sums[g], &w.entry)
		}
	}
}

// multiply sets products to scalars times points.
func (w *workspace[E]) multiply(products []Jacobian[E], scalars []field.Element, points []Point) {
	const count = 1 << (variableWindow - 1)
	tables, digits := w.oddMultiples(points, count), w.recode(scalars, variableWindow)
	read := func(g, i int) *Affine[E] {
		field.Lookup[E](&w.entry, tables[g*count:][:count], digits[g][i].index)
		w.NegIf(&w.entry.Y, digits[g][i].negative)
		return &w.entry
	}
	last := digitCount(variableWindow) - 1
	for g := range products {
		w.lift(&products[g], read(g, last))
	}
	// Going from group to group gives the processor independent work to overlap.
	for i := last - 1; i >= 0; i-- {
		for range variableWindow {
			for g := range products {
				w.double(&products[g], &products[g])
			}
		}
		for g := range products {
			w.addMixed(&products[g], &products[g], read(g, i))
		}
	}
}
