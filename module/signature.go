package module

import (
	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

// A verification of PKCS#11 3.2 that gets its signature first is an ordinary one, whose signature waits here.

// StartWithSignature is C_VerifySignatureInit.
func (s *Session) StartWithSignature(kind Kind, call ck.Call, key ck.Handle, signature []byte) error {
	if len(signature) > mechanisms.MaxMessage {
		return ck.SignatureLenRange.Errorf("no signature has %d bytes", len(signature))
	}
	kept := append([]byte{}, signature...)
	err := s.Start(kind, call, key)
	if err == nil {
		s.operation(kind).signature = kept
	}
	return err
}

// verifying checks that a verification is not finished by the calls of the other order.
func (s *Session) verifying(kind Kind, signatureFirst bool) error {
	if op := s.operation(kind); op.active && (op.signature != nil) != signatureFirst {
		return ck.OperationNotInitialized.Errorf("C_VerifyInit and C_VerifySignatureInit each have their own calls")
	}
	return nil
}

// VerifyUpdate takes a part of a verification that gets its signature last.
func (s *Session) VerifyUpdate(kind Kind, in []byte) error { return s.verifyPart(kind, false, in) }

// VerifySignatureUpdate takes a part of one that has its signature.
func (s *Session) VerifySignatureUpdate(kind Kind, in []byte) error {
	return s.verifyPart(kind, true, in)
}

func (s *Session) verifyPart(kind Kind, signatureFirst bool, in []byte) error {
	if err := s.verifying(kind, signatureFirst); err != nil {
		return err
	}
	return s.Absorb(kind, in)
}

// Verify is the single-part verification.
func (s *Session) Verify(kind Kind, in, signature []byte) error {
	return s.verify(kind, false, s.untouched, in, signature)
}

// VerifyFinal ends a verification in parts.
func (s *Session) VerifyFinal(kind Kind, signature []byte) error {
	return s.verify(kind, false, s.running, nil, signature)
}

// VerifySignature is Verify for an operation that has its signature.
func (s *Session) VerifySignature(kind Kind, in []byte) error {
	return s.verify(kind, true, s.untouched, in, s.operation(kind).signature)
}

// VerifySignatureFinal is VerifyFinal for such an operation.
func (s *Session) VerifySignatureFinal(kind Kind) error {
	return s.verify(kind, true, s.running, nil, s.operation(kind).signature)
}

func (s *Session) verify(kind Kind, signatureFirst bool, find func(Kind) (*operation, error), in, signature []byte) error {
	if err := s.verifying(kind, signatureFirst); err != nil {
		return err
	}
	op, err := find(kind)
	if err != nil {
		return err
	}
	return op.settle(op.Verify(in, signature), true)
}
