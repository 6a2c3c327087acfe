package calls

// #include "cryptoki.h"
import "C"

import (
	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/module"
)

// start begins an operation. Since PKCS#11 3.0, a NULL mechanism cancels the one that is running.
func start(s *module.Session, kind module.Kind, mechanism *C.CK_MECHANISM, key uint64) error {
	if mechanism == nil {
		return cancel(s, kind)
	}
	call, err := readMechanism(s, mechanism, kind.Use())
	if err != nil {
		return err
	}
	return s.Start(kind, call, ck.Handle(key))
}

func cancel(s *module.Session, kind module.Kind) error {
	if !s.Running(kind) {
		return ck.ArgumentsBad.Errorf("the mechanism is NULL, and there is no operation to cancel")
	}
	s.Cancel(kind)
	return nil
}

func startWithSignature(s *module.Session, kind module.Kind, mechanism *C.CK_MECHANISM, key uint64, signature []byte) error {
	if mechanism == nil {
		return cancel(s, kind)
	}
	call, err := readMechanism(s, mechanism, kind.Use())
	if err != nil {
		return err
	}
	return s.StartWithSignature(kind, call, ck.Handle(key), signature)
}

func startKeyless(s *module.Session, kind module.Kind, mechanism *C.CK_MECHANISM) error {
	return start(s, kind, mechanism, 0)
}

func whole(s *module.Session, kind module.Kind, in []byte, out output[byte]) error {
	return out.report(s.Whole(kind, out.room(), in))
}

func transform(s *module.Session, kind module.Kind, in []byte, out output[byte]) error {
	return out.report(s.Transform(kind, out.room(), in))
}

func final(s *module.Session, kind module.Kind, out output[byte]) error {
	return out.report(s.Final(kind, out.room()))
}

func dual(s *module.Session, cipher, second module.Kind, in []byte, out output[byte]) error {
	return out.report(s.Dual(cipher, second, out.room(), in))
}

func digestKey(s *module.Session, key uint64) error { return s.DigestKey(ck.Handle(key)) }

func signMessage(s *module.Session, kind module.Kind, param, in []byte, out output[byte]) error {
	return out.report(s.SignMessage(kind, param, out.room(), in))
}

// A part is the last if the caller gives a place for the signature's length.
func signMessageNext(s *module.Session, kind module.Kind, _, in []byte, out output[byte]) error {
	if out.count == nil {
		return s.ContinueMessage(kind, in)
	}
	return out.report(s.SignLastPart(kind, out.room(), in))
}

// A part is the last if it comes with the signature.
func verifyMessageNext(s *module.Session, kind module.Kind, _, in, signature []byte) error {
	if signature == nil {
		return s.ContinueMessage(kind, in)
	}
	return s.VerifyLastPart(kind, in, signature)
}
