package ecbatch

import (
	"time"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms/ec"
	"github.com/warphsm/warphsm/mechanisms/sm2"
)

// secretWindow is the most items whose secrets lie in ordinary memory at one time.
const secretWindow = 1 << 19

var (
	generate    = secretKernel("generate", 2*time.Microsecond, 200*time.Microsecond)
	encrypt     = secretKernel("encrypt", 12*time.Microsecond, time.Millisecond)
	encryptComb = secretKernel("encrypt_comb", 12*time.Microsecond, 300*time.Microsecond)
	decrypt     = secretKernel("decrypt", 10*time.Microsecond, time.Millisecond)
)

func secretKernel(name string, cost, latency time.Duration) *gpu.Kernel {
	kernel := SM2.kernel(name, cost, latency)
	kernel.Secret = true
	return kernel
}

// withSecrets gives a batch, a window at a time, a column for secrets. It has compute fill the
// column, then calls use on ranges of it on all cores, and wipes it.
func withSecrets(items, width int, compute func(secrets batch.Column, from, count int) *gpu.Job, use useSecrets) error {
	secrets := batch.Fixed(make([]byte, min(items, secretWindow)*width), width)
	defer clear(secrets.Data)
	for first := 0; first < items; first += secretWindow {
		count := min(secretWindow, items-first)
		if err := gpu.Run(compute(secrets, first, count)); err != nil {
			return err
		}
		batch.Parallel(count, ec.Grain, func(from, to int) { use(first+from, first+to, secrets.From(from)) })
	}
	return nil
}

// useSecrets takes items [from, to), whose secrets are the first of the column.
type useSecrets func(from, to int, secrets batch.Column)

func each(use func(i int, secret []byte)) useSecrets {
	return func(from, to int, secrets batch.Column) {
		for i := from; i < to; i++ {
			use(i, secrets.At(i-from))
		}
	}
}

// GenerateSM2 writes fresh public keys, and hands the private keys to deliver, on many goroutines.
func GenerateSM2(publics batch.Column, items int, deliver func(from, to int, ds batch.Column)) error {
	return withSecrets(items, ec.ScalarSize, func(ds batch.Column, first, count int) *gpu.Job {
		points := publics.From(first)
		return &gpu.Job{
			Kernel: generate, Items: count, Out: []batch.Column{ds, points}, Tables: []*gpu.Table{SM2.generator},
			CPU: func(from, to int) { SM2.GenerateRange(ds, points, from, to) },
		}
	}, deliver)
}

// EncryptSM2 writes 04‖C1‖C3‖C2 for each message. The card finds the points, and the cores mask.
func EncryptSM2(status []batch.Status, ciphertexts batch.Column, publics Keys, messages batch.Column) error {
	comb := SM2.earned(publics.One, len(status))
	return withSecrets(len(status), 2*ec.PointSize, func(points batch.Column, first, count int) *gpu.Job {
		return encryptJob(status[first:][:count], points.Data, publics.from(first), comb)
	}, each(func(i int, points []byte) {
		out, message := ciphertexts.At(i), messages.At(i)
		if len(message) == 0 || status[i] != batch.OK {
			status[i] = batch.Malformed
			clear(out)
			return
		}
		c := sm2.Lay(out)
		copy(c.C1, points)
		if !sm2.Seal(c, points[ec.PointSize:], message) && sm2.Encrypt(c, publics.from(i)(0), message) != nil {
			status[i] = batch.Malformed
		}
	}))
}

// encryptJob writes k·G‖k·P for each item.
func encryptJob(status []batch.Status, points []byte, publics ec.Keys, comb *gpu.Table) *gpu.Job {
	c1s := batch.Column{Data: points, Width: ec.PointSize, Stride: 2 * ec.PointSize}
	shared := batch.Column{Data: points[ec.PointSize:], Width: ec.PointSize, Stride: 2 * ec.PointSize}
	job := &gpu.Job{
		Kernel: encrypt, Items: len(status), Keys: publics, Out: []batch.Column{c1s, shared}, Status: status,
		Tables: []*gpu.Table{SM2.generator},
		CPU: func(from, to int) {
			ks := batch.Fixed(make([]byte, (to-from)*ec.ScalarSize), ec.ScalarSize)
			defer clear(ks.Data)
			SM2.GenerateRange(ks, c1s.From(from), 0, to-from)
			SM2.MultRange(status, shared, func(i int) []byte { return ks.At(i - from) }, publics, from, to)
		},
	}
	if comb != nil {
		job.Kernel, job.Keys, job.Tables = encryptComb, nil, append(job.Tables, comb)
	}
	return job
}

// DecryptSM2 opens each 04‖C1‖C3‖C2. The keys are private values. An item that fails gives zeros.
func DecryptSM2(status []batch.Status, messages batch.Column, ds Keys, ciphertexts batch.Column) error {
	return withSecrets(len(status), ec.PointSize, func(shared batch.Column, first, count int) *gpu.Job {
		c1s := batch.Fixed(make([]byte, count*ec.PointSize), ec.PointSize)
		for i := range count {
			// Zeros are not on the curve, so any other item is found Malformed.
			if raw := ciphertexts.At(first + i); len(raw) > sm2.Overhead && raw[0] == 4 {
				copy(c1s.At(i), raw[1:])
			}
		}
		return decryptJob(status[first:][:count], shared, ds.from(first), c1s)
	}, each(func(i int, shared []byte) {
		if status[i] != batch.OK {
			clear(messages.At(i))
		} else if !sm2.Open(messages.At(i), shared, sm2.Split(ciphertexts.At(i)[1:])) {
			status[i] = batch.Rejected
		}
	}))
}

func decryptJob(status []batch.Status, shared batch.Column, ds ec.Keys, c1s batch.Column) *gpu.Job {
	return &gpu.Job{
		Kernel: decrypt, Items: len(status), Keys: ds, In: []batch.Column{c1s}, Out: []batch.Column{shared}, Status: status,
		CPU: func(from, to int) { SM2.MultRange(status, shared, ds, c1s.At, from, to) },
	}
}
