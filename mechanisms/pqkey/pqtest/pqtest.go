// Package pqtest has what the tests of the kernels of ML-DSA and ML-KEM share.
package pqtest

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/pqkey"
	"github.com/warphsm/warphsm/scheduler"
)

// Noise is a seeded source of random numbers.
type Noise struct{ *rand.Rand }

// NewNoise gives each test the same numbers.
func NewNoise() Noise { return Noise{rand.New(rand.NewPCG(1, 2))} }

// Bytes returns random ones.
func (n Noise) Bytes(size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(n.Uint32())
	}
	return data
}

// Column returns random items.
func (n Noise) Column(items, width int) batch.Column { return batch.Fixed(n.Bytes(items*width), width) }

// Pairs returns keys that get a table wherever they are alone in a batch.
func (n Noise) Pairs(family *pqkey.Family, set *pqkey.Set, count int) (privates, publics []*mechanisms.Key) {
	for range count {
		private, public := set.Pair(n.Bytes(family.SeedSize))
		pqkey.EncodedOf(private).Uses.Add(pqkey.TableFrom)
		pqkey.EncodedOf(public).Uses.Add(pqkey.TableFrom)
		privates, publics = append(privates, private), append(publics, public)
	}
	return privates, publics
}

// Items returns a few on the emulator, and enough for several launches on a card.
func Items(few int) int {
	if gputest.OnCard() {
		return 6007
	}
	return few
}

// Call deals the keys out in turn.
func Call(items int, keys []*mechanisms.Key, in []batch.Column, outSizes ...int) *mechanisms.Batch {
	call := &mechanisms.Batch{Items: items, Keys: keys, In: in, Status: make([]batch.Status, items)}
	for i := 0; i < items && len(keys) > 1; i++ {
		call.KeyIndex = append(call.KeyIndex, uint32(i%len(keys)))
	}
	for _, size := range outSizes {
		call.Out = append(call.Out, batch.Blank(items, size))
	}
	return call
}

// Skewed returns a copy whose items have every alignment.
func Skewed(c batch.Column, items int) batch.Column {
	stride := (c.Width + 1) | 1
	to := batch.Column{Data: make([]byte, items*stride), Width: c.Width, Stride: stride}
	for i := range items {
		copy(to.At(i), c.At(i))
	}
	return to
}

// SameOnBoth runs a job by gmsm and by its kernel, each time over rubbish.
func SameOnBoth(t *testing.T, job *gpu.Job) {
	t.Helper()
	if !gputest.OnCard() { // the few items then make one group
		kernel := *job.Kernel
		kernel.Busy, job.Kernel = 1, &kernel
	}
	results := append([]batch.Column{batch.Fixed(job.Status, 1)}, job.Out...)
	spoil := func() (were [][]byte) {
		for _, c := range results {
			were = append(were, bytes.Clone(c.Data))
			copy(c.Data, bytes.Repeat([]byte{0xa5}, len(c.Data)))
		}
		return were
	}
	spoil()
	scheduler.Parallel(job.Items, 1, job.CPU)
	want := spoil()
	if err := scheduler.Run(job); err != nil {
		t.Fatal(err)
	}
	for c, column := range results {
		for i := range job.Items {
			if !bytes.Equal(column.At(i), want[c][i*column.Width:][:column.Width]) {
				t.Fatalf("kernel %s, set %d: result %d of item %d differs from gmsm's", job.Kernel.Name, job.Params[0], c, i)
			}
		}
	}
}
