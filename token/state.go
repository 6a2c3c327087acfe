package token

import (
	"encoding"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

func (op *operation) Save() ([]byte, error) {
	op.mu.Lock()
	defer op.mu.Unlock()
	if op.running == nil {
		return nil, ck.OperationNotInitialized
	}
	// The state holds the last block of input as it came.
	if digest, ok := op.running.(encoding.BinaryMarshaler); ok && op.use == mechanisms.Digest && !op.digestedKey {
		return digest.MarshalBinary()
	}
	return nil, ck.StateUnsaveable.Errorf("only a digest that has had no key can be saved")
}

var errNoDigest = ck.SavedStateInvalid.Errorf("only a digest can be restored")

func (op *operation) Restore(state []byte) error {
	op.mu.Lock()
	defer op.mu.Unlock()
	if op.running == nil {
		return ck.OperationNotInitialized
	}
	err := errNoDigest
	if digest, ok := op.running.(encoding.BinaryUnmarshaler); ok && op.use == mechanisms.Digest {
		op.restored, err = true, digest.UnmarshalBinary(state)
	}
	_, err = op.settle(0, err)
	return err
}
