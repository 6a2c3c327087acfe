package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// The functions here work on 64 blocks, each under a key of its own. A schedule has 256 bytes for each round.
const (
	laneStates = 4
	laneRound  = 64 * laneStates
)

func (c *core) loadLanes(blocks operand.Mem) []state {
	states := make([]state, laneStates)
	for s := range states {
		states[s] = c.load(func(i int, v vector) { build.VMOVDQU32(blocks.Offset(256*s+64*i), v) })
	}
	return states
}

func (c *core) storeLanes(states []state, blocks operand.Mem) {
	for s, x := range states {
		c.store(x, func(i int, v vector) { build.VMOVDQU32(v, blocks.Offset(256*s+64*i)) })
	}
}

func cryptLanes() {
	build.TEXT("cryptLanes", build.NOSPLIT, "func(first *[256]byte, step int, blocks *[64][16]byte)")
	build.Doc("cryptLanes runs the rounds in place. Each round's keys lie step bytes behind those of the one before.")
	build.Pragma("noescape")
	keys, step, blocks := pointer("first"), build.Load(build.Param("step"), build.GP64()), pointer("blocks")
	c := newCore(build.ZMM)
	states := c.loadLanes(blocks)
	eachRound(func(i int) {
		for s, x := range states {
			t := build.ZMM()
			build.VPXORD(keys.Offset(64*s), x[(i+1)%4], t)
			xor3(t, x[(i+2)%4], x[(i+3)%4])
			c.addRound(x[i], t)
		}
		build.ADDQ(step, keys.Base)
	})
	c.storeLanes(states, blocks)
	leave()
}

func expandLanes(tables keyTables) {
	build.TEXT("expandLanes", build.NOSPLIT, "func(schedule *[32][256]byte, keys *[64][16]byte)")
	build.Doc("expandLanes writes the round keys for cryptLanes.")
	build.Pragma("noescape")
	schedule, keys := pointer("schedule"), pointer("keys")
	e, constants := newExpander(build.ZMM, tables), operand.Mem{Base: build.GP64()}
	build.LEAQ(tables.ck, constants.Base)
	states := make([]state, laneStates)
	for s := range states {
		var rows state
		for i := range rows {
			rows[i] = build.ZMM()
			build.VMOVDQU32(keys.Offset(256*s+64*i), rows[i])
		}
		states[s] = e.transpose(rows)
		e.start(states[s])
	}
	eachRound(func(i int) {
		for s, k := range states {
			build.VMOVDQU32(e.round(k, i, constants.Offset(4*i)), schedule.Offset(64*s))
		}
		build.ADDQ(operand.I32(laneRound), schedule.Base)
	}, constants)
	leave()
}
