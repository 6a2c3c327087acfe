package field

import (
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/warphsm/warphsm/internal/isa"
)

// A subject is a modulus with its arithmetic on E.
type subject[S AnyElement, E AnyValue] struct {
	m *Modulus[S]
	f *Field[S, E]
	p *big.Int
}

type tests interface {
	arithmetic(*testing.T)
	inversion(*testing.T)
	randomInverses(*testing.T)
	decoding(*testing.T)
	lookups(*testing.T)
	benchmark(*testing.B)
}

func both[L AnyValue, S AnyElement](m *Modulus[S]) [2]tests {
	return [2]tests{subject[S, S]{m, &m.Field, toBig(m.Prime())}, subject[S, L]{m, Over[L](m), toBig(m.Prime())}}
}

var moduli = map[string][2]tests{
	"SM2P": both[Lanes](SM2P), "SM2N": both[Lanes](SM2N), "P256P": both[Lanes](P256P), "P256N": both[Lanes](P256N),
	"SM9P": both[Lanes](SM9P), "SM9N": both[Lanes](SM9N), "P384P": both[Lanes384](P384P), "P384N": both[Lanes384](P384N),
	"Secp256k1P": both[Lanes](Secp256k1P), "Secp256k1N": both[Lanes](Secp256k1N),
}

func toBig[S AnyElement](x S) *big.Int {
	b := make([]byte, SizeOf[S]())
	PutBytes(b, &x)
	return new(big.Int).SetBytes(b)
}

func (s subject[S, E]) fromBig(x *big.Int) (z S) {
	SetBytes(&z, new(big.Int).Mod(x, s.p).FillBytes(make([]byte, SizeOf[S]())))
	return z
}

// samples returns elements whose limbs, of 64 bits or of 52, make long carries, and random ones.
func (s subject[S, E]) samples() (out []S) {
	bits := s.p.BitLen()
	// A product with this is x itself in lanes.
	unshift := new(big.Int).ModInverse(big.NewInt(1<<(52-bits%52)), s.p)
	for bit := range bits + 1 {
		if bit%64 == 0 || bit%52 == 0 || slices.Contains([]int{1, 32, 96, bits - 32, bits - 1}, bit) {
			power := new(big.Int).Lsh(big.NewInt(1), uint(bit))
			for _, x := range []*big.Int{power, new(big.Int).Sub(power, big.NewInt(1)), new(big.Int).Neg(power)} {
				out = append(out, s.fromBig(x), s.fromBig(new(big.Int).Mul(x, unshift)))
			}
		}
	}
	for random, b := rand.NewChaCha8([32]byte{}), make([]byte, MaxSize); len(out) < 104*bits/256/LaneCount*LaneCount; {
		_, _ = random.Read(b)
		out = append(out, s.fromBig(new(big.Int).SetBytes(b)))
	}
	return out
}

// onEveryWidth runs a test on each path and modulus, in lanes where the path has them.
func onEveryWidth(t *testing.T, test func(tests, *testing.T)) {
	isa.Each(t, func(t *testing.T) {
		for name, m := range moduli {
			t.Run(name, func(t *testing.T) {
				if isa.Lanes || isa.AVX2 && strings.HasSuffix(name, "P") && name != "SM9P" {
					test(m[1], t)
				}
				if !isa.Lanes {
					test(m[0], t)
				}
			})
		}
	})
}

func TestArithmeticAgreesWithBig(t *testing.T) { onEveryWidth(t, tests.arithmetic) }
func TestInversionAgreesWithBig(t *testing.T)  { onEveryWidth(t, tests.inversion) }
func TestDecodeReducesAndTells(t *testing.T)   { onEveryWidth(t, tests.decoding) }
func TestLookupsFindEveryEntry(t *testing.T)   { onEveryWidth(t, tests.lookups) }

func TestRandomInverses(t *testing.T) {
	for name, m := range moduli {
		t.Run(name, m[0].randomInverses)
	}
}

func (s subject[S, E]) arithmetic(t *testing.T) {
	f, p, values := s.f, s.p, s.samples()
	overR := new(big.Int).ModInverse(toBig(s.m.prime.r), p)
	product := func(z, x, y *big.Int) *big.Int { return z.Mul(z.Mul(x, y), overR) }
	for name, op := range map[string]struct {
		ours func(z, x, y *E)
		want func(z, x, y *big.Int) *big.Int
	}{
		"add": {f.Add, (*big.Int).Add},
		"sub": {f.Sub, (*big.Int).Sub},
		"mul": {f.Mul, product},
		"neg": {func(z, x, _ *E) { f.Neg(z, x) }, func(z, x, _ *big.Int) *big.Int { return z.Neg(x) }},
		"sqr": {func(z, x, _ *E) { f.Sqr(z, x) }, func(z, x, _ *big.Int) *big.Int { return product(z, x, x) }},
	} {
		for _, y := range values {
			for xs := range slices.Chunk(values, Width[E]()) {
				var a, b E
				got := make([]S, len(xs))
				f.Pack(&a, xs)
				f.Pack(&b, []S{y})
				op.ours(&a, &a, &b)
				f.Unpack(got, &a)
				for i, x := range xs {
					want := op.want(new(big.Int), toBig(x), toBig(y))
					if got[i] != s.fromBig(want.Mod(want, p)) {
						t.Fatalf("%s(%x, %x) in %d lanes = %x, want %x", name, x, y, len(xs), toBig(got[i]), want)
					}
				}
			}
		}
	}
}

