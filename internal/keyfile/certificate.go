package keyfile

import (
	"bytes"
	"cmp"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"slices"

	"github.com/warphsm/warphsm/ck"
)

// A Certificate has the fields of RFC 5280, 4.1, that a token stores. The x509 packages would refuse
// one for a key on a curve that they lack.
type Certificate struct {
	Raw    asn1.RawContent
	Signed struct {
		Version            int `asn1:"optional,explicit,tag:0"`
		Serial             asn1.RawValue
		Algorithm          pkix.AlgorithmIdentifier
		Issuer             asn1.RawValue
		Validity           struct{ NotBefore, NotAfter asn1.RawValue }
		Subject, PublicKey asn1.RawValue
	}
}

// Key returns the key that is certified.
func (c *Certificate) Key() (*Key, error) { return parsePublicKeyInfo(c.Signed.PublicKey.FullBytes) }

// Template returns the template that creates a certificate object.
func (c *Certificate) Template() ck.Template {
	return ck.Template{
		ck.Ulong(ck.ClassAttr, ck.ClassCertificate),
		ck.Ulong(ck.CertificateTypeAttr, ck.CertificateX509),
		ck.Subject.Bytes(c.Signed.Subject.FullBytes),
		ck.Issuer.Bytes(c.Signed.Issuer.FullBytes),
		ck.SerialNumber.Bytes(c.Signed.Serial.FullBytes),
		ck.Value.Bytes(c.Raw),
	}
}

func (r *reader) readCertificate(encoded []byte) error {
	certificate := new(Certificate)
	if _, err := asn1.Unmarshal(bytes.Clone(encoded), certificate); err != nil {
		return fmt.Errorf("the certificate cannot be read: %w", err)
	}
	r.Certificates = append(r.Certificates, certificate)
	return nil
}

// readSigned tells a certificate from the other things that X.509 signs.
func (r *reader) readSigned(value *node) error {
	isTime := func(field *node) bool {
		return typeOf(field) == asn1.TagUTCTime || typeOf(field) == asn1.TagGeneralizedTime
	}
	switch body := value.children[0]; {
	case certificationRequestInfo.fits(body):
		return r.leave("a certificate request")
	case slices.ContainsFunc(body.children, isTime):
		return r.leave("a revocation list")
	}
	return r.readCertificate(value.der())
}

// readCertificates takes the members of a SET OF Certificate, which may be missing.
func (r *reader) readCertificates(list *node) error {
	for _, member := range cmp.Or(list, new(node)).children {
		if !signed.fits(member) {
			_ = r.leave("an entry that is not an X.509 certificate")
		} else if err := r.readSigned(member); err != nil {
			return err
		}
	}
	return nil
}
