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
