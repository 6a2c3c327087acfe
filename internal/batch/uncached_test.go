package batch

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/warphsm/warphsm/internal/isa"
)

func TestCopyPastCacheIsCopy(t *testing.T) {
	src := make([]byte, 20<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(src)
	isa.Each(t, func(t *testing.T) {
		for random, round := rand.New(rand.NewPCG(1, 2)), 0; round < 500; round++ {
			got, want := make([]byte, len(src)), make([]byte, len(src))
			from, at := random.IntN(len(src)/2), random.IntN(128)
			end := at + random.IntN(len(src)-at)
			copy(want[at:end], src[from:])
			if CopyPastCache(got[at:end], src[from:]); !bytes.Equal(got, want) {
				t.Fatalf("the copy from %d to [%d, %d) is wrong", from, at, end)
			}
		}
	})
}
