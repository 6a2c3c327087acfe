package client

import (
	"cmp"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
)

// A batchKind is what signatures must have in common to be made in one batch. Their keys may differ.
type batchKind struct {
	operation string
	// digestSize is zero where the inputs may have any length.
	digestSize, signatureSize int
}

// maxJoinedMessage keeps a long message from being copied, and from holding up the others.
const maxJoinedMessage = 4 << 10

func (k batchKind) takes(data []byte) bool {
	return len(data) > 0 && (len(data) == k.digestSize || k.digestSize == 0 && len(data) <= maxJoinedMessage)
}

// A joiner makes batches of the calls that wait at the same time. Millions come each second, which is
// too many for one lock. So it has several queues, and fewer than cores, or none would be found busy.
type joiner struct {
	batchKind
	queues []queue
}

// joiner returns the one that a token's keys share.
func (l *Library) joiner(slot uint64, kind batchKind) *joiner {
	type name struct {
		slot uint64
		batchKind
	}
	j, _ := l.joiners.LoadOrStore(name{slot, kind}, &joiner{kind, make([]queue, max(1, cores/2))})
	return j.(*joiner)
}

// A request is a call in a queue.
type request struct {
	key             ck.Handle
	data, signature []byte
	earlier         *request
	// count is that of the requests up to this one.
	count atomic.Int32
	// turn tells the caller to run the batch of those requests, or else that its own has run.
	turn chan bool
}

var requests = sync.Pool{New: func() any { return &request{turn: make(chan bool, 1)} }}

// A queue runs one batch at a time, and any that are full, each on the goroutine of one of its callers. Latest is nil while it
// is idle. Otherwise it leads through the requests that wait, if any, to the mark running.
type queue struct {
	latest atomic.Pointer[request]
	_      [120]byte // no other queue in this pair of cache lines
}

var running = new(request)

// fullBatch is so many requests that they gain nothing by waiting for the batch before them.
const fullBatch = 512

// enter reports whether the caller must run the requests up to its own, and whether it must leave then.
// If not, it returns when its request has run.
func (q *queue) enter(r *request) (runs, leaves bool) {
	for {
		latest := q.latest.Load()
		r.earlier = cmp.Or(latest, running)
		count := r.earlier.count.Load() + 1
		if r.count.Store(count); latest == nil || count >= fullBatch {
			if q.latest.CompareAndSwap(latest, running) {
				return true, latest == nil
			}
		} else if q.latest.CompareAndSwap(latest, r) {
			runs = <-r.turn
			return runs, runs
		}
	}
}

// leave has the latest caller run the requests that wait.
func (q *queue) leave() {
	for !q.latest.CompareAndSwap(running, nil) {
		if latest := q.latest.Swap(running); latest != running {
			latest.turn <- true
			return
		}
	}
}

// sign returns a raw signature in the batch's memory, or nil if anything has failed. The caller then
// makes its own call, so that it only ever sees an error of its own.
func (j *joiner) sign(k *tokenKey, data []byte) []byte {
	own, q := requests.Get().(*request), &j.queues[rand.N(len(j.queues))] //nolint:gosec // it only spreads the load
	own.key, own.data = k.handle, data
	if runs, leaves := q.enter(own); runs {
		taken := make([]*request, 0, own.count.Load())
		for r := own; r != running; r = r.earlier {
			taken = append(taken, r)
		}
		signers.enter(len(taken))
		j.run(k.sessions, taken)
		if leaves {
			q.leave()
		}
		for _, r := range taken[1:] {
			r.turn <- false
		}
		signers.leave(len(taken))
	}
	signature := own.signature
	own.data, own.signature, own.earlier = nil, nil, nil
	requests.Put(own)
	return signature
}

func (j *joiner) run(sessions *sessionPool, taken []*request) {
	b := &Batch{Operation: j.operation, Items: len(taken), In: []Column{j.inputs(taken)}, Status: make([]byte, len(taken))}
	b.Out = []Column{batch.Blank(b.Items, j.signatureSize)}
	b.Keys, b.KeyIndex = keysOf(taken)
	if _, err := withSession(sessions, func(s *Session) (any, error) { return nil, s.Run(b) }); err != nil {
		return
	}
	for i, r := range taken {
		if b.Status[i] == OK {
			r.signature = b.Out[0].At(i)
		}
	}
}

func (j *joiner) inputs(taken []*request) Column {
	column := Fixed(make([]byte, 0, len(taken)*j.digestSize), j.digestSize)
	for _, r := range taken {
		if j.digestSize == 0 {
			column.Spans = append(column.Spans, Span{Offset: len(column.Data), Length: len(r.data)})
		}
		column.Data = append(column.Data, r.data...)
	}
	return column
}

// keysOf lists each key once. With only one there is no index.
func keysOf(taken []*request) (keys []ck.Handle, index []uint32) {
	places := map[ck.Handle]uint32{taken[0].key: 0}
	keys = []ck.Handle{taken[0].key}
	for i, r := range taken {
		if r.key == keys[0] {
			continue
		} else if index == nil {
			index = make([]uint32, len(taken))
		}
		if index[i] = places[r.key]; index[i] == 0 {
			index[i], places[r.key], keys = uint32(len(keys)), uint32(len(keys)), append(keys, r.key)
		}
	}
	return keys, index
}
