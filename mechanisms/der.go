package mechanisms

import (
	"crypto/x509/pkix"
	"encoding/asn1"

	"github.com/warphsm/warphsm/ck"
)

// derOf encodes a value whose type is ours, and so cannot fail to encode.
func derOf(value any) []byte {
	der, err := asn1.Marshal(value)
	if err != nil {
		panic(err)
	}
	return der
}

// octets returns the size bytes that encoded holds, bare or in a DER OCTET STRING, or else nil.
func octets(encoded []byte, size int) []byte {
	if len(encoded) == size {
		return encoded
	}
	var inner []byte
	if rest, err := asn1.Unmarshal(encoded, &inner); err != nil || len(rest) > 0 || len(inner) != size {
		return nil
	}
	return inner
}

// publicKeyInfo returns CKA_PUBLIC_KEY_INFO, a SubjectPublicKeyInfo.
func publicKeyInfo(algorithm pkix.AlgorithmIdentifier, key []byte) ck.Attr {
	return ck.PublicKeyInfo.Bytes(derOf(struct {
		Algorithm pkix.AlgorithmIdentifier
		Key       asn1.BitString
	}{algorithm, asn1.BitString{Bytes: key, BitLength: 8 * len(key)}}))
}

// privateKeyInfo is PKCS#8. The x509 packages would pass the key through a big.Int, which cannot be wiped.
type privateKeyInfo struct {
	Version   int
	Algorithm pkix.AlgorithmIdentifier
	Key       []byte
}

// marshalPKCS8 wraps the DER of a private key's own structure.
func marshalPKCS8(algorithm pkix.AlgorithmIdentifier, key any) []byte {
	inner := derOf(key)
	defer clear(inner)
	return derOf(privateKeyInfo{Algorithm: algorithm, Key: inner})
}

// parsePKCS8 fills key, and returns the algorithm's parameters. It ignores what follows the
// structure, where AES key wrap leaves zeros.
func parsePKCS8(der []byte, algorithm asn1.ObjectIdentifier, key any) (params []byte, err error) {
	var info privateKeyInfo
	_, err = asn1.Unmarshal(der, &info)
	defer clear(info.Key)
	if err != nil {
		return nil, ck.WrappedKeyInvalid.Errorf("the wrapped key is not PKCS#8")
	}
	if !info.Algorithm.Algorithm.Equal(algorithm) {
		return nil, ck.TemplateInconsistent.Errorf("the wrapped key is not of the template's type")
	}
	if _, err = asn1.Unmarshal(info.Key, key); err != nil {
		return nil, ck.WrappedKeyInvalid.Errorf("the private key inside the PKCS#8 is malformed")
	}
	return append([]byte(nil), info.Algorithm.Parameters.FullBytes...), nil
}