func (s subject[S, E]) inversion(t *testing.T) {
	f, p := s.f, s.p
	withZeros := s.samples()
	for _, values := range [][]S{withZeros, slices.DeleteFunc(s.samples(), func(x S) bool { return IsZero(&x) })} {
		var packed []E
		for xs := range slices.Chunk(values, Width[E]()) {
			packed = append(packed, *new(E))
			f.Pack(&packed[len(packed)-1], xs)
		}
		f.InvertAll(packed, make([]E, len(packed)))
		got := make([]S, len(values))
		for i := range packed {
			f.Unpack(got[i*Width[E]():], &packed[i])
		}
		for i, x := range values {
			want := new(big.Int)
			want.ModInverse(toBig(x), p)
			if got[i] != s.fromBig(want.Mod(want.Lsh(want, uint(2*p.BitLen())), p)) {
				t.Fatalf("the inverse of %x is %x, want %x", toBig(x), toBig(got[i]), want)
			}
		}
	}
}

func (s subject[S, E]) randomInverses(t *testing.T) {
	m, x := s.m, s.samples()[len(s.samples())-1]
	for range 5000 {
		var product S
		m.Invert(&product, &x)
		if m.Mul(&product, &product, &x); product != m.prime.r {
			t.Fatalf("wrong inverse of %x", toBig(x))
		}
		m.Sqr(&x, &x)
	}
}

func (s subject[S, E]) decoding(t *testing.T) {
	allOnes := new(big.Int).SetBytes(slices.Repeat([]byte{0xff}, SizeOf[S]()))
	for _, x := range []*big.Int{new(big.Int), new(big.Int).Sub(s.p, big.NewInt(1)), s.p, allOnes} {
		var z S
		b := x.FillBytes(make([]byte, SizeOf[S]()))
		canonical := s.m.Decode(&z, b)
		s.m.Encode(b, &z)
		if canonical != (x.Cmp(s.p) < 0) || new(big.Int).SetBytes(b).Cmp(new(big.Int).Mod(x, s.p)) != 0 {
			t.Errorf("%x decodes to %x, %v", x, b, canonical)
		}
	}
}

func (s subject[S, E]) lookups(t *testing.T) {
	f, values, width := s.f, s.samples(), Width[E]()
	table := make([][2]E, len(values)/width)
	for i := range table {
		f.Pack(&table[i][1], values[i*width:])
	}
	halved := slices.Clone(table)
	if OnAVX2[E]() {
		Halve(halved)
	}
	for first := range values {
		var shared, own Index
		for lane := range width {
			shared |= Index((first+5*lane)%len(values)) << (8 * lane)
			own |= Index((first+lane)%len(table)) << (8 * lane)
		}
		var a, b [2]E
		if LookupShared[E](&a, table, shared); OnAVX2[E]() {
			if LookupHalved(&b, halved, shared); a != b {
				t.Fatalf("the halved table differs at %x", shared)
			}
		}
		Lookup[E](&b, table, own)
		Select[E](&a, &a, &b, Mask(first))
		got := make([]S, width)
		f.Unpack(got, &a[1])
		for lane := range width {
			want := int(uint8(own>>(8*lane)))*width + lane
			if first>>lane&1 == 1 {
				want = int(uint8(shared >> (8 * lane)))
			}
			if got[lane] != values[want] {
				t.Fatalf("lane %d of %d does not hold entry %d", lane, width, want)
			}
		}
	}
}

func BenchmarkField(b *testing.B) {
	for _, name := range []string{"SM2P", "SM9P", "P384P"} {
		if b.Run(name, moduli[name][0].benchmark); isa.Lanes {
			b.Run(name+"/lanes", moduli[name][1].benchmark)
		}
	}
}

func (s subject[S, E]) benchmark(b *testing.B) {
	f, x := s.f, &make([]E, 2)[0]
	f.Pack(x, s.samples()[90:])
	for name, op := range map[string]func(){"mul": func() { f.Mul(x, x, x) }, "invert": func() { f.Invert(x, x) }} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				op()
			}
		})
	}
}
