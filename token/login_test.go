package token

import (
	"slices"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/mechanisms"
)

func TestKeysOutliveTheProcess(t *testing.T) {
	c := newToken(t)
	public, private := c.pair(onToken, ck.Label.Text("k"))
	c.ok(c.slot.local.Close())
	c.want(ck.DeviceRemoved, c.sign(private))

	c = connect(t, c.folder)
	c.same("what a public session finds", c.find(ck.Label.Text("k")), []ck.Handle{public})
	c.ok(c.user().signAndVerify(public, private))
}

func TestSlots(t *testing.T) {
	c := newToken(t)
	local := c.slot.local
	if slots, err := local.Slots(); !slices.Equal(slots, []uint64{0, 1}) {
		t.Fatal(slots, err)
	}
	c.want(ck.SlotIDInvalid, failure(local.Open(2)))
	_, private := c.pair(onToken)
	c.want(ck.PINIncorrect, local.Remove(0, userPIN))
	c.ok(connect(t, c.folder).slot.local.Remove(0, soPIN))
	c.want(ck.TokenNotRecognized, c.sign(private))
	if c.flags()&ck.FlagTokenInitialized != 0 {
		t.Fatal("a removed token is still initialised")
	}
}

func TestAddingATokenNeverErasesARivalsToken(t *testing.T) {
	folder := keystore.Folder(t.TempDir())
	first, second := connect(t, folder), connect(t, folder)
	first.flags()
	second.flags()
	first.ok(first.Init(soPIN, "first"))
	second.want(ck.FunctionFailed, second.Init(soPIN, "second"))
}

func TestLoginBelongsToOneView(t *testing.T) {
	c := newToken(t)
	_, private := c.pair(onToken)
	open := c.aes(onToken, ck.Private.Bool(false))
	c.ok(c.sign(private))
	c.ok(failure(c.run(mechanisms.Encrypt, ck.AESECB, open, digest)))

	other := c.sibling()
	c.want(ck.KeyHandleInvalid, other.sign(private))
	c.want(ck.UserNotLoggedIn, failure(other.run(mechanisms.Encrypt, ck.AESECB, open, digest)))
	c.want(ck.PINIncorrect, other.Login(ck.UserNormal, soPIN))
	c.want(ck.PINIncorrect, other.Login(ck.UserSO, userPIN))
	c.ok(other.Login(ck.UserSO, soPIN))
	c.want(ck.KeyHandleInvalid, other.sign(private))
	c.want(ck.ObjectHandleInvalid, other.Destroy(rw, private))
	c.want(ck.UserAnotherAlreadyLoggedIn, other.Login(ck.UserNormal, userPIN))
	c.ok(other.Logout())
	c.ok(c.sign(private))
}

func TestLogoutEndsWhatIsPrivate(t *testing.T) {
	c := newToken(t)
	before, _ := keystore.LockedMemory()
	_, stored := c.pair(onToken)
	public, private := c.pair()
	signing, hashing := c.NewOperation(), c.NewOperation()
	c.ok(signing.Begin(mechanisms.Sign, ck.Call{Mechanism: ck.SM2SM3}, stored))
	c.ok(hashing.Begin(mechanisms.Digest, ck.Call{Mechanism: ck.SM3}, 0))
	c.ok(c.signAndVerify(public, private))

	c.ok(c.Logout())
	c.want(ck.UserNotLoggedIn, c.Logout())
	c.want(ck.OperationNotInitialized, failure(signing.Update(nil, digest)))
	c.ok(failure(hashing.Update(nil, digest)))
	if after, _ := keystore.LockedMemory(); after > before {
		t.Fatalf("%d more bytes are locked after the logout", after-before)
	}
	c.same("the session objects", c.user().find(ck.Token.Bool(false)), []ck.Handle{public})
}

