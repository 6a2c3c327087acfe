package curve

import (
	"math/bits"

	"github.com/warphsm/warphsm/internal/comb"
	"github.com/warphsm/warphsm/internal/field"
)

// On a curve with an endomorphism, (beta·x, y) is λ times (x, y). A scalar splits into k1 + k2·λ,
// whose halves share their doublings. gpu/kernels/endomorphism.cuh is the same.
type endomorphism struct {
	beta field.Constant
	rows [2]basisRow
}

// A basisRow is a short (a, b) with a + b·λ = 0 modulo n. Both b and the first a are odd.
type basisRow struct {
	share field.Element    // about k·share/2^384 rows lie in k
	minus [2]field.Element // -a and -b modulo 2^256
}

// halfDigits is enough for either half: it is off by less than one of each row, and so below 2^130.
const halfDigits = 33

func (c *Curve[S]) with(e *endomorphism) *Curve[S] {
	c.endomorphism = e
	return c
}

// split sets halves to k1 and k2 in two's complement. It rounds so that both are odd, as the signed
// recoding needs: the first row's count has the other parity than k, and the second's the same.
func (e *endomorphism) split(halves *[2]field.Element, k *field.Element) {
	*halves = [2]field.Element{*k}
	for i := range e.rows {
		var wide [8]uint64
		addProduct(wide[:], k[:], &e.rows[i].share)
		var count [2]uint64
		var carry uint64
		count[0], carry = bits.Add64(wide[6], (wide[6]^k[0]^uint64(1-i))&1, 0)
		count[1] = wide[7] + carry
		for j := range halves {
			copy(wide[:], halves[j][:])
			addProduct(wide[:], count[:], &e.rows[i].minus[j])
			copy(halves[j][:], wide[:])
		}
	}
}

// addProduct adds x·y to the first four words of z, and overwrites those above.
func addProduct(z, x []uint64, y *field.Element) {
	for i, word := range x {
		var carry uint64
		for j := range y {
			carry, z[i+j] = field.MulAdd(word, y[j], z[i+j], carry)
		}
		z[i+len(y)] = carry
	}
}

// recodeHalves is recode, with the groups of all k1 and then those of all k2.
func (w *workspace[S, E]) recodeHalves(scalars []S) []comb.Signs {
	groups, width := groupsOf[E](len(scalars)), field.Width[E]()
	all := resize(&w.signs, 2*groups)
	for i := range groups * width {
		w.curve.endomorphism.split(&w.halves, &field.Parts[field.Element](&scalars[min(i, len(scalars)-1)])[0])
		for j := range w.halves {
			comb.RecodeOdd(&all[j*groups+i/width], i%width, &w.halves[j], halfDigits*variableWindow)
		}
	}
	return all
}
