package keyfile

import (
	"bytes"
	"errors"
	"fmt"
)

// The Go libraries for PKCS#12 (RFC 7292) hand each key to crypto/x509, which has no SM2, so this
// file walks the container itself.

const (
	oidKeyBag      = "1.2.840.113549.1.12.10.1.1"
	oidShroudedBag = "1.2.840.113549.1.12.10.1.2"
	oidCertBag     = "1.2.840.113549.1.12.10.1.3"
	oidCRLBag      = "1.2.840.113549.1.12.10.1.4"
	oidSecretBag   = "1.2.840.113549.1.12.10.1.5"
)

var errDamagedPKCS12 = errors.New("the PKCS#12 file is damaged")

func (r *reader) readPKCS12(file *node) error {
	oid, content := typedValue(file.children[1])
	if !bytes.Equal(file.children[0].content, []byte{3}) || !isContent(oid, dataContent) {
		return ErrNotAKey
	}
	safes := content.octets()
	if len(file.children) == 3 {
		if err := r.checkMAC(file.children[2], safes); err != nil {
			return err
		}
	}
	return eachTyped(safes, r.readSafe)
}

// typedValue splits an OID from the explicitly tagged value behind it, as in a ContentInfo or a
// bag. The OID is empty if the fields are otherwise.
func typedValue(value *node) (oid string, content *node) {
	if !safeBag.fits(value) || len(value.children[1].children) != 1 {
		return "", nil
	}
	return value.children[0].oid(), value.children[1].children[0]
}

// eachTyped visits the members of an encoded SEQUENCE OF typed values.
func eachTyped(encoded []byte, visit func(oid string, content *node) error) error {
	list, err := decode(encoded)
	if err != nil {
		return errDamagedPKCS12
	}
	for _, member := range list.children {
		oid, content := typedValue(member)
		if oid == "" {
			return errDamagedPKCS12
		}
		if err := visit(oid, content); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) readSafe(oid string, content *node) error {
	switch {
	case isContent(oid, dataContent):
		return eachTyped(content.octets(), r.readBag)
	case isContent(oid, envelopedContent):
		return errors.New("the PKCS#12 file is encrypted for a public key, and only those under a password are read")
	case !isContent(oid, encryptedContent):
		return fmt.Errorf("the PKCS#12 file has a part of the type %s, which is not supported", oid)
	case !encryptedData.fits(content) || !encryptedContentInfo.fits(content.children[1]):
		return errDamagedPKCS12
	}
	parts := content.children[1].children
	bags, err := r.decrypt(parts[1], parts[2].octets())
	if err != nil {
		return err
	}
	defer clear(bags)
	return eachTyped(bags, r.readBag)
}

func (r *reader) readBag(oid string, content *node) error {
	switch {
	case oid == oidKeyBag:
		return r.add(r.parsePrivateKeyInfo(content.der()))
	case oid == oidShroudedBag && encryptedPrivateKeyInfo.fits(content):
		return r.readEncryptedPKCS8(content)
	case oid == oidCertBag && contentInfo.fits(content):
		return r.readCertificate(content.children[1].octets())
	case oid == oidCRLBag:
		return r.leave("a revocation list")
	case oid == oidSecretBag:
		return errors.New("the PKCS#12 file holds a secret key, which is read only from hex")
	}
	return fmt.Errorf("the PKCS#12 file has an entry of the type %s, which is damaged or not supported", oid)
}
