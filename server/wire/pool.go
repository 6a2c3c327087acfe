package wire

import (
	"math/bits"
	"sync"
)

const (
	// gRPC never gives back a buffer of 1 KiB or less, and the server counts on getting all back.
	smallestClass = 11
	// Larger buffers are rare, and rounding them up would waste more than reuse saves.
	largestClass = 21
)

// Buffers recycles the buffers of requests and replies. Unlike gRPC's pool it does not clear them,
// which would cost as much as a copy: whoever takes one must overwrite all that it sends.
var Buffers = new(pool)

type pool struct {
	classes [largestClass + 1]sync.Pool
	reserve reserve
}

// Capacity returns the memory that a buffer of length bytes takes.
func Capacity(length int) int {
	if length > 1<<largestClass {
		return length
	}
	return 1 << class(length)
}

func class(length int) int { return max(smallestClass, bits.Len(uint(max(length, 1)-1))) }

// Get implements mem.BufferPool.
func (p *pool) Get(length int) *[]byte {
	if c := class(length); c <= largestClass {
		buffer, _ := p.classes[c].Get().(*[]byte)
		if buffer == nil {
			buffer = p.reserve.take(c)
		}
		if buffer != nil {
			*buffer = (*buffer)[:length]
			return buffer
		}
	}
	buffer := make([]byte, length, Capacity(length))
	return &buffer
}

// Lend implements Lender.
func (p *pool) Lend(length int) *[]byte { return p.Get(length) }

// TakeBack implements Lender.
func (p *pool) TakeBack(buffer *[]byte) { p.Put(buffer) }

// Put implements mem.BufferPool.
func (p *pool) Put(buffer *[]byte) {
	if c := class(cap(*buffer)); c <= largestClass && cap(*buffer) == 1<<c {
		p.classes[c].Put(buffer)
	}
}
