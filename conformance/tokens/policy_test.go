package tokens

import (
	"encoding/binary"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/pkcs11"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/client"
	"github.com/warphsm/warphsm/conformance/harness"
)

var (
	value    = ck.Value.Text("sixteen byte key")
	exposed  = ck.Template{ck.Sensitive.Bool(false), ck.Extractable.Bool(true)}
	wrapCall = ck.Call{Mechanism: ck.SM4KeyWrapKWP}
)

func secretKey(keyType ck.KeyType, attrs ...ck.Attr) ck.Template {
	return append(ck.Template{ck.Ulong(ck.ClassAttr, ck.ClassSecretKey), ck.Ulong(ck.KeyTypeAttr, keyType)}, attrs...)
}

// A user is a session whose calls that make keys must work.
type user struct {
	*client.Session
	h *harness.Home
}

func newUser(t *testing.T) user {
	h := newHome(t)
	return user{h.Client(), h}
}

func (u user) made(key ck.Handle, err error) ck.Handle {
	u.h.T.Helper()
	u.h.Check(err)
	return key
}

func (u user) wrap(wrapper, key ck.Handle) ([]byte, error) {
	return u.Output("C_WrapKey", nil, wrapCall, wrapper, key)
}

func TestADefaultKeyStaysInside(t *testing.T) {
	u := newUser(t)
	key := u.made(u.Create(secretKey(ck.KeyGenericSecret, value)...))
	expect(t, ck.AttributeSensitive, failure(u.Attribute(key, ck.Value)))
	for _, change := range exposed {
		expect(t, ck.AttributeReadOnly, u.Call("C_SetAttributeValue", key, ck.Template{change}))
		expect(t, ck.AttributeReadOnly, u.Call("C_CopyObject", key, ck.Template{change}, new(ck.Handle)))
	}
	expect(t, ck.KeyUnextractable, failure(u.wrap(u.made(u.GenerateKey(ck.SM4KeyGen, ck.Wrap.Bool(true))), key)))
	if found, err := u.Find(value); len(found) > 0 || err != nil {
		t.Errorf("a search by value gives %v, %v", found, err)
	}
}

// Such mechanisms as CKM_EXTRACT_KEY_FROM_KEY give a key away piece by piece. Before one more is
// listed here, see that its result is a one-way function of the base key.
func TestEveryDerivationIsOneWay(t *testing.T) {
	oneWay := map[ck.Mechanism]bool{
		ck.ECDH1Derive: true, ck.ECDH1CofactorDerive: true, ck.HKDFDerive: true,
		ck.SM2Exchange: true, ck.SM9Extract: true, ck.SM9KEM: true, ck.SM9Exchange: true,
	}
	for _, id := range byEncryption {
		oneWay[id] = true
	}
	h := newHome(t)
	s := h.Login()
	all, err := s.GetMechanismList(s.Slot)
	h.Check(err)
	for _, m := range all {
		info, err := s.GetMechanismInfo(s.Slot, []*pkcs11.Mechanism{m})
		h.Check(err)
		if derives := info.Flags&pkcs11.CKF_DERIVE != 0; derives != oneWay[ck.Mechanism(m.Mechanism)] {
			t.Errorf("%v derives keys: %v", ck.Mechanism(m.Mechanism), derives)
		}
	}
	// These two results are as good as a private key.
	for label, call := range map[string]ck.Call{"sm2": {Mechanism: ck.SM2Exchange}, "sm9": {Mechanism: ck.SM9Extract, Param: []byte("bob")}} {
		base, err := s.Client.FindKey(ck.ClassPrivateKey, label)
		h.Check(err)
		expect(t, ck.TemplateInconsistent, failure(s.Client.Derive(call, base, exposed...)))
	}
}

var byEncryption = []ck.Mechanism{ck.AESECBEncryptData, ck.AESCBCEncryptData, ck.SM4ECBEncryptData, ck.SM4CBCEncryptData}

