package token

import (
	"testing"
	"time"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/erase"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/mechanisms"
)

// remembers reports whether a login with the PIN would need no Argon2id.
func (c client) remembers(pin []byte) bool {
	key := c.slot.vault.Load().Recall(&c.slot.memo, pin)
	defer key.Release()
	return key != nil
}

// repeating returns a server's client that has logged in and out.
func repeating(t *testing.T) client {
	c := connect(t, newToken(t).folder).sibling().user()
	if c.ok(c.Logout()); !c.remembers(userPIN) || c.slot.vault.Load().Key() != nil {
		t.Fatal("the PIN is not remembered, or the token key is still there")
	}
	return c
}

func TestAProcessRemembersThePINFromItsSecondLoginUntilItCloses(t *testing.T) {
	c := newToken(t)
	_, private := c.pair(onToken)
	if c.ok(c.Logout()); c.remembers(userPIN) {
		t.Fatal("one login left a memo")
	}
	if c.ok(c.user().Logout()); !c.remembers(userPIN) || c.remembers(soPIN) {
		t.Fatal("two logins left no memo, or one that takes another PIN")
	}
	c.want(ck.PINIncorrect, c.Login(ck.UserSO, userPIN))
	c.ok(c.user().sign(private))
	if c.ok(c.slot.local.Close()); c.remembers(userPIN) {
		t.Fatal("the memo outlived the token")
	}
}

func TestARememberedPINEndsWhenAnotherProcessChangesIt(t *testing.T) {
	c, newPIN := repeating(t), []byte("another PIN")
	c.ok(connect(t, c.folder).SetPIN(userPIN, newPIN))
	c.want(ck.PINIncorrect, c.Login(ck.UserNormal, userPIN))
	if c.flags()&ck.FlagUserPINCountLow == 0 || c.remembers(userPIN) {
		t.Fatal("the old PIN was not counted, or is still remembered")
	}
	c.ok(c.Login(ck.UserNormal, newPIN))
}

func TestARememberedPINEndsWhenAnotherProcessLocksIt(t *testing.T) {
	c := repeating(t)
	c.want(ck.PINIncorrect, c.Login(ck.UserNormal, soPIN))
	other := connect(t, c.folder)
	for range keystore.MaxFailures - 1 {
		other.want(ck.PINIncorrect, other.Login(ck.UserNormal, soPIN))
	}
	c.want(ck.PINLocked, c.Login(ck.UserNormal, userPIN))
}

func TestARememberedPINOpensNoLaterIncarnation(t *testing.T) {
	c := repeating(t)
	other := connect(t, c.folder)
	other.ok(other.Init(soPIN, "test"))
	c.want(ck.UserPINNotInitialized, c.Login(ck.UserNormal, userPIN))
}

func TestRememberedLoginsResetTheCountAndReachTheTrail(t *testing.T) {
	c := repeating(t)
	before := c.loggedLogins()
	c.want(ck.PINIncorrect, c.Login(ck.UserNormal, soPIN))
	for range 3 {
		c.ok(c.user().Logout())
	}
	c.slot.lingering.expire()
	if logged := c.loggedLogins() - before; logged != 4 || c.flags()&ck.FlagUserPINCountLow != 0 {
		t.Fatalf("%d logins were logged, or the wrong one still counts", logged)
	}
}

func TestALoginThatLingersServesNoOneAndEnds(t *testing.T) {
	c := repeating(t)
	_, private := c.user().pair(onToken)
	open := c.aes(onToken, ck.Private.Bool(false))
	lingers := func() bool {
		key := c.slot.vault.Load().Key()
		defer key.Release()
		return key != nil
	}
	for _, end := range []func(){
		func() {
			for lingers() {
				time.Sleep(erase.Delay / 10)
			}
		},
		func() { c.ok(c.sibling().user().Logout()) },
		func() { c.ok(c.slot.local.Close()) },
	} {
		c.ok(c.sign(private))
		c.ok(failure(c.run(mechanisms.Encrypt, ck.AESECB, open, digest)))
		c.login.Load().repeated = time.Now().Add(time.Hour) // brief, however slow the machine
		c.ok(c.Logout())
		c.want(ck.KeyHandleInvalid, c.sign(private))
		c.want(ck.UserNotLoggedIn, failure(c.run(mechanisms.Encrypt, ck.AESECB, open, digest)))
		if end(); lingers() {
			t.Fatal("the token key is still there")
		}
		_ = c.Login(ck.UserNormal, userPIN) // the last time, the token is closed
	}
}

// loggedLogins counts those in the trail, with its own.
func (c client) loggedLogins() (count int) {
	for _, event := range connect(c.t, c.folder).user().trail() {
		if event.Action == loginAction {
			count++
		}
	}
	return count
}
