package eddsa

import (
	"crypto/ed25519"
	"slices"
	"time"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/comb"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/eckey"
	"github.com/warphsm/warphsm/mechanisms/eddsa/edwards"
	"github.com/warphsm/warphsm/mechanisms/gputable"
	"github.com/warphsm/warphsm/mechanisms/stream"
	"github.com/warphsm/warphsm/scheduler"
)

const (
	// group is GROUP of gpu/kernels/invert.cuh, and entrySize the length of a Niels.
	group, entrySize = 8, 3 * edwards.Size
	// longMessage is the length past which one thread of the card would hold up a launch.
	longMessage = 8 << 10
	// tableOnCPU is the items of one public key that pay for its precomputed table, which lasts for the batch.
	tableOnCPU = 256
)

// program is gpu/kernels/ed25519.cu.
var program = gpu.Register(&gpu.Program{Name: "ed25519"})

func init() { program.SelfTest = selfTest }

var (
	signKernel = &gpu.Kernel{
		Program: program, Name: "sign", Cost: 2 * time.Microsecond, Latency: 300 * time.Microsecond, Grain: edwards.Grain, Group: group, WarpTiles: 32,
	}
	verifyKernel     = &gpu.Kernel{Program: program, Name: "verify", Cost: 10 * time.Microsecond, Latency: time.Millisecond, Grain: edwards.Grain}
	verifyCombKernel = &gpu.Kernel{Program: program, Name: "verify_comb", Cost: 3 * time.Microsecond, Latency: 200 * time.Microsecond, Grain: edwards.Grain}

	// signingTable is narrow, because each warp reads every entry of it.
	signingTable   = combOf(&gpu.Kernel{Program: program, Name: "interleaved"}, edwards.Generator.Encoded, 8)
	tableKernel    = &gpu.Kernel{Program: program, Name: "table"}
	verifyingTable = combOf(tableKernel, edwards.Generator.Encoded, 16, 8)

	publicUses = comb.Counter{Limit: 4096, Threshold: comb.PointOnCard}
	withinR    = &gpu.Tag{Column: 1}
)

func combOf(kernel *gpu.Kernel, point []byte, windows ...int) *gpu.Table {
	combs := gputable.Combs{Kernel: kernel, Bits: 8 * edwards.Size, EntrySize: entrySize}
	return combs.Of(string(point), point, windows...)
}

// withBatches gives CKM_EDDSA those of pure Ed25519.
func withBatches(m *mechanisms.Mechanism) *mechanisms.Mechanism {
	type fields = []mechanisms.Field
	message, signature := mechanisms.MessageField, mechanisms.Field{Name: "signature", Width: ed25519.SignatureSize}
	sign := func(call *mechanisms.Batch) error { return run(signing(call)) }
	verify := func(call *mechanisms.Batch) error { return run(verifying(call)) }
	m.Twins = []*mechanisms.Twin{{Framing: stream.Prefixed, Make: &mechanisms.BatchOperation{
		ID: 0xd00, Name: "ed25519-sign", Use: mechanisms.Sign, Suits: isEd25519, Param: isPure, In: fields{message}, Out: fields{signature}, Run: sign,
	}, Check: &mechanisms.BatchOperation{
		ID: 0xd01, Name: "ed25519-verify", Use: mechanisms.Verify, Suits: isEd25519, Param: isPure, In: fields{message, signature}, Run: verify,
	}}}
	m.Batches = []*mechanisms.BatchOperation{{
		ID: 0xd02, Name: "ed25519-verify-public", Param: isPure, In: fields{message, signature, {Name: "public key", Width: edwards.Size}}, Run: verify,
	}}
	return m
}

func isEd25519(key *mechanisms.Key) error {
	if c := keyOf(key).curve; c != Ed25519 {
		return ck.KeySizeRange.Errorf("this operation takes keys on %s, not on %s", Ed25519.Name, c.Name)
	}
	return nil
}

