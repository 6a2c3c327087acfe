package ecbatch

import (
	"time"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms/ec"
	"github.com/warphsm/warphsm/mechanisms/sm2/scheme"
	"github.com/warphsm/warphsm/scheduler"
)

// longPlaintext is the length past which hashing outweighs the points, and the cores do better.
const longPlaintext = 4 << 10

var (
	encrypt     = secretKernel("encrypt", 12*time.Microsecond, time.Millisecond)
	encryptComb = secretKernel("encrypt_comb", 5*time.Microsecond, 300*time.Microsecond)
	decrypt     = secretKernel("decrypt", 10*time.Microsecond, time.Millisecond)
)

func secretKernel(name string, cost, latency time.Duration) *gpu.Kernel {
	kernel := SM2.kernel(name, cost, latency)
	kernel.Secret = true
	return kernel
}

// runCipher runs a job, on the cores alone if it has a long message.
func runCipher(job *gpu.Job, messages *batch.Column) error {
	if !exceeds(messages, longPlaintext) {
		return scheduler.Run(job)
	}
	scheduler.Parallel(job.Items, max(1, min(ec.Grain, job.Items/32)), job.CPU)
	return nil
}

// EncryptSM2 writes 04‖C1‖C3‖C2 for each message. An item that fails gives zeros.
func EncryptSM2(status []batch.Status, ciphertexts batch.Column, publics Keys, messages batch.Column) error {
	return runCipher(encryptJob(status, ciphertexts, &publics, messages), &messages)
}

func encryptJob(status []batch.Status, ciphertexts batch.Column, publics *Keys, messages batch.Column) *gpu.Job {
	job := &gpu.Job{
		Kernel: encrypt, Items: len(status), Keys: publics.from(0), Status: status,
		In: []batch.Column{messages}, Out: []batch.Column{ciphertexts}, Tables: SM2.generator,
		CPU: func(from, to int) {
			encryptRange(status[from:to], ciphertexts.From(from), publics.from(from), messages.From(from))
		},
		Expect: func(x *gpu.Sample) { expectCiphertext(x, publics.at(x.Item), messages.At(x.Item)) },
	}
	if comb := SM2.tableOf(publics.One, len(status)); comb != nil {
		job.Kernel, job.Keys, job.Tables = encryptComb, nil, append(job.Tables, comb)
	}
	return job
}

// expectCiphertext is seal of gpu/kernels/sm2.cu.
func expectCiphertext(x *gpu.Sample, public, message []byte) {
	if len(message) == 0 || SM2.CheckPoint(public) != nil {
		x.Status[0] = batch.Malformed
		return
	}
	var k gpu.Number
	var shared [ec.PointSize]byte
	for attempt, c := uint32(0), scheme.Lay(x.Out[0].Data); ; attempt++ {
		if drawPair(&k, c.C1, x.Random, attempt); SM2.Mult(shared[:], k[:], public) != nil || scheme.Seal(c, shared[:], message) {
			return
		}
	}
}

func encryptRange(status []batch.Status, ciphertexts batch.Column, publics ec.Keys, messages batch.Column) {
	items := len(status)
	ks, c1s, shared := batch.Blank(items, ec.ScalarSize), batch.Blank(items, ec.PointSize), batch.Blank(items, ec.PointSize)
	defer clear(ks.Data)
	defer clear(shared.Data)
	SM2.GenerateRange(ks, c1s, 0, items)
	SM2.MultRange(status, shared, ks.At, publics, 0, items)
	for i := range items {
		out, message := ciphertexts.At(i), messages.At(i)
		c := scheme.Lay(out)
		copy(c.C1, c1s.At(i))
		// An empty message, too, has a mask with no bit set.
		if status[i] != batch.OK || !scheme.Seal(c, shared.At(i), message) && scheme.Encrypt(c, publics(i), message) != nil {
			status[i] = batch.Malformed
			clear(out)
		}
	}
}

// DecryptSM2 opens each 04‖C1‖C3‖C2. The keys are private values. An item that fails gives zeros.
func DecryptSM2(status []batch.Status, messages batch.Column, ds Keys, ciphertexts batch.Column) error {
	return runCipher(decryptJob(status, messages, &ds, ciphertexts), &messages)
}

func decryptJob(status []batch.Status, messages batch.Column, ds *Keys, ciphertexts batch.Column) *gpu.Job {
	return &gpu.Job{
		Kernel: decrypt, Items: len(status), Key: ds.One, Keys: ds.Each, KeyIndex: ds.Index, KeyCount: ds.Count, Status: status, Tag: c3Tag,
		In: []batch.Column{ciphertexts}, Out: []batch.Column{messages},
		CPU: func(from, to int) {
			decryptRange(status[from:to], messages.From(from), ds.from(from), ciphertexts.From(from))
		},
		Expect: func(x *gpu.Sample) { decryptRange(x.Status, x.Out[0], ds.from(x.Item), ciphertexts.From(x.Item)) },
	}
}

var (
	c3Tag    = &gpu.Tag{Offset: 1 + ec.PointSize}
	offCurve = make([]byte, ec.PointSize)
)

func decryptRange(status []batch.Status, messages batch.Column, ds ec.Keys, ciphertexts batch.Column) {
	shared := batch.Blank(len(status), ec.PointSize)
	defer clear(shared.Data)
	SM2.MultRange(status, shared, ds, func(i int) []byte {
		if raw := ciphertexts.At(i); len(raw) > scheme.Overhead && raw[0] == 4 {
			return scheme.Split(raw[1:]).C1
		}
		return offCurve
	}, 0, len(status))
	for i := range status {
		if status[i] != batch.OK {
			clear(messages.At(i))
		} else if !scheme.Open(messages.At(i), shared.At(i), scheme.Split(ciphertexts.At(i)[1:])) {
			status[i] = batch.Rejected
		}
	}
}
