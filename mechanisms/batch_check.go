package mechanisms

import (
	"slices"
	"sync"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/scheduler"
)

// CheckShape checks everything about a call but its keys. Afterwards every item of every column
// lies within that column's data, and a column whose field has a Width has no spans.
func (b *BatchOperation) CheckShape(call *Batch) error {
	if err := b.checkInputs(call); err != nil {
		return err
	}
	if len(call.Out) != len(b.Out) {
		return ck.ArgumentsBad.Errorf("%s has %d output columns, not %d", b.Name, len(b.Out), len(call.Out))
	}
	if len(call.Status) != call.Items {
		return ck.ArgumentsBad.Errorf("there are %d statuses for %d items", len(call.Status), call.Items)
	}
	for c := range b.Out {
		if err := b.Out[c].checkOutput(call, &call.Out[c]); err != nil {
			return err
		}
	}
	return nil
}

func (b *BatchOperation) checkInputs(call *Batch) error {
	if call.Items < 1 || call.Items > MaxBatchItems {
		return ck.DataLenRange.Errorf("a batch has 1 to %d items, not %d", MaxBatchItems, call.Items)
	}
	if err := checkParam(b.Param, call.Param); err != nil {
		return err
	}
	if len(call.In) != len(b.In) {
		return ck.ArgumentsBad.Errorf("%s has %d input columns, not %d", b.Name, len(b.In), len(call.In))
	}
	for c := range b.In {
		if err := b.In[c].checkColumn(&call.In[c], call.Items, ck.DataLenRange); err != nil {
			return err
		}
	}
	return nil
}

// checkColumn checks a column's width and bounds. Data that ends early gets the code short.
func (f *Field) checkColumn(c *batch.Column, items int, short ck.Error) error {
	if f.Width != 0 && (c.Spans != nil || c.Width != f.Width) {
		return ck.DataLenRange.Errorf("column %q must have a fixed width of %d bytes", f.Name, f.Width)
	}
	if c.Spans != nil {
		return f.checkSpans(c, items, short)
	}
	if c.Width < 0 || c.Stride < 0 || c.Stride != 0 && c.Stride < c.Width {
		return ck.ArgumentsBad.Errorf("column %q has width %d and stride %d", f.Name, c.Width, c.Stride)
	}
	if c.Width > len(c.Data) || c.Stride != 0 && (len(c.Data)-c.Width)/c.Stride < items-1 {
		return short.Errorf("the %d bytes of column %q do not hold %d items", len(c.Data), f.Name, items)
	}
	return nil
}

func (f *Field) checkSpans(c *batch.Column, items int, short ck.Error) error {
	if len(c.Spans) != items {
		return ck.ArgumentsBad.Errorf("column %q has %d spans for %d items", f.Name, len(c.Spans), items)
	}
	for i, s := range c.Spans {
		if s.Offset < 0 || s.Length < 0 || s.Length > len(c.Data)-s.Offset {
			return short.Errorf("item %d lies outside the %d bytes of column %q", i, len(c.Data), f.Name)
		}
	}
	return nil
}

func (f *Field) checkOutput(call *Batch, c *batch.Column) error {
	if err := f.checkColumn(c, call.Items, ck.BufferTooSmall); err != nil {
		return err
	}
	if c.Spans == nil && c.Stride < c.Width && call.Items > 1 || batch.Collide(c.Spans) {
		return ck.ArgumentsBad.Errorf("the items of output column %q overlap", f.Name)
	}
	distinct := call.Items
	if c.Spans == nil && f.uniform(call) {
		distinct = 1
	}
	for i := range distinct {
		if have, want := len(c.At(i)), f.length(call, i); have != want {
			return ck.DataLenRange.Errorf("item %d of column %q has %d bytes, and must have %d", i, f.Name, have, want)
		}
	}
	return nil
}

// CheckKeys checks the keys and key indexes of a call that has passed CheckShape.
func (b *BatchOperation) CheckKeys(call *Batch) error {
	if err := b.checkKeyCount(call); err != nil {
		return err
	}
	for _, key := range call.Keys {
		if err := b.checkKey(key); err != nil {
			return err
		}
	}
	switch {
	case call.Wrapping == nil && len(b.Wrapping) > 0:
		return ck.WrappingKeyHandleInvalid.Errorf("%s needs a wrapping key", b.Name)
	case call.Wrapping == nil:
		return nil
	case len(b.Wrapping) == 0:
		return ck.ArgumentsBad.Errorf("%s takes no wrapping key", b.Name)
	}
	return call.Wrapping.suits(Wrap, ck.ClassPublicKey, b.Wrapping)
}

func (b *BatchOperation) checkKeyCount(call *Batch) error {
	switch keys := len(call.Keys); {
	case len(b.Keys) == 0:
		if keys > 0 || call.KeyIndex != nil {
			return ck.ArgumentsBad.Errorf("%s takes no key", b.Name)
		}
	case call.KeyIndex == nil:
		if keys != 1 {
			return ck.ArgumentsBad.Errorf("%s takes one key, or a key index for each item; it has %d keys", b.Name, keys)
		}
	case len(call.KeyIndex) != call.Items:
		return ck.ArgumentsBad.Errorf("there are %d key indexes for %d items", len(call.KeyIndex), call.Items)
	default:
		if last := highest(call.KeyIndex); int(last) >= keys {
			return ck.ArgumentsBad.Errorf("key index %d lies outside the list of %d keys", last, keys)
		}
	}
	return nil
}

// IndexGrain is enough key indexes to be worth another core.
const IndexGrain = 128 << 10

func highest(indexes []uint32) uint32 {
	if len(indexes) <= IndexGrain { // a closure would allocate
		return slices.Max(indexes)
	}
	var mu sync.Mutex
	var last uint32
	scheduler.Parallel(len(indexes), IndexGrain, func(from, to int) {
		own := slices.Max(indexes[from:to])
		mu.Lock()
		defer mu.Unlock()
		last = max(last, own)
	})
	return last
}

func (b *BatchOperation) checkKey(key *Key) error {
	if err := b.Mechanism.checkKey(b.Use, key, b.Keys); err != nil || b.Suits == nil {
		return err
	}
	return b.Suits(key)
}
