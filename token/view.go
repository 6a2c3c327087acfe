package token

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/erase"
	"github.com/warphsm/warphsm/internal/fresh"
	"github.com/warphsm/warphsm/keystore"
)

// A View is the local Token.
type View struct {
	slot   *slot
	client string
	served bool // the client is another process
	login  atomic.Pointer[login]
	// objects maps handles to session objects. It is written under mu.
	objects sync.Map
	// sawBlank says that the client was last told that the token is uninitialised.
	sawBlank atomic.Bool
	closed   atomic.Bool
	// outlivesLogin says that the view has had a session key that a logout does not erase.
	outlivesLogin atomic.Bool

	loggingIn sync.Mutex // held while the login changes
	logins    int        // guarded by loggingIn

	mu         sync.Mutex
	owned      map[uint64]map[ck.Handle]struct{} // the session objects of each session
	index      sessionIndex
	held       int          // about the memory of the session objects
	tidied     *incarnation // the one in which Held last destroyed those of others
	lastHandle uint32
	operations map[*operation]struct{}
}

func thisProcess() string { return fmt.Sprintf("uid %d pid %d", os.Getuid(), os.Getpid()) }

func (s *slot) newView(client string) *View {
	served := client != ""
	if !served {
		client = thisProcess()
	}
	// A client may still hold the handles of an earlier view, so these start anywhere.
	v := &View{
		slot: s, client: client, served: served, lastHandle: fresh.Rand.Uint32(),
		owned: map[uint64]map[ck.Handle]struct{}{}, operations: map[*operation]struct{}{},
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.views[v] = struct{}{}
	return v
}

// ready is the start of every call that reaches an object.
func (v *View) ready() error {
	if v.closed.Load() {
		return errClosed
	}
	return v.slot.refresh()
}

// An access is one call on a view. It keeps the login that it began under from being wiped.
type access struct {
	*View
	incarnation *incarnation
	login       *login // nil in a public session
}

// enter begins a call that may need the token key. Leave it.
func (v *View) enter() (access, error) {
	if err := v.ready(); err != nil {
		return access{}, err
	}
	if l := v.current(); l.retain() {
		return access{v, l.incarnation, l}, nil
	}
	return access{v, v.slot.incarnation.Load(), nil}, nil
}

func (a access) leave() { a.login.release() }

// within runs a call that may need the token key.
func within[T any](v *View, call func(access) (T, error)) (result T, err error) {
	a, err := v.enter()
	if err != nil {
		return result, err
	}
	defer a.leave()
	return call(a)
}

func (a access) read(read func(*keystore.Txn) error) error {
	return coded(a.slot.vault.Load().Read(a.login.userKey(), read))
}

// asOfficer runs a call that needs the SO's login.
func (v *View) asOfficer(call func(access) error) error {
	_, err := within(v, func(a access) (any, error) {
		if !a.login.is(keystore.Officer) {
			return nil, ck.UserNotLoggedIn.Errorf("this needs the SO's login")
		}
		return nil, coded(call(a))
	})
	return err
}

// write tries again the upgrade that a full disk kept from the login.
func (a access) write(write func(*keystore.Txn) error) error {
	vault := a.slot.vault.Load()
	err := vault.Write(a.login.tokenKey(), write)
	if errors.Is(err, keystore.ErrOlderFormat) {
		if err = a.upgrade(); err == nil {
			err = vault.Write(a.login.key, write)
		}
	}
	if err == nil {
		a.slot.postpone(func(*work) {}) // the trail has grown, and is packed later
	}
	return coded(err)
}

func (a access) upgrade() error {
	event := a.event("upgrade")
	event.Detail = fmt.Sprint("to format ", keystore.Format)
	return a.slot.vault.Load().Upgrade(a.login.key, termsOfRecord, event)
}

// Info implements Token.
func (v *View) Info() (Info, error) {
	info := Info{Flags: ck.FlagRNG | ck.FlagLoginRequired}
	vault, err := v.slot.open()
	if err == nil {
		if err = vault.Read(nil, info.read); vault.ReadOnly() {
			info.Flags |= ck.FlagWriteProtected
		}
	}
	blank := errors.Is(err, keystore.ErrNoToken)
	if v.sawBlank.Store(blank); blank {
		return info, nil
	}
	return info, coded(err)
}

func (info *Info) read(t *keystore.Txn) error {
	header, err := t.Header()
	if err != nil {
		return err
	}
	counts, err := t.Counts()
	info.Label, info.Serial, info.Objects = string(header.Label), t.Serial, counts.Records
	info.Flags |= ck.FlagTokenInitialized
	if header.PINs[keystore.User] != nil {
		info.Flags |= ck.FlagUserPINInitialized
	}
	if pin := header.PINs[keystore.Officer]; pin != nil && pin.Failures > 0 {
		info.Flags |= ck.FlagSOPINCountLow
	}
	switch pin := header.PINs[keystore.User]; {
	case pin == nil || pin.Failures == 0:
	case pin.Failures >= keystore.MaxFailures:
		info.Flags |= ck.FlagUserPINCountLow | ck.FlagUserPINLocked
	case pin.Failures == keystore.MaxFailures-1:
		info.Flags |= ck.FlagUserPINCountLow | ck.FlagUserPINFinalTry
	default:
		info.Flags |= ck.FlagUserPINCountLow
	}
	if err == nil {
		info.Wrapping, err = wrappingIn(t)
	}
	return err
}

// Init implements Token.
func (v *View) Init(soPIN []byte, label string) error {
	local := v.slot.local
	local.naming.Lock()
	defer local.naming.Unlock()
	if err := local.CheckLabel(v.slot.id, label); err != nil {
		return err
	}
	// A client that means to add a token must not erase one that another has just put in the slot.
	meantNew := v.sawBlank.Swap(false)
	event := keystore.Event{Action: "init-token", Role: keystore.Officer.String(), Client: v.client, Label: label}
	if !meantNew {
		if err := v.reinitialize(soPIN, label, event); !errors.Is(err, keystore.ErrNoToken) {
			return err
		}
	}
	if err := checkNewPIN(soPIN); err != nil {
		v.sawBlank.Store(meantNew)
		return err
	}
	return coded(keystore.Initialize(local.backend, v.slot.id, local.options.Cost, label, soPIN, event))
}

func (v *View) reinitialize(soPIN []byte, label string, event keystore.Event) error {
	key, err := v.unlock(keystore.Attempt{Role: keystore.Officer, PIN: soPIN})
	if err != nil {
		return err
	}
	defer key.Release()
	if err := v.slot.vault.Load().Reinitialize(key, label, soPIN, event); err != nil {
		return coded(err)
	}
	v.loggingIn.Lock()
	defer v.loggingIn.Unlock()
	v.endLogin()
	return v.slot.resync()
}

// Close implements Token.
func (v *View) Close() error {
	v.closed.Store(true)
	v.loggingIn.Lock()
	defer v.loggingIn.Unlock()
	v.endLogin()
	v.endOperations(func(*operation) bool { return true })
	v.forgetObjects(func(*object) bool { return true })
	if v.outlivesLogin.Load() && v.slot.countLogins(v.slot.incarnation.Load(), 0) == 0 {
		erase.Garbage()
	}
	v.slot.mu.Lock()
	defer v.slot.mu.Unlock()
	delete(v.slot.views, v)
	return nil
}
