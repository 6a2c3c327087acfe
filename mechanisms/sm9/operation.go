package sm9

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/field"
	"github.com/warphsm/warphsm/scheduler"
)

// An Operation is one algorithm, with its code for the CPU and its kernel.
type Operation struct {
	cpu    steps
	kernel *gpu.Kernel
	// prepare adds the tables and columns that the kernel needs beside the job's own.
	prepare func(*launch)
}

type (
	one   = field.Element
	eight = field.Lanes
)

// The operations, with their key and columns. Unless it is given here, a width is the caller's choice.
var (
	// ExtractSigning and ExtractDecryption take a master key: identity -> user key, or with the
	// job's Delivery, the key wrapped for delivery.
	ExtractSigning    = &Operation{steps{extract[one], extract[eight], pointStack}, extraction("extract_g1", 4, 400), (*launch).forExtract}
	ExtractDecryption = &Operation{steps{extract[one], extract[eight], pointStack}, extraction("extract_g2", 8, 800), (*launch).forExtract}
	// Sign takes a user key: message -> signature.
	Sign = &Operation{steps{sign[one], sign[eight], towerStack}, kernel("sign", 22, 1500), (*launch).forSign}
	// Verify takes a public key: identity, message, signature.
	Verify = &Operation{steps{verify[one], verify[eight], towerStack}, kernel("verify", 60, 9000), (*launch).forVerify}
	// Encapsulate takes a public key: identity -> C, key.
	Encapsulate = &Operation{steps{encapsulate[one], encapsulate[eight], towerStack}, kernel("encapsulate", 20, 1000), (*launch).forSend}
	// Decapsulate takes a user key: C -> key.
	Decapsulate = &Operation{steps{decapsulate[one], decapsulate[eight], towerStack}, kernel("decapsulate", 45, 8000), (*launch).forReceive}
	// Encrypt takes a public key: identity, message -> C1‖C3‖C2.
	Encrypt = &Operation{steps{encrypt[one], encrypt[eight], towerStack}, kernel("encapsulate", 20, 1000), (*launch).forEncrypt}
	// Decrypt takes a user key: C1‖C3‖C2 -> message.
	Decrypt = &Operation{steps{decrypt[one], decrypt[eight], towerStack}, kernel("decapsulate", 45, 8000), (*launch).forDecrypt}
	// ExchangeStart takes a user key: peer's identity -> R, ticket.
	ExchangeStart = &Operation{steps{exchangeStart[one], exchangeStart[eight], pointStack}, kernel("exchange_start", 7, 400), (*launch).forIdentities}
	// ExchangeFinish takes a user key: peer's identity, ticket, peer's R, peer's confirmation or
	// nothing -> key, confirmation to send, confirmation to expect.
	ExchangeFinish = &Operation{steps{exchangeFinish[one], exchangeFinish[eight], towerStack}, kernel("exchange_finish", 90, 13000), (*launch).forFinish}
)

// kernel takes first guesses, in microseconds, at an item on one core and at a launch.
func kernel(name string, cost, latency time.Duration) *gpu.Kernel {
	return &gpu.Kernel{
		Program: program, Name: name, Cost: cost * time.Microsecond, Latency: latency * time.Microsecond,
		Grain: 2 * field.LaneCount, Secret: name != "sign" && name != "verify",
	}
}

// extraction is kernel for those whose threads take up to GROUP items (gpu/kernels/invert.cuh).
func extraction(name string, cost, latency time.Duration) *gpu.Kernel {
	k := kernel(name, cost, latency)
	k.Group, k.WarpTiles = 8, 32
	return k
}

// A team is the kernel that gives each item of an operation many threads (gpu/kernels/sm9_team.cuh).
// It does fewer items a second, but finishes first while no more than most are under way.
type team struct {
	gpu.Kernel
	most int64
}

var (
	teams = map[*Operation]*team{
		Sign: teamOf(Sign, 2<<10), Verify: teamOf(Verify, 12<<10), Decapsulate: teamOf(Decapsulate, 12<<10), Decrypt: teamOf(Decrypt, 12<<10),
	}
	// underWay counts the items of those operations.
	underWay atomic.Int64
)

