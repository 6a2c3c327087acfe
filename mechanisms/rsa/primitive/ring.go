package primitive

import (
	"math/bits"
	"sync"
	"unsafe"

	"github.com/warphsm/warphsm/internal/field"
	"github.com/warphsm/warphsm/internal/isa"
)

// A ring computes in Montgomery form modulo one, two or eight moduli at once: its ways. A value has
// the lowest limb of each way, then the next of each, and so on, in whole vectors of eight words.
//
// Limbs of 52 bits leave R above 16m. Products of values below 4m are then below 2m, and need no
// last subtraction. Words of 64 bits have no such room, so there every value is below m.
type ring struct {
	*workspace
	bits, limbs, ways int
	m, negInverse     []uint64
	// product is zero between operations, but for a fused square, whose scratch it is.
	product []uint64
}

// A workspace hands out zeroed vectors. It has room for the table of the longest prime in lanes.
type workspace struct {
	memory [(1<<window + 40) * 40 * field.LaneCount]uint64
	used   int
}

// The allocator starts so large an object on a page, which aligns its vectors.
var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func (w *workspace) take(words int) []uint64 {
	from := w.used
	w.used += (words + field.LaneCount - 1) &^ (field.LaneCount - 1)
	return w.memory[from:w.used:w.used]
}

// wipe takes back all that was handed out after the first words.
func (w *workspace) wipe(words int) {
	clear(w.memory[words:w.used])
	w.used = words
}

func (w *workspace) ring(bits, limbs, ways int, of func(way int) modulus) ring {
	r := ring{workspace: w, bits: bits, limbs: limbs, ways: ways, negInverse: w.take(field.LaneCount), product: w.take(2 * limbs * ways)}
	r.m = r.gather(func(way int) []uint64 { return of(way).m })
	for i := range r.negInverse {
		r.negInverse[i] = of(i % ways).negInverse[0]
	}
	return r
}

func (r *ring) value() []uint64 { return r.take(r.limbs * r.ways) }

func (r *ring) one() []uint64 {
	x := r.value()
	for way := range r.ways {
		x[way] = 1
	}
	return x
}

func (r *ring) gather(number func(way int) []uint64) []uint64 {
	x := r.value()
	for way := range r.ways {
		for i, limb := range number(way)[:r.limbs] {
			x[i*r.ways+way] = limb
		}
	}
	return x
}

func (r *ring) scatter(number, x []uint64, way int) {
	for i := range number[:r.limbs] {
		number[i] = x[i*r.ways+way]
	}
}

// mul sets z to x·y/R, and returns it.
func (r *ring) mul(z, x, y []uint64) []uint64 {
	t, square := &r.product[0], unsafe.SliceData(x) == unsafe.SliceData(y)
	switch {
	case r.bits == 64:
		if square {
			sqrWords(t, &x[0], r.limbs)
		} else {
			mulWords(t, &x[0], &y[0], r.limbs)
		}
		reduceWords(&z[0], t, &r.m[0], r.negInverse[0], r.limbs)
	case !isa.IFMA:
		r.mulPortably(z, x, y)
	case r.ways == field.LaneCount && r.limbs == 20:
		if square {
			sqrFused20(&z[0], &x[0], t, &r.m[0], &r.negInverse[0])
		} else {
			mulFused20(&z[0], &x[0], &y[0], &r.m[0], &r.negInverse[0])
		}
	case r.ways == field.LaneCount:
		if square {
			sqrLanes(t, &x[0], r.limbs)
		} else {
			mulLanes(t, &x[0], &y[0], r.limbs)
		}
		reduceLanes(&z[0], t, &r.m[0], &r.negInverse[0], r.limbs)
	default:
		productsAcross[len(z)/field.LaneCount][r.ways-1](&z[0], &x[0], &y[0], &r.m[0], &r.negInverse[0], r.limbs)
	}
	return z
}

var productsAcross = [...][2]func(z, x, y, m, negInverse *uint64, limbs int){
	5: {product5x1, product5x2}, 8: {product8x1, product8x2}, 10: {product10x1, product10x2},
}

// mulPortably lets tests run the logic of the lanes on any machine.
func (r *ring) mulPortably(z, x, y []uint64) {
	t, mask := r.product[:2*r.limbs], limbMask(r.bits)
	for way := range r.ways {
		addRow := func(t, row []uint64, by uint64) {
			for j := range r.limbs {
				high, low := bits.Mul64(row[j*r.ways+way], by)
				t[j], t[j+1] = t[j]+low&mask, t[j+1]+(high<<(64-r.bits)|low>>r.bits)
			}
		}
		for i := range r.limbs {
			addRow(t[i:], x, y[i*r.ways+way])
			addRow(t[i:], r.m, t[i]*r.negInverse[way]&mask)
			t[i+1] += t[i] >> r.bits
		}
		var carry uint64
		for i, column := range t[r.limbs:] {
			z[i*r.ways+way], carry = (column+carry)&mask, (column+carry)>>r.bits
		}
		clear(t)
	}
}

// add adds the product y to the product x, and returns that.
func (r *ring) add(x, y []uint64) []uint64 {
	if r.bits == 64 {
		return r.addWords(x, y)
	}
	for way := range r.ways {
		var carry uint64
		for i := way; i < len(x); i += r.ways {
			carry += x[i] + y[i]
			x[i], carry = carry&limbMask(r.bits), carry>>r.bits
		}
	}
	return x
}

func (r *ring) addWords(x, y []uint64) []uint64 {
	var carry, borrow uint64
	for i := range x {
		x[i], carry = bits.Add64(x[i], y[i], carry)
		y[i], borrow = bits.Sub64(x[i], r.m[i], borrow)
	}
	for i := range x {
		x[i] = y[i] ^ (x[i]^y[i])&-(carry^borrow)
	}
	return x
}

// lookup sets each way of z to that of the entry that its digit names, and reads all entries.
func (r *ring) lookup(z, table []uint64, digits *[field.LaneCount]uint64) []uint64 {
	var index field.Index
	for lane := range field.LaneCount {
		index |= field.Index(digits[lane&(r.ways-1)]) << (8 * lane)
	}
	lanes := field.LaneCount
	if r.bits == 64 {
		lanes = 1
	}
	field.LookupWords(z, table, lanes, index)
	return z
}
