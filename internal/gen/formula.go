package main

import (
	"cmp"
	"math/big"
	"reflect"
	"slices"
)

// A formula is a traced function.
type formula struct {
	name, doc string
	body      reflect.Value
	params    []reflect.Type
	result    reflect.Type
	inputs    [][]*value // for each parameter
	outputs   []*value
	steps     []*value // all that the outputs need, in the order in which it was written
	each      bool     // whether Go gets it on slices too
	hot       bool     // whether a compact unit has it in IFMA assembly too
	avx2      bool     // whether that back end makes one piece of it
}

// Define makes body a function of the generated code, and returns a stand-in of the same type.
// Using the stand-in within another formula emits a call, whereas using body itself inlines it.
// The parameters are named a, b, c and so on; doc continues a sentence that starts with name.
func Define[F any](name, doc string, body F) F {
	f := trace(name, doc, reflect.ValueOf(body))
	return reflect.MakeFunc(reflect.TypeOf(body), func(args []reflect.Value) []reflect.Value {
		call := newValue(value{op: opCall, callee: f, args: valuesOf(args...)})
		return []reflect.Value{assemble(f.result, func(i int) *value {
			return newValue(value{op: opResult, args: []*value{call}, n: i})
		})}
	}).Interface().(F)
}

func paramName(i int) string { return string(rune('a' + i)) }

func trace(name, doc string, body reflect.Value) *formula {
	f := &formula{name: name, doc: doc, body: body, params: slices.Collect(body.Type().Ins()), result: body.Type().Out(0)}
	var args []reflect.Value
	for param, t := range f.params {
		arg := assemble(t, func(i int) *value { return newValue(value{op: opInput, param: param, n: i}) })
		args, f.inputs = append(args, arg), append(f.inputs, valuesOf(arg))
	}
	f.outputs = valuesOf(body.Call(args)[0])
	for i, v := range f.outputs {
		if v.op == opInput {
			f.outputs[i] = apply(opCopy, v).v
		}
	}
	f.steps = reachable(f.outputs)
	return f
}

// valuesOf flattens args, and spells out their zeros.
func valuesOf(args ...reflect.Value) []*value {
	var values []*value
	for _, arg := range args {
		pointer := reflect.New(arg.Type())
		pointer.Elem().Set(arg)
		for _, element := range elementsOf(pointer) {
			if element.v == nil {
				element.v = newValue(value{op: opConst, constant: new(big.Int)})
			}
			values = append(values, element.v)
		}
	}
	return values
}

func reachable(outputs []*value) []*value {
	var steps []*value
	seen := map[*value]bool{}
	var visit func(v *value)
	visit = func(v *value) {
		if seen[v] || v.op == opInput {
			return
		}
		seen[v] = true
		steps = append(steps, v)
		for _, arg := range v.args {
			visit(arg)
		}
	}
	for _, v := range outputs {
		visit(v)
	}
	slices.SortFunc(steps, func(a, b *value) int { return cmp.Compare(a.id, b.id) })
	return steps
}

// formulasOf returns the formulas behind stand-ins and all that they call, callees first.
func formulasOf(standIns []any) []*formula {
	var formulas []*formula
	var visit func(steps []*value)
	visit = func(steps []*value) {
		for _, v := range steps {
			if v.op == opCall && !slices.Contains(formulas, v.callee) {
				visit(v.callee.steps)
				formulas = append(formulas, v.callee)
			}
		}
	}
	for _, standIn := range standIns {
		visit(trace("", "", reflect.ValueOf(standIn)).steps)
	}
	return formulas
}

// interpret follows the steps of f on inputs of another type. Step gets all but the calls, and can
// look the earlier values up.
func interpret[T any](f *formula, inputs []T, call func(*formula, []T) []T, step func(*value, func(*value) T) T) []T {
	known, results := map[*value]T{}, map[*value][]T{}
	lookUp := func(v *value) T { return known[v] }
	for i, v := range slices.Concat(f.inputs...) {
		known[v] = inputs[i]
	}
	for _, v := range f.steps {
		switch v.op {
		case opCall:
			results[v] = call(v.callee, mapped(v.args, lookUp))
		case opResult:
			known[v] = results[v.args[0]][v.n]
		default:
			known[v] = step(v, lookUp)
		}
	}
	return mapped(f.outputs, lookUp)
}

// isLeaf reports whether f has no calls. Leaves become assembly.
func (f *formula) isLeaf() bool {
	return !slices.ContainsFunc(f.steps, func(v *value) bool { return v.op == opCall })
}

// eachStruct visits the structs that f takes and returns.
func (f *formula) eachStruct(visit func(reflect.Type)) {
	for _, t := range append(slices.Clone(f.params), f.result) {
		eachStruct(t, visit)
	}
}

// clobbers reports whether writing element i of the output could change one of reads. The output
// may be the same memory as a parameter, or a part of one, or the other way round.
func (f *formula) clobbers(i int, reads []*value) bool {
	return slices.ContainsFunc(reads, func(v *value) bool {
		if v.op != opInput {
			return false
		}
		t := f.params[v.param]
		if t == f.result {
			return v.n == i
		}
		return contains(t, f.result) || contains(f.result, t)
	})
}

// readsAfter returns the operands of the steps that follow v.
func (f *formula) readsAfter(v *value) []*value {
	later := f.steps[slices.Index(f.steps, v)+1:]
	return slices.Concat(mapped(later, func(step *value) []*value { return step.args })...)
}
