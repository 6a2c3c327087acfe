package sm3

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"testing"

	oracle "github.com/emmansun/gmsm/sm3"

	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/isa"
)

func randomBytes(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

// GB/T 32905, annex A.
func TestWorkedExamples(t *testing.T) {
	for message, want := range map[string]string{
		"abc":                                    "66c7f0f462eeedd9d1f2d46bdc10e4e24167c4875cf2f7a2297da02b8f4ba8e0",
		string(bytes.Repeat([]byte("abcd"), 16)): "debe9ff92275b8a138604889c18e5a4d6fdb70e5387e5765293dcba39c0c5732",
	} {
		digest := make([]byte, Size)
		if Sum(digest, []byte(message)); hex.EncodeToString(digest) != want {
			t.Errorf("SM3(%q) = %x", message, digest)
		}
	}
}

func TestSumJoinsParts(t *testing.T) {
	data, random, got := randomBytes(400), rand.New(rand.NewPCG(1, 1)), make([]byte, Size)
	for range 2000 {
		cuts := []int{random.IntN(400), random.IntN(400), random.IntN(400)}
		slices.Sort(cuts)
		Sum(got, data[:cuts[0]], nil, data[cuts[0]:cuts[1]], data[cuts[1]:cuts[2]])
		if want := oracle.Sum(data[:cuts[2]]); !bytes.Equal(got, want[:]) {
			t.Fatalf("wrong digest with cuts at %v", cuts)
		}
	}
}

// agree compares the digests of items [from, to) with gmsm's.
func agree(t *testing.T, digests, prefixes, messages batch.Column, from, to int) {
	t.Helper()
	for i := from; i < to; i++ {
		if want := oracle.Sum(slices.Concat(prefixes.At(i), messages.At(i))); !bytes.Equal(digests.At(i), want[:]) {
			t.Fatalf("item %d of %d, of %d+%d bytes, is wrong", i, to, len(prefixes.At(i)), len(messages.At(i)))
		}
	}
}

func TestLanesAgreeWithGmsm(t *testing.T) {
	data := randomBytes(1 << 16)
	isa.Each(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(2, 2))
		ragged := func(items int, limits ...int) batch.Column {
			spans := make([]batch.Span, items)
			for i := range spans {
				spans[i] = batch.Span{Offset: random.IntN(1000), Length: random.IntN(limits[random.IntN(len(limits))])}
			}
			return batch.Ragged(data, spans)
		}
		for _, items := range []int{1, 2, 3, 4, 8, 9, 10, 16, 17, 18, 100, 3000} {
			prefixes, messages := ragged(items, 1, 70, 200), ragged(items, 1, 130, 130, 130, 300, 300, 300, 40000/(1+items/1000*99))
			if items%3 == 1 {
				prefixes = batch.Shared(data[:16*items%300])
			}
			digests := batch.Fixed(make([]byte, items*Size), Size)
			SumPairs(digests, prefixes, messages, 1, items)
			if agree(t, digests, prefixes, messages, 1, items); slices.Max(digests.At(0)) != 0 {
				t.Fatal("an item before the range has a digest")
			}
		}
	})
}

func TestEqualLengthsAgreeWithGmsm(t *testing.T) {
	const items = 2*Lanes + 6
	data, digests := randomBytes(1<<15), batch.Fixed(make([]byte, items*Size), Size)
	isa.Each(t, func(t *testing.T) {
		for _, prefixes := range []batch.Column{{}, batch.Fixed(data, 32), batch.Fixed(data, 64), batch.Shared(data[:64]), batch.Shared(data[:146])} {
			for _, length := range []int{0, 1, 23, 24, 55, 56, 63, 64, 87, 88, 101, 102, 119, 120, 128, 200, (longestRun + 1) * blockSize} {
				messages, from := batch.Column{Data: data, Width: length, Stride: 7}, length%3*20
				SumPairs(digests, prefixes, messages, from, items)
				agree(t, digests, prefixes, messages, from, items)
			}
		}
	})
}
