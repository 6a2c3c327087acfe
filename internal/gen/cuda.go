package main

import (
	"fmt"
	"math/big"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// A CUDAUnit is a header of formulas, as templates over a field type F with the free functions
// add, sub, neg, dbl, mul and sqr. Names become snake_case. A struct or formula that an earlier
// unit holds is included from there.
type CUDAUnit struct {
	Path     string
	Formulas []any
	// Modulus is needed only for constants, which become F{{limbs in Montgomery form}}.
	Modulus *Modulus
	// Called names the formulas that stay functions; the others are inlined.
	Called []string
	// Differences has a·b - c·d and a·b - c² reduced once, by mul_sub_mul and mul_sub_sqr.
	Differences bool
}

const cudaModuli = "gpu/kernels/moduli_gen.cuh"

var (
	cudaSyntax = syntax{parameter: "F", generic: "%s<%s>", array: "Array<%s, %d>"}
	// cudaHomes holds the header of each struct and formula emitted so far.
	cudaHomes = map[string]string{}
	wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	selector  = regexp.MustCompile(`\.\w+`)
)

func snake(name string) string { return strings.ToLower(wordStart.ReplaceAllString(name, "${1}_$2")) }

type cudaFile struct {
	CUDAUnit
	strings.Builder
	includes []string
}

func (u CUDAUnit) emit() {
	c := &cudaFile{CUDAUnit: u, includes: []string{cudaModuli}}
	for _, f := range formulasOf(u.Formulas) {
		f.eachStruct(c.declare)
		if c.isNew(snake(f.name)) {
			c.function(f)
		}
	}
	head := generated + "#pragma once\n\n"
	for _, include := range c.includes {
		head += fmt.Sprintf("#include %q\n", path.Base(include))
	}
	writeFile(u.Path, head+c.String())
}

func (c *cudaFile) printf(format string, args ...any) { fmt.Fprintf(c, format+"\n", args...) }

// isNew makes this file the home of name, or includes the one that is.
func (c *cudaFile) isNew(name string) bool {
	home, known := cudaHomes[name]
	if !known {
		cudaHomes[name] = c.Path
	} else if home != c.Path && !slices.Contains(c.includes, home) {
		c.includes = append(c.includes, home)
	}
	return !known
}

func (c *cudaFile) declare(t reflect.Type) {
	if !c.isNew(baseName(t)) {
		return
	}
	c.printf("\ntemplate <class F>\nstruct %s {", baseName(t))
	for field := range t.Fields() {
		c.printf("  %s %s;", cudaSyntax.nameWithin(field.Type, argumentOf(t)), snake(field.Name))
	}
	c.printf("};")
}

func (c *cudaFile) function(f *formula) {
	qualifier, parameter := "FORMULA_INLINE", "const %s& %s"
	if slices.Contains(c.Called, f.name) {
		// A value crosses a call in registers, whereas a reference would need it in memory.
		qualifier, parameter = "FORMULA_CALLED", "%s %s"
	}
	var params []string
	for i, t := range f.params {
		params = append(params, fmt.Sprintf(parameter, cudaSyntax.name(t), paramName(i)))
	}
	c.printf("\n// %s %s\ntemplate <class F>", snake(f.name), f.doc)
	c.printf("%s %s %s(%s) {", qualifier, cudaSyntax.name(f.result), snake(f.name), strings.Join(params, ", "))
	p := &places{f, map[*value]string{}}
	for _, v := range f.steps {
		p.of[v] = p.temporary(v)
		absorbed := slices.ContainsFunc(f.steps, func(user *value) bool { return slices.Contains(user.args, v) && c.isDifference(f, user) })
		if v.op != opResult && !absorbed {
			c.printf("  const auto %s = %s;", p.of[v], c.step(p, v))
		}
	}
	c.printf("  return %s;\n}", cudaObject(p, object{typ: f.result, values: f.outputs}))
}

// isDifference reports whether v is the difference of two products that nothing else uses.
func (c *cudaFile) isDifference(f *formula, v *value) bool {
	if !c.Differences || v.op != opSub || v.args[0].op != opMul || v.args[1].op != opMul && v.args[1].op != opSqr {
		return false
	}
	uses := slices.Clone(f.outputs)
	for _, other := range f.steps {
		if other != v {
			uses = append(uses, other.args...)
		}
	}
	return !slices.Contains(uses, v.args[0]) && !slices.Contains(uses, v.args[1])
}

func (c *cudaFile) step(p *places, v *value) string {
	name, args := v.op, v.args
	switch {
	case v.op == opCall:
		return fmt.Sprintf("%s<F>(%s)", snake(v.callee.name), cudaList(p, arguments(v)))
	case v.op == opCopy:
		return cudaObject(p, single(args[0]))
	case v.op == opConst:
		return "F{" + c.Modulus.limbList(c.Modulus.onCard(v.constant), 32) + "}"
	case c.isDifference(p.formula, v):
		name, args = opMul+opSub+args[1].op, slices.Concat(args[0].args, args[1].args)
	}
	return fmt.Sprintf("%s(%s)", snake(string(name)), cudaList(p, mapped(args, single)))
}

func cudaList(p *places, objects []object) string {
	return strings.Join(mapped(objects, func(o object) string { return cudaObject(p, o) }), ", ")
}

// cudaObject returns an expression for o, put together from its parts if need be.
func cudaObject(p *places, o object) string {
	if expr := p.find(o); expr != "" {
		return selector.ReplaceAllStringFunc(expr, snake)
	}
	list := "{" + cudaList(p, o.parts()) + "}"
	if o.typ.Kind() == reflect.Array {
		list = "{" + list + "}"
	}
	return cudaSyntax.name(o.typ) + list
}

const cudaPrelude = `#pragma once

#include <stdint.h>

#ifdef __CUDACC__
#define FORMULA_INLINE __device__ __forceinline__
#define FORMULA_CALLED __device__ __noinline__
#define FORMULA_CONSTANT __host__ __device__ static constexpr
#else
#define FORMULA_INLINE inline
#define FORMULA_CALLED inline
#define FORMULA_CONSTANT static constexpr
#endif

template <class T, int N>
struct Array {
  T at[N];
  FORMULA_INLINE T& operator[](int i) { return at[i]; }
  FORMULA_INLINE const T& operator[](int i) const { return at[i]; }
};
`

// cudaLimbs prints a function for the limbs of x. Device code cannot index a constexpr member.
func (w width) cudaLimbs(name string, x *big.Int) string {
	return fmt.Sprintf("  FORMULA_CONSTANT uint32_t %s(int i) {\n    constexpr uint32_t all[] = %s;\n    return all[i];\n  }\n",
		name, w.limbList(x, 32))
}

// onCard returns the form that x has in a kernel. A prime with a gap needs none, so its R is 1.
func (m *Modulus) onCard(x *big.Int) *big.Int {
	if m.gap() != 0 {
		return m.shifted(x, 0)
	}
	return m.shifted(x, m.bits())
}

func emitCUDAModuli() {
	text := generated + cudaPrelude
	for _, m := range moduli() {
		text += fmt.Sprintf("\n// %s is %s: limbs of p, of R mod p and of R², lowest first.\nstruct %[1]s {\n", m.Name, m.Doc)
		one := m.onCard(big.NewInt(1))
		text += fmt.Sprintf("  static constexpr uint64_t gap = %#x;  // if not 0, p is this far below a power of two, and R is 1\n", m.gap())
		text += fmt.Sprintf("  static constexpr int limbs = %d;\n", m.bits()/32)
		text += fmt.Sprintf("  static constexpr uint32_t neg_inverse = %#x;  // -1/p mod 2^32\n", m.negInverse(32))
		text += m.cudaLimbs("p", m.P) + m.cudaLimbs("one", one) + m.cudaLimbs("rr", m.onCard(one)) + "};\n"
	}
	for _, c := range curves {
		text += fmt.Sprintf("\n// %sCurve holds a, and b in Montgomery form.\nstruct %[1]sCurve {\n", c.name)
		text += fmt.Sprintf("  using P = %s;\n  using N = %s;\n  static constexpr int a = %d;\n", c.p.Name, c.n.Name, c.a)
		text += c.p.cudaLimbs("b", c.p.onCard(c.b)) + c.cudaEndomorphism() + "};\n"
	}
	writeFile(cudaModuli, text)
}
