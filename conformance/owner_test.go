package conformance

import (
	"encoding/binary"
	"encoding/json"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/client"
	"github.com/warphsm/warphsm/conformance/harness"
)

// An owner has both PINs of a token, and its file.
type owner struct {
	*client.Session
	t    testing.TB
	home *harness.Home
}

var (
	stored, notPrivate = ck.Token.Bool(true), ck.Private.Bool(false)
	wrapsOnly          = ck.Template{ck.Wrap.Bool(true), ck.Unwrap.Bool(true)}
	inTheClear         = ck.Template{ck.Sensitive.Bool(false), ck.Extractable.Bool(true)}
	kwp                = ck.Call{Mechanism: ck.AESKeyWrapKWP}
	cbcPad             = ck.Call{Mechanism: ck.AESCBCPad, Param: make([]byte, 16)}
)

func newOwner(t *testing.T) owner {
	home := harness.Cheap(t)
	home.Env = append(home.Env, "WARPHSM_BACKEND=cpu", "WARPHSM_LOG="+home.Path("log"),
		"WARPHSM_PIN="+harness.PIN, "WARPHSM_SO_PIN="+harness.SOPIN, "WARPHSM_PASSWORD=a password")
	return owner{home.Client(), t, home}
}

func (o owner) made(handle ck.Handle, err error) ck.Handle {
	o.t.Helper()
	o.home.Check(err)
	return handle
}

func (o owner) refused(want ck.Error, err error) {
	o.t.Helper()
	if ck.Code(err) != want {
		o.t.Errorf("got %v, want %v", err, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func (o owner) become(user ck.User) {
	o.t.Helper()
	_ = o.Call("C_Logout")
	o.home.Check(o.Call("C_Login", user, []byte(map[ck.User]string{ck.UserSO: harness.SOPIN, ck.UserNormal: harness.PIN}[user])))
}

// command runs warphsm on the token's own machine, and remotely runs it as a client.
func (o owner) command(arguments ...string) string {
	o.t.Helper()
	return o.home.Run("env", append([]string{"WARPHSM_SERVER=", harness.Built(o.t, "warphsm")}, arguments...)...)
}

func (o owner) remotely(arguments ...string) (string, error) {
	return o.home.Try(harness.Built(o.t, "warphsm"), arguments...)
}

type entry struct {
	Action, Label, Detail string
	Signatures, Failures  int
	OtherUses             int `json:"other_uses"`
	Issued                struct {
		Count      int
		Identities []string
	}
}

// trail returns the entries with an action that are on disk.
func (o owner) trail(action string) (entries []entry) {
	for line := range strings.Lines(o.command("audit", "show", "--json")) {
		var e entry
		if o.home.Check(json.Unmarshal([]byte(line), &e)); e.Action == action {
			entries = append(entries, e)
		}
	}
	return entries
}

func (o owner) aes(attrs ...ck.Attr) ck.Handle {
	o.t.Helper()
	return o.made(o.GenerateKey(ck.AESKeyGen, append(ck.Template{ck.Ulong(ck.ValueLen, 16)}, attrs...)...))
}

func (o owner) pair(m ck.Mechanism, private ...ck.Attr) (publicKey, privateKey ck.Handle) {
	o.t.Helper()
	var public ck.Template
	if m == ck.ECKeyPairGen {
		public.Set(ck.ECParams.Text("\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07"))
	}
	publicKey, privateKey, err := o.GenerateKeyPair(m, public, private)
	o.home.Check(err)
	return publicKey, privateKey
}

func (o owner) get(object ck.Handle, attribute ck.Attribute) []byte {
	o.t.Helper()
	value, err := o.Attribute(object, attribute)
	o.home.Check(err)
	return value
}

func (o owner) is(object ck.Handle, attribute ck.Attribute) bool {
	o.t.Helper()
	return o.get(object, attribute)[0] != 0
}

func (o owner) wrap(call ck.Call, wrapping, key ck.Handle) ([]byte, error) {
	return o.Output("C_WrapKey", nil, call, wrapping, key)
}

func (o owner) unwrap(call ck.Call, unwrapping ck.Handle, wrapped []byte, class ck.Class, keyType ck.KeyType, attrs ...ck.Attr) (key ck.Handle, err error) {
	template := append(ck.Template{ck.Ulong(ck.ClassAttr, class), ck.Ulong(ck.KeyTypeAttr, keyType)}, attrs...)
	err = o.Call("C_UnwrapKey", call, unwrapping, wrapped, template, &key)
	return key, err
}

func (o owner) unwrapAES(call ck.Call, unwrapping ck.Handle, wrapped []byte, attrs ...ck.Attr) error {
	return errorOf(o.unwrap(call, unwrapping, wrapped, ck.ClassSecretKey, ck.KeyAES, attrs...))
}

func (o owner) trusted(attrs ...ck.Attr) ck.Handle {
	o.t.Helper()
	o.become(ck.UserSO)
	defer o.become(ck.UserNormal)
	return o.aes(append(attrs, stored, notPrivate, ck.Trusted.Bool(true))...)
}

func allowing(id ck.Mechanism) ck.Attr { return ck.Ulong(ck.AllowedMechanisms, id) }

// nested gives build an attribute that holds a template, as C has it.
func (o owner) nested(attribute ck.Attribute, inner ck.Template, build func(ck.Attr) ck.Handle) ck.Handle {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	var flat []byte
	for _, a := range inner {
		pinner.Pin(&a.Value[0])
		for _, word := range []uint64{uint64(a.Type), uint64(uintptr(unsafe.Pointer(&a.Value[0]))), uint64(len(a.Value))} {
			flat = binary.LittleEndian.AppendUint64(flat, word)
		}
	}
	return build(attribute.Bytes(flat))
}

// guarding returns a key that build makes with a template for all that is derived from it.
func (o owner) guarding(build func(ck.Attr) ck.Handle) ck.Handle {
	return o.nested(ck.DeriveTemplate, ck.Template{ck.Sensitive.Bool(true), ck.Extractable.Bool(false)}, build)
}
