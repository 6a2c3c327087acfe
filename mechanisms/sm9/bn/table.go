package bn

import (
	"slices"

	"github.com/warphsm/warphsm/internal/comb"
	"github.com/warphsm/warphsm/internal/field"
)

// Every read scans a whole row, so a wider window than this costs more than it saves.
const tableWindow = 6

// A Table is the comb of a fixed base, which is a G1, a G2 or a GT. It is on the heap, so the base
// must not be a secret.
type Table[B any] struct {
	Base  *B
	forms comb.Forms
}

// The tables of the three groups.
type (
	G1Table = Table[G1[field.Element]]
	G2Table = Table[G2[field.Element]]
	GTTable = Table[GT[field.Element]]
)

// MulFixedG1 sets out to k times the table's base.
func MulFixedG1[E field.Value](out *Projective[E], t *G1Table, k *Scalars) {
	tableSum[E](g1[E]{}, field.Noescape(out), t, k)
}

// MulFixedG2 sets out to k times the table's base.
func MulFixedG2[E field.Value](out *Projective[Fp2[E]], t *G2Table, k *Scalars) {
	tableSum[E](g2[E]{}, field.Noescape(out), t, k)
}

// PowerFixed sets out to the table's base to the power k.
func PowerFixed[E field.Value](out *GT[E], t *GTTable, k *Scalars) {
	if !spreads[E]() {
		tableSum[E](gt[E]{}, field.Noescape(out), t, k)
		return
	}
	var sum spread
	tableSum[field.Element](spreadGT{}, field.Noescape(&sum), t, k)
	spreadGT{}.flatten(single(out), &sum)
}

// newComb computes a row in each lane.
func newComb[E field.Value, P, A any](g tableGroup[P, A], coordinates []field.Element) *comb.Table[E, A] {
	const count = 1 << (tableWindow - 1)
	rows, width := comb.Rows(8*field.Size, tableWindow), field.Width[E]()
	multiples := make([]A, (rows+width-1)/width*count)
	shifted, sum, twice, stride := new(P), new(P), new(P), new(A)
	for i := range coordinates {
		base[E]().Pack(&field.Parts[E](stride)[i], coordinates[i:i+1])
	}
	g.lift(shifted, stride)
	for entries := range slices.Chunk(multiples, count) {
		for lane := range width {
			field.CopyLane[E](sum, lane, shifted, 0)
			for range tableWindow {
				g.double(shifted, shifted)
			}
		}
		g.double(twice, sum)
		g.flatten(stride, twice)
		for i := range entries {
			g.flatten(&entries[i], sum)
			g.addEntry(sum, sum, stride)
		}
	}
	return comb.New[E](tableWindow, rows, multiples)
}

func tableSum[E field.Value, P, A, B any](g tableGroup[P, A], out *P, t *Table[B], k *Scalars) {
	rows := comb.Form[E](&t.forms, func() *comb.Table[E, A] { return newComb[E](g, field.Parts[field.Element](t.Base)) })
	var signs comb.Signs
	for lane := range field.Width[E]() {
		var plain field.Element
		field.SM9N.ToPlain(&plain, &k[lane])
		comb.Recode(&signs, lane, &plain, new(field.SM9N.Prime()), tableWindow)
	}
	var room A
	entry := field.Noescape(&room)
	for row := range rows.Rows() {
		if g.negateEntry(entry, rows.Read(entry, row, &signs)); row == 0 {
			g.lift(out, entry)
		} else {
			g.addEntry(out, out, entry)
		}
	}
}
