package main

import (
	"fmt"
	"log"
	"math/big"
	"strings"
)

// A curve is y² = x³ + ax + b over p, with a generator (x, y) of order n.
type curve struct {
	name    string
	p, n    *Modulus
	a       int64
	b, x, y *big.Int
	compact bool

	endomorphism *endomorphism
}

// An unrolled curve has each point formula as one piece of assembly, which is faster and takes
// eight times the lines. A compact one has all but the Hot ones as calls of its field's operations.
const unrolled, compact = false, true

func newCurve(name, title string, a int64, compact bool, p, n, b, x, y string) *curve {
	c := &curve{name, newModulus(name+"P", "the field of "+title, p), newModulus(name+"N", "the order of "+title, n), a, Hex(b), Hex(x), Hex(y), compact, nil}
	// Verification tries r and r + n as a point's x, and a scalar has the type of a coordinate.
	if _, known := shapes[a]; !known || c.n.width != c.p.width || c.n.P.Cmp(c.p.P) > 0 {
		log.Panicf("%s needs an a that has formulas, and an order below p and of its width", title)
	}
	c.p.avx2 = true
	return c
}

// formulas are in the order of the fields of internal/curve's formulas type.
func (c *curve) formulas() []any {
	s := shapes[c.a]
	return []any{s.double, AddJacobian, AddMixed, AddXYZZ, AddAffine, ToJacobian, ToAffine, s.rightSide, TimesRun, AddSharing, s.startCoZ, StepCoZ, Scale}
}

func emitCurves() {
	var b strings.Builder
	for _, c := range curves {
		prefix, element := strings.ToLower(c.name), "field."+c.p.goType("Element")
		GoUnit{"internal/curve/" + prefix, prefix, c.p, c.formulas(), c.compact}.emit()
		fmt.Fprintf(&b, "// %s is the curve over %s.\nvar %[1]s = newCurve(field.%[3]s, field.%[4]s,\n", c.name, c.p.Doc, c.p.Name, c.n.Name)
		for _, x := range []*big.Int{big.NewInt(c.a), c.b, c.x, c.y} {
			fmt.Fprintf(&b, "%s%s,\n", element, c.p.limbList(c.p.shifted(x, c.p.bits()), 64))
		}
		for _, e := range []string{element, "field." + c.p.goType("Lanes")} {
			fmt.Fprintf(&b, "formulas[%s]{\n", e)
			for _, f := range formulasOf(c.formulas()) {
				fmt.Fprintf(&b, "%s%s[%s],\n", prefix, f.name, e)
				if f.each {
					fmt.Fprintf(&b, "%s%sEach[%s],\n", prefix, f.name, e)
				}
			}
			b.WriteString("},\n")
		}
		b.WriteString(")" + c.goEndomorphism() + "\n\n")
	}
	writeGo("internal/curve/curves_gen.go", b.String())
	CUDAUnit{Path: "gpu/kernels/points_gen.cuh", Differences: true, Formulas: []any{
		cudaDoubleA0, shapes[0].rightSide, cudaDoubleA3, AddJacobian, AddMixed, AddXYZZ, AddAffine, ToJacobian, ToAffine, shapes[-3].rightSide, StepCoZ, Scale,
	}}.emit()
}
