package token

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/mechanisms"
)

var (
	soPIN, userPIN = []byte("12345678"), []byte("123456")
	cheap          = Options{Cost: keystore.Cost{Passes: 1, MemoryKiB: 8}}
	rw, ro         = Session{ID: 1, ReadWrite: true}, Session{ID: 2}
	onToken        = ck.Token.Bool(true)
	exposed        = ck.Template{ck.Sensitive.Bool(false), ck.Extractable.Bool(true)}
	keyWrap        = ck.Call{Mechanism: ck.AESKeyWrap}
	digest         = bytes.Repeat([]byte{7}, 32)
)

// A client is a view that fails the test when a call that should work does not.
type client struct {
	*View
	t      testing.TB
	folder keystore.Folder
}

// newToken returns the user of a new token, logged in.
func newToken(t testing.TB) client {
	c := connect(t, keystore.Folder(t.TempDir()))
	c.ok(c.Init(soPIN, "test"))
	c.ok(c.Login(ck.UserSO, soPIN))
	c.ok(c.InitPIN(userPIN))
	c.ok(c.Logout())
	return c.user()
}

// connect opens slot 0 with a cache of its own, as another process would.
func connect(t testing.TB, folder keystore.Folder) client {
	local := NewLocal(folder, cheap)
	t.Cleanup(func() { local.Close() })
	view, err := local.OpenView(0, "")
	if err != nil {
		t.Fatal(err)
	}
	return client{view, t, folder}
}

// sibling opens another view that shares the cache, as another client of a server would.
func (c client) sibling() client { return client{c.slot.newView("sibling"), c.t, c.folder} }

func (c client) user() client {
	c.t.Helper()
	c.ok(c.Login(ck.UserNormal, userPIN))
	return c
}

func (c client) ok(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c client) made(handle ck.Handle, err error) ck.Handle {
	c.t.Helper()
	c.ok(err)
	return handle
}

func (c client) got(value []byte, err error) []byte {
	c.t.Helper()
	c.ok(err)
	return value
}

func (c client) want(code ck.Error, err error) {
	c.t.Helper()
	if ck.Code(err) != code {
		c.t.Fatalf("got %v, want %v", err, code)
	}
}

// same compares two values as they print.
func (c client) same(what string, got, want any) {
	c.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		c.t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// failure drops the result of a call that should fail.
func failure[T any](_ T, err error) error { return err }

func (c client) generate(m ck.Mechanism, forPublic, forPrivate ck.Template) (public, private ck.Handle) {
	c.t.Helper()
	public, private, err := c.GenerateKeyPair(rw, ck.Call{Mechanism: m}, forPublic, forPrivate)
	c.ok(err)
	return public, private
}

func (c client) pair(attrs ...ck.Attr) (public, private ck.Handle) {
	c.t.Helper()
	return c.generate(ck.SM2KeyPairGen, attrs, attrs)
}

func (c client) aes(attrs ...ck.Attr) ck.Handle {
	c.t.Helper()
	return c.made(c.GenerateKey(rw, ck.Call{Mechanism: ck.AESKeyGen}, append(ck.Template{ck.Ulong(ck.ValueLen, 16)}, attrs...)))
}

func secretKey(keyType ck.KeyType, attrs ...ck.Attr) ck.Template {
	return append(ck.Template{ck.Ulong(ck.ClassAttr, ck.ClassSecretKey), ck.Ulong(ck.KeyTypeAttr, keyType)}, attrs...)
}

func data(attrs ...ck.Attr) ck.Template {
	return append(ck.Template{ck.Ulong(ck.ClassAttr, ck.ClassData)}, attrs...)
}

func (c client) get(handle ck.Handle, attribute ck.Attribute) Value {
	c.t.Helper()
	values, err := c.Attributes(handle, []ck.Attribute{attribute})
	c.ok(err)
	return values[0]
}

func (c client) is(handle ck.Handle, attribute ck.Attribute) bool {
	c.t.Helper()
	return ck.Template{c.get(handle, attribute).Attr}.Bool(attribute)
}

func (c client) find(attrs ...ck.Attr) []ck.Handle {
	c.t.Helper()
	found, err := c.Find(attrs)
	c.ok(err)
	return found
}

func (c client) flags() ck.Flags {
	c.t.Helper()
	info, err := c.Info()
	c.ok(err)
	return info.Flags
}

func (c client) run(use mechanisms.Use, mechanism ck.Mechanism, key ck.Handle, in []byte) ([]byte, error) {
	op := c.NewOperation()
	defer op.Close()
	if err := op.Begin(use, ck.Call{Mechanism: mechanism}, key); err != nil {
		return nil, err
	}
	out := make([]byte, len(in)+512)
	n, err := op.Final(out, in)
	return out[:n], err
}

func (c client) sign(key ck.Handle) error {
	return failure(c.run(mechanisms.Sign, ck.SM2, key, digest))
}

// signAndVerify checks that two handles are the halves of one pair.
func (c client) signAndVerify(public, private ck.Handle) error {
	return c.signAndVerifyBy(ck.Call{Mechanism: ck.SM2}, public, private)
}

func (c client) signAndVerifyBy(verify ck.Call, public, private ck.Handle) error {
	signature, err := c.run(mechanisms.Sign, verify.Mechanism, private, digest)
	if err != nil {
		return err
	}
	op := c.NewOperation()
	defer op.Close()
	if err := op.Begin(mechanisms.Verify, verify, public); err != nil {
		return err
	}
	return op.Verify(digest, signature)
}
