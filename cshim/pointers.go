package main

// #include "cryptoki.h"
import "C"

import (
	"unsafe"

	"github.com/warphsm/warphsm/ck"
)

// Addresses stay integers until they are known to be needed. Rust, for one, passes the address 1
// with an empty array, and Go's runtime ends the process if it finds such a pointer on its stack.

const (
	// firstAddress is the end of the page that no process maps.
	firstAddress = 4096
	// maxCount is more elements than any array has.
	maxCount = 1 << 40
)

// at returns the caller's memory at an address, or nil.
func at[T any](address C.uintptr_t) *T {
	if address < firstAddress {
		return nil
	}
	return (*T)(unsafe.Add(nil, address))
}

func isArray(address C.uintptr_t, count C.ulong) bool {
	return count == 0 || address >= firstAddress && count <= maxCount
}

// array returns a view of the caller's array, which must pass isArray. It is nil only for NULL.
func array[T any](address C.uintptr_t, count C.ulong) []T {
	if count == 0 && address != 0 {
		return []T{}
	}
	return unsafe.Slice(at[T](address), count)
}

// A reader views the arrays that a structure points to, and remembers if any was bad.
type reader struct{ bad bool }

func read[T any](r *reader, address C.uintptr_t, count C.ulong) []T {
	if !isArray(address, count) {
		r.bad = true
		return nil
	}
	return array[T](address, count)
}

// An output is an array to fill by the convention of PKCS#11 3.0, section 5.2.
type output[T any] struct {
	address C.uintptr_t
	count   *C.ulong
}

// room returns the array, or nil if the caller asks only for its length.
func (o output[T]) room() []T {
	switch {
	case o.address == 0:
		return nil
	case o.address < firstAddress:
		return []T{}
	}
	return array[T](o.address, min(*o.count, maxCount))
}

// report tells the caller how much was written, or how much room is needed.
func (o output[T]) report(count int, err error) error {
	if err == nil || ck.Code(err) == ck.BufferTooSmall {
		*o.count = C.ulong(count)
	}
	return err
}

// deliver copies a finished result out.
func (o output[T]) deliver(result []T, err error) error {
	if err != nil {
		return err
	}
	room := o.room()
	if room != nil && len(room) < len(result) {
		return o.report(len(result), ck.BufferTooSmall)
	}
	copy(room, result)
	return o.report(len(result), nil)
}

// pad fills a text field of PKCS#11, which has blanks at its end and no NUL.
func pad(field []C.CK_BYTE, text string) { fill(field, text, ' ') }

func fill[T C.CK_BYTE | C.char](field []T, text string, rest T) {
	for i := range field {
		if field[i] = rest; i < len(text) {
			field[i] = T(text[i])
		}
	}
}
