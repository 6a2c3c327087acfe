package calls

// #include "cryptoki.h"
import "C"

import (
	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/module"
	"github.com/warphsm/warphsm/token"
)

const (
	// maxAttributes is far more than any object has.
	maxAttributes = 1024
	// maxNestedValue bounds what a nested template makes the library copy.
	maxNestedValue = 64 << 10
)

func checkCount(attributes []C.CK_ATTRIBUTE) error {
	if len(attributes) > maxAttributes {
		return ck.ArgumentsBad.Errorf("a template has at most %d attributes, not %d", maxAttributes, len(attributes))
	}
	return nil
}

// readTemplate returns a view of the caller's template. Only nested templates are copied.
func readTemplate(m module.Memory, attributes []C.CK_ATTRIBUTE) (ck.Template, error) {
	return readAttributes(m, attributes, false)
}

func readAttributes(m module.Memory, attributes []C.CK_ATTRIBUTE, nested bool) (ck.Template, error) {
	if err := checkCount(attributes); err != nil {
		return nil, err
	}
	template := make(ck.Template, len(attributes))
	for i, a := range attributes {
		kind := ck.Attribute(a._type)
		if !isArray(a.pValue, a.ulValueLen) || nested && (kind.IsTemplate() || a.ulValueLen > maxNestedValue) {
			return nil, ck.AttributeValueInvalid.Errorf("%v is NULL, too long, or nested too deeply", kind)
		}
		template[i] = kind.Bytes(array[byte](m, a.pValue, a.ulValueLen))
		if !kind.IsTemplate() {
			continue
		}
		if a.ulValueLen%C.sizeof_CK_ATTRIBUTE != 0 {
			return nil, ck.AttributeValueInvalid.Errorf("%v is not an array of attributes", kind)
		}
		inner, err := readAttributes(m, array[C.CK_ATTRIBUTE](m, a.pValue, a.ulValueLen/C.sizeof_CK_ATTRIBUTE), true)
		if err != nil {
			return nil, err
		}
		template[i].Value = inner.Flatten()
	}
	return template, nil
}

// writeValues answers C_GetAttributeValue. It serves every attribute that it can, and returns the
// first refusal (section 5.7.5).
func writeValues(m module.Memory, attributes []C.CK_ATTRIBUTE, values []token.Value) (err error) {
	for i := range attributes {
		a, refusal := &attributes[i], values[i].Refusal
		if refusal != 0 {
			a.ulValueLen = C.ulong(ck.Unavailable)
		} else {
			refusal = writeValue(m, a, values[i].Attr)
		}
		if refusal != 0 && err == nil {
			err = refusal.Errorf("cannot give %v", ck.Attribute(a._type))
		}
	}
	return err
}

func writeValue(m module.Memory, a *C.CK_ATTRIBUTE, attr ck.Attr) ck.Error {
	if attr.Type.IsTemplate() {
		return writeNested(m, a, attr.Value)
	}
	if (output[byte]{m, a.pValue, &a.ulValueLen}).deliver(attr.Value, nil) != nil {
		return tooSmall(a)
	}
	return 0
}

func writeNested(m module.Memory, a *C.CK_ATTRIBUTE, flat []byte) (refusal ck.Error) {
	template, err := ck.ParseTemplate(flat)
	if err != nil {
		return ck.GeneralError
	}
	size := C.ulong(len(template)) * C.sizeof_CK_ATTRIBUTE
	if a.pValue != 0 && a.ulValueLen < size {
		return tooSmall(a)
	}
	if a.ulValueLen = size; a.pValue == 0 {
		return 0
	}
	inner := array[C.CK_ATTRIBUTE](m, a.pValue, C.ulong(len(template)))
	for i, attr := range template {
		inner[i]._type = C.ulong(attr.Type)
		refusal = max(refusal, writeValue(m, &inner[i], attr))
	}
	return refusal
}

func tooSmall(a *C.CK_ATTRIBUTE) ck.Error {
	a.ulValueLen = C.ulong(ck.Unavailable)
	return ck.BufferTooSmall
}
