package keyfile

import (
	"crypto/rsa"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"math/big"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/der"
	"github.com/warphsm/warphsm/mechanisms/catalog"
)

// A Key holds the templates that create a key on a token. Private, which is also the place of a
// secret key, or Public may be nil.
type Key struct {
	Kind            *Kind
	Private, Public ck.Template
	// Wrapped, if set, is for C_UnwrapKey, and Private is then its template. Enveloped says that the
	// mechanism is CKM_SM2_ENVELOPE.
	Wrapped   []byte
	Enveloped bool
}

// converted takes what one of the libraries' parsers makes of an RSA or SM9 key.
func converted(key any, err error) (*Key, error) {
	if err != nil {
		return nil, err
	}
	switch key := key.(type) {
	case *rsa.PrivateKey:
		return fromRSA(key)
	case *rsa.PublicKey:
		return &Key{Kind: RSA, Public: RSA.Template(ck.ClassPublicKey, rsaPublic(key)...)}, nil
	}
	return fromSM9(key)
}

func (k *Key) withPrivate(attributes ...ck.Attr) *Key {
	k.Private = k.Kind.Template(ck.ClassPrivateKey, attributes...)
	return k
}

// narrow makes a key one of another kind of its type.
func (k *Key) narrow(kind *Kind) {
	k.Kind = kind
	for _, template := range []*ck.Template{&k.Private, &k.Public} {
		if *template != nil {
			template.Set(kind.Fixed...)
		}
	}
}

// fromPoint takes a public key that is one string.
func (k *Kind) fromPoint(point []byte) *Key {
	if k.isLattice() {
		return &Key{Kind: k, Public: k.Template(ck.ClassPublicKey, ck.Value.Bytes(point))}
	}
	return &Key{Kind: k, Public: k.Template(ck.ClassPublicKey, ck.ECPoint.Bytes(der.Of(point)))}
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
	_, _ = asn1.Unmarshal(attributes.Bytes(ck.ECPoint), &point)
	return point
}

// PublicHalf returns the template of the public key that goes with a private key's attributes.
// For an SM9 user key, that is its master public key.
func PublicHalf(private ck.Template) (ck.Template, error) {
	if master, _ := sm9MasterPublic(private); master != nil {
		public := sm9Master(KindOf(private).Master(), master).Public
		public.Set(ck.SM9HID.Bytes(private.Bytes(ck.SM9HID)))
		return public, nil
	}
	class, _ := private.Kind()
	switch kind, point := KindOf(private), Point(private); {
	case kind.isLattice() && class == ck.ClassPublicKey:
		return kind.fromPoint(private.Bytes(ck.Value)).Public, nil
	case point != nil && (kind.Curve != nil || kind.OID != nil):
		return kind.fromPoint(point).Public, nil
	case kind.isLattice():
		key, err := parsePublicKeyInfo(private.Bytes(ck.PublicKeyInfo))
		if err != nil {
			return nil, err
		}
		return key.Public, nil
	case kind.Type == ck.KeyRSA && private.Bytes(ck.Modulus) != nil:
		return kind.Template(ck.ClassPublicKey, ck.Modulus.Bytes(private.Bytes(ck.Modulus)), ck.PublicExponent.Bytes(private.Bytes(ck.PublicExponent))), nil
	default:
		return nil, fmt.Errorf("a key of type %s has no X.509 public key", kind.Name)
	}
}

// Public returns the template of the file's public key: its key's, or its first certificate's.
func (c *Contents) Public() (ck.Template, error) {
	switch {
	case len(c.Keys) == 0:
		key, err := c.Certificates[0].Key()
		if err != nil {
			return nil, err
		}
		return key.Public, nil
	case c.Keys[0].Public == nil && c.Keys[0].Wrapped != nil:
		return nil, errors.New("this is a wrapped key, not a public key or certificate")
	case c.Keys[0].Public == nil:
		return PublicHalf(c.Keys[0].Private)
	}
	return c.Keys[0].Public, nil
}

// MarshalPublic returns the public key in an object's attributes as DER, and its PEM label.
func MarshalPublic(attributes ck.Template) (encoded []byte, label string, err error) {
	if master, label := sm9MasterPublic(attributes); master != nil {
		// In a SEQUENCE, as GmSSL writes it. gmsm reads that too.
		return der.Of([]asn1.BitString{der.Bits(master)}), label, nil
	}
	public, err := PublicHalf(attributes)
	if err == nil {
		err = catalog.All.CompleteKey(&public)
	}
	return public.Bytes(ck.PublicKeyInfo), "PUBLIC KEY", err
}

// PublishPublic is MarshalPublic for others to read: a key that only signs with PSS says so (RFC 4055, 1.2).
func PublishPublic(attributes ck.Template) (encoded []byte, label string, err error) {
	if encoded, label, err = MarshalPublic(attributes); err != nil || KindOf(attributes) != RSAPSS {
		return encoded, label, err
	}
	var info publicKeyInfo
	_, err = asn1.Unmarshal(encoded, &info)
	info.Algorithm = pkix.AlgorithmIdentifier{Algorithm: asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 10}}
	return der.Of(info), label, err
}
