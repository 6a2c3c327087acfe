package bn

import (
	"sync"
	"unsafe"

	"github.com/warphsm/warphsm/internal/field"
)

// Every read scans a whole row, so a wider window than this costs more than it saves.
const (
	tableWindow = 6
	tableRows   = (256 + tableWindow - 1) / tableWindow
	rowEntries  = 1 << (tableWindow - 1)
)

// A table holds the odd multiples of 2^(window·row) times a public base.
type table struct {
	single []field.Element
	lanes  func() []field.Lanes
}

// Tables for a fixed base in each group. They are on the heap, so the base must not be a secret.
type (
	G1Table struct{ table }
	G2Table struct{ table }
	GTTable struct{ table }
)

// NewG1Table returns the table of p.
func NewG1Table(p *G1[field.Element]) *G1Table { return &G1Table{newTable(g1[field.Element]{}, p)} }

// NewG2Table returns the table of q.
func NewG2Table(q *G2[field.Element]) *G2Table { return &G2Table{newTable(g2[field.Element]{}, q)} }

// NewGTTable returns the table of x.
func NewGTTable(x *GT[field.Element]) *GTTable { return &GTTable{newTable(gt[field.Element]{}, x)} }

// MulFixedG1 sets out to k times the table's base.
func MulFixedG1[E field.Value](out *Projective[E], t *G1Table, k *Scalars) {
	tableSum[E](g1[E]{}, field.Borrow(out), &t.table, k)
}

// MulFixedG2 sets out to k times the table's base.
func MulFixedG2[E field.Value](out *Projective[Fp2[E]], t *G2Table, k *Scalars) {
	tableSum[E](g2[E]{}, field.Borrow(out), &t.table, k)
}

// PowerFixed sets out to the table's base to the power k.
func PowerFixed[E field.Value](out *GT[E], t *GTTable, k *Scalars) {
	if !spreads[E]() {
		tableSum[E](gt[E]{}, field.Borrow(out), &t.table, k)
		return
	}
	var sum spread
	tableSum[field.Element](spreadGT{}, field.Borrow(&sum), &t.table, k)
	spreadGT{}.flatten(single(out), &sum)
}

func newTable[P, A any](g tableGroup[P, A], base *A) table {
	entries := new([tableRows][rowEntries]A)
	var rowBase, sum P
	var stride A
	g.lift(&rowBase, base)
	for row := range entries {
		sum = rowBase
		g.double(&rowBase, &rowBase)
		g.flatten(&stride, &rowBase)
		for i := range entries[row] {
			g.flatten(&entries[row][i], &sum)
			g.addEntry(&sum, &sum, &stride)
		}
		for range tableWindow - 1 {
			g.double(&rowBase, &rowBase)
		}
	}
	single := field.Parts[field.Element](entries)
	return table{single, sync.OnceValue(func() []field.Lanes { return acrossLanes(single) })}
}

// acrossLanes lays eight entries side by side, as field.LookupShared wants them.
func acrossLanes(single []field.Element) []field.Lanes {
	size := len(single) / (tableRows * rowEntries)
	lanes := make([]field.Lanes, len(single)/field.LaneCount)
	for i := range lanes {
		var column [field.LaneCount]field.Element
		for lane := range column {
			column[lane] = single[(i/size*field.LaneCount+lane)*size+i%size]
		}
		base[field.Lanes]().Pack(&lanes[i], column[:])
	}
	return lanes
}

func entriesOf[E field.Value, A any](t *table) []A {
	first := unsafe.Pointer(&t.single[0])
	if field.Width[E]() > 1 {
		first = unsafe.Pointer(&t.lanes()[0])
	}
	return unsafe.Slice((*A)(first), tableRows*rowEntries/field.Width[E]())
}

// tableOffset is 2^(window·rows) - 1 mod N.
var tableOffset = func() (offset field.Element) {
	for range tableWindow * tableRows {
		field.SM9NDbl(&offset, &offset)
		field.SM9NAdd(&offset, &offset, &field.Element{1})
	}
	return offset
}()

func tableSum[E field.Value, P, A any](g tableGroup[P, A], out *P, t *table, k *Scalars) {
	var recoded Scalars
	for lane := range field.Width[E]() {
		recoded[lane] = halfOf(&k[lane], &tableOffset)
	}
	var room A
	entry, entries, rowSize := field.Borrow(&room), entriesOf[E, A](t), rowEntries/field.Width[E]()
	for row := range tableRows {
		var d digits
		for lane := range field.Width[E]() {
			d.set(lane, bitsAt(recoded[lane][:], row*tableWindow, tableWindow), tableWindow)
		}
		field.LookupShared[E](entry, entries[row*rowSize:][:rowSize], d.index)
		if g.negateEntry(entry, d.negative); row == 0 {
			g.lift(out, entry)
		} else {
			g.addEntry(out, out, entry)
		}
	}
}
