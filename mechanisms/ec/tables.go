package ec

import (
	"sync/atomic"

	"github.com/warphsm/warphsm/internal/comb"
	"github.com/warphsm/warphsm/internal/curve"
	"github.com/warphsm/warphsm/internal/field"
)

// cachedTables bounds the memory: at 256 bits a table takes 90 KB for single calls and 330 KB for batches.
const cachedTables = 32

// A tableCache gives tables to the public points that are used often. Finding one takes no lock
// and writes nothing. When it is full the oldest table goes.
type tableCache[S field.AnyElement] struct {
	entries [cachedTables]atomic.Pointer[cachedTable[S]]
	made    atomic.Uint32
	uses    comb.Counter
}

type cachedTable[S field.AnyElement] struct {
	public string
	curve.Table[S]
}

// use records n uses of a point, and returns its table if it has one.
func (t *tableCache[S]) use(group *curve.Curve[S], public []byte, n int) *curve.Table[S] {
	for i := range t.entries {
		if entry := t.entries[i].Load(); entry != nil && entry.public == string(public) {
			return &entry.Table
		}
	}
	var point curve.Affine[S]
	if !t.uses.Add(public, n) || !group.Decode(&point, public) {
		return nil
	}
	t.uses.Forget(public)
	entry := &cachedTable[S]{string(public), curve.Table[S]{Point: point}}
	t.entries[t.made.Add(1)%cachedTables].Store(entry)
	return &entry.Table
}
