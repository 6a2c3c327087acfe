package calls

// #include "cryptoki.h"
import "C"

import (
	"sync"
	"sync/atomic"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/module"
)

const manufacturer = "WarpHSM"

var version = C.CK_VERSION{major: 0, minor: 2}

// An Application is one user of PKCS#11: the host's process, or a light client's.
type Application struct {
	// Open serves C_Initialize, and Closed follows C_Finalize.
	Open   func() (*module.Module, error)
	Closed func(error)

	// module is nil outside C_Initialize and C_Finalize, which lifecycle keeps apart.
	module    atomic.Pointer[module.Module]
	lifecycle sync.Mutex
}

func initialize(a *Application, arguments *C.CK_C_INITIALIZE_ARGS) error {
	if err := checkArguments(arguments); err != nil {
		return err
	}
	a.lifecycle.Lock()
	defer a.lifecycle.Unlock()
	if a.module.Load() != nil {
		return ck.CryptokiAlreadyInitialized
	}
	opened, err := a.Open()
	a.module.Store(opened)
	return err
}

// checkArguments accepts the host's mutexes without using them, since Go's locks serve any thread.
// It also accepts CKF_LIBRARY_CANT_CREATE_OS_THREADS: p11tool and NSS always pass it, and Go's threads
// have run since the library was loaded.
func checkArguments(a *C.CK_C_INITIALIZE_ARGS) error {
	if a == nil {
		return nil
	}
	if a.pReserved != 0 {
		return ck.ArgumentsBad.Errorf("pReserved must be NULL")
	}
	for _, function := range []C.uintptr_t{a.DestroyMutex, a.LockMutex, a.UnlockMutex} {
		if (function == 0) != (a.CreateMutex == 0) {
			return ck.ArgumentsBad.Errorf("give all four mutex functions, or none")
		}
	}
	return nil
}

func finalize(a *Application, reserved uint64) error {
	if reserved != 0 {
		return ck.ArgumentsBad.Errorf("pReserved must be NULL")
	}
	a.lifecycle.Lock()
	defer a.lifecycle.Unlock()
	m := a.module.Swap(nil)
	if m == nil {
		return ck.CryptokiNotInitialized
	}
	a.Closed(m.Close())
	return nil
}

func getInfo(_ *module.Module, info *C.CK_INFO) error {
	*info = C.CK_INFO{cryptokiVersion: C.CK_VERSION{major: 3, minor: 2}, libraryVersion: version}
	pad(info.manufacturerID[:], manufacturer)
	pad(info.libraryDescription[:], "WarpHSM software token")
	return nil
}
