package token

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

var keyValue = ck.Value.Bytes([]byte("0123456789abcdef"))

func certificate(attrs ...ck.Attr) ck.Template {
	return append(ck.Template{
		ck.Ulong(ck.ClassAttr, ck.ClassCertificate), ck.Ulong(ck.CertificateTypeAttr, ck.CertificateX509), ck.Value.Text("DER"),
	}, attrs...)
}

func TestTemplates(t *testing.T) {
	c := newToken(t)
	for name, row := range map[string]struct {
		template ck.Template
		want     ck.Error
	}{
		"data":               {data(), 0},
		"harmless repeat":    {data(ck.Label.Text("a"), ck.Label.Text("a")), 0},
		"certificate":        {certificate(ck.Subject.Text("me")), 0},
		"no class":           {ck.Template{keyValue}, ck.TemplateIncomplete},
		"no subject":         {certificate(), ck.TemplateIncomplete},
		"no value":           {secretKey(ck.KeyAES), ck.TemplateIncomplete},
		"unknown class":      {ck.Template{ck.Ulong(ck.ClassAttr, 77)}, ck.AttributeValueInvalid},
		"short class":        {ck.Template{ck.ClassAttr.Bytes([]byte{0})}, ck.AttributeValueInvalid},
		"long truth value":   {data(ck.Ulong(ck.Token, 1)), ck.AttributeValueInvalid},
		"short date":         {secretKey(ck.KeyAES, keyValue, ck.EndDate.Text("2030")), ck.AttributeValueInvalid},
		"too large":          {data(ck.Value.Bytes(make([]byte, maxObjectSize))), ck.AttributeValueInvalid},
		"conflicting repeat": {data(ck.Label.Text("a"), ck.Label.Text("b")), ck.TemplateInconsistent},
		"foreign attribute":  {data(ck.Sign.Bool(true)), ck.AttributeTypeInvalid},
		"hidden attribute":   {secretKey(ck.KeyAES, keyValue, familyAttribute.Text("x")), ck.AttributeTypeInvalid},
		"forged history":     {secretKey(ck.KeyAES, keyValue, ck.NeverExtractable.Bool(true)), ck.AttributeReadOnly},
		"trusted by a user":  {secretKey(ck.KeyAES, keyValue, ck.Trusted.Bool(true)), ck.AttributeReadOnly},
	} {
		if _, err := c.Create(rw, row.template); ck.Code(err) != row.want {
			t.Errorf("%s: got %v, want %v", name, err, row.want)
		}
	}
	if string(keyValue.Value) != "0123456789abcdef" {
		t.Fatal("the caller's template was changed")
	}
}

func TestDefaults(t *testing.T) {
	c := newToken(t)
	public, private := c.pair()
	imported := c.made(c.Create(rw, secretKey(ck.KeyAES, keyValue)))
	for handle, want := range map[ck.Handle]map[ck.Attribute]bool{
		public:   {ck.Private: false, ck.Verify: true, ck.Wrap: false, ck.Local: true},
		private:  {ck.Private: true, ck.Sensitive: true, ck.Extractable: false, ck.AlwaysSensitive: true, ck.NeverExtractable: true},
		imported: {ck.Private: true, ck.Sensitive: true, ck.Encrypt: true, ck.AlwaysSensitive: false, ck.Local: false},
	} {
		for attribute, value := range want {
			if c.is(handle, attribute) != value {
				t.Errorf("%v of object %d is not %v", attribute, handle, value)
			}
		}
	}
	if c.get(private, ck.Value).Refusal != ck.AttributeSensitive || c.get(private, ck.Prime1).Refusal != ck.AttributeTypeInvalid {
		t.Error("the refusals are wrong")
	}
	if label := c.get(private, ck.Label); label.Refusal != 0 || len(label.Value) != 0 {
		t.Errorf("the default label is %v", label)
	}
}

func TestChanges(t *testing.T) {
	c := newToken(t)
	for _, where := range []bool{false, true} {
		key := c.aes(append(ck.Template{ck.Token.Bool(where)}, exposed...)...)
		value := c.get(key, ck.Value).Value
		set := func(attrs ...ck.Attr) error { return c.SetAttributes(rw, key, attrs) }
		c.want(ck.AttributeReadOnly, set(ck.Label.Text("half"), ck.Token.Bool(!where)))
		c.want(ck.AttributeReadOnly, set(keyValue))
		c.ok(set(ck.Label.Text("new"), ck.Encrypt.Bool(false)))
		c.want(ck.KeyFunctionNotPermitted, failure(c.run(mechanisms.Encrypt, ck.AESECB, key, digest)))
		if len(c.find(ck.Label.Text("half"))) > 0 || !slices.Contains(c.find(ck.Label.Text("new"), ck.Value.Bytes(value)), key) {
			t.Fatal("the search does not follow the changes")
		}
		frozen := c.made(c.Copy(rw, key, ck.Template{ck.Token.Bool(!where), ck.Modifiable.Bool(false), ck.Copyable.Bool(false), ck.Destroyable.Bool(false)}))
		if !bytes.Equal(c.get(frozen, ck.Value).Value, value) || bytes.Equal(c.get(frozen, ck.UniqueID).Value, c.get(key, ck.UniqueID).Value) {
			t.Fatal("a copy needs the same value and its own unique ID")
		}
		c.want(ck.ActionProhibited, c.SetAttributes(rw, frozen, ck.Template{ck.Label.Text("x")}))
		c.want(ck.ActionProhibited, failure(c.Copy(rw, frozen, nil)))
		c.want(ck.ActionProhibited, c.Destroy(rw, frozen))
		c.ok(c.Destroy(rw, key))
		c.want(ck.ObjectHandleInvalid, c.Destroy(rw, key))
	}
}

