package calls

// #include "cryptoki.h"
import "C"

import (
	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/module"
)

const (
	polyTagSize = 16
	// maxTagSize stands in for a tag that the caller has no place for yet.
	maxTagSize = 16
)

// readMessage returns a view of a message's parameter. Before the last part, the tag may be NULL.
func readMessage(s *module.Session, id ck.Mechanism, param, associated []byte, last bool) (p ck.MessageParams, err error) {
	var tag C.uintptr_t
	var tagSize C.ulong
	r := reader{memory: s.Memory, bad: len(associated) > maxParamArray}
	switch poly := id == ck.ChaCha20Poly1305; {
	case poly && len(param) == C.sizeof_CK_SALSA20_CHACHA20_POLY1305_MSG_PARAMS:
		c := &as[C.CK_SALSA20_CHACHA20_POLY1305_MSG_PARAMS](param)[0]
		p.IV, tag, tagSize = r.bytes(c.pNonce, c.ulNonceLen), c.pTag, polyTagSize
	case !poly && len(param) == C.sizeof_CK_GCM_MESSAGE_PARAMS:
		c := &as[C.CK_GCM_MESSAGE_PARAMS](param)[0]
		p = ck.MessageParams{IV: r.bytes(c.pIv, c.ulIvLen), FixedBits: uint64(c.ulIvFixedBits), Generator: uint64(c.ivGenerator)}
		tag, tagSize, r.bad = c.pTag, c.ulTagBits/8, r.bad || c.ulTagBits%8 != 0
	default:
		r.bad = true
	}
	if r.bad = r.bad || tagSize > maxTagSize; last && !r.bad {
		p.Tag = r.bytes(tag, tagSize)
	} else if !r.bad {
		p.Tag = make([]byte, tagSize)
	}
	if p.AAD = associated; r.bad {
		return p, ck.MechanismParamInvalid.Errorf("the parameter of a message for %v has the wrong size, a bad pointer or a bad length", id)
	}
	return p, nil
}

// nextMessage is readMessage for a running operation.
func nextMessage(s *module.Session, kind module.Kind, param, associated []byte, last bool) (ck.MessageParams, error) {
	id, err := s.MessageMechanism(kind)
	if err != nil {
		return ck.MessageParams{}, err
	}
	return readMessage(s, id, param, associated, last)
}

// Each message has its own parameter, so the mechanism's is not read.
func startCipher(s *module.Session, kind module.Kind, mechanism *C.CK_MECHANISM, key uint64) error {
	if mechanism == nil {
		return cancel(s, kind)
	}
	return s.StartCipher(kind, ck.Mechanism(mechanism.mechanism), ck.Handle(key))
}

func cipherMessage(s *module.Session, kind module.Kind, param, associated, in []byte, out output[byte]) error {
	p, err := nextMessage(s, kind, param, associated, true)
	if err != nil {
		return err
	}
	return out.report(s.CipherMessage(kind, &p, out.room(), in))
}

func cipherMessageBegin(s *module.Session, kind module.Kind, param, associated []byte) error {
	p, err := nextMessage(s, kind, param, associated, false)
	if err != nil {
		return err
	}
	return s.BeginCipherMessage(kind, &p)
}

func cipherMessageNext(s *module.Session, kind module.Kind, param, in []byte, out output[byte], flags uint64) error {
	if ck.Flags(flags)&ck.FlagEndOfMessage == 0 {
		return out.report(s.CipherPart(kind, out.room(), in))
	}
	p, err := nextMessage(s, kind, param, nil, true)
	if err != nil {
		s.Abort(kind)
		return err
	}
	return out.report(s.CipherLastPart(kind, p.Tag, out.room(), in))
}

func readWrapMessage(s *module.Session, mechanism *C.CK_MECHANISM, associated []byte) (ck.Mechanism, ck.MessageParams, error) {
	id := ck.Mechanism(mechanism.mechanism)
	if err := s.Slot.WrapsInMessages(id); err != nil {
		return id, ck.MessageParams{}, err
	}
	p, err := readMessage(s, id, read[byte](&reader{memory: s.Memory}, mechanism.pParameter, mechanism.ulParameterLen), associated, true)
	return id, p, err
}

func wrapKeyAuthenticated(s *module.Session, mechanism *C.CK_MECHANISM, wrapping, key uint64, associated []byte, out output[byte]) error {
	id, p, err := readWrapMessage(s, mechanism, associated)
	if err != nil {
		return err
	}
	return out.report(s.WrapAuthenticated(id, &p, ck.Handle(wrapping), ck.Handle(key), out.room()))
}

func unwrapKeyAuthenticated(s *module.Session, mechanism *C.CK_MECHANISM, unwrapping uint64, wrapped []byte,
	attributes []C.CK_ATTRIBUTE, associated []byte, created *uint64,
) error {
	id, p, err := readWrapMessage(s, mechanism, associated)
	if err != nil {
		return err
	}
	return create(s, attributes, created, func(t ck.Template) (ck.Handle, error) {
		return s.Slot.Token.Unwrap(s.Session, ck.Call{Mechanism: id, Param: ck.Flatten(&p)}, ck.Handle(unwrapping), wrapped, t)
	})
}
