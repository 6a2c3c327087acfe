package curve

import "github.com/warphsm/warphsm/internal/field"

// The entries that a term picks from its table are rows, one for each digit, with a point for each group.

// fewestPairs stops short of the last addition, the only one that can meet equal points.
const fewestPairs = 2

// fewestToShare returns the number of additions of groups from which they pay for an inversion.
func fewestToShare[E field.AnyValue]() int {
	if field.OnAVX2[E]() {
		return 24
	}
	return 128
}

func (w *workspace[S, E]) newRows(count, groups int) [][]Affine[E] {
	entries, rows := resize(&w.entries, count*groups), resize(&w.rows, count)
	for i := range rows {
		rows[i] = entries[i*groups:][:groups]
	}
	return rows
}

// addRows adds the rows, which it overwrites, to each group's running sum.
func (w *workspace[S, E]) addRows(rows [][]Affine[E], first bool) {
	running := resize(&w.running, len(rows[0]))
	for len(rows)/2 >= fewestPairs && len(rows)/2*len(running) >= fewestToShare[E]() {
		rows = w.addPairs(rows)
	}
	if first {
		for g := range running {
			w.addAffine(&running[g], &rows[0][g], &rows[1][g])
		}
		rows = rows[2:]
	}
	for _, row := range rows {
		w.addXYZZEach(running, running, row)
	}
}

// sideBySide is the number of products that keep the multipliers busy while each waits for its last.
const sideBySide = 4

// addPairs adds neighbouring rows with one inversion for all, and returns half as many. It goes
// through them in steps of a few groups, each of which extends its own product of divisors.
func (w *workspace[S, E]) addPairs(rows [][]Affine[E]) [][]Affine[E] {
	pairs, width := len(rows)/2, len(rows[0])
	if width%sideBySide == 0 {
		width = sideBySide
	}
	perPair := len(rows[0]) / width
	steps := pairs * perPair
	all := resize(&w.products, (steps+2)*width)
	// product(i) is that of the divisors of the first i steps. On the way back, product(i+1) turns
	// into the inverse of product(i).
	product := func(i int) []E { return all[i*width:][:width] }
	operands := func(i int) (a, b []Affine[E]) {
		pair, first := i/perPair, i%perPair*width
		return rows[2*pair][first:][:width], rows[2*pair+1][first:][:width]
	}
	for g := range width {
		w.SetOne(&all[g])
	}
	for i := range steps {
		a, b := operands(i)
		w.timesRunEach(product(i+1), product(i), a, b)
	}
	copy(product(steps+1), product(steps))
	w.InvertAll(product(steps+1), product(steps))
	for i := steps - 1; i >= 0; i-- {
		a, b := operands(i)
		w.timesRunEach(product(i+1), product(i+2), a, b)
		w.addSharingEach(a, a, b, product(i+2), product(i))
	}
	for i := range len(rows) - pairs {
		rows[i] = rows[2*i]
	}
	return rows[:len(rows)-pairs]
}

func (w *workspace[S, E]) finishSums(sums []Jacobian[E]) {
	for g := range sums {
		w.toJacobian(&sums[g], &w.running[g])
	}
}
