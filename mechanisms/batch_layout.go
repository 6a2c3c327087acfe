package mechanisms

import (
	"slices"

	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/scheduler"
)

// LayOut checks a call's inputs, and gives it output columns whose items lie end to end. It returns
// their total size, and leaves their data and the statuses to the caller, who may have a quota.
func (b *BatchOperation) LayOut(call *Batch) (total int, err error) {
	if err := b.checkInputs(call); err != nil {
		return 0, err
	}
	call.Out = make([]batch.Column, len(b.Out))
	for c := range b.Out {
		var size int
		call.Out[c], size = b.Out[c].layOut(call)
		total += size
	}
	return total, nil
}

// Overwrite is Run for outputs in memory that has served others: if it succeeds, none of the old
// bytes is left, and the outputs of a failed item are zeros.
func (b *BatchOperation) Overwrite(call *Batch) error {
	// A result of fixed width fills its place. To clear that first would cost a tenth of the rate.
	if slices.ContainsFunc(b.Out, func(f Field) bool { return f.Size != nil }) {
		for c := range call.Out {
			clear(call.Out[c].Data)
		}
	}
	scheduler.AllOK(call.Status)
	if err := b.Run(call); err != nil {
		return err
	}
	for i, status := range call.Status {
		for c := 0; status != batch.OK && c < len(call.Out); c++ {
			clear(call.Out[c].At(i))
		}
	}
	return nil
}

// OutputLength returns the length of an item in an output column, given the length of the same item
// in the input column that it follows.
func (b *BatchOperation) OutputLength(column int, param []byte, input int) (int, error) {
	if err := checkParam(b.Param, param); err != nil {
		return 0, err
	}
	if field := &b.Out[column]; field.Size != nil {
		return max(0, field.Size(param, input)), nil
	}
	return b.Out[column].Width, nil
}

// Allocate gives a call new output columns and statuses that fit its inputs. It needs no keys.
func (b *BatchOperation) Allocate(call *Batch) error {
	if _, err := b.LayOut(call); err != nil {
		return err
	}
	call.Status = make([]batch.Status, call.Items)
	for c := range call.Out {
		call.Out[c].Data = make([]byte, batch.PackedSize(&call.Out[c], call.Items))
	}
	return nil
}

// layOut returns an output column whose items lie end to end, without its data, and its size.
func (f *Field) layOut(call *Batch) (column batch.Column, size int) {
	if f.uniform(call) {
		width := f.length(call, 0)
		return batch.Fixed(nil, width), width * call.Items
	}
	spans := make([]batch.Span, call.Items)
	for i := range spans {
		spans[i] = batch.Span{Offset: size, Length: f.length(call, i)}
		size += spans[i].Length
	}
	return batch.Ragged(nil, spans), size
}

// uniform reports whether all items of an output have one length in this call.
func (f *Field) uniform(call *Batch) bool {
	return f.Size == nil || call.In[f.Follows].Spans == nil
}

// length returns the length of item i of an output.
func (f *Field) length(call *Batch, i int) int {
	if f.Size == nil {
		return f.Width
	}
	return max(0, f.Size(call.Param, len(call.In[f.Follows].At(i))))
}
