package main

import (
	"fmt"
	"math/big"
	"path"
	"reflect"
	"regexp"
	"strings"
)

// A GoUnit is a set of formulas over one modulus, emitted as Path_gen.go with its assembly.
//
// Each formula becomes func PrefixName[E field.Value](out, a, b, ... *T[E]), where out may be the
// same memory as any parameter. A formula that calls no other also becomes ADX and IFMA assembly.
// The structs that it uses are declared once in each package.
type GoUnit struct {
	Path     string
	Prefix   string
	Modulus  *Modulus
	Formulas []any
	// Compact leaves out the assembly, but for that of Hot, so that each step calls that of the field.
	Compact bool
}

// Hot makes a leaf formula one piece of IFMA assembly even in a compact unit.
func Hot[F any](standIn F) F {
	formulaOf(standIn).hot = true
	return standIn
}

const fieldPackage = "internal/field"

var (
	goSyntax = syntax{parameter: "E", generic: "%s[%s]", array: "[%[2]d]%[1]s"}
	// goDeclared holds package/name for each struct declared so far.
	goDeclared = map[string]bool{}
)

// A goFile is a GoUnit while it is printed.
type goFile struct {
	GoUnit
	strings.Builder
	field     string // "field." outside that package
	constants []*big.Int
}

func (u GoUnit) emit() {
	g := &goFile{GoUnit: u, field: "field."}
	if path.Dir(u.Path) == fieldPackage {
		g.field = ""
	}
	// The second file keeps the constants of AVX2 aligned.
	asm, inHalves := newAssembly(u.Path+"_gen"), newAssembly(u.Path+"_avx2_gen")
	for _, f := range formulasOf(u.Formulas) {
		f.eachStruct(g.declare)
		scalar, lanes := f.leaf(onADX), f.leaf(onIFMA)
		if u.Compact {
			scalar = nil
		}
		if u.Compact && !f.hot {
			lanes = nil
		}
		g.function(f, scalar != nil, lanes != nil)
		if scalar != nil {
			emitADX(asm, g.assemblyName(f, "ADX"), scalar, u.Modulus)
		}
		if lanes != nil {
			emitIFMA(asm, g.assemblyName(f, "IFMA"), lanes, u.Modulus)
		}
		if g.hasAVX2(f) {
			emitAVX2(inHalves, g.assemblyName(f, "AVX2"), f, u.Modulus)
		}
		if f.each {
			g.each(asm, f)
		}
	}
	g.constantTable()
	writeGo(u.Path+"_gen.go", g.String())
	asm.write()
	inHalves.write()
}

func (g *goFile) hasAVX2(f *formula) bool {
	return g.Modulus.avx2 && !g.Compact && (g.field == "" || f.avx2)
}

// writeGo puts the package clause, and the imports that body uses, above body.
func writeGo(file, body string, constraint ...string) {
	var head strings.Builder
	head.WriteString(generated + strings.Join(constraint, ""))
	fmt.Fprintf(&head, "package %s\n\n", path.Base(path.Dir(file)))
	for _, imported := range []string{"math/bits", "unsafe", module + "/" + fieldPackage, module + "/internal/isa"} {
		if regexp.MustCompile(path.Base(imported) + `\.[A-Z]`).MatchString(body) {
			fmt.Fprintf(&head, "import %q\n", imported)
		}
	}
	writeFile(file, head.String()+"\n"+body)
}

func (g *goFile) printf(format string, args ...any) { fmt.Fprintf(g, format+"\n", args...) }

func (g *goFile) assemblyName(f *formula, suffix string) string {
	return strings.ToLower(g.Prefix) + f.name + suffix
}

func (g *goFile) declare(t reflect.Type) {
	key := path.Join(path.Dir(g.Path), baseName(t))
	if goDeclared[key] {
		return
	}
	goDeclared[key] = true
	g.printf("// %s mirrors the type of that name in internal/gen.", baseName(t))
	g.printf("type %s[E any] struct {", baseName(t))
	for field := range t.Fields() {
		g.printf("%s %s", field.Name, goSyntax.nameWithin(field.Type, argumentOf(t)))
	}
	g.printf("}\n")
}

// open begins a function that is generic over the values of the modulus's width.
func (g *goFile) open(name string, params []string) {
	g.printf("func %s[E %s](%s) {", name, g.field+g.Modulus.goType("Value"), strings.Join(params, ", "))
}

// isA returns the condition that E is Element, or Lanes. It is a constant once compiled.
func (g *goFile) isA(kind string) string {
	return fmt.Sprintf("unsafe.Sizeof(*new(E)) == unsafe.Sizeof(%s{})", g.field+g.Modulus.goType(kind))
}

