package keyfile

import (
	"crypto/rand"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"math/big"

	"github.com/emmansun/gmsm/pkcs"
	"github.com/emmansun/gmsm/sm3"
	"github.com/emmansun/gmsm/sm4"
	"github.com/emmansun/gmsm/sm9"
	"golang.org/x/crypto/pbkdf2"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/der"
)

// The lengths of 04‖point in G1 and in G2.
const (
	sm9G1Size = 65
	sm9G2Size = 129
)

// An sm9Form is how the keys of one SM9 key type are saved.
type sm9Form struct {
	label, masterLabel string // PEM labels of the private key and of its master public key
	algorithm          asn1.ObjectIdentifier
}

var sm9Forms = map[ck.KeyType]sm9Form{
	ck.KeySM9SignMaster: {"SM9 SIGN MASTER KEY", "SM9 SIGN MASTER PUBLIC KEY", nil},
	ck.KeySM9EncMaster:  {"SM9 ENC MASTER KEY", "SM9 ENC MASTER PUBLIC KEY", nil},
	ck.KeySM9Sign:       {"SM9 SIGN PRIVATE KEY", "SM9 SIGN MASTER PUBLIC KEY", asn1.ObjectIdentifier{1, 2, 156, 10197, 1, 302, 1}},
	ck.KeySM9Enc:        {"SM9 ENC PRIVATE KEY", "SM9 ENC MASTER PUBLIC KEY", asn1.ObjectIdentifier{1, 2, 156, 10197, 1, 302, 3}},
}

// IsSM9 reports whether the kind is an SM9 master or user key.
func (k *Kind) IsSM9() bool { return sm9Forms[k.Type].label != "" }

// IsSM9User reports whether the kind is an SM9 user key.
func (k *Kind) IsSM9User() bool { return sm9Forms[k.Type].algorithm != nil }

var sm9Users = map[*Kind]*Kind{SM9Sign: SM9SignUser, SM9Enc: SM9EncUser, SM9Exchange: SM9ExchangeUser}

// User returns the kind that an SM9 master key extracts, or nil for any other kind.
func (k *Kind) User() *Kind { return sm9Users[k] }

// Master returns the kind that extracts an SM9 user key. Any other kind is its own master.
func (k *Kind) Master() *Kind {
	for master, user := range sm9Users {
		if user == k {
			return master
		}
	}
	return k
}

func sm9KindLabelled(label string) *Kind {
	for _, kind := range Kinds {
		if form := sm9Forms[kind.Type]; kind.IsSM9() && (label == form.label || label == form.masterLabel) {
			return kind
		}
	}
	return nil
}

func fromSM9(key any) (*Key, error) {
	switch key := key.(type) {
	case *sm9.SignMasterPublicKey:
		return sm9Master(SM9Sign, key.Bytes()), nil
	case *sm9.EncryptMasterPublicKey:
		return sm9Master(SM9Enc, key.Bytes()), nil
	case *sm9.SignMasterPrivateKey:
		return sm9Master(SM9Sign, key.PublicKey().Bytes()).withPrivate(sm9Scalar(key.Bytes())), nil
	case *sm9.EncryptMasterPrivateKey:
		return sm9Master(SM9Enc, key.PublicKey().Bytes()).withPrivate(sm9Scalar(key.Bytes())), nil
	case *sm9.SignPrivateKey:
		return sm9User(SM9SignUser, key.Bytes(), func() []byte { return key.MasterPublic().Bytes() }), nil
	case *sm9.EncryptPrivateKey:
		return sm9User(SM9EncUser, key.Bytes(), func() []byte { return key.MasterPublic().Bytes() }), nil
	}
	return nil, fmt.Errorf("keys of the type %T are not supported", key)
}

func sm9Master(kind *Kind, point []byte) *Key {
	return &Key{Kind: kind, Public: kind.Template(ck.ClassPublicKey, ck.Value.Bytes(point))}
}

