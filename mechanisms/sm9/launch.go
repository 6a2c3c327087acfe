package sm9

import (
	"slices"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/comb"
	"github.com/warphsm/warphsm/internal/field"
	"github.com/warphsm/warphsm/mechanisms/gputable"
	"github.com/warphsm/warphsm/mechanisms/sm2/scheme"
	"github.com/warphsm/warphsm/mechanisms/sm3"
	"github.com/warphsm/warphsm/mechanisms/sm9/bn"
)

// program is gpu/kernels/sm9.cu. Its self-test refers to the operations, so init sets that.
var program = gpu.Register(&gpu.Program{Name: "sm9"})

func init() {
	program.SelfTest = func(run gpu.Runner) error {
		return checkExamples(func(op *Operation, job *Job) error { return run(op.launch(job)) })
	}
}

// The layout of Params in gpu/kernels/sm9_item.cuh.
const (
	paramNonce    = 0
	paramDelivery = paramNonce + field.Size
	paramMaster   = paramDelivery + sm3.Size
	paramHID      = paramMaster + bn.G2Size
	paramFixed    = paramHID + 1
	// paramVariant is set for delivery, for encryption, for an initiator, for an identity's lines,
	// and for the table of a batch's signers.
	paramVariant   = paramFixed + 1
	paramPerDevice = paramVariant + 1
	paramsSize     = paramPerDevice + 1
)

// The tags are the low half of a signature's h, and the start of C3 and of a confirmation.
var (
	signatureTag    = &gpu.Tag{Column: 2, Offset: field.Size / 2}
	c3Tag           = &gpu.Tag{Offset: PointSize}
	confirmationTag = &gpu.Tag{Column: peerConfirmation}
)

// A launch is a job in the form that its kernel takes.
type launch struct {
	gpu.Job
	job    *Job
	master *master
}

func (op *Operation) launch(job *Job) *gpu.Job {
	m := job.master()
	l := &launch{job: job, master: m, Job: gpu.Job{
		Kernel: op.kernel, Items: job.Items, In: slices.Clip(job.In), Out: job.Out, Status: job.Status,
		Params: make([]byte, paramsSize), Key: job.Keys[0].Secret,
		CPU: func(from, to int) { op.cpu.run(job, m, from, to) },
		Expect: func(x *gpu.Sample) {
			item := job.slice(x.Item, 1)
			item.Out, item.Status, item.sample = x.Out, x.Status, &sample{Random: x.Random}
			op.cpu.run(item, m, 0, 1)
		},
	}}
	if team := teams[op]; team != nil && !job.alone {
		l.Kernel = &team.Kernel
	}
	if len(job.Keys) > 1 && l.Key != nil {
		l.Key, l.Keys = nil, func(k int) []byte { return job.Keys[k].Secret }
		l.KeyIndex, l.KeyCount = job.KeyIndex, len(job.Keys)
	}
	copy(l.Params[paramMaster:], m.point)
	l.Params[paramHID] = m.domain.HID()
	l.Params[paramFixed] = byte(copy(l.Params[paramNonce:], job.nonce))
	op.prepare(l)
	return &l.Job
}

func (l *launch) setVariant(set bool) {
	if set {
		l.Params[paramVariant] = 1
	}
}

func (l *launch) add(table *gpu.Table) { l.Tables = append(l.Tables, table) }

// addPublic adds the table of a public base, as wide as the master key's uses pay for.
func (l *launch) addPublic(kind *gputable.Combs, base []byte) {
	l.add(kind.Of(string(base), base, windows(l.master.uses.Reach(comb.WideMasterOnCard))...))
}

// soleKey returns the key of all items, if that has been used enough for a table. Package gpu wipes
// the table when the key is released.
func (l *launch) soleKey() *Key {
	if key := l.job.Keys[0]; len(l.job.Keys) == 1 {
		if key.uses.Add(l.Items); key.uses.Reach(comb.UserOnCard) || l.job.eager {
			return key
		}
	}
	return nil
}

func (l *launch) forExtract() {
	if d := l.job.Delivery; d != nil {
		l.setVariant(true)
		copy(l.Params[paramDelivery:], d.key[:])
		if d.perDevice {
			l.Params[paramPerDevice] = 1
		}
	}
	// A warp reads every entry of the table. A wider one pays only if the card has work to hide that.
	window := 8
	if l.Items > 1<<19 {
		window = 10
	}
	if len(l.master.point) == bn.G2Size {
		l.add(interleaved(g1Tables, interleaveG1, generator1, window))
	} else {
		l.add(interleaved(g2Tables, interleaveG2, generator2, window))
	}
}

func (l *launch) forSign() {
	l.addPublic(gtTables, l.master.g())
	if key := l.soleKey(); key != nil {
		l.add(g1Tables.Of(key, key.Secret, windows(key.uses.Reach(comb.WideUserOnCard))...))
		l.Tables[1].Owner = key.Owner
	} else if keys := l.job.Keys; len(keys) > 1 && (l.Items >= signersAfter+len(keys)*signersEach || l.job.eager) {
		l.setVariant(true)
		l.add(signersTable(keys))
		l.job.owner = l.Tables[1].Owner
	}
}

func (l *launch) forVerify() {
	l.Tag = signatureTag
	l.addPublic(gtTables, l.master.g())
	identities := &l.In[0]
	if identities.Spans == nil && identities.Stride == 0 && (l.Items >= comb.UserOnCard || l.job.eager) {
		if q := l.master.identityPoint(identities.At(0)); !scheme.IsZero(q) {
			l.setVariant(true)
			l.add(linesTable(string(q), q))
			return
		}
	}
	l.addPublic(g2Tables, generator2)
}

func (l *launch) forIdentities() {
	l.addPublic(g1Tables, generator1)
	l.addPublic(g1Tables, l.master.point)
}

func (l *launch) forSend() {
	l.forIdentities()
	l.addPublic(gtTables, l.master.g())
}

func (l *launch) forReceive() {
	l.In = append(l.In, l.job.ownIdentities())
	if key := l.soleKey(); key != nil {
		lines := linesTable(key, key.Secret)
		lines.Owner = key.Owner
		l.add(lines)
	}
}

func (l *launch) forEncrypt() {
	l.setVariant(true)
	l.forSend()
}

func (l *launch) forDecrypt() {
	l.Tag = c3Tag
	l.setVariant(true)
	l.forReceive()
}

func (l *launch) forFinish() {
	l.Tag = confirmationTag
	l.setVariant(l.job.Initiator)
	l.forSend()
	l.forReceive()
}

// ownIdentities returns a column with the identity of each item's key.
func (j *Job) ownIdentities() batch.Column {
	if len(j.Keys) == 1 {
		return batch.Shared(j.Keys[0].Identity)
	}
	identities := make([][]byte, len(j.Keys))
	for k, key := range j.Keys {
		identities[k] = key.Identity
	}
	byKey := batch.Of(identities...)
	column := batch.Ragged(byKey.Data, make([]batch.Span, j.Items))
	for i, k := range j.KeyIndex {
		column.Spans[i] = byKey.Spans[k]
	}
	return column
}
