package sm9

import (
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/field"
	"github.com/warphsm/warphsm/mechanisms/sm9/bn"
)

// sign follows GB/T 38635.2, 6.2.
func sign[E field.Value](g *group) {
	var hashes [field.LaneCount]*messageHash
	var r bn.Scalars
	for lane := range g.count {
		hashes[lane] = hashMessage(g.in(0, lane))
		g.draw(&r[lane], g.secret(lane), hashes[lane].digest())
	}
	var w bn.GT[E]
	var encoded encodedGT
	powerG(&w, g.master, &r)
	encodeGT(g, &encoded, &w)
	var points views
	for lane := range g.count {
		var h field.Element
		hashes[lane].finish(&h, &encoded[lane])
		if field.SM9NSub(&r[lane], &r[lane], &h); field.IsZero(&r[lane]) {
			g.again |= 1 << lane
		}
		signature := g.out(0, lane)
		field.SM9N.Encode(signature, &h)
		signature[field.Size], points[lane] = Uncompressed, signature[field.Size+1:]
	}
	var key bn.G1[E]
	var s bn.Projective[E]
	bn.DecodeG1(&key, g.gather(new(views), g.secret))
	bn.MulG1(&s, &key, &r)
	bn.EncodeG1(points[:g.count], &s)
}

// verify follows 6.4.
func verify[E field.Value](g *group) {
	const identity, message, signature = 0, 1, 2
	var h1, h bn.Scalars
	var points views
	g.identities(&h1, identity)
	for lane := range g.count {
		given := g.in(signature, lane)
		inRange := field.SM9N.Decode(&h[lane], given) && !field.IsZero(&h[lane])
		g.failIf(!inRange || given[field.Size] != Uncompressed, lane, batch.Malformed)
		points[lane] = given[field.Size+1:]
	}
	var s bn.G1[E]
	g.fail(bn.DecodeG1(&s, points[:g.count]), batch.Malformed)

	var sum bn.Projective[bn.Fp2[E]]
	var q bn.G2[E]
	bn.MulFixedG2(&sum, generator2Table(), &h1)
	bn.DecodeG2(&q, bn.Items{g.master.point})
	bn.G2AddMixed(&sum, &sum, &q)
	g.fail(bn.FlattenG2(&q, &sum), batch.KeyUnusable)

	var w, t bn.GT[E]
	var encoded encodedGT
	bn.Pair(&w, &s, &q)
	powerG(&t, g.master, &h)
	bn.Fp12Mul(&w, &w, &t)
	encodeGT(g, &encoded, &w)
	for lane := range g.count {
		var h2 field.Element
		hashMessage(g.in(message, lane)).finish(&h2, &encoded[lane])
		g.failIf(h2 != h[lane], lane, batch.Rejected)
	}
}
