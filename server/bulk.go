package server

import (
	"google.golang.org/grpc/mem"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/server/wire"
	"github.com/warphsm/warphsm/token"
)

const (
	// spanSize is the memory of one batch.Span.
	spanSize = 16
	// waiterStack is the memory of a goroutine that waits for the keystore.
	waiterStack = 8 << 10
)

// A bulkRequest reads its inputs where they arrived, and writes its outputs into its answer.
type bulkRequest struct {
	*request
	frame  mem.Buffer
	answer *[]byte
	loan   *token.Loan
}

func (r *request) startBulk(bulk *wire.Bulk, data []byte, frame mem.Buffer) {
	frame.Ref()
	b := &bulkRequest{request: r, frame: frame}
	operation, err := mechanisms.LookupBulk(bulk.Operation)
	switch {
	case err != nil:
		b.done(err)
	case !token.IssuesKeys(operation):
		r.stream.jobs = b.appendJob(r.stream.jobs, operation, data)
	case r.stream.take(waiterStack):
		// Its entry in the audit trail holds up no other request, and shares a write with theirs.
		b.size += waiterStack
		go func() { r.stream.server.merger.submit(b.appendJob(nil, operation, data)) }()
	default:
		b.done(r.stream.tenant.noMemory())
	}
}

// appendJob answers a request that fails its checks, and appends any other.
func (b *bulkRequest) appendJob(jobs []*job, operation *mechanisms.Bulk, data []byte) []*job {
	if err := b.prepare(operation, data); err != nil {
		b.done(err)
		return jobs
	}
	return append(jobs, newJob(operation, &b.loan.Call, b.done))
}

// prepare makes every check that the client's call would meet alone. After it, the call can join
// those of other tenants without reaching their keys or their bytes.
func (b *bulkRequest) prepare(operation *mechanisms.Bulk, data []byte) (err error) {
	st, bulk := b.stream, b.GetBulk()
	defer st.server.survive(&err)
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
	if b.loan, err = v.Borrow(&call); err != nil {
		return err
	}
	return operation.CheckKeys(&b.loan.Call)
}

// reserveSpans bounds the work of a batch, and charges for the places of its ragged items. A shared
// column counts once for each item, because that is how often it may be hashed.
func (b *bulkRequest) reserveSpans(bulk *wire.Bulk, operation *mechanisms.Bulk) error {
	t, items := b.stream.tenant, int(bulk.Items)
	if items > t.requestLimit() {
		return t.tooLarge("answer", items)
	}
	if len(bulk.Columns) != len(operation.In) {
		return ck.ArgumentsBad.Errorf("%s has %d input columns, not %d", operation.Name, len(operation.In), len(bulk.Columns))
	}
	work, spans := 0, 0
	for _, column := range bulk.Columns {
		if column.Layout == wire.Column_RAGGED {
			spans += spanSize * items * (1 + len(operation.Out))
		} else {
			work += items * min(int(column.Width), t.requestLimit()+1)
		}
	}
	if work > t.requestLimit() {
		return t.tooLarge("batch", work)
	}
	if spans > 0 && !b.stream.take(spans) {
		return t.noMemory()
	}
	b.size += spans
	return nil
}

func (b *bulkRequest) layOut(operation *mechanisms.Bulk, call *token.BulkCall) error {
	st := b.stream
	shape := mechanisms.Call{Items: call.Items, Param: call.Param, In: call.In}
	size, err := operation.LayOut(&shape)
	if err != nil {
		return err
	}
	if size += call.Items; size > st.tenant.requestLimit() {
		return st.tenant.tooLarge("answer", size)
	}
	buffer, data, err := st.prepare(&wire.Reply{Id: b.Id}, size)
	if err != nil {
		return err
	}
	b.answer = buffer
	clear(data) // an item that fails leaves its output alone, and the buffer has served other tenants
	call.Out, call.Status = shape.Out, placeOutputs(shape.Out, call.Items, data)
	return nil
}

// placeOutputs gives laid-out columns their parts of data, and returns the rest for the statuses.
func placeOutputs(columns []batch.Column, items int, data []byte) []batch.Status {
	for c := range columns {
		size := wire.PackedSize(&columns[c], items)
		columns[c].Data, data = data[:size:size], data[size:]
	}
	return data
}

func (b *bulkRequest) done(err error) {
	st := b.stream
	if b.loan != nil {
		b.loan.Return()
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
	b.finish(st.tenant.meters.bulks, err)
}
