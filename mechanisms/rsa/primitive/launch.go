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

// kernels has the public and the private one for each size of modulus.
var kernels = map[int][2]*gpu.Kernel{256: kernelsOf(2048), 384: kernelsOf(3072), 512: kernelsOf(4096)}

func kernelsOf(bits int) [2]*gpu.Kernel {
	k := time.Duration(bits / 1024)
	return [2]*gpu.Kernel{{
		Program: program, Name: fmt.Sprint("public_", bits), WarpTiles: 8,
		Cost: k * k * time.Microsecond, Latency: k * k * 50 * time.Microsecond, Grain: 4 * field.LaneCount,
	}, {
		Program: program, Name: fmt.Sprint("private_", bits), WarpTiles: 8, Secret: true,
		Cost: k * k * k * 20 * time.Microsecond, Latency: k * k * 1100 * time.Microsecond, Grain: field.LaneCount / 2,
	}}
}

// Run does a job on all cores, or by run on a card. The CPU repeats what fails its check there.
func (j *Job) Run(run gpu.Runner) error {
	if slices.ContainsFunc(j.Keys, func(k *Key) bool { return k.limbs == nil || k.E != cardExponent }) {
		scheduler.Parallel(j.Items, field.LaneCount, j.onCPU)
		return nil
	}
	if err := run(j.launch()); err != nil {
		return err
	}
	for i, status := range j.Status {
		if status != batch.OK {
			j.onCPU(i, i+1)
		}
	}
	return nil
}

func (j *Job) launch() *gpu.Job {
	limbs, _, _ := layouts(len(j.Keys[0].N))
	kernel, length := kernels[len(j.Keys[0].N)][0], limbs.publicLength()
	if j.Private {
		kernel, length = kernels[len(j.Keys[0].N)][1], limbs.privateLength()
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
	if err := run(j.launch()); err != nil {
		return err
	}
	if !bytes.Equal(j.Out.Data, message) {
		return errors.New("its powers are wrong")
	}
	return nil
}
