package conformance

import (
	"bytes"
	"encoding/hex"
	"slices"
	"testing"

	"github.com/warphsm/warphsm/ck"
)

func genericSecret(value []byte, attrs ...ck.Attr) ck.Template {
	return slices.Concat(secretKey(ck.KeyGenericSecret, ck.Value.Bytes(value)), attrs)
}

func TestKeyWrapPadsASecretAndDropsOnlyThePadding(t *testing.T) {
	o, call := newOwner(t), ck.Call{Mechanism: ck.AESKeyWrap}
	kekValue, value := bytes.Repeat([]byte{7}, 16), []byte("a secret of 24 bytes....")
	kek := o.importSecret(ck.KeyAES, kekValue, wrapsOnly...)
	wrap := func(value []byte) ([]byte, error) {
		return o.wrap(call, kek, o.importSecret(ck.KeyGenericSecret, value, readableKey...))
	}
	unwrap := func(wrapped []byte, attrs ...ck.Attr) (ck.Handle, error) {
		return o.unwrap(call, kek, wrapped, ck.ClassSecretKey, ck.KeyGenericSecret, append(attrs, readableKey...)...)
	}
	for _, size := range []int{9, 16, 17, 20, 23} {
		padded := slices.Concat(value[:size], make([]byte, -size&7))
		wrapped := o.got(wrap(value[:size]))
		want := o.Home.Run("openssl", "enc", "-id-aes128-wrap", "-K", hex.EncodeToString(kekValue), "-iv", "A6A6A6A6A6A6A6A6", "-in", o.Write("padded", padded))
		o.equal("the wrapped key", wrapped, []byte(want))
		o.equal("the key", o.get(o.made(unwrap(wrapped, ck.Ulong(ck.ValueLen, size))), ck.Value), value[:size])
		o.equal("the key without a length", o.get(o.made(unwrap(wrapped)), ck.Value), padded)
		for _, wrong := range []uint64{0, 1, uint64(size - 1), uint64(len(padded) + 1), ck.Unavailable} {
			o.refused(ck.TemplateInconsistent, errorOf(unwrap(wrapped, ck.Ulong(ck.ValueLen, wrong))))
		}
	}
	zeros := o.got(wrap(slices.Concat(value[:16], make([]byte, 8))))
	o.refused(ck.TemplateInconsistent, errorOf(unwrap(zeros, ck.Ulong(ck.ValueLen, 16))))
	o.refused(ck.KeySizeRange, errorOf(wrap(value[:8])))

	// The other mechanisms carry the length, so nothing in them is padding.
	exact := o.got(o.wrap(kwp, kek, o.importSecret(ck.KeyGenericSecret, append(value[:23:23], 0), readableKey...)))
	o.refused(ck.TemplateInconsistent, errorOf(o.unwrap(kwp, kek, exact, ck.ClassSecretKey, ck.KeyGenericSecret, ck.Ulong(ck.ValueLen, 23))))
}

// checkValueOf is the start of OpenSSL's SHA-1.
func (o *caller) checkValueOf(value []byte) ck.Attr {
	return ck.CheckValue.Text(o.Home.Run("openssl", "dgst", "-sha1", "-binary", o.Write("value", value))[:3])
}

// hasCheckValue tries both ways to learn one: reading and searching.
func (o *caller) hasCheckValue(object ck.Handle, right ck.Attr, want bool) {
	o.T.Helper()
	found, err := o.Find(right)
	o.Check(err)
	if got := o.get(object, ck.CheckValue); slices.Contains(found, object) != want || want && !bytes.Equal(got, right.Value) || !want && len(got) > 0 {
		o.T.Errorf("the check value %x reads as %x, and finds %v for %v", right.Value, got, found, object)
	}
}

func TestGenericSecretsAndCertificatesHaveCheckValues(t *testing.T) {
	o, value := newOwner(t), []byte("sixteen bytes...")
	right, hmacKey := o.checkValueOf(value), genericSecret(value)
	hmacKey.Set(ck.Ulong(ck.KeyTypeAttr, ck.KeySHA256HMAC))
	for _, template := range []ck.Template{
		genericSecret(value), genericSecret(value, stored), hmacKey,
		{ck.Ulong(ck.ClassAttr, ck.ClassCertificate), ck.Ulong(ck.CertificateTypeAttr, ck.CertificateX509), ck.Subject.Text("s"), ck.Value.Bytes(value)},
	} {
		o.hasCheckValue(o.made(o.Create(template...)), right, true)
		o.hasCheckValue(o.made(o.Create(append(template, right)...)), right, true)
		o.hasCheckValue(o.made(o.Create(append(template, ck.CheckValue.Bytes(nil))...)), right, false)
		o.refused(ck.AttributeValueInvalid, errorOf(o.Create(append(template, ck.CheckValue.Text("abc"))...)))
	}
	generated := o.made(o.GenerateKey(ck.GenericSecretKeyGen, append(readableKey, ck.Ulong(ck.ValueLen, 32), stored, notPrivate)...))
	right = o.checkValueOf(o.get(generated, ck.Value))
	o.Check(o.Call("C_Logout"))
	o.hasCheckValue(generated, right, true)
}

func TestACheckValueTestsNoGuessAtAShortSecret(t *testing.T) {
	o, value := newOwner(t), []byte("4711")
	right, wrong := o.checkValueOf(value), ck.CheckValue.Text("abc")
	key := o.importSecret(ck.KeyGenericSecret, value, readableKey...)
	o.hasCheckValue(key, right, true)
	o.Check(o.Call("C_SetAttributeValue", key, ck.Template{ck.Sensitive.Bool(true)}))
	o.hasCheckValue(key, right, false)

	// Whoever imports a secret knows it.
	o.hasCheckValue(o.importSecret(ck.KeyGenericSecret, value, right), right, false)
	o.refused(ck.AttributeValueInvalid, errorOf(o.Create(genericSecret(value, wrong)...)))

	kek := o.aes(wrapsOnly...)
	wrapped := o.got(o.wrap(kwp, kek, key))
	o.hasCheckValue(o.made(o.unwrap(kwp, kek, wrapped, ck.ClassSecretKey, ck.KeyGenericSecret)), right, false)
	for _, guess := range []ck.Attr{right, wrong} {
		o.refused(ck.TemplateInconsistent, errorOf(o.unwrap(kwp, kek, wrapped, ck.ClassSecretKey, ck.KeyGenericSecret, guess)))
	}
}
