package scheduler

import (
	"math"

	"github.com/warphsm/warphsm/internal/batch"
)

const (
	// A batch of largeItems or largeBytes gains less from merging than the copy costs.
	largeItems = 2048
	largeBytes = 256 << 10
	// A merged batch has at most mergedItems and mergedBytes.
	mergedItems = 32 << 10
	mergedBytes = 4 << 20
)

// A Request is a batch that has passed every check that it would meet alone. Its Kind is all that
// batches must have in common to run as one, such as their operation and its parameter.
type Request[Kind, Key comparable] struct {
	Batch[Key]
	Kind Kind
	// Done takes the outcome of a request that is submitted.
	Done func(error)
}

// A Merger runs small batches that wait at the same time as one, each item under its own key.
type Merger[Kind, Key comparable] struct {
	queues queues[Kind, *Batch[Key]]
}

// NewMerger returns one that has so many batches of a kind running at a time. Run gets each, with the
// number of requests in it. Outputs and statuses of a merged batch lie in memory that has served others.
func NewMerger[Kind, Key comparable](runners int, memory Memory, run func(kind Kind, b *Batch[Key], requests int) error) *Merger[Kind, Key] {
	return &Merger[Kind, Key]{queues[Kind, *Batch[Key]]{
		runners: runners, most: size{math.MaxInt, mergedItems, mergedBytes},
		run: func(kind Kind, batches []entry[*Batch[Key]]) error {
			if len(batches) == 1 {
				return run(kind, batches[0].batch, 1)
			}
			j := joined[Key]{parts: batches, memory: memory}
			defer j.free()
			j.join()
			err := run(kind, &j.Batch, len(batches))
			if err == nil {
				j.scatter()
			}
			return err
		},
	}}
}

func (b *Batch[Key]) entry() (e entry[*Batch[Key]], large bool) {
	bytes := batch.PackedSizes(b.In, b.Items) + batch.PackedSizes(b.Out, b.Items)
	return entry[*Batch[Key]]{batch: b, items: b.Items, bytes: bytes}, b.Items >= largeItems || bytes >= largeBytes
}

// Do waits for a request. Alone, it runs at once on the calling goroutine.
func (m *Merger[Kind, Key]) Do(r *Request[Kind, Key]) error {
	e, large := r.entry()
	if large {
		return m.queues.guarded(r.Kind, []entry[*Batch[Key]]{e})
	}
	return m.queues.do(r.Kind, e)
}

// Submit starts a caller's requests in the background. Neighbours of one kind enter their queue together.
func (m *Merger[Kind, Key]) Submit(from *Caller, requests []*Request[Kind, Key]) {
	small := make([]entry[*Batch[Key]], 0, min(len(requests), 64))
	for i, r := range requests {
		if e, large := r.entry(); large {
			from.start(func() { r.Done(m.Do(r)) })
		} else {
			e.done = r.Done
			small = append(small, e)
		}
		if len(small) > 0 && (i+1 == len(requests) || requests[i+1].Kind != r.Kind) {
			m.queues.submit(r.Kind, small)
			small = small[:0]
		}
	}
}

// Waiting returns the number of small requests that wait for a runner.
func (m *Merger[Kind, Key]) Waiting() (requests int) {
	m.queues.mu.Lock()
	defer m.queues.mu.Unlock()
	for _, q := range m.queues.byKind {
		requests += len(q.waiting)
	}
	return requests
}
