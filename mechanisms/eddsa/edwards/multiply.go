package edwards

import (
	"bytes"

	"github.com/warphsm/warphsm/internal/comb"
	"github.com/warphsm/warphsm/internal/field"
)

const (
	// combWindow is for a base with a precomputed table, and keyWindow for one without.
	combWindow, keyWindow = 7, 4
	combRows, keyRows     = (8*Size + combWindow - 1) / combWindow, 8 * Size / keyWindow
)

// A Base is a point whose precomputed table is built on first use.
type Base struct {
	Encoded []byte
	forms   comb.Forms
}

// Generator is the base point, whose y is 4/5.
var Generator = &Base{Encoded: append([]byte{0x58}, bytes.Repeat([]byte{0x66}, Size-1)...)}

func tableOf[E field.Value](b *Base) *comb.Table[E, Niels[E]] {
	return comb.Form[E](&b.forms, func() *comb.Table[E, Niels[E]] { return newTable[E](b.Encoded) })
}

func newTable[E field.Value](encoded []byte) *comb.Table[E, Niels[E]] {
	const count = 1 << (combWindow - 1)
	var base [1]Affine[field.Element]
	var power Completed[field.Element]
	decode(base[:], []field.Element{load(encoded)})
	lift(&power, &base[0].X, &base[0].Y)
	width := field.Width[E]()
	sums, points, scratch := make([]Completed[E], count), make([]Affine[E], count), make([]E, 2*count)
	multiples := make([]Niels[E], (combRows+width-1)/width*count)
	for first := 0; first < len(multiples); first += count {
		var parts [4][field.LaneCount]field.Element
		for lane := range width {
			parts[0][lane], parts[1][lane], parts[2][lane], parts[3][lane] = power.X, power.Y, power.Z, power.T
			for range combWindow {
				edDoubleEdwards(&power, &power)
			}
		}
		for i := range parts {
			over[E]().Pack(&field.Parts[E](&sums[0])[i], parts[i][:])
		}
		oddMultiples(sums)
		flatten(points, sums, scratch)
		for i := range points {
			edToNiels(&multiples[first+i], &points[i])
		}
	}
	return comb.New[E](combWindow, combRows, multiples)
}

// oddMultiples follows the first point with three times it, five times and so on.
func oddMultiples[E field.Value](points []Completed[E]) {
	var step Cached[E]
	edDoubleEdwards(&points[1], &points[0])
	edToCached(&step, &points[1])
	for i := 1; i < len(points); i++ {
		edAddCached(&points[i], &points[i-1], &step)
	}
}

// A turning tracks the lanes in which a sum is negated. To take a term off, the sum is negated instead,
// which is one coordinate and not three.
type turning [groups]field.Mask

func turn[E field.Value](turned *field.Mask, sum *Completed[E], negative field.Mask) {
	over[E]().NegIf(&sum.X, *turned^negative)
	*turned = negative
}

// addMultiples adds its multiple of a base to each sum, in constant time.
func (w *work[E]) addMultiples(sums []Completed[E], base *Base) {
	var turned turning
	table := tableOf[E](base)
	for row := range combRows {
		for g := range sums {
			turn(&turned[g], &sums[g], table.Read(&w.terms[g], row, &w.signs[g]))
		}
		for g := range sums {
			edAddNiels(&sums[g], &sums[g], &w.terms[g])
		}
	}
	for g := range sums {
		turn(&turned[g], &sums[g], 0)
	}
}

// multiply multiplies points by odd scalars below 2^253, whose top digit is 1.
func (w *work[E]) multiply(sums []Completed[E], signs []comb.Signs) {
	var turned turning
	for g := range sums {
		w.multiples[0] = sums[g]
		oddMultiples(w.multiples[:])
		for i := range w.multiples {
			edToCached(&w.tables[g][i], &w.multiples[i])
		}
	}
	for row := keyRows - 2; row >= 0; row-- {
		for range keyWindow {
			for g := range sums {
				edDoubleEdwards(&sums[g], &sums[g])
			}
		}
		for g := range sums {
			d := signs[g].Digit(row, keyWindow)
			field.Lookup[E](&w.cached[g], w.tables[g][:], d.Index)
			turn(&turned[g], &sums[g], d.Negative)
		}
		for g := range sums {
			edAddCached(&sums[g], &sums[g], &w.cached[g])
		}
	}
	for g := range sums {
		turn(&turned[g], &sums[g], 0)
	}
}
