package edwards

import (
	"crypto/sha512"
	"encoding/binary"

	"github.com/warphsm/warphsm/internal/field"
	"github.com/warphsm/warphsm/internal/isa"
)

// A hasher turns each item's head and message into a scalar, with SHA-512.
type hasher struct {
	state [8][field.LaneCount]uint64
	block [16][field.LaneCount]uint64
	bytes [sha512.BlockSize]byte
	heads [Grain][2 * Size]byte
}

// radix is R modulo L, whose product with any number reduces that.
var radix = func() (r field.Element) {
	field.Ed25519N.SetOne(&r)
	return r
}()

// reduce sets k to the digest in h.bytes, modulo L.
func (h *hasher) reduce(k *field.Element) {
	n, low, high := field.Ed25519N, load(h.bytes[:]), load(h.bytes[Size:])
	n.Mul(&low, &low, &radix)
	n.FromPlain(&high, &high)
	n.Add(k, &low, &high)
}

// hash takes so many bytes of each head, and gives plain numbers.
func (h *hasher) hash(scalars []field.Element, skip int, messages [][]byte) {
	i := 0
	for ; isa.AVX512 && i+1 < len(messages); i += field.LaneCount {
		h.inLanes(scalars[i:], h.heads[i:], skip, messages[i:min(i+field.LaneCount, len(messages))])
	}
	for ; i < len(messages); i++ {
		state := sha512.New()
		state.Write(h.heads[i][:skip])
		state.Write(messages[i])
		state.Sum(h.bytes[:0])
		h.reduce(&scalars[i])
	}
}

// inLanes goes on until the longest message ends, and takes each digest as it passes.
func (h *hasher) inLanes(scalars []field.Element, heads [][2 * Size]byte, skip int, messages [][]byte) {
	const lengthSize = 16
	for i, word := range hashStart {
		h.state[i] = [field.LaneCount]uint64{word, word, word, word, word, word, word, word}
	}
	last := func(message []byte) int { return (skip + len(message) + lengthSize) / sha512.BlockSize }
	for b, left := 0, len(messages); left > 0; b++ {
		for lane, message := range messages {
			if b > last(message) {
				continue
			}
			h.pad(heads[lane][:skip], message, b*sha512.BlockSize)
			for i := range h.block {
				h.block[i][lane] = binary.BigEndian.Uint64(h.bytes[8*i:])
			}
			if b == last(message) {
				h.block[15][lane] = 8 * uint64(skip+len(message))
			}
		}
		compressLanes(&h.state, &h.block)
		for lane, message := range messages {
			if b == last(message) {
				for i := range h.state {
					binary.BigEndian.PutUint64(h.bytes[8*i:], h.state[i][lane])
				}
				h.reduce(&scalars[lane])
				left--
			}
		}
	}
}

// pad fills h.bytes with the block at an offset, but for the final length.
func (h *hasher) pad(head, message []byte, offset int) {
	clear(h.bytes[:])
	room, at := h.bytes[:], offset-len(head)
	if offset == 0 {
		room, at = room[copy(room, head):], 0
	}
	if at <= len(message) {
		if n := copy(room, message[at:]); n < len(room) {
			room[n] = 0x80
		}
	}
}
