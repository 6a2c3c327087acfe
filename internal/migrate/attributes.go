package migrate

import (
	"errors"
	"fmt"
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms/catalog"
)

// carried lists the attributes that go with an object of each class, beside a key's material.
var (
	common = []ck.Attribute{ck.ClassAttr, ck.Token, ck.Private, ck.Label, ck.Modifiable, ck.Copyable, ck.Destroyable}
	anyKey = slices.Concat(common, []ck.Attribute{
		ck.KeyTypeAttr, ck.ID, ck.StartDate, ck.EndDate, ck.Derive, ck.AllowedMechanisms, ck.DeriveTemplate,
	})
	inward  = []ck.Attribute{ck.Sensitive, ck.Extractable, ck.WrapWithTrusted, ck.Decrypt, ck.Sign, ck.Unwrap, ck.UnwrapTemplate}
	outward = []ck.Attribute{ck.Encrypt, ck.Verify, ck.Wrap, ck.WrapTemplate}

	carried = map[ck.Class][]ck.Attribute{
		ck.ClassData: slices.Concat(common, []ck.Attribute{ck.Application, ck.ObjectID, ck.Value}),
		ck.ClassCertificate: slices.Concat(common, []ck.Attribute{
			ck.CertificateTypeAttr, ck.CertificateCategory, ck.Subject, ck.ID, ck.Issuer, ck.SerialNumber, ck.Value,
			ck.StartDate, ck.EndDate, ck.PublicKeyInfo, ck.URL, ck.HashOfSubjectPublicKey, ck.HashOfIssuerPublicKey,
			ck.JavaMIDPSecurityDomain, ck.NameHashAlgorithm,
		}),
		ck.ClassPublicKey:  slices.Concat(anyKey, outward, []ck.Attribute{ck.Subject, ck.VerifyRecover}),
		ck.ClassPrivateKey: slices.Concat(anyKey, inward, []ck.Attribute{ck.Subject, ck.SignRecover, ck.AlwaysAuthenticate}),
		ck.ClassSecretKey:  slices.Concat(anyKey, inward, outward),
	}
)

// computed are the attributes of a key's type that the token works out.
var computed = []ck.Attribute{ck.ValueLen, ck.ModulusBits, ck.CheckValue, ck.PublicKeyInfo}

func hasSecret(object ck.Template) bool {
	class, _ := object.Kind()
	return class.HasSecret()
}

func isKey(object ck.Template) bool {
	class, _ := object.Kind()
	return class == ck.ClassPublicKey || hasSecret(object)
}

// materialOf returns the attributes from which a key is made, and none for any other object.
func materialOf(object ck.Template) []ck.Attribute {
	if !isKey(object) {
		return nil
	}
	attributes, _ := catalog.All.KeyAttributes(object.Kind())
	return slices.DeleteFunc(attributes, func(a ck.Attribute) bool { return slices.Contains(computed, a) })
}

// carriedBy returns the attributes that go with an object, or that name one which cannot go.
func carriedBy(object ck.Template) []ck.Attribute {
	class, _ := object.Kind()
	if carried[class] == nil {
		return slices.Clone(common)
	}
	return slices.Concat(carried[class], materialOf(object))
}

// only returns some of an object's attributes. Empty material stands for none.
func only(object ck.Template, attributes []ck.Attribute) ck.Template {
	material := materialOf(object)
	return slices.DeleteFunc(slices.Clone(object), func(a ck.Attr) bool {
		return !slices.Contains(attributes, a.Type) || len(a.Value) == 0 && slices.Contains(material, a.Type)
	})
}

// bareKey returns a key's kind and material, and more.
func bareKey(key ck.Template, more ...ck.Attribute) ck.Template {
	return only(key, slices.Concat([]ck.Attribute{ck.ClassAttr, ck.KeyTypeAttr}, materialOf(key), more))
}

// checkKind says why there can be no such object.
func checkKind(object ck.Template) error {
	if class, keyType := object.Kind(); carried[class] == nil {
		return errors.New("WarpHSM does not hold objects of this class")
	} else if isKey(object) && materialOf(object) == nil {
		return fmt.Errorf("WarpHSM has no keys of the type %v", keyType)
	}
	return nil
}
