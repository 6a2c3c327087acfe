package calls

// #include "cryptoki.h"
import "C"

import (
	"unsafe"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/module"
)

// Addresses stay integers until they are known to be needed. Rust, for one, passes the address 1
// with an empty array, and Go's runtime ends the process if it finds such a pointer on its stack.
//
// Only this file turns them into pointers, and only through the caller's memory: in the server, they
// are addresses in another process, and are not to be trusted.

const (
	// firstAddress is the end of the page that no process maps.
	firstAddress = 4096
	// maxCount is more elements than any array has.
	maxCount = 1 << 40
)

// at returns the caller's memory at an address, or nil.
func at[T any](m module.Memory, address C.uintptr_t) *T {
	if address < firstAddress {
		return nil
	}
	return &array[T](m, address, 1)[0]
}

func sizeOf[T any](count C.ulong) uint64 { return uint64(count) * uint64(unsafe.Sizeof(*new(T))) }

// as views bytes as the elements that they hold.
func as[T any](memory []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(memory))), uint64(len(memory))/sizeOf[T](1))
}

func isArray(address C.uintptr_t, count C.ulong) bool {
	return count == 0 || address >= firstAddress && count <= maxCount
}

// array returns a view of the caller's array, which must pass isArray. It is nil only for NULL.
func array[T any](m module.Memory, address C.uintptr_t, count C.ulong) []T {
	switch {
	case address == 0:
		return nil
	case count == 0:
		return []T{}
	case m != nil:
		return as[T](m.View(uint64(address), sizeOf[T](count)))
	}
	return unsafe.Slice((*T)(unsafe.Add(nil, address)), count)
}

// A cText is a string that ends at a NUL, or at a limit.
type cText struct {
	memory  module.Memory
	address C.uintptr_t
}

func (t cText) upTo(limit int) string {
	var text []byte
	for address := t.address; len(text) < limit; address++ {
		c := *at[byte](t.memory, address)
		if c == 0 {
			break
		}
		text = append(text, c)
	}
	return string(text)
}

// A reader views the arrays that a structure points to, and remembers if any was bad.
type reader struct {
	memory module.Memory
	bad    bool
}

func read[T any](r *reader, address C.uintptr_t, count C.ulong) []T {
	if !isArray(address, count) {
		r.bad = true
		return nil
	}
	return array[T](r.memory, address, count)
}

// An output is an array to fill by the convention of PKCS#11 3.0, section 5.2.
type output[T any] struct {
	memory  module.Memory
	address C.uintptr_t
	count   *C.ulong
}

// room returns the array, or nil if the caller asks only for its length.
func (o output[T]) room() []T {
	switch {
	case o.address == 0:
		return nil
	case o.address < firstAddress || *o.count == 0:
		return []T{}
	case o.memory != nil:
		return as[T](o.memory.Room(uint64(o.address), sizeOf[T](min(*o.count, maxCount))))
	}
	return array[T](nil, o.address, min(*o.count, maxCount))
}

// report tells the caller how much was written, or how much room is needed.
func (o output[T]) report(count int, err error) error {
	if err == nil || ck.Code(err) == ck.BufferTooSmall {
		*o.count = C.ulong(count)
	}
	if err == nil && o.memory != nil {
		o.memory.Filled(uint64(o.address), sizeOf[T](C.ulong(count)))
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