func TestSessions(t *testing.T) {
	c := newToken(t)
	stored := c.made(c.Create(rw, data(onToken)))
	c.want(ck.SessionReadOnly, failure(c.Create(ro, data(onToken))))
	c.want(ck.SessionReadOnly, c.Destroy(ro, stored))
	c.want(ck.SessionReadOnly, c.SetAttributes(ro, stored, nil))
	c.made(c.Copy(ro, stored, ck.Template{ck.Token.Bool(false)}))
	kept := c.made(c.Create(rw, data()))
	c.ok(c.EndSession(ro.ID))
	c.same("the objects", c.find(), []ck.Handle{kept, stored})
	other := c.sibling()
	c.want(ck.UserNotLoggedIn, failure(other.Create(rw, secretKey(ck.KeyAES, keyValue))))
	c.want(ck.ObjectHandleInvalid, failure(other.user().Attributes(kept, nil)))
}

func TestAKeyThatIsNotPrivateStillNeedsALogin(t *testing.T) {
	c := newToken(t)
	public, private := c.pair(onToken, ck.Private.Bool(false))
	readable := c.made(c.Create(rw, append(secretKey(ck.KeyAES, keyValue, onToken, ck.Private.Bool(false)), exposed...)))
	copied := c.made(c.Copy(rw, private, ck.Template{ck.Token.Bool(false)}))
	c.ok(errors.Join(c.sign(copied), c.Logout()))
	c.want(ck.UserNotLoggedIn, c.sign(copied))
	c.want(ck.UserNotLoggedIn, c.sign(private))
	if c.get(readable, ck.Value).Refusal != ck.AttributeSensitive || !slices.Contains(c.user().find(keyValue), readable) {
		t.Error("the value must need a login and nothing more")
	}
	c.ok(errors.Join(c.signAndVerify(public, copied), c.Logout(), c.Login(ck.UserSO, soPIN), c.signAndVerify(public, private)))
}

func TestNoHalfPair(t *testing.T) {
	c := newToken(t)
	c.ok(c.Logout())
	for _, where := range []bool{false, true} {
		_, _, err := c.GenerateKeyPair(rw, ck.Call{Mechanism: ck.SM2KeyPairGen},
			ck.Template{ck.Token.Bool(where)}, ck.Template{onToken})
		if c.want(ck.UserNotLoggedIn, err); len(c.find()) > 0 {
			t.Fatal("the public half stayed")
		}
	}
}

func TestRepeatedRequestMakesOnePair(t *testing.T) {
	c := newToken(t)
	request, template := Session{ReadWrite: true, Request: [16]byte{1}}, ck.Template{onToken}
	for _, server := range []client{c, connect(t, c.folder).user()} {
		public, private, err := server.GenerateKeyPair(request, ck.Call{Mechanism: ck.SM2KeyPairGen}, template, template)
		c.ok(err)
		c.same("the objects", c.find(), []ck.Handle{public, private})
	}
}

func TestCacheFollowsOtherProcesses(t *testing.T) {
	c := newToken(t)
	other := connect(t, c.folder).user()
	for _, furtherChanges := range []int{0, 130} {
		_, private := c.pair(onToken)
		scratch := c.made(c.Create(rw, data(onToken)))
		c.ok(c.sign(private))
		c.ok(other.Destroy(rw, private))
		for range furtherChanges {
			c.ok(other.SetAttributes(rw, scratch, nil))
		}
		c.want(ck.KeyHandleInvalid, c.sign(private))
	}
}

func byNumber(a, b ck.Handle) int { return cmp.Compare(Number(a), Number(b)) }

// Two processes make, relabel and destroy objects at random, and must agree with a map.
func TestSearchAgreesWithAModel(t *testing.T) {
	first := newToken(t)
	clients, model := []client{first, connect(t, first.folder).user()}, map[ck.Handle]string{}
	steps := rapid.SliceOfN(rapid.IntRange(0, 1<<16), 200, 200).Example(1)
	for _, step := range steps {
		c, label, handles := clients[step%2], fmt.Sprint(step/2%5), slices.SortedFunc(maps.Keys(model), byNumber)
		switch action := step / 10 % 4; {
		case action < 2 || len(handles) == 0:
			model[c.made(c.Create(rw, data(onToken, ck.Label.Text(label), ck.Private.Bool(action == 0))))] = label
		case action == 2:
			c.ok(c.SetAttributes(rw, handles[step%len(handles)], ck.Template{ck.Label.Text(label)}))
			model[handles[step%len(handles)]] = label
		default:
			c.ok(c.Destroy(rw, handles[step%len(handles)]))
			delete(model, handles[step%len(handles)])
		}
		c = clients[1-step%2]
		want := slices.DeleteFunc(slices.SortedFunc(maps.Keys(model), byNumber), func(h ck.Handle) bool { return model[h] != label })
		c.same("the objects labelled "+label, c.find(ck.Label.Text(label)), want)
		for handle, label := range model {
			c.same(fmt.Sprint("the label of ", handle), string(c.get(handle, ck.Label).Value), label)
		}
	}
	first.ok(first.slot.local.Check(0))
}
