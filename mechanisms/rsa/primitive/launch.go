package primitive

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"time"
	"unsafe"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/field"
	"github.com/warphsm/warphsm/scheduler"
)

// cardExponent is the only public exponent that the kernels have.
const cardExponent = 1<<16 + 1

var program = gpu.Register(&gpu.Program{Name: "rsa"})

func init() { program.SelfTest = selfTest }

// bulkFrom is the items from which a private job fills a card with a pair of threads for each.
const bulkFrom = 8192

// A kernelSet serves one size of modulus.
type kernelSet struct{ public, private, bulk *gpu.Kernel }

var kernels = map[int]kernelSet{256: kernelsOf(2048), 384: kernelsOf(3072), 512: kernelsOf(4096)}

func kernelsOf(bits int) kernelSet {
	k := time.Duration(bits / 1024)
	private := func(name string, warpTiles int, latency time.Duration) *gpu.Kernel {
		return &gpu.Kernel{
			Program: program, Name: fmt.Sprint(name, bits), WarpTiles: warpTiles, Secret: true,
			Cost: k * k * k * 20 * time.Microsecond, Latency: latency, Grain: field.LaneCount / 2,
		}
	}
	return kernelSet{
		public: &gpu.Kernel{
			Program: program, Name: fmt.Sprint("public_", bits), WarpTiles: 8,
			Cost: k * k * time.Microsecond, Latency: k * k * 50 * time.Microsecond, Grain: 4 * field.LaneCount,
		},
		private: private("private_", 8, k*k*k*500*time.Microsecond),
		bulk:    private("bulk_", 16, k*k*k*700*time.Microsecond),
	}
}

// Run does a job on all cores, or by run on a card. The CPU repeats what fails its check there.
func (j *Job) Run(run gpu.Runner) error {
	if slices.ContainsFunc(j.Keys, func(k *Key) bool { return k.limbs == nil || k.E != cardExponent }) {
		scheduler.Parallel(j.Items, field.LaneCount, j.onCPU)
		return nil
	}
	if err := run(j.launch(j.Items >= bulkFrom)); err != nil {
		return err
	}
	for i, status := range j.Status {
		if status != batch.OK {
			j.onCPU(i, i+1)
		}
	}
	return nil
}

func (j *Job) launch(bulk bool) *gpu.Job {
	limbs, _, _ := layouts(len(j.Keys[0].N))
	set := kernels[len(j.Keys[0].N)]
	kernel, length := set.private, limbs.privateLength()
	if !j.Private {
		kernel, length = set.public, limbs.publicLength()
	} else if bulk {
		kernel = set.bulk
	}
	key := func(k int) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(&j.Keys[k].limbs[0])), 8*length) }
	job := &gpu.Job{
		Kernel: kernel, Items: j.Items, In: []batch.Column{j.In}, Out: []batch.Column{j.Out}, Status: j.Status, CPU: j.onCPU,
		Expect: func(x *gpu.Sample) {
			if !j.key(x.Item).apply(j.Private, x.Out[0].Data, j.In.At(x.Item)) {
				x.Status[0] = batch.KeyUnusable
			}
		},
	}
	if j.KeyIndex == nil {
		job.Key = key(0)
	} else {
		job.Keys, job.KeyIndex, job.KeyCount = key, j.KeyIndex, len(j.Keys)
	}
	return job
}

// selfTest undoes a power that math/big has taken. Its primes are nearly all ones, which is hard on carries.
func selfTest(run gpu.Runner) error {
	below := func(by int64) *big.Int {
		return new(big.Int).Sub(new(big.Int).Lsh(big.NewInt(1), 1024), big.NewInt(by))
	}
	p, q, e := below(105), below(179), big.NewInt(cardExponent)
	n, message := new(big.Int).Mul(p, q), bytes.Repeat([]byte("self-test of RSA"), 16)
	secrets := &Secrets{
		P: p.Bytes(), Q: q.Bytes(), QInv: new(big.Int).ModInverse(q, p).Bytes(),
		Dp: new(big.Int).ModInverse(e, below(106)).Bytes(), Dq: new(big.Int).ModInverse(e, below(180)).Bytes(),
	}
	j := &Job{
		Private: true, Items: 1, Keys: []*Key{NewKey(n.Bytes(), cardExponent, secrets, make([]byte, Memory(256)))},
		In:  batch.Shared(new(big.Int).Exp(new(big.Int).SetBytes(message), e, n).FillBytes(make([]byte, 256))),
		Out: batch.Blank(1, 256), Status: make([]batch.Status, 1),
	}
	for _, bulk := range []bool{false, true} {
		clear(j.Out.Data)
		if err := run(j.launch(bulk)); err != nil {
			return err
		}
		if !bytes.Equal(j.Out.Data, message) {
			return errors.New("its powers are wrong")
		}
	}
	return nil
}
