package server

import (
	"cmp"

	"google.golang.org/grpc/mem"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/catalog"
	"github.com/warphsm/warphsm/server/wire"
	"github.com/warphsm/warphsm/token"
)

const (
	// spanSize is the memory of one batch.Span.
	spanSize = 16
	// waiterStack is the memory of a goroutine that waits for the keystore.
	waiterStack = 8 << 10
)

// A batchRequest reads its inputs where they arrived, and writes its outputs into its answer.
type batchRequest struct {
	*request
	frame  mem.Buffer
	answer *[]byte
	pinned *token.PinnedBatch
}

func (r *request) startBatch(bulk *wire.Bulk, data []byte, frame mem.Buffer) {
	frame.Ref()
	b := &batchRequest{request: r, frame: frame}
	if err := b.prepare(bulk, data); err != nil {
		b.done(err)
		return
	}
	done := b.done
	if b.pinned.Issues() {
		// The audit trail is written while the keys are made. That holds up no other request, and
		// shares a write with theirs.
		ran := make(chan error, 1)
		done = func(err error) { ran <- err }
		go func() { b.done(cmp.Or(b.record(), <-ran)) }()
	}
	r.stream.batches = append(r.stream.batches, newScheduled(b.pinned.Operation, &b.pinned.Batch, done))
}

func (b *batchRequest) record() (err error) {
	defer b.stream.server.survive(&err)
	return b.pinned.Record()
}

// prepare makes every check that the client's call would meet alone. After it, the call can join
// those of other tenants without reaching their keys or their bytes.
func (b *batchRequest) prepare(bulk *wire.Bulk, data []byte) (err error) {
	st := b.stream
	defer st.server.survive(&err)
	operation, err := catalog.All.Batch(bulk.Operation)
	if err != nil {
		return err
	}
	if err := b.reserveSpans(bulk, operation); err != nil {
		return err
	}
	call, err := bulk.Call(data)
	if err != nil {
		return err
	}
	if err := b.layOut(operation, &call); err != nil {
		return err
	}
	v, err := st.client.view(b.View, b.Slot)
	if err != nil {
		return err
	}
	if b.pinned, err = v.PinBatch(&call); err != nil || !b.pinned.Issues() {
		return err
	}
	return b.charge(waiterStack)
}

// charge takes more memory for as long as the request lasts.
func (b *batchRequest) charge(size int) error {
	if size > 0 && !b.stream.Take(size) {
		return b.stream.tenant.noMemory()
	}
	b.size += size
	return nil
}

// reserveSpans bounds the work of a batch, and charges for the places of its ragged items. A shared
// column counts once for each item, because that is how often it may be hashed.
func (b *batchRequest) reserveSpans(bulk *wire.Bulk, operation *mechanisms.BatchOperation) error {
	st, limit, items := b.stream, b.stream.client.requestLimit, int(bulk.Items)
	if items > limit {
		return st.tooLarge("answer", items)
	}
	if len(bulk.Columns) != len(operation.In) {
		return ck.ArgumentsBad.Errorf("%s has %d input columns, not %d", operation.Name, len(operation.In), len(bulk.Columns))
	}
	work, spans := 0, 0
	for _, column := range bulk.Columns {
		if column.Layout == wire.Column_RAGGED {
			spans += spanSize * items * (1 + len(operation.Out))
		} else {
			work += items * min(int(column.Width), limit+1)
		}
	}
	if work > limit {
		return st.tooLarge("batch", work)
	}
	return b.charge(spans)
}

func (b *batchRequest) layOut(operation *mechanisms.BatchOperation, call *token.Batch) error {
	st := b.stream
	shape := mechanisms.Batch{Items: call.Items, Param: call.Param, In: call.In}
	size, err := operation.LayOut(&shape)
	if err != nil {
		return err
	}
	if size += call.Items; size > st.client.requestLimit {
		return st.tooLarge("answer", size)
	}
	st.head.Id = b.Id
	buffer, data, err := st.prepare(&st.head, size)
	if err != nil {
		return err
	}
	b.answer = buffer
	call.Out, call.Status = shape.Out, placeOutputs(shape.Out, call.Items, data)
	return nil
}

// placeOutputs gives laid-out columns their parts of data, and returns the rest for the statuses.
func placeOutputs(columns []batch.Column, items int, data []byte) []batch.Status {
	for c := range columns {
		size := batch.PackedSize(&columns[c], items)
		columns[c].Data, data = data[:size:size], data[size:]
	}
	return data
}

func (b *batchRequest) done(err error) {
	st := b.stream
	if b.pinned != nil {
		b.pinned.Unpin(err)
	}
	b.frame.Free()
	if err == nil {
		st.tenant.meters.items.Add(float64(b.GetBulk().Items))
		st.post(b.answer)
	} else {
		if b.answer != nil {
			st.TakeBack(b.answer)
		}
		st.answer(b.Id, &wire.Reply{}, err)
	}
	b.finish(st.tenant.meters.batches, err)
}
