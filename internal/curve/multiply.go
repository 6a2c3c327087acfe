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

// sumCombs goes row by row, so that a row comes into the first-level cache once for all groups.
func (w *workspace[E]) sumCombs(sums []Jacobian[E]) {
	running, first := resize(&w.running, len(sums)), resize(&w.points, len(sums))
	step := 0
	for _, t := range w.terms {
		c := w.combOf(t.table)
		digits := w.recode(t.scalars, c.window)
		for i, row := range c.rows {
			// Reading one group ahead lets the read overlap the addition before it.
			for g := range len(sums) + 1 {
				if g < len(sums) {
					field.LookupShared[E](&w.entries[g&1], row, digits[g][i].index)
					w.NegIf(&w.entries[g&1].Y, digits[g][i].negative)
				}
				if g > 0 {
					w.accumulate(&running[g-1], &first[g-1], &w.entries[(g-1)&1], step)
				}
			}
			step++
		}
	}
	for g := range sums {
		w.toJacobian(&sums[g], &running[g])
	}
}

// accumulate adds the step-th point to sum. The first waits in first for the second.
func (w *workspace[E]) accumulate(sum *XYZZ[E], first, p *Affine[E], step int) {
	switch step {
	case 0:
		*first = *p
	case 1:
		w.addAffine(sum, first, p)
	default:
		w.addXYZZ(sum, sum, p)
	}
}

// read sets entry to d times the point whose odd multiples each lane of table holds.
func (w *workspace[E]) read(entry *Affine[E], table []Affine[E], d digit) *Affine[E] {
	field.Lookup[E](entry, table, d.index)
	w.NegIf(&entry.Y, d.negative)
	return entry
}

// multiply sets products to scalars times points.
func (w *workspace[E]) multiply(products []Jacobian[E], scalars []field.Element, points []Point) {
	const count = 1 << (variableWindow - 1)
	tables, digits := w.oddMultiples(points, count), w.recode(scalars, variableWindow)
	read := func(g, i int) *Affine[E] { return w.read(&w.entries[0], tables[g*count:][:count], digits[g][i]) }
	last := digitCount(variableWindow) - 1
	for g := range products {
		w.lift(&products[g], read(g, last))
	}
	// Going from group to group gives the processor independent work to overlap.
	for i := last - 1; i >= 0; i-- {
		for range variableWindow - 1 {
			for g := range products {
				w.double(&products[g], &products[g])
			}
		}
		for g := range products {
			entry := read(g, i)
			w.double(&products[g], &products[g])
			w.addMixed(&products[g], &products[g], entry)
		}
	}
}
