package gpu

import (
	"cmp"
	"errors"
	"sync"
)

const (
	// SmallJob is the most bytes of a job that travels on the urgent streams, and may share a launch.
	SmallJob = 256 << 10
	// MaxParts bounds the jobs in one launch, since one goroutine copies for them all.
	MaxParts = 64
	// MaxMerged bounds their bytes, and leaves room for a decoy.
	MaxMerged = stagingSize - SmallJob
	// busyThreads is about the number of threads that a multiprocessor runs at once.
	busyThreads = 512
)

// ErrTooLarge says that a part has one item, for which no launch has room.
var ErrTooLarge = errors.New("an item is too large for a launch")

// A Binding is a job on one worker, with its kernel found and its tables in place.
type Binding struct {
	*Job
	worker *Worker
	handle uint64
	tables []*placed
	// held is the table that the job fills or checks, if any. The caller holds it.
	held *placed
	// checks is the checksums under way.
	checks sync.WaitGroup
	places [maxTables]*placed // for tables: an allocation under package erase can take microseconds
}

// A Part is the items [From, To) of a job, which one launch does.
type Part struct {
	*Binding
	From, To int
	Size     int // an upper bound on its bytes
	chunk    int // the items of a whole part of its job
	decoy    bool
}

// Bind makes a worker ready for a job, and starts to check its tables. Unbind must follow.
func (w *Worker) Bind(job *Job) (*Binding, error) {
	b, err := w.bind(job, nil)
	if err == nil {
		b.checkTables()
	}
	return b, err
}

func (w *Worker) bind(job *Job, held *placed) (b *Binding, err error) {
	if len(job.In) > maxInputs || len(job.Out) > maxOutputs || len(job.Tables) > maxTables {
		return nil, errors.New("the job has too many columns or tables")
	}
	b = &Binding{Job: job, worker: w, held: held}
	b.tables = b.places[:0]
	if b.handle, err = w.handleOf(job.Kernel); err != nil {
		return nil, err
	}
	for _, table := range job.Tables {
		t := held
		if t == nil || t.id != table.ID {
			if t, err = w.hold(table); err != nil {
				_ = b.Unbind()
				return nil, err
			}
		}
		b.tables = append(b.tables, t)
	}
	return b, nil
}

// Unbind returns the fault for which the worker was retired, if it was. Then no result counts.
func (b *Binding) Unbind() error {
	b.checks.Wait()
	for _, t := range b.tables {
		if t != b.held {
			b.worker.drop(t)
		}
	}
	if fault := b.worker.fault.Load(); fault != nil {
		return *fault
	}
	return nil
}

// Worker returns the one that the job is bound to.
func (b *Binding) Worker() *Worker { return b.worker }

// Cut returns a part of at most so many items that fits a launch, or else a single item. Chunk is
// the items that most parts of the job have.
func (b *Binding) Cut(from, items, chunk int) Part {
	p := Part{Binding: b, From: from, To: min(from+items, b.Items), chunk: chunk}
	for p.Size = b.Bytes(from, p.To); p.Size > b.Room() && p.To > from+1; p.Size = b.Bytes(from, p.To) {
		p.To = from + (p.To-from)/2
	}
	return p
}

// threads returns how many threads or tiles share the part. Each takes more items as the job grows
// past what keeps the card busy. A short part has as many threads as a whole one, and so ends sooner.
func (p *Part) threads() int {
	items, group := p.To-p.From, max(1, min(p.Kernel.Group, p.Items/(cmp.Or(p.Kernel.Busy, busyThreads)*int(p.worker.hello.Multiprocessors))))
	if p.chunk > items {
		group = (group*items + p.chunk - 1) / p.chunk
	}
	unit := max(1, p.Kernel.WarpTiles)
	return (items + group*unit - 1) / (group * unit) * unit
}

// runner returns the Runner of a self-test, or of the jobs that fill a table.
func (w *Worker) runner(held *placed) Runner {
	return func(job *Job) error {
		if err := job.Checkable(); err != nil {
			return err
		}
		return w.runHolding(job, held)
	}
}

// runHolding makes one launch after another: the worker's own jobs have little to copy.
func (w *Worker) runHolding(job *Job, held *placed) error {
	b, err := w.bind(job, held)
	if err != nil {
		return err
	}
	defer b.Unbind() //nolint:errcheck // whoever uses the worker next finds the fault
	for p := (Part{}); p.To < job.Items && err == nil; {
		if p = b.Cut(p.To, cmp.Or(job.Kernel.Chunk, job.Items), 0); p.Size <= SmallJob {
			err = LaunchSmall(p)
		} else {
			err = Launch(p)
		}
	}
	return err
}
