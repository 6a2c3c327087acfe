package conformance

import (
	"bytes"
	"crypto/sha256"
	"slices"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/client"
	"github.com/warphsm/warphsm/conformance/harness"
)

// A caller makes calls in one session. That of newCaller has an SM2 key pair and an SM4 key.
type caller struct {
	*client.Session
	*harness.Home
	public, private, secret ck.Handle
}

func callerAt(h *harness.Home) *caller { return &caller{Session: h.Client(), Home: h} }

// another returns a caller in a second session.
func (c *caller) another() *caller {
	session, err := c.Session.Library.OpenSession(c.Slot)
	c.Check(err)
	return &caller{Session: session, Home: c.Home}
}

func newCaller(t *testing.T) *caller {
	t.Helper()
	c := callerAt(harness.Cheap(t))
	c.public, c.private = c.pair(ck.SM2KeyPairGen)
	c.secret = c.made(c.GenerateKey(ck.SM4KeyGen))
	return c
}

// expect makes a call on the session and checks its code, which is 0 for CKR_OK.
func (c *caller) expect(want ck.Error, name string, arguments ...any) {
	c.T.Helper()
	c.expectOf(want, name, append([]any{c.Handle}, arguments...)...)
}

// expectOf is expect with the first argument given.
func (c *caller) expectOf(want ck.Error, name string, arguments ...any) {
	c.T.Helper()
	expectCode(c.T, name, c.Session.Library.Call(name, arguments...), want)
}

func (c *caller) mechanisms() []ck.Mechanism {
	list, count := make([]ck.Mechanism, 1000), 1000
	c.expectOf(0, "C_GetMechanismList", c.Slot, &list[0], &count)
	return list[:count]
}

// room returns the buffer and the length that an output needs.
func room(size int) (*[4096]byte, *int) { return new([4096]byte), &size }

var (
	signDigest  = ck.Call{Mechanism: ck.SM2}
	signMessage = ck.Call{Mechanism: ck.SM2SM3}
	hashSHA256  = ck.Call{Mechanism: ck.SHA256}
	cipherECB   = ck.Call{Mechanism: ck.SM4ECB}
	aDigest     = bytes.Repeat([]byte{7}, 32)
)

func TestAskingForALengthLeavesTheOperation(t *testing.T) {
	c := newCaller(t)
	out, length := room(0)
	c.expect(0, "C_SignInit", signDigest, c.private)
	c.expect(0, "C_Sign", aDigest, nil, length)
	*length--
	c.expect(ck.BufferTooSmall, "C_Sign", aDigest, out, length)
	if *length != 64 || *out != [4096]byte{} {
		t.Fatalf("the length is %d, or the short buffer was written", *length)
	}
	*length = -1 // A huge capacity does no harm.
	c.expect(0, "C_Sign", aDigest, out, length)
	c.expect(ck.OperationNotInitialized, "C_Sign", aDigest, out, length)
	c.Check(c.Verify(signDigest, c.public, aDigest, out[:*length]))
}

func TestAnyOtherErrorEndsTheOperation(t *testing.T) {
	c := newCaller(t)
	out, length := room(64)
	for _, bad := range []struct {
		want      ck.Error
		arguments []any
	}{
		{ck.DataLenRange, []any{aDigest[:31], out, length}},
		{ck.DataLenRange, []any{nil, 0, out, length}},
		{ck.DataLenRange, []any{1, 0, out, length}}, // an empty slice, as Rust passes it
		{ck.ArgumentsBad, []any{nil, 32, out, length}},
		{ck.ArgumentsBad, []any{&aDigest[0], -1, out, length}},
		{ck.ArgumentsBad, []any{aDigest, out, nil}},
	} {
		c.expect(0, "C_SignInit", signDigest, c.private)
		c.expect(bad.want, "C_Sign", bad.arguments...)
		c.expect(ck.OperationNotInitialized, "C_Sign", aDigest, out, length)
	}
	for want, signature := range map[ck.Error][]byte{ck.SignatureLenRange: out[:63], ck.SignatureInvalid: out[:64]} {
		c.expect(0, "C_VerifyInit", signDigest, c.public)
		c.expect(want, "C_Verify", aDigest, signature)
		c.expect(ck.OperationNotInitialized, "C_VerifyFinal", signature)
	}
}

