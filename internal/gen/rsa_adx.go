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
		zero: a.AllocLocal(8), end: a.AllocLocal(8), block: a.AllocLocal(8),
	}
	a.MOVQ(operand.U32(0), s.zero)
	a.MOVQ(operand.U32(0), s.block)
	return s
}

// point sets a pointer to a parameter, so many times the block further on.
func (s *sweep) point(pointer operand.Mem, name string, blocks int) {
	s.Load(s.Param(name), pointer.Base)
	for range blocks {
		s.ADDQ(s.block, pointer.Base)
	}
}

// eachBlock repeats body, whose rows take the words of the parameter by.
func (s *sweep) eachBlock(by string, body func()) {
	s.point(s.by, by, 0)
	s.Load(s.Param("words"), s.low)
	s.LEAQ(s.by.Idx(s.low, 8), s.low)
	s.MOVQ(s.low, s.end)
	s.Label("block")
	for _, r := range s.carry {
		s.XORQ(r, r)
	}
	body()
	s.ADDQ(operand.U8(8*blockWords), s.block)
	s.Load(s.Param("words"), s.low)
	s.SHLQ(operand.U8(3), s.low)
	s.CMPQ(s.block, s.low)
	s.JB(operand.LabelRef("block"))
}

// row adds the first count words of x, times RDX, at word i of t.
func (s *sweep) row(i, count int) {
	s.XORQ(s.low, s.low)
	s.MOVQ(s.carry[0], s.column)
	s.ADOXQ(s.t.Offset(8*i), s.column)
	below := s.column
	for j, r := range s.carry[:count] {
		s.MULXQ(s.x.Offset(8*j), s.low, r)
		s.ADCXQ(s.low, below)
		if below = r; j+1 < count {
			s.ADOXQ(s.carry[j+1], r)
		}
	}
	s.MOVQ(s.column, s.t.Offset(8*i))
	s.ADOXQ(s.zero, below)
	s.ADCXQ(s.zero, below)
}

// rest adds a row for each word after the block that by points at.
func (s *sweep) rest() {
	s.JMP(operand.LabelRef("next"))
	s.Label("rows")
	s.wholeRows()
	s.Label("next")
	s.ADDQ(operand.U8(8*blockWords), s.t.Base)
	s.ADDQ(operand.U8(8*blockWords), s.by.Base)
	s.CMPQ(s.by.Base, s.end)
	s.JB(operand.LabelRef("rows"))
}

func (s *sweep) wholeRows() {
	for i := range blockWords {
		s.MOVQ(s.by.Offset(8*i), reg.RDX)
		s.row(i, blockWords)
	}
}

func (s *sweep) storeCarry() {
	for j, r := range s.carry {
		s.MOVQ(r, s.t.Offset(8*j))
	}
}

// eachWord repeats body for all words, with both carry flags clear at first and left to it. After
// eight words it moves each pointer on by its own bytes.
func (s *sweep) eachWord(label string, body func(i int), pointers ...operand.Mem) {
	s.Load(s.Param("words"), reg.RCX)
	s.XORQ(s.low, s.low)
	s.Label(label)
	for i := range blockWords {
		body(i)
	}
	for _, p := range pointers {
		s.LEAQ(p, p.Base)
	}
	s.LEAQ(operand.Mem{Base: reg.RCX, Disp: -blockWords}, reg.RCX)
	// No other branch on a count leaves the flags alone, and avo has this one only without labels.
	s.Instruction(&ir.Instruction{Opcode: "JCXZQ", Operands: []operand.Op{operand.LabelRef(label + "_end")}, IsBranch: true, IsConditional: true})
	s.JMP(operand.LabelRef(label))
	s.Label(label + "_end")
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
	a.RET()
}

func emitSqrWords(a *assembly) {
	a.begin("sqrWords", "t, x *uint64, words int")
	s := a.newSweep()
	s.eachBlock("x", func() {
		s.point(s.x, "x", 1)
		s.point(s.t, "t", 2)
		s.point(s.by, "x", 1)
		for i := 1; i < blockWords; i++ {
			s.MOVQ(s.by.Offset(8*i), reg.RDX)
			s.row(i, i)
		}
		s.rest()
		s.storeCarry()
	})
	s.point(s.x, "x", 0)
	s.point(s.t, "t", 0)
	s.eachWord("diagonal", func(i int) {
		s.MOVQ(s.x.Offset(8*i), reg.RDX)
		s.MULXQ(reg.RDX, s.carry[0], s.carry[1])
		for half, square := range s.carry[:2] {
			s.MOVQ(s.t.Offset(16*i+8*half), s.column)
			s.ADCXQ(s.column, s.column)
			s.ADOXQ(square, s.column)
			s.MOVQ(s.column, s.t.Offset(16*i+8*half))
		}
	}, s.x.Offset(8*blockWords), s.t.Offset(16*blockWords))
	a.RET()
}

func emitReduceWords(a *assembly) {
	a.begin("reduceWords", "z, t, m *uint64, negInverse uint64, words int")
	s, top := a.newSweep(), a.AllocLocal(8)
	a.MOVQ(operand.U32(0), top)
	s.eachBlock("m", func() {
		s.point(s.x, "m", 0)
		s.point(s.t, "t", 1)
		s.point(s.by, "z", 0)
		for i := range blockWords {
			s.MOVQ(s.t.Offset(8*i), s.low)
			s.ADDQ(s.carry[0], s.low)
			s.Load(s.Param("negInverse"), reg.RDX)
			s.IMULQ(s.low, reg.RDX)
			s.MOVQ(reg.RDX, s.by.Offset(8*i))
			s.row(i, blockWords)
		}
		s.XCHGQ(s.x.Base, s.by.Base)
		s.rest()
		s.MOVQ(top, s.low)
		s.NEGQ(s.low)
		for j, r := range s.carry {
			s.ADCQ(s.t.Offset(8*j), r)
		}
		s.storeCarry()
		s.SBBQ(s.low, s.low)
		s.MOVQ(s.low, top)
	})
	// The result is the upper half of t, less m unless that borrows more than the top has.
	z, low, keep := operand.Mem{Base: s.carry[0]}, operand.Mem{Base: s.carry[1]}, s.carry[2]
	s.point(z, "z", 0)
	s.point(s.x, "m", 0)
	s.point(s.t, "t", 1)
	s.eachWord("subtract", func(i int) {
		s.MOVQ(s.t.Offset(8*i), s.column)
		s.SBBQ(s.x.Offset(8*i), s.column)
		s.MOVQ(s.column, z.Offset(8*i))
	}, z.Offset(8*blockWords), s.x.Offset(8*blockWords), s.t.Offset(8*blockWords))
	s.SBBQ(keep, keep)
	s.XORQ(top, keep)
	s.point(z, "z", 0)
	s.point(low, "t", 0)
	s.point(s.t, "t", 1)
	s.eachWord("choose", func(i int) {
		s.MOVQ(z.Offset(8*i), s.column)
		s.TESTQ(keep, keep)
		s.CMOVQNE(s.t.Offset(8*i), s.column)
		s.MOVQ(s.column, z.Offset(8*i))
		s.MOVQ(s.low, low.Offset(8*i))
	}, z.Offset(8*blockWords), low.Offset(8*blockWords), s.t.Offset(8*blockWords))
	a.RET()
}
