package keyfile

import (
	"cmp"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"

	smcipher "github.com/emmansun/gmsm/cipher"
	"github.com/emmansun/gmsm/pkcs"
	"github.com/emmansun/gmsm/sm4"
)

// The content types, which RFC 2315 and GM/T 0010 number alike below their own arcs.
const (
	dataContent               = "1"
	signedContent             = "2"
	envelopedContent          = "3"
	signedAndEnvelopedContent = "4"
	encryptedContent          = "6"
)

func isContent(oid, content string) bool {
	if content == encryptedContent {
		return oid == "1.2.840.113549.1.7.6" || oid == "1.2.156.10197.6.1.4.2.5"
	}
	return oid == "1.2.840.113549.1.7."+content || oid == "1.2.156.10197.6.1.4.2."+content
}

var errDamagedPKCS7 = errors.New("the PKCS#7 message is damaged")

// readPKCS7 takes the chain that many CAs send as a .p7b file, and the key that some envelope in one.
func (r *reader) readPKCS7(message *node) error {
	oid, content := typedValue(message)
	switch {
	case content == nil || len(content.children) < 3:
		return errors.New("the PKCS#7 message holds no key or certificate")
	case isContent(oid, envelopedContent):
		return r.readEnvelopedData(content.children[1], content.children[2])
	case isContent(oid, signedAndEnvelopedContent) && len(content.children) > 3:
		if err := r.readEnvelopedData(content.children[1], content.children[3]); err != nil {
			return err
		}
		r.Senders = true
	case !isContent(oid, signedContent):
		return fmt.Errorf("the PKCS#7 message is of the type %s, which holds no key or certificate", oid)
	case content.children[2].field(0) != nil && len(content.children[2].field(0).octets()) > 0:
		_ = r.leave("a signed message")
	}
	if lists := content.field(1); lists != nil && len(lists.children) > 0 {
		_ = r.leave("a revocation list")
	}
	return r.readCertificates(content.field(0))
}

func mayBeSM2(recipient *node) bool {
	return len(recipient.children) != 4 || len(recipient.children[2].children) == 0 || recipient.children[2].children[0].oid() != oidRSA
}

// readEnvelopedData takes the content for an SM2 private key, whichever recipient it is for.
func (r *reader) readEnvelopedData(recipients, info *node) error {
	var algorithm pkix.AlgorithmIdentifier
	if !encryptedContentInfo.fits(info) {
		return errDamagedPKCS7
	} else if _, err := asn1.Unmarshal(info.children[1].der(), &algorithm); err != nil {
		return errDamagedPKCS7
	} else if len(recipients.children) > 0 && !slices.ContainsFunc(recipients.children, mayBeSM2) {
		return errors.New("this is a message that is enveloped for an RSA key, not a key or certificate")
	} else if r.Decrypt == nil {
		return errEnveloped
	}
	var cipherKey []byte
	err := errDamagedPKCS7
	for _, recipient := range recipients.children {
		if err != nil && len(recipient.children) == 4 {
			cipherKey, err = r.Decrypt(recipient.children[3].octets())
		}
	}
	defer clear(cipherKey)
	cipher, unknown := pkcs.GetCipher(algorithm)
	if err = cmp.Or(err, unknown); err != nil {
		return err
	}
	sealed := info.children[2].octets()
	var plain []byte
	if block, _ := sm4.NewCipher(cipherKey); block != nil && cipher.OID().Equal(pkcs.SM4ECB.OID()) && (len(sealed) == 32 || len(sealed) == 64) {
		// A bare number has no padding, even where its end looks like some.
		plain = make([]byte, len(sealed))
		smcipher.NewECBDecrypter(block).CryptBlocks(plain, sealed)
	} else if plain, err = cipher.Decrypt(cipherKey, &algorithm.Parameters, sealed); err != nil {
		return errDamagedPKCS7
	}
	defer clear(plain)
	return r.readDeliveredKey(plain)
}

// readDeliveredKey takes the private number alone, in the 64 bytes of GM/T 0016, behind its point, or in DER.
func (r *reader) readDeliveredKey(plain []byte) error {
	size := SM2.Curve.Size
	switch {
	case len(plain) == size, len(plain) == 2*size:
		return r.add(SM2.fromScalar(plain))
	case len(plain) == 3*size:
		if key, err := SM2.fromScalar(plain[2*size:]); err == nil && key.hasPoint(append([]byte{4}, plain[:2*size]...)) {
			return r.add(key, nil)
		}
	}
	if value, _ := decode(plain); value != nil && (privateKeyInfo.fits(value) || ecPrivateKey.fits(value)) {
		return r.readDER(plain, nil)
	}
	return errors.New("the enveloped message does not hold a private key; open it with 'warphsm cms decrypt'")
}
