// Package comb has what fixed-base multiplication is in any group: the signed recoding of scalars,
// the precomputed table, and the rule for when a base gets one.
//
// Row i of a table holds the odd multiples of 2^(window·i) times the base, so a product takes one
// addition for each row and no doubling.
package comb

import (
	"sync"

	"github.com/warphsm/warphsm/internal/field"
)

// A Table has entries of type A, which is made of nothing but Es.
type Table[E field.AnyValue, A any] struct {
	Window int
	rows   [][]A
	halved bool
}

// New lays out a table for field.LookupShared. The multiples come for Width rows at a time, a row
// in each lane.
func New[E field.AnyValue, A any](window, rows int, multiples []A) *Table[E, A] {
	width, count := field.Width[E](), 1<<(window-1)
	t, entries := &Table[E, A]{Window: window, halved: field.OnAVX2[E]()}, make([]A, rows*count/width)
	for r := range rows {
		row := entries[r*count/width:][:count/width]
		for i := range count {
			field.CopyLane[E](&row[i/width], i%width, &multiples[r/width*count+i], r%width)
		}
		t.rows = append(t.rows, row)
	}
	if t.halved {
		field.Halve(entries)
	}
	return t
}

// Rows returns the number of rows.
func (t *Table[E, A]) Rows() int { return len(t.rows) }

// Read scans a whole row for each lane's entry, and returns the lanes in which to negate it.
func (t *Table[E, A]) Read(entry *A, row int, s *Signs) field.Mask {
	d := s.Digit(row, t.Window)
	if t.halved {
		field.LookupHalved(entry, t.rows[row], d.Index)
	} else {
		field.LookupShared[E](entry, t.rows[row], d.Index)
	}
	return d.Negative
}

// Forms holds a table of one base for single values, one for lanes, and one for those of AVX2.
type Forms [3]struct {
	once  sync.Once
	table any
}

// Form returns the table for E, and builds it on first use.
func Form[E field.AnyValue, T any](f *Forms, build func() T) T {
	form := &f[field.Width[E]()/field.LaneCount]
	if field.OnAVX2[E]() {
		form = &f[2]
	}
	form.once.Do(func() { form.table = build() })
	return form.table.(T)
}
