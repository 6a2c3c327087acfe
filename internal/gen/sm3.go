package main

import (
	"fmt"
	"math/bits"
	"strings"
)

// wordLogic is arithmetic on 32-bit words, of which a W may hold one or a vector.
type wordLogic[W any] interface {
	add(a, b W) W
	// addConstant adds that of round j.
	addConstant(a W, j int) W
	xor(a, b W) W
	xor3(a, b, c W) W
	majority(a, b, c W) W
	choose(a, b, c W) W
	rotate(a W, left int) W
	// hold marks a word that is used again, and so worth a name.
	hold(a W) W
}

// words adds the last 16 words of the expanded message, by their number.
type words[W any] interface {
	wordLogic[W]
	recall(j int) W
	remember(j int, a W)
}

// sm3Round is round j of the compression function (GB/T 32905, 5.3). The sums are grouped so that
// E and SS1, which the next round waits for, come last.
func sm3Round[W any](x words[W], v [8]W, j int) [8]W {
	permute := func(w W, i, j int) W { return x.xor3(x.rotate(w, i), x.rotate(w, j), w) }
	if n := j + 4; n >= 16 {
		mixed := x.hold(x.xor3(x.recall(n-16), x.rotate(x.recall(n-3), 15), x.recall(n-9)))
		x.remember(n, x.xor3(x.rotate(x.recall(n-13), 7), permute(mixed, 15, 23), x.recall(n-6)))
	}
	a, b, c, d, e, f, g, h := v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7]
	ff, gg := x.xor3, x.xor3
	if j >= 16 {
		ff, gg = x.majority, x.choose
	}
	w := x.hold(x.recall(j))
	d, h = x.add(d, x.xor(w, x.recall(j+4))), x.add(h, w)
	a12 := x.hold(x.rotate(a, 12))
	ss1 := x.hold(x.rotate(x.add(x.addConstant(a12, j), e), 7))
	tt2 := x.hold(x.add(x.add(h, gg(e, f, g)), ss1))
	tt1 := x.hold(x.add(x.add(d, ff(a, b, c)), x.xor(ss1, a12)))
	return [8]W{tt1, a, x.hold(x.rotate(b, 9)), c, x.hold(permute(tt2, 9, 17)), e, x.hold(x.rotate(f, 19)), g}
}

const sm3Rounds = 64

// sm3Constant is T_j, rotated as round j needs it (4.2).
func sm3Constant(j int) uint32 {
	if j < 16 {
		return bits.RotateLeft32(0x79cc4519, j)
	}
	return bits.RotateLeft32(0x7a879d8a, j)
}

const sm3Path = "mechanisms/sm3/compress_gen"

func emitSM3() {
	a := newAssembly(sm3Path)
	avx2, avx512 := &vectorWords{assembly: a, register: a.avo.YMM}, &vectorWords{assembly: a, register: a.avo.ZMM}
	emitSM3Lanes(a, "compress8", &stackWindow{vectorLogic: avx2Words{avx2}})
	emitSM3Lanes(a, "compress16", &registerWindow{vectorLogic: avx512Words{avx512}})
	emitSM3Lanes(a, "compress32", &stackWindow{vectorLogic: avx512Words{avx512}}, &stackWindow{vectorLogic: avx512Words{avx512}})
	emitSM3Digests(avx2)
	a.write()
	writeGo(sm3Path+".go", portableSM3())
}

// goWords are Go expressions.
type goWords struct {
	strings.Builder
	names int
}

func (*goWords) add(a, b string) string { return "(" + a + " + " + b + ")" }
func (*goWords) addConstant(a string, j int) string {
	return fmt.Sprintf("(%s + %#x)", a, sm3Constant(j))
}
func (*goWords) xor(a, b string) string     { return "(" + a + " ^ " + b + ")" }
func (*goWords) xor3(a, b, c string) string { return fmt.Sprintf("(%s ^ %s ^ %s)", b, c, a) }
func (*goWords) majority(a, b, c string) string {
	return fmt.Sprintf("(%s&(%s|%s) | %[2]s&%[3]s)", a, b, c)
}
func (*goWords) choose(a, b, c string) string { return fmt.Sprintf("(%s&(%s^%s) ^ %[3]s)", a, b, c) }
func (*goWords) rotate(a string, left int) string {
	return fmt.Sprintf("bits.RotateLeft32(%s, %d)", a, left)
}
func (*goWords) recall(j int) string        { return fmt.Sprintf("w[%d]", j%16) }
func (g *goWords) remember(j int, a string) { fmt.Fprintf(g, "%s = %s\n", g.recall(j), a) }

func (g *goWords) hold(a string) string {
	g.names++
	fmt.Fprintf(g, "t%d := %s\n", g.names, a)
	return fmt.Sprint("t", g.names)
}

func portableSM3() string {
	g := new(goWords)
	g.WriteString("// compress mixes the block w, which it overwrites, into state.\n")
	g.WriteString("func compress(state *[8]uint32, w *[16]uint32) {\n")
	var v [8]string
	for i := range v {
		v[i] = g.hold(fmt.Sprintf("state[%d]", i))
	}
	for j := range sm3Rounds {
		v = sm3Round(g, v, j)
	}
	for i, word := range v {
		fmt.Fprintf(g, "state[%d] ^= %s\n", i, word)
	}
	return g.String() + "}\n"
}
