package calls

// #include "cryptoki.h"
import "C"

import (
	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/module"
)

// The library makes no callbacks, so it needs neither the function nor its argument.
func openSession(slot *module.Slot, flags, _, _ uint64, handle *uint64) (err error) {
	*handle, err = slot.OpenSession(ck.Flags(flags))
	return err
}

func getSessionInfo(s *module.Session, info *C.CK_SESSION_INFO) error {
	state, flags := s.State()
	*info = C.CK_SESSION_INFO{slotID: C.ulong(s.Slot.ID), state: C.ulong(state), flags: C.ulong(flags)}
	return nil
}

func login(s *module.Session, user uint64, pin []byte) error { return s.Login(ck.User(user), pin) }

// A token has one user of each type, whatever the name.
func loginUser(s *module.Session, user uint64, pin, _ []byte) error { return login(s, user, pin) }

func sessionCancel(s *module.Session, flags uint64) error {
	s.Cancel(module.Kind(flags))
	return nil
}

func notParallel(*module.Session) error { return ck.FunctionNotParallel }

func getOperationState(s *module.Session, out output[byte]) error {
	return out.deliver(s.SaveOperation())
}

// The token has no validation, such as that of FIPS 140, so no operation sets a flag.
func getValidationFlags(_ *module.Session, kind uint64, flags *uint64) error {
	if kind != ck.LastValidationOK {
		return ck.ArgumentsBad.Errorf("there are no validation flags of kind %d", kind)
	}
	*flags = 0
	return nil
}

// No session is asynchronous, so no call is ever pending or can be joined.
func nothingPending(*module.Session, cText, uint64) error {
	return ck.OperationNotInitialized.Errorf("no call is pending")
}

func asyncJoin(_ *module.Session, _ cText, id, _, _ uint64) error {
	return ck.SavedStateInvalid.Errorf("no pending call has the ID %d", id)
}
