package calls

// #include "cryptoki.h"
import "C"

import (
	"bytes"
	"maps"
	"slices"
	"unsafe"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/catalog"
	"github.com/warphsm/warphsm/module"
	"github.com/warphsm/warphsm/token"
)

func getOperations(_ *module.Module, out output[C.WARPHSM_OPERATION]) error {
	all := catalog.All.Batches()
	operations := make([]C.WARPHSM_OPERATION, len(all))
	for i, operation := range all {
		o := &operations[i]
		fill(o.name[:], operation.Name, 0)
		o.in_count, o.out_count = describe(o.in[:], operation.In), describe(o.out[:], operation.Out)
	}
	return out.deliver(operations, nil)
}

func describe(out []C.WARPHSM_FIELD, fields []mechanisms.Field) C.size_t {
	for i, field := range fields {
		fill(out[i].name[:], field.Name, 0)
		out[i].width, out[i].follows = C.size_t(field.Width), C.size_t(field.Follows)
	}
	return C.size_t(len(fields))
}

func getOutputLength(_ *module.Module, b cBatch, column, input uint64, length *uint64) error {
	operation, param, err := readOperation(b)
	if err != nil {
		return err
	}
	if column >= uint64(len(operation.Out)) || input > maxCount {
		return ck.ArgumentsBad.Errorf("%s has no output column %d, or no input of %d bytes", operation.Name, column, input)
	}
	n, err := operation.OutputLength(int(column), param, int(input))
	*length = uint64(n)
	return err
}

func runBatch(s *module.Session, b cBatch) error {
	call, err := readBatch(b)
	if err != nil {
		return err
	}
	return s.Run(call)
}

func submitBatch(s *module.Session, b cBatch, ticket *uint64) error {
	*ticket = 0 // A bad address must fault before the batch starts.
	call, err := readBatch(b)
	if err != nil {
		return err
	}
	call.Keys, call.Param = slices.Clone(call.Keys), bytes.Clone(call.Param)
	*ticket, err = s.Submit(call)
	return err
}

func waitForBatch(m *module.Module, session, ticket, flags uint64) error {
	return m.Wait(session, ticket, ck.Flags(flags))
}

func allocShared(m *module.Module, size uint64, buffer *unsafe.Pointer) error {
	address := (*uintptr)(unsafe.Pointer(buffer)) // The old value need not be a pointer.
	*address = 0
	memory, err := m.Alloc(size)
	*address = uintptr(unsafe.Pointer(unsafe.SliceData(memory)))
	return err
}

func getCounters(m *module.Module, out output[C.WARPHSM_COUNTER]) error {
	values := m.Counters()
	counters := make([]C.WARPHSM_COUNTER, len(values))
	for i, name := range slices.Sorted(maps.Keys(values)) {
		fill(counters[i].name[:], name, 0)
		counters[i].value = C.uint64_t(values[name])
	}
	return out.deliver(counters, nil)
}

type batchFields = C.WARPHSM_BATCH

// A cBatch is a batch, with the memory that it points into.
type cBatch struct {
	memory module.Memory
	*batchFields
}

// addressIn reads a pointer in a structure of warphsm.h, given its place.
func addressIn[P any](pointer *P) C.uintptr_t { return *(*C.uintptr_t)(unsafe.Pointer(pointer)) }

// field views an array that such a pointer leads to.
func field[T, P any](r *reader, pointer *P, count C.size_t) []T {
	return read[T](r, addressIn(pointer), count)
}

// optional is field for an array whose pointer may be NULL whatever the count.
func optional[T, P any](r *reader, pointer *P, count C.size_t) []T {
	if addressIn(pointer) == 0 {
		return nil
	}
	return field[T](r, pointer, count)
}

var errBadBatch = ck.ArgumentsBad.Errorf("a pointer in the batch is NULL, or a count is too large")

func readOperation(b cBatch) (*mechanisms.BatchOperation, []byte, error) {
	r := reader{memory: b.memory}
	name, param := cText{b.memory, addressIn(&b.operation)}, field[byte](&r, &b.param, b.param_size)
	if r.bad || name.address < firstAddress || len(param) > maxParamArray {
		return nil, nil, errBadBatch
	}
	operation, err := catalog.All.BatchNamed(name.upTo(C.WARPHSM_NAME_SIZE))
	return operation, param, err
}

// readBatch returns a view of the caller's batch. It copies only the columns' descriptions.
func readBatch(b cBatch) (*token.Batch, error) {
	operation, param, err := readOperation(b)
	if err != nil {
		return nil, err
	}
	if b.items == 0 || b.items > mechanisms.MaxBatchItems {
		return nil, ck.DataLenRange.Errorf("a batch has 1 to %d items, not %d", mechanisms.MaxBatchItems, b.items)
	}
	if max(b.in_count, b.out_count) > C.WARPHSM_MAX_COLUMNS || b.key_count > mechanisms.MaxBatchItems {
		return nil, errBadBatch
	}
	r := reader{memory: b.memory}
	call := &token.Batch{
		Operation: operation.ID, Items: int(b.items), Param: param, Wrapping: ck.Handle(b.wrapping_key),
		Keys:     field[ck.Handle](&r, &b.keys, b.key_count),
		KeyIndex: optional[uint32](&r, &b.key_index, b.items),
		In:       readColumns(&r, field[C.WARPHSM_COLUMN](&r, &b.in, b.in_count), b.items),
		Out:      readColumns(&r, field[C.WARPHSM_COLUMN](&r, &b.out, b.out_count), b.items),
		Status:   field[batch.Status](&r, &b.status, b.items),
	}
	if r.bad {
		return nil, errBadBatch
	}
	return call, nil
}

func readColumns(r *reader, given []C.WARPHSM_COLUMN, items C.size_t) []batch.Column {
	columns := make([]batch.Column, len(given))
	for i := range given {
		c := &given[i]
		columns[i] = batch.Column{
			Data: field[byte](r, &c.data, c.size), Width: int(c.width), Stride: int(c.stride),
			Spans: optional[batch.Span](r, &c.spans, items),
		}
	}
	return columns
}
