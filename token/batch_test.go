package token

import (
	"slices"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

func TestALongListOfKeyIndexesIsCheckedAndCounted(t *testing.T) {
	const each = mechanisms.IndexGrain + 7
	indexes, counts := slices.Repeat([]uint32{2, 0, 2}, each), make([]uint64, 3)
	if countByKey(counts, indexes); !slices.Equal(counts, []uint64{each, 0, 2 * each}) {
		t.Errorf("the counts are %v", counts)
	}
	b := &mechanisms.BatchOperation{Keys: []ck.KeyType{ck.KeySM2}}
	for _, place := range []int{0, each, len(indexes) - 1} {
		call := &mechanisms.Batch{Items: len(indexes), Keys: make([]*mechanisms.Key, 3), KeyIndex: slices.Clone(indexes)}
		if call.KeyIndex[place] = 3; ck.Code(b.CheckKeys(call)) != ck.ArgumentsBad {
			t.Errorf("a stray index at %d passed", place)
		}
	}
}
