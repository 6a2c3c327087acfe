package main

import (
	"bytes"
	"math/big"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// evaluate runs the recorded steps of a formula on numbers modulo p.
func evaluate(f *formula, p *big.Int, inputs ...*big.Int) []*big.Int {
	known, results := map[*value]*big.Int{}, map[*value][]*big.Int{}
	lookUp := func(v *value) *big.Int { return known[v] }
	for i, v := range slices.Concat(f.inputs...) {
		known[v] = inputs[i]
	}
	for _, v := range f.steps {
		z, args := new(big.Int), mapped(v.args, lookUp)
		switch v.op {
		case opCall:
			results[v] = evaluate(v.callee, p, args...)
		case opResult:
			z.Set(results[v.args[0]][v.n])
		case opConst:
			z.Set(v.constant)
		case opCopy:
			z.Set(args[0])
		case opAdd, opDbl:
			z.Add(args[0], args[len(args)-1])
		case opSub:
			z.Sub(args[0], args[1])
		case opNeg:
			z.Neg(args[0])
		case opMul, opSqr:
			z.Mul(args[0], args[len(args)-1])
		}
		known[v] = z.Mod(z, p)
	}
	return mapped(f.outputs, lookUp)
}

func equal(a, b []*big.Int) bool { return slices.CompareFunc(a, b, (*big.Int).Cmp) == 0 }

// A wrong digit in any constant, or a formula for another a, leaves (n-1)·G unequal to -G.
func TestEachGeneratorHasItsOrder(t *testing.T) {
	for _, c := range curves {
		run := func(standIn any, inputs ...*big.Int) []*big.Int {
			return evaluate(formulaOf(standIn), c.p.P, inputs...)
		}
		if !equal(run(shapes[c.a].rightSide, c.x, c.b), run(fieldOperations[5], c.y)) {
			t.Errorf("%s: the generator is off the curve", c.name)
		}
		k, sum := new(big.Int).Sub(c.n.P, big.NewInt(1)), []*big.Int{c.x, c.y, big.NewInt(1)}
		for bit := k.BitLen() - 2; bit >= 0; bit-- {
			if sum = run(shapes[c.a].double, sum...); k.Bit(bit) == 1 {
				sum = run(AddMixed, append(sum, c.x, c.y)...)
			}
		}
		if got := run(ToAffine, append(sum, new(big.Int).ModInverse(sum[2], c.p.P))...); !equal(got, []*big.Int{c.x, new(big.Int).Sub(c.p.P, c.y)}) {
			t.Errorf("%s: (n-1)·G is %x", c.name, got)
		}
	}
}

func TestFlatAndLaneVariantsKeepTheirValues(t *testing.T) {
	shapeSM9Assembly()
	if len(variants) == 0 {
		t.Fatal("there are no variants")
	}
	for v := range variants {
		inputs := make([]*big.Int, len(slices.Concat(v.inputs...)))
		for i := range inputs {
			inputs[i] = new(big.Int).Exp(big.NewInt(int64(i+2)), big.NewInt(1000), SM9P.P)
		}
		if flat := v.leaf(v.backEnd); !flat.isLeaf() || !equal(evaluate(flat, SM9P.P, inputs...), evaluate(v.formula, SM9P.P, inputs...)) {
			t.Errorf("%s differs on back end %d", v.name, v.backEnd)
		}
	}
}

func TestLimbsFollowFromTheModulus(t *testing.T) {
	for _, m := range moduli() {
		for bits, count := range map[int]int{32: m.bits() / 32, 64: m.words(), limbBits: m.laneLimbs()} {
			sum := new(big.Int)
			for _, limb := range slices.Backward(limbs(m.P, bits, count)) {
				sum.Lsh(sum, uint(bits)).Add(sum, new(big.Int).SetUint64(limb))
			}
			if sum.Cmp(m.P) != 0 || count != (m.P.BitLen()+bits-1)/bits {
				t.Errorf("%s in %d limbs of %d bits is %x", m.Name, count, bits, sum)
			}
		}
	}
}

func TestWhatDoesNotFitIsRefused(t *testing.T) {
	hex := func(x *big.Int) string { return x.Text(16) }
	p, n, wide := hex(SM9P.P), hex(SM9N.P), curves[2].p.P
	overflowing := trace("", "", reflect.ValueOf(func(a [300]Fe) (sum Fe) {
		for _, x := range a {
			sum = sum.Add(x.Sqr())
		}
		return sum
	}))
	for name, attempt := range map[string]func(){
		"384 bits in four words":    func() { limbs(wide, 64, 4) },
		"257 bits in eight of 32":   func() { limbs(powerOfTwo(256), 32, 8) },
		"384 bits in five of 52":    func() { limbs(wide, limbBits, 5) },
		"a negative number":         func() { limbs(big.NewInt(-1), 64, 4) },
		"a prime of 521 bits":       func() { newModulus("", "", "1"+strings.Repeat("f", 130)) },
		"a prime of 255 bits":       func() { newModulus("", "", "7"+strings.Repeat("f", 61)+"ed") },
		"a composite modulus":       func() { newModulus("", "", strings.Repeat("f", 64)) },
		"a = 1":                     func() { newCurve("", "", 1, compact, p, n, "5", "1", "1") },
		"an order above p":          func() { newCurve("", "", 0, compact, n, p, "5", "1", "1") },
		"an order of another width": func() { newCurve("", "", 0, compact, hex(wide), n, "5", "1", "1") },
		"a sum that overflows":      func() { plansOf(overflowing, sumsOf(overflowing, false), SM9P) },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if _, logged := recover().(string); !logged {
					t.Error("it is not refused with a message")
				}
			}()
			attempt()
		})
	}
}

func TestACompactCurveStaysSmall(t *testing.T) {
	const limit = 12_000
	for _, c := range curves {
		paths, _ := filepath.Glob(filepath.Join(root, "internal/*", strings.ToLower(c.name)+"*_gen*"))
		lines := 0
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			lines += bytes.Count(text, []byte("\n"))
		}
		if lines == 0 || c.compact && lines > limit {
			t.Errorf("%s has %d generated lines", c.name, lines)
		}
	}
}
