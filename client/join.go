package client

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/warphsm/warphsm/ck"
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
	// near keeps a core to one queue, whose memory is then in its cache. A pool has an item for each core.
	near   sync.Pool
	groups sync.Pool
}

// joiner returns the one that a token's keys share.
func (l *Library) joiner(slot uint64, kind batchKind) *joiner {
	type name struct {
		slot uint64
		batchKind
	}
	j, given := &joiner{batchKind: kind, queues: make([]queue, max(1, cores/2))}, new(atomic.Uint32)
	j.near.New = func() any { return &j.queues[given.Add(1)%uint32(len(j.queues))] }
	j.groups.New = func() any { return &group{turn: make(chan bool, 1)} }
	shared, _ := l.joiners.LoadOrStore(name{slot, kind}, j)
	return shared.(*joiner)
}

// A group is the calls of one batch. Its first caller runs it, and the last to take a result frees it.
// Each collection scans the stacks of all that wait, so its memory is used again.
type group struct {
	keys        []ck.Handle
	in          Column
	out, status []byte
	// turn starts the batch, and says whether the queue is busy for its sake.
	turn   chan bool
	done   chan struct{}
	unread atomic.Int32
}

// A queue runs one batch at a time, and any that are full.
type queue struct {
	mu      sync.Mutex
	busy    bool
	filling *group
	_       [104]byte // no other queue in this pair of cache lines
}

// fullBatch is so many calls that they gain nothing by waiting for the batch before them.
const fullBatch = 512

// enter adds a call to a group. In an idle queue, that starts at once.
func (j *joiner) enter(q *queue, key ck.Handle, data []byte) (g *group, place int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if g = q.filling; g == nil {
		g = j.groups.Get().(*group)
		g.keys, g.in, g.done = g.keys[:0], Column{Data: g.in.Data[:0], Spans: g.in.Spans[:0]}, make(chan struct{})
		q.filling = g
	}
	if j.digestSize == 0 {
		g.in.Spans = append(g.in.Spans, Span{Offset: len(g.in.Data), Length: len(data)})
	}
	place, g.keys, g.in.Data = len(g.keys), append(g.keys, key), append(g.in.Data, data...)
	if !q.busy || len(g.keys) == fullBatch {
		g.turn <- !q.busy
		q.busy, q.filling = true, nil
	}
	return g, place
}

// leave starts the next group, if there is one.
func (q *queue) leave() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.busy = q.filling != nil; q.busy {
		q.filling.turn <- true
		q.filling = nil
	}
}

// sign returns what encode makes of the raw signature, or nil if anything has failed. The caller then
// makes its own call, so that it only ever sees an error of its own.
func (j *joiner) sign(k *tokenKey, data []byte, encode func([]byte) []byte) (signature []byte) {
	q := j.near.Get().(*queue)
	j.near.Put(q)
	g, place := j.enter(q, k.handle, data)
	if place == 0 {
		j.lead(q, g, k.sessions)
	} else {
		<-g.done
	}
	if g.status[place] == OK {
		signature = encode(g.out[place*j.signatureSize:][:j.signatureSize])
	}
	if g.unread.Add(-1) == 0 {
		clear(g.in.Data)
		j.groups.Put(g)
	}
	return signature
}

func (j *joiner) lead(q *queue, g *group, sessions *sessionPool) {
	leaves := <-g.turn
	items := len(g.keys)
	signers.enter(items)
	defer signers.leave(items)
	g.out, g.status = slices.Grow(g.out[:0], items*j.signatureSize)[:items*j.signatureSize], slices.Grow(g.status[:0], items)[:items]
	g.in.Width, g.in.Stride = j.digestSize, j.digestSize
	b := &Batch{Operation: j.operation, Items: items, In: []Column{g.in}, Out: []Column{Fixed(g.out, j.signatureSize)}, Status: g.status}
	b.Keys, b.KeyIndex = distinct(g.keys)
	if _, err := withSession(sessions, func(s *Session) (any, error) { return nil, s.Run(b) }); err != nil {
		for i := range g.status {
			g.status[i] = KeyUnusable
		}
	}
	if leaves {
		q.leave()
	}
	g.unread.Store(int32(items))
	close(g.done)
}

// distinct lists each key once. With only one there is no index.
func distinct(all []ck.Handle) (keys []ck.Handle, index []uint32) {
	if !slices.ContainsFunc(all, func(key ck.Handle) bool { return key != all[0] }) {
		return all[:1], nil
	}
	places, index := map[ck.Handle]uint32{}, make([]uint32, len(all))
	for i, key := range all {
		if _, listed := places[key]; !listed {
			places[key], keys = uint32(len(keys)), append(keys, key)
		}
		index[i] = places[key]
	}
	return keys, index
}
