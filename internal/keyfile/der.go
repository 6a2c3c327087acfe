package keyfile

import (
	"errors"

	"github.com/emmansun/gmsm/smx509"
)

// ErrNotAKey is the error for a file in none of the forms that this package reads.
var ErrNotAKey = errors.New("this is not a key or certificate in PEM, DER, PKCS#12 or hex")

// readDER tells the formats apart by their fields. Bare SM9 keys need to be told their kind.
func (r *reader) readDER(data []byte, sm9Kind *Kind) error {
	if blob := parseSKF(data); blob != nil {
		return r.readSKF(blob)
	}
	value, err := decode(data)
	if err != nil {
		return err
	}
	der := value.der()
	switch {
	case privateKeyInfo.fits(value):
		return r.add(r.parsePrivateKeyInfo(der))
	case dsaPrivateKey.fits(value):
		return errAlgorithm(oidDSA)
	case encryptedPrivateKeyInfo.fits(value):
		return r.readEncryptedPKCS8(value)
	case ecPrivateKey.fits(value):
		return r.add(parseECPrivateKey(der, nil))
	case rsaPrivateKey.fits(value):
		return r.add(converted(smx509.ParsePKCS1PrivateKey(der)))
	case rsaPublicKey.fits(value):
		return r.readRSAPublic(der)
	case subjectPublicKeyInfo.fits(value):
		return r.add(parsePublicKeyInfo(der))
	case signed.fits(value):
		return r.readSigned(value)
	case contentInfo.fits(value):
		return r.readPKCS7(value)
	case cfcaKeyPair.fits(value) && cfcaKey.fits(value.children[1]) && cfcaCertificate.fits(value.children[2]):
		return r.readCFCA(value)
	case pfx.fits(value):
		return r.readPKCS12(value)
	case sm2EnvelopedKey.fits(value):
		return r.readEnvelope(der)
	case certificateResponse.fits(value):
		return r.readResponse(value)
	case typeOf(value) == integer, sm9MasterKey.fits(value):
		return r.add(converted(parseSM9(sm9Kind, der, false)))
	case typeOf(value) == bitString, sm9Points.fits(value):
		return r.add(converted(parseSM9(sm9Kind, der, true)))
	}
	return ErrNotAKey
}

func (r *reader) readRSAPublic(der []byte) error {
	key, err := smx509.ParsePKCS1PublicKey(der)
	if err != nil {
		return errors.New("this looks like a signature, not a key")
	}
	return r.add(converted(key, nil))
}

func (r *reader) readEncryptedPKCS8(value *node) error {
	plain, err := r.decrypt(value.children[0], value.children[1].octets())
	if err != nil {
		return err
	}
	defer clear(plain)
	return r.add(r.parsePrivateKeyInfo(plain))
}
