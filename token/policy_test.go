package token

import (
	"bytes"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

var (
	wraps, unwraps = ck.Wrap.Bool(true), ck.Unwrap.Bool(true)
	extractable    = ck.Extractable.Bool(true)
)

func TestDefaultKeysNeverLeave(t *testing.T) {
	c := newToken(t)
	key := c.made(c.Create(rw, secretKey(ck.KeyAES, keyValue, onToken)))
	c.want(ck.KeyUnextractable, failure(c.Wrap(keyWrap, c.aes(wraps), key)))
	for _, change := range append(ck.Template{ck.Private.Bool(false), keyValue}, exposed...) {
		c.want(ck.AttributeReadOnly, c.SetAttributes(rw, key, ck.Template{change}))
		c.want(ck.AttributeReadOnly, failure(c.Copy(rw, key, ck.Template{change})))
	}
	if len(c.find(keyValue)) > 0 {
		t.Fatal("a search confirmed the value")
	}
	values, err := c.Attributes(key, nil)
	c.ok(err)
	for _, value := range values {
		if bytes.Contains(value.Value, keyValue.Value) {
			t.Fatalf("%v holds the key", value.Type)
		}
	}
}

func TestWrapThenDecrypt(t *testing.T) {
	c := newToken(t)
	key, decrypts := c.aes(extractable), ck.Decrypt.Bool(true)
	c.want(ck.KeyFunctionNotPermitted, failure(c.Wrap(keyWrap, c.aes(), key)))

	both := c.aes(wraps, decrypts)
	c.want(ck.KeyNotWrappable, failure(c.Wrap(keyWrap, both, key)))
	disguised := c.made(c.Copy(rw, both, ck.Template{ck.Decrypt.Bool(false), ck.Encrypt.Bool(false)}))
	c.want(ck.KeyNotWrappable, failure(c.Wrap(keyWrap, disguised, key)))
	c.ok(failure(c.Wrap(keyWrap, both, c.aes(exposed...))))

	wrapper := c.aes(wraps)
	wrapped := c.got(c.Wrap(keyWrap, wrapper, key))
	c.want(ck.KeyFunctionNotPermitted, failure(c.run(mechanisms.Decrypt, ck.AESECB, wrapper, wrapped[:16])))
	c.want(ck.AttributeReadOnly, c.SetAttributes(rw, wrapper, ck.Template{ck.Wrap.Bool(false), decrypts}))
	c.want(ck.AttributeReadOnly, failure(c.Copy(rw, wrapper, ck.Template{decrypts})))
	c.want(ck.ArgumentsBad, failure(c.run(mechanisms.Unwrap, ck.AESKeyWrap, c.aes(unwraps), wrapped)))
}

func TestWrapThenDecryptWithAPair(t *testing.T) {
	c := newToken(t)
	key, call := c.aes(extractable), ck.Call{Mechanism: ck.SM2Encrypt}
	for _, use := range []ck.Attribute{ck.Decrypt, ck.Derive} {
		public, _ := c.generate(ck.SM2KeyPairGen, ck.Template{wraps}, ck.Template{use.Bool(true)})
		c.want(ck.KeyNotWrappable, failure(c.Wrap(call, public, key)))
	}
	public, private := c.generate(ck.SM2KeyPairGen, ck.Template{wraps}, ck.Template{unwraps})
	wrapped := c.got(c.Wrap(call, public, key))
	c.want(ck.KeyFunctionNotPermitted, failure(c.run(mechanisms.Decrypt, ck.SM2Encrypt, private, wrapped)))
	c.want(ck.TemplateInconsistent, failure(c.Unwrap(rw, call, private, wrapped, secretKey(ck.KeyAES, exposed...))))
}

func TestUnwrapKeepsAKeySensitive(t *testing.T) {
	c := newToken(t)
	wrapper := c.aes(wraps, unwraps, onToken)
	earlierCopy := c.made(c.Copy(rw, wrapper, nil))
	readable := c.aes(exposed...)
	wrapped := c.got(c.Wrap(keyWrap, wrapper, readable))
	again := c.made(c.Unwrap(rw, keyWrap, wrapper, wrapped, secretKey(ck.KeyAES, exposed...)))
	c.same("the unwrapped key", c.get(again, ck.Value).Value, c.get(readable, ck.Value).Value)

	other := connect(t, c.folder).user()
	other.made(other.Unwrap(rw, keyWrap, earlierCopy, wrapped, secretKey(ck.KeyAES, exposed...)))
	wrapped = c.got(c.Wrap(keyWrap, wrapper, c.aes(extractable)))
	c.want(ck.TemplateInconsistent, failure(other.Unwrap(rw, keyWrap, earlierCopy, wrapped, secretKey(ck.KeyAES, exposed...))))
	if !other.is(c.made(other.Unwrap(rw, keyWrap, earlierCopy, wrapped, secretKey(ck.KeyAES))), ck.Sensitive) {
		t.Fatal("the unwrapped key is not sensitive")
	}
}

func TestWrapWithTrusted(t *testing.T) {
	c := newToken(t)
	key := c.aes(extractable, ck.WrapWithTrusted.Bool(true))
	wrapper := c.aes(wraps, unwraps, onToken, ck.Private.Bool(false))
	trust := ck.Template{ck.Trusted.Bool(true)}
	c.want(ck.KeyNotWrappable, failure(c.Wrap(keyWrap, wrapper, key)))
	c.want(ck.AttributeReadOnly, c.SetAttributes(rw, wrapper, trust))
	officer := c.sibling()
	c.ok(officer.Login(ck.UserSO, soPIN))
	c.ok(officer.SetAttributes(rw, wrapper, trust))
	wrapped := c.got(c.Wrap(keyWrap, wrapper, key))
	laundered := c.made(c.Unwrap(rw, keyWrap, wrapper, wrapped, secretKey(ck.KeyAES, extractable)))
	c.want(ck.KeyNotWrappable, failure(c.Wrap(keyWrap, c.aes(wraps), laundered)))
}

func TestNestedTemplatesAndAllowedMechanisms(t *testing.T) {
	c := newToken(t)
	label := ck.Template{ck.Label.Text("chosen")}
	wrapper := c.aes(wraps, unwraps, ck.WrapTemplate.Bytes(label.Flatten()), ck.UnwrapTemplate.Bytes(label.Flatten()))
	c.want(ck.KeyNotWrappable, failure(c.Wrap(keyWrap, wrapper, c.aes(extractable))))
	wrapped := c.got(c.Wrap(keyWrap, wrapper, c.aes(extractable, label[0])))
	c.want(ck.TemplateInconsistent, failure(c.Unwrap(rw, keyWrap, wrapper, wrapped, secretKey(ck.KeyAES, ck.Label.Text("other")))))
	c.same("the label", string(c.get(c.made(c.Unwrap(rw, keyWrap, wrapper, wrapped, secretKey(ck.KeyAES))), ck.Label).Value), "chosen")

	_, private := c.pair(ck.Ulong(ck.AllowedMechanisms, ck.SM2SM3))
	c.ok(failure(c.run(mechanisms.Sign, ck.SM2SM3, private, digest)))
	c.want(ck.MechanismInvalid, c.sign(private))
}

func TestDigestOfALongSensitiveKey(t *testing.T) {
	c := newToken(t)
	for size, want := range map[int]ck.Error{64: 0, 65: ck.KeyIndigestible} {
		op := c.NewOperation()
		c.ok(op.Begin(mechanisms.Digest, ck.Call{Mechanism: ck.SM3}, 0))
		c.want(want, op.DigestKey(c.made(c.Create(rw, secretKey(ck.KeyGenericSecret, ck.Value.Bytes(make([]byte, size)))))))
	}
}
