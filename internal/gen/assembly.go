package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/printer"
	"github.com/mmcloughlin/avo/reg"
)

// An assembly is one file of amd64 assembly, with its Go declarations and the stand-ins that let
// other architectures build.
type assembly struct {
	// Embedded, its thousands of methods would be compiled again for each type that embeds this one.
	avo                *build.Context
	path               string
	declared, standIns strings.Builder
	pool               []uint64
}

func newAssembly(path string) *assembly {
	return &assembly{avo: build.NewContext(), path: path}
}

// begin starts a function. None of them keeps a pointer.
func (a *assembly) begin(name, params string) {
	a.avo.Function(name)
	a.avo.SignatureExpr("func(" + strings.ReplaceAll(params, "unsafe.Pointer", "*byte") + ")")
	fmt.Fprintf(&a.declared, "//go:noescape\nfunc %s(%s)\n\n", name, params)
	fmt.Fprintf(&a.standIns, "func %s(%s) { panic(\"amd64 only\") }\n\n", name, params)
}

// beginFormula starts a function that takes a pointer to f's result and to each parameter.
func (a *assembly) beginFormula(name string, f *formula) {
	names := []string{"out"}
	for i := range f.params {
		// The assembler reads a lone g as a register.
		names = append(names, "in"+strings.ToUpper(paramName(i)))
	}
	a.begin(name, strings.Join(names, ", ")+" unsafe.Pointer")
}

// end returns from a function that has used vector registers.
func (a *assembly) end() {
	a.avo.VZEROUPPER()
	a.avo.RET()
}

// argument loads a parameter into a new register.
func (a *assembly) argument(name string) reg.GPVirtual {
	r := a.avo.GP64()
	a.avo.Load(a.avo.Param(name), r)
	return r
}

// alignedFrame reserves size bytes of stack on a cache line's boundary, and points base at them.
func (a *assembly) alignedFrame(size int, base reg.Register) operand.Mem {
	a.avo.LEAQ(a.avo.AllocLocal(size+64).Offset(63), base)
	a.avo.ANDQ(operand.I8(-64), base)
	return operand.Mem{Base: base}
}

// constant returns read-only memory that holds words.
func (a *assembly) constant(words ...uint64) operand.Mem {
	at := 0
	for at+len(words) <= len(a.pool) && !slices.Equal(a.pool[at:at+len(words)], words) {
		at++
	}
	if at+len(words) > len(a.pool) {
		at, a.pool = len(a.pool), append(a.pool, words...)
	}
	return operand.NewDataAddr(operand.NewStaticSymbol("constants"), 8*at)
}

func (a *assembly) write() {
	if a.declared.Len() == 0 {
		return
	}
	if a.pool != nil {
		a.avo.StaticGlobal("constants")
		a.avo.DataAttributes(attr.RODATA | attr.NOPTR)
		for _, word := range a.pool {
			a.avo.AppendDatum(operand.U64(word))
		}
	}
	file, err := a.avo.Result()
	check(err)
	check(compile.Execute(file))
	text, err := printer.NewGoAsm(printer.Config{Name: "internal/gen"}).Print(file)
	check(err)
	writeFile(a.path+"_amd64.s", string(text))
	writeGo(a.path+"_amd64.go", a.declared.String())
	writeGo(a.path+"_other.go", a.standIns.String(), "//go:build !amd64\n\n")
}

// A moment is a group of steps that read all their operands before any writes its result.
type moment struct{ reads, writes []*value }

// A frame says where each value of a leaf formula lives: in the output if it may go there at once,
// and otherwise in a slot on the stack, which is reused after the value's last use.
type frame struct {
	output, slot map[*value]int
	slots        int
}

func newFrame(f *formula, moments []moment) *frame {
	fr := &frame{output: map[*value]int{}, slot: map[*value]int{}}
	var holders []*value
	for now, m := range moments {
		later := slices.Concat(mapped(moments[now+1:], func(next moment) []*value { return next.reads })...)
		live := slices.Concat(later, f.outputs, m.writes)
		for _, v := range m.writes {
			if i := slices.Index(f.outputs, v); i >= 0 && !f.clobbers(i, later) {
				fr.output[v] = i
				continue
			}
			free := slices.IndexFunc(holders, func(held *value) bool { return !slices.Contains(live, held) })
			if free < 0 {
				free, holders = len(holders), append(holders, nil)
			}
			holders[free], fr.slot[v] = v, free
		}
	}
	fr.slots = len(holders)
	return fr
}

// stack is the area of a value that lives in a slot. The output is area 0, and parameter i is i+1.
const stack = -1

// locate returns the area that holds v, and v's index within it.
func (fr *frame) locate(v *value) (area, index int) {
	if v.op == opInput {
		return v.param + 1, v.n
	}
	if i, direct := fr.output[v]; direct {
		return 0, i
	}
	return stack, fr.slot[v]
}

// eachLeftOver visits the outputs that still have to be copied into place.
func (fr *frame) eachLeftOver(f *formula, visit func(i int, v *value)) {
	for i, v := range f.outputs {
		if area, index := fr.locate(v); area != 0 || index != i {
			visit(i, v)
		}
	}
}
