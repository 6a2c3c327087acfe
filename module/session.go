package module

import (
	"errors"
	"sync"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/token"
)

// A Session is a PKCS#11 session. Its methods need the lock that Module.Lock takes, which no other
// session shares.
type Session struct {
	token.Session
	Slot *Slot
	// Memory is what the pointers of the present call lead to, or nil if that is this process.
	Memory Memory

	mu         sync.Mutex
	closed     bool
	operations [kindBits]operation
	searching  bool
	found      []ck.Handle
	tickets    map[uint64]*ticket
	wrapped    wrapped
}

// Lock finds a session and locks it.
func (m *Module) Lock(handle uint64) (*Session, error) {
	if s := m.sessions.find(handle); s != nil && s.lock() {
		return s, nil
	}
	return nil, ck.SessionHandleInvalid.Errorf("there is no session %d", handle)
}

func (s *Session) lock() (open bool) {
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return false
	}
	return true
}

// Unlock ends a call on the session.
func (s *Session) Unlock() { s.mu.Unlock() }

// CloseSession ends a session's operations and destroys its objects. It first waits for the
// session's batches, so that nothing touches the caller's memory afterwards.
func (m *Module) CloseSession(handle uint64) error {
	s, err := m.Lock(handle)
	if err != nil {
		return err
	}
	return s.closeAndUnlock()
}

func (s *Session) closeAndUnlock() error {
	defer s.Unlock()
	s.closed = true
	s.Slot.module.sessions.remove(s)
	for _, t := range s.tickets {
		<-t.done
	}
	for i := range s.operations {
		if op := &s.operations[i]; op.Operation != nil {
			op.Close()
		}
	}
	return errors.Join(s.Slot.Token.EndSession(s.ID), s.Slot.forget(s))
}

// State returns the session's state and flags.
func (s *Session) State() (ck.State, ck.Flags) {
	state, flags := ck.StateROPublicSession, ck.FlagSerialSession
	if s.ReadWrite {
		state, flags = ck.StateRWPublicSession, flags|ck.FlagRWSession
	}
	switch user, loggedIn := s.Slot.Token.User(); {
	case !loggedIn:
	case user == ck.UserSO:
		state = ck.StateRWSOFunctions
	case s.ReadWrite:
		state = ck.StateRWUserFunctions
	default:
		state = ck.StateROUserFunctions
	}
	return state, flags
}

// Login is C_Login.
func (s *Session) Login(user ck.User, pin []byte) error {
	switch {
	case user > ck.UserContextSpecific && user != ck.UserCheckPIN:
		return ck.UserTypeInvalid.Errorf("there is no user type %d", user)
	case pin == nil:
		return errNoPIN
	case user == ck.UserContextSpecific:
		return s.authenticate(pin)
	case user == ck.UserCheckPIN:
		return s.Slot.Token.Login(user, pin)
	}
	return s.Slot.login(user, pin)
}

var errNoPIN = ck.ArgumentsBad.Errorf("the PIN is NULL, and the token has no PIN pad")

// authenticate gives the PIN to each running operation that can have a private key.
func (s *Session) authenticate(pin []byte) error {
	err := ck.OperationNotInitialized.Errorf("no operation waits for a PIN")
	for _, kind := range []Kind{Sign, SignRecover, MessageSign, Decrypt} {
		op := s.operation(kind)
		if op.messages != nil && !op.active { // the PIN is for the next message
			if _, err := s.prepare(kind, op.messages.ownParam); err != nil {
				return err
			}
		}
		if op.active {
			if err = op.Authenticate(pin); err != nil && ck.Code(err) != ck.OperationNotInitialized {
				break
			}
		}
	}
	return err
}

// Logout is C_Logout.
func (s *Session) Logout() error {
	err := s.Slot.Token.Logout()
	if err == nil {
		s.Slot.logouts.Add(1)
	}
	return err
}

// InitPIN is C_InitPIN.
func (s *Session) InitPIN(pin []byte) error {
	if pin == nil {
		return errNoPIN
	}
	return s.Slot.Token.InitPIN(pin)
}

// SetPIN is C_SetPIN.
func (s *Session) SetPIN(oldPIN, newPIN []byte) error {
	switch {
	case oldPIN == nil || newPIN == nil:
		return errNoPIN
	case !s.ReadWrite:
		return ck.SessionReadOnly.Errorf("changing a PIN needs a read-write session")
	}
	return s.Slot.Token.SetPIN(oldPIN, newPIN)
}
