package calls

// #include "cryptoki.h"
import "C"

import (
	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/module"
)

// withMLDSA adds the layouts of ML-DSA's parameters.
func withMLDSA(all map[ck.Mechanism][]layout) map[ck.Mechanism][]layout {
	all[ck.MLDSA], all[ck.HashMLDSA] = []layout{structure(signContext)}, []layout{structure(hashSignContext)}
	for id := ck.HashMLDSASHA224; id <= ck.HashMLDSASHAKE256; id++ {
		all[id] = all[ck.MLDSA]
	}
	return all
}

func signContext(r *reader, p *C.CK_SIGN_ADDITIONAL_CONTEXT) ck.Params {
	return &ck.SignParams{Hedge: uint64(p.hedgeVariant), Context: r.bytes(p.pContext, p.ulContextLen)}
}

func hashSignContext(r *reader, p *C.CK_HASH_SIGN_ADDITIONAL_CONTEXT) ck.Params {
	pure := ck.SignParams{Hedge: uint64(p.hedgeVariant), Context: r.bytes(p.pContext, p.ulContextLen)}
	return &ck.HashSignParams{SignParams: pure, Hash: ck.Mechanism(p.hash)}
}

// Asking for the ciphertext's length makes no key.
func encapsulateKey(s *module.Session, mechanism *C.CK_MECHANISM, public uint64, attributes []C.CK_ATTRIBUTE, out output[byte], created *uint64) error {
	room := out.room()
	if room == nil {
		created = new(uint64)
	} else if created == nil {
		return ck.ArgumentsBad.Errorf("the place for the key's handle is NULL")
	}
	return createBy(s, mechanism, mechanisms.Encapsulate, attributes, created, func(call ck.Call, t ck.Template) (ck.Handle, error) {
		n, key, err := s.Slot.Token.Encapsulate(s.Session, call, ck.Handle(public), room, t)
		if room == nil && ck.Code(err) == ck.BufferTooSmall {
			err = nil
		}
		return key, out.report(n, err)
	})
}

func decapsulateKey(s *module.Session, mechanism *C.CK_MECHANISM, private uint64, attributes []C.CK_ATTRIBUTE, ciphertext []byte, created *uint64) error {
	return createBy(s, mechanism, mechanisms.Decapsulate, attributes, created, func(call ck.Call, t ck.Template) (ck.Handle, error) {
		return s.Slot.Token.Decapsulate(s.Session, call, ck.Handle(private), ciphertext, t)
	})
}
