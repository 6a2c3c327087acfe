package mldsa

import (
	"cmp"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/pqkey"
	"github.com/warphsm/warphsm/mechanisms/stream"
	"github.com/warphsm/warphsm/scheduler"
)

// program is gpu/kernels/mldsa.cu.
var program = gpu.Register(&gpu.Program{Name: "mldsa"})

func init() { program.SelfTest = selfTest }

var (
	matrixKernel = &gpu.Kernel{Program: program, Name: "matrix"}
	// challengeTag is the start of a signature's c̃.
	challengeTag = &gpu.Tag{Column: 1}
)

const (
	// longestOnCard is the bytes of a message that a warp hashes in about a quarter of a millisecond.
	longestOnCard = 16 << 10
	// launchBytes leaves each item room for a short message, within the 4 MiB of a launch that has a decoy.
	launchBytes = 3900 << 10
)

// A kernelSet serves one parameter set. The kernels are the same for all, but their timings are not.
type kernelSet struct {
	*pqkey.Set
	signing, verifying pqkey.Kernels
	// verifyingPublic takes the keys from a column.
	verifyingPublic pqkey.Kernels
	crowd           *scheduler.Crowd[*mechanisms.Key]
}

var kernels = []*kernelSet{kernelsOf(Family.Sets[0]), kernelsOf(Family.Sets[1]), kernelsOf(Family.Sets[2])}

func kernelsOf(set *pqkey.Set) *kernelSet {
	cost := time.Duration(set.Index()+2) * 6 * time.Microsecond
	s := &kernelSet{
		Set:             set,
		signing:         pqkey.KernelsLike(gpu.Kernel{Program: program, Name: "sign", Cost: 10 * cost, Latency: time.Millisecond}),
		verifying:       verifier(gpu.Kernel{Cost: cost, Grain: 16, Chunk: launchBytes / set.ResultSize}),
		verifyingPublic: verifier(gpu.Kernel{Cost: 5 * cost, Grain: 4, Chunk: launchBytes / (set.ResultSize + set.PublicSize)}),
	}
	s.crowd = scheduler.NewCrowd(s.signing.WithTable, func(b *scheduler.Batch[*mechanisms.Key], card gpu.Runner) error {
		call := &mechanisms.Batch{Items: b.Items, Keys: b.Keys, KeyIndex: b.KeyIndex, In: b.In, Out: b.Out, Status: b.Status}
		job := s.signatures(work{Batch: call})
		if card != nil {
			return card(job)
		}
		job.CPU(0, job.Items)
		return nil
	})
	return s
}

// verifier returns two copies of the one kernel that verifies, which differ in their timings.
func verifier(k gpu.Kernel) pqkey.Kernels {
	k.Program, k.Name = program, "verify"
	return pqkey.Kernels{WithTable: new(k), WithoutTable: new(k)}
}

// join reports whether the crowd has signed for a single call.
func join(crowd *scheduler.Crowd[*mechanisms.Key], key *mechanisms.Key, out, random, mu []byte) bool {
	status, err := crowd.Join(key, []batch.Column{batch.Fixed(mu, hashSize), batch.Fixed(random, randomSize)}, []batch.Column{batch.Fixed(out, len(out))})
	return err == nil && status == batch.OK
}

func withBatches(m *mechanisms.Mechanism) *mechanisms.Mechanism {
	type fields = []mechanisms.Field
	message := mechanisms.MessageField
	for _, s := range kernels {
		signature := mechanisms.Field{Name: "signature", Width: s.ResultSize}
		m.Twins = append(m.Twins, &mechanisms.Twin{
			Framing: stream.Prefixed,
			Make:    s.describe(0xb00, "sign", mechanisms.Sign, fields{message}, signature),
			Check:   s.describe(0xb01, "verify", mechanisms.Verify, fields{message, signature}),
		})
		m.Batches = append(m.Batches, s.describe(0xb02, "verify-public", mechanisms.Digest, fields{message, signature, {Name: "public key", Width: s.PublicSize}}))
	}
	return m
}

func (s *kernelSet) describe(id uint32, name string, use mechanisms.Use, in []mechanisms.Field, out ...mechanisms.Field) *mechanisms.BatchOperation {
	check := func(param []byte) error {
		p, err := optionalParams(param)
		return cmp.Or(err, checkParams(p, use == mechanisms.Sign))
	}
	run := func(call *mechanisms.Batch) error {
		p, err := optionalParams(call.Param)
		if err != nil {
			return err
		}
		w := s.workOf(*call, p.Context)
		if use != mechanisms.Sign {
			return scheduler.Run(s.verification(w))
		}
		if p.Hedge == ck.DeterministicRequired {
			w.In = append(w.In, batch.Shared(make([]byte, randomSize)))
		}
		return scheduler.Run(s.signatures(w))
	}
	return s.Describe(&mechanisms.BatchOperation{ID: id, Name: name, Use: use, Param: check, In: in, Out: out, Run: run})
}

