package calls

// #include "cryptoki.h"
import "C"

import (
	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/module"
)

// create gives a template to a call that makes an object, and reports the object's handle.
func create(s *module.Session, attributes []C.CK_ATTRIBUTE, created *uint64, build func(ck.Template) (ck.Handle, error)) error {
	*created = 0 // A bad address must fault before there is an object to lose.
	template, err := readTemplate(s.Memory, attributes)
	if err != nil {
		return err
	}
	handle, err := build(template)
	*created = uint64(handle)
	return err
}

// createBy is create for the calls that take a mechanism. Generating counts as deriving.
func createBy(s *module.Session, mechanism *C.CK_MECHANISM, use mechanisms.Use, attributes []C.CK_ATTRIBUTE, created *uint64,
	build func(ck.Call, ck.Template) (ck.Handle, error),
) error {
	call, err := readMechanism(s, mechanism, use)
	if err != nil {
		return err
	}
	return create(s, attributes, created, func(t ck.Template) (ck.Handle, error) { return build(call, t) })
}

func createObject(s *module.Session, attributes []C.CK_ATTRIBUTE, created *uint64) error {
	if attributes == nil {
		return ck.ArgumentsBad.Errorf("the template is NULL")
	}
	return create(s, attributes, created, func(t ck.Template) (ck.Handle, error) { return s.Slot.Token.Create(s.Session, t) })
}

func copyObject(s *module.Session, object uint64, attributes []C.CK_ATTRIBUTE, created *uint64) error {
	return create(s, attributes, created, func(t ck.Template) (ck.Handle, error) {
		return s.Slot.Token.Copy(s.Session, ck.Handle(object), t)
	})
}

func generateKey(s *module.Session, mechanism *C.CK_MECHANISM, attributes []C.CK_ATTRIBUTE, created *uint64) error {
	return createBy(s, mechanism, mechanisms.Derive, attributes, created, func(call ck.Call, t ck.Template) (ck.Handle, error) {
		return s.Slot.Token.GenerateKey(s.Session, call, t)
	})
}

func generateKeyPair(s *module.Session, mechanism *C.CK_MECHANISM, public, private []C.CK_ATTRIBUTE,
	publicKey, privateKey *uint64,
) error {
	return createBy(s, mechanism, mechanisms.Derive, public, publicKey, func(call ck.Call, public ck.Template) (first ck.Handle, err error) {
		err = create(s, private, privateKey, func(private ck.Template) (second ck.Handle, err error) {
			first, second, err = s.Slot.Token.GenerateKeyPair(s.Session, call, public, private)
			return second, err
		})
		return first, err
	})
}

func unwrapKey(s *module.Session, mechanism *C.CK_MECHANISM, unwrapping uint64, wrapped []byte,
	attributes []C.CK_ATTRIBUTE, created *uint64,
) error {
	return createBy(s, mechanism, mechanisms.Unwrap, attributes, created, func(call ck.Call, t ck.Template) (ck.Handle, error) {
		return s.Slot.Token.Unwrap(s.Session, call, ck.Handle(unwrapping), wrapped, t)
	})
}

func deriveKey(s *module.Session, mechanism *C.CK_MECHANISM, base uint64, attributes []C.CK_ATTRIBUTE, created *uint64) error {
	return createBy(s, mechanism, mechanisms.Derive, attributes, created, func(call ck.Call, t ck.Template) (ck.Handle, error) {
		return s.Slot.Token.Derive(s.Session, call, ck.Handle(base), t)
	})
}

func wrapKey(s *module.Session, mechanism *C.CK_MECHANISM, wrapping, key uint64, out output[byte]) error {
	call, err := readMechanism(s, mechanism, mechanisms.Wrap)
	if err != nil {
		return err
	}
	return out.deliver(s.Wrap(call, ck.Handle(wrapping), ck.Handle(key), out.room()))
}

func destroyObject(s *module.Session, object uint64) error {
	return s.Slot.Token.Destroy(s.Session, ck.Handle(object))
}

func getObjectSize(s *module.Session, object uint64, size *uint64) (err error) {
	*size, err = s.ObjectSize(ck.Handle(object))
	return err
}

func getAttributeValue(s *module.Session, object uint64, attributes []C.CK_ATTRIBUTE) error {
	if err := checkCount(attributes); err != nil {
		return err
	}
	types := make([]ck.Attribute, len(attributes))
	for i := range attributes {
		types[i] = ck.Attribute(attributes[i]._type)
	}
	values, err := s.Slot.Token.Attributes(ck.Handle(object), types)
	if err != nil {
		return err
	}
	return writeValues(s.Memory, attributes, values)
}

func setAttributeValue(s *module.Session, object uint64, attributes []C.CK_ATTRIBUTE) error {
	changes, err := readTemplate(s.Memory, attributes)
	if err != nil {
		return err
	}
	return s.Slot.Token.SetAttributes(s.Session, ck.Handle(object), changes)
}

func findObjectsInit(s *module.Session, attributes []C.CK_ATTRIBUTE) error {
	template, err := readTemplate(s.Memory, attributes)
	if err != nil {
		return err
	}
	return s.FindInit(template)
}

func findObjects(s *module.Session, objects []uint64, found *uint64) error {
	n, err := s.FindNext(objects)
	*found = uint64(n)
	return err
}
