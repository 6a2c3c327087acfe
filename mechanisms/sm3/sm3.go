// Package sm3 hashes many messages at once (GB/T 32905), one in each vector lane. Unlike a
// hash.Hash it wipes its buffers, so it also serves for secrets.
package sm3

import (
	"encoding/binary"

	"github.com/warphsm/warphsm/internal/field"
)

const (
	// Size is the length of a digest in bytes.
	Size      = 32
	blockSize = 64
	// leastPadding is the byte 80 and the length.
	leastPadding = 1 + 8
	// mostHeld is the most bytes that fit in two blocks with their padding.
	mostHeld = 2*blockSize - leastPadding
)

var initial = [8]uint32{0x7380166f, 0x4914b2b9, 0x172442d7, 0xda8a0600, 0xa96f30bc, 0x163138aa, 0xe38dee4d, 0xb0fb0e4e}

// Sum writes the digest of the parts, joined, and leaves no copy of them behind.
func Sum(digest []byte, parts ...[]byte) {
	h, held, length := single{state: initial}, 0, 0
	var buffer [2 * blockSize]byte
	for _, part := range parts {
		length += len(part)
		if held > 0 {
			n := copy(buffer[held:blockSize], part)
			if held, part = held+n, part[n:]; held < blockSize {
				continue
			}
			h.absorb(buffer[:blockSize])
		}
		h.absorb(wholeBlocks(part))
		held = copy(buffer[:], part[len(wholeBlocks(part)):])
	}
	h.absorb(pad(&buffer, held, length))
	h.finish(digest)
	field.Wipe(&buffer)
}

func wholeBlocks(data []byte) []byte { return data[:len(data)&^(blockSize-1)] }

// pad ends a message of the given length, whose last held bytes are in buffer (5.2).
func pad(buffer *[2 * blockSize]byte, held, length int) []byte {
	blocks := wholeBlocks(buffer[:min(held+leastPadding+blockSize-1, len(buffer))])
	clear(blocks[held:])
	blocks[held] = 0x80
	binary.BigEndian.PutUint64(blocks[len(blocks)-8:], uint64(length)*8)
	return blocks
}

// A single hashes one message, without vectors.
type single struct {
	state [8]uint32
	block [16]uint32
}

func (h *single) absorb(blocks []byte) {
	for ; len(blocks) >= blockSize; blocks = blocks[blockSize:] {
		for i := range h.block {
			h.block[i] = binary.BigEndian.Uint32(blocks[4*i : 4*i+4 : blockSize])
		}
		compress(&h.state, &h.block)
	}
}

func (h *single) finish(digest []byte) {
	for i, word := range h.state {
		binary.BigEndian.PutUint32(digest[4*i:], word)
	}
	field.Wipe(h)
}
