package client

// #include "warphsm.h"
import "C"

import (
	"slices"
	"unsafe"

	"github.com/warphsm/warphsm/ck"
)

// An Operation describes one kind of batch.
type Operation struct {
	Name    string
	In, Out []Field
}

// A Field describes a column. An input without a Width takes items of any length. The length of an
// output without one depends on the parameter, and on the same item in the input column Follows.
type Field struct {
	Name           string
	Width, Follows int
}

// Operations lists what Run can do.
func (l *Library) Operations() (operations []Operation, err error) {
	all, err := list(func(array *C.WARPHSM_OPERATION, count *uint64) error {
		return invoke("GetOperations", l.vendor.GetOperations, array, count)
	})
	for i := range all {
		o := &all[i]
		operations = append(operations, Operation{C.GoString(&o.name[0]), fields(o.in[:o.in_count]), fields(o.out[:o.out_count])})
	}
	return operations, err
}

func fields(described []C.WARPHSM_FIELD) (all []Field) {
	for i := range described {
		f := &described[i]
		all = append(all, Field{C.GoString(&f.name[0]), int(f.width), int(f.follows)})
	}
	return all
}

// Counters returns the library's counters by name.
func (l *Library) Counters() (map[string]uint64, error) {
	all, err := list(func(array *C.WARPHSM_COUNTER, count *uint64) error {
		return invoke("GetCounters", l.vendor.GetCounters, array, count)
	})
	counters := map[string]uint64{}
	for i := range all {
		counters[C.GoString(&all[i].name[0])] = uint64(all[i].value)
	}
	return counters, err
}

// Alloc returns zeroed memory that the GPU reads and writes in place. It lasts until Free or Close.
func (l *Library) Alloc(size int) ([]byte, error) {
	var memory *byte
	if err := invoke("Alloc", l.vendor.Alloc, size, &memory); err != nil {
		return nil, err
	}
	return unsafe.Slice(memory, size), nil
}

// Free frees memory from Alloc.
func (l *Library) Free(memory []byte) error { return invoke("Free", l.vendor.Free, first(memory)) }

// complete checks the lengths that C cannot see, and allocates the outputs if there are none.
func (l *Library) complete(b *Batch) error {
	short := func(c Column) bool { return c.Spans != nil && len(c.Spans) != b.Items }
	if b.KeyIndex != nil && len(b.KeyIndex) != b.Items || b.Status != nil && len(b.Status) != b.Items ||
		slices.ContainsFunc(b.In, short) || slices.ContainsFunc(b.Out, short) {
		return ck.ArgumentsBad.Errorf("KeyIndex, Status and Spans must each have one entry for each of %d items", b.Items)
	}
	if b.Items < 1 || b.Items > C.WARPHSM_MAX_ITEMS {
		return ck.DataLenRange.Errorf("a batch has 1 to %d items, not %d", C.WARPHSM_MAX_ITEMS, b.Items)
	}
	if b.Status != nil {
		return nil
	}
	if b.Out == nil {
		if err := l.LayOut(b, func(size int) ([]byte, error) { return make([]byte, size), nil }); err != nil {
			return err
		}
	}
	b.Status = make([]byte, b.Items)
	return nil
}

// LayOut gives a batch output columns that fit its inputs, in memory from allocate, such as l.Alloc.
func (l *Library) LayOut(b *Batch, allocate func(size int) ([]byte, error)) error {
	operations, err := l.Operations()
	if err != nil {
		return err
	}
	i := slices.IndexFunc(operations, func(o Operation) bool { return o.Name == b.Operation })
	if i < 0 {
		return ck.MechanismInvalid.Errorf("there is no operation %q", b.Operation)
	}
	if want := len(operations[i].In); len(b.In) != want {
		return ck.ArgumentsBad.Errorf("%s has %d input columns, not %d", b.Operation, want, len(b.In))
	}
	out := make([]Column, len(operations[i].Out))
	for c, field := range operations[i].Out {
		size, err := l.shape(b, c, field, &out[c])
		if err != nil {
			return err
		}
		if out[c].Data, err = allocate(size); err != nil {
			return err
		}
	}
	b.Out = out
	return nil
}

// shape lays the items of output column c end to end, and returns their total size.
func (l *Library) shape(b *Batch, c int, field Field, out *Column) (size int, err error) {
	var p pins
	defer p.Unpin()
	described, known := p.batch(b), map[int]int{}
	length := func(input int) int {
		n, ok := known[input]
		if !ok && err == nil {
			answer := new(int)
			err = invoke("GetOutputLength", l.vendor.GetOutputLength, described, c, input, answer)
			n, known[input] = *answer, *answer
		}
		return n
	}
	var in Column
	if field.Width == 0 && field.Follows < len(b.In) {
		in = b.In[field.Follows]
	}
	if in.Spans == nil {
		*out = Fixed(nil, length(in.Width))
		return out.Width * b.Items, err
	}
	out.Spans = make([]Span, len(in.Spans))
	for i, span := range in.Spans {
		out.Spans[i] = Span{Offset: size, Length: length(span.Length)}
		size += out.Spans[i].Length
	}
	return size, err
}
