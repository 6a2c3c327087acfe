package module

import (
	"bytes"

	"github.com/warphsm/warphsm/ck"
)

// messages is a message-based signing or verification (PKCS#11 3.0, sections 5.14 and 5.16). Each
// message is an ordinary operation with the same mechanism and key.
type messages struct {
	call ck.Call
	key  ck.Handle
	// ownParam is the parameter of the present message, if it has its own.
	ownParam []byte
	cipherMessages
}

func newMessages(call ck.Call, key ck.Handle) *messages {
	call.Param = bytes.Clone(call.Param)
	return &messages{call: call, key: key}
}

// prepare readies the operation for a new message. A parameter, if there is one, stands in for the
// mechanism's.
func (s *Session) prepare(kind Kind, param []byte) (*operation, error) {
	op, err := s.between(kind)
	if err != nil {
		return nil, err
	}
	m := op.messages
	if len(param) > 0 && !s.Slot.TakesParam(m.call.Mechanism, kind.Use()) {
		param = nil
	}
	if op.active && bytes.Equal(param, m.ownParam) {
		return op, nil
	}
	call := m.call
	if len(param) > 0 {
		call.Param = param
	}
	err = op.Begin(kind.Use(), call, m.key)
	if op.active = err == nil; op.active {
		m.ownParam = append(m.ownParam[:0], param...)
	}
	return op, err
}

// between returns a message-based operation that is ready for a new message.
func (s *Session) between(kind Kind) (*operation, error) {
	switch op := s.operation(kind); {
	case op.messages == nil:
		return nil, errNoMessages
	case op.inParts:
		return nil, ck.OperationActive.Errorf("a message in parts is unfinished")
	default:
		return op, nil
	}
}

var errNoMessages = ck.OperationNotInitialized.Errorf("no message-based operation is running")

// SignMessage signs one whole message.
func (s *Session) SignMessage(kind Kind, param, out, in []byte) (int, error) {
	op, err := s.prepare(kind, param)
	if err != nil {
		return 0, err
	}
	return op.finish(out, in)
}

// VerifyMessage verifies one whole message.
func (s *Session) VerifyMessage(kind Kind, param, in, signature []byte) error {
	if _, err := s.prepare(kind, param); err != nil {
		return err
	}
	return s.Verify(kind, in, signature)
}

// BeginMessage begins a message in parts.
func (s *Session) BeginMessage(kind Kind, param []byte) error {
	op, err := s.prepare(kind, param)
	if err == nil {
		op.inParts = true
	}
	return err
}

func (s *Session) begunMessage(kind Kind) (*operation, error) {
	if op := s.operation(kind); op.inParts {
		return op, nil
	}
	return nil, ck.OperationNotInitialized.Errorf("no message in parts has begun")
}

// ContinueMessage takes a part of a message other than the last.
func (s *Session) ContinueMessage(kind Kind, in []byte) error {
	if _, err := s.begunMessage(kind); err != nil {
		return err
	}
	return s.Absorb(kind, in)
}

// SignLastPart takes the last part of a message and signs it.
func (s *Session) SignLastPart(kind Kind, out, in []byte) (int, error) {
	op, err := s.begunMessage(kind)
	if err != nil {
		return 0, err
	}
	return op.finish(out, in)
}

// VerifyLastPart takes the last part of a message and verifies it.
func (s *Session) VerifyLastPart(kind Kind, in, signature []byte) error {
	op, err := s.begunMessage(kind)
	if err != nil {
		return err
	}
	return op.settle(op.Verify(in, signature), true)
}

// EndMessages ends a message-based operation.
func (s *Session) EndMessages(kind Kind) error {
	if !s.Running(kind) {
		return errNoMessages
	}
	s.Cancel(kind)
	return nil
}
