package field

import (
	"unsafe"

	"github.com/warphsm/warphsm/internal/isa"
)

// In this file T is E, or a struct or array of nothing but Es. No branch and no address depends on
// a mask or an index, but in the portable lanes.

// An Index has a byte for each lane, lane 0 lowest.
type Index uint64

func (x Index) lane(i int) int { return int(uint8(x >> (8 * i))) }

// Parts views x as the Ps that it is made of.
func Parts[P, T any](x *T) []P {
	return unsafe.Slice((*P)(unsafe.Pointer(x)), unsafe.Sizeof(*x)/unsafe.Sizeof(*new(P)))
}

func words[T any](x *T) []uint64 { return Parts[uint64](x) }

// Select sets z to x in the lanes of mask, and to y in the others.
func Select[E AnyValue, T any](z, x, y *T, mask Mask) {
	if Width[E]() > 1 && isa.IFMA {
		selectLanes(unsafe.Pointer(z), unsafe.Pointer(x), unsafe.Pointer(y), int(unsafe.Sizeof(*z)), uint64(mask))
		return
	}
	if Width[E]() > 1 && isa.AVX2 {
		selectLanesAVX2(unsafe.Pointer(z), unsafe.Pointer(x), unsafe.Pointer(y), int(unsafe.Sizeof(*z)), uint64(mask))
		return
	}
	out, ones, zeros := words(z), words(x), words(y)
	for i := range out {
		out[i] = zeros[i] ^ (zeros[i]^ones[i])&-uint64(mask>>(i&(Width[E]()-1))&1)
	}
}

// Lookup sets each lane of z to that lane of the entry that index names for it: every lane has its
// own table. An index past the table gives zeros. The table must not be empty, nor hold z.
func Lookup[E AnyValue, T any](z *T, table []T, index Index) {
	LookupWords(words(z), unsafe.Slice(&words(&table[0])[0], len(table)*len(words(z))), Width[E](), index)
}

// LookupWords is Lookup among entries as long as z, whose words take turns in one lane or in eight.
func LookupWords(z, table []uint64, lanes int, index Index) {
	size, entries := 8*len(z), len(table)/len(z)
	switch {
	case lanes > 1 && isa.IFMA:
		lookupLanes(unsafe.Pointer(&z[0]), unsafe.Pointer(&table[0]), size, entries, uint64(index))
	case lanes > 1 && isa.AVX2:
		lookupLanesAVX2(unsafe.Pointer(&z[0]), unsafe.Pointer(&table[0]), size, entries, uint64(index))
	case lanes == 1 && isa.AVX2 && size >= 64:
		lookupAVX2(unsafe.Pointer(&z[0]), unsafe.Pointer(&table[0]), size, entries, uint64(uint8(index)))
	default:
		clear(z)
		for i := range entries {
			for j, word := range table[i*len(z):][:len(z)] {
				z[j] |= word & -zeroBit(uint64(i^index.lane(j&(lanes-1))))
			}
		}
	}
}

// LookupShared is Lookup in one table that all lanes share. Entry i is lane i%Width of
// table[i/Width], which lets one permutation serve many entries. The index must be in the table.
func LookupShared[E AnyValue, T any](z *T, table []T, index Index) {
	switch {
	case Width[E]() == 1:
		Lookup[E](z, table, index)
	case isa.IFMA:
		lookupAcrossLanes(unsafe.Pointer(z), unsafe.Pointer(&table[0]), int(unsafe.Sizeof(*z)), len(table), uint64(index))
	default:
		for lane := range LaneCount {
			CopyLane[E](z, lane, &table[index.lane(lane)/LaneCount], index.lane(lane)%LaneCount)
		}
	}
}

// OnAVX2 reports whether E is Lanes that run on AVX2, whose permutations take 32 bits.
func OnAVX2[E AnyValue]() bool { return Width[E]() > 1 && isa.AVX2 && !isa.IFMA }

// Halve rearranges a table of LookupShared for LookupHalved: in each limb, the low halves of the
// words come first.
func Halve[T any](table []T) {
	for i := range table {
		limbs := Parts[[LaneCount]uint64](&table[i])
		for j, limb := range limbs {
			halves := as[[2][LaneCount]uint32](&limbs[j])
			for lane, word := range limb {
				halves[0][lane], halves[1][lane] = uint32(word), uint32(word>>32)
			}
		}
	}
}

// LookupHalved is LookupShared where OnAVX2 holds.
func LookupHalved[T any](z *T, table []T, index Index) {
	lookupAcrossLanesAVX2(unsafe.Pointer(z), unsafe.Pointer(&table[0]), int(unsafe.Sizeof(*z)), len(table), uint64(index))
}
