package main

import (
	"fmt"
	"slices"
	"strings"
)

// Go unrolls no loop, and keeps a carry in its flag only from one line to the next. So the types
// of each width come with their limb arithmetic spelled out.

// A limbCode is the body of a Go function, for numbers of one width.
type limbCode struct {
	strings.Builder
	width
}

// each prints a line for each word, with # for its number and @ for that of the word below.
func (c *limbCode) each(from int, line string) {
	for i := from; i < c.words(); i++ {
		fmt.Fprintln(c, strings.NewReplacer("#", fmt.Sprint(i), "@", fmt.Sprint(i-1)).Replace(line))
	}
}

// settle takes t0, t1 and so on, with top, below 2p.
func (c *limbCode) settle() {
	c.each(0, "d#, b := bits.Sub64(t#, p[#], b)")
	c.WriteString("_, b = bits.Sub64(top, 0, b)\n")
	c.each(0, "z[#] = d# ^ (d#^t#)&-b")
}

func (c *limbCode) reduce() {
	c.each(0, "t# := x[#]")
	c.settle()
}

func (c *limbCode) add() {
	c.WriteString("var top uint64\n")
	c.each(0, "t#, top := bits.Add64(x[#], y[#], top)")
	c.settle()
}

func (c *limbCode) sub() {
	c.each(0, "t#, b := bits.Sub64(x[#], y[#], b)")
	c.each(0, "p# := p[#] & -b")
	c.WriteString("b = 0\n")
	c.each(0, "z[#], b = bits.Add64(t#, p#, b)")
	c.WriteString("_ = b\n")
}

func (c *limbCode) mul() {
	c.each(0, "var t# uint64")
	c.WriteString("var top uint64\nfor _, limb := range x {\nvar c, over uint64\n")
	c.each(0, "c, t# = MulAdd(limb, y[#], t#, c)")
	c.WriteString("top, over = bits.Add64(top, c, 0)\nq := t0 * m.negInverse\nc, _ = MulAdd(q, p[0], t0, 0)\n")
	c.each(1, "c, t@ = MulAdd(q, p[#], t#, c)")
	fmt.Fprintf(c, "t%d, c = bits.Add64(top, c, 0)\ntop = over + c\n}\n", c.words()-1)
	c.settle()
}

// bitsFrom returns an expression for 64 bits of a number, from bit at upward. The number has count
// limbs of size bits, each of which is written as format says.
func bitsFrom(format string, count, size, at int) string {
	terms := []string{fmt.Sprintf(format+">>%d", at/size, at%size)}
	for i := at/size + 1; i < count && i*size < at+64; i++ {
		terms = append(terms, fmt.Sprintf(format+"<<%d", i, i*size-at))
	}
	return strings.Join(terms, "|")
}

func (c *limbCode) split() {
	fmt.Fprintf(c, "l := (*%s)(lanes)\n", c.goType("Lanes"))
	for i := range c.laneLimbs() {
		fmt.Fprintf(c, "l[%d][i] = (%s) & (1<<%d - 1)\n", i, bitsFrom("x[%d]", c.words(), 64, i*limbBits), limbBits)
	}
}

func (c *limbCode) join() {
	fmt.Fprintf(c, "l := (*%s)(lanes)\n", c.goType("Lanes"))
	for i := range c.words() {
		fmt.Fprintf(c, "z[%d] = %s\n", i, bitsFrom("l[%d][i]", c.laneLimbs(), limbBits, 64*i))
	}
	fmt.Fprintf(c, "top = %s\n", bitsFrom("l[%d][i]", c.laneLimbs(), limbBits, c.bits()))
}

// limbFunctions are generic over the width. Their parameters that point to an S are called z, x and y.
var limbFunctions = []struct {
	doc, signature, operands string
	body                     func(*limbCode)
}{
	{"reduce sets z to top·R + x mod p, if that is below 2p.", "(m *prime[S]) reduce(z, x *S, top uint64)", "zxp", (*limbCode).reduce},
	{"add sets z to x + y mod p.", "(m *prime[S]) add(z, x, y *S)", "zxyp", (*limbCode).add},
	{"sub sets z to x - y mod p.", "(m *prime[S]) sub(z, x, y *S)", "zxyp", (*limbCode).sub},
	{"mul sets z to x·y/R mod p, adding a row of the product and clearing a limb in turn.", "(m *prime[S]) mul(z, x, y *S)", "zxyp", (*limbCode).mul},
	{"split puts the bits of x into lane i.", "split[S AnyElement](lanes unsafe.Pointer, i int, x *S)", "x", (*limbCode).split},
	{"join returns lane i as top·R + z.", "join[S AnyElement](z *S, lanes unsafe.Pointer, i int) (top uint64)", "z", (*limbCode).join},
}

func emitWidths() {
	var b strings.Builder
	var elements, values []string
	for _, w := range widths {
		element, lanes, value := w.goType("Element"), w.goType("Lanes"), w.goType("Value")
		fmt.Fprintf(&b, "// The types for moduli of %d bits.\ntype (\n%s [%d]uint64\n%s [%d][LaneCount]uint64\n", w, element, w.words(), lanes, w.laneLimbs())
		fmt.Fprintf(&b, "%s interface{ %s | %s }\n)\n\n", value, element, lanes)
		elements, values = append(elements, element), append(values, value)
	}
	fmt.Fprintf(&b, "// The types of all widths.\ntype (\nAnyElement interface{ %s }\nAnyValue interface{ %s }\n)\n\n", strings.Join(elements, "|"), strings.Join(values, "|"))
	widest := slices.Max(widths)
	fmt.Fprintf(&b, "// MaxSize is the length of the widest element in bytes.\nconst MaxSize = %d\n\nconst maxLaneLimbs = %d\n", widest/8, widest.laneLimbs())
	for _, f := range limbFunctions {
		fmt.Fprintf(&b, "\n// %s\nfunc %s {\nswitch len(*%c) {\n", f.doc, f.signature, f.operands[0])
		for _, w := range widths {
			c := &limbCode{width: w}
			for _, operand := range f.operands {
				if operand == 'p' {
					fmt.Fprintf(c, "p, b := (*%s)(unsafe.Pointer(&m.p)), uint64(0)\n", w.goType("Element"))
				} else {
					fmt.Fprintf(c, "%c := (*%s)(unsafe.Pointer(%[1]c))\n", operand, w.goType("Element"))
				}
			}
			f.body(c)
			fmt.Fprintf(&b, "case %d:\n%s", w.words(), c.String())
		}
		b.WriteString("}\nreturn\n}\n")
	}
	writeGo(fieldPackage+"/widths_gen.go", b.String())
}
