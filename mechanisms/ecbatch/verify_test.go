package ecbatch

import (
	"bytes"
	"math/big"
	"slices"
	"testing"

	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/comb"
)

// A claim is a signature to verify. The other implementation says whether it holds.
type claim struct{ point, digest, signature []byte }

// forge returns the claim whose verification computes u·G + v·P. It holds unless that is infinity.
func (o *oracle) forge(point []byte, u, v *big.Int) claim {
	x := o.mod(number(o.Sum(o.Base(u), o.Times(v, point))[:o.Size()]))
	if o.Curve == SM2 {
		return claim{point, o.Encode(o.sub(o.sub(v, u), x)), o.Encode(o.sub(v, u), u)}
	}
	if x.Sign() == 0 {
		x = small(1)
	}
	return claim{point, o.Encode(o.mul(u, o.div(x, v))), o.Encode(x, o.div(x, v))}
}

func (o *oracle) hardClaims(d *big.Int) []claim {
	point, u := o.Base(d), o.scalar()
	claims := []claim{o.forge(point, u, o.div(u, d)), o.forge(point, u, o.neg(o.div(u, d))), o.forge(point, small(0), u)}
	for _, k := range o.hardScalars() {
		claims = append(claims, o.forge(point, k, o.scalar()), o.forge(point, o.scalar(), k))
	}
	good := o.forge(point, o.scalar(), o.scalar())
	r, s := number(good.signature[:o.Size()]), number(good.signature[o.Size():])
	for _, bad := range append(o.hardDigests(), o.neg(r), o.neg(s)) {
		claims = append(claims, claim{point, good.digest, o.Encode(bad, s)}, claim{point, good.digest, o.Encode(r, bad)})
	}
	// With r + s = n, SM2's equation would hold for any key.
	claims = append(claims, claim{point, o.Encode(o.sub(o.neg(s), number(o.Base(s)[:o.Size()]))), o.Encode(o.neg(s), s)})
	for _, e := range o.hardDigests() {
		claims = append(claims, claim{point, o.Encode(e), o.textbook(d, e, o.scalar())})
	}
	// A small r or s has a twin past n, which must not pass for it.
	for _, c := range []claim{o.forge(point, small(5), small(9)), o.forge(point, small(1), small(2))} {
		if r, s := number(c.signature[:o.Size()]), number(c.signature[o.Size():]); o.Curve == SM2 {
			claims = append(claims, c, claim{point, c.digest, o.Encode(r.Add(r, o.N), s)})
			claims = append(claims, claim{point, c.digest, o.Encode(o.mod(r), s.Add(s, o.N))})
		}
	}
	return claims
}

// judge verifies the claims in one batch, and wants some of them to hold and some not.
func (o *oracle) judge(t *testing.T, keys Keys, claims []claim) {
	t.Helper()
	var digests, signatures []byte
	for _, c := range claims {
		digests, signatures = append(digests, c.digest...), append(signatures, c.signature...)
	}
	status := noise(len(claims))
	succeed(t, o.Verify(status, keys, &Input{Items: len(claims), Data: batch.Fixed(digests, o.Size())}, batch.Fixed(signatures, 2*o.Size())))
	for i, c := range claims {
		want := batch.Rejected
		if !o.Has(c.point) {
			want = batch.Malformed
		} else if o.Accepts(c.point, c.digest, c.signature) {
			want = batch.OK
		}
		if status[i] != want {
			t.Errorf("claim %d has status %d, want %d: %x", i, status[i], want, c)
		}
	}
	if held := bytes.Count(status, []byte{batch.OK}); held < len(claims)/4 || held == len(claims) {
		t.Errorf("%d of %d claims hold", held, len(claims))
	}
}

func TestVerifyingHardCasesWithOneKey(t *testing.T) {
	everywhere(t, onEachCurve(func(t *testing.T, o *oracle) {
		d := o.scalar()
		o.judge(t, Keys{One: o.Base(d)}, o.hardClaims(d))
		if o.tableOf(o.Base(d), comb.PointOnCard) == nil {
			t.Fatal("the key got no table")
		}
		o.judge(t, Keys{One: o.Base(d)}, o.hardClaims(d))
	}))
}

func TestVerifyingWithAKeyForEachItem(t *testing.T) {
	everywhere(t, onEachCurve(func(t *testing.T, o *oracle) {
		claims := slices.Concat(o.hardClaims(small(1)), o.hardClaims(plus(o.N, -2))[:3])
		lowest, highest := o.PointNear(small(0), 1), o.PointNear(plus(o.P, -1), -1)
		for _, point := range [][]byte{lowest, highest} {
			claims = append(claims, o.forge(point, o.scalar(), o.scalar()))
		}
		// The sum's x is n or more, so it equals r only modulo n.
		for _, sum := range [][]byte{highest, o.PointNear(plus(o.N, 1), 1)} {
			u, v := o.scalar(), o.scalar()
			claims = append(claims, o.forge(o.Times(o.div(small(1), v), o.Sum(sum, o.Base(o.neg(u)))), u, v))
		}
		good := o.forge(lowest, o.scalar(), o.scalar())
		x, y := number(lowest[:o.Size()]), number(lowest[o.Size():])
		for _, point := range [][]byte{make([]byte, 2*o.Size()), o.Encode(new(big.Int).Add(x, o.P), y), o.Encode(x, plus(y, 1)), bytes.Repeat([]byte{255}, 2*o.Size())} {
			claims = append(claims, claim{point, good.digest, good.signature})
		}
		points := batch.Blank(len(claims), 2*o.Size())
		for i, c := range claims {
			copy(points.At(i), c.point)
		}
		o.judge(t, Keys{Column: points}, claims)
		o.judge(t, Keys{Each: points.At}, claims)
	}))
}
