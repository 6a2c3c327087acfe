package sm9

import (
	"crypto/rand"
	"slices"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/field"
	"github.com/warphsm/warphsm/mechanisms/sm9/bn"
)

// A sample draws what gpu/kernels/sm9_item.cuh draws for one item.
type sample struct {
	gpu.Random
	attempts uint32
}

// draw sets r to a nonce. Hashing the randomness with what the nonce is for means that a copy of
// the process, with the same randomness, still never uses one nonce for two things.
func (g *group) draw(r *field.Element, key, purpose []byte) {
	switch {
	case g.nonce != nil:
		field.SM9N.Decode(r, g.nonce)
	case g.sample != nil:
		var high, low gpu.Number
		g.sample.Hedge(&high, 2*g.sample.attempts, key, purpose)
		g.sample.Hedge(&low, 2*g.sample.attempts+1, key, purpose)
		g.sample.attempts++
		bn.ReduceWide(r, slices.Concat(high[:], low[:bn.WideSize-len(high)]))
	default:
		var fresh [32]byte
		_, _ = rand.Read(fresh[:])
		hashToRange(r, []byte{prefixNonce}, fresh[:], key, purpose)
	}
}

// random writes an item's ticket, or the nonce of its delivery.
func (g *group) random(out []byte) {
	if g.sample == nil {
		_, _ = rand.Read(out)
		return
	}
	var drawn gpu.Number
	g.sample.Draw(&drawn, 0, nil)
	copy(out, drawn[:])
}
