package eckey

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/ec"
)

// A Key is the Parsed form of a CKK_SM2 or CKK_EC key. On our own curves, a private key's Scratch is
// its prepared signing secret. On secp256k1 the public key follows, which makes it that of an ec.Chain.
type Key struct {
	Curve  *Curve
	Public []byte // x‖y
	// DefaultZ and EmptyZ are SM2's Z under the default ID, and under the empty one of OpenSSL 3.
	DefaultZ, EmptyZ [32]byte
}

// Of returns the Parsed form of a key.
func Of(key *mechanisms.Key) *Key {
	parsed, _ := key.Parsed.(*Key)
	return parsed
}

func scratchSize(key ck.Template) int {
	if size := len(key.Bytes(ck.Value)); size == 0 || !bytes.Equal(key.Bytes(ck.ECParams), Secp256k1.Params) {
		return size
	}
	return ec.ChainSecretSize
}

func secretOf(key *mechanisms.Key) []byte { return key.Scratch[:Of(key).Curve.Size] }

// Attributes are those that both halves of a pair show.
var Attributes = map[ck.Class][]ck.Attribute{
	ck.ClassPublicKey:  {ck.ECParams, ck.ECPoint},
	ck.ClassPrivateKey: {ck.ECParams, ck.ECPoint},
}

// KeyType describes the keys on curves of up to maxBits.
func KeyType(keyType ck.KeyType, maxBits uint64) *mechanisms.KeyType {
	return &mechanisms.KeyType{
		Type: keyType, Attributes: Attributes, Secrets: []ck.Attribute{ck.Value},
		MinSize: 256, MaxSize: maxBits, Flags: ck.FlagECFP | ck.FlagECOID | ck.FlagECUncompress | ck.FlagECCompress,
		Complete: complete, Prepare: prepare, Unmarshal: unmarshal, Scratch: scratchSize,
		Marshal: func(key *mechanisms.Key) ([]byte, error) {
			return Of(key).Curve.MarshalPKCS8(key.Value, Of(key).Public), nil
		},
	}
}

// Generation describes the mechanism that makes a pair.
func Generation(id ck.Mechanism, keyType ck.KeyType, batches ...*mechanisms.BatchOperation) *mechanisms.Mechanism {
	return &mechanisms.Mechanism{ID: id, Keys: []ck.KeyType{keyType}, GeneratePair: generatePair, Completes: true, Batches: batches}
}

func generatePair(public, private *ck.Template) error {
	c, err := curveIn(public)
	if err != nil {
		return err
	}
	nameCurve(private)
	if err := private.Settle(ck.ECParams.Bytes(c.Params)); err != nil {
		return err
	}
	d, point, err := c.generate()
	if err != nil {
		return err
	}
	private.Set(ck.Value.Bytes(d))
	described := c.describe(point)
	return cmp.Or(public.Settle(described...), private.Settle(described...))
}

// describe returns the attributes that both halves of a pair have for its point.
func (c *Curve) describe(point []byte) ck.Template {
	return ck.Template{ck.ECPoint.Bytes(slices.Concat(c.pointPrefix, point)), ck.PublicKeyInfo.Bytes(slices.Concat(c.infoPrefix, point))}
}

func complete(class ck.Class, key *ck.Template) error {
	c, err := curveIn(key)
	if err != nil {
		return err
	}
	find := c.givenPoint
	if class == ck.ClassPrivateKey {
		find = c.derivedPoint
	}
	point, err := find(key)
	if err != nil {
		return err
	}
	key.Set(c.describe(point)...)
	return nil
}

func (c *Curve) givenPoint(key *ck.Template) ([]byte, error) {
	values, err := key.Need(ck.ECPoint)
	if err != nil {
		return nil, err
	}
	point, err := c.ParsePoint(values[0])
	if err != nil {
		return nil, ck.AttributeValueInvalid.Errorf("%v of a %s key: %w", ck.ECPoint, c.Name, err)
	}
	return point, nil
}

// ErrForeignPoint refuses a private key that comes with the point of another.
var ErrForeignPoint = ck.TemplateInconsistent.Errorf("CKA_EC_POINT is not the public key of CKA_VALUE")

func (c *Curve) derivedPoint(key *ck.Template) ([]byte, error) {
	values, err := key.Need(ck.Value)
	if err != nil {
		return nil, err
	}
	d := values[0]
	if len(d) != c.Size {
		d = c.Widen(d)
		key.Set(ck.Value.Bytes(d))
	}
	point, err := c.PublicKey(d)
	if err != nil {
		return nil, ck.AttributeValueInvalid.Errorf("%v is not a private key on %s", ck.Value, c.Name)
	}
	if given, ok := key.Get(ck.ECPoint); ok && !bytes.Equal(c.UnwrapPoint(given), point) {
		return nil, ErrForeignPoint
	}
	return point, nil
}

func prepare(key *mechanisms.Key) error {
	c, err := Named(key.Attribute(ck.ECParams))
	if err != nil {
		return err
	}
	key.Parsed = &Key{Curve: c, Public: c.UnwrapPoint(key.Attribute(ck.ECPoint))}
	if c.Own != nil && key.Class == ck.ClassPrivateKey {
		copy(key.Scratch[c.Size:], Of(key).Public)
		return c.Own.Prepare(secretOf(key), key.Value)
	}
	return nil
}
