package ecbatch

import (
	"bytes"
	"crypto/subtle"
	"math/big"
	"slices"
	"testing"

	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/comb"
	"github.com/warphsm/warphsm/mechanisms/ec/ectest"
)

var koblitz = oracles[3]

// even returns k or -k, whichever has a point with an even y.
func (o *oracle) even(k *big.Int) *big.Int {
	if o.Base(k)[63]&1 == 1 {
		return o.neg(k)
	}
	return k
}

// schnorr signs as BIP-340, but leaves the sign of k to the caller.
func (o *oracle) schnorr(d, k *big.Int, message []byte) []byte {
	r := o.Base(k)[:32]
	return o.Encode(number(r), o.add(k, o.mul(number(ectest.Tagged("challenge", r, o.Base(d)[:32], message)), o.even(d))))
}

// Examples 1, 3 and 17 of BIP-340.
var schnorrExamples = []struct{ d, aux, message, signature string }{
	{
		"b7e151628aed2a6abf7158809cf4f3c762e7160f38b4da56a784d9045190cfef", "0000000000000000000000000000000000000000000000000000000000000001",
		"243f6a8885a308d313198a2e03707344a4093822299f31d0082efa98ec4e6c89",
		"6896bd60eeae296db48a229ff71dfe071bde413e6d43f917dc8dcf8c78de33418906d11ac976abccb20b091292bff4ea897efcb639ea871cfa95f6de339e4b0a",
	},
	{
		"0b432b2677937381aef05bb02a66ecd012773062cf3fa2549e44f58ed2401710", "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff",
		"ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff",
		"7eb0509757e246f19449885651611cb965ecc1a187dd51b64fda1edc9637d5ec97582b9cb13db3933705b32ba982af5af25fd78881ebb32771fc5922efc66ea3",
	},
	{
		"0340034003400340034003400340034003400340034003400340034003400340", "0000000000000000000000000000000000000000000000000000000000000000",
		"0102030405060708090a0b0c0d0e0f1011",
		"5130f39a4059b43bc7cac09a19ece52b5d8699d1a71e3c52da9afdb6b50ac370c4a482b77bf960f8681540e25b6771ece1e5a37fd80e5a51897c5566a97ea5a5",
	},
}

func TestBIP340Examples(t *testing.T) {
	o := koblitz
	for _, e := range schnorrExamples {
		d, message, masked, got := number(fromHex(e.d)), fromHex(e.message), make([]byte, 32), make([]byte, 64)
		subtle.XORBytes(masked, o.Encode(o.even(d)), ectest.Tagged("aux", fromHex(e.aux)))
		k := o.mod(number(ectest.Tagged("nonce", masked, o.Base(d)[:32], message)))
		BIP340.SignWith(got, slices.Concat(o.Encode(d), o.Base(d)), message, o.Encode(k))
		if want := fromHex(e.signature); !bytes.Equal(got, want) || !bytes.Equal(o.schnorr(d, o.even(k), message), want) {
			t.Errorf("got %x, want %x", got, want)
		}
	}
}

// verdicts verifies claims with a key for each, or with the one given.
func (c *Chain) verdicts(t *testing.T, one []byte, claims []claim) []batch.Status {
	var points, messages, signatures []byte
	for _, c := range claims {
		points, messages, signatures = append(points, c.point...), append(messages, c.digest...), append(signatures, c.signature...)
	}
	status, keys := noise(len(claims)), Keys{One: one}
	if one == nil {
		keys.Column = batch.Fixed(points, len(claims[0].point))
	}
	succeed(t, c.Verify(status, keys, batch.Fixed(messages, 32), batch.Fixed(signatures, c.Size)))
	return status
}

