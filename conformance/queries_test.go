package conformance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/conformance/harness"
)

func TestKeySizesAreInTheUnitsOfTheSpecification(t *testing.T) {
	o := newOwner(t)
	for id, want := range map[ck.Mechanism][2]uint64{
		ck.GenericSecretKeyGen: {8, 8 * 16384}, ck.SHA256HMAC: {1, 16384}, ck.AESKeyGen: {16, 32}, ck.AESKeyWrap: {16, 32},
		ck.RSAPKCS: {1024, 8192}, ck.ECDSA: {192, 521}, ck.ECEdwardsKeyPairGen: {255, 448}, ck.EdDSA: {255, 448},
	} {
		var info [3]uint64
		if o.Check(o.Session.Library.Call("C_GetMechanismInfo", o.Slot, id, &info)); [2]uint64(info[:2]) != want {
			t.Errorf("%v takes keys of %v, want %v", id, info[:2], want)
		}
	}
}

func TestTheSlotListChangesOnlyWhenItIsCounted(t *testing.T) {
	o := newOwner(t)
	list := func(room uint64) string {
		slots := make([]uint64, room)
		o.Check(o.Session.Library.Call("C_GetSlotList", 1, &slots[0], &room))
		return fmt.Sprint(slots[:room])
	}
	count := func() (n uint64) {
		o.Check(o.Session.Library.Call("C_GetSlotList", 1, nil, &n))
		return n
	}
	n := count()
	o.command("init", "second")
	if got := []string{list(n), list(8), list(count())}; !slices.Equal(got, []string{"[0 1]", "[0 1]", "[0 1 2]"}) {
		t.Errorf("around a new token, the lists are %v", got)
	}

	// Every listed slot can be asked about.
	o.command("token", "delete", "second", "-y")
	var info [64]uint64
	const flagsAt = (64 + 32) / 8
	if o.Check(o.Session.Library.Call("C_GetSlotInfo", 2, &info)); info[flagsAt]&uint64(ck.FlagTokenPresent) != 0 {
		t.Error("a slot that has gone has a token")
	}
	o.refused(ck.TokenNotPresent, o.Session.Library.Call("C_GetTokenInfo", 2, &info))
	if got := []string{list(8), list(count())}; !slices.Equal(got, []string{"[0 1 2]", "[0 1]"}) {
		t.Errorf("around a deleted token, the lists are %v", got)
	}
	o.refused(ck.SlotIDInvalid, o.Session.Library.Call("C_GetSlotInfo", 2, &info))
}

func TestTheLogHasFailuresAndNoProbes(t *testing.T) {
	o := newOwner(t)
	key := o.aes(stored)
	o.pair(ck.ECKeyPairGen, stored)
	o.Tool("--list-objects", "--list-mechanisms", "--list-slots")
	o.Home.Run("p11tool", "--provider", o.Home.Library, "--login", "--set-pin", harness.PIN, "--list-all")
	var room [8]uint64
	o.refused(ck.CryptokiAlreadyInitialized, o.Session.Library.Call("C_Initialize", nil))
	o.refused(ck.BufferTooSmall, o.Session.Library.Call("C_GetSlotList", 1, &room[1], &room[0]))
	o.refused(ck.MechanismInvalid, o.Session.Library.Call("C_GetMechanismInfo", o.Slot, 0x121, &room))
	o.refused(ck.TokenNotRecognized, errorOf(o.Session.Library.OpenSession(1)))
	o.refused(ck.OperationNotInitialized, o.Call("C_GetOperationState", nil, &room[0]))
	o.refused(ck.UserAlreadyLoggedIn, o.Call("C_Login", ck.UserNormal, []byte(harness.PIN)))
	o.refused(ck.OperationNotInitialized, o.Call("C_FindObjectsFinal"))
	o.refused(ck.AttributeSensitive, errorOf(o.Attribute(key, ck.Value)))
	o.refused(ck.AttributeTypeInvalid, errorOf(o.Attribute(key, ck.Modulus)))
	o.Check(o.Call("C_Logout"))
	o.refused(ck.UserNotLoggedIn, o.Call("C_Logout"))
	if log := string(o.Read("log")); strings.Contains(log, "level=ERROR") {
		t.Errorf("the log says:\n%s", log)
	}

	// From other functions, the same codes are failures.
	o.refused(ck.MechanismInvalid, o.Call("C_DigestInit", ck.Call{Mechanism: 0x121}))
	o.refused(ck.UserNotLoggedIn, errorOf(o.Create(genericSecret([]byte{1}, stored)...)))
	if log := string(o.Read("log")); strings.Count(log, "level=ERROR") != 2 {
		t.Errorf("the log says:\n%s", log)
	}
}
