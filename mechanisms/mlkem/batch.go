package mlkem

import (
	"bytes"
	"errors"
	"time"

	"github.com/emmansun/gmsm/mlkem"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/pqkey"
	"github.com/warphsm/warphsm/scheduler"
)

// program is gpu/kernels/mlkem.cu.
var program = gpu.Register(&gpu.Program{Name: "mlkem"})

func init() { program.SelfTest = selfTest }

var matrixKernel = &gpu.Kernel{Program: program, Name: "matrix"}

// A kernelSet serves one parameter set. The kernels are the same for all, but their timings are not.
type kernelSet struct {
	*pqkey.Set
	encapsulating, decapsulating pqkey.Kernels
}

var kernels = func() (all []kernelSet) {
	for i, set := range Family.Sets {
		kernel := func(name string) pqkey.Kernels {
			cost := time.Duration(i+2) * 5 * time.Microsecond
			// A few warps keep a multiprocessor busy while they hash, which takes as long for one item as for a group.
			return pqkey.KernelsLike(gpu.Kernel{Program: program, Name: name, Cost: cost, Grain: 16, Group: 16, Busy: 4, SecretResult: true})
		}
		all = append(all, kernelSet{set, kernel("encapsulate"), kernel("decapsulate")})
	}
	return all
}()

func batches() (all []*mechanisms.BatchOperation) {
	type fields = []mechanisms.Field
	yields := func([]byte) ck.Template {
		return ck.Template{ck.Ulong(ck.ClassAttr, ck.ClassSecretKey), ck.Ulong(ck.ValueLen, mlkem.SharedKeySize)}
	}
	for _, s := range kernels {
		ciphertext, secret := mechanisms.Field{Name: "ciphertext", Width: s.ResultSize}, mechanisms.Field{Name: "key", Width: mlkem.SharedKeySize}
		encapsulate := func(call *mechanisms.Batch) error { return scheduler.Run(s.encapsulation(call, nil)) }
		all = append(all, s.Describe(&mechanisms.BatchOperation{
			ID: 0xc00, Name: "encapsulate", Use: mechanisms.Encapsulate, Yields: yields, Out: fields{ciphertext, secret}, Run: encapsulate,
		}), s.Describe(&mechanisms.BatchOperation{
			ID: 0xc01, Name: "decapsulate", Use: mechanisms.Decapsulate, Yields: yields, In: fields{ciphertext}, Out: fields{secret},
			Run: func(call *mechanisms.Batch) error { return scheduler.Run(s.decapsulation(call)) },
		}), s.Describe(&mechanisms.BatchOperation{
			ID: 0xc02, Name: "encapsulate-public", In: fields{{Name: "encapsulation key", Width: s.PublicSize}}, Out: fields{ciphertext, secret}, Run: encapsulate,
		}))
	}
	return all
}

// encapsulation takes messages only for known answers.
func (s kernelSet) encapsulation(call *mechanisms.Batch, messages *batch.Column) *gpu.Job {
	job := s.Job(s.encapsulating, matrixKernel, call)
	if messages != nil {
		job.In = []batch.Column{{}, *messages}
		copy(job.In, call.In)
	}
	item := func(i int, ciphertext, secret, message []byte) batch.Status {
		key, err := s.KeyOf(call, i)
		if err != nil {
			clear(ciphertext)
			clear(secret)
			return batch.Malformed
		}
		if messages != nil {
			message = messages.At(i)
		}
		key.(*half).encapsulate(ciphertext, secret, message)
		return batch.OK
	}
	job.CPU = func(from, to int) {
		for i := from; i < to; i++ {
			call.Status[i] = item(i, call.Out[0].At(i), call.Out[1].At(i), nil)
		}
	}
	job.Expect = func(x *gpu.Sample) { x.Status[0] = item(x.Item, x.Out[0].Data, x.Out[1].Data, pqkey.Drawn(x)) }
	return job
}

func (s kernelSet) decapsulation(call *mechanisms.Batch) *gpu.Job {
	job := s.Job(s.decapsulating, matrixKernel, call)
	item := func(i int, secret []byte) { _ = decapsulate(call.Key(i), nil, call.In[0].At(i), secret) } // it fails only for another length
	job.CPU = func(from, to int) {
		for i := from; i < to; i++ {
			item(i, call.Out[0].At(i))
			call.Status[i] = batch.OK
		}
	}
	job.Expect = func(x *gpu.Sample) { item(x.Item, x.Out[0].Data) }
	return job
}

// selfTest has gmsm check each set.
func selfTest(run gpu.Runner) error {
	for _, s := range kernels {
		private, public := s.TestPair(Family)
		sent := pqkey.OneItem(public, nil, s.ResultSize, mlkem.SharedKeySize)
		if err := run(s.encapsulation(sent, nil)); err != nil {
			return err
		}
		for _, genuine := range []bool{true, false} {
			received := pqkey.OneItem(private, [][]byte{sent.Out[0].Data}, mlkem.SharedKeySize)
			if err := run(s.decapsulation(received)); err != nil {
				return err
			}
			if bytes.Equal(received.Out[0].Data, sent.Out[1].Data) != genuine {
				return errors.New("its secrets are wrong")
			}
			sent.Out[0].Data[0] ^= 1
		}
	}
	return nil
}
