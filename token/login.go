package token

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/erase"
	"github.com/warphsm/warphsm/internal/logging"
	"github.com/warphsm/warphsm/keystore"
)

// A login lasts until the logout, and until the calls that began before that have returned. Its
// methods take a nil login for a public session.
type login struct {
	slot        *slot
	incarnation *incarnation
	role        keystore.Role
	key         *keystore.Key
	holders     atomic.Int64
	// repeated is when a server's client began it, if the client has logged in often enough for it to linger.
	repeated  time.Time
	passwords sync.Map // has the verifier of each key's password that was given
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

func (l *login) retain() bool { return l != nil && keystore.Join(&l.holders) }

func (l *login) release() {
	switch {
	case l == nil || l.holders.Add(-1) != 0:
	case time.Since(l.repeated) < erase.Brief:
		l.slot.lingering.replace(l)
	default:
		l.slot.lingering.replace(nil)
		l.end()
	}
}

func (l *login) end() {
	if l.slot.countLogins(l.incarnation, -1) == 0 {
		defer erase.Garbage()
		l.slot.catchUp(l.key)
		l.slot.tidy(l.key)
	}
	l.key.Release()
}

// current returns the view's login, unless the token has been replaced since.
func (v *View) current() *login {
	if l := v.login.Load(); l != nil && v.slot.isCurrent(l.incarnation) {
		return l
	}
	return nil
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

// unlock checks a PIN, and logs the action of its event if there is one.
func (v *View) unlock(attempt keystore.Attempt) (*keystore.Key, error) {
	vault, err := v.slot.open()
	if err != nil {
		return nil, err
	}
	attempt.Event.Role, attempt.Event.Client = attempt.Role.String(), v.client
	key, err := vault.Unlock(attempt)
	return key, coded(err)
}

// checkPIN checks the user's PIN, and changes no login.
func (v *View) checkPIN(pin []byte) error {
	key, err := v.unlock(keystore.Attempt{Role: keystore.User, PIN: pin})
	key.Release()
	return err
}

// Login implements Token.
func (v *View) Login(user ck.User, pin []byte) error {
	if user == ck.UserCheckPIN {
		return v.checkPIN(pin)
	}
	return v.logIn(user, keystore.Attempt{PIN: pin})
}

// Resume is Login for a client that has lost its view, with that view's Ticket if it has one. It
// logs in to no other incarnation, and never uses up the tries of a PIN that has changed since.
func (v *View) Resume(user ck.User, pin []byte, ticket string) error {
	return v.logIn(user, keystore.Attempt{PIN: pin, Repeat: true, Ticket: ticket})
}

// Ticket returns what Resume needs to know of the login, if there is one. It is no secret.
func (v *View) Ticket() string {
	if l := v.current(); l != nil {
		return l.key.Ticket(l.role)
	}
	return ""
}

func (v *View) logIn(user ck.User, attempt keystore.Attempt) error {
	var ok bool
	if attempt.Role, ok = roles[user]; !ok {
		return ck.UserTypeInvalid.Errorf("there is no user type %d", user)
	}
	v.loggingIn.Lock()
	defer v.loggingIn.Unlock()
	if err := v.ready(); err != nil {
		return err
	}
	if l := v.current(); l.is(attempt.Role) {
		return ck.UserAlreadyLoggedIn
	} else if l != nil {
		return ck.UserAnotherAlreadyLoggedIn.Errorf("the %v is logged in", l.role)
	}
	v.endLogin()
	return v.beginLogin(attempt)
}

// unlockAgain is unlock for a login. A server remembers the user's PIN, and so does a process from its
// second login, which shows that it keeps the PIN anyway. The first login is logged at once. Those that
// join or repeat it, as a server's clients do in their thousands, are logged together a little later.
func (v *View) unlockAgain(attempt *keystore.Attempt) (*keystore.Key, error) {
	vault, memo := v.slot.vault.Load(), &v.slot.memo
	var recalled *keystore.Key
	if attempt.Role == keystore.User {
		recalled = vault.Recall(memo, attempt.PIN)
		defer recalled.Release()
	}
	if shared := vault.Key(); shared != nil {
		defer shared.Release()
	} else {
		attempt.Event.Action = loginAction
	}
	key, err := v.unlock(*attempt)
	switch {
	case err != nil && recalled != nil:
		memo.Forget()
	case err == nil && attempt.Role == keystore.User && (v.slot.hadLogin.Swap(true) || v.served):
		vault.Remember(memo, key, attempt.PIN, recalled != nil)
	}
	return key, err
}

func (v *View) beginLogin(attempt keystore.Attempt) error {
	key, err := v.unlockAgain(&attempt)
	if err != nil {
		return err
	}
	err = v.slot.refresh()
	l := &login{slot: v.slot, incarnation: v.slot.incarnation.Load(), role: attempt.Role, key: key}
	l.holders.Store(1)
	v.slot.countLogins(l.incarnation, 1)
	a := access{v, l.incarnation, l}
	if err == nil {
		err = a.settleIn()
	}
	if err != nil {
		l.release()
		return err
	}
	if v.logins++; v.served && v.logins >= erase.Repeated {
		l.repeated = time.Now()
	}
	v.login.Store(l)
	if attempt.Event.Action == "" {
		a.logSoon(a.event(loginAction))
	} else {
		v.slot.postpone(func(*work) {}) // what an earlier login could not log has waited for the key
	}
	return nil
}

// settleIn upgrades a token of an older format for a new login. A full or read-only disk must not stop signing,
// so then the upgrade waits for the next write.
func (a access) settleIn() error {
	if a.incarnation.name != a.login.key.Incarnation() {
		return coded(keystore.ErrReplaced)
	}
	if state := a.slot.state.Load(); state != nil && state.format == keystore.Format {
		return nil
	}
	err := a.upgrade()
	if keystore.Unwritable(err) {
		logging.Warn("the token keeps its older format for now", "slot", a.slot.id, "cause", err)
		return nil
	}
	return coded(err)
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
		v.endOperations(func(op *operation) bool { return op.digestedKey || op.object != nil && op.object.needsLogin() })
		v.forgetObjects(func(o *object) bool { return o.record.Private || !v.slot.isCurrent(o.incarnation) })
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
	return v.asOfficer(func(a access) error {
		if err := checkNewPIN(pin); err != nil {
			return err
		}
		v.slot.memo.Forget()
		return v.slot.vault.Load().SetPIN(a.login.key, keystore.User, pin, a.event("init-pin"))
	})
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
	key, err := v.unlock(keystore.Attempt{Role: role, PIN: oldPIN})
	if err != nil {
		return err
	}
	defer key.Release()
	v.slot.memo.Forget()
	event := keystore.Event{Action: "change-pin", Role: role.String(), Client: v.client}
	return coded(v.slot.vault.Load().SetPIN(key, role, newPIN, event))
}
