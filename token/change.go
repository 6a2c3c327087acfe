package token

import (
	"bytes"
	"encoding/binary"

	"github.com/warphsm/warphsm/ck"
)

// editInPlace is edit for C_SetAttributeValue, which also takes a new password, and a part of a value.
func (a access) editInPlace(o *object, attrs, changes ck.Template) (ck.Template, error) {
	password, newPassword := take(&changes, ck.Password)
	part, newPart := take(&changes, ck.ValuePart)
	edited, err := a.edit(attrs, changes, false)
	if err == nil && newPart {
		err = writePart(&edited, part)
	}
	if err != nil || !newPassword {
		return edited, err
	}
	if err := a.login.checkUnlocked(o); err != nil {
		return nil, err
	}
	return edited, setPassword(&edited, password)
}

// writePart runs in the change's transaction, so that those who write other parts meanwhile lose nothing.
func writePart(attrs *ck.Template, part []byte) error {
	const offsetSize = 8
	if class, _ := attrs.Kind(); class != ck.ClassData {
		return ck.AttributeTypeInvalid.Errorf("this kind of object has no %v", ck.ValuePart)
	} else if len(part) < offsetSize {
		return ck.AttributeValueInvalid.Errorf("%v begins with an offset of %d bytes", ck.ValuePart, offsetSize)
	}
	value, offset, part := bytes.Clone(attrs.Bytes(ck.Value)), binary.LittleEndian.Uint64(part), part[offsetSize:]
	if offset > uint64(len(value)) || len(part) > len(value[offset:]) {
		return ck.AttributeValueInvalid.Errorf("the part does not lie within the value's %d bytes", len(value))
	}
	copy(value[offset:], part)
	attrs.Set(ck.Value.Bytes(value))
	return nil
}
