package ec

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math/big"
	mathrand "math/rand/v2"
	"slices"
	"testing"

	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/comb"
	"github.com/warphsm/warphsm/internal/curve"
	"github.com/warphsm/warphsm/internal/field"
	"github.com/warphsm/warphsm/internal/isa"
	"github.com/warphsm/warphsm/mechanisms/ec/ectest"
)

var P384 = NewECDSA("P-384", curve.P384)

// An oracle is one of our curves beside someone else's.
type oracle struct {
	*Curve
	*ectest.Peer
}

func oracleOf(c *Curve) oracle { return oracle{c, ectest.Peers[c.name]} }

var oracles = []oracle{oracleOf(SM2), oracleOf(P256), oracleOf(P384), oracleOf(Secp256k1)}

func onEveryECDSA(t *testing.T, test func(*testing.T, oracle)) {
	onEveryPath(t, func(t *testing.T, o oracle) {
		if o.Curve != SM2 {
			test(t, o)
		}
	})
}

func onEveryPath(t *testing.T, test func(*testing.T, oracle)) {
	isa.Each(t, func(t *testing.T) {
		for _, o := range oracles {
			t.Run(o.name, func(t *testing.T) { test(t, o) })
		}
	})
}

func number(b []byte) *big.Int { return new(big.Int).SetBytes(b) }

func randomColumn(seed byte, items, width int) batch.Column {
	c := batch.Blank(items, width)
	_, _ = mathrand.NewChaCha8([32]byte{seed}).Read(c.Data)
	return c
}

func (o oracle) order(plus int64) *big.Int { return new(big.Int).Add(o.N, big.NewInt(plus)) }

func (o oracle) generator() []byte { return o.Parameters()[2*o.Size():] }

func (o oracle) mult(k, point []byte) []byte { return o.Times(number(k), point) }

func (o oracle) secrets(t testing.TB, ds batch.Column, items int) batch.Column {
	secrets := batch.Blank(items, o.Size())
	for i := range items {
		if err := o.Prepare(secrets.At(i), ds.At(i)); err != nil {
			t.Fatal(err)
		}
	}
	return secrets
}

// edgeScalars include all for which the last addition of some window meets equal points.
func (o oracle) edgeScalars() [][]byte {
	var scalars [][]byte
	add := func(k *big.Int) {
		k.Mod(k, o.order(0))
		scalars = append(scalars, o.Encode(k), o.Encode(new(big.Int).Sub(o.order(0), k)))
	}
	for k := range int64(32) {
		add(big.NewInt(k + 1))
	}
	// The part of the scalar from a bit upwards, as an odd number, equals the rest modulo n.
	for _, bit := range []uint{128, 64, 48, 32, 16, 8, 6, 4, 1} {
		bit = uint(8*o.Size()) - bit
		upper := new(big.Int).Rsh(o.order(0), bit)
		add(upper.Lsh(upper.SetBit(upper, 0, 1), bit+1))
	}
	add(new(big.Int).Lsh(big.NewInt(1), 128))
	for _, k := range o.SplitEdges() {
		add(k)
	}
	return scalars
}

func TestProductsAgreeWithTheOracle(t *testing.T) {
	onEveryPath(t, func(t *testing.T, o oracle) {
		scalars := batch.Of(append(o.edgeScalars(), slices.Collect(slices.Chunk(randomColumn(1, 61, o.Size()).Data, o.Size()))...)...)
		items := len(scalars.Spans)
		ds, points := batch.Blank(items, o.Size()), batch.Blank(items, 2*o.Size())
		o.GenerateRange(ds, points, 0, items)
		for name, pointOf := range map[string]Keys{
			"generator": func(int) []byte { return o.generator() }, "shared": func(int) []byte { return points.At(0) }, "each its own": points.At,
		} {
			status, products, single := make([]batch.Status, items), batch.Blank(items, 2*o.Size()), make([]byte, 2*o.Size())
			o.MultRange(status, products, scalars.At, pointOf, 0, items)
			for i := range items {
				want, err := o.mult(scalars.At(i), pointOf(i)), o.Mult(single, scalars.At(i), pointOf(i))
				if err != nil || status[i] != batch.OK || !bytes.Equal(products.At(i), want) || !bytes.Equal(single, want) {
					t.Fatalf("%s, times %x: %x in a batch and %x alone (%v), want %x", name, scalars.At(i), products.At(i), single, err, want)
				}
			}
		}
		if !bytes.Equal(points.At(items-1), o.mult(ds.At(items-1), o.generator())) {
			t.Error("a generated pair does not belong together")
		}
	})
}

