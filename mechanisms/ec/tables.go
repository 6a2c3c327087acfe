package ec

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/warphsm/warphsm/internal/curve"
)

const (
	// cachedTables bounds the memory: a table takes 90 KB for single calls and 330 KB for batches.
	cachedTables = 32
	// usesForTable is a few times what a table costs, in multiplications, so that keys which
	// push each other out of the cache lose little.
	usesForTable = 32
	// countedKeys is small on purpose. Among many more keys than there are tables, each one's
	// count is overwritten before it earns a table that it could not keep.
	countedKeys = 2 * cachedTables
)

// A tableCache gives tables to the public points that are used often. Finding one takes no lock
// and writes nothing. When it is full the oldest table goes.
type tableCache struct {
	entries [cachedTables]atomic.Pointer[cachedTable]
	made    atomic.Uint32
	// A count has a key's hash in its upper half, and its uses in the lower.
	counts [countedKeys]atomic.Uint64
}

type cachedTable struct {
	public [PointSize]byte
	table  *curve.Table
}

var countSeed = maphash.MakeSeed()

// use records n uses of a point, and returns its table if it has one.
func (t *tableCache) use(group *curve.Curve, public []byte, n int) *curve.Table {
	if len(public) != PointSize {
		return nil
	}
	for i := range t.entries {
		if entry := t.entries[i].Load(); entry != nil && entry.public == [PointSize]byte(public) {
			return entry.table
		}
	}
	var point curve.Point
	if !t.earns(public, n) || !group.Decode(&point, public) {
		return nil
	}
	entry := &cachedTable{[PointSize]byte(public), group.NewTable(point)}
	t.entries[t.made.Add(1)%cachedTables].Store(entry)
	return entry.table
}

// earns counts n uses. A race may lose some, which only delays the table.
func (t *tableCache) earns(public []byte, n int) bool {
	hash := maphash.Bytes(countSeed, public)
	counter, unused := &t.counts[hash%countedKeys], hash>>32<<32
	count := counter.Load()
	if count>>32<<32 != unused {
		count = unused
	}
	count += uint64(n)
	if count-unused >= usesForTable {
		counter.Store(unused)
		return true
	}
	counter.Store(count)
	return false
}
