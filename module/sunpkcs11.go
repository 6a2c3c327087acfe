package module

import (
	"bytes"
	"slices"

	"github.com/warphsm/warphsm/ck"
)

// sm2KeyAlgorithm is the DER of id-ecPublicKey and the SM2 curve, as a certificate's key begins.
var sm2KeyAlgorithm = []byte("\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x81\x1c\xcf\x55\x01\x82\x2d")

// sunPKCS11Search is how Java's PKCS11 KeyStore finds an issuer. With the first two it lists the token.
var sunPKCS11Search = []ck.Attribute{ck.Token, ck.ClassAttr, ck.Subject}

// spareSunPKCS11 drops the certificates of SM2 keys from those two searches. SunPKCS11 parses every
// certificate that it finds, and one that it cannot parse takes all the other keys from it.
func (s *Session) spareSunPKCS11(template ck.Template, found []ck.Handle) []ck.Handle {
	class, _ := template.Ulong(ck.ClassAttr)
	if ck.Class(class) != ck.ClassCertificate || !template.Bool(ck.Token) ||
		!slices.EqualFunc(template, sunPKCS11Search[:min(len(template), len(sunPKCS11Search))],
			func(attr ck.Attr, want ck.Attribute) bool { return attr.Type == want }) {
		return found
	}
	return slices.DeleteFunc(found, func(certificate ck.Handle) bool {
		values, err := s.Slot.Token.Attributes(certificate, []ck.Attribute{ck.Value})
		return err == nil && bytes.Contains(values[0].Value, sm2KeyAlgorithm)
	})
}
