package ecbatch

import (
	"slices"
	"sync"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms/ec"
	"github.com/warphsm/warphsm/scheduler"
)

// longMessage is the length past which one message would hold up a launch: a thread of the card
// hashes ten times slower than a core.
const longMessage = 16 << 10

// An Input is what a batch signs or verifies.
type Input struct {
	Items int
	// Data holds digests, unless Messages is set. Then Z, if it has a width, goes before each.
	Data, Z  batch.Column
	Messages bool
}

// Hash writes the digests of the messages, on all cores.
func (c *Curve) Hash(digests batch.Column, in *Input) {
	scheduler.Parallel(in.Items, max(1, min(ec.Grain, in.Items/32)), func(from, to int) { c.hash(digests, in.Z, in.Data, from, to) })
}

// exceeds reports whether any item is longer than a limit.
func exceeds(c *batch.Column, limit int) bool {
	return c.Width > limit || slices.ContainsFunc(c.Spans, func(s batch.Span) bool { return s.Length > limit })
}

// suited returns the input, with its messages hashed here if the card cannot or should not do it.
func (c *Curve) suited(in *Input) *Input {
	if !in.Messages || c.Size() == DigestSize && !exceeds(&in.Data, longMessage) {
		return in
	}
	digests := batch.Blank(in.Items, c.Size())
	c.Hash(digests, in)
	return &Input{Items: in.Items, Data: digests}
}

// digestBuffers spare the collector, which would otherwise take cores from a busy process.
var digestBuffers = sync.Pool{New: func() any { return new([]byte) }}

// withDigests calls use with those of items [from, to), as a column that starts at from.
func (c *Curve) withDigests(in *Input, from, to int, use func(digests batch.Column)) {
	if !in.Messages {
		use(in.Data.From(from))
		return
	}
	buffer := digestBuffers.Get().(*[]byte)
	defer digestBuffers.Put(buffer)
	size := (to - from) * c.Size()
	*buffer = slices.Grow((*buffer)[:0], size)[:size]
	digests := batch.Fixed(*buffer, c.Size())
	c.hash(digests, in.Z.From(from), in.Data.From(from), 0, to-from)
	use(digests)
}

var (
	takesDigests  = []byte{0}
	takesMessages = []byte{1}
)

func (c *Curve) job(kernel *gpu.Kernel, keys *Keys, in *Input) *gpu.Job {
	job := &gpu.Job{
		Kernel: kernel, Items: in.Items, Params: takesDigests, Key: keys.One, Keys: keys.Each, KeyIndex: keys.Index, KeyCount: keys.Count,
		In: []batch.Column{in.Data, in.Z}, Tables: c.generator,
	}
	if in.Messages {
		job.Params = takesMessages
	}
	return job
}

// Sign writes r‖s for each item. The keys are prepared secrets.
func (c *Curve) Sign(signatures batch.Column, secrets Keys, in *Input) error {
	return scheduler.Run(c.signJob(signatures, &secrets, c.suited(in)))
}

func (c *Curve) signJob(signatures batch.Column, secrets *Keys, in *Input) *gpu.Job {
	job := c.job(c.sign, secrets, in)
	job.Out = []batch.Column{signatures}
	job.CPU = func(from, to int) {
		c.withDigests(in, from, to, func(digests batch.Column) {
			c.SignRange(signatures.From(from), secrets.from(from), digests, 0, to-from)
		})
	}
	job.Expect = func(x *gpu.Sample) {
		c.withDigests(in, x.Item, x.Item+1, func(digests batch.Column) {
			var nonce [2 * ec.MaxSize]byte
			c.drawNonce(nonce[:], x.Random, secrets.at(x.Item), digests.At(0))
			c.Finish(x.Out[0].Data, secrets.at(x.Item), digests.At(0), nonce[:])
		})
	}
	return job
}

// Verify sets each item's status: OK, Rejected, or Malformed for a key that is off the curve.
func (c *Curve) Verify(status []batch.Status, publics Keys, in *Input, signatures batch.Column) error {
	return scheduler.Run(c.verifyJob(status, &publics, c.suited(in), signatures, c.tableOf(publics.One, in.Items)))
}

func (c *Curve) verifyJob(status []batch.Status, publics *Keys, in *Input, signatures batch.Column, comb *gpu.Table) *gpu.Job {
	job := c.job(c.verify, publics, in)
	c.judging(job, status, publics, signatures, comb, c.verifyComb)
	job.CPU = func(from, to int) { c.verifyRange(status[from:to], publics, in, signatures, from) }
	job.Expect = func(x *gpu.Sample) { c.verifyRange(x.Status, publics, in, signatures, x.Item) }
	return job
}

// judging gives a job what verifying needs, and another kernel if its one key has a comb.
func (c *Curve) judging(job *gpu.Job, status []batch.Status, publics *Keys, signatures batch.Column, comb *gpu.Table, withComb *gpu.Kernel) {
	job.In, job.Status, job.Tag = append(job.In, signatures, publics.Column), status, &c.tag
	if comb != nil {
		job.Kernel, job.Tables = withComb, append(job.Tables, comb)
	}
}

func (c *Curve) verifyRange(status []batch.Status, publics *Keys, in *Input, signatures batch.Column, from int) {
	c.withDigests(in, from, from+len(status), func(digests batch.Column) {
		c.VerifyRange(status, publics.from(from), digests, signatures.From(from), 0, len(status))
	})
}