func TestCallsOutOfOrder(t *testing.T) {
	c := newCaller(t)
	out, length := room(64)
	c.expect(ck.OperationNotInitialized, "C_SignUpdate", aDigest)
	c.expect(ck.OperationNotInitialized, "C_SignFinal", out, length)
	c.expect(ck.OperationNotInitialized, "C_FindObjects", make([]uint64, 1), length)
	c.expect(ck.OperationNotInitialized, "C_FindObjectsFinal")
	c.expect(ck.OperationNotInitialized, "C_Login", ck.UserContextSpecific, []byte(harness.PIN))

	c.expect(0, "C_SignInit", signMessage, c.private)
	c.expect(ck.OperationActive, "C_SignInit", signMessage, c.private)
	c.expect(0, "C_SignUpdate", aDigest)
	c.expect(ck.OperationActive, "C_Sign", aDigest, out, length)

	c.expect(0, "C_FindObjectsInit", nil, 0)
	c.expect(ck.OperationActive, "C_FindObjectsInit", nil, 0)
	c.expectOf(ck.CryptokiAlreadyInitialized, "C_Initialize", nil)
	c.expectOf(ck.SessionExists, "C_InitToken", c.Slot, []byte(harness.SOPIN), out)
}

func TestOperationsCanBeCancelled(t *testing.T) {
	c := newCaller(t)
	c.expect(ck.ArgumentsBad, "C_SignInit", nil, c.private)
	c.expect(0, "C_SignInit", signMessage, c.private)
	c.expect(0, "C_SignInit", nil, 0)
	c.expect(ck.OperationNotInitialized, "C_SignUpdate", aDigest)

	c.expect(0, "C_SignInit", signMessage, c.private)
	c.expect(0, "C_DigestInit", hashSHA256)
	c.expect(0, "C_FindObjectsInit", nil, 0)
	c.expect(0, "C_SessionCancel", ck.FlagSign|ck.FlagFindObjects|ck.FlagEncrypt)
	c.expect(ck.OperationNotInitialized, "C_SignUpdate", aDigest)
	c.expect(ck.OperationNotInitialized, "C_FindObjectsFinal")
	c.expect(0, "C_DigestUpdate", aDigest)
}

func TestStaleHandles(t *testing.T) {
	c := newCaller(t)
	c.expect(0, "C_DestroyObject", c.secret)
	c.expect(ck.ObjectHandleInvalid, "C_DestroyObject", c.secret)
	c.expect(ck.KeyHandleInvalid, "C_EncryptInit", cipherECB, c.secret)
	c.expect(ck.KeyHandleInvalid, "C_SignInit", signDigest, c.private+1<<32)

	other := c.another()
	c.expect(0, "C_CloseSession")
	c.expect(ck.SessionHandleInvalid, "C_CloseSession")
	c.expectOf(ck.KeyHandleInvalid, "C_SignInit", other.Handle, signDigest, c.private)

	c.expectOf(0, "C_Finalize", nil)
	c.expectOf(0, "C_Initialize", nil)
	c.another()
	c.expect(ck.SessionHandleInvalid, "C_Logout")
	c.expectOf(ck.SessionHandleInvalid, "C_Logout", other.Handle)
}

func TestSessionsAndLogins(t *testing.T) {
	c := newCaller(t)
	var info struct{ slot, state, flags, deviceError uint64 }
	state := func(want ck.State) {
		t.Helper()
		if c.expect(0, "C_GetSessionInfo", &info); ck.State(info.state) != want {
			t.Errorf("the state is %d, want %d", info.state, want)
		}
	}
	state(ck.StateRWUserFunctions)
	c.expectOf(0, "C_CloseAllSessions", c.Slot)
	c.expectOf(ck.SessionParallelNotSupported, "C_OpenSession", c.Slot, 0, nil, nil, &c.Handle)
	c.expectOf(0, "C_OpenSession", c.Slot, ck.FlagSerialSession, nil, nil, &c.Handle)
	state(ck.StateROPublicSession)
	c.expect(ck.SessionReadOnlyExists, "C_Login", ck.UserSO, []byte(harness.SOPIN))
	c.expect(ck.SessionReadOnly, "C_SetPIN", []byte(harness.PIN), []byte("654321"))
	c.expect(ck.UserTypeInvalid, "C_Login", 3, []byte(harness.PIN))
	c.expect(ck.ArgumentsBad, "C_Login", ck.UserNormal, nil, 0)
	c.expect(0, "C_LoginUser", ck.UserNormal, []byte(harness.PIN), []byte("anyone"))
	state(ck.StateROUserFunctions)
	c.expect(0, "C_CloseSession")
	c.expectOf(0, "C_OpenSession", c.Slot, ck.FlagSerialSession|ck.FlagRWSession, nil, nil, &c.Handle)
	c.expect(0, "C_Login", ck.UserSO, []byte(harness.SOPIN))
	state(ck.StateRWSOFunctions)
	c.expectOf(ck.SessionReadWriteSOExists, "C_OpenSession", c.Slot, ck.FlagSerialSession, nil, nil, new(uint64))
}

func TestLogoutLeavesTheSessionUsable(t *testing.T) {
	c := newCaller(t)
	_, key := c.pair(ck.SM2KeyPairGen, ck.Token.Bool(true))
	c.expect(0, "C_SignInit", signDigest, key)
	c.expect(0, "C_Logout")
	c.expect(0, "C_Login", ck.UserNormal, []byte(harness.PIN))
	c.got(c.Sign(signDigest, key, nil, aDigest))
}

