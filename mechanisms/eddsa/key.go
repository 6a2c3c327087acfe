package eddsa

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/der"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/eckey"
	"github.com/warphsm/warphsm/mechanisms/eddsa/edwards"
)

// A parsedKey is the Parsed form of a key.
type parsedKey struct {
	curve  *Curve
	public []byte
	// pair is a private value and then its public key, as both libraries sign with them.
	pair []byte
}

func keyOf(key *mechanisms.Key) *parsedKey {
	parsed, _ := key.Parsed.(*parsedKey)
	return parsed
}

func keyType(keyType ck.KeyType) *mechanisms.KeyType {
	return &mechanisms.KeyType{
		Type: keyType, Attributes: eckey.Attributes, Secrets: []ck.Attribute{ck.Value},
		MinSize: 255, MaxSize: 448, Flags: ck.FlagECFP | ck.FlagECOID | ck.FlagECCurvename | ck.FlagECCompress,
		Complete: complete, Prepare: prepare, Unmarshal: unmarshal, Adopt: adopt, Scratch: scratch,
		Marshal: func(key *mechanisms.Key) ([]byte, error) {
			return der.MarshalPKCS8(keyOf(key).curve.algorithm(), key.Value), nil
		},
	}
}

// adopt serves pkcs11-tool 0.23, whose name for X25519 has the wrong length.
func adopt(templates ...*ck.Template) {
	if public := templates[0]; string(public.Bytes(ck.ECParams)) == "\x13\x0bcurve25519" {
		public.Set(ck.ECParams.Bytes(X25519.printable))
	}
}

// curveIn lets CKK_EC_EDWARDS have all four curves, as it does in SoftHSM.
func curveIn(key ck.Template) (*Curve, error) {
	values, err := key.Need(ck.ECParams)
	if err != nil {
		return nil, err
	}
	c, err := Named(values[0])
	if _, keyType := key.Kind(); err == nil && keyType != c.Type && keyType != ck.KeyECEdwards {
		return nil, ck.CurveNotSupported.Errorf("a key on %s has the type %v", c.Name, c.Type)
	}
	return c, err
}

// describe returns the attributes that both halves of a pair have for its public key.
func (c *Curve) describe(point []byte) ck.Template {
	return ck.Template{ck.ECPoint.Bytes(der.Of(point)), der.PublicKeyInfo(c.algorithm(), point)}
}

func generate(public, private *ck.Template) error {
	c, err := curveIn(*public)
	if err != nil {
		return err
	}
	value := make([]byte, c.Size)
	_, _ = rand.Read(value) // it cannot fail
	private.Set(ck.Value.Bytes(value))
	described := append(c.describe(c.public(value)), ck.ECParams.Bytes(public.Bytes(ck.ECParams)))
	return cmp.Or(public.Settle(described...), private.Settle(described...))
}

func complete(class ck.Class, key *ck.Template) error {
	c, err := curveIn(*key)
	if err != nil {
		return err
	}
	material := ck.ECPoint
	if class == ck.ClassPrivateKey {
		material = ck.Value
	}
	values, err := key.Need(material)
	if err != nil {
		return err
	}
	point := der.Octets(values[0], c.Size)
	if point == nil {
		return ck.AttributeValueInvalid.Errorf("%v of a key on %s must have %d bytes", material, c.Name, c.Size)
	}
	if class == ck.ClassPrivateKey {
		key.Set(ck.Value.Bytes(point))
		point = c.public(point)
		if given, ok := key.Get(ck.ECPoint); ok && !bytes.Equal(der.Octets(given, len(point)), point) {
			return eckey.ErrForeignPoint
		}
	}
	key.Set(c.describe(point)...)
	return nil
}

// scratch is for the form of an Ed25519 key that batches sign with.
func scratch(key ck.Template) int {
	if c, _ := Named(key.Bytes(ck.ECParams)); c == Ed25519 {
		return edwards.SecretSize
	}
	return 0
}

func prepare(key *mechanisms.Key) error {
	c, err := Named(key.Attribute(ck.ECParams))
	if err != nil {
		return err
	}
	parsed := &parsedKey{curve: c, public: der.Octets(key.Attribute(ck.ECPoint), c.Size)}
	// Signing under a public key that is not the private value's would reveal that value, so it is worked out again.
	if key.Parsed = parsed; key.Class == ck.ClassPrivateKey && c.Type == ck.KeyECEdwards {
		parsed.pair = slices.Concat(key.Value, c.public(key.Value))
	}
	if len(key.Scratch) > 0 {
		edwards.Expand(key.Scratch, parsed.pair)
	}
	return nil
}

func unmarshal(encoded []byte, key *ck.Template) (err error) {
	for _, c := range Curves {
		var value []byte
		if _, err = der.ParsePKCS8(encoded, c.OID, &value); ck.Code(err) == ck.TemplateInconsistent {
			continue
		}
		key.Set(ck.Value.Bytes(value))
		if named, _ := Named(key.Bytes(ck.ECParams)); named != c {
			return cmp.Or(err, key.Settle(ck.ECParams.Bytes(c.Params)))
		}
		break
	}
	return err
}