func TestTheOracleAcceptsOurSignatures(t *testing.T) {
	onEveryPath(t, func(t *testing.T, o oracle) {
		const items = Grain + 11
		ds, digests := randomColumn(2, items, o.Size()), randomColumn(3, items, o.Size())
		copy(ds.Data, o.Encode(big.NewInt(1), o.order(-2)))
		copy(digests.Data, slices.Concat(o.Encode(new(big.Int), o.order(0), o.order(1)), bytes.Repeat([]byte{0xff}, o.Size())))
		secrets, signatures, nonces := o.secrets(t, ds, items), batch.Blank(items, 2*o.Size()), batch.Blank(items, 2*o.Size())
		o.SignRange(signatures, secrets.At, digests, 2, items)
		o.Sign(signatures.At(0), secrets.At(0), digests.At(0))
		if o.Finish(signatures.At(1), secrets.At(1), digests.At(1), nonces.At(1)) {
			t.Error("signed with a nonce of zeros")
		}
		o.NonceRange(nonces, 0, 3)
		o.Finish(signatures.At(1), secrets.At(1), digests.At(1), nonces.At(1))
		for i := range items {
			if !o.Accepts(o.Base(number(ds.At(i))), digests.At(i), signatures.At(i)) {
				t.Fatalf("signature %d is refused", i)
			}
		}
	})
}

func TestOnlyTheBadItemsFail(t *testing.T) {
	onEveryPath(t, func(t *testing.T, o oracle) {
		const items = 43
		for _, ds := range []batch.Column{randomColumn(4, items, o.Size()), batch.Shared(randomColumn(5, 1, o.Size()).Data)} {
			digests, publics, signatures := randomColumn(6, items, o.Size()), batch.Blank(items, 2*o.Size()), batch.Blank(items, 2*o.Size())
			clear(digests.At(0))
			for i := range items {
				signature, err := o.Signature(number(ds.At(i)), digests.At(i))
				if err := errors.Join(err, o.PublicKey(publics.At(i), ds.At(i))); err != nil {
					t.Fatal(err)
				}
				copy(signatures.At(i), signature)
			}
			want, one := make([]batch.Status, items), big.NewInt(1)
			for i, bad := range [][]byte{
				o.Encode(new(big.Int), one), o.Encode(one, new(big.Int)), o.Encode(o.order(0), one), o.Encode(one, o.order(0)),
				o.Encode(one, o.order(-1)), bytes.Repeat([]byte{0xff}, 2*o.Size()), signatures.At(0),
			} {
				copy(signatures.At(3+5*i), bad)
				want[3+5*i] = batch.Rejected
			}
			if ds.Stride != 0 {
				publics.At(items - 1)[40] ^= 1
				want[items-1] = batch.Malformed
			}
			got := make([]batch.Status, items)
			if o.VerifyRange(got, publics.At, digests, signatures, 0, items); !bytes.Equal(got, want) {
				t.Errorf("statuses are %v, want %v", got, want)
			}
			for i := range items {
				if o.Verify(publics.At(i), digests.At(i), signatures.At(i)) != (want[i] == batch.OK) {
					t.Errorf("item %d alone has not the status %d", i, want[i])
				}
			}
		}
	})
}

