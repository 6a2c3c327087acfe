package main

import "math/bits"

// s0 is a Feistel network of three rounds on a byte's halves, and a rotation.
func s0(x byte) byte {
	p1 := [16]byte{9, 15, 0, 14, 15, 15, 2, 10, 0, 4, 0, 12, 7, 5, 3, 9}
	p2 := [16]byte{8, 13, 6, 5, 7, 0, 12, 4, 11, 1, 14, 10, 15, 3, 9, 2}
	p3 := [16]byte{2, 6, 10, 6, 0, 13, 10, 15, 3, 3, 13, 5, 0, 9, 12, 13}
	high, low := x>>4, x&15
	high ^= p1[low]
	low ^= p2[high]
	high ^= p3[low]
	return bits.RotateLeft8(high<<4|low, 5)
}

// s1 is an inversion modulo x⁸ + x⁷ + x³ + x + 1, and an affine map.
func s1(x byte) (y byte) {
	inverse := x
	for range 253 {
		inverse = multiply(inverse, x)
	}
	for _, row := range []byte{0x79, 0xbc, 0xd6, 0xe3, 0x7e, 0xb7, 0xdb, 0xed} {
		y = y<<1 | byte(bits.OnesCount8(row&inverse)&1)
	}
	return y ^ 0x55
}

func multiply(a, b byte) (product byte) {
	for ; b != 0; b >>= 1 {
		product ^= a * (b & 1)
		a = a<<1 ^ 0x8b*(a>>7)
	}
	return product
}
