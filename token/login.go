package token

import (
	"sync/atomic"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/erase"
	"github.com/warphsm/warphsm/keystore"
)

// A login lasts until the logout, and until the calls that began before that have returned. Its
// methods take a nil login for a public session.
type login struct {
	slot    *slot
	role    keystore.Role
	key     *keystore.Key
	holders atomic.Int64
}

const loginAction = "login"

var roles = map[ck.User]keystore.Role{ck.UserSO: keystore.Officer, ck.UserNormal: keystore.User}

func (l *login) is(role keystore.Role) bool { return l != nil && l.role == role }

func (l *login) tokenKey() *keystore.Key {
	if l == nil {
		return nil
	}
	return l.key
}

// userKey is the key under which to read: the SO holds the token key too, but sees no private object.
func (l *login) userKey() *keystore.Key {
	if !l.is(keystore.User) {
		return nil
	}
	return l.key
}

func (l *login) retain() bool {
	for l != nil {
		holders := l.holders.Load()
		if holders == 0 {
			break
		}
		if l.holders.CompareAndSwap(holders, holders+1) {
			return true
		}
	}
	return false
}

func (l *login) release() {
	if l != nil && l.holders.Add(-1) == 0 {
		if l.slot.countLogins(-1) == 0 {
			defer erase.Garbage()
			l.slot.catchUp(l.key)
		}
		l.key.Release()
	}
}

// current returns the view's login, unless the token has been initialised again since.
func (v *View) current() *login {
	l, state := v.login.Load(), v.slot.state.Load()
	if l == nil || state != nil && state.serial != l.key.Serial() {
		return nil
	}
	return l
}

// User implements Token.
func (v *View) User() (user ck.User, loggedIn bool) {
	if v.login.Load() != nil {
		_ = v.slot.refresh() // the next call that can report a failure will meet it again
	}
	l := v.current()
	if l.is(keystore.Officer) {
		return ck.UserSO, true
	}
	return ck.UserNormal, l != nil
}

// unlock checks a PIN, and logs the action if there is one.
func (v *View) unlock(role keystore.Role, pin []byte, action string) (*keystore.Key, error) {
	vault, err := v.slot.open()
	if err != nil {
		return nil, err
	}
	key, err := vault.Unlock(role, pin, keystore.Event{Action: action, Role: role.String(), Client: v.client})
	return key, coded(err)
}

// Login implements Token.
func (v *View) Login(user ck.User, pin []byte) error {
	role, ok := roles[user]
	if !ok {
		return ck.UserTypeInvalid.Errorf("there is no user type %d", user)
	}
	v.loggingIn.Lock()
	defer v.loggingIn.Unlock()
	if err := v.ready(); err != nil {
		return err
	}
	if l := v.current(); l.is(role) {
		return ck.UserAlreadyLoggedIn
	} else if l != nil {
		return ck.UserAnotherAlreadyLoggedIn.Errorf("the %v is logged in", l.role)
	}
	v.endLogin()
	return v.beginLogin(role, pin)
}

// beginLogin logs the first login of a process at once. Those that join it, as a server's clients
// do in their thousands, are logged together a little later.
func (v *View) beginLogin(role keystore.Role, pin []byte) error {
	action := loginAction
	if shared := v.slot.vault.Load().Key(); shared != nil {
		defer shared.Release()
		action = ""
	}
	key, err := v.unlock(role, pin, action)
	if err != nil {
		return err
	}
	l := &login{slot: v.slot, role: role, key: key}
	l.holders.Store(1)
	v.slot.countLogins(1)
	v.login.Store(l)
	if action == "" {
		v.slot.logSoon(key, access{v, l}.event(loginAction))
	} else {
		v.slot.postpone(func(*work) {}) // what an earlier login could not log has waited for the key
	}
	return nil
}

// Logout implements Token.
func (v *View) Logout() error {
	v.loggingIn.Lock()
	defer v.loggingIn.Unlock()
	loggedIn := v.current() != nil
	v.endLogin()
	if !loggedIn {
		return ck.UserNotLoggedIn
	}
	return nil
}

func (v *View) endLogin() {
	if l := v.login.Swap(nil); l != nil {
		v.endOperations(func(op *operation) bool { return op.object != nil && op.object.needsLogin() })
		v.forgetObjects(func(o *object) bool { return o.record.Private })
		l.release()
	}
}

func checkNewPIN(pin []byte) error {
	if len(pin) < MinPINLength || len(pin) > MaxPINLength {
		return ck.PINLenRange.Errorf("a PIN has %d to %d bytes", MinPINLength, MaxPINLength)
	}
	return nil
}

// InitPIN implements Token.
func (v *View) InitPIN(pin []byte) error {
	a, err := v.enter()
	if err != nil {
		return err
	}
	defer a.leave()
	if !a.login.is(keystore.Officer) {
		return ck.UserNotLoggedIn.Errorf("only the SO can set the user's PIN without the old one")
	}
	if err := checkNewPIN(pin); err != nil {
		return err
	}
	return coded(v.slot.vault.Load().SetPIN(a.login.key, keystore.User, pin, a.event("init-pin")))
}

// SetPIN implements Token.
func (v *View) SetPIN(oldPIN, newPIN []byte) error {
	if err := v.ready(); err != nil {
		return err
	}
	if err := checkNewPIN(newPIN); err != nil {
		return err
	}
	role := keystore.User
	if v.current().is(keystore.Officer) {
		role = keystore.Officer
	}
	key, err := v.unlock(role, oldPIN, "")
	if err != nil {
		return err
	}
	defer key.Release()
	event := keystore.Event{Action: "change-pin", Role: role.String(), Client: v.client}
	return coded(v.slot.vault.Load().SetPIN(key, role, newPIN, event))
}
