package keyfile

import (
	"bytes"
	"encoding/asn1"
	"encoding/binary"
	"math/big"
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms/eckey"
	"github.com/warphsm/warphsm/mechanisms/eddsa"
	"github.com/warphsm/warphsm/mechanisms/mldsa"
	"github.com/warphsm/warphsm/mechanisms/mlkem"
	"github.com/warphsm/warphsm/mechanisms/pqkey"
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
	// Curve is set for SM2 and ECDSA.
	Curve *eckey.Curve
	// Set is set for ML-DSA and ML-KEM.
	Set *pqkey.Set
	// OID is set for a kind that X.509 names with no parameters, and whose public key is a plain string.
	OID asn1.ObjectIdentifier
}

// NotGenerated is the Generate of a kind that no mechanism generates.
const NotGenerated = ck.Mechanism(ck.Unavailable)

// The kinds of key. The hid of each SM9 kind is that of GB/T 38635.2.
var (
	curveKinds = kindsOf(eckey.Curves)
	SM2        = curveKinds[slices.Index(eckey.Curves, eckey.SM2)]

	Ed25519 = rfc8410(eddsa.Ed25519, ck.ECEdwardsKeyPairGen)
	Ed448   = rfc8410(eddsa.Ed448, ck.ECEdwardsKeyPairGen)
	X25519  = rfc8410(eddsa.X25519, ck.ECMontgomeryKeyPairGen)
	X448    = rfc8410(eddsa.X448, ck.ECMontgomeryKeyPairGen)

	RSA = &Kind{Name: "rsa", Type: ck.KeyRSA, Generate: ck.RSAPKCSKeyPairGen, Bits: 3072}
	// RSAPSS is the key of RFC 4055, 1.2, which only signs, and only with PSS.
	RSAPSS = &Kind{Name: "rsa-pss", Type: ck.KeyRSA, Generate: ck.RSAPKCSKeyPairGen, Bits: 3072, Fixed: allowing(
		ck.RSAPKCSPSS, ck.SHA1RSAPKCSPSS, ck.SHA224RSAPKCSPSS, ck.SHA256RSAPKCSPSS, ck.SHA384RSAPKCSPSS, ck.SHA512RSAPKCSPSS)}

	mlKinds = slices.Concat(parameterSets(mldsa.Family, ck.MLDSAKeyPairGen), parameterSets(mlkem.Family, ck.MLKEMKeyPairGen))

	SM4  = &Kind{Name: "sm4", Type: ck.KeySM4, Generate: ck.SM4KeyGen, Secret: true}
	AES  = &Kind{Name: "aes", Type: ck.KeyAES, Generate: ck.AESKeyGen, Bits: 256, Secret: true}
	HMAC = &Kind{Name: "hmac", Type: ck.KeyGenericSecret, Generate: ck.GenericSecretKeyGen, Bits: 256, Secret: true}

	SM9Sign         = &Kind{Name: "sm9-sign", Type: ck.KeySM9SignMaster, Generate: ck.SM9SignMasterKeyPairGen, Fixed: hid(1)}
	SM9Enc          = &Kind{Name: "sm9-enc", Type: ck.KeySM9EncMaster, Generate: ck.SM9EncMasterKeyPairGen, Fixed: hid(3)}
	SM9Exchange     = &Kind{Name: "sm9-exchange", Type: ck.KeySM9EncMaster, Generate: ck.SM9EncMasterKeyPairGen, Fixed: hid(2)}
	SM9SignUser     = &Kind{Name: "sm9-sign-user", Type: ck.KeySM9Sign, Generate: NotGenerated, Fixed: hid(1)}
	SM9EncUser      = &Kind{Name: "sm9-enc-user", Type: ck.KeySM9Enc, Generate: NotGenerated, Fixed: hid(3)}
	SM9ExchangeUser = &Kind{Name: "sm9-exchange-user", Type: ck.KeySM9Enc, Generate: NotGenerated, Fixed: hid(2)}

	Kinds = append(slices.Concat(curveKinds, []*Kind{Ed25519, Ed448, X25519, X448, RSAPSS, RSA}, mlKinds), SM4, AES, HMAC,
		&Kind{Name: "sm4-xts", Type: ck.KeySM4XTS, Generate: ck.SM4XTSKeyGen, Secret: true},
		&Kind{Name: "zuc", Type: ck.KeyZUC, Generate: ck.ZUCKeyGen, Secret: true},
		&Kind{Name: "chacha20", Type: ck.KeyChaCha20, Generate: ck.ChaCha20KeyGen, Secret: true},
		SM9Sign, SM9Enc, SM9Exchange, SM9SignUser, SM9EncUser, SM9ExchangeUser)
)

func kindsOf(curves []*eckey.Curve) (kinds []*Kind) {
	for _, c := range curves {
		kinds = append(kinds, &Kind{Name: c.Name, Type: c.Type, Generate: c.Generate(), Fixed: ck.Template{ck.ECParams.Bytes(c.Params)}, Curve: c})
	}
	return kinds
}

func rfc8410(c *eddsa.Curve, generate ck.Mechanism) *Kind {
	return &Kind{Name: c.Name, Type: c.Type, Generate: generate, Fixed: ck.Template{ck.ECParams.Bytes(c.Params)}, OID: c.OID}
}

func parameterSets(family *pqkey.Family, generate ck.Mechanism) (kinds []*Kind) {
	for _, set := range family.Sets {
		kinds = append(kinds, &Kind{Name: set.Name, Type: family.Type, Generate: generate, Fixed: ck.Template{ck.Ulong(ck.ParameterSet, set.Number)}, Set: set, OID: set.OID})
	}
	return kinds
}

// isLattice reports whether the kind is one of ML-DSA or ML-KEM.
func (k *Kind) isLattice() bool { return slices.Contains(mlKinds, k) }

func allowing(ids ...ck.Mechanism) ck.Template {
	list, _ := binary.Append(nil, binary.LittleEndian, ids)
	return ck.Template{ck.AllowedMechanisms.Bytes(list)}
}

func hid(value byte) ck.Template { return ck.Template{ck.SM9HID.Bytes([]byte{value})} }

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
	if curve, err := eddsa.Named(attributes.Bytes(ck.ECParams)); err == nil {
		return KindNamed(curve.Name) // These have two spellings, and two types.
	}
	sameType := slices.DeleteFunc(slices.Clone(Kinds), func(kind *Kind) bool { return kind.Type != ck.KeyType(number) })
	for _, kind := range sameType {
		if kind.describes(attributes) {
			return kind
		}
	}
	if len(sameType) > 0 && ck.KeyType(number) != ck.KeyEC {
		return sameType[0] // An SM9 key may have any hid.
	}
	return &Kind{Name: ck.KeyType(number).String(), Type: ck.KeyType(number), Generate: NotGenerated}
}

func (k *Kind) describes(attributes ck.Template) bool {
	return !slices.ContainsFunc(k.Fixed, func(want ck.Attr) bool { return !bytes.Equal(attributes.Bytes(want.Type), want.Value) })
}

// Template returns the attributes that every object of this kind and class has, then more.
func (k *Kind) Template(class ck.Class, more ...ck.Attr) ck.Template {
	return slices.Concat(ck.Template{ck.Ulong(ck.ClassAttr, class), ck.Ulong(ck.KeyTypeAttr, k.Type)}, k.Fixed, more)
}

func number(attribute ck.Attribute, value *big.Int) ck.Attr { return attribute.Bytes(value.Bytes()) }
