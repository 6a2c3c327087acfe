package main

import (
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The Montgomery products of rsa.go in words of 64 bits, for processors with ADX and no IFMA. They
// share a product t in the same way, of which only the lower half need be zero.

// blockWords divides the length of every number.
const blockWords = 8

// A sweep multiplies eight words at x by one word after another, and adds that to the words at t.
// Its carry is eight words long, and with the pointers takes nearly every register.
type sweep struct {
	*assembly
	carry       [blockWords]reg.Register
	x, t, by    operand.Mem
	low, column reg.Register
	// These are on the stack. The block is the bytes of the earlier sweeps' words.
	zero, end, block operand.Mem
}

func (a *assembly) newSweep() *sweep {
	s := &sweep{
		assembly: a, carry: [...]reg.Register{reg.R8, reg.R9, reg.R10, reg.R11, reg.R12, reg.R13, reg.R14, reg.R15},
		x: operand.Mem{Base: reg.RSI}, t: operand.Mem{Base: reg.RDI}, by: operand.Mem{Base: reg.RCX}, low: reg.RAX, column: reg.RBX,
		zero: a.avo.AllocLocal(8), end: a.avo.AllocLocal(8), block: a.avo.AllocLocal(8),
	}
	a.avo.MOVQ(operand.U32(0), s.zero)
	a.avo.MOVQ(operand.U32(0), s.block)
	return s
}

// point sets a pointer to a parameter, so many times the block further on.
func (s *sweep) point(pointer operand.Mem, name string, blocks int) {
	s.avo.Load(s.avo.Param(name), pointer.Base)
	for range blocks {
		s.avo.ADDQ(s.block, pointer.Base)
	}
}

// eachBlock repeats body, whose rows take the words of the parameter by.
func (s *sweep) eachBlock(by string, body func()) {
	s.point(s.by, by, 0)
	s.avo.Load(s.avo.Param("words"), s.low)
	s.avo.LEAQ(s.by.Idx(s.low, 8), s.low)
	s.avo.MOVQ(s.low, s.end)
	s.avo.Label("block")
	for _, r := range s.carry {
		s.avo.XORQ(r, r)
	}
	body()
	s.avo.ADDQ(operand.U8(8*blockWords), s.block)
	s.avo.Load(s.avo.Param("words"), s.low)
	s.avo.SHLQ(operand.U8(3), s.low)
	s.avo.CMPQ(s.block, s.low)
	s.avo.JB(operand.LabelRef("block"))
}

// row adds the first count words of x, times RDX, at word i of t.
func (s *sweep) row(i, count int) {
	s.avo.XORQ(s.low, s.low)
	s.avo.MOVQ(s.carry[0], s.column)
	s.avo.ADOXQ(s.t.Offset(8*i), s.column)
	below := s.column
	for j, r := range s.carry[:count] {
		s.avo.MULXQ(s.x.Offset(8*j), s.low, r)
		s.avo.ADCXQ(s.low, below)
		if below = r; j+1 < count {
			s.avo.ADOXQ(s.carry[j+1], r)
		}
	}
	s.avo.MOVQ(s.column, s.t.Offset(8*i))
	s.avo.ADOXQ(s.zero, below)
	s.avo.ADCXQ(s.zero, below)
}

// rest adds a row for each word after the block that by points at.
func (s *sweep) rest() {
	s.avo.JMP(operand.LabelRef("next"))
	s.avo.Label("rows")
	s.wholeRows()
	s.avo.Label("next")
	s.avo.ADDQ(operand.U8(8*blockWords), s.t.Base)
	s.avo.ADDQ(operand.U8(8*blockWords), s.by.Base)
	s.avo.CMPQ(s.by.Base, s.end)
	s.avo.JB(operand.LabelRef("rows"))
}

func (s *sweep) wholeRows() {
	for i := range blockWords {
		s.avo.MOVQ(s.by.Offset(8*i), reg.RDX)
		s.row(i, blockWords)
	}
}

func (s *sweep) storeCarry() {
	for j, r := range s.carry {
		s.avo.MOVQ(r, s.t.Offset(8*j))
	}
}

// eachWord repeats body for all words, with both carry flags clear at first and left to it. After
// eight words it moves each pointer on by its own bytes.
func (s *sweep) eachWord(label string, body func(i int), pointers ...operand.Mem) {
	s.avo.Load(s.avo.Param("words"), reg.RCX)
	s.avo.XORQ(s.low, s.low)
	s.avo.Label(label)
	for i := range blockWords {
		body(i)
	}
	for _, p := range pointers {
		s.avo.LEAQ(p, p.Base)
	}
	s.avo.LEAQ(operand.Mem{Base: reg.RCX, Disp: -blockWords}, reg.RCX)
	// No other branch on a count leaves the flags alone, and avo has this one only without labels.
	s.avo.Instruction(&ir.Instruction{Opcode: "JCXZQ", Operands: []operand.Op{operand.LabelRef(label + "_end")}, IsBranch: true, IsConditional: true})
	s.avo.JMP(operand.LabelRef(label))
	s.avo.Label(label + "_end")
}

func emitMulWords(a *assembly) {
	a.begin("mulWords", "t, x, y *uint64, words int")
	s := a.newSweep()
	s.eachBlock("y", func() {
		s.point(s.x, "x", 1)
		s.point(s.t, "t", 1)
		s.point(s.by, "y", 0)
		s.wholeRows()
		s.rest()
		s.storeCarry()
	})
	a.avo.RET()
}

func emitSqrWords(a *assembly) {
	a.begin("sqrWords", "t, x *uint64, words int")
	s := a.newSweep()
	s.eachBlock("x", func() {
		s.point(s.x, "x", 1)
		s.point(s.t, "t", 2)
		s.point(s.by, "x", 1)
		for i := 1; i < blockWords; i++ {
			s.avo.MOVQ(s.by.Offset(8*i), reg.RDX)
			s.row(i, i)
		}
		s.rest()
		s.storeCarry()
	})
	s.point(s.x, "x", 0)
	s.point(s.t, "t", 0)
	s.eachWord("diagonal", func(i int) {
		s.avo.MOVQ(s.x.Offset(8*i), reg.RDX)
		s.avo.MULXQ(reg.RDX, s.carry[0], s.carry[1])
		for half, square := range s.carry[:2] {
			s.avo.MOVQ(s.t.Offset(16*i+8*half), s.column)
			s.avo.ADCXQ(s.column, s.column)
			s.avo.ADOXQ(square, s.column)
			s.avo.MOVQ(s.column, s.t.Offset(16*i+8*half))
		}
	}, s.x.Offset(8*blockWords), s.t.Offset(16*blockWords))
	a.avo.RET()
}

func emitReduceWords(a *assembly) {
	a.begin("reduceWords", "z, t, m *uint64, negInverse uint64, words int")
	s, top := a.newSweep(), a.avo.AllocLocal(8)
	a.avo.MOVQ(operand.U32(0), top)
	s.eachBlock("m", func() {
		s.point(s.x, "m", 0)
		s.point(s.t, "t", 1)
		s.point(s.by, "z", 0)
		for i := range blockWords {
			s.avo.MOVQ(s.t.Offset(8*i), s.low)
			s.avo.ADDQ(s.carry[0], s.low)
			s.avo.Load(s.avo.Param("negInverse"), reg.RDX)
			s.avo.IMULQ(s.low, reg.RDX)
			s.avo.MOVQ(reg.RDX, s.by.Offset(8*i))
			s.row(i, blockWords)
		}
		s.avo.XCHGQ(s.x.Base, s.by.Base)
		s.rest()
		s.avo.MOVQ(top, s.low)
		s.avo.NEGQ(s.low)
		for j, r := range s.carry {
			s.avo.ADCQ(s.t.Offset(8*j), r)
		}
		s.storeCarry()
		s.avo.SBBQ(s.low, s.low)
		s.avo.MOVQ(s.low, top)
	})
	// The result is the upper half of t, less m unless that borrows more than the top has.
	z, low, keep := operand.Mem{Base: s.carry[0]}, operand.Mem{Base: s.carry[1]}, s.carry[2]
	s.point(z, "z", 0)
	s.point(s.x, "m", 0)
	s.point(s.t, "t", 1)
	s.eachWord("subtract", func(i int) {
		s.avo.MOVQ(s.t.Offset(8*i), s.column)
		s.avo.SBBQ(s.x.Offset(8*i), s.column)
		s.avo.MOVQ(s.column, z.Offset(8*i))
	}, z.Offset(8*blockWords), s.x.Offset(8*blockWords), s.t.Offset(8*blockWords))
	s.avo.SBBQ(keep, keep)
	s.avo.XORQ(top, keep)
	s.point(z, "z", 0)
	s.point(low, "t", 0)
	s.point(s.t, "t", 1)
	s.eachWord("choose", func(i int) {
		s.avo.MOVQ(z.Offset(8*i), s.column)
		s.avo.TESTQ(keep, keep)
		s.avo.CMOVQNE(s.t.Offset(8*i), s.column)
		s.avo.MOVQ(s.column, z.Offset(8*i))
		s.avo.MOVQ(s.low, low.Offset(8*i))
	}, z.Offset(8*blockWords), low.Offset(8*blockWords), s.t.Offset(8*blockWords))
	a.avo.RET()
}