func TestAKeyThatAlwaysAuthenticatesWaitsForThePIN(t *testing.T) {
	c := newCaller(t)
	_, key := c.pair(ck.SM2KeyPairGen, ck.AlwaysAuthenticate.Bool(true))
	out, length := room(64)
	c.expect(0, "C_SignInit", signDigest, key)
	c.expect(ck.UserNotLoggedIn, "C_Sign", aDigest, out, length)
	c.expect(0, "C_Login", ck.UserContextSpecific, []byte(harness.PIN))
	c.expect(0, "C_Sign", aDigest, out, length)

	// A client that has no PIN to give starts something else instead.
	c.expect(0, "C_SignInit", signDigest, key)
	c.expect(ck.UserNotLoggedIn, "C_Sign", aDigest, out, length)
	c.expect(0, "C_SignInit", signDigest, c.private)
	c.expect(0, "C_SessionCancel", ck.FlagSign)

	// One PIN serves one batch of a twin.
	both, bothLength := room(128)
	c.expect(0, "C_SignInit", ck.Call{Mechanism: ck.SM2.Twin()}, key)
	c.expect(ck.UserNotLoggedIn, "C_Sign", slices.Concat(aDigest, aDigest), both, bothLength)
	c.expect(0, "C_Login", ck.UserContextSpecific, []byte(harness.PIN))
	c.expect(0, "C_Sign", slices.Concat(aDigest, aDigest), both, bothLength)

	// A key that asks for no PIN takes one all the same.
	c.expect(0, "C_SignInit", ck.Call{Mechanism: ck.SM2.Twin()}, c.private)
	c.expect(0, "C_Login", ck.UserContextSpecific, []byte(harness.PIN))
	c.expect(0, "C_Sign", slices.Concat(aDigest, aDigest), both, bothLength)

	// Each message needs the PIN, before it or after its refusal.
	c.expect(0, "C_MessageSignInit", signMessage, key)
	c.expect(ck.UserNotLoggedIn, "C_SignMessage", []byte("alice"), aDigest, out, length)
	for range 2 {
		c.expect(0, "C_Login", ck.UserContextSpecific, []byte(harness.PIN))
		c.expect(0, "C_SignMessage", []byte("alice"), aDigest, out, length)
	}
	c.expect(ck.UserNotLoggedIn, "C_SignMessage", []byte("alice"), aDigest, out, length)
}

func TestMessageBasedSigning(t *testing.T) {
	c := newCaller(t)
	out, length := room(64)
	c.expect(ck.OperationNotInitialized, "C_SignMessage", nil, 0, aDigest, out, length)
	c.expect(0, "C_MessageSignInit", signMessage, c.private)
	c.expect(0, "C_MessageVerifyInit", signMessage, c.public)
	for _, id := range [][]byte{nil, []byte("alice"), nil} {
		signature := c.got(c.Output("C_SignMessage", nil, id, aDigest))
		c.Check(c.Verify(ck.Call{Mechanism: ck.SM2SM3, Param: id}, c.public, aDigest, signature))
		c.expect(ck.SignatureInvalid, "C_VerifyMessage", id, aDigest[1:], signature)
		c.expect(0, "C_VerifyMessage", id, aDigest, signature)
	}
	c.expect(ck.OperationNotInitialized, "C_SignMessageNext", nil, 0, aDigest, nil, nil)
	c.expect(0, "C_SignMessageBegin", nil, 0)
	c.expect(ck.OperationActive, "C_SignMessageBegin", nil, 0)
	c.expect(0, "C_SignMessageNext", nil, 0, aDigest[:5], nil, nil)
	signature := c.got(c.Output("C_SignMessageNext", nil, nil, 0, aDigest[5:]))
	c.expect(0, "C_VerifyMessageBegin", nil, 0)
	c.expect(0, "C_VerifyMessageNext", nil, 0, aDigest[:20], nil, 0)
	c.expect(0, "C_VerifyMessageNext", nil, 0, aDigest[20:], signature)
	c.expect(0, "C_MessageSignFinal")
	c.expect(ck.OperationNotInitialized, "C_MessageSignFinal")
}

func TestDualCallsHashThePlaintextOnce(t *testing.T) {
	c := newCaller(t)
	text, want := bytes.Clone(aDigest), sha256.Sum256(aDigest)
	for _, step := range [][2]string{{"C_EncryptInit", "C_DigestEncryptUpdate"}, {"C_DecryptInit", "C_DecryptDigestUpdate"}} {
		c.expect(0, step[0], cipherECB, c.secret)
		c.expect(0, "C_DigestInit", hashSHA256)
		length := 16
		c.expect(ck.BufferTooSmall, step[1], text, &text[0], &length)
		c.expect(0, step[1], text, &text[0], &length)
		c.gives(step[1], want[:])(c.Output("C_DigestFinal", nil))
	}
}
