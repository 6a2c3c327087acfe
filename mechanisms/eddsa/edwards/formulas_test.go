package edwards

import (
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/warphsm/warphsm/internal/field"
	"github.com/warphsm/warphsm/internal/isa"
)

var prime = new(big.Int).Sub(new(big.Int).Lsh(big.NewInt(1), 255), big.NewInt(19))

// awkward fills lanes with limbs that make long carries, up to the 3·2^256 that a formula may be given.
func awkward(source *rand.Rand, lanes []field.Lanes) {
	const full = 1<<52 - 1
	for i := range lanes {
		for lane := range field.LaneCount {
			kinds := 1 + source.IntN(5)
			for limb := range 4 {
				lanes[i][limb][lane] = []uint64{full, 0, full - 18, 1, source.Uint64() & full}[source.IntN(kinds)]
			}
			lanes[i][4][lane] = []uint64{3<<48 - 1, 0, 1<<47 - 1, 1 << 47, source.Uint64N(3 << 48)}[source.IntN(kinds)]
			if !isa.IFMA { // the portable lanes only ever hold what they have reduced
				lanes[i][4][lane] %= 1 << 47
			}
		}
	}
}

// elements reduces a lane with math/big, and gives the Montgomery form of that.
func elements(t *testing.T, out []field.Element, lanes []field.Lanes, lane int) {
	for i := range lanes {
		x := new(big.Int)
		for _, limb := range slices.Backward(lanes[i][:]) {
			if x.Lsh(x, 52).Add(x, new(big.Int).SetUint64(limb[lane])); limb[lane] >= 1<<52 || lanes[i][4][lane] >= 3<<48 {
				t.Fatalf("%x is out of bounds", lanes[i])
			}
		}
		field.SetBytes(&out[i], x.Mod(x.Lsh(x, 256), prime).FillBytes(make([]byte, Size)))
	}
}

type operands[E field.Value] struct {
	p    Completed[E]
	term Cached[E]
}

type results[E field.Value] struct {
	double, plusCached, plusNiels Completed[E]
	cached                        Cached[E]
	product, square, negative     E
}

func (r *results[E]) of(in *operands[E]) {
	edDoubleEdwards(&r.double, &in.p)
	edAddCached(&r.plusCached, &in.p, &in.term)
	edAddNiels(&r.plusNiels, &in.p, &Niels[E]{in.term.Sum, in.term.Difference, in.term.Product})
	edToCached(&r.cached, &in.p)
	over[E]().Mul(&r.product, &in.p.X, &in.p.Y)
	over[E]().Sqr(&r.square, &in.p.X)
	r.negative = in.p.X
	over[E]().NegIf(&r.negative, 0xff)
}

func TestLanesAgreeWithSingleValuesAtTheirBounds(t *testing.T) {
	isa.UseLanes(t)
	source := rand.New(rand.NewPCG(2, 5))
	for range 300 {
		in, out := new(operands[field.Lanes]), new(results[field.Lanes])
		awkward(source, field.Parts[field.Lanes](in))
		out.of(in)
		var unpacked [field.LaneCount]field.Element
		over[field.Lanes]().Unpack(unpacked[:], &in.p.X)
		for lane := range field.LaneCount {
			var single operands[field.Element]
			var got, want results[field.Element]
			elements(t, field.Parts[field.Element](&single), field.Parts[field.Lanes](in), lane)
			elements(t, field.Parts[field.Element](&got), field.Parts[field.Lanes](out), lane)
			if want.of(&single); got != want || unpacked[lane] != single.p.X {
				t.Fatalf("for %x the lanes give\n%x, want\n%x", single, got, want)
			}
		}
	}
}
