package primitive

import (
	"math/bits"

	"github.com/warphsm/warphsm/internal/field"
)

// window is the bits of a private exponent that each multiplication takes.
const window = 5

// A group is up to eight items whose keys have one layout and one public exponent. An item's
// numbers have as many limbs as its modulus.
type group struct {
	layout
	*workspace
	e       uint
	count   int
	keys    [field.LaneCount]form
	in, out [field.LaneCount][]uint64
}

// ways returns how many of the numbers that are left to take at once. Lanes pay if most are full.
func (g *group) ways(left, otherwise int) int {
	switch {
	case g.bits == 64:
		return 1
	case left > field.LaneCount/2:
		return field.LaneCount
	}
	return otherwise
}

// moduloN calls step with rings that cover all items, and writes to out what it returns, taken out
// of Montgomery form. A way past the last item repeats that one.
func (g *group) moduloN(out *[field.LaneCount][]uint64, step func(r ring, item [field.LaneCount]int) []uint64) {
	for first, mark := 0, g.used; first < g.count; g.wipe(mark) {
		var item [field.LaneCount]int
		for way := range item {
			item[way] = min(first+way, g.count-1)
		}
		r := g.ring(g.bits, 2*g.half, g.ways(g.count-first, 1), func(way int) modulus { return g.public(g.keys[item[way]]) })
		x := step(r, item)
		r.mul(x, x, r.one())
		for way := range min(r.ways, g.count-first) {
			result := out[first+way][:r.limbs]
			r.scatter(result, x, way)
			zero := sameMask(result, g.public(g.keys[first+way]).m) // which may come out as n
			for i := range result {
				result[i] &^= zero
			}
		}
		first += r.ways
	}
}

// encrypt raises the numbers to the public exponent.
func (g *group) encrypt(out, in *[field.LaneCount][]uint64) {
	g.moduloN(out, func(r ring, item [field.LaneCount]int) []uint64 {
		base, x := r.gather(func(way int) []uint64 { return in[item[way]] }), r.value()
		copy(x, r.mul(base, base, r.gather(func(way int) []uint64 { return g.public(g.keys[item[way]]).rr })))
		for bit := bits.Len(g.e) - 2; bit >= 0; bit-- {
			if r.mul(x, x, x); g.e>>bit&1 == 1 {
				r.mul(x, x, base)
			}
		}
		return x
	})
}

// spoil lets a test plant a fault in the powers.
var spoil = func([]uint64) {}

// decrypt raises the inputs to the private exponent, and returns a bit for each result that is right.
func (g *group) decrypt() (right uint) {
	// The power modulo p lies in the lower half of a number, and that modulo q in the upper half of another.
	var powers [2][field.LaneCount][]uint64
	for i := range g.count {
		powers[0][i], powers[1][i] = g.take(2*g.half), g.take(2*g.half)
	}
	for first, mark := 0, g.used; first < 2*g.count; g.wipe(mark) {
		r, x := g.power(first, g.ways(2*g.count-first, 2))
		for way := 0; way < r.ways && first < 2*g.count; way, first = way+1, first+1 {
			r.scatter(powers[first%2][first/2][first%2*g.half:], x, way)
		}
	}
	spoil(powers[0][0])
	g.moduloN(&g.out, func(r ring, item [field.LaneCount]int) []uint64 {
		term := func(prime int) []uint64 {
			x := r.gather(func(way int) []uint64 { return powers[prime][item[way]] })
			return r.mul(x, x, r.gather(func(way int) []uint64 { return g.prime(g.keys[item[way]], prime).weight }))
		}
		return r.add(term(0), term(1))
	})
	g.encrypt(&powers[0], &g.out)
	for i := range g.count {
		right |= uint(sameMask(powers[0][i], g.in[i])&1) << i
	}
	return right
}

// power works modulo so many primes from the first on, where item i has primes 2i and 2i + 1.
func (g *group) power(first, ways int) (ring, []uint64) {
	var primes [field.LaneCount]modulus
	var inputs [field.LaneCount][]uint64
	for way := range ways {
		at := min(first+way, 2*g.count-1)
		primes[way], inputs[way] = g.prime(g.keys[at/2], at%2), g.in[at/2]
	}
	r := g.ring(g.bits, g.half, ways, func(way int) modulus { return primes[way] })
	rr, rrr := r.gather(func(way int) []uint64 { return primes[way].rr }), r.gather(func(way int) []uint64 { return primes[way].rrr })
	low, high := r.gather(func(way int) []uint64 { return inputs[way] }), r.gather(func(way int) []uint64 { return inputs[way][g.half:] })

	table := g.take(len(rr) << window)
	entry := func(i int) []uint64 { return table[i*len(rr):][:len(rr)] }
	r.mul(entry(0), r.one(), rr)
	r.add(r.mul(entry(1), low, rr), r.mul(high, high, rrr))
	for i := 2; i < 1<<window; i++ {
		r.mul(entry(i), entry(i/2), entry(i-i/2))
	}
	factor := func(z []uint64, bit int) []uint64 {
		var digits [field.LaneCount]uint64
		for way := range ways {
			words := primes[way].exponent[bit/64:]
			digits[way] = (words[0]>>(bit%64) | words[min(1, len(words)-1)]<<(64-bit%64)) & limbMask(min(window, g.primeBits-bit))
		}
		return r.lookup(z, table, &digits)
	}
	top := (g.primeBits - 1) / window * window
	x := factor(low, top)
	for bit := top - window; bit >= 0; bit -= window {
		factor(high, bit)
		for range window {
			r.mul(x, x, x)
		}
		r.mul(x, x, high)
	}
	return r, x
}
