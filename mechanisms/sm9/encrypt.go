package sm9

import (
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/field"
	"github.com/warphsm/warphsm/mechanisms/sm2/scheme"
	"github.com/warphsm/warphsm/mechanisms/sm3"
	"github.com/warphsm/warphsm/mechanisms/sm9/bn"
)

// Key encapsulation (GB/T 38635.2, 8) and encryption (9) differ only in what they do with
// z = C‖w‖identity. In both, input 0 of the sender is the identity, and C leads output 0.

// send writes C, and calls use with the z of each good lane. If use returns false, the lane is done again.
func send[E field.Value](g *group, use func(lane int, z []byte) bool) {
	var h, r bn.Scalars
	g.identities(&h, 0)
	for lane := range g.count {
		var purpose [sm3.Size]byte
		if field.SM9N.Encode(purpose[:], &h[lane]); len(g.In) > 1 {
			identity := purpose
			sm3.Sum(purpose[:], identity[:], g.in(1, lane))
		}
		g.draw(&r[lane], nil, purpose[:])
	}
	points := g.gather(new(views), func(lane int) []byte { return g.out(0, lane)[:PointSize] })
	g.fail(mulIdentity[E](points, g.master, &h, &r), batch.KeyUnusable)
	var w bn.GT[E]
	var encoded encodedGT
	powerG(&w, g.master, &r)
	encodeGT(g, &encoded, &w)
	for lane := range g.count {
		if g.ok(lane) {
			z := field.Noescape(new(joinRoom)).join(points[lane], encoded[lane][:], g.in(0, lane))
			if !use(lane, z) {
				g.again |= 1 << lane
			}
			clear(z)
		}
	}
}

// receive calls use with the z of each good lane, whose C leads input 0. If use returns false, the
// item is rejected.
func receive[E field.Value](g *group, use func(lane int, z []byte) bool) {
	points := g.gather(new(views), func(lane int) []byte {
		if !g.ok(lane) {
			return generator1
		}
		return g.in(0, lane)[:PointSize]
	})
	var w bn.GT[E]
	var encoded encodedGT
	pairWithKey(g, &w, points)
	encodeGT(g, &encoded, &w)
	for lane := range g.count {
		if g.ok(lane) {
			z := field.Noescape(new(joinRoom)).join(points[lane], encoded[lane][:], g.keyOf(lane).Identity)
			g.failIf(!use(lane, z), lane, batch.Rejected)
			clear(z)
		}
	}
}

// deriveKey fills key from z. The standard has no key of all zeros.
func deriveKey(key, z []byte) bool {
	kdf(key, z)
	return !scheme.IsZero(key)
}

func encapsulate[E field.Value](g *group) {
	send[E](g, func(lane int, z []byte) bool { return deriveKey(g.out(1, lane), z) })
}

func decapsulate[E field.Value](g *group) {
	receive[E](g, func(lane int, z []byte) bool { return deriveKey(g.out(0, lane), z) })
}

func encrypt[E field.Value](g *group) {
	for lane := range g.count {
		g.failIf(len(g.in(1, lane)) == 0, lane, batch.Malformed)
	}
	send[E](g, func(lane int, z []byte) bool { return seal(g.out(0, lane)[PointSize:], g.in(1, lane), z) })
}

func decrypt[E field.Value](g *group) {
	for lane := range g.count {
		g.failIf(len(g.in(0, lane)) <= Overhead, lane, batch.Malformed)
	}
	receive[E](g, func(lane int, z []byte) bool { return open(g.out(0, lane), g.in(0, lane)[PointSize:], z) })
}
