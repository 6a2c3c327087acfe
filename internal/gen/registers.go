package main

import (
	"fmt"
	"slices"

	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/reg"
)

// compile is avo's own sequence with a linear scan for its register allocator, which takes half a
// minute over functions as long as ours. No function may mix named and virtual registers of a kind.
var compile = pass.Concat(
	pass.Verify,
	pass.FunctionPass(allocate),
	pass.FunctionPass(pass.BindRegisters),
	pass.FunctionPass(pruneVectorSelfMoves),
	pass.Func(pass.IncludeTextFlagHeader),
	pass.FunctionPass(pass.RequiredISAExtensions),
)

// A span is the nodes from a virtual register's first mention to its last.
type span struct{ first, last int }

func spansOf(fn *ir.Function) map[reg.ID]span {
	spans, labels := map[reg.ID]span{}, map[operand.Op]int{}
	for at, node := range fn.Nodes {
		switch node := node.(type) {
		case ir.Label:
			labels[operand.LabelRef(node)] = at
		case *ir.Instruction:
			for _, r := range node.Registers() {
				s, seen := spans[r.ID()]
				if !seen {
					s.first = at
				}
				spans[r.ID()] = span{s.first, at}
			}
			if node.IsBranch {
				// What enters a loop stays alive all through it.
				for id, s := range spans {
					if top := labels[node.Operands[0]]; s.first < top && top < s.last {
						spans[id] = span{s.first, at}
					}
				}
			}
		}
	}
	return spans
}

func allocate(fn *ir.Function) error {
	spans, busyUntil := spansOf(fn), map[reg.ID]int{}
	fn.Allocation = reg.NewEmptyAllocation()
	for at, node := range fn.Nodes {
		instruction, ok := node.(*ir.Instruction)
		if !ok {
			continue
		}
		for _, r := range instruction.Registers() {
			if _, done := fn.Allocation[r.ID()]; done || !r.ID().IsVirtual() {
				continue
			}
			// An operand that dies here comes first, which makes a copy of it unnecessary.
			candidates := slices.Concat(instruction.InputRegisters(), registersFor(r))
			i := slices.IndexFunc(candidates, func(c reg.Register) bool {
				id := fn.Allocation.LookupDefault(c.ID())
				return c.Kind() == r.Kind() && id.IsPhysical() && busyUntil[id] <= at
			})
			if i < 0 {
				return fmt.Errorf("%s is out of registers", fn.Name)
			}
			id := fn.Allocation.LookupDefault(candidates[i].ID())
			fn.Allocation[r.ID()], busyUntil[id] = id, spans[r.ID()].last
		}
	}
	return nil
}

func registersFor(r reg.Register) []reg.Register {
	switch {
	case r.Kind() == reg.KindGP:
		return areaPointers
	case r.Size() == vectorSize:
		return vectors
	}
	return vectors[:16]
}

func pruneVectorSelfMoves(fn *ir.Function) error {
	fn.Nodes = slices.DeleteFunc(fn.Nodes, func(node ir.Node) bool {
		i, ok := node.(*ir.Instruction)
		return ok && i.Opcode == "VMOVDQA64" && len(i.Operands) == 2 && i.Operands[0] == i.Operands[1]
	})
	return nil
}
