package main

import (
	"fmt"
	"log"
	"math/big"
	"slices"
	"strings"
)

// A width is the length of a modulus in bits, which is also its Montgomery radix in single values.
type width int

// widths lists those that have types in Go, narrowest first.
var widths = []width{256, 384}

// limbBits is what the vector multiplier takes of a lane.
const limbBits = 52

func (w width) bits() int  { return int(w) }
func (w width) words() int { return int(w) / 64 }

// laneLimbs leaves at least four bits spare, and laneBits is the Montgomery radix in lanes.
func (w width) laneLimbs() int { return (int(w) + 4 + limbBits - 1) / limbBits }
func (w width) laneBits() int  { return w.laneLimbs() * limbBits }

// goType names Element, Lanes or Value at this width.
func (w width) goType(name string) string {
	if w == widths[0] {
		return name
	}
	return fmt.Sprint(name, w)
}

// A Modulus is an odd prime.
type Modulus struct {
	Name, Doc string
	P         *big.Int
	width
	avx2 bool // whether its Lanes have that back end too
	// folds has its Lanes reduced by the gap, and kept in no Montgomery form.
	folds bool
}

// newModulus wants a prime that fills its width, so that one subtraction reduces any number.
func newModulus(name, doc, hex string) *Modulus {
	p := Hex(hex)
	if !slices.Contains(widths, width(p.BitLen())) || !p.ProbablyPrime(0) {
		log.Panicf("%s is not a prime whose length is among %v bits", doc, widths)
	}
	return &Modulus{Name: name, Doc: doc, P: p, width: width(p.BitLen())}
}

// The moduli of GB/T 38635.1.
var (
	SM9P = newModulus("SM9P", "the field of SM9", "b640000002a3a6f1d603ab4ff58ec74521f2934b1a7aeedbe56f9b27e351457d")
	SM9N = newModulus("SM9N", "the order of SM9", "b640000002a3a6f1d603ab4ff58ec74449f2934b18ea8beee56ee19cd69ecf25")
)

func moduli() (all []*Modulus) {
	for _, c := range curves {
		all = append(all, c.p, c.n)
	}
	return append(all, SM9P, SM9N, Ed25519P, Ed25519N)
}

// Hex reads a number in hexadecimal.
func Hex(text string) *big.Int {
	x, ok := new(big.Int).SetString(text, 16)
	if !ok {
		log.Panicf("%q is not hexadecimal", text)
	}
	return x
}

func powerOfTwo(n int) *big.Int { return new(big.Int).Lsh(big.NewInt(1), uint(n)) }

// shifted returns x·2^n mod p.
func (m *Modulus) shifted(x *big.Int, n int) *big.Int {
	shifted := new(big.Int).Lsh(x, uint(n))
	return shifted.Mod(shifted, m.P)
}

// power returns 2^n mod p.
func (m *Modulus) power(n int) *big.Int { return m.shifted(big.NewInt(1), n) }

// gap returns c if p is 2^n - c for a c of at most 33 bits, and otherwise 0.
// Such a pseudo-Mersenne prime has a short reduction in ADX and CUDA.
func (m *Modulus) gap() uint64 {
	if c := new(big.Int).Sub(powerOfTwo(m.P.BitLen()), m.P); c.BitLen() <= 33 {
		return c.Uint64()
	}
	return 0
}

// negInverse returns -1/p mod 2^bits.
func (m *Modulus) negInverse(bits int) uint64 {
	return new(big.Int).ModInverse(new(big.Int).Neg(m.P), powerOfTwo(bits)).Uint64()
}

// limbs splits x into count limbs, least significant first. Those of 52 bits lie in words of 64,
// and the last may use all of its word.
func limbs(x *big.Int, bits, count int) []uint64 {
	if x.Sign() < 0 || x.BitLen() > bits*(count-1)+(bits+31)/32*32 {
		log.Panicf("%#x does not fit in %d limbs of %d bits", x, count, bits)
	}
	out := make([]uint64, count)
	rest, low := new(big.Int).Set(x), new(big.Int)
	for i := range count - 1 {
		rest.DivMod(rest, powerOfTwo(bits), low)
		out[i] = low.Uint64()
	}
	out[count-1] = rest.Uint64()
	return out
}