// With Q = G and equal scalars the two halves of a verification are the same point, and with
// Q = -G they cancel.
func TestVerifyWithEqualAndOppositeHalves(t *testing.T) {
	onEveryECDSA(t, func(t *testing.T, o oracle) {
		k := randomColumn(7, 1, o.Size()).Data
		r := number(o.mult(k, o.generator())[:o.Size()])
		s := new(big.Int).ModInverse(number(k), o.order(0))
		s.Mod(s.Lsh(s.Mul(s, r), 1), o.order(0))
		publics, status := batch.Of(o.generator(), o.mult(o.Encode(o.order(-1)), o.generator())), make([]batch.Status, 2)
		o.VerifyRange(status, publics.At, batch.Shared(o.Encode(r)), batch.Shared(o.Encode(r, s)), 0, 2)
		if !bytes.Equal(status, []batch.Status{batch.OK, batch.Rejected}) {
			t.Errorf("statuses are %v", status)
		}
	})
}

// Verification compares x modulo n without computing x. Each case makes up a key under which the
// signature leads to a point with a chosen x.
func TestVerifyReducesXModuloN(t *testing.T) {
	onEveryECDSA(t, func(t *testing.T, o oracle) {
		gap := new(big.Int).Sub(o.P, o.N)
		for _, c := range []struct {
			firstX, rMinusX *big.Int
			valid           bool
		}{{o.order(2), new(big.Int).Neg(o.N), true}, {big.NewInt(2), gap, false}, {big.NewInt(2), new(big.Int), true}} {
			point := o.PointNear(c.firstX, 1)
			x := number(point[:o.Size()])
			// With a digest of 0 and r = 2s, the point is 2Q.
			r, half := new(big.Int).Add(x, c.rMinusX), new(big.Int).Rsh(o.order(1), 1)
			s := new(big.Int).Mul(r, half)
			public, signature, digest := o.Times(half, point), o.Encode(r, s.Mod(s, o.N)), make([]byte, o.Size())
			if ours, theirs := o.Verify(public, digest, signature), o.Accepts(public, digest, signature); ours != c.valid || theirs != c.valid {
				t.Errorf("x = %x, r = %x: we say %v and the oracle %v", x, r, ours, theirs)
			}
		}
	})
}

// GB/T 32918.5, annex A.
func TestWorkedSignature(t *testing.T) {
	d, _ := hex.DecodeString("3945208f7b2144b13f36e38ac6d39f95889393692860b51a42fb81ef4df7c5b8")
	e, _ := hex.DecodeString("f0b43e94ba45accaace692ed534382eb17e6ab5a19ce7b31f4486fdfc0d28640")
	k, _ := hex.DecodeString("59276e27d506861a16680f3ad9c02dccef3cc1fa3cdbe4ce6d54b80deac1bc21")
	want, _ := hex.DecodeString("f5a03b0648d2c4630eeac513e1bb81a15944da3827d5b74143ac7eaceee720b3b1b6aa29df212fd8763182bc0d421ca1bb9038fd1f7f42d4840b69c485bbc1aa")
	isa.Each(t, func(t *testing.T) {
		secret, point, public, got := make([]byte, 32), make([]byte, 64), make([]byte, 64), make([]byte, 64)
		if err := errors.Join(SM2.Prepare(secret, d), SM2.PublicKey(point, k), SM2.PublicKey(public, d)); err != nil {
			t.Fatal(err)
		}
		if !SM2.Finish(got, secret, e, slices.Concat(k, point[:32])) || !bytes.Equal(got, want) || !SM2.Verify(public, e, want) {
			t.Errorf("the signature is %x, want %x", got, want)
		}
	})
}

func TestExchangeAgreesWithTheOracle(t *testing.T) {
	o, scalars, points := oracles[0], batch.Blank(4, ScalarSize), batch.Blank(4, PointSize)
	o.GenerateRange(scalars, points, 0, 4)
	ours, theirs, shared := make([]byte, o.Size()), make([]byte, o.Size()), make([]byte, 2*o.Size())
	o.ExchangeSecret(ours, scalars.At(0), scalars.At(1), points.At(1))
	o.ExchangeSecret(theirs, scalars.At(2), scalars.At(3), points.At(3))
	err := o.Exchange(shared, ours, points.At(2), points.At(3))
	if want := o.mult(ours, o.mult(theirs, o.generator())); err != nil || !bytes.Equal(shared, want) {
		t.Errorf("the shared point is %x (%v), want %x", shared, err, want)
	}
}

