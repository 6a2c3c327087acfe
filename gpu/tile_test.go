package gpu_test

import (
	"bytes"
	"encoding/binary"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/config"
	"github.com/warphsm/warphsm/scheduler"
)

const wideSize = 256

var cooperative = &gpu.Program{Name: "cooperative", SelfTest: func(gpu.Runner) error { return nil }}

// wideNumbers has long runs of full and empty words, so that carries cross many threads.
func wideNumbers(source *rand.Rand, items int) batch.Column {
	var data []byte
	for len(data) < items*wideSize {
		word := []uint32{0xffffffff, 0xffffffff, 0, 0, 1, 0xfffffffe, source.Uint32(), source.Uint32()}[source.IntN(8)]
		data = append(data, bytes.Repeat(binary.LittleEndian.AppendUint32(nil, word), 1+source.IntN(1<<source.IntN(8)))...)
	}
	return batch.Fixed(data, wideSize)
}

func product(a, b []byte) []byte {
	reversed := func(data []byte) []byte {
		data = bytes.Clone(data)
		slices.Reverse(data)
		return data
	}
	x, y := new(big.Int).SetBytes(reversed(a)), new(big.Int).SetBytes(reversed(b))
	return reversed(x.Mul(x, y).FillBytes(make([]byte, 2*wideSize)))
}

func spread(a, b []byte) (out []byte) {
	var sum uint64
	for word := range slices.Chunk(a, 4) {
		sum += uint64(binary.LittleEndian.Uint32(word))
	}
	for thread := range wideSize / 4 {
		out = append(binary.LittleEndian.AppendUint32(out, uint32(sum>>8)), b[4*(thread|31):][:4]...)
	}
	return out
}

func wideJob(kernel *gpu.Kernel, items int, want func(a, b []byte) []byte) *gpu.Job {
	source := rand.New(rand.NewPCG(uint64(items), 1))
	a, b := wideNumbers(source, items), wideNumbers(source, items)
	return &gpu.Job{
		Kernel: kernel, Items: items, In: []batch.Column{a, b}, Out: []batch.Column{batch.Blank(items, 2*wideSize)},
		CPU: func(int, int) {}, Expect: func(x *gpu.Sample) { copy(x.Out[0].Data, want(a.At(x.Item), b.At(x.Item))) },
	}
}

// The jobs run at once, so that some launches have segments of different lengths.
func TestTilesAgreeWithBig(t *testing.T) {
	gputest.Use(t, "cooperative")
	for kernel, want := range map[*gpu.Kernel]func(a, b []byte) []byte{
		{Program: cooperative, Name: "multiply_4", Group: 3}: product,
		{Program: cooperative, Name: "multiply_8"}:           product,
		{Program: cooperative, Name: "multiply_32"}:          product,
		{Program: cooperative, Name: "spread"}:               spread,
	} {
		var jobs sync.WaitGroup
		for _, items := range []int{1, 2, 3, 5, 16, 17, 33, 64, 100, 1601} {
			jobs.Go(func() {
				job := wideJob(kernel, items, want)
				if err := scheduler.Run(job); err != nil {
					t.Error(err)
				}
				for i := range items {
					if a, b := job.In[0].At(i), job.In[1].At(i); !bytes.Equal(job.Out[0].At(i), want(a, b)) {
						t.Errorf("%s, item %d of %d: %x and %x give %x", kernel.Name, i, items, a, b, job.Out[0].At(i))
						return
					}
				}
			})
		}
		jobs.Wait()
	}
}

func TestAddressesOfATileAreTraced(t *testing.T) {
	gputest.Trace(t, "cooperative")
	trace := func(kernel string, first byte) uint64 {
		job := wideJob(&gpu.Kernel{Program: cooperative, Name: kernel}, 1, product)
		job.In[0].Data[0] = first
		return gputest.Addresses(t, job)
	}
	trace("multiply_8", 0) // the first block maps the stacks
	if one := trace("multiply_8", 1); one != trace("multiply_8", 2) || one == trace("multiply_4", 1) {
		t.Error("the trace does not follow the addresses alone")
	}
}

func TestEmulatorRefusesMisuseOfBarriersAndShuffles(t *testing.T) {
	if gputest.OnCard() {
		t.Skip("only the emulated worker has these mistakes")
	}
	for mistake, cause := range map[string]string{
		"barrier": "does not come", "shuffle": "does not come", "different barriers": "does not come",
		"mask": "not in its own mask", "lane": "takes no part",
	} {
		gputest.Configure(t, config.GPU, config.Workers{Timeout: 300}, "cooperative")
		grown := gputest.Counting()
		gputest.Run(t, &gpu.Job{Kernel: &gpu.Kernel{Program: cooperative, Name: "misuse"}, Items: 1, Params: []byte(mistake), CPU: func(int, int) {}})
		if grown("fallback_items") != 1 {
			t.Fatalf("the wrong %s went unnoticed", mistake)
		}
		gputest.Await(t, cause, func() bool { return strings.Contains(gpu.Status().Reason, cause) })
	}
}

func TestASecretResultLeavesTheStagingMemory(t *testing.T) {
	gputest.Use(t, "cooperative")
	for _, secret := range []bool{true, false} {
		job := wideJob(&gpu.Kernel{Program: cooperative, Name: "multiply_8", SecretResult: secret}, 5, product)
		gputest.Run(t, job)
		if left := gpu.Staged(job.Out[0].Data); left == secret {
			t.Errorf("secret: %v; left in the staging memory: %v", secret, left)
		}
	}
}
