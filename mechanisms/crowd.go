package mechanisms

import (
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/scheduler"
)

var crowd = scheduler.NewCrowd(func(op *BatchOperation, b *scheduler.Batch[*Key]) error {
	return op.Run(&Batch{Items: b.Items, Keys: b.Keys, KeyIndex: b.KeyIndex, In: b.In, Out: b.Out, Status: b.Status})
})

// Join runs a single call as an item of the operation, with those of other threads. It is for a
// caller whom scheduler.Enter has told of a crowd. Out is nil if there is no output. Where Join
// reports failure, the caller does the work alone, and so finds the code for it.
func (b *BatchOperation) Join(key *Key, out []byte, in ...[]byte) (done bool) {
	call := scheduler.Batch[*Key]{Items: 1, Keys: []*Key{key}, Status: []batch.Status{batch.KeyUnusable}}
	for _, item := range in {
		call.In = append(call.In, batch.Fixed(item, len(item)))
	}
	if out != nil {
		call.Out = []batch.Column{batch.Fixed(out, len(out))}
	}
	return crowd.Join(b, call) == nil && call.Status[0] == batch.OK
}
