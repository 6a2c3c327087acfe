package gpu_test

import (
	"bytes"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/config"
)

func keyedJob(items int, keys func(int) []byte) *gpu.Job {
	return &gpu.Job{
		Kernel: &gpu.Kernel{Program: arithmetic, Name: "keystream", Chunk: 1000}, Items: items, Keys: keys,
		In: []batch.Column{batch.Fixed(random(1, 16*items), 16)}, Out: []batch.Column{batch.Blank(items, 32)},
		CPU: func(int, int) {}, Expect: gputest.Anything,
	}
}

func TestIndexedKeysTravelOnceAndGiveTheSameResults(t *testing.T) {
	gputest.Use(t, "arithmetic")
	source := rand.New(rand.NewPCG(5, 6))
	for _, c := range []struct{ items, keys, width, mostReads int }{
		{1, 3, 32, 10}, {100, 2, 33, 10}, {3001, 70, 32, 300}, {3001, 70, 65, 300}, {3001, 5000, 32, 3100},
	} {
		var reads atomic.Int64
		keys := batch.Fixed(random(2, c.keys*c.width), c.width)
		indexed := keyedJob(c.items, func(k int) []byte { reads.Add(1); return keys.At(k) })
		for indexed.KeyCount = c.keys; len(indexed.KeyIndex) < c.items; {
			indexed.KeyIndex = append(indexed.KeyIndex, source.Uint32N(uint32(c.keys)))
		}
		copied := keyedJob(c.items, func(i int) []byte { return keys.At(int(indexed.KeyIndex[i])) })
		gputest.Run(t, indexed)
		gputest.Run(t, copied)
		if same := bytes.Equal(indexed.Out[0].Data, copied.Out[0].Data); !same || reads.Load() > int64(c.mostReads) {
			t.Errorf("%+v: the results are the same: %v, after %d reads of a key", c, same, reads.Load())
		}
	}
}

func TestAStrayKeyIndexNeverReachesTheCard(t *testing.T) {
	gputest.Configure(t, config.GPU, config.Workers{Timeout: 300}, "arithmetic")
	grown, job := gputest.Counting(), keyedJob(100, func(int) []byte { return make([]byte, 32) })
	job.KeyIndex, job.KeyCount = append(make([]uint32, 99), 2), 2
	if gputest.Run(t, job); grown("gpu_launches") > 0 {
		t.Error("it was launched")
	}
}