// work is a call whose first input has the messages that follow the prefix in M′ or, without a prefix, their μ.
type work struct {
	*mechanisms.Batch
	prefix []byte
}

// workOf hashes on the cores if a message is long.
func (s *kernelSet) workOf(call mechanisms.Batch, context []byte) work {
	call.In = slices.Clone(call.In)
	w, messages := work{&call, append([]byte{0, byte(len(context))}, context...)}, &call.In[0]
	if messages.Width <= longestOnCard && !slices.ContainsFunc(messages.Spans, func(span batch.Span) bool { return span.Length > longestOnCard }) {
		return w
	}
	hashes := batch.Blank(call.Items, hashSize)
	scheduler.Parallel(call.Items, 1, func(i, _ int) {
		w.withMu(s.Set, i, func(_ *half, mu []byte) { copy(hashes.At(i), mu) })
	})
	*messages = hashes
	return work{Batch: &call}
}

// withMu lends use an item's key and μ.
func (w work) withMu(set *pqkey.Set, item int, use func(key *half, mu []byte)) {
	parsed, _ := set.KeyOf(w.Batch, item) // any bytes of its length are a public key
	key := parsed.(*half)
	if w.prefix == nil {
		use(key, w.In[0].At(item))
		return
	}
	h := shake256.Start()
	defer h.End()
	_, _ = h.Update(nil, key.tr)
	_, _ = h.Update(nil, w.prefix)
	use(key, h.Sum(w.In[0].At(item)))
}

// job completes the Params of mldsa.cu.
func (s *kernelSet) job(kernel pqkey.Kernels, w work) *gpu.Job {
	job, hashed := s.Job(kernel, matrixKernel, w.Batch), byte(0)
	if w.prefix == nil {
		hashed = 1
	}
	job.Params = append(append(job.Params, hashed), w.prefix...)
	return job
}

// signatures draws each item's rnd, unless that is a second input.
func (s *kernelSet) signatures(w work) *gpu.Job {
	job := s.job(s.signing, w)
	item := func(i int, out, random []byte) {
		if len(w.In) > 1 {
			random = w.In[1].At(i)
		}
		w.withMu(s.Set, i, func(key *half, mu []byte) {
			signature, _ := key.sign(random, mu) // it cannot fail
			copy(out, signature)
		})
	}
	job.CPU = func(from, to int) {
		random := make([]byte, randomSize)
		for i := from; i < to; i++ {
			_, _ = rand.Read(random)
			item(i, w.Out[0].At(i), random)
			w.Status[i] = batch.OK
		}
	}
	job.Expect = func(x *gpu.Sample) { item(x.Item, x.Out[0].Data, pqkey.Drawn(x)) }
	return job
}

func (s *kernelSet) verification(w work) *gpu.Job {
	kernel := s.verifying
	if len(w.Keys) == 0 {
		kernel = s.verifyingPublic
	}
	job := s.job(kernel, w)
	item := func(i int) (status batch.Status) {
		w.withMu(s.Set, i, func(key *half, mu []byte) {
			if !key.verify(w.In[1].At(i), mu) {
				status = batch.Rejected
			}
		})
		return status
	}
	job.CPU = func(from, to int) {
		for i := from; i < to; i++ {
			w.Status[i] = item(i)
		}
	}
	job.Tag, job.Expect = challengeTag, func(x *gpu.Sample) { x.Status[0] = item(x.Item) }
	return job
}

// selfTest has gmsm check each set.
func selfTest(run gpu.Runner) error {
	message := []byte("self-test of ML-DSA")
	for _, s := range kernels {
		private, public := s.TestPair(Family)
		signed := pqkey.OneItem(private, [][]byte{message}, s.ResultSize)
		if err := run(s.signatures(s.workOf(*signed, nil))); err != nil {
			return err
		}
		verified := pqkey.OneItem(public, [][]byte{message, signed.Out[0].Data})
		if err := run(s.verification(s.workOf(*verified, nil))); err != nil {
			return err
		}
		if verified.Status[0] != batch.OK {
			return errors.New("it refuses a valid signature")
		}
	}
	return nil
}
