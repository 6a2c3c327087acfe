package client

// #include "warphsm.h"
import "C"

import (
	"errors"
	"slices"
	"unsafe"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
)

// A Column holds one value for each item: item i is Spans[i] of Data if there are spans, and
// otherwise the Width bytes at i*Stride. Its method At returns item i.
type Column = batch.Column

// A Span is the Offset and Length of one item.
type Span = batch.Span

// Fixed returns a column of width-byte items that lie end to end.
func Fixed(data []byte, width int) Column { return batch.Fixed(data, width) }

// Shared returns a column in which every item has the same value.
func Shared(value []byte) Column { return batch.Shared(value) }

// Of copies items of any lengths into a new column.
func Of(items ...[]byte) Column { return batch.Of(items...) }

// The statuses of an item.
const (
	OK          = batch.OK
	Rejected    = batch.Rejected
	Malformed   = batch.Malformed
	KeyUnusable = batch.KeyUnusable
)

// A Batch is one call of an operation on many items.
type Batch struct {
	// Operation is a name from Library.Operations, such as "sm2-sign".
	Operation string
	Items     int
	Keys      []ck.Handle
	// KeyIndex gives each item's place in Keys. Without it, there is one key for all.
	KeyIndex []uint32
	// Wrapping is the key that wraps the results, for the operations that take one.
	Wrapping ck.Handle
	Param    []byte
	// If Status is nil, Run and Submit allocate it, and Out too if that is nil.
	In, Out []Column
	Status  []byte
}

// Failed returns the first item whose status is not OK, or -1.
func (b *Batch) Failed() int {
	return slices.IndexFunc(b.Status, func(status byte) bool { return status != OK })
}

// Run runs a batch. Without an error every item has a status, which may be a failure.
func (s *Session) Run(b *Batch) error {
	var p pins
	defer p.Unpin()
	return s.send("Run", s.Library.vendor.Run, &p, b)
}

// A Pending is a batch that runs in the background. Its memory must be left alone until Wait.
type Pending struct {
	session *Session
	ticket  uint64
	pins    pins
	err     error
}

// Submit starts a batch. The caller must collect it with Wait.
func (s *Session) Submit(b *Batch) (*Pending, error) {
	p := &Pending{session: s, err: ck.NoEvent}
	if err := s.send("Submit", s.Library.vendor.Submit, &p.pins, b, &p.ticket); err != nil {
		p.pins.Unpin()
		return nil, err
	}
	return p, nil
}

// Wait returns what Run would have.
func (p *Pending) Wait() error { return p.collect(0) }

// Done reports whether Wait would return at once.
func (p *Pending) Done() bool { return !errors.Is(p.collect(ck.FlagDontBlock), ck.NoEvent) }

func (p *Pending) collect(flags ck.Flags) error {
	if errors.Is(p.err, ck.NoEvent) {
		p.err = invoke("Wait", p.session.Library.vendor.Wait, p.session.Handle, p.ticket, flags)
	}
	if !errors.Is(p.err, ck.NoEvent) {
		p.pins.Unpin()
	}
	return p.err
}

func (s *Session) send(name string, function *[0]byte, p *pins, b *Batch, rest ...any) error {
	if err := s.Library.complete(b); err != nil {
		return err
	}
	return invoke(name, function, append([]any{s.Handle, p.batch(b)}, rest...)...)
}

func pinned[C, T any](p *pins, items []T) *C {
	p.address(first(items))
	return (*C)(first(items))
}

func (p *pins) batch(b *Batch) *C.WARPHSM_BATCH {
	return &C.WARPHSM_BATCH{
		operation: pinned[C.char](p, append([]byte(b.Operation), 0)),
		items:     C.size_t(b.Items),
		keys:      pinned[C.ulong](p, b.Keys), key_count: C.size_t(len(b.Keys)),
		key_index:    pinned[C.uint32_t](p, b.KeyIndex),
		wrapping_key: C.ulong(b.Wrapping),
		param:        unsafe.Pointer(pinned[byte](p, b.Param)), param_size: C.size_t(len(b.Param)),
		in: p.columns(b.In), in_count: C.size_t(len(b.In)),
		out: p.columns(b.Out), out_count: C.size_t(len(b.Out)),
		status: pinned[C.uchar](p, b.Status),
	}
}

func (p *pins) columns(columns []Column) *C.WARPHSM_COLUMN {
	described := make([]C.WARPHSM_COLUMN, len(columns))
	for i, c := range columns {
		described[i] = C.WARPHSM_COLUMN{
			data: unsafe.Pointer(pinned[byte](p, c.Data)), size: C.size_t(len(c.Data)),
			width: C.size_t(c.Width), stride: C.size_t(c.Stride), spans: pinned[C.WARPHSM_SPAN](p, c.Spans),
		}
	}
	return pinned[C.WARPHSM_COLUMN](p, described)
}
