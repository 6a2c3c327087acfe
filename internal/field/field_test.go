package field

import (
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/warphsm/warphsm/internal/isa"
)

var moduli = map[string]*Modulus{"SM2P": SM2P, "SM2N": SM2N, "P256P": P256P, "P256N": P256N, "SM9P": SM9P, "SM9N": SM9N}

func toBig(x Element) *big.Int {
	var b [Size]byte
	x.PutBytes(b[:])
	return new(big.Int).SetBytes(b[:])
}

func fromBig(x *big.Int) (z Element) {
	z.SetBytes(x.FillBytes(make([]byte, Size)))
	return z
}

// samples returns elements whose limbs, of 64 bits or of 52, make long carries, and random ones.
func samples(m *Modulus) []Element {
	p := toBig(m.Prime())
	var out []Element
	add := func(x *big.Int) { out = append(out, fromBig(new(big.Int).Mod(x, p))) }
	sixteenth := new(big.Int).ModInverse(big.NewInt(16), p)
	for _, bit := range []uint{0, 1, 32, 52, 64, 96, 104, 128, 156, 192, 208, 224, 255, 256} {
		power := new(big.Int).Lsh(big.NewInt(1), bit)
		for _, x := range []*big.Int{power, new(big.Int).Sub(power, big.NewInt(1)), new(big.Int).Neg(power)} {
			add(x)
			add(new(big.Int).Mul(x, sixteenth))
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for len(out) < 104 {
		add(toBig(Element{random.Uint64(), random.Uint64(), random.Uint64(), random.Uint64()}))
	}
	return out
}

// onEveryWidth runs a test on each path and modulus, and in lanes too where the path has them.
func onEveryWidth(t *testing.T, single, lanes func(*testing.T, *Modulus)) {
	isa.Each(t, func(t *testing.T) {
		for name, m := range moduli {
			t.Run(name, func(t *testing.T) {
				single(t, m)
				if isa.IFMA {
					lanes(t, m)
				}
			})
		}
	})
}

func TestArithmeticAgreesWithBig(t *testing.T) {
	onEveryWidth(t, testArithmetic[Element], testArithmetic[Lanes])
}

func testArithmetic[E Value](t *testing.T, m *Modulus) {
	f, p, values := Over[E](m), toBig(m.Prime()), samples(m)
	overR := new(big.Int).ModInverse(toBig(m.prime.r), p)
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
				got := make([]Element, len(xs))
				f.Pack(&a, xs)
				f.Pack(&b, []Element{y})
				op.ours(&a, &a, &b)
				f.Unpack(got, &a)
				for i, x := range xs {
					want := op.want(new(big.Int), toBig(x), toBig(y))
					if got[i] != fromBig(want.Mod(want, p)) {
						t.Fatalf("%s(%x, %x) in %d lanes = %x, want %x", name, x, y, len(xs), toBig(got[i]), want)
					}
				}
			}
		}
	}
}

func TestInversionAgreesWithBig(t *testing.T) {
	onEveryWidth(t, testInversion[Element], testInversion[Lanes])
}

func testInversion[E Value](t *testing.T, m *Modulus) {
	f, p := Over[E](m), toBig(m.Prime())
	withZeros := samples(m)
	for _, values := range [][]Element{withZeros, slices.DeleteFunc(samples(m), func(x Element) bool { return x.IsZero() })} {
		var packed []E
		for xs := range slices.Chunk(values, Width[E]()) {
			packed = append(packed, *new(E))
			f.Pack(&packed[len(packed)-1], xs)
		}
		f.InvertAll(packed, make([]E, len(packed)))
		got := make([]Element, len(values))
		for i := range packed {
			f.Unpack(got[i*Width[E]():], &packed[i])
		}
		for i, x := range values {
			want := new(big.Int)
			want.ModInverse(toBig(x), p)
			if got[i] != fromBig(want.Mod(want.Lsh(want, 512), p)) {
				t.Fatalf("the inverse of %x is %x, want %x", toBig(x), toBig(got[i]), want)
			}
		}
	}
}

func TestRandomInverses(t *testing.T) {
	for name, m := range moduli {
		x := samples(m)[100]
		for range 5000 {
			var product Element
			m.Invert(&product, &x)
			if m.Mul(&product, &product, &x); product != m.prime.r {
				t.Fatalf("%s: wrong inverse of %x", name, toBig(x))
			}
			m.Sqr(&x, &x)
		}
	}
}

func TestDecodeReducesAndTells(t *testing.T) {
	isa.Each(t, func(t *testing.T) {
		for name, m := range moduli {
			p := toBig(m.Prime())
			allOnes := toBig(Element{1<<64 - 1, 1<<64 - 1, 1<<64 - 1, 1<<64 - 1})
			for _, x := range []*big.Int{new(big.Int), new(big.Int).Sub(p, big.NewInt(1)), p, allOnes} {
				var z Element
				b := x.FillBytes(make([]byte, Size))
				canonical := m.Decode(&z, b)
				m.Encode(b, &z)
				if canonical != (x.Cmp(p) < 0) || new(big.Int).SetBytes(b).Cmp(new(big.Int).Mod(x, p)) != 0 {
					t.Errorf("%s: %x decodes to %x, %v", name, x, b, canonical)
				}
			}
		}
	})
}

func TestLookupsFindEveryEntry(t *testing.T) {
	onEveryWidth(t, testLookups[Element], testLookups[Lanes])
}

func testLookups[E Value](t *testing.T, m *Modulus) {
	f, values, width := Over[E](m), samples(m), Width[E]()
	table := make([][2]E, len(values)/width)
	for i := range table {
		f.Pack(&table[i][1], values[i*width:])
	}
	for first := range values {
		var shared, own Index
		for lane := range width {
			shared |= Index((first+5*lane)%len(values)) << (8 * lane)
			own |= Index((first+lane)%len(table)) << (8 * lane)
		}
		var a, b [2]E
		LookupShared[E](&a, table, shared)
		Lookup[E](&b, table, own)
		Select[E](&a, &a, &b, Mask(first))
		got := make([]Element, width)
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
	for _, name := range []string{"SM2P", "SM9P"} {
		b.Run(name, benchmarkField[Element](moduli[name]))
		if isa.IFMA {
			b.Run(name+"/lanes", benchmarkField[Lanes](moduli[name]))
		}
	}
}

func benchmarkField[E Value](m *Modulus) func(*testing.B) {
	return func(b *testing.B) {
		f, x := Over[E](m), &make([]E, 2)[0]
		f.Pack(x, samples(m)[90:])
		for name, op := range map[string]func(){"mul": func() { f.Mul(x, x, x) }, "invert": func() { f.Invert(x, x) }} {
			b.Run(name, func(b *testing.B) {
				for b.Loop() {
					op()
				}
			})
		}
	}
}
