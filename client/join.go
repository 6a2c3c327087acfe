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
// too many for a lock that cores share. So calls gather in squads at a desk for each core, and squads in
// groups at a queue for a few desks.
type joiner struct {
	batchKind
	// near keeps a core to one desk, whose memory is then in its cache. A pool has an item for each core.
	near sync.Pool
	// Each collection scans the stacks of all that wait, so squads and groups are used again.
	squads, groups sync.Pool
}

const (
	// squadSize calls, woken together, fit a core's own queue of goroutines.
	squadSize = 64
	// With a queue for each desk, none would be found busy, and batches would stay too small for a card.
	desksPerQueue = 4
	// fullGroup is so many squads that they gain nothing by waiting for the batch before them.
	fullGroup = 16
)

// joiner returns the one that a token's keys share.
func (l *Library) joiner(slot uint64, kind batchKind) *joiner {
	type name struct {
		slot uint64
		batchKind
	}
	j, given := &joiner{batchKind: kind}, new(atomic.Uint32)
	desks, queues := make([]desk, cores), make([]queue, (cores+desksPerQueue-1)/desksPerQueue)
	for i := range desks {
		desks[i].queue = &queues[i%len(queues)]
	}
	j.near.New = func() any { return &desks[given.Add(1)%uint32(len(desks))] }
	j.squads.New = func() any { return newSquad() }
	j.groups.New = func() any { return &group{done: make(chan struct{}), turn: make(chan bool, 1)} }
	shared, _ := l.joiners.LoadOrStore(name{slot, kind}, j)
	return shared.(*joiner)
}

// calls are the inputs of a batch, and then its results.
type calls struct {
	keys        []ck.Handle
	data        []byte
	lengths     []int
	out, status []byte
}

func (c *calls) reset() {
	clear(c.data)
	c.keys, c.data, c.lengths = c.keys[:0], c.data[:0], c.lengths[:0]
}

// A squad's first caller takes it to a group, and wakes the others. The last to take a result frees it.
type squad struct {
	calls
	desk *desk
	// A wait on done costs less than one on a channel, above all when the collector scans the stack.
	done   sync.Cond
	unread atomic.Int32
}

func newSquad() *squad {
	s := new(squad)
	s.done.L = s
	return s
}

// Unlock leaves the desk, for a caller that begins to wait.
func (s *squad) Unlock() { s.desk.mu.Unlock() }

// Lock does nothing, since a caller that is woken has no more business at the desk.
func (s *squad) Lock() {}

type desk struct {
	mu      sync.Mutex
	filling *squad
	queue   *queue
	_       [104]byte // no other desk in this pair of cache lines
}

// A group is the squads of one batch. Its first caller runs it.
type group struct {
	calls
	squads []*squad
	spans  []Span
	// turn starts the batch, and says whether the queue is busy for its sake.
	turn chan bool
	done chan struct{}
}

// A queue runs one batch at a time, and any that are full.
type queue struct {
	mu      sync.Mutex
	busy    bool
	filling *group
}

// enter returns at once for the first caller of a squad, and for the others when it has its results.
func (j *joiner) enter(key ck.Handle, data []byte) (s *squad, place int) {
	d := j.near.Get().(*desk)
	j.near.Put(d)
	d.mu.Lock()
	if s = d.filling; s == nil {
		s = j.squads.Get().(*squad)
		s.desk, d.filling = d, s
	}
	place, s.keys, s.data, s.lengths = len(s.keys), append(s.keys, key), append(s.data, data...), append(s.lengths, len(data))
	if len(s.keys) == squadSize {
		d.filling = nil
	}
	if place == 0 {
		d.mu.Unlock()
	} else {
		s.done.Wait()
	}
	return s, place
}

// close takes no more calls.
func (s *squad) close() {
	s.desk.mu.Lock()
	defer s.desk.mu.Unlock()
	if s.desk.filling == s {
		s.desk.filling = nil
	}
}

// enqueue adds a squad to a group, and returns that if it is the first. In an idle queue it starts at once.
func (j *joiner) enqueue(s *squad) (led *group, done <-chan struct{}) {
	q := s.desk.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.filling == nil {
		led = j.groups.Get().(*group)
		q.filling = led
	}
	g := q.filling
	if g.squads = append(g.squads, s); !q.busy || len(g.squads) == fullGroup {
		g.turn <- !q.busy
		q.busy, q.filling = true, nil
	}
	return led, g.done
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
	s, place := j.enter(k.handle, data)
	if place == 0 {
		led, done := j.enqueue(s)
		if led != nil {
			j.lead(s.desk.queue, led, k.sessions)
		}
		<-done
		s.done.Broadcast()
	}
	if s.status[place] == OK {
		signature = encode(s.out[place*j.signatureSize:][:j.signatureSize])
	}
	if s.unread.Add(-1) == 0 {
		s.reset()
		j.squads.Put(s)
	}
	return signature
}

func (j *joiner) lead(q *queue, g *group, sessions *sessionPool) {
	leaves := <-g.turn
	for _, s := range g.squads {
		s.close()
		g.keys, g.data, g.lengths = append(g.keys, s.keys...), append(g.data, s.data...), append(g.lengths, s.lengths...)
	}
	if j.run(g, sessions); leaves {
		q.leave()
	}
	first := 0
	for _, s := range g.squads {
		s.status = append(s.status[:0], g.status[first:][:len(s.keys)]...)
		s.out = append(s.out[:0], g.out[first*j.signatureSize:][:len(s.keys)*j.signatureSize]...)
		s.unread.Store(int32(len(s.keys)))
		first += len(s.keys)
	}
	close(g.done)
	g.reset()
	g.squads, g.done = g.squads[:0], make(chan struct{})
	j.groups.Put(g)
}

func (j *joiner) run(g *group, sessions *sessionPool) {
	items := len(g.keys)
	signers.enter(items)
	defer signers.leave(items)
	g.out, g.status = slices.Grow(g.out[:0], items*j.signatureSize)[:items*j.signatureSize], slices.Grow(g.status[:0], items)[:items]
	in := Column{Data: g.data, Width: j.digestSize, Stride: j.digestSize}
	if offset := 0; j.digestSize == 0 {
		g.spans = g.spans[:0]
		for _, length := range g.lengths {
			g.spans, offset = append(g.spans, Span{Offset: offset, Length: length}), offset+length
		}
		in.Spans = g.spans
	}
	b := &Batch{Operation: j.operation, Items: items, In: []Column{in}, Out: []Column{Fixed(g.out, j.signatureSize)}, Status: g.status}
	b.Keys, b.KeyIndex = distinct(g.keys)
	if _, err := withSession(sessions, func(s *Session) (any, error) { return nil, s.Run(b) }); err != nil {
		for i := range g.status {
			g.status[i] = KeyUnusable
		}
	}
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
