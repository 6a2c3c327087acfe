package scheduler

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/gpu/protocol"
	"github.com/warphsm/warphsm/internal/logging"
)

const (
	// bestLaunch is the bytes of a launch in a large job. Less, and the worker's calls bound the
	// rate; more, and the card waits while the first are copied.
	bestLaunch = 4 << 20
	// largeJob is the bytes from which a job's launches taper, and cores may take a share of it.
	largeJob = 48 << 20
	// largeStreams is the most launches of a large job that a worker has under way.
	largeStreams = protocol.Streams - protocol.UrgentStreams
	// smallStreams is the most small launches of a kernel, so that a slow one leaves a stream to the others.
	smallStreams = protocol.UrgentStreams - 1
)

// launches merges the small jobs of one kernel on one worker. Jobs count as no items here, so none is
// held back while there is a stream for it.
var launches = queues[launchKind, gpu.Part]{
	runners: smallStreams, most: size{batches: gpu.MaxParts, bytes: gpu.MaxMerged},
	run: func(_ launchKind, jobs []entry[gpu.Part]) error {
		parts := make([]gpu.Part, 0, gpu.MaxParts)
		for i := range jobs {
			parts = append(parts, jobs[i].batch)
		}
		counters.merged.Add(uint64(len(jobs) - 1))
		return gpu.LaunchSmall(parts...)
	},
}

type launchKind struct {
	worker *gpu.Worker
	kernel *gpu.Kernel
}

// onGPU does the items from first on, on the workers, and on the CPU whatever they leave undone.
// Some cores may take a share of a large job. It reports whether nothing was left undone.
func onGPU(job *gpu.Job, workers []*gpu.Worker, first, cores int) bool {
	p := &pipeline{job: job, next: first, cores: cores}
	if fault := p.run(workers); fault != nil {
		p.undone, p.err, p.onCores = []gpu.Part{{From: first, To: job.Items}}, fault, 0
	}
	left := 0
	for _, part := range p.undone {
		left += part.To - part.From
		onCPU(job, part.From, part.To)
	}
	counters.cpuItems.Add(uint64(p.onCores))
	counters.gpuItems.Add(uint64(job.Items - first - left - p.onCores))
	if left > 0 {
		counters.fallbackItems.Add(uint64(left))
		logging.Warn("the CPU finished a batch", "kernel", job.Kernel.Name, "items", left, "cause", p.err)
	}
	return left == 0
}

// A pipeline cuts a job into launches, and collects those that fail. It runs them on many streams at
// once, each driven by a goroutine, so that the copies on the host, the transfers and the kernels overlap.
type pipeline struct {
	sync.Mutex
	job         *gpu.Job
	bindings    []*gpu.Binding
	one         [1]*gpu.Binding // for bindings: an allocation under package erase can take microseconds
	next, chunk int
	// tapered makes the first and last launches smaller, for a kernel that is quick beside its copies.
	tapered      bool
	joined, cuts int
	// cores is the goroutines that compute beside the card, and onCores the items that they took.
	cores, onCores int
	undone         []gpu.Part
	err            error
}

// run returns the fault of a worker that was retired meanwhile.
func (p *pipeline) run(workers []*gpu.Worker) (fault error) {
	bytes := p.job.Bytes(p.next, p.job.Items)
	if len(workers) > 1 && bytes <= gpu.SmallJob {
		workers = workers[rand.IntN(len(workers)):][:1]
	}
	defer func() {
		for _, b := range p.bindings {
			fault = cmp.Or(b.Unbind(), fault)
		}
	}()
	p.bindings = p.one[:0]
	err := gpu.ErrOutOfMemory
	for _, w := range workers {
		var b *gpu.Binding
		if b, err = w.Bind(p.job); err == nil {
			p.bindings = append(p.bindings, b)
		}
	}
	if len(p.bindings) > 0 {
		p.launchAll(bytes)
	}
	if p.next < p.job.Items {
		p.fail(gpu.Part{From: p.next, To: p.job.Items}, err)
	}
	return nil
}

func (p *pipeline) launchAll(bytes int) {
	b, items := p.bindings[0], p.job.Items-p.next
	busy := b.Worker().Busy()
	if p.chunk = chunk(p.job, items, bytes, busy); bytes <= gpu.SmallJob && p.chunk >= items {
		part := gpu.Part{Binding: b, From: p.next, To: p.job.Items, Size: bytes}
		p.next = part.To
		if err := launches.do(launchKind{b.Worker(), p.job.Kernel}, entry[gpu.Part]{batch: part, bytes: bytes}); err != nil {
			p.fail(part, err)
		}
		return
	}
	if bytes < largeJob {
		p.cores = 0
	} else {
		p.chunk = inWholeBlocks(p.chunk)
	}
	p.tapered = bytes >= largeJob && !busy && p.job.Kernel.Latency <= time.Millisecond
	parts := max((items+p.chunk-1)/p.chunk, bytes/p.job.Room())
	if drivers := p.cores + min(parts, len(p.bindings)*largeStreams); drivers > 1 {
		Together(drivers, p.drive)
	} else {
		p.drive()
	}
}

// chunk returns the items for each launch: few enough that a job of middling size spreads its
// copying over many cores, and enough that a launch pays for itself. On a busy worker, other jobs
// have those cores already. A pairing dwarfs its copies, and each launch's decoy takes a whole block.
func chunk(job *gpu.Job, items, bytes int, busy bool) int {
	target := bestLaunch
	if !busy && job.Kernel.Latency < 5*time.Millisecond {
		target = min(bestLaunch, max(2*gpu.SmallJob, bytes/32))
	}
	parts := (bytes + target - 1) / target
	return cmp.Or(job.Kernel.Chunk, (items+parts-1)/parts)
}

// inWholeBlocks rounds a launch of many items down. A block of threads that is partly empty holds its place as long as a full one.
func inWholeBlocks(items int) int {
	const block = 256
	if items < 16*block {
		return items
	}
	return items - items%block
}

func (p *pipeline) drive() {
	p.Lock()
	b, computes := p.bindings[p.joined%len(p.bindings)], p.joined < p.cores
	p.joined++
	p.Unlock()
	if computes {
		p.compute()
		return
	}
	for part, ok := p.cut(b); ok; part, ok = p.cut(b) {
		if err := gpu.Launch(part); err != nil {
			if p.fail(part, err); !errors.Is(err, gpu.ErrTooLarge) {
				return
			}
		}
	}
}

func (p *pipeline) fail(part gpu.Part, err error) {
	p.Lock()
	defer p.Unlock()
	p.undone, p.err = append(p.undone, part), cmp.Or(p.err, err)
}

func (p *pipeline) compute() {
	for {
		p.Lock()
		from, to := p.next, min(p.next+grain(p.job), p.job.Items)
		p.next, p.onCores = to, p.onCores+to-from
		p.Unlock()
		if from == to {
			return
		}
		p.job.CPU(from, to)
	}
}

func (p *pipeline) cut(b *gpu.Binding) (part gpu.Part, ok bool) {
	p.Lock()
	defer p.Unlock()
	if p.next == p.job.Items {
		return part, false
	}
	items := p.chunk
	if p.cuts++; p.tapered { // the card idles while the first part is copied in, and the last out
		items = inWholeBlocks(min(items, 1+max(p.chunk/8, p.chunk*p.cuts/largeStreams), 1+max(p.chunk/4, 2*(p.job.Items-p.next)/largeStreams)))
	}
	part = b.Cut(p.next, items, p.chunk)
	p.next = part.To
	return part, true
}
