package sm4

import (
	"crypto/subtle"
	"slices"
	"sync"
	"unsafe"

	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/itemwise"
)

type (
	block = [BlockSize]byte
	// A row has one block of each item in a group.
	row = [itemwise.GroupSize]block
)

// A laneEngine has a key for each lane.
type laneEngine interface {
	expand(keys *row)
	crypt(blocks *row, decrypt bool)
	hasherOf(key *Key) hasher
	wipe()
}

// lanes do a group of items side by side. All rows are zeros between groups.
type lanes struct {
	itemwise.Group
	laneEngine
	rows []row
}

type laneMode struct {
	run func(*lanes)
	// whole says that it takes only whole blocks, and chained that an item's blocks wait for each other unless it decrypts.
	whole, chained bool
}

// What the choice between lanes and single calls rests on, in nanoseconds. The rows of longer items would outgrow the cache.
const (
	rowCost, callCost, chainedCost, blockCost = 350, 400, 110, 5
	longestInLanes                            = 4 << 10
)

// lastRow returns the row in which a message ends. An empty one has a block too.
func lastRow(size int) int { return 1 + max(0, size-1)/BlockSize }

// rowsFor returns 0 for a group that single calls do faster, or in which they must refuse an item.
func (mode laneMode) rowsFor(g *itemwise.Group) int {
	longest, total, cost, tag := 0, 0, blockCost, 0
	if g.Use == mechanisms.Decrypt && g.Associated != nil {
		tag = BlockSize
	} else if g.Use != mechanisms.Decrypt && mode.chained {
		cost = chainedCost
	}
	for i := g.From; i < g.To; i++ {
		size := g.Input.Span(i).Length - tag
		if size < 0 || mode.whole && size%BlockSize != 0 {
			return 0
		}
		longest, total = max(longest, size), total+size
	}
	if rows := 1 + lastRow(longest); longest <= longestInLanes && rows*rowCost < (g.To-g.From)*callCost+total/BlockSize*cost {
		return rows
	}
	return 0
}

func laneRunner(newEngine func() laneEngine) func(laneMode) func(*itemwise.Group) bool {
	idle := &sync.Pool{New: func() any { return &lanes{laneEngine: newEngine()} }}
	return func(mode laneMode) func(*itemwise.Group) bool {
		if newEngine == nil {
			return nil
		}
		return func(g *itemwise.Group) bool {
			rows := mode.rowsFor(g)
			if rows == 0 {
				return false
			}
			l, _ := idle.Get().(*lanes)
			defer idle.Put(l)
			defer l.end()
			l.start(g, rows)
			mode.run(l)
			return true
		}
	}
}

func (l *lanes) start(g *itemwise.Group, rows int) {
	l.Group, l.rows = *g, slices.Grow(l.rows[:0], rows)[:rows]
	keys := &l.rows[0]
	for i := g.From; i < g.To; i++ {
		keys[i-g.From] = block(g.Key(i).Value)
	}
	if l.expand(keys); g.Diversifier != nil {
		l.setRow(0, g.Diversifier)
		l.crypt(keys, false)
		l.expand(keys)
	}
	*keys = row{}
}

func (l *lanes) end() {
	l.wipe()
	clear(l.rows)
	l.Group = itemwise.Group{}
}

func (l *lanes) setRow(r int, blocks *batch.Column) {
	for i := l.From; i < l.To; i++ {
		l.rows[r][i-l.From] = block(blocks.At(i))
	}
}

// gather copies each item's input into its lane, from row 1 on.
func (l *lanes) gather() {
	for i := l.From; i < l.To; i++ {
		in, rows, lane := l.Input.At(i), l.rows[1:], (i-l.From)&(itemwise.GroupSize-1)
		for ; len(in) >= BlockSize; in, rows = in[BlockSize:], rows[1:] {
			rows[0][lane] = block(in)
		}
		if len(in) > 0 {
			copy(rows[0][lane][:], in)
		}
	}
}

// scatter fills out from an item's lane, from row 1 on.
func (l *lanes) scatter(i int, out []byte) {
	rows, lane := l.rows[1:], (i-l.From)&(itemwise.GroupSize-1)
	for ; len(out) >= BlockSize; out, rows = out[BlockSize:], rows[1:] {
		*(*block)(out) = rows[0][lane]
	}
	if len(out) > 0 {
		copy(out, rows[0][lane][:])
	}
}

func (l *lanes) cryptRows(from int, decrypt bool) {
	for r := from; r < len(l.rows); r++ {
		l.crypt(&l.rows[r], decrypt)
	}
}

// chain encrypts in CBC mode, with the IVs in row 0.
func (l *lanes) chain() {
	flat := func(r int) []byte { return unsafe.Slice(&l.rows[r][0][0], unsafe.Sizeof(row{})) }
	for r := 1; r < len(l.rows); r++ {
		subtle.XORBytes(flat(r), flat(r), flat(r-1))
		l.crypt(&l.rows[r], false)
	}
}