func TestBIP340Verdicts(t *testing.T) {
	o := koblitz
	everywhere(t, func(t *testing.T) {
		for _, e := range schnorrExamples[:2] { // the second key has an odd y
			d, message, k := number(fromHex(e.d)), fromHex(e.message), o.even(o.scalar())
			x, good := o.Base(d)[:32], o.schnorr(d, k, message)
			r, s := number(good[:32]), number(good[32:])
			atInfinity := func(r *big.Int) []byte {
				return o.Encode(r, o.mul(number(ectest.Tagged("challenge", o.Encode(r), x, message)), o.even(d)))
			}
			var claims []claim
			for _, signature := range [][]byte{
				fromHex(e.signature), good, o.schnorr(d, small(1), message),
				o.schnorr(d, o.neg(k), message), atInfinity(small(0)), atInfinity(small(1)),
				o.Encode(r, o.neg(s)), o.Encode(r, small(0)), o.Encode(r, o.N), o.Encode(o.P, s),
			} {
				claims = append(claims, claim{x, message, signature})
			}
			want := slices.Concat(make([]byte, 3), bytes.Repeat([]byte{batch.Rejected}, 7))
			for _, one := range [][]byte{nil, x, o.Base(d), o.Base(d)} {
				if got := BIP340.verdicts(t, one, claims); !bytes.Equal(got, want) {
					t.Errorf("under %x the statuses are %d", one, got)
				}
				o.tableOf(one, comb.PointOnCard)
			}
			// No point has the x 0 or 5, but one has 1.
			claims = []claim{claims[0], {o.Encode(small(0)), message, good}, {o.Encode(small(5)), message, good}, {o.Encode(plus(o.P, 1)), message, good}}
			if got := BIP340.verdicts(t, nil, claims); !bytes.Equal(got, []byte{batch.OK, batch.Malformed, batch.Malformed, batch.Malformed}) {
				t.Errorf("with bad keys the statuses are %d", got)
			}
		}
	})
}

func TestRecoverableVerdicts(t *testing.T) {
	o := koblitz
	u, v, d := o.scalar(), o.scalar(), o.scalar()
	// This sum's x is above n, so its ID is 2 or 3.
	beyond := o.forge(o.Times(o.div(small(1), v), o.Sum(o.PointNear(plus(o.N, 1), 1), o.Base(o.neg(u)))), u, v)
	var claims []claim
	for _, c := range append(o.hardClaims(d)[:8], beyond) {
		r, s := number(c.signature[:32]), number(c.signature[32:])
		for id := range byte(10) {
			claims = append(claims, claim{c.point, c.digest, append(o.Encode(r, []*big.Int{s, o.neg(s)}[id%2]), id/2)})
		}
	}
	everywhere(t, func(t *testing.T) {
		status := Recoverable.verdicts(t, nil, claims)
		for i, c := range claims {
			if (status[i] == batch.OK) != ectest.Recovers(c.point, c.digest, c.signature) {
				t.Errorf("claim %d has status %d: %x", i, status[i], c)
			}
		}
		if held := bytes.Count(status, []byte{batch.OK}); held != 8 {
			t.Errorf("%d claims hold, but all sums but one are points", held)
		}
	})
}

func TestChainsSignUnderManyKeys(t *testing.T) {
	const items = 1100
	o, messages := koblitz, batch.Fixed(noise(32*items), 32)
	var secrets [][]byte
	for _, d := range []*big.Int{small(1), o.neg(small(1)), o.scalar()} {
		secrets = append(secrets, slices.Concat(o.Encode(d), o.Base(d)))
	}
	everywhere(t, func(t *testing.T) {
		recoverable, schnorr, keys := batch.Blank(items, 65), batch.Blank(items, 64), Keys{Each: func(i int) []byte { return secrets[i%3] }}
		succeed(t, Recoverable.Sign(recoverable, keys, items, messages))
		succeed(t, BIP340.Sign(schnorr, keys, items, messages))
		for i := 0; i < items; i += 17 {
			point := secrets[i%3][32:]
			if !ectest.Recovers(point, messages.At(i), recoverable.At(i)) || !ectest.AcceptsSchnorr(point, messages.At(i), schnorr.At(i)) {
				t.Fatalf("a signature of item %d is wrong", i)
			}
		}
	})
}
