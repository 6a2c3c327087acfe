package comb

import (
	"encoding/binary"
	"math/bits"

	"github.com/warphsm/warphsm/internal/field"
)

// Signed recoding. An odd k below 2^L is the sum of ±2^j for j below L, with a plus wherever k + 2^L
// has bit j+1 set. Any w of those terms together are an odd digit between -2^w and 2^w. No digit is
// zero, so all scalars take the same steps, and a table needs only the positive odd multiples. An
// even k is replaced by n - k, with all signs turned. gpu/kernels/comb.cuh is the same.

// A Digit is ±(2·Index + 1) in each lane.
type Digit struct {
	Index    field.Index
	Negative field.Mask
}

const eachByte = 0x0101010101010101

// DigitOf reads a byte for each lane, whose low bits are so many signs, set for a plus.
func DigitOf(signs uint64, window int) Digit {
	top := uint(window-1) % 8
	negative := ^signs >> top & eachByte
	return Digit{field.Index((signs ^ negative*0xff) & (eachByte<<top - eachByte)), field.Mask(negative * 0x0102040810204080 >> 56)}
}

// Rows returns the number of digits in a scalar of so many bits.
func Rows(bits, window int) int { return (bits + window - 1) / window }

// Signs holds a recoded scalar for each lane. Entry i has byte i of each lane, and the two extra
// ones are for a last window that reaches past the scalar.
type Signs [field.MaxSize + 2][field.LaneCount]byte

// Recode puts k, a plain number below the order n, into a lane, for windows of at most eight bits.
// Zero has no odd form, and becomes n.
func Recode[S field.AnyElement](s *Signs, lane int, k, n *S, window int) {
	even, at := (*k)[0]&1-1, uint(lane)%field.LaneCount
	var word, borrow uint64
	for i := range len(*k) {
		word, borrow = bits.Sub64((*n)[i]&even|(*k)[i]&^even, (*k)[i]&even, borrow)
		word ^= even
		b := (*[8][field.LaneCount]byte)(s[8*i:])
		b[0][at], b[1][at], b[2][at], b[3][at] = byte(word), byte(word>>8), byte(word>>16), byte(word>>24)
		b[4][at], b[5][at], b[6][at], b[7][at] = byte(word>>32), byte(word>>40), byte(word>>48), byte(word>>56)
	}
	size := 8 * len(*k)
	s[size][at] = byte(even) ^ 1<<(uint(Rows(8*size, window)*window)%8)
}

// RecodeOdd puts a k in two's complement into a lane, for digits that have so many bits in all. It
// takes the lowest bit as set, and needs no order. The magnitude of k must be below 2^bits and 2^255.
func RecodeOdd(s *Signs, lane int, k *field.Element, bits int) {
	for i := range min(bits/8+1, field.Size) {
		s[i][lane] = byte(k[i/8] >> (8 * (i % 8)))
	}
	s[field.Size][lane] = byte(int64(k[len(k)-1]) >> 63)
	s[bits/8][lane] ^= 1 << (bits % 8)
}

// Digit reads window i, working on the bytes of all lanes at once.
func (s *Signs) Digit(i, window int) Digit {
	at, shift := uint(i*window+1)/8, uint(i*window+1)%8
	low := 0xff >> shift * uint64(eachByte)
	return DigitOf(binary.LittleEndian.Uint64(s[at][:])>>shift&low|binary.LittleEndian.Uint64(s[at+1][:])<<(8-shift)&^low, window)
}

// Spread deals out lane 0, so many bytes to each lane. The lowest digits stay.
func (s *Signs) Spread(size int) {
	for lane := 1; lane < field.LaneCount; lane++ {
		for i := range size + 1 {
			s[i][lane] = s[lane*size+i][0]
		}
	}
}
