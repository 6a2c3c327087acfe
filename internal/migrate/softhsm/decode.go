package softhsm

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/warphsm/warphsm/ck"
)

// The kinds of value, as files and nested templates number them.
const (
	kindBool = 1 + iota
	kindNumber
	kindBytes
	kindTemplate
	kindMechanisms
)

// maxFields is several times what any object has.
const maxFields = 256

// A layout says how a list of attributes is written: each as its type, its kind and its value.
type layout struct {
	order    binary.ByteOrder
	kindSize uint64
	// mechanismUnit is the bytes that one unit in the length of a list of mechanisms stands for.
	mechanismUnit uint64
}

var (
	fileLayout = layout{binary.BigEndian, 8, 8}
	// The database has nested templates as they lie in memory.
	databaseLayout = layout{binary.LittleEndian, 4, 1}
)

// A decoder returns zeros once it has failed.
type decoder struct {
	layout
	rest []byte
	err  error
}

// take returns count times unit bytes.
func (d *decoder) take(count, unit uint64) (taken []byte) {
	if d.err == nil && count > uint64(len(d.rest))/unit {
		d.err = errors.New("it is cut off")
	}
	if d.err == nil {
		taken, d.rest = d.rest[:count*unit:count*unit], d.rest[count*unit:]
	}
	return taken
}

func (d *decoder) number(size uint64) uint64 {
	switch raw := d.take(size, 1); len(raw) {
	case 8:
		return d.order.Uint64(raw)
	case 4:
		return uint64(d.order.Uint32(raw))
	case 1:
		return uint64(raw[0])
	}
	return 0
}

// fields decodes a list. Its byte strings are views of data.
func (l layout) fields(data []byte, nested bool) (fields []field, err error) {
	d := &decoder{layout: l, rest: data}
	for len(d.rest) > 0 && d.err == nil {
		if len(fields) == maxFields {
			return nil, errors.New("it has too many attributes")
		}
		attribute, kind := ck.Attribute(d.number(8)), d.number(l.kindSize)
		fields = append(fields, field{d.value(attribute, kind, nested), kind == kindBytes})
	}
	return fields, d.err
}

func (d *decoder) value(attribute ck.Attribute, kind uint64, nested bool) ck.Attr {
	var value []byte
	var err error
	switch {
	case kind == kindBool:
		return attribute.Bool(d.number(1) != 0)
	case kind == kindNumber:
		return ck.Ulong(attribute, d.number(8))
	case kind == kindBytes:
		value = d.take(d.number(8), 1)
	case kind == kindMechanisms:
		value, err = d.mechanisms(d.take(d.number(8), d.mechanismUnit))
	case kind == kindTemplate && !nested:
		value, err = d.template(d.take(d.number(8), 1))
	default:
		err = fmt.Errorf("its %v is of no kind that SoftHSM writes", attribute)
	}
	d.err = cmp.Or(d.err, err)
	return attribute.Bytes(value)
}

func (l layout) mechanisms(data []byte) (list []byte, err error) {
	d := &decoder{layout: l, rest: data}
	for len(d.rest) > 0 && d.err == nil {
		list = binary.LittleEndian.AppendUint64(list, d.number(8))
	}
	return list, d.err
}

func (l layout) template(data []byte) ([]byte, error) {
	fields, err := l.fields(data, true)
	return templateOf(fields).Flatten(), err
}
