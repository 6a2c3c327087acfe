package conformance

import (
	"slices"
	"testing"

	"github.com/emmansun/gmsm/sm9"

	"github.com/warphsm/warphsm/ck"
)

func TestAskingForACapsulesLengthMakesNoKey(t *testing.T) {
	c := newCaller(t)
	public, private := c.latticePair(mlkemSets[1])
	template := append(ck.Template{ck.Label.Text("shared"), ck.Token.Bool(true)}, readableKey...)
	var key ck.Handle
	out, length := room(0)
	c.expect(0, "C_EncapsulateKey", mlkem, public, template, nil, length, nil)
	*length--
	c.expect(ck.BufferTooSmall, "C_EncapsulateKey", mlkem, public, template, out, length, &key)
	c.expect(ck.ArgumentsBad, "C_EncapsulateKey", mlkem, public, template, out, length, nil)
	if found, err := c.Find(template[0]); *length != 1088 || len(found) > 0 || err != nil {
		t.Fatalf("the length is %d, and the keys are %v: %v", *length, found, err)
	}
	c.expect(0, "C_EncapsulateKey", mlkem, public, template, out, length, &key)
	secret := c.got(c.Attribute(key, ck.Value))
	aes := c.made(c.Decapsulate(mlkem, private, out[:*length], append(template, ck.Ulong(ck.KeyTypeAttr, ck.KeyAES), ck.Ulong(ck.ValueLen, 16))...))
	c.equal("the AES key", c.got(c.Attribute(aes, ck.Value)), secret[:16])

	key = c.made(c.Decapsulate(mlkem, private, out[:*length]))
	for attribute, want := range map[ck.Attribute]bool{
		ck.Sensitive: true, ck.Extractable: true, ck.Local: false, ck.AlwaysSensitive: false, ck.NeverExtractable: false,
	} {
		c.equal(attribute.String(), c.got(c.Attribute(key, attribute)), attribute.Bool(want).Value)
	}
	c.expect(ck.WrappedKeyLenRange, "C_DecapsulateKey", mlkem, private, ck.Template{}, out[:*length-1], &key)
	c.expect(ck.TemplateInconsistent, "C_DecapsulateKey", mlkem, private, ck.Template{ck.Ulong(ck.ValueLen, 33)}, out[:*length], &key)
	c.expect(ck.TemplateInconsistent, "C_DecapsulateKey", mlkem, private, ck.Template{ck.Value.Bytes(secret)}, out[:*length], &key)
}

func TestAKEMObeysItsKeysRules(t *testing.T) {
	c := newCaller(t)
	var key ck.Handle
	ciphertext, none := make([]byte, 768), ck.Template{}
	decapsulate := func(want ck.Error, template ck.Template, attributes ...ck.Attr) {
		t.Helper()
		_, private := c.latticePair(mlkemSets[0], attributes...)
		c.expect(want, "C_DecapsulateKey", mlkem, private, template, ciphertext, &key)
	}
	decapsulate(ck.KeyFunctionNotPermitted, none, ck.Decapsulate.Bool(false))
	decapsulate(ck.KeyFunctionNotPermitted, none, ck.AlwaysAuthenticate.Bool(true))
	decapsulate(ck.MechanismInvalid, none, ck.Ulong(ck.AllowedMechanisms, ck.MLDSA))
	sensitive := cStruct(uint64(ck.Sensitive), []byte{1}, 1)
	for _, guard := range []ck.Attribute{ck.DecapsulateTemplate, ck.DeriveTemplate} {
		decapsulate(0, none, guard.Bytes(sensitive))
		decapsulate(ck.TemplateInconsistent, readableKey, guard.Bytes(sensitive))
		decapsulate(ck.TemplateInconsistent, ck.Template{ck.Ulong(ck.ValueLen, 1)}, guard.Bytes(sensitive))
	}

	out, length := room(768)
	public, private := c.generate(ck.MLKEMKeyPairGen, mlkemSets[0].template(ck.ClassPublicKey, ck.EncapsulateTemplate.Bytes(sensitive)))
	c.expect(ck.KeyHandleInvalid, "C_EncapsulateKey", mlkem, public, readableKey, out, length, &key)
	c.expect(ck.MechanismInvalid, "C_EncapsulateKey", ck.Call{Mechanism: ck.SM2}, public, none, out, length, &key)
	c.expect(ck.MechanismInvalid, "C_DeriveKey", mlkem, public, none, &key)
	c.expect(0, "C_SetAttributeValue", c.public, ck.Template{ck.Encapsulate.Bool(true)})
	c.expect(ck.KeyTypeInconsistent, "C_EncapsulateKey", mlkem, c.public, none, out, length, &key)
	c.expect(0, "C_SetAttributeValue", public, ck.Template{ck.Encapsulate.Bool(false)})
	for _, unfit := range []ck.Handle{public, private} {
		c.expect(ck.KeyFunctionNotPermitted, "C_EncapsulateKey", mlkem, unfit, none, out, length, &key)
	}
	c.equal("CKA_DECAPSULATE", c.got(c.Attribute(private, ck.Decapsulate)), []byte{1})
	c.equal("that of an SM2 key", c.got(c.Attribute(c.private, ck.Decapsulate)), []byte{0})
}

func TestSM9EncapsulatesThroughTheStandardCalls(t *testing.T) {
	c := newCaller(t)
	centre := newKeyCentre(c)
	user, kem := centre.recipients.User(alice), ck.Call{Mechanism: ck.SM9KEM}

	key, ciphertext, err := c.Encapsulate(ck.Call{Mechanism: ck.SM9KEM, Param: alice}, centre.recipients.Public, sharedKey...)
	c.Check(err)
	want := c.got(sm9.UnwrapKey(centre.theirRecipient(alice, 3), alice, slices.Concat([]byte{4}, ciphertext), 24))
	c.equal("the encapsulated key", c.got(c.Attribute(key, ck.Value)), want)
	c.equal("the decapsulated key", c.got(c.Attribute(c.made(c.Decapsulate(kem, user, ciphertext, sharedKey...)), ck.Value)), want)

	c.expect(ck.WrappedKeyInvalid, "C_DecapsulateKey", kem, user, sharedKey, append(ciphertext[1:], 1), &key)
	c.expect(ck.KeyFunctionNotPermitted, "C_DecapsulateKey", kem, centre.recipients.Private, sharedKey, ciphertext, &key)
	c.expect(0, "C_SetAttributeValue", user, ck.Template{ck.Derive.Bool(false)})
	c.expect(ck.KeyFunctionNotPermitted, "C_DecapsulateKey", kem, user, sharedKey, ciphertext, &key)
}
