package curve

import (
	"encoding/binary"
	"math/bits"

	"github.com/warphsm/warphsm/internal/field"
)

// An odd k below 2^L is the sum of ±2^j for j below L, with a plus wherever k/2 + 2^(L-1) has a
// one. Any w of those terms together are an odd digit between -2^w and 2^w. No digit is zero, so
// the point at infinity never comes up, and a table needs only the positive odd multiples. An even
// k is replaced by n - k, with all signs turned.

// A digit is ±(2·index + 1) in each lane.
type digit struct {
	index    field.Index
	negative field.Mask
}

// signs hold a bit for each term of a group's scalars, set for a plus. Entry i has byte i of each lane.
type signs [signBytes + 1][field.LaneCount]byte

// signBytes leaves room for a last window that reaches past bit 255.
const signBytes = field.Size + 1

func digitCount(window int) int { return (256 + window - 1) / window }

// recode returns the signs of each group of scalars. Idle lanes repeat the last scalar.
func (w *workspace[E]) recode(scalars []field.Element, window int) []signs {
	all := resize(&w.signs, groupsOf[E](len(scalars)))
	for g := range all {
		group := groupAt[E](scalars, g)
		for lane := range field.Width[E]() {
			w.curve.signsOf(&w.oneLane, &group[min(lane, len(group)-1)], window*digitCount(window))
			all[g].setLane(lane, w.oneLane[:signBytes])
		}
	}
	return all
}

func (s *signs) setLane(lane int, bytes []byte) {
	for i, b := range bytes[:min(len(bytes), signBytes)] {
		s[i][lane%field.LaneCount] = b
	}
}

// signsOf sets bit j of out, lowest first, if k's sum has +2^j, for j below length.
func (c *Curve) signsOf(out *[field.Size + 8]byte, k *field.Element, length int) {
	// 0 has no odd form. It becomes n, whose product is rightly an exceptional case.
	n, even := c.N.Prime(), k[0]&1-1
	k0, borrow := bits.Sub64(n[0]&even^k[0]&^even, k[0]&even, 0)
	k1, borrow := bits.Sub64(n[1]&even^k[1]&^even, k[1]&even, borrow)
	k2, borrow := bits.Sub64(n[2]&even^k[2]&^even, k[2]&even, borrow)
	k3, _ := bits.Sub64(n[3]&even^k[3]&^even, k[3]&even, borrow)
	binary.LittleEndian.PutUint64(out[0:], (k0>>1|k1<<63)^even)
	binary.LittleEndian.PutUint64(out[8:], (k1>>1|k2<<63)^even)
	binary.LittleEndian.PutUint64(out[16:], (k2>>1|k3<<63)^even)
	binary.LittleEndian.PutUint64(out[24:], k3>>1^even)
	binary.LittleEndian.PutUint64(out[32:], even)
	out[(length-1)/8] ^= 1 << ((length - 1) % 8)
}

// digit reads window i, of at most eight bits, working on the bytes of all lanes at once.
func (s *signs) digit(i, window int) digit {
	const eachByte = 0x0101010101010101
	at, shift, top := uint(i*window)/8, uint(i*window)%8, uint(window-1)%8
	low := 0xff >> shift * uint64(eachByte)
	bytes := binary.LittleEndian.Uint64(s[at][:])>>shift&low | binary.LittleEndian.Uint64(s[at+1][:])<<(8-shift)&^low
	negative := ^bytes >> top & eachByte
	return digit{
		index:    field.Index((bytes ^ negative*0xff) & (eachByte<<top - eachByte)),
		negative: field.Mask(negative * 0x0102040810204080 >> 56),
	}
}