// What these derive is a block under the base key. That says nothing of the key, but is as good as encrypting with it.
func TestNoKeyThatGuardsOthersDerivesByEncryption(t *testing.T) {
	u := newUser(t)
	derives, wraps := ck.Derive.Bool(true), ck.Wrap.Bool(true)
	sensitive, block := u.made(u.Create(secretKey(ck.KeySM4, value, ck.Extractable.Bool(true))...)), make([]byte, 16)
	var pins runtime.Pinner
	defer pins.Unpin()
	pins.Pin(&block[0])
	data, _ := binary.Append(nil, binary.NativeEndian, []uint64{uint64(reflect.ValueOf(block).Pointer()), 16})
	for i, param := range [][]byte{data, slices.Concat(block, data), block, slices.Concat(block, block)} {
		call, keyType, wrap := ck.Call{Mechanism: byEncryption[i], Param: param}, ck.KeyAES, ck.Call{Mechanism: ck.AESKeyWrapKWP}
		if i >= 2 {
			keyType, wrap = ck.KeySM4, wrapCall
		}
		plain, wrapper := u.made(u.Create(secretKey(keyType, value)...)), u.made(u.Create(secretKey(keyType, value, wraps)...))
		for _, base := range []ck.Handle{plain, wrapper} {
			expect(t, ck.KeyFunctionNotPermitted, failure(u.Derive(call, base, exposed...)))
		}
		expect(t, ck.AttributeReadOnly, u.Call("C_SetAttributeValue", wrapper, ck.Template{derives}))
		expect(t, ck.AttributeReadOnly, u.Call("C_CopyObject", wrapper, ck.Template{derives}, new(ck.Handle)))
		both := u.made(u.Create(secretKey(keyType, value, wraps, derives)...))
		u.made(u.Derive(call, both, exposed...))
		expect(t, ck.KeyNotWrappable, failure(u.Output("C_WrapKey", nil, wrap, both, sensitive)))
	}
}

func TestWrapThenDecrypt(t *testing.T) {
	u := newUser(t)
	key, decrypts := u.made(u.Create(secretKey(ck.KeySM4, value, ck.Extractable.Bool(true))...)), ck.Decrypt.Bool(true)
	expect(t, ck.KeyNotWrappable, failure(u.wrap(u.made(u.GenerateKey(ck.SM4KeyGen, ck.Wrap.Bool(true), decrypts)), key)))

	wrapper := u.made(u.GenerateKey(ck.SM4KeyGen, ck.Wrap.Bool(true), ck.Unwrap.Bool(true)))
	wrapped, err := u.wrap(wrapper, key)
	u.h.Check(err)
	expect(t, ck.KeyFunctionNotPermitted, failure(u.Decrypt(wrapCall, wrapper, nil, wrapped)))
	expect(t, ck.AttributeReadOnly, u.Call("C_SetAttributeValue", wrapper, ck.Template{decrypts}))
	expect(t, ck.AttributeReadOnly, u.Call("C_CopyObject", wrapper, ck.Template{decrypts}, new(ck.Handle)))
	expect(t, ck.TemplateInconsistent, u.Call("C_UnwrapKey", wrapCall, wrapper, wrapped, secretKey(ck.KeySM4, exposed...), new(ck.Handle)))
	u.h.Check(u.Call("C_UnwrapKey", wrapCall, wrapper, wrapped, secretKey(ck.KeySM4), new(ck.Handle)))
}

func TestPINRetriesAcrossProcesses(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	tool := func(want string, arguments ...string) {
		t.Helper()
		output, _ := h.Try("pkcs11-tool", append([]string{"--module", h.Library}, arguments...)...)
		if !strings.Contains(output, want) {
			t.Fatalf("want %q in:\n%s", want, output)
		}
	}
	logIn := func(want, pin string) { tool(want, "--login", "--pin", pin, "--list-objects") }
	for try := 1; try <= 10; try++ {
		logIn("CKR_PIN_INCORRECT", "guess")
		if flag := map[int]string{1: "user PIN count low", 9: "final user PIN try", 10: "user PIN locked"}[try]; flag != "" {
			tool(flag, "--list-slots")
		}
	}
	logIn("CKR_PIN_LOCKED", harness.PIN)
	tool("successfully", "--login", "--login-type", "so", "--so-pin", harness.SOPIN, "--init-pin", "--new-pin", "654321")
	logIn("CKR_PIN_INCORRECT", harness.PIN)
	logIn("Private Key Object", "654321")
}
