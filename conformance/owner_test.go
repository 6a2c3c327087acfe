package conformance

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/conformance/harness"
)

var (
	stored, notPrivate = ck.Token.Bool(true), ck.Private.Bool(false)
	wrapsOnly          = ck.Template{ck.Wrap.Bool(true), ck.Unwrap.Bool(true)}
	kwp                = ck.Call{Mechanism: ck.AESKeyWrapKWP}
	cbcPad             = ck.Call{Mechanism: ck.AESCBCPad, Param: make([]byte, 16)}
)

// newOwner returns a caller without keys, whose commands have both PINs of the token.
func newOwner(t *testing.T) *caller {
	h := harness.Cheap(t)
	h.Env = append(h.Env, "WARPHSM_BACKEND=cpu", "WARPHSM_LOG="+h.Path("log"),
		"WARPHSM_PIN="+harness.PIN, "WARPHSM_SO_PIN="+harness.SOPIN, "WARPHSM_PASSWORD=a password")
	return callerAt(h)
}

func (o *caller) refused(want ck.Error, err error) {
	o.T.Helper()
	expectCode(o.T, "the call", err, want)
}

func errorOf[T any](_ T, err error) error { return err }

func (o *caller) become(user ck.User) {
	o.T.Helper()
	_ = o.Call("C_Logout")
	o.Check(o.Call("C_Login", user, []byte(map[ck.User]string{ck.UserSO: harness.SOPIN, ck.UserNormal: harness.PIN}[user])))
}

// command runs warphsm on the token's own machine, where Warphsm may run it as a client.
func (o *caller) command(arguments ...string) string {
	o.T.Helper()
	return o.Home.Run("env", append([]string{"WARPHSM_SERVER=", harness.Built(o.T, "warphsm")}, arguments...)...)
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
func (o *caller) trail(action string) (entries []entry) {
	for line := range strings.Lines(o.command("audit", "show", "--json")) {
		var e entry
		if o.Check(json.Unmarshal([]byte(line), &e)); e.Action == action {
			entries = append(entries, e)
		}
	}
	return entries
}

func (o *caller) aes(attrs ...ck.Attr) ck.Handle {
	o.T.Helper()
	return o.made(o.GenerateKey(ck.AESKeyGen, append(ck.Template{ck.Ulong(ck.ValueLen, 16)}, attrs...)...))
}

func (o *caller) generate(m ck.Mechanism, public ck.Template, private ...ck.Attr) (publicKey, privateKey ck.Handle) {
	o.T.Helper()
	publicKey, privateKey, err := o.GenerateKeyPair(m, public, private)
	o.Check(err)
	return publicKey, privateKey
}

// pair is generate where the public half needs no attributes, or only P-256 as its curve.
func (o *caller) pair(m ck.Mechanism, private ...ck.Attr) (publicKey, privateKey ck.Handle) {
	o.T.Helper()
	if m == ck.ECKeyPairGen {
		return o.generate(m, ck.Template{p256Params}, private...)
	}
	return o.generate(m, nil, private...)
}

func (o *caller) is(object ck.Handle, attribute ck.Attribute) bool {
	o.T.Helper()
	return o.get(object, attribute)[0] != 0
}

func (o *caller) wrap(call ck.Call, wrapping, key ck.Handle) ([]byte, error) {
	return o.Output("C_WrapKey", nil, call, wrapping, key)
}

func (o *caller) unwrap(call ck.Call, unwrapping ck.Handle, wrapped []byte, class ck.Class, keyType ck.KeyType, attrs ...ck.Attr) (key ck.Handle, err error) {
	template := append(ck.Template{ck.Ulong(ck.ClassAttr, class), ck.Ulong(ck.KeyTypeAttr, keyType)}, attrs...)
	err = o.Call("C_UnwrapKey", call, unwrapping, wrapped, template, &key)
	return key, err
}

func (o *caller) unwrapAES(call ck.Call, unwrapping ck.Handle, wrapped []byte, attrs ...ck.Attr) error {
	return errorOf(o.unwrap(call, unwrapping, wrapped, ck.ClassSecretKey, ck.KeyAES, attrs...))
}

func (o *caller) trusted(attrs ...ck.Attr) ck.Handle {
	o.T.Helper()
	o.become(ck.UserSO)
	defer o.become(ck.UserNormal)
	return o.aes(append(attrs, stored, notPrivate, ck.Trusted.Bool(true))...)
}

func allowing(id ck.Mechanism) ck.Attr { return ck.Ulong(ck.AllowedMechanisms, id) }

// nested returns an attribute that holds a template, as C has it.
func (o *caller) nested(attribute ck.Attribute, inner ...ck.Attr) ck.Attr {
	var flat []byte
	for _, a := range inner {
		flat = append(flat, cStruct(uint64(a.Type), a.Value, len(a.Value))...)
	}
	return attribute.Bytes(flat)
}

// guarding returns the attribute by which a key protects all that is derived from it.
func (o *caller) guarding() ck.Attr {
	return o.nested(ck.DeriveTemplate, ck.Sensitive.Bool(true), ck.Extractable.Bool(false))
}

func (o *caller) get(object ck.Handle, attribute ck.Attribute) []byte {
	o.T.Helper()
	return o.got(o.Attribute(object, attribute))
}
