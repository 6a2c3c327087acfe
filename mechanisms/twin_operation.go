package mechanisms

import (
	"bytes"
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms/stream"
)

const (
	// reduceAt is the bytes of messages that a stream holds before it works them off.
	reduceAt = 32 << 20
	// maxHeld bounds the bytes of a stream that cannot be worked off before its end.
	maxHeld = 16 << 30
)

// A twinOperation is one batch. Input that comes whole is used where it lies. Input that comes in
// parts is held, and if it is messages, reduced on the way to digests or to the results themselves.
type twinOperation struct {
	*twin
	bulk  *Bulk
	key   *Key
	param []byte
	run   func(*Bulk, *Call) error

	// reduced holds a record for each of the first items, and pending the stream after them.
	reduced, pending stream.Spool
	// items counts the whole items so far, of which those in pending take up whole bytes.
	items, whole int
}

// Items returns the size of the batch, once it has ended.
func (op *twinOperation) Items() int { return op.items }

func (op *twinOperation) End() {
	op.reduced.Free()
	op.pending.Free()
}

func (op *twinOperation) verifies() bool  { return op.bulk.Use == Verify }
func (op *twinOperation) condenses() bool { return op.Condense != nil && op.key != nil }
func (op *twinOperation) begun() bool     { return op.items > 0 || len(op.pending.Bytes()) > 0 }
func (op *twinOperation) resultSize() int { return op.Make.Out[0].Width }

func (op *twinOperation) Size(in []byte, final bool) (int, error) {
	if !final || op.verifies() {
		return 0, nil
	}
	items, err := op.count(in)
	return items * op.resultSize(), err
}

// count returns the size of the batch if in were its end.
func (op *twinOperation) count(in []byte) (int, error) {
	if part := op.pending.Bytes()[op.whole:]; len(in) == 0 {
		in = part
	} else if len(part) > 0 {
		in = slices.Concat(part, in)
	}
	items, size := op.Framing.Count(in)
	switch items += op.items; {
	case size < len(in):
		return 0, ck.DataLenRange.Errorf("the batch ends %d bytes into item %d", len(in)-size, items)
	case items == 0:
		return 0, ck.DataLenRange.Errorf("the batch is empty")
	case items > MaxBulkItems:
		return 0, errTooManyItems
	}
	return items, nil
}

var errTooManyItems = ck.DataLenRange.Errorf("a batch has at most %d items", MaxBulkItems)

func (op *twinOperation) Update(_, in []byte) (int, error) {
	if op.Framing != stream.Prefixed && (len(op.pending.Bytes())+len(in))/int(op.Framing) > MaxBulkItems {
		return 0, errTooManyItems
	}
	for part := range slices.Chunk(in, reduceAt) {
		if err := op.take(part); err != nil {
			return 0, err
		}
	}
	return 0, nil
}

func (op *twinOperation) take(part []byte) error {
	if err := op.pending.Append(part); err != nil {
		return err
	}
	items, size := op.Framing.Count(op.pending.Bytes()[op.whole:])
	op.items, op.whole = op.items+items, op.whole+size
	switch {
	case op.items > MaxBulkItems:
		return errTooManyItems
	case op.whole > maxHeld:
		return ck.DataLenRange.Errorf("this batch holds at most %d bytes of messages", maxHeld)
	case op.whole >= reduceAt && op.Framing == stream.Prefixed && (op.condenses() || !op.verifies()):
		return op.reduce()
	}
	return nil
}

// reduce turns the whole items of pending into records.
func (op *twinOperation) reduce() error {
	width := op.resultSize()
	if op.condenses() {
		width = int(op.Condensed.Framing)
	}
	for data := op.pending.Bytes()[:op.whole]; len(data) > 0; {
		messages, items, rest := op.Framing.Next(data)
		records, err := op.reduced.Grow(items * width)
		if err == nil && op.condenses() {
			op.Condense(op.key, op.param, batch.Fixed(records, width), messages, items)
		} else if err == nil {
			err = op.call(op.bulk, op.param, messages, items, records)
		}
		if err != nil {
			return err
		}
		data = rest
	}
	op.pending.Drop(op.whole)
	op.whole = 0
	return nil
}

func (op *twinOperation) Final(out, in []byte) (int, error) {
	if op.verifies() {
		return checker{}.Final(out, in)
	}
	size, err := op.Size(in, true)
	if err != nil {
		return 0, err
	} else if len(out) < size {
		return size, ck.BufferTooSmall
	}
	return size, op.finish(in, out[:size])
}

func (op *twinOperation) Verify(in, signatures []byte) error {
	if !op.verifies() {
		return producer{}.Verify(in, signatures)
	}
	items, err := op.count(in)
	if err != nil {
		return err
	} else if len(signatures) != items*op.resultSize() {
		return ck.SignatureLenRange.Errorf("%d items need %d bytes of signatures, not %d", items, items*op.resultSize(), len(signatures))
	}
	return op.finish(in, signatures)
}

// finish writes the results, or checks them.
func (op *twinOperation) finish(in, results []byte) (err error) {
	if op.begun() || batch.Overlap(in, results) {
		if _, err := op.Update(nil, in); err != nil {
			return err
		}
		in = op.pending.Bytes()
	}
	op.items = len(results) / op.resultSize()
	if records := op.reduced.Bytes(); !op.condenses() {
		batch.Copy(results, records)
		results = results[len(records):]
	} else if results, err = op.serve(op.Condensed, nil, records, results); err != nil {
		return err
	}
	_, err = op.serve(op.twin, op.param, in, results)
	return err
}

// serve runs a twin over whole items, and returns the results that are left for others.
func (op *twinOperation) serve(t *twin, param, data, results []byte) ([]byte, error) {
	b := t.Make
	if op.verifies() {
		b = t.Check
	}
	for len(data) > 0 {
		column, items, rest := t.Framing.Next(data)
		if items == 0 || items*op.resultSize() > len(results) {
			return nil, ck.DataInvalid.Errorf("the input changed during the call")
		}
		if err := op.call(b, param, column, items, results[:items*op.resultSize()]); err != nil {
			return nil, err
		}
		data, results = rest, results[items*op.resultSize():]
	}
	return results, nil
}

func (op *twinOperation) call(b *Bulk, param []byte, in batch.Column, items int, results []byte) error {
	call := &Call{Items: items, Param: param, In: []batch.Column{in}, Status: make([]batch.Status, items)}
	failure := ck.FunctionFailed
	if column := batch.Fixed(results, op.resultSize()); op.verifies() {
		call.In, failure = append(call.In, column), ck.SignatureInvalid
	} else {
		call.Out = []batch.Column{column}
	}
	if err := op.run(b, call); err != nil {
		return err
	}
	if good := bytes.Count(call.Status, []byte{batch.OK}); good < items {
		return failure.Errorf("%d items of the batch failed", items-good)
	}
	return nil
}
