package mechanisms

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/scheduler"
)

// A mirror is a twin that gives each item back, and refuses one that begins with zeros.
type mirror struct{ done atomic.Int64 }

const mirrorWidth = 1000

func (m *mirror) start(t *testing.T, parts ...[]byte) Operation {
	t.Helper()
	twin := &Twin{Framing: mirrorWidth, Make: &BatchOperation{Use: Sign, Out: []Field{{Width: mirrorWidth}}}}
	op, err := twin.start(twin.Make, new(Key), nil, func(_ *BatchOperation, call *Batch) error {
		for i := range call.Items {
			if call.Status[i] = batch.OK; [8]byte(call.In[0].At(i)) == [8]byte{} {
				call.Status[i] = batch.Malformed
			}
			copy(call.Out[0].At(i), call.In[0].At(i))
		}
		m.done.Add(int64(call.Items))
		return nil
	})
	for i := 0; i < len(parts) && err == nil; i++ {
		_, err = op.Update(nil, parts[i])
	}
	if err != nil {
		t.Fatal(err)
	}
	return op
}

func startWorker(t *testing.T) {
	gputest.Use(t)
	idle := &gpu.Job{Kernel: &gpu.Kernel{Program: &gpu.Program{Name: "checksum", SelfTest: func(gpu.Runner) error { return nil }}}}
	if err := scheduler.Run(idle); err != nil {
		t.Fatal(err)
	}
}

func TestStreamsThatFollowEachOtherStartBeforeTheirEnd(t *testing.T) {
	startWorker(t)
	const items = 90_000 // three blocks and a half
	data, out, random := make([]byte, items*mirrorWidth), make([]byte, items*mirrorWidth), rand.New(rand.NewPCG(2, 0))
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for round, items := range []int{items, items, items, items, items, items, 100, 30_000} {
		var m mirror
		var parts [][]byte
		rest := data[:items*mirrorWidth]
		for size := 70_001; size < len(rest); size = random.IntN(1 << random.IntN(22)) {
			parts, rest = append(parts, rest[:size]), rest[size:]
		}
		op := m.start(t, parts...)
		if round == 5 {
			gputest.Await(t, "work before the end", func() bool { return m.done.Load() > 0 })
		}
		if size, err := op.Final(nil, rest); size != items*mirrorWidth || ck.Code(err) != ck.BufferTooSmall {
			t.Fatalf("round %d asks for %d bytes: %v", round, size, err)
		}
		clear(out)
		size, err := op.Final(out, rest)
		if op.End(); err != nil || !bytes.Equal(out[:size], data[:items*mirrorWidth]) || m.done.Load() != int64(items) {
			t.Fatalf("round %d did %d items, and is wrong: %v", round, m.done.Load(), err)
		}
	}

	var m mirror
	clear(data[mirrorWidth:][:8])
	op := m.start(t, slices.Collect(slices.Chunk(data, 1<<20))...)
	if _, err := op.Final(out, nil); ck.Code(err) != ck.FunctionFailed {
		t.Errorf("a failure in the first block gave %v", err)
	}
	op.End()
	op = m.start(t, data[:len(data)-1])
	if _, err := op.Final(out, nil); ck.Code(err) != ck.DataLenRange {
		t.Errorf("a stream that ends inside an item gave %v", err)
	}
	op.End()
}
