package remote

import (
	"cmp"
	"sync"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/catalog"
	"github.com/warphsm/warphsm/scheduler"
	"github.com/warphsm/warphsm/server/wire"
	"github.com/warphsm/warphsm/token"
)

const (
	// A large batch travels in parts of at most largestPart bytes, counting both ways, and of
	// maxPartItems. Such a part, with its header, fits a pooled buffer.
	largestPart  = 2000 << 10
	smallestPart = 16 << 10
	maxPartItems = 32 << 10
	// quickPart is the least that is worth a request of its own to be done sooner.
	quickPart = 400 << 10
	// partsInFlight keeps the network, the server's cores and its GPU busy at the same time.
	partsInFlight = 48
	// fewKeys is the length of a key list that is not worth trimming for each part.
	fewKeys = 64
)

// partSize leaves half of the server's limit for keys and parameters.
func (l *link) partSize() int { return max(smallestPart, min(largestPart, l.limit/2)) }

// batchPartSize spreads a batch over all connections if the client has nothing else to send. That shortens
// a middling one by a third or more, and takes more work than a busy client has to spare.
func (l *link) batchPartSize(call *token.Batch) int {
	if l.load.Load() > 0 {
		return l.partSize()
	}
	size := batch.PackedSizes(call.In, call.Items) + batch.PackedSizes(call.Out, call.Items)
	return min(l.partSize(), max(quickPart, size/(1+maxExtras)))
}

func (v *view) RunBatch(call *token.Batch) error {
	if err := checkShape(call); err != nil {
		return err
	}
	l, err := v.provider.link()
	if err != nil {
		return err
	}
	parts := splitter{call: call, size: l.batchPartSize(call)}
	first := parts.end(0)
	if first == call.Items && len(call.Keys) <= fewKeys {
		return v.sendBatch(call)
	}
	scheduler.Together(min(partsInFlight, 1+call.Items/first), func() {
		for part := parts.next(); part != nil; part = parts.next() {
			err := v.sendBatch(part)
			if ck.Code(err) == ck.DeviceMemory {
				parts.putBack(part)
				return // ask less of the server at a time
			}
			parts.fail(err)
		}
	})
	for part := parts.next(); part != nil; part = parts.next() {
		parts.fail(v.sendBatch(part))
	}
	return parts.err
}

// checkShape is for this process's own safety: the columns are cut and copied by their descriptions.
func checkShape(call *token.Batch) error {
	operation, err := catalog.All.Batch(call.Operation)
	if err != nil {
		return err
	}
	if err := operation.CheckShape(&mechanisms.Batch{Items: call.Items, Param: call.Param, In: call.In, Out: call.Out, Status: call.Status}); err != nil {
		return err
	}
	if call.KeyIndex != nil && len(call.KeyIndex) != call.Items {
		return ck.ArgumentsBad.Errorf("there are %d key indexes for %d items", len(call.KeyIndex), call.Items)
	}
	return nil
}

// sendBatch sends a call that fits one request.
func (v *view) sendBatch(call *token.Batch) error {
	bulk, length := wire.NewBulk(call)
	answer := batch.PackedSizes(call.Out, call.Items) + call.Items
	m := message{
		request: &wire.Request{Call: &wire.Request_Bulk{Bulk: bulk}},
		length:  length,
		write:   func(data []byte) { wire.WriteBulk(data, call) },
		read: func(data wire.Pieces) error {
			if data.Len() != answer {
				return errBadAnswer
			}
			for c := range call.Out {
				data.Unpack(&call.Out[c], call.Items)
			}
			data.Fill(call.Status)
			return nil
		},
	}
	load := int64(requestLoad + length + answer)
	return v.attempt(func(l *link) error {
		if err := v.provide(l, call.Keys); err != nil {
			return err
		}
		connection := l.connectionFor(load)
		connection.load.Add(load)
		defer connection.load.Add(-load)
		return v.exchange(connection, &m)
	}, call.Wrapping)
}

// A splitter hands out the parts of a batch to the goroutines that send them.
type splitter struct {
	call *token.Batch
	size int

	mu      sync.Mutex
	from    int
	refused []*token.Batch
	err     error
}

// next returns nil at the end of the batch, or after a failure.
func (c *splitter) next() (part *token.Batch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch last := len(c.refused) - 1; {
	case c.err != nil:
	case last >= 0:
		part, c.refused = c.refused[last], c.refused[:last]
	case c.from < c.call.Items:
		from := c.from
		c.from = c.end(from)
		part, c.err = cut(c.call, from, c.from)
	}
	return part
}

func (c *splitter) putBack(part *token.Batch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refused = append(c.refused, part)
}

func (c *splitter) fail(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.err = cmp.Or(c.err, err)
}

// end returns where the part that starts at item from ends. A part has at least one item.
func (c *splitter) end(from int) int {
	each := 1 // the status
	if c.call.KeyIndex != nil {
		each += 3 * wire.NumberSize // and perhaps a handle
	}
	var ragged [][]batch.Span
	for _, columns := range [][]batch.Column{c.call.In, c.call.Out} {
		for i := range columns {
			if spans := columns[i].Spans; spans != nil {
				ragged, each = append(ragged, spans), each+wire.NumberSize
			} else {
				each += columns[i].Width
			}
		}
	}
	end := min(c.call.Items, from+min(maxPartItems, max(1, c.size/each)))
	for i, size := from, 0; i < end && ragged != nil; i++ {
		size += each
		for _, spans := range ragged {
			size += spans[i].Length
		}
		if size > c.size {
			return max(i, from+1)
		}
	}
	return end
}

// cut returns the items from..to of a call.
func cut(call *token.Batch, from, to int) (*token.Batch, error) {
	items := func(c batch.Column) batch.Column {
		if c = c.From(from); c.Spans != nil {
			c.Spans = c.Spans[:to-from]
		}
		return c
	}
	part := *call
	part.Items, part.In, part.Out, part.Status = to-from, wire.Map(call.In, items), wire.Map(call.Out, items), call.Status[from:to]
	if call.KeyIndex == nil {
		return &part, nil
	}
	if part.KeyIndex = call.KeyIndex[from:to]; len(call.Keys) <= fewKeys {
		return &part, nil
	}
	places := map[uint32]uint32{}
	part.Keys, part.KeyIndex = nil, make([]uint32, part.Items)
	for i, index := range call.KeyIndex[from:to] {
		if int(index) >= len(call.Keys) {
			return nil, ck.ArgumentsBad.Errorf("key index %d lies outside the list of %d keys", index, len(call.Keys))
		}
		place, listed := places[index]
		if !listed {
			place = uint32(len(part.Keys))
			places[index], part.Keys = place, append(part.Keys, call.Keys[index])
		}
		part.KeyIndex[i] = place
	}
	return &part, nil
}
