package curve

import (
	"github.com/warphsm/warphsm/internal/comb"
	"github.com/warphsm/warphsm/internal/field"
)

// Every read of a table goes through all its entries, which limits the windows.
const (
	// variableWindow is small because each item builds its own table.
	variableWindow   = 4
	singleCombWindow = 6
	// laneCombWindow is wider because one permutation reads sixteen entries for eight lanes.
	laneCombWindow = 8
)

func (e *engine[S, E]) combOf(t *Table[S]) *comb.Table[E, Affine[E]] {
	return comb.Form[E](&t.combs, func() *comb.Table[E, Affine[E]] {
		bases := e.curve.shifts(t.Point, e.window)
		return comb.New[E](e.window, len(bases), e.newWorkspace().oddMultiples(bases, 1<<(e.window-1)))
	})
}

// recode returns the signs of each group of scalars. Idle lanes repeat the last scalar.
func (w *workspace[S, E]) recode(scalars []S, window int) []comb.Signs {
	all, n := resize(&w.signs, groupsOf[E](len(scalars))), w.curve.N.Prime()
	for i := range len(all) * field.Width[E]() {
		comb.Recode(&all[i/field.Width[E]()], i%field.Width[E](), &scalars[min(i, len(scalars)-1)], &n, window)
	}
	return all
}

// shifts returns 2^(window·i)·p for each digit i.
func (c *Curve[S]) shifts(p Affine[S], window int) []Affine[S] {
	w := c.single.newWorkspace()
	shifted, affine := make([]Jacobian[S], c.digitCount(window)), make([]Affine[S], c.digitCount(window))
	w.shift(shifted, &p, window)
	w.normalize(affine, shifted)
	return affine
}

// shift sets out[i] to 2^(bits·i)·p.
func (e *engine[S, E]) shift(out []Jacobian[E], p *Affine[E], bits int) {
	e.lift(&out[0], p)
	for i := 1; i < len(out); i++ {
		e.double(&out[i], &out[i-1])
		for range bits - 1 {
			e.double(&out[i], &out[i])
		}
	}
}

// sumCombs reads row by row, so that a row comes into the first-level cache once for all groups.
func (w *workspace[S, E]) sumCombs(sums []Jacobian[E]) {
	for j, t := range w.terms {
		c := w.combOf(t.table)
		signs, rows := w.recode(t.scalars, c.Window), w.newRows(c.Rows(), len(sums))
		for i, entries := range rows {
			for g := range entries {
				w.NegIf(&entries[g].Y, c.Read(&entries[g], i, &signs[g]))
			}
		}
		w.addRows(rows, j == 0)
	}
	w.finishSums(sums)
}

// read sets entry to d times the point whose odd multiples each lane of table holds.
func (w *workspace[S, E]) read(entry *Affine[E], table []Affine[E], d comb.Digit) {
	field.Lookup[E](entry, table, d.Index)
	w.NegIf(&entry.Y, d.Negative)
}

// multiply sets products to scalars times points.
func (w *workspace[S, E]) multiply(products []Jacobian[E], scalars []S, points []Affine[S]) {
	const count = 1 << (variableWindow - 1)
	var signs []comb.Signs
	last := w.curve.digitCount(variableWindow) - 1
	if e := w.curve.endomorphism; e != nil {
		signs, last = w.recodeHalves(scalars), halfDigits-1
		field.Load(&w.beta, &e.beta)
	} else {
		signs = w.recode(scalars, variableWindow)
	}
	tables, entries := w.oddMultiples(points, count), resize(&w.entries, len(products))
	for i := last; i >= 0; i-- {
		for j := 0; i < last && j < variableWindow; j++ {
			w.doubleEach(products, products)
		}
		for half := range len(signs) / len(products) {
			for g := range entries {
				w.read(&entries[g], tables[g*count:][:count], signs[half*len(products)+g].Digit(i, variableWindow))
				if half > 0 {
					w.Mul(&entries[g].X, &entries[g].X, &w.beta)
				} else if i == last {
					w.lift(&products[g], &entries[g])
				}
			}
			if i < last || half > 0 {
				w.addMixedEach(products, products, entries)
			}
		}
	}
}
