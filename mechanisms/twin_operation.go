package mechanisms

import (
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms/stream"
	"github.com/warphsm/warphsm/scheduler"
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
	*Twin
	operation *BatchOperation
	key       *Key
	param     []byte
	run       func(*BatchOperation, *Batch) error

	// reduced holds a record for each of the first items, and pending the stream after them.
	reduced, pending stream.Spool
	// items counts the whole items so far, of which those in pending take up whole bytes.
	items, whole int
	// first is the first run of an input that came whole. Finding it waits on memory for each item,
	// so count leaves it for serve.
	first stream.Run
}

// Items returns the size of the batch, once it has ended.
func (op *twinOperation) Items() int { return op.items }

// Held returns the bytes of input that are kept, so that a server can bound them.
func (op *twinOperation) Held() int { return len(op.reduced.Bytes()) + len(op.pending.Bytes()) }

func (op *twinOperation) End() {
	op.reduced.Free()
	op.pending.Free()
}

func (op *twinOperation) verifies() bool  { return op.operation.Use == Verify }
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
	op.first = op.Framing.Next(in)
	items, size := op.Framing.Count(op.first.Rest)
	switch items += op.items + op.first.Items; {
	case size < len(op.first.Rest):
		return 0, ck.DataLenRange.Errorf("the batch ends %d bytes into item %d", len(op.first.Rest)-size, items)
	case items == 0:
		return 0, ck.DataLenRange.Errorf("the batch is empty")
	case items > MaxBatchItems:
		return 0, errTooManyItems
	}
	return items, nil
}

var errTooManyItems = ck.DataLenRange.Errorf("a batch has at most %d items", MaxBatchItems)

func (op *twinOperation) Update(_, in []byte) (int, error) {
	if op.Framing != stream.Prefixed && (len(op.pending.Bytes())+len(in))/int(op.Framing) > MaxBatchItems {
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
	case op.items > MaxBatchItems:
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
	for run := op.Framing.Next(op.pending.Bytes()); run.Items > 0; run = op.Framing.Next(run.Rest) {
		records, err := op.reduced.Grow(run.Items * width)
		if err == nil && op.condenses() {
			op.Condense(op.key, op.param, batch.Fixed(records, width), run.Column, run.Items)
		} else if err == nil {
			err = op.call(op.operation, op.param, run, records)
		}
		if err != nil {
			return err
		}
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
		return Producer{}.Verify(in, signatures)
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
		op.first = op.Framing.Next(op.pending.Bytes())
	}
	op.items = len(results) / op.resultSize()
	if records := op.reduced.Bytes(); !op.condenses() {
		scheduler.Copy(results, records)
		results = results[len(records):]
	} else if results, err = op.serve(op.Condensed, nil, op.Condensed.Framing.Next(records), results); err != nil {
		return err
	}
	if results, err = op.serve(op.Twin, op.param, op.first, results); err == nil && len(results) > 0 {
		return errInputChanged
	}
	return err
}

var errInputChanged = ck.DataInvalid.Errorf("the input changed during the call")

// serve runs a twin over a run and all after it, and returns the results that are left for others.
func (op *twinOperation) serve(t *Twin, param []byte, run stream.Run, results []byte) ([]byte, error) {
	b := t.batchFor(op.operation.Use)
	for ; run.Items > 0; run = t.Framing.Next(run.Rest) {
		size := run.Items * op.resultSize()
		if size > len(results) {
			return nil, errInputChanged
		}
		if err := op.call(b, param, run, results[:size]); err != nil {
			return nil, err
		}
		results = results[size:]
	}
	return results, nil
}

func (op *twinOperation) call(b *BatchOperation, param []byte, run stream.Run, results []byte) error {
	items := run.Items
	var room stream.Spool // on the heap, each large batch would set off a collection
	defer room.Free()
	status, err := room.Grow(items)
	if err != nil {
		return err
	}
	call := &Batch{Items: items, Param: param, In: []batch.Column{run.Column}, Status: status}
	failure := ck.FunctionFailed
	if column := batch.Fixed(results, op.resultSize()); op.verifies() {
		call.In, failure = append(call.In, column), ck.SignatureInvalid
	} else {
		call.Out = []batch.Column{column}
	}
	if err := op.run(b, call); err != nil {
		return err
	}
	if failed := scheduler.Failures(call.Status); failed > 0 {
		if op.Malformed != 0 && !op.verifies() && slices.Contains(call.Status, batch.Malformed) {
			failure = op.Malformed
		}
		return failure.Errorf("%d items of the batch failed", failed)
	}
	return nil
}
