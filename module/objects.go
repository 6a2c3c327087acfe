package module

import (
	"bytes"

	"github.com/warphsm/warphsm/ck"
)

// ObjectSize estimates an object's size from the attributes that are not key material.
func (s *Session) ObjectSize(object ck.Handle) (size uint64, err error) {
	values, err := s.Slot.Token.Attributes(object, nil)
	for _, value := range values {
		size += 8 + uint64(len(value.Value))
	}
	return size, err
}

// A wrapped is a key that the caller had no room for.
type wrapped struct {
	call          ck.Call
	wrapping, key ck.Handle
	result        []byte
}

// Wrap wraps a key for a caller that has room. A result that does not fit is kept for the caller's
// next try, because a randomised DER ciphertext may be longer each time.
func (s *Session) Wrap(call ck.Call, wrapping, key ck.Handle, room []byte) ([]byte, error) {
	result, err := s.Slot.Token.Wrap(call, wrapping, key)
	last := s.wrapped
	s.wrapped = wrapped{}
	if err != nil || room != nil && len(result) <= len(room) {
		return result, err
	}
	if last.result != nil && last.wrapping == wrapping && last.key == key &&
		last.call.Mechanism == call.Mechanism && bytes.Equal(last.call.Param, call.Param) {
		result = last.result
	}
	call.Param = bytes.Clone(call.Param)
	s.wrapped = wrapped{call, wrapping, key, result}
	return result, nil
}
