package curve

import "github.com/warphsm/warphsm/internal/field"

// An odd k below 2^L is the sum of ±2^j for j below L, with a plus wherever k/2 + 2^(L-1) has a
// one. Any w of those terms together are an odd digit between -2^w and 2^w. No digit is zero, so
// the point at infinity never comes up, and a table needs only the positive odd multiples. An even
// k is replaced by n - k, with all signs turned.

// A digit is ±(2·index + 1) in each lane.
type digit struct {
	index    field.Index
	negative field.Mask
}

// narrowestWindow sizes digits.
const narrowestWindow = 4

// digits are those of one group of scalars, lowest first.
type digits [256 / narrowestWindow]digit

func digitCount(window int) int { return (256 + window - 1) / window }

// recode returns the digits of each group of scalars. Idle lanes repeat the last scalar.
func (w *workspace[E]) recode(scalars []field.Element, window int) []digits {
	var signs [field.LaneCount][5]uint64
	all := resize(&w.digits, groupsOf[E](len(scalars)))
	for g := range all {
		group := groupAt[E](scalars, g)
		for lane := range field.Width[E]() {
			w.curve.signsOf(&signs[lane], &group[min(lane, len(group)-1)], window*digitCount(window))
		}
		for i := range digitCount(window) {
			all[g][i] = digitAt(signs[:field.Width[E]()], uint(i*window), uint(window))
		}
	}
	field.Wipe(&signs)
	return all
}

// signsOf sets bit j of signs if k's sum has +2^j, for j below length.
func (c *Curve) signsOf(signs *[5]uint64, k *field.Element, length int) {
	odd := (*field.Element)(signs[:4])
	c.N.Neg(odd, k)
	field.Select[field.Element](odd, k, odd, field.Mask(k[0]&1))
	// 0 has no odd form. It becomes n, whose product is rightly an exceptional case.
	order := c.N.Prime()
	field.Select[field.Element](odd, odd, &order, field.Mask(odd[0]&1))
	*signs = [5]uint64{odd[0]>>1 | odd[1]<<63, odd[1]>>1 | odd[2]<<63, odd[2]>>1 | odd[3]<<63, odd[3] >> 1}
	signs[(length-1)/64] |= 1 << ((length - 1) % 64)
	for i := range signs {
		signs[i] ^= k[0]&1 - 1
	}
}

// digitAt reads a window of at most eight bits from each lane, and works on all their bytes at once.
func digitAt(signs [][5]uint64, at, window uint) digit {
	const eachByte = 0x0101010101010101
	var bytes uint64
	word, shift := at/64&3, at%64
	for lane := len(signs) - 1; lane >= 0; lane-- {
		bytes = bytes<<8 | (signs[lane][word]>>shift|signs[lane][word+1]<<1<<(63-shift))&0xff
	}
	negative := ^bytes >> (window - 1) & eachByte
	return digit{
		index:    field.Index((bytes ^ negative*0xff) & (eachByte<<(window-1) - eachByte)),
		negative: field.Mask(negative * 0x0102040810204080 >> 56),
	}
}
