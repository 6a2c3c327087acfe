package token

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"slices"
	"sync"
	"time"
	"unique"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/erase"
)

// A key with a password serves a login only after that login has given it. The hash is a quick one, since
// clients give the password before each signature, and whoever can read the hash has the key too.

// verifierAttribute is a salt, and the hash of it and the password. No rule names it, so no client can see or set it.
const verifierAttribute ck.Attribute = 0xFFFFFFFF_00000002

const (
	saltSize = 16
	// passwordDelay follows each wrong password, and is about what a try at a PIN costs.
	passwordDelay = 100 * time.Millisecond
)

// A verifier is the same for a key and its copies. The zero value is that of a key with no password.
type verifier = unique.Handle[string]

func verifierOf(attrs ck.Template) (v verifier) {
	if value := attrs.Bytes(verifierAttribute); len(value) > saltSize {
		v = unique.Make(string(value))
	}
	return v
}

func hashPassword(salt string, password []byte) (hash [sha256.Size]byte) {
	erase.After(func() {
		var room [saltSize + MaxPINLength]byte
		hash = sha256.Sum256(append(append(room[:0], salt...), password...))
	})
	return hash
}

// unlocks reports whether a key has no password, or the login has given it.
func (l *login) unlocks(o *object) bool {
	if o.verifier == (verifier{}) {
		return true
	} else if l == nil {
		return false
	}
	_, given := l.passwords.Load(o.verifier)
	return given
}

func (l *login) checkUnlocked(o *object) error {
	if l.unlocks(o) {
		return nil
	}
	return ck.KeyFunctionNotPermitted.Errorf("key %d has a password, which this login has not given", o.number)
}

// take removes an attribute from a template, and returns its value.
func take(template *ck.Template, attribute ck.Attribute) (value []byte, given bool) {
	if value, given = template.Get(attribute); given {
		*template = slices.DeleteFunc(slices.Clone(*template), func(attr ck.Attr) bool { return attr.Type == attribute })
	}
	return value, given
}

// setPassword takes only a key that cannot leave the token, so that use is all that the password must guard.
func setPassword(key *ck.Template, password []byte) error {
	switch class, _ := key.Kind(); {
	case !class.HasSecret():
		return ck.AttributeTypeInvalid.Errorf("this kind of object has no %v", ck.Password)
	case len(password) == 0 || len(password) > MaxPINLength:
		return ck.AttributeValueInvalid.Errorf("a key's password has 1 to %d bytes", MaxPINLength)
	case !key.Bool(ck.Private) || key.Bool(ck.Extractable):
		return ck.TemplateInconsistent.Errorf("a key with a password must be private, and not extractable")
	}
	salt := make([]byte, saltSize)
	rand.Read(salt)
	hash := hashPassword(string(salt), password)
	key.Set(verifierAttribute.Bytes(append(salt, hash[:]...)))
	return nil
}

// completeWithPassword is complete for a draft that may have a password.
func (a access) completeWithPassword(d *draft) error {
	password, given := take(&d.Template, ck.Password)
	if err := a.complete(d); err != nil || !given {
		return err
	}
	return setPassword(&d.Template, password)
}

// passwordTries has the tries at a password wait for the delay after a wrong one, in every login of
// the process. A salt's first byte chooses the lock.
var passwordTries [256]sync.Mutex

// givePassword unlocks a key for the login. A key with no password takes any. An empty password only asks
// whether the key has one, and is not a try.
func (v *View) givePassword(handle ck.Handle, password []byte) error {
	a, err := v.enter()
	if err != nil {
		return err
	}
	defer a.leave()
	o, err := a.object(handle, ck.ObjectHandleInvalid)
	switch {
	case err != nil || o.verifier == (verifier{}):
		return err
	case len(password) == 0 || len(password) > MaxPINLength:
		return ck.PINLenRange.Errorf("key %d has a password, of 1 to %d bytes", o.number, MaxPINLength)
	}
	stored := o.verifier.Value()
	hash := hashPassword(stored[:saltSize], password)
	right := subtle.ConstantTimeCompare(hash[:], []byte(stored[saltSize:])) == 1
	if right && a.login.unlocks(o) {
		return nil
	}
	// A right password waits too, or a guesser would need no answer to know a wrong one.
	tries := &passwordTries[stored[0]]
	tries.Lock()
	defer tries.Unlock()
	if right {
		a.login.passwords.Store(o.verifier, nil)
		return nil
	}
	if o.audited() {
		a.logSoon(o.named(a.event("wrong-password")))
	}
	time.Sleep(passwordDelay)
	return ck.PINIncorrect.Errorf("the password of key %d is wrong", o.number)
}
