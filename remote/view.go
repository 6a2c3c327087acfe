package remote

import (
	"cmp"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/erase"
	"github.com/warphsm/warphsm/internal/logging"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/server/wire"
	"github.com/warphsm/warphsm/token"
)

// A view is a token.Token whose state is on the server.
type view struct {
	provider *provider
	number   uint32
	slot     uint64
	// on is the link on which the view has its login, if it has one.
	on     atomic.Pointer[link]
	closed atomic.Bool
	// lastHandle counts the handles of session objects, from one server to the next.
	lastHandle atomic.Uint32

	loginMu sync.Mutex
	login   *login // nil unless logged in
	logins  int
	// repeated is when the last login began, if there have been enough for its wiping to wait.
	repeated time.Time

	recipes recipes

	mu sync.Mutex
	// spare holds the numbers of closed operations, for the server's to be used again.
	spare         []uint32
	lastOperation uint32
}

// A login is what a view needs to log in again by itself.
type login struct {
	user   ck.User
	pin    *keystore.Lease // nil if there was no locked memory for it
	ticket string
}

// attempt runs try on a link on which the view is logged in as it was, and has the objects in needs.
func (v *view) attempt(try func(*link) error, needs ...ck.Handle) error {
	if v.closed.Load() {
		return ck.SessionClosed
	}
	return v.provider.attempt(func(l *link) error {
		if v.on.Load() != l {
			if err := v.resume(l); err != nil {
				return err
			}
		}
		if err := v.provide(l, needs); err != nil {
			return err
		}
		return try(l)
	})
}

func (v *view) exchange(l *link, m *message) error {
	m.request.View, m.request.Slot = v.number, v.slot
	return l.exchange(m)
}

// call sends a request that does no harm if it runs twice.
func (v *view) call(request *wire.Request, needs ...ck.Handle) (*wire.Reply, error) {
	m := message{request: request}
	err := v.attempt(func(l *link) error { return v.exchange(l, &m) }, needs...)
	return m.reply, err
}

// callOnce sends a request that must not run twice.
func (v *view) callOnce(request *wire.Request) (*wire.Reply, error) {
	m := message{request: request}
	err := v.attempt(func(l *link) error {
		err := v.exchange(l, &m)
		if lost, ok := errors.AsType[*lostError](err); ok {
			return ck.DeviceError.Errorf("%s; the call may have taken effect, so either PIN may hold: keep both", lost.Error())
		}
		return err
	})
	return m.reply, err
}

// tidy sends a request that only frees something, which a link that has ended has done already.
func (v *view) tidy(l *link, request *wire.Request) error {
	if !l.alive() {
		return nil
	}
	if err := v.exchange(l, &message{request: request}); l.alive() {
		return err
	}
	return nil
}

// resume repeats the view's login on a new link.
func (v *view) resume(l *link) error {
	v.loginMu.Lock()
	defer v.loginMu.Unlock()
	if v.login != nil && v.on.Load() != l {
		switch err := v.loginAgain(l); ck.Code(err) {
		case 0, ck.UserAlreadyLoggedIn:
		case ck.DeviceError, ck.DeviceMemory, ck.FunctionRejected:
			return err // the PIN was not judged, so the next call tries again
		default:
			logging.Warn("the login did not survive a change of server", "slot", v.slot, "error", err)
			v.drop()
			v.recipes.endLogin()
		}
	}
	v.on.Store(l)
	return nil
}

func (v *view) loginAgain(l *link) error {
	if v.login.pin == nil {
		return keystore.ErrLockedMemory
	}
	again := &wire.PIN{User: uint64(v.login.user), Pin: v.login.pin.Bytes, Resume: true, Ticket: v.login.ticket}
	m := message{request: &wire.Request{Call: &wire.Request_Login{Login: again}}}
	err := v.exchange(l, &m)
	if err == nil {
		v.login.ticket = m.reply.GetTicket()
	}
	return err
}

// lockPIN copies a PIN into locked memory, or returns nil if there is none.
func lockPIN(pin []byte) *keystore.Lease {
	locked, err := keystore.NewLease(len(pin))
	if err != nil {
		return nil
	}
	copy(locked.Bytes, pin)
	return locked
}

func wipePIN(locked *keystore.Lease) {
	if locked != nil {
		locked.Retire()
		locked.Unpin()
	}
}

// keep replaces the login to resume with. The caller holds loginMu.
func (v *view) keep(user ck.User, pin []byte, ticket string) {
	v.drop()
	v.login = &login{user: user, pin: lockPIN(pin), ticket: ticket}
	v.provider.loggedIn.Store(v, nil)
}

