package mechanisms

import "github.com/warphsm/warphsm/internal/batch"

// The network service takes Do and Allocate apart: it must know the size of an answer before it
// spends memory on it, and must check each client's call before it merges many into one.

// LayOut checks a call's inputs, and gives it output columns whose items lie end to end. It returns
// their total size, and leaves their data and the statuses to the caller.
func (b *Bulk) LayOut(call *Call) (total int, err error) {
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

// CheckKeys checks a call's keys and key indexes.
func (b *Bulk) CheckKeys(call *Call) error { return b.checkKeys(call) }
