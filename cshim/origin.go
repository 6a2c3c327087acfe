package main

// #include <stdlib.h>
// #include "front.h"
import "C"

import (
	"errors"
	"sync"
	"unsafe"

	"github.com/warphsm/warphsm/internal/config"
)

func init() {
	config.Getenv, config.Program = getenv, libraryPath
}

func getenv(name string) string {
	cName := C.CString(name)
	defer C.free(unsafe.Pointer(cName))
	value := C.GoString(C.origin_getenv(cName))
	remember(name, value)
	return value
}

var remembering sync.Mutex

// remember keeps a variable for the children that the host may fork.
func remember(name, value string) {
	cName, cValue := C.CString(name), C.CString(value)
	defer C.free(unsafe.Pointer(cName))
	defer C.free(unsafe.Pointer(cValue))
	remembering.Lock()
	defer remembering.Unlock()
	C.origin_remember(cName, cValue)
}

func libraryPath() (string, error) {
	origin := &C.origin
	if origin.path == nil {
		return "", errors.New("the library was loaded from a file that has no path")
	}
	return C.GoString(origin.path), nil
}
