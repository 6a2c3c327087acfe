package sm9

import (
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/field"
	"github.com/warphsm/warphsm/scheduler"
)

var (
	edges = &gpu.Program{Name: "sm9_edges", SelfTest: func(gpu.Runner) error { return nil }}

	radix = new(big.Int).Lsh(big.NewInt(1), 256)
	overR = new(big.Int).ModInverse(radix, prime)
)

func plus(a, b *big.Int) *big.Int  { return new(big.Int).Add(a, b) }
func times(a, b *big.Int) *big.Int { return new(big.Int).Mul(a, b) }

// limbs writes numbers as the card holds them: in two's complement, lowest byte first.
func limbs(size int, numbers ...*big.Int) (all []byte) {
	for _, n := range numbers {
		data := new(big.Int).Mod(n, new(big.Int).Lsh(big.NewInt(1), uint(8*size))).FillBytes(make([]byte, size))
		slices.Reverse(data)
		all = append(all, data...)
	}
	return all
}

func reduced(sums ...*big.Int) []byte {
	return limbs(field.Size, each(sums, func(sum *big.Int) *big.Int { return new(big.Int).Mod(times(sum, overR), prime) })...)
}

// awkward returns the ends and the middle of the field, and then runs of full and empty limbs.
func awkward(random *rand.Rand) []*big.Int {
	half := new(big.Int).Rsh(prime, 1)
	values := []*big.Int{big.NewInt(0), plus(prime, big.NewInt(-1)), big.NewInt(1), half, plus(half, big.NewInt(1))}
	for range 20 {
		value := new(big.Int)
		for range 8 {
			value.Lsh(value, 32).Add(value, big.NewInt([]int64{0, 1<<32 - 1, 1 << 31, random.Int64N(1 << 32)}[random.IntN(4)]))
		}
		values = append(values, value.Mod(value, prime))
	}
	return values
}

// multiplied multiplies in Fp12 as polynomials in w, whose twelfth power is -2.
func multiplied(a, b []*big.Int) []*big.Int {
	power := func(i int) int { return i/4 + i/2%2*3 + i%2*6 }
	sums := slices.Repeat([]*big.Int{new(big.Int)}, 23)
	for i := range a {
		for j := range b {
			sums[power(i)+power(j)] = plus(sums[power(i)+power(j)], times(a[i], b[j]))
		}
	}
	product := make([]*big.Int, len(a))
	for i := range product {
		if product[i] = sums[power(i)]; power(i) < 11 {
			product[i] = plus(product[i], times(big.NewInt(-2), sums[power(i)+12]))
		}
	}
	return product
}

// expectOnCard runs a kernel of gpu/kernels/sm9_edges.cu on columns of items.
func (w *world) expectOnCard(kernel string, in, want [][][]byte) {
	job := &gpu.Job{Kernel: &gpu.Kernel{Program: edges, Name: kernel}, Items: len(in[0]), CPU: func(int, int) {}, Expect: gputest.Anything}
	job.In = each(in, func(items [][]byte) batch.Column { return batch.Of(items...) })
	job.Out = each(want, func(items [][]byte) batch.Column { return batch.Blank(len(items), len(items[0])) })
	w.check(scheduler.Run(job))
	for c := range want {
		for i := 0; i < job.Items && !w.Failed(); i++ {
			w.same(kernel, i, job.Out[c].At(i), want[c][i])
		}
	}
}

func TestWideArithmeticAgreesWithBig(t *testing.T) {
	gputest.Use(t, "sm9_edges")
	w, random := &world{TB: t}, rand.New(rand.NewPCG(1, 2))
	values := awkward(random)

	// Each sum has a chosen result, quotient of the reduction, and multiple of p.
	var sums, results [][]byte
	for _, result := range values {
		for _, quotient := range append(values[:8:8], plus(radix, big.NewInt(-1))) {
			for _, multiple := range []int64{-999, -127, -1, 0, 1, 500, 999} {
				sum := times(plus(result, times(big.NewInt(multiple), prime)), radix)
				sum.Sub(sum, times(quotient, prime))
				sums, results = append(sums, limbs(68, sum)), append(results, reduced(sum))
			}
		}
	}
	w.expectOnCard("reduce_wide", [][][]byte{sums}, [][][]byte{results})

	var as, bs, products, squares [][]byte
	for i := range 400 {
		pick := func(*big.Int) *big.Int { return values[random.IntN([]int{2, 3, 5, len(values)}[i%4])] }
		a, b := each(values[:12], pick), each(values[:12], pick)
		as, bs = append(as, limbs(field.Size, a...)), append(bs, limbs(field.Size, b...))
		products, squares = append(products, reduced(multiplied(a, b)...)), append(squares, reduced(multiplied(a, a)...))
	}
	w.expectOnCard("multiply_and_square", [][][]byte{as, bs}, [][][]byte{products, squares})
}
