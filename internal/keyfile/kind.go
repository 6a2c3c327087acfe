package keyfile

import (
	"bytes"
	"crypto/elliptic"
	"encoding/asn1"
	"math/big"
	"slices"

	"github.com/emmansun/gmsm/sm2"

	"github.com/warphsm/warphsm/ck"
)

// A Kind is a sort of key as a person names it: a key type together with its curve or purpose.
type Kind struct {
	Name string
	Type ck.KeyType
	// Generate makes such a key. It is NotGenerated for SM9 user keys, which are extracted.
	Generate ck.Mechanism
	// Fixed holds the attributes that tell this kind from others of its type.
	Fixed ck.Template
	// Bits is the default size of a kind that has several, and Secret marks a symmetric one.
	Bits   int
	Secret bool

	curve elliptic.Curve
}

// NotGenerated is the Generate of a kind that no mechanism generates.
const NotGenerated = ck.Mechanism(ck.Unavailable)

// The kinds of key. The hid of each SM9 kind is that of GB/T 38635.2.
var (
	SM2     = &Kind{Name: "sm2", Type: ck.KeySM2, Generate: ck.SM2KeyPairGen, Fixed: namedCurve(1, 2, 156, 10197, 1, 301), curve: sm2.P256()}
	P256    = &Kind{Name: "p256", Type: ck.KeyEC, Generate: ck.ECKeyPairGen, Fixed: namedCurve(1, 2, 840, 10045, 3, 1, 7), curve: elliptic.P256()}
	P384    = &Kind{Name: "p384", Type: ck.KeyEC, Generate: ck.ECKeyPairGen, Fixed: namedCurve(1, 3, 132, 0, 34), curve: elliptic.P384()}
	P521    = &Kind{Name: "p521", Type: ck.KeyEC, Generate: ck.ECKeyPairGen, Fixed: namedCurve(1, 3, 132, 0, 35), curve: elliptic.P521()}
	Ed25519 = &Kind{Name: "ed25519", Type: ck.KeyECEdwards, Generate: ck.ECEdwardsKeyPairGen, Fixed: namedCurve(1, 3, 101, 112)}
	RSA     = &Kind{Name: "rsa", Type: ck.KeyRSA, Generate: ck.RSAPKCSKeyPairGen, Bits: 3072}

	SM4  = &Kind{Name: "sm4", Type: ck.KeySM4, Generate: ck.SM4KeyGen, Secret: true}
	AES  = &Kind{Name: "aes", Type: ck.KeyAES, Generate: ck.AESKeyGen, Bits: 256, Secret: true}
	HMAC = &Kind{Name: "hmac", Type: ck.KeyGenericSecret, Generate: ck.GenericSecretKeyGen, Bits: 256, Secret: true}

	SM9Sign         = &Kind{Name: "sm9-sign", Type: ck.KeySM9SignMaster, Generate: ck.SM9SignMasterKeyPairGen, Fixed: hid(1)}
	SM9Enc          = &Kind{Name: "sm9-enc", Type: ck.KeySM9EncMaster, Generate: ck.SM9EncMasterKeyPairGen, Fixed: hid(3)}
	SM9Exchange     = &Kind{Name: "sm9-exchange", Type: ck.KeySM9EncMaster, Generate: ck.SM9EncMasterKeyPairGen, Fixed: hid(2)}
	SM9SignUser     = &Kind{Name: "sm9-sign-user", Type: ck.KeySM9Sign, Generate: NotGenerated, Fixed: hid(1)}
	SM9EncUser      = &Kind{Name: "sm9-enc-user", Type: ck.KeySM9Enc, Generate: NotGenerated, Fixed: hid(3)}
	SM9ExchangeUser = &Kind{Name: "sm9-exchange-user", Type: ck.KeySM9Enc, Generate: NotGenerated, Fixed: hid(2)}

	Kinds = []*Kind{
		SM2, P256, P384, P521, Ed25519, RSA, SM4, AES, HMAC,
		SM9Sign, SM9Enc, SM9Exchange, SM9SignUser, SM9EncUser, SM9ExchangeUser,
	}
)

func namedCurve(oid ...int) ck.Template {
	return ck.Template{ck.ECParams.Bytes(mustMarshal(asn1.ObjectIdentifier(oid)))}
}

func hid(value byte) ck.Template { return ck.Template{ck.SM9HID.Bytes([]byte{value})} }

// mustMarshal encodes a value whose Go type leaves asn1.Marshal no way to fail.
func mustMarshal(value any) []byte {
	der, err := asn1.Marshal(value)
	if err != nil {
		panic(err)
	}
	return der
}

// KindNamed returns the kind of that name, or nil.
func KindNamed(name string) *Kind {
	if i := slices.IndexFunc(Kinds, func(kind *Kind) bool { return kind.Name == name }); i >= 0 {
		return Kinds[i]
	}
	return nil
}

// KindOf returns the kind of a key object. One of a type that has no kind is named by its number.
func KindOf(attributes ck.Template) *Kind {
	number, _ := attributes.Ulong(ck.KeyTypeAttr)
	sameType := slices.DeleteFunc(slices.Clone(Kinds), func(kind *Kind) bool { return kind.Type != ck.KeyType(number) })
	for _, kind := range sameType {
		if kind.describes(attributes) {
			return kind
		}
	}
	if len(sameType) > 0 && ck.KeyType(number) != ck.KeyEC {
		return sameType[0] // Ed25519 has two spellings, and an SM9 key may have any hid.
	}
	return &Kind{Name: ck.KeyType(number).String(), Type: ck.KeyType(number), Generate: NotGenerated}
}

func (k *Kind) describes(attributes ck.Template) bool {
	return !slices.ContainsFunc(k.Fixed, func(want ck.Attr) bool {
		value, _ := attributes.Get(want.Type)
		return !bytes.Equal(value, want.Value)
	})
}

// ScalarSize returns the bytes in a private key, a coordinate, r or s, or 0 for a kind that is
// neither SM2 nor ECDSA.
func (k *Kind) ScalarSize() int {
	if k.curve == nil {
		return 0
	}
	return (k.curve.Params().BitSize + 7) / 8
}

// Template returns the attributes that every object of this kind and class has, then more.
func (k *Kind) Template(class ck.Class, more ...ck.Attr) ck.Template {
	return slices.Concat(ck.Template{ck.Ulong(ck.ClassAttr, class), ck.Ulong(ck.KeyTypeAttr, k.Type)}, k.Fixed, more)
}

func number(attribute ck.Attribute, value *big.Int) ck.Attr { return attribute.Bytes(value.Bytes()) }
