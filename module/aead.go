package module

import (
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

// Message-based encryption and decryption (PKCS#11 3.0, sections 5.9 and 5.11). Each message is an ordinary
// operation, under the same rules. That has its tag behind the ciphertext, so its last part is staged here.

// maxKeptStage bounds the memory that a session keeps from one message to the next.
const maxKeptStage = 4 << 20

// A cipherMessages is what such an operation adds to messages.
type cipherMessages struct {
	// generated counts the IVs.
	generated uint64
	// owed is the output that the present message has yet to give for its input, and tagSize its tag's.
	owed, tagSize int
	// split says that it has had a part.
	split bool
	stage []byte
}

// StartCipher is C_MessageEncryptInit and C_MessageDecryptInit. It tries the key with an IV that no data meets.
func (s *Session) StartCipher(kind Kind, id ck.Mechanism, key ck.Handle) error {
	if m, err := s.Slot.mechanism(id); err != nil {
		return err
	} else if !m.AEAD {
		return ck.MechanismInvalid.Errorf("%v cannot %v messages", id, kind.Use())
	}
	trial := ck.MessageParams{IV: make([]byte, 12), Tag: make([]byte, 16)}
	err := s.Start(kind, ck.Call{Mechanism: id, Param: mechanisms.Single(&trial)}, key)
	if err == nil {
		s.Abort(kind)
	}
	return err
}

// MessageMechanism returns the mechanism of a message-based operation.
func (s *Session) MessageMechanism(kind Kind) (ck.Mechanism, error) {
	if m := s.operation(kind).messages; m != nil {
		return m.call.Mechanism, nil
	}
	return 0, errNoMessages
}

// CipherMessage encrypts or decrypts one whole message. Asking for its length uses up no IV.
func (s *Session) CipherMessage(kind Kind, p *ck.MessageParams, out, in []byte) (int, error) {
	if op := s.operation(kind); op.messages != nil && !op.inParts && (out == nil || len(out) < len(in)) {
		return lengthFor(out, len(in))
	}
	if err := s.BeginCipherMessage(kind, p); err != nil {
		return 0, err
	}
	return s.CipherLastPart(kind, p.Tag, out, in)
}

// lengthFor answers a call whose output has no room.
func lengthFor(out []byte, size int) (int, error) {
	if out == nil {
		return size, nil
	}
	return size, ck.BufferTooSmall
}

// BeginCipherMessage begins a message in parts, and gives the caller its IV.
func (s *Session) BeginCipherMessage(kind Kind, p *ck.MessageParams) error {
	op, err := s.between(kind)
	if err != nil {
		return err
	}
	m := op.messages
	if kind == MessageEncrypt && p.Generator != ck.NoGenerate {
		if err := mechanisms.GenerateIV(p, m.generated); err != nil {
			return err
		}
		m.generated++
	}
	err = op.Begin(kind.Use(), ck.Call{Mechanism: m.call.Mechanism, Param: mechanisms.Single(p)}, m.key)
	op.active, op.inParts = err == nil, err == nil
	m.owed, m.tagSize, m.split = 0, len(p.Tag), false
	return err
}

// CipherPart takes a part other than the last. A decryption gives nothing before it has checked the tag.
func (s *Session) CipherPart(kind Kind, out, in []byte) (int, error) {
	op, err := s.begunMessage(kind)
	if err != nil {
		return 0, err
	}
	n, err := s.Transform(kind, out, in)
	if err == nil && out != nil {
		op.messages.owed += len(in) - n
		op.messages.split = true
	}
	return n, err
}

// CipherLastPart ends a message, and writes or checks its tag.
func (s *Session) CipherLastPart(kind Kind, tag, out, in []byte) (n int, err error) {
	op, err := s.begunMessage(kind)
	if err != nil {
		return 0, err
	}
	m := op.messages
	switch size := m.owed + len(in); {
	case len(tag) != m.tagSize:
		err = ck.MechanismParamInvalid.Errorf("the message began with a tag of %d bytes, not %d", m.tagSize, len(tag))
	case size > mechanisms.MaxMessage:
		err = tooLong[kind].Errorf("a message has at most %d bytes", mechanisms.MaxMessage)
	case out == nil || len(out) < size:
		return lengthFor(out, size)
	case kind == MessageEncrypt:
		sealed := m.staged(size + len(tag))
		if _, err = op.last(sealed, in, nil); err == nil {
			n = copy(out, sealed[:size])
			copy(tag, sealed[size:])
		}
	default:
		n, err = op.last(out, in, tag)
	}
	if ck.Code(err) == ck.EncryptedDataInvalid {
		err = ck.AEADDecryptFailed.Errorf("%s", ck.Cause(err))
	}
	if err != nil {
		op.end()
		return 0, err
	}
	return n, op.settle(nil, true)
}

// last is Final for the last part of a message, with a tag behind it if there is one.
func (op *operation) last(out, in, tag []byte) (int, error) {
	m := op.messages
	if !m.split {
		if tag != nil {
			in = append(append(m.staged(len(in) + len(tag))[:0], in...), tag...)
		}
		return op.Final(out, in)
	}
	n, err := op.Update(out, in)
	if err != nil {
		return 0, err
	}
	rest, err := op.Final(out[n:], tag)
	return n + rest, err
}

var tooLong = map[Kind]ck.Error{MessageEncrypt: ck.DataLenRange, MessageDecrypt: ck.EncryptedDataLenRange}

// staged returns room for ciphertext.
func (m *cipherMessages) staged(size int) []byte {
	if size > maxKeptStage {
		return make([]byte, size)
	}
	m.stage = slices.Grow(m.stage[:0], size)
	return m.stage[:size]
}

// WrapAuthenticated is C_WrapKeyAuthenticated. It writes the IV and the tag with the wrapped key.
func (s *Session) WrapAuthenticated(id ck.Mechanism, p *ck.MessageParams, wrapping, key ck.Handle, out []byte) (int, error) {
	sealed, err := s.Slot.Token.Wrap(ck.Call{Mechanism: id, Param: ck.Flatten(p)}, wrapping, key)
	size := len(sealed) - len(p.IV) - len(p.Tag)
	switch {
	case err != nil:
		return 0, err
	case size < 0:
		return 0, ck.DeviceError.Errorf("the wrapped key lacks its IV or tag")
	case out == nil || len(out) < size:
		return lengthFor(out, size)
	}
	sealed = sealed[copy(p.IV, sealed):]
	copy(p.Tag, sealed[size:])
	return copy(out, sealed[:size]), nil
}

// WrapsInMessages refuses a mechanism that C_WrapKeyAuthenticated and C_UnwrapKeyAuthenticated do not take.
func (s *Slot) WrapsInMessages(id ck.Mechanism) error {
	m, err := s.mechanism(id)
	if err == nil && (!m.AEAD || !m.Supports(mechanisms.Wrap)) {
		return ck.MechanismInvalid.Errorf("%v cannot wrap with associated data", id)
	}
	return err
}
