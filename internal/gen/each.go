package main

import (
	"fmt"
	"reflect"
	"strings"
)

// Each asks for a second Go function beside that of a leaf formula: NameEach, which takes slices
// and does the same for each item of out. An output is either the same slice as a parameter, or
// apart from it. In lanes it is faster than a loop, as it overlaps the work of neighbouring items.
func Each[F any](standIn F) F {
	formulaOf(standIn).each = true
	return standIn
}

// interleavedItems is enough: with more, the code outgrows the cache of decoded instructions.
const interleavedItems = 2

// overArray returns f for an array of items.
func (f *formula) overArray(count int) *formula {
	params := mapped(f.params, func(t reflect.Type) reflect.Type { return reflect.ArrayOf(count, t) })
	result := reflect.ArrayOf(count, f.result)
	return trace(f.name, f.doc, reflect.MakeFunc(reflect.FuncOf(params, []reflect.Type{result}, false), func(arrays []reflect.Value) []reflect.Value {
		out := reflect.New(result).Elem()
		for i := range count {
			args := mapped(arrays, func(array reflect.Value) reflect.Value { return array.Index(i) })
			out.Index(i).Set(f.body.Call(args)[0])
		}
		return []reflect.Value{out}
	}))
}

func (g *goFile) each(asm *assembly, f *formula) {
	params, items := []string{"out []" + goSyntax.name(f.result)}, []string{"&out[i]"}
	var checks strings.Builder
	for i, t := range f.params {
		params, items = append(params, paramName(i)+" []"+goSyntax.name(t)), append(items, "&"+paramName(i)+"[i]")
		fmt.Fprintf(&checks, "%s = %[1]s[:len(out)]\n", paramName(i))
	}
	g.printf("// %s%sEach is %[1]s%[2]s for each item of out.", g.Prefix, f.name)
	g.open(g.Prefix+f.name+"Each", params)
	g.printf("%si := 0", &checks)
	if name := g.assemblyName(f, "Interleaved"); !g.Compact {
		emitIFMA(asm, name, f.overArray(interleavedItems), g.Modulus)
		g.printf("for ; %s && isa.IFMA && i+%d <= len(out); i += %[2]d {", g.isA("Lanes"), interleavedItems)
		g.printf("%s(unsafe.Pointer(%s))\n}", name, strings.Join(items, "), unsafe.Pointer("))
	}
	g.printf("for ; i < len(out); i++ {\n%s%s(%s)\n}\n}\n", g.Prefix, f.name, strings.Join(items, ", "))
}
