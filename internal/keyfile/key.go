package keyfile

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"encoding/asn1"
	"errors"
	"fmt"
	"math/big"

	"github.com/emmansun/gmsm/sm2"
	"github.com/emmansun/gmsm/smx509"

	"github.com/warphsm/warphsm/ck"
)

// A Key holds the templates that create a key on a token. Private, which is also the place of a
// secret key, or Public may be nil.
type Key struct {
	Kind            *Kind
	Private, Public ck.Template
}

// NewKey converts a private or public key of the standard library or of gmsm.
func NewKey(key any) (*Key, error) {
	switch key := key.(type) {
	case *sm2.PrivateKey:
		return NewKey(&key.PrivateKey)
	case *ecdsa.PrivateKey:
		kind, err := kindOfCurve(key.Curve)
		if err != nil {
			return nil, err
		}
		return kind.fromScalar(key.D) //nolint:staticcheck // Bytes refuses the SM2 curve
	case *ecdsa.PublicKey:
		kind, err := kindOfCurve(key.Curve)
		if err != nil {
			return nil, err
		}
		return kind.fromPoint(elliptic.Marshal(key.Curve, key.X, key.Y)), nil //nolint:staticcheck // as above
	case ed25519.PrivateKey:
		return Ed25519.fromPoint(key[ed25519.SeedSize:]).withPrivate(ck.Value.Bytes(key.Seed())), nil
	case ed25519.PublicKey:
		return Ed25519.fromPoint(key), nil
	case *rsa.PrivateKey:
		return fromRSA(key)
	case *rsa.PublicKey:
		return &Key{Kind: RSA, Public: RSA.Template(ck.ClassPublicKey, rsaPublic(key)...)}, nil
	}
	return fromSM9(key)
}

func kindOfCurve(curve elliptic.Curve) (*Kind, error) {
	for _, kind := range Kinds {
		if kind.curve == curve {
			return kind, nil
		}
	}
	return nil, fmt.Errorf("the curve %s is not supported", curve.Params().Name)
}

func (k *Key) withPrivate(attributes ...ck.Attr) *Key {
	k.Private = k.Kind.Template(ck.ClassPrivateKey, attributes...)
	return k
}

func (k *Kind) fromPoint(point []byte) *Key {
	return &Key{Kind: k, Public: k.Template(ck.ClassPublicKey, ck.ECPoint.Bytes(mustMarshal(point)))}
}

func (k *Kind) fromScalar(d *big.Int) (*Key, error) {
	if d.Sign() <= 0 || d.Cmp(k.curve.Params().N) >= 0 {
		return nil, fmt.Errorf("the private key is out of range for %s", k.Name)
	}
	scalar := d.FillBytes(make([]byte, k.ScalarSize()))
	x, y := k.curve.ScalarBaseMult(scalar)   //nolint:staticcheck // crypto/ecdh has no SM2
	point := elliptic.Marshal(k.curve, x, y) //nolint:staticcheck // as above
	return k.fromPoint(point).withPrivate(ck.Value.Bytes(scalar)), nil
}

func rsaPublic(key *rsa.PublicKey) ck.Template {
	return ck.Template{number(ck.Modulus, key.N), number(ck.PublicExponent, big.NewInt(int64(key.E)))}
}

func fromRSA(key *rsa.PrivateKey) (*Key, error) {
	if len(key.Primes) != 2 {
		return nil, fmt.Errorf("PKCS#11 holds RSA keys of two primes, and this one has %d", len(key.Primes))
	}
	key.Precompute()
	public := &Key{Kind: RSA, Public: RSA.Template(ck.ClassPublicKey, rsaPublic(&key.PublicKey)...)}
	return public.withPrivate(append(rsaPublic(&key.PublicKey),
		number(ck.PrivateExponent, key.D), number(ck.Prime1, key.Primes[0]), number(ck.Prime2, key.Primes[1]),
		number(ck.Exponent1, key.Precomputed.Dp), number(ck.Exponent2, key.Precomputed.Dq),
		number(ck.Coefficient, key.Precomputed.Qinv))...), nil
}

