package main

import (
	"cmp"
	"math/big"
	"math/bits"
	"slices"
)

// Vector lanes have spare bits, so the IFMA back end need not reduce after each operation. This
// file regroups a formula into few large sums, each of which is reduced once.

// A term is factor·a·b, or factor·a if b is nil.
type term struct {
	factor int
	a, b   *value
}

// A sum is a value that gets a place in memory.
type sum struct {
	result   *value
	terms    []term
	constant *big.Int
}

func (s *sum) reads() []*value {
	var reads []*value
	for _, t := range s.terms {
		reads = append(reads, t.a)
		if t.b != nil {
			reads = append(reads, t.b)
		}
	}
	return reads
}

func (s *sum) hasProduct() bool {
	return slices.ContainsFunc(s.terms, func(t term) bool { return t.b != nil })
}

func abs(x int) int { return max(x, -x) }

func isPowerOfTwo(x int) bool { return bits.OnesCount(uint(abs(x))) == 1 }

// linearTerms returns v as a combination of its operands, or nil if it is not one.
func linearTerms(v *value) []term {
	switch {
	case v.multipleOf != nil:
		return []term{{v.n, v.multipleOf, nil}}
	case v.op == opAdd:
		return []term{{1, v.args[0], nil}, {1, v.args[1], nil}}
	case v.op == opSub:
		return []term{{1, v.args[0], nil}, {-1, v.args[1], nil}}
	}
	if factor, unary := map[op]int{opCopy: 1, opNeg: -1, opDbl: 2}[v.op]; unary {
		return []term{{factor, v.args[0], nil}}
	}
	return nil
}

// sumsOf regroups f. A value gets its own sum if it is an output or a factor of a product, or is
// used twice; the others dissolve into their one user. With productsApart, no product does.
func sumsOf(f *formula, productsApart bool) []*sum {
	const kept = 2
	uses := map[*value]int{}
	for _, v := range f.outputs {
		uses[v] = kept
	}
	for _, v := range slices.Backward(f.steps) {
		if uses[v] == 0 {
			continue
		}
		terms := linearTerms(v)
		for _, t := range terms {
			uses[t.a]++
			if !isPowerOfTwo(t.factor) {
				// Products are scaled by shifts alone.
				uses[t.a] += kept
			}
		}
		if terms == nil {
			for _, factor := range v.args {
				uses[factor] += kept
			}
			if productsApart {
				uses[v] += kept
			}
		}
	}
	var sums []*sum
	for _, v := range f.steps {
		if uses[v] >= kept {
			s := &sum{result: v, constant: new(big.Int)}
			s.absorb(1, v, func(v *value) bool { return v.op == opInput || uses[v] >= kept })
			sums = append(sums, s)
		}
	}
	return sums
}

// absorb adds factor·v to s, spelling v out down to the values that are in memory.
func (s *sum) absorb(factor int, v *value, inMemory func(*value) bool) {
	switch {
	case v != s.result && inMemory(v):
		if i := slices.IndexFunc(s.terms, func(t term) bool { return t.a == v && t.b == nil }); i >= 0 {
			s.terms[i].factor += factor
		} else {
			s.terms = append(s.terms, term{factor, v, nil})
		}
	case v.op == opConst:
		s.constant.Add(s.constant, new(big.Int).Mul(v.constant, big.NewInt(int64(factor))))
	case v.op == opMul || v.op == opSqr:
		s.terms = append(s.terms, term{factor, v.args[0], v.args[len(v.args)-1]})
	default:
		for _, t := range linearTerms(v) {
			s.absorb(factor*t.factor, t.a, inMemory)
		}
	}
}

// cost estimates a sum's latency, in no particular unit.
func (s *sum) cost() int {
	if s.hasProduct() {
		return 3
	}
	return 1
}

// schedule orders sums in groups of at most width that do not depend on each other, those with the
// longest way to go first. One product takes twice as long as the multipliers need for it, so the
// sums of a group are interleaved.
func schedule(sums []*sum, width int) [][]*sum {
	ahead := map[*value]int{}
	for _, s := range slices.Backward(sums) {
		ahead[s.result] += s.cost()
		for _, v := range s.reads() {
			ahead[v] = max(ahead[v], ahead[s.result])
		}
	}
	waiting := slices.Clone(sums)
	slices.SortStableFunc(waiting, func(a, b *sum) int { return cmp.Compare(ahead[b.result], ahead[a.result]) })
	var groups [][]*sum
	for len(waiting) > 0 {
		var group []*sum
		for _, s := range waiting {
			blocked := slices.ContainsFunc(waiting, func(other *sum) bool { return slices.Contains(s.reads(), other.result) })
			if !blocked && len(group) < width && (group == nil || s.cost() == group[0].cost()) {
				group = append(group, s)
			}
		}
		waiting = slices.DeleteFunc(waiting, func(s *sum) bool { return slices.Contains(group, s) })
		groups = append(groups, group)
	}
	return groups
}
