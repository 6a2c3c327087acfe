package main

import "math/big"

// An op is a kind of step. The arithmetic ones have the name of their function in Go and CUDA.
type op string

const (
	opAdd op = "Add"
	opSub op = "Sub"
	opNeg op = "Neg"
	opDbl op = "Dbl"
	opMul op = "Mul"
	opSqr op = "Sqr"

	opHalve op = "Halve" // only in CUDA

	opCopy   op = "Copy"   // an input on its way to the output
	opConst  op = "Const"  // constant
	opInput  op = "Input"  // element n of parameter param
	opCall   op = "Call"   // callee on all the elements of its parameters
	opResult op = "Result" // element n of what args[0], a call, returned
)

// A value is one step of a formula, and the field element that it yields.
type value struct {
	id       int
	op       op
	args     []*value
	n, param int
	constant *big.Int
	callee   *formula
	// If multipleOf is set, this value is n times it. A back end with spare bits can use that
	// instead of the doublings and additions in args.
	multipleOf *value
}

var lastID int

func newValue(v value) *value {
	lastID++
	v.id = lastID
	return &v
}

// A Ring is what the point formulas need: Fe, or an extension field built on it.
type Ring[T any] interface {
	Add(T) T
	Sub(T) T
	Mul(T) T
	Sqr() T
	Neg() T
	Dbl() T
}

// An Fe stands for an element of a prime field. Its zero value is 0 and costs nothing, so a dense
// formula given sparse operands becomes the sparse formula.
type Fe struct{ v *value }

func apply(o op, args ...*value) Fe { return Fe{newValue(value{op: o, args: args})} }

// Const returns the element x, which each back end brings into its own Montgomery form.
func Const(x *big.Int) Fe {
	if x.Sign() == 0 {
		return Fe{}
	}
	return Fe{newValue(value{op: opConst, constant: x})}
}

// Add returns a + b.
func (a Fe) Add(b Fe) Fe {
	switch {
	case a.v == nil:
		return b
	case b.v == nil:
		return a
	case a == b:
		return a.Dbl()
	}
	return apply(opAdd, a.v, b.v)
}

// Sub returns a - b.
func (a Fe) Sub(b Fe) Fe {
	if a.v == nil || b.v == nil {
		return a.Add(b.Neg())
	}
	return apply(opSub, a.v, b.v)
}

// Mul returns a·b.
func (a Fe) Mul(b Fe) Fe {
	switch {
	case a.v == nil || b.v == nil:
		return Fe{}
	case a == b:
		return a.Sqr()
	}
	return apply(opMul, a.v, b.v)
}

// Neg returns -a.
func (a Fe) Neg() Fe { return a.unary(opNeg) }

// Dbl returns 2a.
func (a Fe) Dbl() Fe { return a.unary(opDbl) }

// Sqr returns a².
func (a Fe) Sqr() Fe { return a.unary(opSqr) }

// Halve returns a/2.
func (a Fe) Halve() Fe { return a.unary(opHalve) }

func (a Fe) unary(o op) Fe {
	if a.v == nil {
		return a
	}
	return apply(o, a.v)
}

// Times returns k·a for a small k.
func (a Fe) Times(k int) Fe {
	switch {
	case a.v == nil || k == 1:
		return a
	case k == 0:
		return Fe{}
	case k < 0:
		return a.Times(-k).Neg()
	}
	product := a.Times(k / 2).Dbl().Add(a.Times(k % 2))
	product.v.multipleOf, product.v.n = a.v, k
	return product
}
