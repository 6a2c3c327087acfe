package module

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"

	"github.com/warphsm/warphsm/ck"
)

// A saved state is a mechanism's number, a byte that is 1 once an update has taken input, the token's
// state of the digest, and a checksum of these.
const (
	stateHead     = 8 + 1
	stateChecksum = 8
	maxState      = 1 << 10
)

func withChecksum(state []byte) []byte {
	sum := sha256.Sum256(state)
	return append(state[:len(state):len(state)], sum[:stateChecksum]...)
}

// SaveOperation is C_GetOperationState.
func (s *Session) SaveOperation() ([]byte, error) {
	for i := range s.operations {
		if kind := Kind(1 << i); kind != Digest && s.Running(kind) {
			return nil, ck.StateUnsaveable.Errorf("the session has begun to %v, and only a digest can be saved", kind.Use())
		}
	}
	op, err := s.running(Digest)
	if err != nil {
		return nil, err
	}
	inner, err := op.Save()
	if err != nil {
		return nil, err
	}
	state := make([]byte, stateHead, stateHead+len(inner))
	binary.LittleEndian.PutUint64(state, uint64(op.mechanism))
	if op.inParts {
		state[stateHead-1] = 1
	}
	return withChecksum(append(state, inner...)), nil
}

// RestoreOperation is C_SetOperationState. It ends the operations that are running.
func (s *Session) RestoreOperation(state []byte, encryptionKey, authenticationKey uint64) error {
	if state == nil {
		return ck.ArgumentsBad.Errorf("the state is NULL")
	}
	end := len(state) - stateChecksum
	if end < stateHead || end > maxState || !bytes.Equal(withChecksum(state[:end]), state) {
		return ck.SavedStateInvalid.Errorf("the state is damaged, or not from this library")
	}
	if encryptionKey != 0 || authenticationKey != 0 {
		return ck.KeyNotNeeded.Errorf("a digest takes no key")
	}
	s.Cancel(^Find)
	err := s.Start(Digest, ck.Call{Mechanism: ck.Mechanism(binary.LittleEndian.Uint64(state))}, 0)
	if ck.Code(err) == ck.MechanismInvalid {
		return ck.SavedStateInvalid.Errorf("%s", ck.Cause(err))
	} else if err != nil {
		return err
	}
	op := s.operation(Digest)
	op.inParts = state[stateHead-1] != 0
	return op.settle(op.Restore(state[stateHead:end]), false)
}
