package module

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/catalog"
	"github.com/warphsm/warphsm/token"
)

// A Slot is this application's view of one token, and its sessions there.
type Slot struct {
	ID     uint64
	Token  token.Token
	module *Module
	// logouts tells a session that the token may have ended its operations.
	logouts atomic.Uint64

	// mu orders logins against the opening and closing of sessions. A session's lock comes first.
	mu       sync.Mutex
	sessions map[uint64]*Session
	readOnly int
}

// Slot returns the slot with that ID.
func (m *Module) Slot(id uint64) (*Slot, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if slot := m.slots[id]; slot != nil {
		return slot, nil
	}
	ids, err := m.provider.Slots()
	if err != nil {
		return nil, err
	}
	if !slices.Contains(ids, id) {
		return nil, m.missing(id)
	}
	view, err := m.provider.Open(id)
	if err != nil {
		return nil, err
	}
	m.slots[id] = &Slot{ID: id, Token: view, module: m, sessions: map[uint64]*Session{}}
	return m.slots[id], nil
}

// Mechanisms lists what the token can do.
func (s *Slot) Mechanisms() []uint64 {
	var ids []uint64
	for _, id := range profileOf(s.Token).list() {
		ids = append(ids, uint64(id))
	}
	return ids
}

func (s *Slot) mechanism(id ck.Mechanism) (*mechanisms.Mechanism, error) {
	return catalog.All.Mechanism(profileOf(s.Token).Mechanisms.Ours(id))
}

// MechanismInfo describes one of the token's mechanisms.
func (s *Slot) MechanismInfo(id ck.Mechanism) (mechanisms.Info, error) {
	m, err := s.mechanism(id)
	if err != nil {
		return mechanisms.Info{}, err
	}
	info := m.Info()
	// The module builds message-based operations out of ordinary ones.
	for _, kind := range []Kind{MessageSign, MessageVerify} {
		if m.Supports(kind.Use()) {
			info.Flags |= ck.Flags(kind) | ck.FlagMultiMessage
		}
	}
	if m.AEAD {
		info.Flags |= ck.FlagMessageEncrypt | ck.FlagMessageDecrypt | ck.FlagMultiMessage
	}
	return info, nil
}

// TakesParam reports whether the token has a mechanism, and that has a parameter in a use.
func (s *Slot) TakesParam(id ck.Mechanism, use mechanisms.Use) bool {
	m, err := s.mechanism(id)
	return err == nil && m.TakesParam(use)
}

// SessionCounts returns how many sessions are open, and how many of them can write.
func (s *Slot) SessionCounts() (all, readWrite int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.sessions), len(s.sessions) - s.readOnly
}

// InitToken is C_InitToken.
func (s *Slot) InitToken(soPIN []byte, label string) error {
	if soPIN == nil {
		return errNoPIN
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.sessions) > 0 {
		return ck.SessionExists.Errorf("slot %d has %d open sessions", s.ID, len(s.sessions))
	}
	return s.Token.Init(soPIN, label)
}

// OpenSession opens a session and returns its handle.
func (s *Slot) OpenSession(flags ck.Flags) (uint64, error) {
	if flags&ck.FlagSerialSession == 0 {
		return 0, ck.SessionParallelNotSupported.Errorf("the flags must include CKF_SERIAL_SESSION")
	}
	if flags&ck.FlagAsyncSession != 0 {
		return 0, ck.SessionAsyncNotSupported.Errorf("every call returns with its result")
	}
	session := &Session{Slot: s, Session: token.Session{ReadWrite: flags&ck.FlagRWSession != 0}}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.admit(session); err != nil {
		return 0, err
	}
	if err := s.module.sessions.add(session); err != nil {
		return 0, err
	}
	s.sessions[session.ID] = session
	if !session.ReadWrite {
		s.readOnly++
	}
	return session.ID, nil
}

// ErrBlank is what clients that try every slot get from the last one.
var ErrBlank = ck.TokenNotRecognized.Errorf("the token is not initialised")

func (s *Slot) admit(session *Session) error {
	// An open session has shown that the token is initialised, and asking again would read its file.
	if len(s.sessions) == 0 {
		info, err := s.Token.Info()
		if err != nil {
			return err
		}
		if info.Flags&ck.FlagTokenInitialized == 0 {
			return ErrBlank
		}
	}
	if user, loggedIn := s.Token.User(); loggedIn && user == ck.UserSO && !session.ReadWrite {
		return ck.SessionReadWriteSOExists.Errorf("no read-only session can open while the SO is logged in")
	}
	return nil
}

// CloseSessions closes all of the slot's sessions.
func (s *Slot) CloseSessions() (err error) {
	s.mu.Lock()
	open := slices.Collect(maps.Values(s.sessions))
	s.mu.Unlock()
	for _, session := range open {
		if session.lock() {
			err = errors.Join(err, session.closeAndUnlock())
		}
	}
	return err
}

// forget drops a closed session. The login ends with the last one (section 5.6.2).
func (s *Slot) forget(session *Session) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sessions, session.ID)
	if !session.ReadWrite {
		s.readOnly--
	}
	if len(s.sessions) > 0 {
		return nil
	}
	if err := s.Token.Logout(); ck.Code(err) != ck.UserNotLoggedIn {
		return err
	}
	return nil
}

func (s *Slot) login(user ck.User, pin []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if user == ck.UserSO && s.readOnly > 0 {
		return ck.SessionReadOnlyExists.Errorf("the SO cannot log in while a read-only session is open")
	}
	return s.Token.Login(user, pin)
}