func TestBadKeysAreRefused(t *testing.T) {
	for _, o := range oracles {
		out := make([]byte, 2*o.Size())
		for _, d := range [][]byte{nil, make([]byte, o.Size()), o.Encode(o.order(0)), bytes.Repeat([]byte{1}, o.Size()-1), bytes.Repeat([]byte{1}, o.Size()+1)} {
			for _, err := range []error{o.Prepare(out, d), o.PublicKey(out, d), o.Mult(out, d, o.generator())} {
				if !errors.Is(err, ErrScalar) {
					t.Errorf("%s, d = %x: %v", o.name, d, err)
				}
			}
		}
		if err := o.Prepare(out, o.Encode(o.order(-1))); (err != nil) != (o.Curve == SM2) {
			t.Errorf("%s, d = n-1: %v", o.name, err)
		}
		// x + p must not stand in for a small x.
		lowest := o.PointNear(new(big.Int), 1)
		x, y, gx := number(lowest[:o.Size()]), number(lowest[o.Size():]), o.generator()[:o.Size()]
		if err := o.CheckPoint(lowest); err != nil {
			t.Error(err)
		}
		for _, point := range [][]byte{nil, make([]byte, 2*o.Size()), o.generator()[1:], o.Encode(x.Add(x, o.P), y), slices.Concat(gx, gx)} {
			for range comb.PointOnCPU + 1 {
				if err := o.Mult(out, o.Encode(big.NewInt(7)), point); !errors.Is(err, ErrPoint) {
					t.Fatalf("%s, point %x: %v", o.name, point, err)
				}
			}
		}
	}
}

// Every source starts from a fixed state, as after a snapshot. The inputs differ in one end or the other.
func noncesDepend[S field.AnyElement](t *testing.T, c *Curve) {
	seen, last := map[uint64]bool{}, c.Size()/8-1
	for i := range uint64(64) {
		w := &chunk[S]{nonces: nonceSource[S]{seed: [seedSize]byte{byte(i & 1)}, drawn: 1 + i&2}}
		item := &w.items[0]
		item.secret[0], item.secret[last], item.e[0], item.e[last] = i>>2&1, i>>3&1, i>>4&1, i>>5
		c.engine.(*engine[S]).drawNonces(w, w.items[:1])
		for _, limb := range field.Parts[uint64](&w.k[0]) {
			seen[limb] = true
		}
	}
	if len(seen) != 64*(last+1) {
		t.Errorf("%s: 64 different inputs gave nonces with only %d different limbs", c.name, len(seen))
	}
}

func TestNoncesDependOnSeedKeyAndDigest(t *testing.T) {
	noncesDepend[field.Element](t, SM2)
	noncesDepend[field.Element384](t, P384)
}

func TestDigestsOfOtherLengths(t *testing.T) {
	for _, o := range oracles[1:] {
		d, signature := randomColumn(8, 1, o.Size()).Data, make([]byte, 2*o.Size())
		for _, length := range []int{1, 20, 31, 32, 33, 47, 49, 64} {
			digest := randomColumn(9, 1, length).Data
			if o.Sign(signature, d, digest); !o.Accepts(o.Base(number(d)), digest, signature) {
				t.Errorf("%s: the signature of a digest of %d bytes is refused", o.name, length)
			}
		}
	}
}

// What a caller has on its stack stays there, though the engine is behind an interface.
func TestSingleCallsKeepSecretsOffTheHeap(t *testing.T) {
	for _, o := range oracles {
		if allocated := testing.AllocsPerRun(50, func() {
			var secret, point, nonce, signature [2 * MaxSize]byte
			d := (&[MaxSize]byte{1, 2})[:o.Size()]
			o.NonceOf(nonce[:], d)
			if o.Prepare(secret[:], d) != nil || o.PublicKey(point[:], d) != nil || !o.Finish(signature[:], secret[:], d, nonce[:]) {
				t.Fatal("the key is refused")
			}
		}); allocated > 0 {
			t.Errorf("%s: %v allocations", o.name, allocated)
		}
	}
}
