package eta

import (
	"encoding/binary"
	"math/bits"
)

const (
	degree = 1223 // The field is F2[x] modulo x^degree + x^middle + 1.
	middle = 255
	words  = (degree + 63) / 64
	topBit = degree % 64
)

// An element of F(2^1223), least significant word first.
type element [words]uint64

// A product is a polynomial of twice an element's length, not yet reduced.
type product [2 * words]uint64

var one = element{1}

// parseElement reads ElementSize big-endian bytes, and reports whether their degree is in range.
func parseElement(encoded []byte) (a element, ok bool) {
	var padded [8 * words]byte
	copy(padded[len(padded)-ElementSize:], encoded)
	for i := range a {
		a[words-1-i] = binary.BigEndian.Uint64(padded[8*i:])
	}
	return a, a[words-1]>>topBit == 0
}

// putElements writes the elements end to end, each as ElementSize big-endian bytes.
func putElements(out []byte, elements ...element) {
	var padded [8 * words]byte
	for n, a := range elements {
		for i := range a {
			binary.BigEndian.PutUint64(padded[8*i:], a[words-1-i])
		}
		copy(out[n*ElementSize:], padded[len(padded)-ElementSize:])
	}
}

func (a element) add(b element) element {
	for i := range a {
		a[i] ^= b[i]
	}
	return a
}

// mul is López and Dahab's left-to-right comb with a window of four bits. Its table lookups follow
// the data, which is fine here: nothing in this package is secret.
func (a element) mul(b element) element {
	var multiples [16]element // The top word has room for the three extra bits.
	multiples[1] = b
	for n := 2; n < len(multiples); n += 2 {
		multiples[n] = multiples[n/2]
		shiftLeft(multiples[n][:], 1)
		multiples[n+1] = multiples[n].add(b)
	}
	var sum product
	for shift := 60; shift >= 0; shift -= 4 {
		shiftLeft(sum[:], 4)
		// Four rows at a time, so that each word of the sum is loaded and stored a quarter as often.
		for i := 0; i < words; i += 4 {
			addRows((*[words + 3]uint64)(sum[i:]), &multiples[a[i]>>shift&15], &multiples[a[i+1]>>shift&15],
				&multiples[a[i+2]>>shift&15], &multiples[a[i+3]>>shift&15])
		}
	}
	return sum.reduce()
}

// addRows adds four rows to sum, each one word further up than the last.
func addRows(sum *[words + 3]uint64, r0, r1, r2, r3 *element) {
	var c0, c1, c2 uint64
	for i := range words {
		sum[i] ^= c0 ^ r0[i]
		c0, c1, c2 = c1^r1[i], c2^r2[i], r3[i]
	}
	sum[words] ^= c0
	sum[words+1] ^= c1
	sum[words+2] ^= c2
}

func shiftLeft(a []uint64, n uint) {
	var carry uint64
	for i, word := range a {
		a[i], carry = word<<n|carry, word>>(64-n)
	}
}

// reduce folds each high word down by x^1223 = x^255 + 1.
func (p *product) reduce() element {
	const far = degree - middle
	for i := len(p) - 1; i >= words; i-- {
		p[i-degree/64] ^= p[i] >> topBit
		p[i-degree/64-1] ^= p[i] << (64 - topBit)
		p[i-far/64] ^= p[i] >> (far % 64)
		p[i-far/64-1] ^= p[i] << (64 - far%64)
	}
	high := p[words-1] >> topBit
	p[words-1] &= 1<<topBit - 1
	p[0] ^= high
	p[middle/64] ^= high << (middle % 64)
	p[middle/64+1] ^= high >> (64 - middle%64)
	return element(p[:words])
}

// spread moves bit i to bit 2i.
func spread(half uint32) uint64 {
	w := uint64(half)
	w = (w | w<<16) & 0x0000ffff0000ffff
	w = (w | w<<8) & 0x00ff00ff00ff00ff
	w = (w | w<<4) & 0x0f0f0f0f0f0f0f0f
	w = (w | w<<2) & 0x3333333333333333
	return (w | w<<1) & 0x5555555555555555
}

// gather moves bit 2i to bit i, and drops the odd bits.
func gather(w uint64) uint64 {
	w &= 0x5555555555555555
	w = (w | w>>1) & 0x3333333333333333
	w = (w | w>>2) & 0x0f0f0f0f0f0f0f0f
	w = (w | w>>4) & 0x00ff00ff00ff00ff
	w = (w | w>>8) & 0x0000ffff0000ffff
	return (w | w>>16) & 0x00000000ffffffff
}

// frobenius returns a^(2^n).
func (a element) frobenius(n int) element {
	for range n {
		var square product
		for i, word := range &a {
			square[2*i], square[2*i+1] = spread(uint32(word)), spread(uint32(word>>32))
		}
		a = square.reduce()
	}
	return a
}

func (a element) square() element { return a.frobenius(1) }

// sqrt writes a as even² + x·odd², whose root is even + (x^612 + x^128)·odd.
func (a element) sqrt() (root element) {
	const high, low = (degree + 1) / 2, (middle + 1) / 2
	for i := range words / 2 {
		odd := gather(a[2*i]>>1) | gather(a[2*i+1]>>1)<<32
		root[i] ^= gather(a[2*i]) | gather(a[2*i+1])<<32
		root[i+low/64] ^= odd
		root[i+high/64] ^= odd << (high % 64)
		root[i+high/64+1] ^= odd >> (64 - high%64)
	}
	return root
}

// inverse returns a^(2^1223 - 2).
func (a element) inverse() element { return frobeniusProduct(a, degree-1).square() }

// halfTrace returns a y with y² + y = a, if there is one.
func (a element) halfTrace() element {
	y := a
	for range degree / 2 {
		y = y.frobenius(2).add(a)
	}
	return y
}

// frobeniusProduct multiplies a.frobenius(i) for i from 0 to n-1, by Itoh and Tsujii's chain.
func frobeniusProduct[T interface {
	mul(T) T
	frobenius(int) T
}](a T, n uint) T {
	result := a
	for bit := bits.Len(n) - 2; bit >= 0; bit-- {
		result = result.frobenius(int(n >> (bit + 1))).mul(result)
		if n>>bit&1 == 1 {
			result = result.frobenius(1).mul(a)
		}
	}
	return result
}
