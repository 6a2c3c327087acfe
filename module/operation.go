package module

import (
	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/token"
)

// An operation adds the order of calls that PKCS#11 prescribes to a token's operation, which the
// session keeps from one use to the next.
type operation struct {
	token.Operation
	active bool
	// inParts is set once an update has taken input, which rules out the single-part call.
	inParts bool
	// refused is set while the last step was refused for want of a context-specific login, or of the key to
	// digest. Some clients then mend that and go on, and others take the operation as ended.
	refused bool
	// logouts is the slot's count when the operation began.
	logouts   uint64
	messages  *messages
	mechanism ck.Mechanism
	// signature is that of a verification which got it first, and otherwise nil.
	signature []byte
}

func (s *Session) operation(kind Kind) *operation { return &s.operations[kind.bit()] }

// Start begins an operation.
func (s *Session) Start(kind Kind, call ck.Call, key ck.Handle) error {
	op, logouts := s.operation(kind), s.Slot.logouts.Load()
	if s.Running(kind) && op.logouts == logouts && !op.refused {
		return ck.OperationActive.Errorf("the session has already begun to %v", kind.Use())
	}
	if op.Operation == nil {
		op.Operation = s.Slot.Token.NewOperation()
	}
	err := op.Begin(kind.Use(), call, key)
	*op = operation{Operation: op.Operation, active: err == nil, logouts: logouts, mechanism: call.Mechanism}
	if err == nil && kind&messageKinds != 0 {
		op.messages = newMessages(call, key)
	}
	return err
}

// Running reports whether an operation of this kind has begun and not ended.
func (s *Session) Running(kind Kind) bool {
	op := s.operation(kind)
	return op.active || op.messages != nil
}

// Abort ends the operations of a set of kinds after an error. Of a message-based operation, it ends
// only the present message.
func (s *Session) Abort(kinds Kind) {
	for i := range s.operations {
		if op := &s.operations[i]; kinds>>i&1 != 0 && op.active {
			op.end()
		}
	}
}

// Cancel is C_SessionCancel.
func (s *Session) Cancel(kinds Kind) {
	s.Abort(kinds)
	for i := range s.operations {
		if kinds>>i&1 != 0 {
			s.operations[i].messages = nil
		}
	}
	if kinds&Find != 0 {
		s.searching, s.found = false, nil
	}
}

func (op *operation) end() {
	op.active, op.inParts, op.refused, op.signature = false, false, false, nil
	op.End()
}

// settle follows a step. By section 5.2, an error ends the operation unless it asks for a longer
// buffer; by section 4.9, also unless it asks for the PIN for the first time.
func (op *operation) settle(err error, last bool) error {
	code := ck.Code(err)
	if op.refused && code == ck.UserNotLoggedIn && op.messages == nil {
		code, err = ck.OperationNotInitialized, ck.OperationNotInitialized.Errorf("the operation has ended for want of its PIN")
	}
	if op.refused = code == ck.UserNotLoggedIn; !op.refused && code != ck.BufferTooSmall && (last || err != nil) {
		op.end()
	}
	return err
}

func (s *Session) running(kind Kind) (*operation, error) {
	if op := s.operation(kind); op.active {
		return op, nil
	}
	return nil, ck.OperationNotInitialized.Errorf("the session has not begun to %v", kind.Use())
}

// untouched is running for a single-part call.
func (s *Session) untouched(kind Kind) (*operation, error) {
	op, err := s.running(kind)
	if err == nil && op.inParts {
		return nil, op.settle(ck.OperationActive.Errorf("a single-part call cannot finish an operation in parts"), true)
	}
	return op, err
}

// In the calls below, a nil out asks for the output's length and changes nothing. They return the
// length that they wrote, or the one that they need.

// Whole is the single-part call of an operation that has output.
func (s *Session) Whole(kind Kind, out, in []byte) (int, error) {
	op, err := s.untouched(kind)
	if err != nil {
		return 0, err
	}
	return op.finish(out, in)
}

// Final ends an operation in parts.
func (s *Session) Final(kind Kind, out []byte) (int, error) {
	op, err := s.running(kind)
	if err != nil {
		return 0, err
	}
	return op.finish(out, nil)
}

func (op *operation) finish(out, in []byte) (n int, err error) {
	if out == nil {
		n, err = op.Size(in, true)
	} else {
		n, err = op.Final(out, in)
	}
	return n, op.settle(err, out != nil)
}

// Transform passes one part through a cipher.
func (s *Session) Transform(kind Kind, out, in []byte) (n int, err error) {
	op, err := s.running(kind)
	if err != nil {
		return 0, err
	}
	if out == nil {
		n, err = op.Size(in, false)
	} else if n, err = op.Update(out, in); err == nil {
		op.inParts = true
	}
	return n, op.settle(err, false)
}

// Absorb gives one part to a digest, signature or verification.
func (s *Session) Absorb(kind Kind, in []byte) error {
	_, err := s.Transform(kind, []byte{}, in)
	return err
}

// Dual passes one part through a cipher, and gives the plaintext to a second operation.
func (s *Session) Dual(cipher, second Kind, out, in []byte) (int, error) {
	if _, err := s.running(second); err != nil {
		return 0, err
	}
	if cipher == Decrypt {
		n, err := s.Transform(cipher, out, in)
		if err != nil || out == nil {
			return n, err
		}
		return n, s.Absorb(second, out[:n])
	}
	// Encrypting in place would overwrite the plaintext, so it goes to the second operation first,
	// once it is certain that the call need not be repeated.
	n, err := s.Transform(cipher, nil, in)
	switch {
	case err != nil || out == nil:
		return n, err
	case len(out) < n:
		return n, ck.BufferTooSmall
	}
	if err := s.Absorb(second, in); err != nil {
		return 0, err
	}
	return s.Transform(cipher, out, in)
}

// DigestKey gives a secret key's value to the digest.
func (s *Session) DigestKey(key ck.Handle) error {
	op, err := s.running(Digest)
	if err != nil {
		return err
	}
	op.inParts = true
	if err = op.DigestKey(key); ck.Code(err) == ck.KeyHandleInvalid {
		op.refused = true
		return err
	}
	return op.settle(err, false)
}