// drop wipes the login to resume with. The caller holds loginMu.
func (v *view) drop() {
	if v.login != nil {
		wipePIN(v.login.pin)
	}
	v.login = nil
	v.provider.loggedIn.Delete(v)
}

// forget drops the login, and says whether there was one.
func (v *view) forget() bool {
	v.loginMu.Lock()
	defer v.loginMu.Unlock()
	had := v.login != nil
	v.drop()
	v.recipes.endLogin()
	return had
}

func (v *view) Info() (token.Info, error) {
	reply, err := v.call(&wire.Request{Call: &wire.Request_Info{Info: &wire.Nothing{}}})
	info := reply.GetInfo()
	return token.Info{
		Label: string(info.GetLabel()), Serial: info.GetSerial(), Flags: ck.Flags(info.GetFlags()),
		Objects: info.GetObjects(), Wrapping: token.Wrapping(info.GetWrapping()),
	}, err
}

func (v *view) Init(soPIN []byte, label string) error {
	_, err := v.callOnce(&wire.Request{Call: &wire.Request_Init{Init: &wire.Init{SoPin: soPIN, Label: []byte(label)}}})
	if err == nil {
		v.forget()
	}
	return err
}

func (v *view) InitPIN(pin []byte) error {
	_, err := v.call(&wire.Request{Call: &wire.Request_InitPin{InitPin: &wire.PIN{Pin: pin}}})
	return err
}

func (v *view) SetPIN(oldPIN, newPIN []byte) error {
	reply, err := v.callOnce(&wire.Request{Call: &wire.Request_SetPin{SetPin: &wire.PIN{Pin: oldPIN, NewPin: newPIN}}})
	v.loginMu.Lock()
	defer v.loginMu.Unlock()
	if err == nil && v.login != nil {
		v.keep(v.login.user, newPIN, cmp.Or(reply.GetTicket(), v.login.ticket))
	}
	return err
}

func (v *view) SetWrapping(policy token.Wrapping) error {
	_, err := v.call(&wire.Request{Call: &wire.Request_SetWrapping{SetWrapping: string(policy)}})
	return err
}

func (v *view) Login(user ck.User, pin []byte) error {
	m := message{request: &wire.Request{Call: &wire.Request_Login{Login: &wire.PIN{User: uint64(user), Pin: pin}}}}
	return v.attempt(func(l *link) error {
		v.loginMu.Lock()
		defer v.loginMu.Unlock()
		err := v.exchange(l, &m)
		if err == nil && user != ck.UserCheckPIN {
			v.keep(user, pin, m.reply.GetTicket())
			if v.logins++; v.logins >= erase.Repeated {
				v.repeated = time.Now()
			}
			v.recipes.see(m.reply.GetIncarnation())
			v.on.Store(l)
		}
		return err
	})
}

// Logout never looks for a server: a login has ended with the one that is gone.
func (v *view) Logout() error {
	if !v.forget() {
		return ck.UserNotLoggedIn
	}
	defer v.wipeBuffers()
	return v.tidy(v.on.Load(), &wire.Request{Call: &wire.Request_Logout{Logout: &wire.Nothing{}}})
}

// wipeBuffers wipes those that carried keys and PINs.
func (v *view) wipeBuffers() {
	v.loginMu.Lock()
	brief := time.Since(v.repeated) < erase.Brief
	v.loginMu.Unlock()
	if brief {
		erase.GarbageSoon()
	} else {
		erase.Garbage()
	}
}

func (v *view) User() (ck.User, bool) {
	v.loginMu.Lock()
	login := v.login
	v.loginMu.Unlock()
	if login == nil {
		return 0, false
	}
	// The server ends a login by itself when the token is replaced.
	if reply, err := v.call(&wire.Request{Call: &wire.Request_User{User: &wire.Nothing{}}}); err == nil && len(reply.Numbers) == 0 {
		v.forget()
		return 0, false
	}
	return login.user, true
}

func (v *view) EndSession(id uint64) error {
	if !v.recipes.endSession(id) {
		return nil
	}
	return v.tidy(v.on.Load(), &wire.Request{Call: &wire.Request_EndSession{EndSession: &wire.Session{Id: id}}})
}

func (v *view) Close() error {
	v.closed.Store(true)
	v.forget()
	return v.tidy(v.on.Load(), &wire.Request{Call: &wire.Request_CloseView{CloseView: &wire.Nothing{}}})
}
