package client

// #include <dlfcn.h>
// #include <stdlib.h>
//
// // Every argument in PKCS#11 is one word, and the calling conventions of Linux ignore spare ones.
// typedef unsigned long word;
// static word invoke(void *function, word *w) {
// 	return ((word (*)(word, word, word, word, word, word, word, word, word, word))function)(
// 		w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9]);
// }
import "C"

import (
	"fmt"
	"reflect"
	"runtime"
	"unsafe"

	"github.com/warphsm/warphsm/ck"
)

// Call calls any function of PKCS#11 by its name. Each argument becomes:
//
//	nil, an integer, a pointer   itself
//	string                       a pointer to text that ends in NUL
//	ck.Call                      a pointer to a CK_MECHANISM
//	ck.Template                  a pointer to CK_ATTRIBUTEs, and their count
//	any other slice              a pointer and a count
//
// A mechanism's parameter and an attribute's value pass as they are, so they can hold no Go pointer.
func (l *Library) Call(name string, arguments ...any) error {
	return invoke(name, l.function(name), arguments...)
}

func (l *Library) function(name string) unsafe.Pointer {
	address, known := l.functions.Load(name)
	if !known {
		cName := C.CString(name)
		defer C.free(unsafe.Pointer(cName))
		address = C.dlsym(l.handle, cName)
		l.functions.Store(name, address)
	}
	return address.(unsafe.Pointer)
}

func invoke[F any](name string, function F, arguments ...any) error {
	address := *(*unsafe.Pointer)(unsafe.Pointer(&function))
	if address == nil {
		return ck.FunctionNotSupported.Errorf("the library has no %s", name)
	}
	var f frame
	defer f.Unpin()
	for _, argument := range arguments {
		f.add(argument)
	}
	words := f.words
	if rv := C.invoke(address, &words[0]); rv != 0 {
		return failure(name, rv)
	}
	return nil
}

func failure(name string, rv C.word) error { return fmt.Errorf("%s: %w", name, ck.Error(rv)) }

// pins keep Go memory in place while the library has its address.
type pins struct{ runtime.Pinner }

func (p *pins) address(pointer unsafe.Pointer) C.word {
	if pointer != nil {
		p.Pin(pointer)
	}
	return C.word(uintptr(pointer))
}

func first[T any](items []T) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(items)) }

// A frame is the arguments of one call.
type frame struct {
	pins
	words [10]C.word
	count int
}

func (f *frame) push(words ...C.word) { f.count += copy(f.words[f.count:], words) }

// A tagged is a CK_ATTRIBUTE or a CK_MECHANISM.
type tagged struct{ tag, address, length C.word }

func (p *pins) tagged(tag uint64, value []byte) tagged {
	return tagged{C.word(tag), p.address(first(value)), C.word(len(value))}
}

func (f *frame) add(argument any) {
	switch a := argument.(type) {
	case nil:
		f.push(0)
	case string:
		f.add(&append([]byte(a), 0)[0])
	case ck.Call:
		f.add(new(f.tagged(uint64(a.Mechanism), a.Param)))
	case ck.Template:
		attributes := make([]tagged, len(a))
		for i, attr := range a {
			attributes[i] = f.tagged(uint64(attr.Type), attr.Value)
		}
		f.add(attributes)
	default:
		f.addPlain(reflect.ValueOf(argument))
	}
}

func (f *frame) addPlain(v reflect.Value) {
	switch {
	case v.CanInt():
		f.push(C.word(v.Int()))
	case v.CanUint():
		f.push(C.word(v.Uint()))
	case v.Kind() == reflect.Slice:
		f.push(f.address(v.UnsafePointer()), C.word(v.Len()))
	default:
		f.push(f.address(v.UnsafePointer()))
	}
}
