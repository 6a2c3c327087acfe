package gpu

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"sync"

	"github.com/warphsm/warphsm/gpu/protocol"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/logging"
)

const (
	// smallJob is the most bytes of a job that travels on the urgent lanes, and may share a launch.
	smallJob = 256 << 10
	// bestLaunch is the bytes of a launch in a large job. Less, and the worker's calls bound the
	// rate; more, and the card waits while the first are copied.
	bestLaunch = 3 << 20
	// busyThreads is about the number of threads that a multiprocessor runs at once.
	busyThreads = 512
)

var errTooLarge = errors.New("an item is too large for a launch")

// A binding is a job on one worker, with its kernel found and its tables in place.
type binding struct {
	*Job
	worker *worker
	queue  *queue
	tables []*placed
	// filling is the table that the job writes, if any. Its builder holds it.
	filling *placed
}

// A piece is the part of a job that one launch does.
type piece struct {
	*binding
	from, to int
	size     int // an upper bound on its bytes in a lane
}

func (w *worker) bind(job *Job, filling *placed) (b *binding, err error) {
	if len(job.In) > maxInputs || len(job.Out) > maxOutputs || len(job.Tables) > maxTables {
		return nil, errors.New("the job has too many columns or tables")
	}
	b = &binding{Job: job, worker: w, filling: filling}
	if b.queue, err = w.queueOf(job.Kernel); err != nil {
		return nil, err
	}
	for _, table := range job.Tables {
		t := filling
		if t == nil || t.id != table.ID {
			if t, err = w.hold(table); err != nil {
				b.unbind()
				return nil, err
			}
		}
		b.tables = append(b.tables, t)
	}
	return b, nil
}

func (b *binding) unbind() {
	for _, t := range b.tables {
		if t != b.filling {
			b.worker.drop(t)
		}
	}
}

// run is the worker's Runner.
func (w *worker) run(job *Job) error { return w.runFilling(job, nil) }

func (w *worker) runFilling(job *Job, filling *placed) error {
	b, err := w.bind(job, filling)
	if err != nil {
		return err
	}
	defer b.unbind()
	_, err = stream([]*binding{b}, &cutter{job: job})
	return err
}

// onGPU does the items from first on, on the workers, and on the CPU whatever they leave undone.
// Some cores may take a share of a large job. It reports whether nothing was left undone.
func (j *Job) onGPU(workers []*worker, first, cores int) bool {
	if len(workers) > 1 && j.bytes(first, j.Items) <= smallJob {
		workers = workers[rand.IntN(len(workers)):][:1]
	}
	var bindings []*binding
	err := errOutOfMemory
	for _, w := range workers {
		var b *binding
		if b, err = w.bind(j, nil); err == nil {
			defer b.unbind()
			bindings = append(bindings, b)
		}
	}
	undone, c := []piece{{from: first, to: j.Items}}, &cutter{job: j, next: first, cores: cores}
	if len(bindings) > 0 {
		undone, err = stream(bindings, c)
	}
	left := 0
	for _, p := range undone {
		left += p.to - p.from
		j.onCPU(p.from, p.to)
	}
	counters.cpuItems.Add(uint64(c.onCores))
	counters.gpuItems.Add(uint64(j.Items - first - left - c.onCores))
	if left > 0 {
		counters.fallbackItems.Add(uint64(left))
		logging.Warn("the CPU finished a batch", "kernel", j.Kernel.Name, "items", left, "cause", err)
	}
	return left == 0
}

// A cutter hands out the pieces of a job, and collects those that fail.
type cutter struct {
	sync.Mutex
	job         *Job
	next, chunk int
	joined      int
	// cores is the goroutines that compute beside the card, and onCores the items that they took.
	cores, onCores int
	undone         []piece
	err            error
}

// stream runs a job's pieces on many lanes at once, each driven by a goroutine, so that the copies
// on the host, the transfers and the kernels all overlap. It returns the pieces that failed.
func stream(bindings []*binding, c *cutter) ([]piece, error) {
	job, first := c.job, c.next
	size := job.bytes(first, job.Items)
	if c.chunk = job.chunk(job.Items-first, size, bindings[0].worker.busy()); size <= smallJob && c.chunk >= job.Items-first {
		p := piece{bindings[0], first, job.Items, size}
		if err := p.queue.merge(p); err != nil {
			return []piece{p}, err
		}
		return nil, nil
	}
	pieces := max((job.Items-first+c.chunk-1)/c.chunk, size/laneSize)
	if size < 16*bestLaunch {
		c.cores = 0
	}
	batch.Together(c.cores+min(pieces, len(bindings)*(protocol.Lanes-protocol.UrgentLanes)), func() { c.drive(bindings) })
	if c.next < job.Items {
		c.undone = append(c.undone, piece{from: c.next, to: job.Items})
	}
	return c.undone, c.err
}

// chunk returns the items for each launch: few enough that a job of middling size spreads its
// copying over many cores, and enough that a launch pays for itself. On a busy worker, other jobs
// have those cores already.
func (j *Job) chunk(items, size int, busy bool) int {
	target := bestLaunch
	if !busy {
		target = min(bestLaunch, max(2*smallJob, size/32))
	}
	return cmp.Or(j.Kernel.Chunk, (items*target+size-1)/size)
}

func (c *cutter) drive(bindings []*binding) {
	c.Lock()
	b, computes := bindings[c.joined%len(bindings)], c.joined < c.cores
	c.joined++
	c.Unlock()
	if computes {
		c.compute()
		return
	}
	for p, ok := c.cut(b); ok; p, ok = c.cut(b) {
		err := errTooLarge
		if p.size <= laneSize {
			// The channel is first come, first served, so large jobs share the lanes evenly.
			err = b.worker.launch(<-b.worker.bulk, []piece{p})
		}
		if err != nil {
			c.Lock()
			c.undone, c.err = append(c.undone, p), cmp.Or(c.err, err)
			c.Unlock()
			if !errors.Is(err, errTooLarge) {
				return
			}
		}
	}
}

func (c *cutter) compute() {
	for {
		c.Lock()
		from, to := c.next, min(c.next+c.job.grain(), c.job.Items)
		c.next, c.onCores = to, c.onCores+to-from
		c.Unlock()
		if from == to {
			return
		}
		c.job.CPU(from, to)
	}
}

func (c *cutter) cut(b *binding) (p piece, ok bool) {
	c.Lock()
	defer c.Unlock()
	if c.next == c.job.Items {
		return p, false
	}
	p = piece{binding: b, from: c.next, to: min(c.next+c.chunk, c.job.Items)}
	for p.size = c.job.bytes(p.from, p.to); p.size > laneSize && p.to > p.from+1; p.size = c.job.bytes(p.from, p.to) {
		p.to = p.from + (p.to-p.from)/2
	}
	c.next = p.to
	return p, true
}

// threads returns how many threads share the piece. Each takes more items as the job grows past
// what keeps the card busy.
func (p *piece) threads() int {
	group := max(1, min(p.Kernel.Group, p.Items/(busyThreads*int(p.worker.hello.Multiprocessors))))
	return (p.to - p.from + group - 1) / group
}
