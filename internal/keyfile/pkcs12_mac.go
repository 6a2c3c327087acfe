package keyfile

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha512"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"hash"

	"github.com/emmansun/gmsm/pkcs"
	"golang.org/x/crypto/pbkdf2"
)

const (
	oidPBKDF2 = "1.2.840.113549.1.5.12"
	oidPBMAC1 = "1.2.840.113549.1.5.14"
)

// macHashes has each hash under its own identifier, and under that of its HMAC. SHA-1 is the default.
var macHashes = map[string]pkcs.Hash{
	"1.3.14.3.2.26": pkcs.SHA1, "1.2.840.113549.2.7": pkcs.SHA1, "": pkcs.SHA1,
	"2.16.840.1.101.3.4.2.4": pkcs.SHA224, "1.2.840.113549.2.8": pkcs.SHA224,
	"2.16.840.1.101.3.4.2.1": pkcs.SHA256, "1.2.840.113549.2.9": pkcs.SHA256,
	"2.16.840.1.101.3.4.2.2": pkcs.SHA384, "1.2.840.113549.2.10": pkcs.SHA384,
	"2.16.840.1.101.3.4.2.3": pkcs.SHA512, "1.2.840.113549.2.11": pkcs.SHA512,
	"1.2.156.10197.1.401": pkcs.SM3, "1.2.156.10197.1.401.2": pkcs.SM3, "1.2.156.10197.1.401.3.1": pkcs.SM3,
}

// checkMAC tries the empty password before it asks for one, as OpenSSL does.
func (r *reader) checkMAC(value *node, signed []byte) error {
	var mac macData
	if _, err := asn1.Unmarshal(value.der(), &mac); err != nil {
		return errDamagedPKCS12
	}
	newHash, derive, err := mac.scheme()
	if err != nil {
		return err
	}
	fits := func(password, bmp []byte) bool {
		sum := hmac.New(newHash, derive(password, bmp))
		sum.Write(signed)
		return hmac.Equal(sum.Sum(nil), mac.Digest.Value)
	}
	// RFC 7292 has two empty passwords: none at all, and a lone terminator.
	for _, bmp := range [][]byte{nil, bmpString(nil)} {
		if fits(nil, bmp) {
			r.Password, r.noPassword = func() ([]byte, error) { return nil, nil }, bmp == nil
			return nil
		}
	}
	password, err := r.password()
	if err == nil && !fits(password, bmpString(password)) {
		err = fmt.Errorf("%w, or the file was altered", ErrPassword)
	}
	return err
}

type macData struct {
	Digest struct {
		Algorithm pkix.AlgorithmIdentifier
		Value     []byte
	}
	Salt       []byte
	Iterations int `asn1:"optional,default:1"`
}

// A macKeyFunc derives a MAC's key from whichever form of the password its scheme takes.
type macKeyFunc func(password, bmp []byte) []byte

func (m *macData) scheme() (func() hash.Hash, macKeyFunc, error) {
	algorithm := m.Digest.Algorithm
	if algorithm.Algorithm.String() == oidPBMAC1 {
		return pbmac1(algorithm.Parameters.FullBytes)
	}
	newHash, err := hashNamed(algorithm)
	c := cost{Salt: m.Salt, Iterations: m.Iterations}
	return newHash, func(_, bmp []byte) []byte { return c.pkcs12Key(newHash, deriveMAC, bmp, newHash().Size()) }, cmp.Or(err, c.check())
}

// pbmac1 reads the parameters of RFC 9579.
func pbmac1(encoded []byte) (func() hash.Hash, macKeyFunc, error) {
	var params struct {
		KDF struct {
			Algorithm asn1.ObjectIdentifier
			Params    struct {
				Salt                []byte
				Iterations, KeySize int
				PRF                 pkix.AlgorithmIdentifier `asn1:"optional"`
			}
		}
		MAC pkix.AlgorithmIdentifier
	}
	_, err := asn1.Unmarshal(encoded, &params)
	kdf := params.KDF.Params
	if err != nil || params.KDF.Algorithm.String() != oidPBKDF2 || kdf.KeySize < sha1.Size || kdf.KeySize > sha512.BlockSize {
		return nil, nil, errors.New("the PKCS#12 file's PBMAC1 is not PBKDF2 with a key of 20 to 128 bytes")
	}
	prf, prfErr := hashNamed(kdf.PRF)
	newHash, err := hashNamed(params.MAC)
	return newHash, func(password, _ []byte) []byte {
		return pbkdf2.Key(password, kdf.Salt, kdf.Iterations, kdf.KeySize, prf)
	}, cmp.Or(prfErr, err, cost{Iterations: kdf.Iterations}.check())
}

func hashNamed(algorithm pkix.AlgorithmIdentifier) (func() hash.Hash, error) {
	if hash, known := macHashes[algorithm.Algorithm.String()]; known {
		return hash.New, nil
	}
	return nil, fmt.Errorf("the PKCS#12 file's MAC, %v, is not supported", algorithm.Algorithm)
}