// Point returns the bare point of an object that has CKA_EC_POINT, or nil.
func Point(attributes ck.Template) (point []byte) {
	der, _ := attributes.Get(ck.ECPoint)
	_, _ = asn1.Unmarshal(der, &point)
	return point
}

// PublicKey returns the SM2, ECDSA, Ed25519 or RSA public key in an object's attributes.
func PublicKey(attributes ck.Template) (crypto.PublicKey, error) {
	kind, point := KindOf(attributes), Point(attributes)
	modulus, _ := attributes.Get(ck.Modulus)
	exponent, _ := attributes.Get(ck.PublicExponent)
	switch {
	case kind.curve != nil:
		return kind.decodePoint(point)
	case kind == Ed25519 && len(point) == ed25519.PublicKeySize:
		return ed25519.PublicKey(point), nil
	case kind == RSA && len(modulus) > 0:
		return &rsa.PublicKey{N: new(big.Int).SetBytes(modulus), E: int(new(big.Int).SetBytes(exponent).Int64())}, nil
	}
	return nil, fmt.Errorf("a key of type %s has no X.509 public key", kind.Name)
}

func (k *Kind) decodePoint(point []byte) (*ecdsa.PublicKey, error) {
	x, y := elliptic.Unmarshal(k.curve, point) //nolint:staticcheck // ParseUncompressedPublicKey has no SM2
	if x == nil {
		x, y = elliptic.UnmarshalCompressed(k.curve, point)
	}
	if x == nil {
		return nil, errors.New("the public key is not a point of the curve " + k.Name)
	}
	return &ecdsa.PublicKey{Curve: k.curve, X: x, Y: y}, nil
}

// PublicHalf returns the template of the public key that goes with a private key's attributes.
// For an SM9 user key, that is its master public key.
func PublicHalf(private ck.Template) (ck.Template, error) {
	if master, _ := sm9MasterPublic(private); master != nil {
		public := sm9Master(KindOf(private).Master(), master).Public
		hid, _ := private.Get(ck.SM9HID)
		public.Set(ck.SM9HID.Bytes(hid))
		return public, nil
	}
	public, err := PublicKey(private)
	if err != nil {
		return nil, err
	}
	return publicTemplate(public)
}

func publicTemplate(public crypto.PublicKey) (ck.Template, error) {
	key, err := NewKey(public)
	if err != nil {
		return nil, err
	}
	return key.Public, nil
}

// Public returns the template of the file's public key: its key's, or its first certificate's.
func (c *Contents) Public() (ck.Template, error) {
	switch {
	case len(c.Keys) == 0:
		return publicTemplate(c.Certificates[0].PublicKey)
	case c.Keys[0].Public == nil:
		return PublicHalf(c.Keys[0].Private)
	}
	return c.Keys[0].Public, nil
}

// MarshalPublic returns the public key in an object's attributes as DER, and its PEM label.
func MarshalPublic(attributes ck.Template) (der []byte, label string, err error) {
	if master, label := sm9MasterPublic(attributes); master != nil {
		// In a SEQUENCE, as GmSSL writes it. gmsm reads that too.
		return mustMarshal([]asn1.BitString{bitString(master)}), label, nil
	}
	key, err := PublicKey(attributes)
	if err != nil {
		return nil, "", err
	}
	der, err = smx509.MarshalPKIXPublicKey(key)
	return der, "PUBLIC KEY", err
}

// CertificateTemplate returns the template that creates a certificate object.
func CertificateTemplate(certificate *smx509.Certificate) ck.Template {
	return ck.Template{
		ck.Ulong(ck.ClassAttr, ck.ClassCertificate),
		ck.Ulong(ck.CertificateTypeAttr, ck.CertificateX509),
		ck.Subject.Bytes(certificate.RawSubject),
		ck.Issuer.Bytes(certificate.RawIssuer),
		ck.SerialNumber.Bytes(mustMarshal(certificate.SerialNumber)),
		ck.Value.Bytes(certificate.Raw),
	}
}
