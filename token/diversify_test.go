package token

import (
	"slices"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/mechanisms"
)

// unmark stores a key again as release 0.1.0 did.
func (c client) unmark(handle ck.Handle) {
	c.ok(failure(within(c.View, func(a access) (int, error) {
		return 0, a.change(handle, a.write, func(t *keystore.Txn, o *object) error {
			return a.withSecrets(o, func(attrs ck.Template) error {
				old := slices.DeleteFunc(slices.Clone(attrs), func(attr ck.Attr) bool { return attr.Type == derivesOnlyAttribute })
				return a.replace(t, o, old, a.event("set-attributes"))
			})
		})
	})))
}

func TestAnOldKeyWithADeriveTemplateEncryptsAndDoesNotDerive(t *testing.T) {
	c := newToken(t)
	guarded := ck.DeriveTemplate.Bytes(ck.Template{ck.Sensitive.Bool(true)}.Flatten())
	for _, cipher := range []struct {
		keyType ck.KeyType
		ecb     ck.Mechanism
		derive  ck.Call
	}{
		{ck.KeyAES, ck.AESECB, ck.Call{Mechanism: ck.AESECBEncryptData, Param: ck.Flatten(&ck.EncryptDataParams{Data: digest})}},
		{ck.KeySM4, ck.SM4ECB, ck.Call{Mechanism: ck.SM4ECBEncryptData, Param: digest}},
	} {
		template := secretKey(cipher.keyType, onToken, ck.Value.Bytes(digest[:16]), ck.Derive.Bool(true))
		want := c.got(c.run(mechanisms.Encrypt, cipher.ecb, c.made(c.Create(rw, template)), digest))
		key := c.made(c.Create(rw, append(template, guarded)))
		c.ok(c.SetAttributes(rw, key, ck.Template{ck.Label.Text("renamed")}))
		c.want(ck.KeyFunctionNotPermitted, failure(c.run(mechanisms.Encrypt, cipher.ecb, key, digest)))
		c.made(c.Derive(rw, cipher.derive, key, secretKey(ck.KeyGenericSecret)))

		c.unmark(key)
		c.ok(c.SetAttributes(rw, key, ck.Template{ck.Label.Text("old")}))
		for _, old := range []ck.Handle{key, c.made(c.Copy(rw, key, nil))} {
			c.same("what an old key encrypts to", c.got(c.run(mechanisms.Encrypt, cipher.ecb, old, digest)), want)
			c.ok(failure(c.run(mechanisms.Decrypt, cipher.ecb, old, want)))
			c.want(ck.KeyFunctionNotPermitted, failure(c.Derive(rw, cipher.derive, old, secretKey(ck.KeyGenericSecret))))
		}
	}
}
