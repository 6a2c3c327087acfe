package main

import "slices"

// A formula that calls others is Go that calls their assembly. This file lets it be one piece of
// assembly instead, which spares the calls and the zeroing of Go's temporaries, and in lanes lets
// sums share their reductions.

// A backEnd is a kind of assembly.
type backEnd int

const (
	onADX backEnd = iota
	onIFMA
)

type variant struct {
	*formula
	backEnd
}

// variants holds the body of each formula that a back end makes one piece of.
var variants = map[variant]*formula{}

func formulaOf(standIn any) *formula {
	formulas := formulasOf([]any{standIn})
	return formulas[len(formulas)-1]
}

// Flat has a back end spell out all the calls of some formulas.
func Flat(b backEnd, standIns ...any) {
	for _, standIn := range standIns {
		variants[variant{formulaOf(standIn), b}] = formulaOf(standIn)
	}
}

// InLanes gives a formula another body for vector lanes, where reductions cost more than products.
func InLanes[F any](standIn, body F) {
	variants[variant{formulaOf(standIn), onIFMA}] = formulaOf(Define("", "", body))
}

// leaf returns f without calls, or nil if the back end leaves it to Go.
func (f *formula) leaf(b backEnd) *formula {
	if variants[variant{f, b}] == nil {
		if f.isLeaf() {
			return f
		}
		return nil
	}
	flat := &formula{name: f.name, params: f.params, result: f.result, inputs: f.inputs}
	flat.outputs = f.replay(b, slices.Concat(f.inputs...))
	flat.steps = reachable(flat.outputs)
	return flat
}

// replay repeats the steps of f, and of all that it calls, on other inputs.
func (f *formula) replay(b backEnd, inputs []*value) []*value {
	if body := variants[variant{f, b}]; body != nil {
		f = body
	}
	call := func(callee *formula, args []*value) []*value { return callee.replay(b, args) }
	return interpret(f, inputs, call, func(v *value, copyOf func(*value) *value) *value {
		step := *v
		step.args, step.multipleOf = mapped(v.args, copyOf), copyOf(v.multipleOf)
		return newValue(step)
	})
}