func isPure(param []byte) error {
	p, err := optionalParams(param)
	if err == nil && (p.Prehash || len(p.Context) > 0) {
		return ck.MechanismParamInvalid.Errorf("a batch of Ed25519 takes no context, and does not prehash")
	}
	return err
}

// run leaves a job with a long message to the cores.
func run(job *gpu.Job) error {
	messages := &job.In[0]
	if messages.Width <= longMessage && !slices.ContainsFunc(messages.Spans, func(s batch.Span) bool { return s.Length > longMessage }) {
		return scheduler.Run(job)
	}
	scheduler.Parallel(job.Items, max(1, min(edwards.Grain, job.Items/32)), job.CPU)
	return nil
}

// newJob sends a part of each of the call's keys, if it has any.
func newJob(kernel *gpu.Kernel, call *mechanisms.Batch, part func(*mechanisms.Key) []byte, table *gpu.Table) *gpu.Job {
	job := &gpu.Job{Kernel: kernel, Items: call.Items, In: call.In, Out: call.Out, Status: call.Status, Tables: []*gpu.Table{table}}
	if len(call.Keys) > 0 {
		keys := eckey.PartOfKeys(call, part)
		job.Key, job.Keys, job.KeyIndex, job.KeyCount = keys.One, keys.Each, keys.Index, keys.Count
	}
	return job
}

func secretOf(key *mechanisms.Key) []byte { return key.Scratch }
func publicOf(key *mechanisms.Key) []byte { return keyOf(key).public }

func signing(call *mechanisms.Batch) *gpu.Job {
	job := newJob(signKernel, call, secretOf, signingTable)
	single := func(out []byte, i int) { copy(out, ed25519.Sign(keyOf(call.Key(i)).pair, call.In[0].At(i))) }
	job.CPU = func(from, to int) {
		if clear(call.Status[from:to]); edwards.Outruns(to-from, true) {
			edwards.Sign(call.Out[0], func(i int) []byte { return secretOf(call.Key(i)) }, call.In[0], from, to)
			return
		}
		for i := from; i < to; i++ {
			single(call.Out[0].At(i), i)
		}
	}
	job.Expect = func(x *gpu.Sample) { single(x.Out[0].Data, x.Item) }
	return job
}

// verifying takes the public keys from the call's key objects or, if it has none, its last input.
func verifying(call *mechanisms.Batch) *gpu.Job {
	job := newJob(verifyKernel, call, publicOf, verifyingTable)
	v := &edwards.Verification{Status: call.Status, Messages: call.In[0], Signatures: call.In[1]}
	if v.Publics = func(i int) []byte { return publicOf(call.Key(i)) }; len(call.Keys) == 0 {
		if v.Publics = call.In[2].At; call.In[2].Stride == 0 {
			job.Key = slices.Clone(v.Publics(0))
		}
	}
	if job.Key != nil {
		withTables(job, v)
	}
	single := func(i int) batch.Status {
		if ed25519.Verify(v.Publics(i), v.Messages.At(i), v.Signatures.At(i)) {
			return batch.OK
		}
		return batch.Rejected
	}
	job.CPU = func(from, to int) {
		if edwards.Outruns(to-from, v.Base != nil) {
			v.Run(from, to)
			return
		}
		for i := from; i < to; i++ {
			v.Status[i] = single(i)
		}
	}
	job.Tag, job.Expect = withinR, func(x *gpu.Sample) { x.Status[0] = single(x.Item) }
	return job
}

// withTables gives a job's one public key the precomputed tables that it has been used enough for.
func withTables(job *gpu.Job, v *edwards.Verification) {
	onCard, onCPU := publicUses.Add(job.Key, job.Items), job.Items >= tableOnCPU
	if !onCard && !onCPU || !edwards.IsPoint(job.Key) {
		return
	}
	if onCPU {
		v.Base = &edwards.Base{Encoded: job.Key}
	}
	if onCard {
		job.Kernel, job.Tables = verifyCombKernel, append(job.Tables, combOf(tableKernel, job.Key, 16, 8))
	}
}
