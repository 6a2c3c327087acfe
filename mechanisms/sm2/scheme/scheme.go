// Package scheme holds the protocols of GB/T 32918 that lie above the curve arithmetic: the signer's Z,
// encryption, key exchange, and the DER forms. Points are x‖y with no 04, as in package ec.
package scheme

import (
	"crypto/subtle"
	"encoding/binary"
	"sync"

	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms/ec"
	"github.com/warphsm/warphsm/mechanisms/sm3"
)

// DefaultID is the signer ID of GB/T 35276.
const DefaultID = "1234567812345678"

// MaxIDSize is the longest ID whose length in bits fits the 16 that Z gives it.
const MaxIDSize = 0xffff / 8

// ZPrefix returns what Z hashes ahead of the public key. A nil id means DefaultID.
func ZPrefix(id []byte) []byte { return appendZPrefix(nil, id) }

func appendZPrefix(prefix, id []byte) []byte {
	if id == nil {
		id = []byte(DefaultID)
	}
	prefix = binary.BigEndian.AppendUint16(prefix, uint16(8*len(id)))
	return append(append(prefix, id...), ec.SM2.Parameters()...)
}

// Z returns the hash that binds an ID to a public key (GB/T 32918.2, 5.5). A nil id means DefaultID.
func Z(id, public []byte) (z [sm3.Size]byte) {
	var room [256]byte // enough for most IDs
	sm3.Sum(z[:], appendZPrefix(room[:0], id), public)
	return z
}

// kdfBlocks is how many digests one round of the KDF spreads over the vector lanes.
const kdfBlocks = 256

// KDF fills out with SM3(z‖1)‖SM3(z‖2)‖… (GB/T 32918.4, 5.4.3). SM9 uses the same function.
func KDF(out, z []byte) {
	blocks := min(kdfBlocks, (len(out)+sm3.Size-1)/sm3.Size)
	room := kdfRooms.Get().(*kdfRoom)
	defer kdfRooms.Put(room)
	work, prefix := room.work[:blocks*(sm3.Size+4)], append(room.z[:0], z...)
	defer clear(work)
	defer clear(prefix)
	stream, counters := work[:blocks*sm3.Size], work[blocks*sm3.Size:]
	for next := uint32(1); len(out) > 0; out = out[copy(out, stream):] {
		blocks = min(blocks, (len(out)+sm3.Size-1)/sm3.Size)
		for i := range blocks {
			binary.BigEndian.PutUint32(counters[4*i:], next)
			next++
		}
		sm3.SumRange(batch.Fixed(stream, sm3.Size), prefix, batch.Fixed(counters, 4), 0, blocks)
	}
}

type kdfRoom struct {
	work [kdfBlocks * (sm3.Size + 4)]byte
	// z lets the caller's stay on its stack.
	z [1 << 10]byte
}

var kdfRooms = sync.Pool{New: func() any { return new(kdfRoom) }}

// IsZero reports whether every byte is zero, in a time that depends on the length alone.
func IsZero(b []byte) bool {
	var sum uint64
	for ; len(b) >= 8; b = b[8:] {
		sum |= binary.LittleEndian.Uint64(b)
	}
	for _, last := range b {
		sum |= uint64(last)
	}
	return subtle.ConstantTimeEq(int32(sum>>32)|int32(sum), 0) == 1
}
