package curve

import (
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/warphsm/warphsm/internal/field"
	"github.com/warphsm/warphsm/internal/isa"
)

// edge returns a number below limit whose limbs are mostly all zeros or all ones, so that carries run far.
func edge(random *rand.Rand, limbBits uint, limit *big.Int) *big.Int {
	x := new(big.Int)
	for range limit.BitLen()/52 + 1 {
		limb := []uint64{0, 1, 1<<64 - 1, 1<<64 - 1, 1<<26 - 1, 1<<64 - 1<<26, random.Uint64()}[random.IntN(7)]
		x.Lsh(x, limbBits).Or(x, new(big.Int).SetUint64(limb&(1<<limbBits-1)))
	}
	if x.Mod(x, new(big.Int).Lsh(big.NewInt(1), uint(limit.BitLen()))).Cmp(limit) >= 0 {
		x.Sub(limit, x.Rsh(x, uint(limit.BitLen()-56)).Add(x, big.NewInt(1)))
	}
	return x
}

// A model is a field in math/big, beside the same field on E.
type model[S field.AnyElement, E field.AnyValue] struct {
	*engine[S, E]
	a      int
	p      *big.Int
	random *rand.Rand
}

// fill sets each lane of values to an edge of all that E may hold, which in lanes reaches past p.
func (m model[S, E]) fill(values []E) {
	limbBits, limit := uint(64), m.p
	if field.Width[E]() > 1 {
		limbBits, limit = 52, new(big.Int).Lsh(big.NewInt(3), uint(m.p.BitLen()))
	}
	for i := range values {
		words := field.Parts[uint64](&values[i])
		for lane := range field.Width[E]() {
			x := edge(m.random, limbBits, limit)
			for at := lane; at < len(words); at += field.Width[E]() {
				words[at] = x.Uint64() & (1<<limbBits - 1)
				x.Rsh(x, limbBits)
			}
		}
	}
}

// numbers returns what a lane of values stands for.
func (m model[S, E]) numbers(values []E, lane int) (numbers []*big.Int) {
	for i := range values {
		var lanes [field.LaneCount]S
		b := make([]byte, field.SizeOf[S]())
		m.Unpack(lanes[:], &values[i])
		m.curve.P.Encode(b, &lanes[lane])
		numbers = append(numbers, new(big.Int).SetBytes(b))
	}
	return numbers
}

// sum returns the sum of terms, each a small factor and a product.
func (m model[S, E]) sum(terms ...any) *big.Int {
	var total, term big.Int
	for _, part := range append(terms, 0) {
		if factor, starts := part.(int); starts {
			total.Add(&total, &term)
			term.SetInt64(int64(factor))
		} else {
			term.Mul(&term, part.(*big.Int))
		}
	}
	return total.Mod(&total, m.p)
}

func (m model[S, E]) tangent(x, y, z *big.Int) []*big.Int {
	slope := m.sum(3, x, x, m.a, z, z, z, z)
	x3 := m.sum(1, slope, slope, -8, x, y, y)
	return []*big.Int{x3, m.sum(4, slope, x, y, y, -1, slope, x3, -8, y, y, y, y), m.sum(2, y, z)}
}

// chord adds (x2, y2) to (x/zz, y/zzz), and returns X, Y and the factor of the denominator.
func (m model[S, E]) chord(x, y, zz, zzz, x2, y2 *big.Int) (x3, y3, h *big.Int) {
	h, r := m.sum(1, x2, zz, -1, x), m.sum(1, y2, zzz, -1, y)
	x3 = m.sum(1, r, r, -1, h, h, h, -2, x, h, h)
	return x3, m.sum(1, r, x, h, h, -1, r, x3, -1, y, h, h, h), h
}

// The formulas are polynomials, so their operands need not lie on the curve.
func (m model[S, E]) check(t *testing.T) {
	type operands struct {
		jacobian, doubled, mixed [3]Jacobian[E]
		xyzz, added              [3]XYZZ[E]
		affine, other, shared    [3]Affine[E]
		first, second, run       [3]E
	}
	for range 160 / field.Width[E]() {
		o := new(operands)
		m.fill(field.Parts[E](o))
		m.doubleEach(o.doubled[:], o.jacobian[:])
		m.addMixedEach(o.mixed[:], o.jacobian[:], o.affine[:])
		m.addXYZZEach(o.added[:], o.xyzz[:], o.affine[:])
		m.timesRunEach(o.run[:], o.first[:], o.affine[:], o.other[:])
		m.addSharingEach(o.shared[:], o.affine[:], o.other[:], o.first[:], o.second[:])
		for at := range 3 * field.Width[E]() {
			i, lane := at%3, at/3
			expect := func(name string, got []E, want ...*big.Int) {
				if got := m.numbers(got, lane); slices.CompareFunc(got, want, (*big.Int).Cmp) != 0 {
					t.Fatalf("%s gives %x, want %x", name, got, want)
				}
			}
			j, z, a := m.numbers(field.Parts[E](&o.jacobian[i]), lane), m.numbers(field.Parts[E](&o.xyzz[i]), lane), m.numbers(field.Parts[E](&o.affine[i]), lane)
			expect("doubling", field.Parts[E](&o.doubled[i]), m.tangent(j[0], j[1], j[2])...)
			x, y, h := m.chord(j[0], j[1], m.sum(1, j[2], j[2]), m.sum(1, j[2], j[2], j[2]), a[0], a[1])
			expect("mixed addition", field.Parts[E](&o.mixed[i]), x, y, m.sum(1, j[2], h))
			x, y, h = m.chord(z[0], z[1], z[2], z[3], a[0], a[1])
			expect("XYZZ addition", field.Parts[E](&o.added[i]), x, y, m.sum(1, z[2], h, h), m.sum(1, z[3], h, h, h))
			b, first, second := m.numbers(field.Parts[E](&o.other[i]), lane), m.numbers(o.first[i:i+1], lane)[0], m.numbers(o.second[i:i+1], lane)[0]
			expect("run of divisors", o.run[i:i+1], m.sum(1, first, b[0], -1, first, a[0]))
			slope := m.sum(1, m.sum(1, b[1], -1, a[1]), first, second)
			x = m.sum(1, slope, slope, -1, a[0], -1, b[0])
			expect("affine addition", field.Parts[E](&o.shared[i]), x, m.sum(1, slope, a[0], -1, slope, x, -1, a[1]))
			negated, mask := []E{o.affine[i].Y}, field.Mask(m.random.Uint32())
			m.NegIf(&negated[0], mask)
			expect("negation", negated, m.sum(1-2*int(mask>>lane&1), a[1]))
		}
	}
}

func checkCurve[L field.AnyValue, S field.AnyElement](t *testing.T, c *Curve[S], a int) {
	b := make([]byte, field.SizeOf[S]())
	field.PutBytes(b, new(c.P.Prime()))
	p, random := new(big.Int).SetBytes(b), rand.New(rand.NewPCG(1, 1))
	if (model[S, S]{&c.single, a, p, random}).check(t); usesLanes(Chunk) {
		model[S, L]{c.lanes.(*engine[S, L]), a, p, random}.check(t)
	}
}

func TestFormulasAgreeWithBigOnCarryEdges(t *testing.T) {
	isa.Each(t, func(t *testing.T) {
		checkCurve[field.Lanes](t, SM2, -3)
		checkCurve[field.Lanes](t, P256, -3)
		checkCurve[field.Lanes384](t, P384, -3)
		checkCurve[field.Lanes](t, Secp256k1, 0)
	})
}
