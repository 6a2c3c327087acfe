// Package client drives libwarphsm.so from Go: the vendor interface for batches, and enough of
// PKCS#11 to log in, manage keys and use them. It copies no input and no output.
//
// Errors from the library are ck.Error codes, which errors.Is and ck.Code find.
package client

// #cgo CFLAGS: -Wall -Werror -I${SRCDIR}/../include
// #cgo LDFLAGS: -ldl
// #include <dlfcn.h>
// #include <stdlib.h>
// #include "warphsm.h"
//
// // dlerror belongs to a thread, so it is read in the same call.
// static void *load(const char *path, char **problem) {
// 	void *library = dlopen(path, RTLD_NOW);
// 	*problem = library ? NULL : dlerror();
// 	return library;
// }
import "C"

import (
	"bytes"
	"fmt"
	"sync"
	"unsafe"

	"github.com/warphsm/warphsm/ck"
)

// A Library is a loaded libwarphsm.so. It is safe for concurrent use.
type Library struct {
	handle    unsafe.Pointer
	vendor    *C.WARPHSM_FUNCTION_LIST
	singles   singleFunctions
	functions sync.Map // name to address
	joiners   sync.Map // slot and batchKind to *joiner
}

// Load loads the library at a path, or by its name from where the system keeps libraries, and does
// not initialise it. Use it where another package, such as miekg/pkcs11, does that.
func Load(path string) (*Library, error) {
	l, err := LoadStandard(path)
	if err != nil {
		return nil, err
	}
	var found *struct {
		name  *C.char
		list  *C.WARPHSM_FUNCTION_LIST
		flags C.ulong
	}
	if err := l.Call("C_GetInterface", C.WARPHSM_INTERFACE, nil, &found, 0); err != nil {
		return nil, fmt.Errorf("%s is not WarpHSM: %w", path, err)
	}
	l.vendor = found.list
	return l, nil
}

// LoadStandard is Load for any PKCS#11 library. The calls of the vendor interface must not be used.
func LoadStandard(path string) (*Library, error) {
	cPath := C.CString(path)
	defer C.free(unsafe.Pointer(cPath))
	var problem *C.char
	l := &Library{handle: C.load(cPath, &problem)} //nolint:gocritic // it sees the code that cgo generates
	if l.handle == nil {
		return nil, fmt.Errorf("cannot load the library: %s", C.GoString(problem))
	}
	if err := l.findSingles(); err != nil {
		return nil, fmt.Errorf("%s is not a PKCS#11 library: %w", path, err)
	}
	return l, nil
}

// Open loads the library and initialises it. A process can have it open once at a time.
func Open(path string) (*Library, error) {
	l, err := Load(path)
	if err != nil {
		return nil, err
	}
	if err := l.Call("C_Initialize", nil); err != nil {
		return nil, err
	}
	return l, nil
}

// Close closes all sessions and frees all memory from Alloc.
func (l *Library) Close() error { return l.Call("C_Finalize", nil) }

// list calls a function that fills an array, first to learn its length.
func list[T any](call func(array *T, count *uint64) error) ([]T, error) {
	for {
		var count uint64
		if err := call(nil, &count); err != nil || count == 0 {
			return nil, err
		}
		items := make([]T, count)
		if err := call(&items[0], &count); err == nil {
			return items[:count], nil
		} else if ck.Code(err) != ck.BufferTooSmall {
			return nil, err
		}
	}
}

// Slots lists the slots. The last holds an uninitialised token.
func (l *Library) Slots() ([]uint64, error) {
	return list(func(slots, count *uint64) error { return l.Call("C_GetSlotList", 1, slots, count) })
}

// FindToken returns the slot of the token with that label.
func (l *Library) FindToken(label string) (uint64, error) {
	slots, err := l.Slots()
	if err != nil {
		return 0, err
	}
	for _, slot := range slots {
		var info [256]byte // CK_TOKEN_INFO, which starts with the label
		if l.Call("C_GetTokenInfo", slot, &info) == nil && bytes.Equal(info[:labelSize], padded(label)) {
			return slot, nil
		}
	}
	return 0, ck.TokenNotPresent.Errorf("no token has the label %q", label)
}

const labelSize = 32

func padded(label string) []byte {
	return append([]byte(label), bytes.Repeat([]byte{' '}, max(0, labelSize-len(label)))...)
}

// InitToken makes a new token with both PINs set, and returns its slot.
func (l *Library) InitToken(label, soPIN, pin string) (slot uint64, err error) {
	if len(label) > labelSize {
		return 0, ck.ArgumentsBad.Errorf("a label has at most %d bytes", labelSize)
	}
	slots, err := l.Slots()
	if err != nil {
		return 0, err
	}
	slot = slots[len(slots)-1]
	if err := l.Call("C_InitToken", slot, []byte(soPIN), &padded(label)[0]); err != nil {
		return 0, err
	}
	s, err := l.OpenSession(slot)
	if err != nil {
		return 0, err
	}
	defer s.Close()
	if err := s.Call("C_Login", ck.UserSO, []byte(soPIN)); err != nil {
		return 0, err
	}
	return slot, s.Call("C_InitPIN", []byte(pin))
}
