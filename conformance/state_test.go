package conformance

import (
	"crypto/sha256"
	"crypto/sha3"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/emmansun/gmsm/sm3"

	"github.com/warphsm/warphsm/ck"
)

func TestADigestGoesOnFromItsSavedStateInAnotherSession(t *testing.T) {
	c, random := newCaller(t), rand.New(rand.NewPCG(3, 2))
	other, message := c.another(), slices.Repeat([]byte("seven b"), 60)
	for _, id := range []ck.Mechanism{ck.SHA1, ck.SHA224, ck.SHA256, ck.SHA384, ck.SHA512, ck.SHA3_224, ck.SHA3_256, ck.SHA3_512, ck.SM3} {
		call, cut := ck.Call{Mechanism: id}, random.IntN(len(message))
		want := c.got(c.Digest(call, nil, message))
		switch id {
		case ck.SHA3_256:
			want = new(sha3.Sum256(message))[:]
		case ck.SM3:
			want = new(sm3.Sum(message))[:]
		}
		c.expect(0, "C_DigestInit", call)
		c.expect(0, "C_DigestUpdate", message[:cut])
		other.expect(0, "C_DigestInit", hashSHA256) // which the state replaces
		other.expect(0, "C_SetOperationState", c.got(c.Output("C_GetOperationState", nil)), 0, 0)
		for _, each := range []*caller{c, other} {
			each.expect(0, "C_DigestUpdate", message[cut:])
			each.equal(id.String(), each.got(each.Output("C_DigestFinal", nil)), want)
		}
	}
}

func TestNoKeyIsInASavedState(t *testing.T) {
	c := newCaller(t)
	out, length := room(4096)
	c.expect(ck.OperationNotInitialized, "C_GetOperationState", out, length)
	c.expect(0, "C_DigestInit", hashSHA256)
	state := c.got(c.Output("C_GetOperationState", nil))
	c.expect(0, "C_DigestKey", c.secret)
	c.expect(ck.StateUnsaveable, "C_GetOperationState", out, length)
	c.got(c.Output("C_DigestFinal", nil))

	c.expect(0, "C_EncryptInit", cipherECB, c.secret)
	c.expect(ck.StateUnsaveable, "C_GetOperationState", out, length)
	c.expect(ck.KeyNotNeeded, "C_SetOperationState", state, c.secret, 0)
	c.expect(0, "C_SetOperationState", state, 0, 0)
	c.expect(ck.OperationNotInitialized, "C_EncryptFinal", out, length)
	c.expect(ck.KeyIndigestible, "C_DigestKey", c.secret)
}

func TestADamagedStateIsRefused(t *testing.T) {
	c := newCaller(t)
	c.expect(0, "C_DigestInit", ck.Call{Mechanism: ck.SHA3_256})
	state := c.got(c.Output("C_GetOperationState", nil))
	for i := range state {
		c.expect(ck.SavedStateInvalid, "C_SetOperationState", state[:i], 0, 0)
		damaged := spoilt(state, i)
		c.expect(ck.SavedStateInvalid, "C_SetOperationState", damaged, 0, 0)

		// The checksum is no secret, so what is behind it must be checked too.
		body := damaged[:len(damaged)-8]
		err := c.Call("C_SetOperationState", append(body, new(sha256.Sum256(body))[:8]...), 0, 0)
		if err == nil {
			c.got(c.Output("C_DigestFinal", nil))
		} else if ck.Code(err) != ck.SavedStateInvalid {
			t.Errorf("byte %d: %v", i, err)
		}
	}
}

func TestVerifyingWithTheSignatureFirst(t *testing.T) {
	c := newCaller(t)
	signature := c.got(c.Sign(signMessage, c.private, nil, aDigest))
	begin := func() {
		lent := slices.Clone(signature)
		c.expect(0, "C_VerifySignatureInit", signMessage, c.public, lent)
		clear(lent)
	}
	begin()
	c.expect(ck.OperationActive, "C_VerifyInit", signMessage, c.public)
	c.expect(ck.OperationNotInitialized, "C_Verify", aDigest, signature)
	c.expect(0, "C_VerifySignature", aDigest)
	c.expect(ck.OperationNotInitialized, "C_VerifySignature", aDigest)
	for want, rest := range map[ck.Error][]byte{0: aDigest[5:], ck.SignatureInvalid: aDigest[6:]} {
		begin()
		c.expect(0, "C_VerifySignatureUpdate", aDigest[:5])
		c.expect(0, "C_VerifySignatureUpdate", rest)
		c.expect(want, "C_VerifySignatureFinal")
	}
	begin()
	c.expect(0, "C_VerifySignatureInit", nil, 0, nil, 0)
	c.expect(0, "C_VerifyInit", signMessage, c.public)
	c.expect(ck.OperationNotInitialized, "C_VerifySignatureUpdate", aDigest)
	c.expect(0, "C_Verify", aDigest, signature)
	c.expect(0, "C_VerifySignatureInit", signMessage, c.public, nil, 0)
	c.expect(ck.SignatureLenRange, "C_VerifySignature", aDigest)
}

func TestNothingIsAsynchronousOrValidated(t *testing.T) {
	c := newCaller(t)
	flags := uint64(1)
	c.expectOf(ck.SessionAsyncNotSupported, "C_OpenSession", c.Slot, ck.FlagSerialSession|ck.FlagAsyncSession, nil, nil, new(uint64))
	c.expect(ck.OperationNotInitialized, "C_AsyncComplete", "C_Sign", new([5]uint64))
	c.expect(ck.OperationNotInitialized, "C_AsyncGetID", "C_Sign", new(uint64))
	c.expect(ck.SavedStateInvalid, "C_AsyncJoin", "C_Sign", 1, nil, 0)
	c.expect(ck.ArgumentsBad, "C_GetSessionValidationFlags", 2, &flags)
	if c.expect(0, "C_GetSessionValidationFlags", ck.LastValidationOK, &flags); flags != 0 {
		t.Errorf("the flags are %#x", flags)
	}
}

func TestADigestOutlivesAWrongHandleUnlessAnotherBegins(t *testing.T) {
	c := newCaller(t)
	for range 2 {
		c.expect(0, "C_DigestInit", hashSHA256)
		c.expect(ck.KeyHandleInvalid, "C_DigestKey", 0)
	}
	c.expect(0, "C_DigestKey", c.importSecret(ck.KeyGenericSecret, aDigest))
	c.equal("the digest", c.got(c.Output("C_DigestFinal", nil)), new(sha256.Sum256(aDigest))[:])
}

func TestAStepThatIsRepeatedWithoutThePINEndsItsOperation(t *testing.T) {
	c := newCaller(t)
	c.expect(0, "C_SetAttributeValue", c.private, ck.Template{ck.AlwaysAuthenticate.Bool(true)})
	out, length := room(64)
	c.expect(0, "C_SignInit", signDigest, c.private)
	c.expect(ck.UserNotLoggedIn, "C_Sign", aDigest, out, length)
	c.expect(ck.OperationNotInitialized, "C_Sign", aDigest, out, length)
}
