// Package module keeps what PKCS#11 keeps for one application: slots, sessions and their running
// operations. It reaches keys only by handle, through package token.
package module

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/config"
	"github.com/warphsm/warphsm/internal/erase"
	"github.com/warphsm/warphsm/mechanisms/catalog"
	"github.com/warphsm/warphsm/remote"
	"github.com/warphsm/warphsm/token"
)

// A Module is the library between C_Initialize and C_Finalize. It is safe for concurrent use.
type Module struct {
	provider token.Provider
	closed   chan struct{}
	sessions sessionTable
	shared   sharedBuffers
	listed   atomic.Pointer[[]uint64]
	// alone says that the cards and the heap serve no other module.
	alone bool

	mu    sync.Mutex
	slots map[uint64]*Slot
}

// Open returns a module on the tokens that the settings name.
func Open(settings *config.Config) (*Module, error) {
	m, err := New(func() (token.Provider, error) { return openProvider(settings) }, settings.Profiles, &lastHandle)
	if err == nil {
		m.alone = true
	}
	return m, err
}

// New returns one of several modules in a process. Profiles are named by token label, and sessions
// get the handles that follow lastHandle.
func New(open func() (token.Provider, error), profiles map[string]string, lastHandle *atomic.Uint64) (*Module, error) {
	byLabel, err := lookUpProfiles(profiles)
	if err != nil {
		return nil, err
	}
	provider, err := open()
	if err != nil {
		return nil, err
	}
	return &Module{
		provider: profiledProvider{numberedProvider{provider}, byLabel}, sessions: sessionTable{last: lastHandle},
		closed: make(chan struct{}), slots: map[uint64]*Slot{},
	}, nil
}

func openProvider(settings *config.Config) (token.Provider, error) {
	catalog.Configure(settings)
	if settings.Server != "" {
		return remote.Open(settings)
	}
	return token.NewLocal(token.Folder(settings), token.Options{}), nil
}

// Close waits for the calls in progress, closes every session and wipes every key.
func (m *Module) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	close(m.closed)
	var err error
	for _, slot := range m.slots {
		err = errors.Join(err, slot.CloseSessions())
	}
	if m.alone {
		defer erase.Garbage()
		defer catalog.Close()
	}
	return errors.Join(err, m.provider.Close(), m.shared.freeAll())
}

// WaitForSlotEvent has no event to report, since tokens are never inserted or removed. A caller
// that blocks is released by Close, as section 5.5.4 requires.
func (m *Module) WaitForSlotEvent(flags ck.Flags) error {
	if flags&ck.FlagDontBlock != 0 {
		return ck.NoEvent
	}
	<-m.closed
	return ck.CryptokiNotInitialized
}