func (g *goFile) function(f *formula, adx, ifma bool) {
	params, names := []string{"out *" + goSyntax.name(f.result)}, []string{"out"}
	for i, t := range f.params {
		params, names = append(params, paramName(i)+" *"+goSyntax.name(t)), append(names, paramName(i))
	}
	g.printf("// %s%s %s", g.Prefix, f.name, f.doc)
	g.open(g.Prefix+f.name, params)
	if ifma {
		pointers := "unsafe.Pointer(" + strings.Join(names, "), unsafe.Pointer(") + ")"
		portable := g.assemblyName(f, "Portable")
		g.printf("switch {\ncase %s && isa.IFMA:", g.isA("Lanes"))
		g.printf("%s(%s)", g.assemblyName(f, "IFMA"), pointers)
		if g.hasAVX2(f) {
			g.printf("case %s && isa.AVX2:\n%s(%s)", g.isA("Lanes"), g.assemblyName(f, "AVX2"), pointers)
		}
		if adx {
			g.printf("case %s && isa.ADX:\n%s(%s)", g.isA("Element"), g.assemblyName(f, "ADX"), pointers)
		}
		g.printf("default:\n%s(%s)\n}\n}\n", portable, strings.Join(names, ", "))
		g.open(portable, params)
	}
	g.body(f)
	g.printf("}\n")
}

func (g *goFile) body(f *formula) {
	p := &places{f, map[*value]string{}}
	out := object{"out", f.result, f.outputs}
	p.claim(out, 0, func(step *value, from, to int) bool {
		for i := from; i < to; i++ {
			if f.clobbers(i, f.readsAfter(step)) {
				return false
			}
		}
		return true
	})
	calls := g.placeArguments(p)
	for _, v := range f.steps {
		if v.op != opResult {
			g.step(p, v, calls[v])
		}
	}
	p.fill(out, g.assign)
}

// placeArguments declares a variable for each argument that must be put together from pieces.
func (g *goFile) placeArguments(p *places) map[*value][]object {
	calls := map[*value][]object{}
	for _, v := range p.steps {
		if v.op != opCall {
			continue
		}
		calls[v] = arguments(v)
		for i := range calls[v] {
			arg := &calls[v][i]
			if arg.typ != feType && arg.call() == nil && p.find(*arg) == "" {
				arg.expr = p.temporary(v) + paramName(i)
				g.printf("var %s %s", arg.expr, goSyntax.name(arg.typ))
				p.claim(*arg, 0, func(*value, int, int) bool { return true })
			}
		}
	}
	return calls
}

// pointerTo and assign cope with parameters, which are pointers, and variables, which are not.
func pointerTo(expr string) string {
	if expr == "out" || len(expr) == 1 {
		return expr
	}
	return "&" + expr
}

func (g *goFile) assign(to, from string) {
	g.printf("%s = %s", strings.TrimPrefix("*"+pointerTo(to), "*&"), strings.TrimPrefix("*"+pointerTo(from), "*&"))
}

func (g *goFile) step(p *places, v *value, args []object) {
	if p.of[v] == "" {
		t := feType
		if v.op == opCall {
			t = v.callee.result
		}
		p.of[v] = p.temporary(v)
		g.printf("var %s %s", p.of[v], goSyntax.name(t))
	}
	to := pointerTo(p.of[v])
	switch v.op {
	case opCall:
		g.call(p, v, args)
	case opCopy:
		g.assign(p.of[v], p.element(v.args[0]))
	case opConst:
		g.printf("%sLoad(%s, &%s[%d])", g.field, to, g.constantsName(), len(g.constants))
		g.constants = append(g.constants, v.constant)
	default:
		operands := []string{to}
		for _, arg := range v.args {
			operands = append(operands, pointerTo(p.element(arg)))
		}
		g.primitive(v.op, operands...)
	}
}

func (g *goFile) call(p *places, v *value, args []object) {
	operands := []string{pointerTo(p.of[v])}
	for _, arg := range args {
		if arg.expr == "" {
			arg.expr = p.find(arg)
		}
		p.fill(arg, g.assign)
		operands = append(operands, pointerTo(arg.expr))
	}
	g.printf("%s%s(%s)", g.Prefix, v.callee.name, strings.Join(operands, ", "))
}

// primitive prints one field operation. The field package's own formulas are those operations, and
// rest on its portable arithmetic.
func (g *goFile) primitive(o op, operands ...string) {
	if g.field == "" {
		prime, cast := g.Modulus.primeName(), "as["+g.Modulus.goType("Element")+"]("
		g.printf("if %s {\ninLanes(&%s, op%s, %s, %s, %s)\nreturn\n}", g.isA("Lanes"), prime, o, operands[0], operands[1], operands[len(operands)-1])
		g.printf("%s.%s(%s%s))", prime, strings.ToLower(string(o)), cast, strings.Join(operands, "), "+cast))
		return
	}
	g.printf("field.%s%s(%s)", g.Modulus.Name, o, strings.Join(operands, ", "))
}

func (g *goFile) constantsName() string {
	return strings.ToLower(g.Prefix) + "Constants" + strings.ReplaceAll(path.Base(g.Path), "_", "")
}

func (g *goFile) constantTable() {
	if g.constants == nil {
		return
	}
	g.printf("var %s = [...]%sConstant{", g.constantsName(), g.field)
	for _, c := range g.constants {
		g.printf("%s,", g.Modulus.goConstant(c))
	}
	g.printf("}")
}
