// Package sm3 hashes many messages at once (GB/T 32905), one in each vector lane.
package sm3

import (
	"github.com/emmansun/gmsm/sm3"

	"github.com/warphsm/warphsm/internal/batch"
)

// Size is the length of a digest in bytes.
const Size = 32

// Sum writes the digest of the parts, joined, and leaves no copy of them behind.
func Sum(digest []byte, parts ...[]byte) {
	h := sm3.New()
	for _, part := range parts {
		h.Write(part)
	}
	h.Sum(digest[:0])
}

// SumRange writes SM3(prefix‖message) for items [from, to), on the calling goroutine. The prefix
// may be nil.
func SumRange(digests batch.Column, prefix []byte, messages batch.Column, from, to int) {
	SumPairs(digests, batch.Shared(prefix), messages, from, to)
}

// SumPairs is SumRange with a prefix for each item, such as the Z of each item's key.
func SumPairs(digests, prefixes, messages batch.Column, from, to int) {
	for i := from; i < to; i++ {
		Sum(digests.At(i), prefixes.At(i), messages.At(i))
	}
}