// sm9Scalar restores the leading zeros that gmsm drops when it reads a master key.
func sm9Scalar(value []byte) ck.Attr {
	return ck.Value.Bytes(new(big.Int).SetBytes(value).FillBytes(make([]byte, 32)))
}

// sm9User leaves out the master public key if the file had none, which gmsm shows only by a panic.
func sm9User(kind *Kind, point []byte, master func() []byte) (key *Key) {
	key = (&Key{Kind: kind}).withPrivate(ck.Value.Bytes(point))
	defer func() { _ = recover() }()
	key.Private.Set(ck.SM9MasterPublic.Bytes(master()))
	return key
}

// parseSM9 reads gmsm's bare DER, which does not say what kind of key it holds.
func parseSM9(kind *Kind, encoded []byte, public bool) (any, error) {
	switch {
	case kind == nil || !kind.IsSM9():
		return nil, errors.New("this looks like an SM9 key, but does not say which; name its type with --type")
	case kind.Type == ck.KeySM9Sign:
		return sm9.UnmarshalSignPrivateKeyASN1(encoded)
	case kind.Type == ck.KeySM9Enc:
		return sm9.UnmarshalEncryptPrivateKeyASN1(encoded)
	case kind.Type == ck.KeySM9SignMaster && public:
		return sm9.UnmarshalSignMasterPublicKeyASN1(encoded)
	case kind.Type == ck.KeySM9SignMaster:
		return sm9.UnmarshalSignMasterPrivateKeyASN1(encoded)
	case public:
		return sm9.UnmarshalEncryptMasterPublicKeyASN1(encoded)
	}
	return sm9.UnmarshalEncryptMasterPrivateKeyASN1(encoded)
}

// sm9MasterPublic returns the master public key that an SM9 object holds, and its PEM label.
func sm9MasterPublic(attributes ck.Template) (point []byte, label string) {
	kind := KindOf(attributes)
	if !kind.IsSM9() {
		return nil, ""
	}
	point, _ = attributes.Get(ck.SM9MasterPublic)
	if class, _ := attributes.Ulong(ck.ClassAttr); ck.Class(class) == ck.ClassPublicKey {
		point, _ = attributes.Get(ck.Value)
	}
	return point, sm9Forms[kind.Type].masterLabel
}

// MarshalSM9User returns a user key and its master public key as PKCS#8, in gmsm's layout.
func MarshalSM9User(kind *Kind, point, master []byte) []byte {
	return marshalSM9User(kind, asn1.NullRawValue, point, master)
}

func marshalSM9User(kind *Kind, params asn1.RawValue, point, master []byte) []byte {
	algorithm := pkix.AlgorithmIdentifier{Algorithm: sm9Forms[kind.Type].algorithm, Parameters: params}
	return der.MarshalPKCS8(algorithm, []asn1.BitString{der.Bits(point), der.Bits(master)})
}

// EncryptSM9User returns it as the one kind of file that GmSSL reads: under PBKDF2 with SM3, and SM4-CBC.
func EncryptSM9User(kind *Kind, point, master, password []byte) ([]byte, error) {
	plain := marshalSM9User(kind, asn1.RawValue{}, point, master)
	defer clear(plain)
	const iterations = 1 << 16
	salt := make([]byte, 16)
	_, _ = rand.Read(salt)
	key := pbkdf2.Key(password, salt, iterations, sm4.BlockSize, sm3.New)
	defer clear(key)
	cipher, sealed, err := pkcs.SM4CBC.Encrypt(rand.Reader, key, plain)
	if err != nil {
		return nil, err
	}
	// gmsm would give HMAC-SM3 a NULL parameter, which GmSSL refuses.
	pbes2, kdf, hmacSM3 := asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 5, 13}, asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 5, 12}, asn1.ObjectIdentifier{1, 2, 156, 10197, 1, 401, 2}
	return der.Of([]any{[]any{pbes2, []any{[]any{kdf, []any{salt, iterations, len(key), []any{hmacSM3}}}, *cipher}}, sealed}), nil
}
