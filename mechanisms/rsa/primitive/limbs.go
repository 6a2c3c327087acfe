package primitive

import (
	"encoding/binary"
	"math/bits"
)

func limbMask(size int) uint64 { return 1<<size - 1 }

// split cuts a big-endian number, which must fit, into limbs of size bits, lowest first.
func split(limbs []uint64, number []byte, size int) {
	var low uint64
	held := 0 // the bits in low
	for i := range limbs {
		if held >= size {
			limbs[i], low, held = low&limbMask(size), low>>size, held-size
			continue
		}
		var word [8]byte
		n := min(8, len(number))
		copy(word[8-n:], number[len(number)-n:])
		next := binary.BigEndian.Uint64(word[:])
		limbs[i], low = (low|next<<held)&limbMask(size), next>>(size-held)
		number, held = number[:len(number)-n], held+64-size
	}
}

// join undoes split, for a number of whole words.
func join(number []byte, limbs []uint64, size int) {
	for at := 0; len(number) > 0; at, number = at+64, number[:len(number)-8] {
		i := at / size
		word := limbs[i] >> (at % size)
		for have := size - at%size; have < 64; have += size {
			i++
			word |= limbs[i] << have
		}
		binary.BigEndian.PutUint64(number[len(number)-8:], word)
	}
}

// sameMask returns all ones if x and y are equal, and otherwise zero.
func sameMask(x, y []uint64) uint64 {
	var difference uint64
	for i := range x {
		difference |= x[i] ^ y[i]
	}
	_, borrow := bits.Sub64(difference, 1, 0)
	return -borrow
}
