package main

import (
	"cmp"
	"maps"
	"math/big"
	"slices"
)

// For threads that work side by side, a formula is multiplied out into sums of products, a few
// rounds deep. That undoes Karatsuba's savings, but the sums of a round are alike and independent.

// An atom is what a sum may read: an input, a constant, or a sum of an earlier round. The zero atom
// is the second factor of a term that has only one.
type atom struct {
	kind atomKind
	// group is an input's parameter, or the round of a sum.
	group, n int
}

type atomKind int

const (
	atomInput atomKind = iota + 1
	atomConstant
	atomSum
)

func (a atom) compare(b atom) int {
	return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.group, b.group), cmp.Compare(a.n, b.n))
}

type monomial struct{ a, b atom }

// A polynomial gives the coefficient of each monomial.
type polynomial map[monomial]int

func (p polynomial) add(m monomial, coefficient int) {
	if p[m] += coefficient; p[m] == 0 {
		delete(p, m)
	}
}

// terms returns the monomials with one factor, or those with two.
func (p polynomial) terms(products bool) []monomial {
	all := slices.SortedFunc(maps.Keys(p), func(x, y monomial) int { return cmp.Or(x.a.compare(y.a), x.b.compare(y.b)) })
	return slices.DeleteFunc(all, func(m monomial) bool { return (m.b != atom{}) != products })
}

// An expansion is a value as a polynomial. If it is a sum of other values, parts has them.
type expansion struct {
	polynomial
	parts []summand
}

type summand struct {
	*expansion
	times int
}

func sumOf(parts ...summand) *expansion {
	sum := &expansion{polynomial{}, parts}
	for _, part := range parts {
		for m, coefficient := range part.polynomial {
			sum.add(m, coefficient*part.times)
		}
	}
	return sum
}

func expansionOf(a atom) *expansion { return &expansion{polynomial: polynomial{{a: a}: 1}} }

// An expander gathers the rounds of one formula, and the constants of all.
type expander struct {
	rounds    [][]polynomial
	constants []*big.Int
}

// expand returns the rounds of f. The last has its outputs, which may so take the place of its inputs.
func (e *expander) expand(f *formula) [][]polynomial {
	var inputs []*expansion
	for param, elements := range f.inputs {
		for n := range elements {
			inputs = append(inputs, expansionOf(atom{atomInput, param, n}))
		}
	}
	e.rounds = nil
	outputs := mapped(e.call(f, inputs), func(x *expansion) polynomial { return cmp.Or(e.linear(x), x).polynomial })
	return append(e.rounds, outputs)
}

func (e *expander) call(f *formula, inputs []*expansion) []*expansion {
	return interpret(f, inputs, e.call, e.step)
}

func (e *expander) step(v *value, known func(*value) *expansion) *expansion {
	switch v.op {
	case opConst:
		return e.constant(v.constant)
	case opMul, opSqr:
		return e.product(known(v.args[0]), known(v.args[len(v.args)-1]))
	}
	return sumOf(mapped(linearTerms(v), func(t term) summand { return summand{known(t.a), t.factor} })...)
}

func (e *expander) constant(x *big.Int) *expansion {
	if x.Sign() == 0 {
		return sumOf()
	}
	n := slices.IndexFunc(e.constants, func(other *big.Int) bool { return other.Cmp(x) == 0 })
	if n < 0 {
		n, e.constants = len(e.constants), append(e.constants, x)
	}
	return expansionOf(atom{atomConstant, 0, n})
}

func (e *expander) product(x, y *expansion) *expansion {
	x, y = e.factor(x), e.factor(y)
	product := sumOf()
	for m, first := range x.polynomial {
		for n, second := range y.polynomial {
			product.add(monomial{slices.MinFunc([]atom{m.a, n.a}, atom.compare), slices.MaxFunc([]atom{m.a, n.a}, atom.compare)}, first*second)
		}
	}
	return product
}

// factor returns x without products. If it must, it has a round compute x.
func (e *expander) factor(x *expansion) *expansion {
	if linear := e.linear(x); linear != nil {
		return linear
	}
	round := 0
	for m := range x.polynomial {
		for _, a := range []atom{m.a, m.b} {
			if a.kind == atomSum {
				round = max(round, a.group+1)
			}
		}
	}
	if round == len(e.rounds) {
		e.rounds = append(e.rounds, nil)
	}
	e.rounds[round] = append(e.rounds[round], x.polynomial)
	return e.linear(x)
}

// linear returns x as a sum of the atoms that there are, or nil.
func (e *expander) linear(x *expansion) *expansion {
	if len(x.terms(true)) == 0 {
		return x
	}
	for round, sums := range e.rounds {
		if n := slices.IndexFunc(sums, func(p polynomial) bool { return maps.Equal(p, x.polynomial) }); n >= 0 {
			return expansionOf(atom{atomSum, round, n})
		}
	}
	parts := slices.Clone(x.parts)
	for i := range parts {
		if parts[i].expansion = e.linear(parts[i].expansion); parts[i].expansion == nil {
			return nil
		}
	}
	if len(parts) == 0 {
		return nil
	}
	return sumOf(parts...)
}