func TestPINRetries(t *testing.T) {
	c := newToken(t)
	_, private := c.pair(onToken)
	c.ok(c.Logout())
	const state = ck.FlagUserPINCountLow | ck.FlagUserPINFinalTry | ck.FlagUserPINLocked
	guess := func(times int, want ck.Flags) {
		t.Helper()
		for range times {
			c.want(ck.PINIncorrect, connect(t, c.folder).Login(ck.UserNormal, []byte("guess")))
		}
		if got := c.flags() & state; got != want {
			t.Fatalf("the flags are %#x, want %#x", got, want)
		}
	}
	guess(keystore.MaxFailures-1, ck.FlagUserPINCountLow|ck.FlagUserPINFinalTry)
	c.ok(c.user().Logout())
	guess(0, 0)
	guess(1, ck.FlagUserPINCountLow)
	guess(keystore.MaxFailures-1, ck.FlagUserPINCountLow|ck.FlagUserPINLocked)
	c.want(ck.PINLocked, c.Login(ck.UserNormal, userPIN))
	c.want(ck.PINLocked, c.SetPIN(userPIN, userPIN))

	c.want(ck.UserNotLoggedIn, c.InitPIN(userPIN))
	c.ok(c.Login(ck.UserSO, soPIN))
	c.want(ck.PINLenRange, c.InitPIN([]byte("123")))
	c.ok(c.InitPIN(userPIN))
	c.ok(c.Logout())
	guess(0, 0)
	c.ok(c.user().sign(private))
}

func TestChangedPINIsNotRemembered(t *testing.T) {
	c := newToken(t)
	newPIN := []byte("another")
	c.ok(connect(t, c.folder).SetPIN(userPIN, newPIN))
	c.want(ck.PINIncorrect, c.sibling().Login(ck.UserNormal, userPIN))
	c.ok(c.sibling().Login(ck.UserNormal, newPIN))
}

func TestInitAgainLogsEveryoneOut(t *testing.T) {
	c := newToken(t)
	_, private := c.pair(onToken)
	c.ok(c.sign(private))
	other := connect(t, c.folder)
	c.want(ck.PINIncorrect, other.Init(userPIN, "new"))
	c.ok(other.Init(soPIN, "new"))

	c.want(ck.KeyHandleInvalid, c.sign(private))
	if _, loggedIn := c.User(); loggedIn || len(c.find()) > 0 {
		t.Fatal("the login or an object outlived the token")
	}
	c.want(ck.UserPINNotInitialized, c.Login(ck.UserNormal, userPIN))
}

func TestAlwaysAuthenticate(t *testing.T) {
	c := newToken(t)
	_, private := c.pair()
	c.ok(c.SetAttributes(rw, private, ck.Template{ck.AlwaysAuthenticate.Bool(true)}))
	op, signature := c.NewOperation(), make([]byte, 64)
	c.want(ck.OperationNotInitialized, op.Authenticate(userPIN))
	for range 2 {
		c.ok(op.Begin(mechanisms.Sign, ck.Call{Mechanism: ck.SM2}, private))
		c.want(ck.PINIncorrect, op.Authenticate(soPIN))
		c.want(ck.UserNotLoggedIn, failure(op.Final(signature, digest)))
		c.ok(op.Authenticate(userPIN))
		c.ok(failure(op.Final(signature, digest)))
	}
}

func TestAlwaysAuthenticateHasNoWayRound(t *testing.T) {
	c := newToken(t)
	_, private := c.pair()
	c.ok(c.SetAttributes(rw, private, ck.Template{ck.AlwaysAuthenticate.Bool(true), unwraps}))
	c.want(ck.KeyFunctionNotPermitted, failure(c.Unwrap(rw, ck.Call{Mechanism: ck.SM2Encrypt}, private, digest, secretKey(ck.KeyAES))))
	c.want(ck.KeyFunctionNotPermitted, failure(c.Derive(rw, ck.Call{Mechanism: ck.SM2Exchange}, private, nil)))
}
