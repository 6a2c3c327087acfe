package main

import (
	"fmt"
	"reflect"
	"slices"
)

// An object is a parameter, a call's argument or result, or a part of one of those.
type object struct {
	expr   string
	typ    reflect.Type
	values []*value
}

func single(v *value) object { return object{typ: feType, values: []*value{v}} }

func (o object) parts() []object {
	return mapped(partsOf(o.typ), func(p part) object { return object{o.expr + p.selector, p.typ, o.values[p.from:p.to]} })
}

// call returns the call whose whole result o is, if there is one.
func (o object) call() *value {
	if o.values[0].op != opResult {
		return nil
	}
	call := o.values[0].args[0]
	for i, v := range o.values {
		if v.op != opResult || v.args[0] != call || v.n != i || call.callee.result != o.typ {
			return nil
		}
	}
	return call
}

// arguments splits the operands of a call by parameter.
func arguments(call *value) []object {
	var args []object
	rest := call.args
	for _, t := range call.callee.params {
		args, rest = append(args, object{typ: t, values: rest[:sizeOf(t)]}), rest[sizeOf(t):]
	}
	return args
}

// places knows which expression holds each value of a formula, for the back ends that print
// source code.
type places struct {
	*formula
	of map[*value]string // for each step that has a place; a call's is that of its whole result
}

// find returns an expression that already holds o's values in o's shape, or "".
func (p *places) find(o object) string {
	first := o.values[0]
	var whole object
	var owner func(v *value) any
	switch first.op {
	case opInput:
		whole = object{paramName(first.param), p.params[first.param], p.inputs[first.param]}
		owner = func(v *value) any { return v.param }
	case opResult:
		call := first.args[0]
		whole = object{p.of[call], call.callee.result, make([]*value, sizeOf(call.callee.result))}
		owner = func(v *value) any { return v.args[0] }
	default:
		if o.typ == feType {
			return p.of[first]
		}
		return ""
	}
	for i, v := range o.values {
		if v.op != first.op || owner(v) != owner(first) || v.n != first.n+i {
			return ""
		}
	}
	return partAt(whole.expr, whole.typ, first.n, o.typ)
}

// partAt selects, within expr of type whole, the part of type want that starts at element from.
func partAt(expr string, whole reflect.Type, from int, want reflect.Type) string {
	if whole == want && from == 0 {
		return expr
	}
	for _, p := range partsOf(whole) {
		if p.from <= from && from < p.to {
			return partAt(expr+p.selector, p.typ, from-p.from, want)
		}
	}
	return ""
}

// element returns the expression that holds v.
func (p *places) element(v *value) string { return p.find(single(v)) }

// claim has the steps that yield o write straight into it, where they have no place yet and
// allowed agrees. The offset is that of o within the object first claimed.
func (p *places) claim(o object, offset int, allowed func(step *value, from, to int) bool) {
	step := o.call()
	if step == nil && o.typ == feType && !slices.Contains([]op{opInput, opResult}, o.values[0].op) {
		step = o.values[0]
	}
	if step != nil {
		if p.of[step] == "" && allowed(step, offset, offset+len(o.values)) {
			p.of[step] = o.expr
		}
		return
	}
	for _, part := range o.parts() {
		p.claim(part, offset, allowed)
		offset += len(part.values)
	}
}

// fill calls assign for each part of o that is not in place yet.
func (p *places) fill(o object, assign func(to, from string)) {
	switch from := p.find(o); from {
	case o.expr:
	case "":
		for _, part := range o.parts() {
			p.fill(part, assign)
		}
	default:
		assign(o.expr, from)
	}
}

// temporary names a variable for step.
func (p *places) temporary(step *value) string {
	return fmt.Sprint("t", slices.Index(p.steps, step))
}
