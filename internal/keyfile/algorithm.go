package keyfile

import (
	"cmp"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"slices"
	"strings"

	"github.com/emmansun/gmsm/smx509"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms/catalog"
)

// This file goes from the algorithm that PKCS#8 or a SubjectPublicKeyInfo names to the reader of its keys.

const (
	oidRSA    = "1.2.840.113549.1.1.1"
	oidRSAPSS = "1.2.840.113549.1.1.10"
	oidDSA    = "1.2.840.10040.4.1"
	oidEC     = "1.2.840.10045.2.1"
	// Some programs give the SM2 curve's identifier as the algorithm's.
	oidSM2 = "1.2.156.10197.1.301"
	oidSM9 = "1.2.156.10197.1.302"
)

// foreignAlgorithms names those that OpenSSL has and a token lacks.
var foreignAlgorithms = map[string]string{
	oidDSA: "DSA", "1.2.840.113549.1.3.1": "Diffie-Hellman", "1.2.840.10046.2.1": "Diffie-Hellman",
}

func errAlgorithm(oid string) error {
	if last, found := strings.CutPrefix(oid, "2.16.840.1.101.3.4.3."); found && len(last) == 2 && last >= "20" && last <= "31" {
		oid = "SLH-DSA"
	}
	return fmt.Errorf("the key's algorithm is %s, which a token does not have", cmp.Or(foreignAlgorithms[oid], oid))
}

func kindOfAlgorithm(oid asn1.ObjectIdentifier) (*Kind, error) {
	if i := slices.IndexFunc(Kinds, func(kind *Kind) bool { return kind.OID != nil && kind.OID.Equal(oid) }); i >= 0 {
		return Kinds[i], nil
	}
	return nil, errAlgorithm(oid.String())
}

func curveParams(algorithm pkix.AlgorithmIdentifier) []byte {
	if algorithm.Algorithm.String() == oidSM2 {
		return SM2.Curve.Params
	}
	return algorithm.Parameters.FullBytes
}

func (r *reader) parsePrivateKeyInfo(encoded []byte) (*Key, error) {
	var info struct {
		Version   int
		Algorithm pkix.AlgorithmIdentifier
		Key       asn1.RawValue
	}
	if _, err := asn1.Unmarshal(encoded, &info); err != nil {
		return nil, fmt.Errorf("the private key is damaged: %w", err)
	}
	switch oid := info.Algorithm.Algorithm.String(); {
	case oid == oidEC, oid == oidSM2:
		return parseECPrivateKey(info.Key.Bytes, curveParams(info.Algorithm))
	case oid == oidRSA:
		return converted(smx509.ParsePKCS1PrivateKey(info.Key.Bytes))
	case oid == oidRSAPSS:
		if len(info.Algorithm.Parameters.Bytes) > 0 {
			_ = r.leave("a limit to one hash and salt for PSS")
		}
		return forPSS(smx509.ParsePKCS1PrivateKey(info.Key.Bytes))
	case strings.HasPrefix(oid, oidSM9):
		return converted(smx509.ParsePKCS8PrivateKey(encoded))
	}
	kind, err := kindOfAlgorithm(info.Algorithm.Algorithm)
	if err != nil {
		return nil, err
	}
	return kind.fromPKCS8(encoded)
}

// fromPKCS8 has the token's own reader of wrapped keys do the work.
func (k *Kind) fromPKCS8(encoded []byte) (*Key, error) {
	private := k.Template(ck.ClassPrivateKey)
	if err := catalog.All.RestoreKey(encoded, &private); err != nil {
		return nil, fmt.Errorf("this is not a private key of type %s: %s", k.Name, ck.Cause(err))
	}
	public, err := PublicHalf(private)
	return &Key{Kind: k, Private: private, Public: public}, err
}

type publicKeyInfo struct {
	Algorithm pkix.AlgorithmIdentifier
	Key       asn1.BitString
}

func parsePublicKeyInfo(encoded []byte) (*Key, error) {
	var info publicKeyInfo
	if _, err := asn1.Unmarshal(encoded, &info); err != nil {
		return nil, fmt.Errorf("the public key is damaged: %w", err)
	}
	switch info.Algorithm.Algorithm.String() {
	case oidEC, oidSM2:
		kind, err := kindOfCurve(curveParams(info.Algorithm))
		if err != nil {
			return nil, err
		}
		return kind.fromEncodedPoint(info.Key.Bytes)
	case oidRSA:
		return converted(smx509.ParsePKCS1PublicKey(info.Key.Bytes))
	case oidRSAPSS:
		return forPSS(smx509.ParsePKCS1PublicKey(info.Key.Bytes))
	}
	kind, err := kindOfAlgorithm(info.Algorithm.Algorithm)
	if err != nil {
		return nil, err
	}
	return kind.fromPoint(info.Key.Bytes), nil
}

func forPSS(parsed any, err error) (*Key, error) {
	key, err := converted(parsed, err)
	if err == nil {
		key.narrow(RSAPSS)
	}
	return key, err
}
