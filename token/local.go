package token

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/config"
	"github.com/warphsm/warphsm/keystore"
)

// Options are the settings of a Local. The zero value is right for production.
type Options struct {
	// Cost is that of hashing a new PIN.
	Cost keystore.Cost
	// Storage, unless it is zero, is the bytes that the objects of all tokens may take.
	Storage int64
	// Clock says when the uses of a key are due for their daily entry. It is time.Now if nil.
	Clock func() time.Time
}

// Local is the Provider whose tokens are in a keystore, and whose keys are in this process.
type Local struct {
	backend keystore.Backend
	options Options
	storage atomic.Int64 // Options.Storage, as it is now

	naming, growing sync.Mutex // held from a look at the other tokens until the change that rests on it

	mu    sync.Mutex
	slots map[uint64]*slot // nil once closed
}

// Folder returns where the tokens of a home folder are.
func Folder(c *config.Config) keystore.Folder { return keystore.Folder(c.Path("tokens")) }

// NewLocal returns the tokens of a back end.
func NewLocal(backend keystore.Backend, options Options) *Local {
	if options.Clock == nil {
		options.Clock = time.Now
	}
	l := &Local{backend: backend, options: options, slots: map[uint64]*slot{}}
	l.SetStorage(options.Storage)
	return l
}

// Slots implements Provider.
func (l *Local) Slots() ([]uint64, error) {
	ids, err := l.backend.List()
	if err != nil {
		return nil, coded(err)
	}
	if len(ids) == 0 {
		return []uint64{0}, nil
	}
	return append(ids, ids[len(ids)-1]+1), nil
}

// Open implements Provider. The token is a *View.
func (l *Local) Open(id uint64) (Token, error) {
	view, err := l.OpenView(id, "")
	if err != nil {
		return nil, err
	}
	return view, nil
}

// OpenView is Open for a client that the audit trail is to name. Without a name, it names this process.
func (l *Local) OpenView(id uint64, client string) (*View, error) {
	s, err := l.slot(id)
	if err != nil {
		return nil, err
	}
	return s.newView(client), nil
}

func (l *Local) slot(id uint64) (*slot, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.slots == nil {
		return nil, errClosed
	}
	if l.slots[id] == nil {
		ids, err := l.Slots()
		if err != nil {
			return nil, err
		}
		if !slices.Contains(ids, id) {
			return nil, ck.SlotIDInvalid.Errorf("there is no slot %d", id)
		}
		l.slots[id] = &slot{local: l, id: id, views: map[*View]struct{}{}}
	}
	return l.slots[id], nil
}

func (l *Local) vault(id uint64) (*keystore.Vault, error) {
	s, err := l.slot(id)
	if err != nil {
		return nil, err
	}
	return s.open()
}

// Remove deletes a token and all its keys, if the SO's PIN is right.
func (l *Local) Remove(id uint64, soPIN []byte) error {
	vault, err := l.vault(id)
	if err != nil {
		return err
	}
	key, err := vault.Unlock(keystore.Attempt{Role: keystore.Officer, PIN: soPIN, Event: keystore.Event{Client: thisProcess()}})
	if err != nil {
		return coded(err)
	}
	key.Release()
	return coded(l.backend.Remove(id, nil))
}

// Rekey gives a token a new token key, so that an old copy and the PINs of its time open nothing
// that the token holds from now on. Every login to it ends.
func (l *Local) Rekey(id uint64, soPIN, userPIN []byte) error {
	v, err := l.OpenView(id, "")
	if err != nil {
		return err
	}
	defer v.Close()
	if err := v.Login(ck.UserSO, soPIN); err != nil {
		return err
	}
	if err := v.Login(ck.UserCheckPIN, userPIN); err != nil {
		return err
	}
	return v.asOfficer(func(a access) error {
		return a.slot.vault.Load().Rekey(a.login.key, soPIN, userPIN, termsOfRecord, a.event("rekey"))
	})
}

// Check reads all of a token, and reports any damage that shows without a PIN.
func (l *Local) Check(id uint64) error {
	vault, err := l.vault(id)
	if err != nil {
		return err
	}
	return coded(vault.Inspect())
}

// Close implements Provider.
func (l *Local) Close() (err error) {
	l.mu.Lock()
	slots := l.slots
	l.slots = nil
	l.mu.Unlock()
	for _, s := range slots {
		err = errors.Join(err, s.close())
	}
	return err
}

var errClosed = ck.DeviceRemoved.Errorf("the token has been closed")

var keystoreCodes = []struct {
	cause error
	code  ck.Error
}{
	{keystore.ErrWrongPIN, ck.PINIncorrect},
	{keystore.ErrLockedPIN, ck.PINLocked},
	{keystore.ErrTooSoon, ck.FunctionRejected},
	{keystore.ErrStalePIN, ck.PINExpired},
	{keystore.ErrNoPIN, ck.UserPINNotInitialized},
	{keystore.ErrNeedsKey, ck.UserNotLoggedIn},
	{keystore.ErrReplaced, ck.UserNotLoggedIn},
	{keystore.ErrNoToken, ck.TokenNotRecognized},
	{keystore.ErrNewerFormat, ck.TokenNotRecognized},
	{keystore.ErrExists, ck.FunctionFailed},
	{keystore.ErrReadOnly, ck.TokenWriteProtected},
	{keystore.ErrFull, ck.DeviceMemory},
	{keystore.ErrLockedMemory, ck.HostMemory},
}

// coded gives an error of the keystore its PKCS#11 code, and leaves any that has one alone.
func coded(err error) error {
	if _, has := errors.AsType[ck.Error](err); has || err == nil {
		return err
	}
	for _, row := range keystoreCodes {
		if errors.Is(err, row.cause) {
			return row.code.Errorf("%w", err)
		}
	}
	return ck.DeviceError.Errorf("%w", err)
}