func teamOf(op *Operation, most int64) *team {
	t := &team{*op.kernel, most}
	t.Name, t.Latency, t.WarpTiles = "team_"+t.Name, t.Latency/5, 2
	return t
}

// A Runner does a job whose keys are all of one domain.
type Runner func(op *Operation, job *Job) error

// OnThisThread is the Runner of single calls: it stays on the calling goroutine.
func OnThisThread(op *Operation, job *Job) error {
	op.cpu.run(job, job.master(), 0, job.Items)
	return nil
}

// Scheduled is the Runner of batches: it uses all cores, or the GPU.
func Scheduled(op *Operation, job *Job) error {
	if team := teams[op]; team != nil {
		defer underWay.Add(-int64(job.Items))
		job.alone = underWay.Add(int64(job.Items)) > team.most || job.alone
	}
	launch := op.launch(job)
	defer clear(launch.Params)
	defer gpu.Forget(job.owner)
	if job.run != nil {
		return job.run(launch)
	}
	return scheduler.Run(launch)
}

// inParts does a job that takes several passes, and does all again if the card proves faulty.
func (j *Job) inParts(passes func(whole *Job) error) error {
	if j.run != nil {
		return passes(j)
	}
	return scheduler.RunAll(func(run gpu.Runner) error {
		whole := *j
		whole.run = run
		return passes(&whole)
	})
}

// master returns the job's master key, and counts the job's items toward its tables.
func (j *Job) master() *master {
	m := j.Keys[0].Domain.master()
	m.uses.Add(j.Items)
	return m
}

// Run does a job. The items of one pass share their master key's tables, so a job with keys of
// several domains is run as one job for each.
func (op *Operation) Run(job *Job, run Runner) error {
	if !job.mixed() {
		return run(op, job)
	}
	return job.inParts(func(whole *Job) error { return op.runByDomain(whole, run) })
}

func (op *Operation) runByDomain(job *Job, run Runner) error {
	domains, places := job.domains()
	for i, k := range job.KeyIndex {
		d := places[k].domain
		d.items, d.keyIndex = append(d.items, i), append(d.keyIndex, places[k].key)
	}
	for _, d := range domains {
		if len(d.items) == 0 {
			continue
		}
		part := job.subset(d)
		if err := run(op, part); err != nil {
			return err
		}
		for n, i := range d.items {
			job.Status[i] = part.Status[n]
		}
	}
	return nil
}

func (j *Job) mixed() bool {
	return slices.ContainsFunc(j.Keys[1:], func(key *Key) bool { return key.Domain != j.Keys[0].Domain })
}

// A domainPart is the keys of a job that have one domain, and their items.
type domainPart struct {
	keys     []*Key
	items    []int
	keyIndex []uint32
}

// A keyPlace is where a job's key is among those of its domain.
type keyPlace struct {
	domain *domainPart
	key    uint32
}

func (j *Job) domains() (map[Domain]*domainPart, []keyPlace) {
	domains, places := map[Domain]*domainPart{}, make([]keyPlace, len(j.Keys))
	for k, key := range j.Keys {
		d := domains[key.Domain]
		if d == nil {
			d = new(domainPart)
			domains[key.Domain] = d
		}
		places[k], d.keys = keyPlace{d, uint32(len(d.keys))}, append(d.keys, key)
	}
	return domains, places
}

// subset returns a job of some items, over the same memory but for its statuses.
func (j *Job) subset(d *domainPart) *Job {
	part := *j
	part.Items, part.Status = len(d.items), make([]batch.Status, len(d.items))
	part.In, part.Out = pick(j.In, d.items), pick(j.Out, d.items)
	part.Keys, part.KeyIndex = d.keys, d.keyIndex
	return &part
}

func pick(columns []batch.Column, items []int) []batch.Column {
	picked := make([]batch.Column, len(columns))
	for c, column := range columns {
		picked[c] = batch.Ragged(column.Data, make([]batch.Span, len(items)))
		for n, i := range items {
			picked[c].Spans[n] = column.Span(i)
		}
	}
	return picked
}
