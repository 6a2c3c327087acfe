package gpu

import (
	"slices"
	"unsafe"

	"github.com/warphsm/warphsm/gpu/protocol"
	"github.com/warphsm/warphsm/internal/batch"
)

const (
	// alignment lets a kernel use 16-byte loads on each column, and on each item of a ragged one.
	alignment = 16
	// directBytes is the size from which a transfer of its own beats copying a shared column.
	directBytes = 32 << 10
	// leastCopy pads the transfer that holds the keys. The driver sends a small one through its own
	// command buffer, where the keys would outlast a logout.
	leastCopy = 68 << 10
)

type deviceColumn struct {
	data, spans   uint64
	width, stride uint32
}

type deviceSpan struct{ offset, length uint32 }

const spanSize = int(unsafe.Sizeof(deviceSpan{}))

// A stage moves the columns of one launch into and out of a stream's staging memory.
type stage struct {
	*stream
	worker  *Worker
	request protocol.Request
	// alone is set when the launch has one part, and so has transfers to spare for shared buffers.
	alone        bool
	used, secret int
	segments     []segment

	statuses, outputs, directs []transfer

	// decoy is the decoy's segment, and sampled the sample's job. Either may be nil.
	decoy   *segment
	sampled *Job
	sample  Sample
}

// reset wipes the staged secrets, and lets go of the callers' columns.
func (s *stage) reset() {
	clear(s.memory[:s.secret])
	for _, t := range s.outputs {
		if t.secret {
			clear(s.memory[t.at:][:t.size])
		}
	}
	clear(s.statuses)
	clear(s.outputs)
	*s = stage{statuses: s.statuses[:0], outputs: s.outputs[:0], sample: s.sample.blank()}
}

// A transfer is a column whose place is settled after all staged inputs.
type transfer struct {
	device   *deviceColumn
	column   batch.Column // from the part's first item
	items    int
	at, size int
	host     uint64 // the worker's address, if it is in a shared buffer
	in       bool
	decoy    bool
	secret   bool
}

func aligned(n int) int { return (n + alignment - 1) &^ (alignment - 1) }

// whole reports whether an input is worth copying with the gaps between its items.
func whole(c *batch.Column) bool { return c.Stride <= c.Width+alignment }

func columnBytes(c *batch.Column, from, to int) (size int) {
	switch {
	case c.Spans != nil:
		for _, span := range c.Spans[from:to] {
			size += aligned(span.Length) + spanSize
		}
		return size
	case whole(c):
		return (to-from-1)*c.Stride + c.Width
	}
	return (to - from) * c.Width
}

// take reserves staging memory, and returns it with its address on the card.
func (s *stage) take(size int) ([]byte, uint64) {
	at := s.used
	s.used += aligned(size)
	return s.memory[at : at+size], s.device + uint64(at)
}

func (s *stage) put(data []byte) uint64 {
	room, at := s.take(len(data))
	batch.CopyPastCache(room, data)
	return at
}

func (s *stage) gather(item func(int) []byte, width, from, to int) deviceColumn {
	room, at := s.take((to - from) * width)
	for i := from; i < to; i++ {
		copy(room[(i-from)*width:][:width], item(i))
	}
	return deviceColumn{data: at, width: uint32(width), stride: uint32(width)}
}

func (s *stage) takeSpans(items int) ([]deviceSpan, uint64) {
	room, at := s.take(items * spanSize)
	return unsafe.Slice((*deviceSpan)(unsafe.Pointer(&room[0])), items), at
}

// putSpans lays a ragged column's items end to end, and returns the spans' address and the bytes.
func (s *stage) putSpans(spans []batch.Span) (at uint64, size int) {
	laid, at := s.takeSpans(len(spans))
	for i, span := range spans {
		laid[i] = deviceSpan{uint32(size), uint32(span.Length)}
		size += aligned(span.Length)
	}
	return at, size
}

func (s *stage) input(d *deviceColumn, c *batch.Column, from, to int) {
	switch {
	case c.Spans != nil:
		var room []byte
		spans, size := s.putSpans(c.Spans[from:to])
		room, d.data = s.take(size)
		d.spans = spans
		for i := from; i < to; i++ {
			room = room[aligned(copy(room, c.At(i))):]
		}
	case whole(c):
		data := c.Data[from*c.Stride:][:columnBytes(c, from, to)]
		d.width, d.stride = uint32(c.Width), uint32(c.Stride)
		if host := s.sharedAt(data); host != 0 {
			s.directs = append(s.directs, transfer{device: d, size: len(data), host: host, in: true})
		} else {
			d.data = s.put(data)
		}
	default:
		*d = s.gather(c.At, c.Width, from, to)
	}
}

func (s *stage) sharedAt(data []byte) uint64 {
	if !s.alone || len(data) < directBytes {
		return 0
	}
	return s.worker.direct(data)
}

func (s *stage) isDirect(d *deviceColumn) bool {
	return slices.ContainsFunc(s.directs, func(t transfer) bool { return t.device == d })
}

func (s *stage) result(d *deviceColumn, c batch.Column, from, to int) transfer {
	t := transfer{device: d, column: c.From(from), items: to - from, size: (to - from) * c.Width, decoy: s.decoy != nil}
	d.width, d.stride = uint32(c.Width), uint32(c.Width)
	if c.Spans != nil {
		d.spans, t.size = s.putSpans(c.Spans[from:to])
	}
	return t
}

func (s *stage) output(d *deviceColumn, c batch.Column, from, to int, mayBeDirect, secret bool) {
	t := s.result(d, c, from, to)
	t.secret = secret
	if mayBeDirect && c.Packed() {
		t.host = s.sharedAt(t.column.Data[:t.size])
	}
	if t.host != 0 {
		s.directs = append(s.directs, t)
	} else {
		s.outputs = append(s.outputs, t)
	}
}

func (s *stage) place(results []transfer) {
	for i := range results {
		t := &results[i]
		t.at = s.used
		_, t.device.data = s.take(t.size)
	}
}

// placeOutputs ends the layout and lists the transfers. It returns the bytes that are staged.
func (s *stage) placeOutputs() (staged int) {
	results := s.used
	s.place(s.statuses)
	for blank := s.memory[results:s.used]; len(blank) > 0; {
		blank = blank[copy(blank, unwrittenStatuses):]
	}
	in := append(s.request.In[:0], protocol.Copy{Host: s.host, Device: s.device, Size: uint64(max(s.used, leastCopy))})
	s.place(s.outputs)
	staged = s.used
	out := append(s.request.Out[:0],
		protocol.Copy{Host: s.host + uint64(results), Device: s.device + uint64(results), Size: uint64(staged - results)})
	for _, t := range s.directs {
		_, t.device.data = s.take(t.size)
		if direct := (protocol.Copy{Host: t.host, Device: t.device.data, Size: uint64(t.size)}); t.in {
			in = append(in, direct)
		} else {
			out = append(out, direct)
		}
	}
	return staged
}

func (s *stage) unpack(transfers []transfer) {
	for _, t := range transfers {
		if t.decoy {
			continue
		}
		c, results := &t.column, s.memory[t.at:t.at+t.size]
		if c.Spans == nil {
			batch.Unpack(c, t.items, results)
			continue
		}
		for i := range t.items {
			results = results[aligned(copy(c.At(i), results)):]
		}
	}
}
