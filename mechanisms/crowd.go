package mechanisms

import (
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/scheduler"
)

var crowd = scheduler.NewCrowd(func(op *BatchOperation, b *scheduler.Batch[*Key]) error {
	return op.Run(&Batch{Items: b.Items, Keys: b.Keys, KeyIndex: b.KeyIndex, In: b.In, Out: b.Out, Status: b.Status})
})

// Join runs a single call as an item of the operation, with those of other threads. It is for a
// caller whom scheduler.Enter has told of a crowd. Where Join reports failure,
// the caller does the work alone, and so finds the code for it.
func (b *BatchOperation) Join(key *Key, out []byte, in ...[]byte) (done bool) {
	inputs, outputs := make([]batch.Column, 0, 4), []batch.Column{batch.Fixed(out, len(out))}
	for _, item := range in {
		inputs = append(inputs, batch.Fixed(item, len(item)))
	}
	status, err := crowd.Join(b, key, inputs, outputs[:len(b.Out)])
	return err == nil && status == batch.OK
}
