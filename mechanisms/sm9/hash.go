package sm9

import (
	"crypto/subtle"
	"encoding"
	"encoding/binary"
	"hash"
	"slices"
	"sync"

	gmsm3 "github.com/emmansun/gmsm/sm3"

	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/field"
	"github.com/warphsm/warphsm/mechanisms/sm2/scheme"
	"github.com/warphsm/warphsm/mechanisms/sm3"
	"github.com/warphsm/warphsm/mechanisms/sm9/bn"
)

// The first byte of each hash onto [1, N-1]. H1 and H2 are the standard's (GB/T 38635.2, 5.3.2).
const (
	prefixH1 = 1 + iota
	prefixH2
	prefixExchange
	prefixNonce
)

// hashToRange sets k to the hash of the parts, which may be secret, joined.
func hashToRange(k *field.Element, parts ...[]byte) {
	var wide [bn.WideSize]byte
	kdf(wide[:], parts...)
	bn.ReduceWide(k, wide[:])
}

// kdf fills out with the key derivation function of the parts, joined (5.3.6).
func kdf(out []byte, parts ...[]byte) {
	var room joinRoom
	z := room.join(parts...)
	defer clear(z)
	scheme.KDF(out, z)
}

// A joinRoom keeps the usual inputs of a hash on the stack.
type joinRoom [bn.G1Size + bn.GTSize + 128]byte

func (r *joinRoom) join(parts ...[]byte) []byte {
	joined, size := r[:0], 0
	for _, part := range parts {
		size += len(part)
	}
	joined = slices.Grow(joined, size)
	for _, part := range parts {
		joined = append(joined, part...)
	}
	return joined
}

// identities sets h to H1(identity‖hid) for the identities in a column.
func (g *group) identities(h *bn.Scalars, column int) {
	for lane := range g.count {
		identity := g.in(column, lane)
		if g.failIf(!ValidIdentity(identity), lane, batch.Malformed); g.ok(lane) {
			hashToRange(&h[lane], []byte{prefixH1}, identity, []byte{g.master.domain.HID()})
		}
	}
}

// A messageHash is H2 after the message and before w. It reads a long message only once.
type messageHash struct {
	hash.Hash
	saved [128]byte
	sums  [2 * sm3.Size]byte
}

var (
	messageHashes = sync.Pool{New: func() any { return &messageHash{Hash: gmsm3.New()} }}
	beforeMessage = []byte{prefixH2}
)

func hashMessage(message []byte) *messageHash {
	m, _ := messageHashes.Get().(*messageHash)
	m.Reset()
	m.Write(beforeMessage)
	m.Write(message)
	return m
}

func (m *messageHash) digest() []byte { return m.Sum(m.sums[:0]) }

// finish sets h to H2(message‖w), and ends m. gmsm's state cannot fail to save or load.
func (m *messageHash) finish(h *field.Element, w *[bn.GTSize]byte) {
	m.Write(field.Noescape(w)[:])
	state, _ := m.Hash.(encoding.BinaryAppender).AppendBinary(m.saved[:0])
	wide := m.sums[:0]
	for _, counter := range rangeCounters {
		_ = m.Hash.(encoding.BinaryUnmarshaler).UnmarshalBinary(state)
		m.Write(counter)
		wide = m.Sum(wide)
	}
	bn.ReduceWide(h, wide)
	messageHashes.Put(m)
}

var rangeCounters = [][]byte{{0, 0, 0, 1}, {0, 0, 0, 2}}

// The stream cipher and its MAC (9.2 A6 and A7), where K1‖K2 is the KDF of z.

// seal writes C3‖C2, and returns false if K1 was all zeros.
func seal(sealed, message, z []byte) bool {
	c3, c2 := sealed[:sm3.Size], sealed[sm3.Size:]
	scheme.KDF(c2, z)
	usable := !scheme.IsZero(c2)
	subtle.XORBytes(c2, c2, message)
	streamMAC(c3, c2, z)
	return usable
}

// open undoes seal, and writes nothing unless C3 is right. It accepts a K1 of zeros, because gmsm
// sends one for every 256th message of one byte.
func open(message, sealed, z []byte) bool {
	var want [sm3.Size]byte
	c3, c2 := sealed[:sm3.Size], sealed[sm3.Size:]
	if streamMAC(want[:], c2, z); subtle.ConstantTimeCompare(want[:], c3) != 1 {
		return false
	}
	scheme.KDF(message, z)
	subtle.XORBytes(message, message, c2)
	return true
}

// streamMAC writes SM3(C2‖K2). K2 lies within the two blocks of the KDF that follow K1's whole ones.
func streamMAC(c3, c2, z []byte) {
	var blocks [2 * sm3.Size]byte
	defer clear(blocks[:])
	for i := range 2 {
		var counter [4]byte
		binary.BigEndian.PutUint32(counter[:], uint32(len(c2)/sm3.Size+1+i))
		sm3.Sum(blocks[i*sm3.Size:], z, counter[:])
	}
	sm3.Sum(c3, c2, blocks[len(c2)%sm3.Size:][:sm3.Size])
}