// signedDigits writes x with digits of at most 2^(bits-1) in magnitude, which turns runs of ones to 0.
func signedDigits(x *big.Int, bits, count int) []int64 {
	digits, rest, half := make([]int64, count), new(big.Int).Set(x), int64(1)<<(bits-1)
	for i := range digits {
		_, low := rest.DivMod(rest.Add(rest, big.NewInt(half)), powerOfTwo(bits), new(big.Int))
		digits[i] = low.Int64() - half
	}
	return digits
}

// limbList prints x between braces, in limbs of so many bits.
func (w width) limbList(x *big.Int, bits int) string {
	count := w.bits() / bits
	if bits == limbBits {
		count = w.laneLimbs()
	}
	return commaList(limbs(x, bits, count), " ", func(limb uint64) string { return fmt.Sprintf("0x%0*x", bits/4, limb) })
}

func (m *Modulus) primeName() string { return strings.ToLower(m.Name) + "Prime" }

// goConstant prints the fields of a field.Constant.
func (m *Modulus) goConstant(x *big.Int) string {
	widest := slices.Max(widths)
	return fmt.Sprintf("{Words: [%d]uint64%s, Limbs: [%d]uint64%s}", widest.words(), m.limbList(m.shifted(x, m.bits()), 64),
		widest.laneLimbs(), m.limbList(m.shifted(x, m.laneShift()), limbBits))
}

var fieldOperations = []any{
	Define("Add", "sets out to a + b.", Fe.Add),
	Define("Sub", "sets out to a - b.", Fe.Sub),
	Define("Neg", "sets out to -a.", Fe.Neg),
	Define("Dbl", "sets out to 2a.", Fe.Dbl),
	Define("Mul", "sets out to a·b.", Fe.Mul),
	Define("Sqr", "sets out to a².", Fe.Sqr),
}

// operations leaves out Dbl, which only formulas call, for the order of a curve.
func (m *Modulus) operations() []any {
	isOrder := slices.ContainsFunc(curves, func(c *curve) bool { return c.n == m })
	return slices.DeleteFunc(slices.Clone(fieldOperations), func(f any) bool { return isOrder && formulaOf(f).name == string(opDbl) })
}

func emitFields() {
	var b strings.Builder
	asm := newAssembly(fieldPackage + "/moduli_gen")
	for _, m := range moduli() {
		GoUnit{Path: fieldPackage + "/" + strings.ToLower(m.Name), Prefix: m.Name, Modulus: m, Formulas: m.operations()}.emit()
		negIf, element := strings.ToLower(m.Name)+"NegIf", m.goType("Element")
		emitNegIf(asm, negIf, m)
		fmt.Fprintf(&b, "var %s = prime[%s]{\np: %[2]s%s,\nnegInverse: %#x,\n", m.primeName(), element, m.limbList(m.P, 64), m.negInverse(64))
		for i := 1; i <= 3; i++ {
			fmt.Fprintf(&b, "%s: %s%s,\n", strings.Repeat("r", i), element, m.limbList(m.power(i*m.bits()), 64))
		}
		spare := m.shifted(new(big.Int).ModInverse(m.power(m.bits()), m.P), m.laneShift())
		fmt.Fprintf(&b, "one: Constant%s,\ntoLanes: Constant%s,\nfromLanes: Constant%s,\nnegLanesIf: %s,\n}\n\n",
			m.goConstant(big.NewInt(1)), m.goConstant(spare), m.goConstant(new(big.Int).ModInverse(spare, m.P)), negIf)
		fmt.Fprintf(&b, "// %s is %s.\nvar %[1]s = newModulus(&%[3]s,\n", m.Name, m.Doc, m.primeName())
		for _, e := range []string{element, m.goType("Lanes")} {
			fmt.Fprintf(&b, "operations[%s]{%sAdd[%[1]s], %[2]sSub[%[1]s], %[2]sMul[%[1]s], %[2]sNeg[%[1]s], %[2]sSqr[%[1]s]},\n", e, m.Name)
		}
		b.WriteString(")\n\n")
	}
	writeGo(fieldPackage+"/moduli_gen.go", b.String())
	asm.write()
	emitWidths()
	emitCUDAModuli()
}
