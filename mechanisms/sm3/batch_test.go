package sm3

import (
	"math/rand/v2"
	"testing"

	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/internal/batch"
)

func check(t *testing.T, messages batch.Column, items int) {
	t.Helper()
	digests := batch.Fixed(make([]byte, 32*items), 32)
	if err := SumAll(digests, messages, items); err != nil {
		t.Fatal(err)
	}
	agree(t, digests, batch.Column{}, messages, 0, items)
}

func anyLengths(t *testing.T) {
	source, data := rand.New(rand.NewPCG(1, 2)), randomBytes(4<<20)
	for _, width := range []int{0, 1, 55, 56, 63, 64, 65, 119, 120, 1000, 64 << 10, 64<<10 + 1} {
		check(t, batch.Fixed(data, width), 33)
		check(t, batch.Column{Data: data[3:], Width: width, Stride: width + 4}, 33)
	}
	for _, shape := range []struct{ items, bits int }{{1, 1}, {1, 21}, {5, 21}, {3000, 8}, {700, 18}} {
		spans := make([]batch.Span, shape.items)
		for i := range spans {
			spans[i] = batch.Span{Offset: source.IntN(2 << 20), Length: source.IntN(2 << source.IntN(shape.bits))}
		}
		check(t, batch.Ragged(data, spans), shape.items)
	}
}

func TestAnyMixOfLengthsOnTheCPU(t *testing.T) { anyLengths(t) }

func TestAnyMixOfLengthsOnAWorker(t *testing.T) {
	gputest.Use(t, "sm3")
	anyLengths(t)
}
