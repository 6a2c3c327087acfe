package batch

import (
	"cmp"
	"slices"
	"unsafe"
)

// Overlap reports whether two slices share any memory.
func Overlap(a, b []byte) bool {
	start := func(s []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(s))) }
	return len(a) > 0 && len(b) > 0 && start(a) < start(b)+uintptr(len(b)) && start(b) < start(a)+uintptr(len(a))
}

// Collide reports whether any two spans share a byte. Their ends must not overflow.
func Collide(spans []Span) bool {
	if ascend(spans) {
		return false
	}
	sorted := slices.Clone(spans)
	slices.SortFunc(sorted, func(a, b Span) int { return cmp.Compare(a.Offset, b.Offset) })
	return !ascend(sorted)
}

// ascend reports whether each span that has bytes lies behind those before it.
func ascend(spans []Span) bool {
	end := 0
	for _, s := range spans {
		if s.Length == 0 {
			continue
		} else if s.Offset < end {
			return false
		}
		end = s.Offset + s.Length
	}
	return true
}
