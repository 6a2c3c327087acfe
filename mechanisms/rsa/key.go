package rsa

import (
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"math/big"
	"math/bits"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/der"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/rsa/primitive"
)

const (
	minBits = 1024
	maxBits = 8192
)

var identifier = pkix.AlgorithmIdentifier{Algorithm: asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 1}, Parameters: asn1.NullRawValue}

func keyType() *mechanisms.KeyType {
	public := []ck.Attribute{ck.Modulus, ck.ModulusBits, ck.PublicExponent}
	return &mechanisms.KeyType{
		Type:       ck.KeyRSA,
		Attributes: map[ck.Class][]ck.Attribute{ck.ClassPublicKey: public, ck.ClassPrivateKey: public},
		Secrets:    []ck.Attribute{ck.PrivateExponent, ck.Prime1, ck.Prime2, ck.Exponent1, ck.Exponent2, ck.Coefficient},
		MinSize:    minBits, MaxSize: maxBits,
		Scratch:  func(key ck.Template) int { return primitive.Memory(len(key.Bytes(ck.Modulus))) },
		Complete: complete, Prepare: prepare, Marshal: marshal, Unmarshal: unmarshal,
	}
}

// A parsedKey is the Parsed form of an RSA key. Its secrets stay in locked memory.
type parsedKey struct {
	*primitive.Key
	d []byte
}

// Size returns the length of the modulus in bytes.
func (k *parsedKey) Size() int { return len(k.N) }

func (k *parsedKey) bits() int { return 8*len(k.N) - bits.LeadingZeros8(k.N[0]) }

func keyOf(key *mechanisms.Key) *parsedKey {
	parsed, _ := key.Parsed.(*parsedKey)
	return parsed
}

func number(t ck.Template, attribute ck.Attribute) *big.Int {
	return new(big.Int).SetBytes(t.Bytes(attribute))
}

func putPublic(t *ck.Template, key *rsa.PublicKey) {
	t.Set(ck.Modulus.Bytes(key.N.Bytes()), ck.PublicExponent.Bytes(big.NewInt(int64(key.E)).Bytes()),
		ck.Ulong(ck.ModulusBits, key.N.BitLen()), der.PublicKeyInfo(identifier, x509.MarshalPKCS1PublicKey(key)))
}

func putPrivate(t *ck.Template, key *rsa.PrivateKey) {
	putPublic(t, &key.PublicKey)
	t.Set(ck.PrivateExponent.Bytes(key.D.Bytes()), ck.Prime1.Bytes(key.Primes[0].Bytes()), ck.Prime2.Bytes(key.Primes[1].Bytes()),
		ck.Exponent1.Bytes(key.Precomputed.Dp.Bytes()), ck.Exponent2.Bytes(key.Precomputed.Dq.Bytes()),
		ck.Coefficient.Bytes(key.Precomputed.Qinv.Bytes()))
}

func complete(class ck.Class, t *ck.Template) error {
	key, err := parse(class, *t)
	if err != nil {
		return err
	}
	if class == ck.ClassPrivateKey {
		putPrivate(t, key)
	} else {
		putPublic(t, &key.PublicKey)
	}
	return nil
}

// prepare takes the numbers as complete has checked and written them.
func prepare(key *mechanisms.Key) error {
	t, secrets := key.Attributes(), (*primitive.Secrets)(nil)
	if key.Class == ck.ClassPrivateKey {
		secrets = &primitive.Secrets{
			P: t.Bytes(ck.Prime1), Q: t.Bytes(ck.Prime2), Dp: t.Bytes(ck.Exponent1), Dq: t.Bytes(ck.Exponent2), QInv: t.Bytes(ck.Coefficient),
		}
	}
	e := uint(number(t, ck.PublicExponent).Uint64())
	key.Parsed = &parsedKey{primitive.NewKey(t.Bytes(ck.Modulus), e, secrets, key.Scratch), t.Bytes(ck.PrivateExponent)}
	return nil
}

func marshal(key *mechanisms.Key) ([]byte, error) {
	parsed, err := parse(key.Class, key.Attributes())
	if err != nil {
		return nil, err
	}
	return x509.MarshalPKCS8PrivateKey(parsed)
}

func parse(class ck.Class, t ck.Template) (*rsa.PrivateKey, error) {
	if err := t.Require(ck.Modulus, ck.PublicExponent); err != nil {
		return nil, err
	}
	n, e := number(t, ck.Modulus), number(t, ck.PublicExponent)
	if n.BitLen() < minBits || n.BitLen() > maxBits || n.Bit(0) == 0 {
		return nil, ck.AttributeValueInvalid.Errorf("an RSA modulus is odd and has %s bits; this one has %d", mechanisms.Span(minBits, maxBits), n.BitLen())
	}
	if err := checkExponent(e); err != nil {
		return nil, err
	}
	key := &rsa.PrivateKey{PublicKey: rsa.PublicKey{N: n, E: int(e.Int64())}}
	if class == ck.ClassPublicKey {
		return key, nil
	}
	return key, parseSecrets(key, t)
}

func checkExponent(e *big.Int) error {
	if e.BitLen() < 2 || e.BitLen() > 31 || e.Bit(0) == 0 {
		return ck.AttributeValueInvalid.Errorf("an RSA public exponent is odd and lies between 3 and 2^31")
	}
	return nil
}

var errKey = ck.AttributeValueInvalid.Errorf("the numbers do not make an RSA key of two primes")

func parseSecrets(key *rsa.PrivateKey, t ck.Template) error {
	if _, err := t.Need(ck.PrivateExponent); err != nil {
		return err
	}
	key.D = number(t, ck.PrivateExponent)
	p, q := number(t, ck.Prime1), number(t, ck.Prime2)
	if max(key.D.BitLen(), p.BitLen(), q.BitLen()) > key.N.BitLen() {
		return errKey
	}
	if p.Sign() == 0 || q.Sign() == 0 {
		p, q = factor(key)
	} else if _, err := t.Need(ck.Exponent1, ck.Exponent2, ck.Coefficient); err == nil {
		key.Precomputed.Dp, key.Precomputed.Dq = number(t, ck.Exponent1), number(t, ck.Exponent2)
		key.Precomputed.Qinv = number(t, ck.Coefficient)
	}
	key.Primes = []*big.Int{p, q}
	key.Precompute()
	if key.Validate() != nil {
		return errKey
	}
	return nil
}

// factor finds the primes of a key that came without them (NIST SP 800-56B, appendix C.2). If
// the exponents do not fit the modulus, it returns numbers that Validate refuses.
func factor(key *rsa.PrivateKey) (p, q *big.Int) {
	one := big.NewInt(1)
	a := new(big.Int).Mul(key.D, big.NewInt(int64(key.E)))
	a.Sub(a, one)
	a.Mul(a, new(big.Int).GCD(nil, nil, new(big.Int).Sub(key.N, one), a))
	m, r := new(big.Int).DivMod(a, key.N, new(big.Int))
	if m.Add(m, one).Sign() <= 0 {
		return one, one
	}
	sum := r.Sub(key.N, r)
	sum.Div(sum, m).Add(sum, one)
	difference := new(big.Int).Mul(sum, sum)
	difference.Sub(difference, new(big.Int).Lsh(key.N, 2)).Abs(difference).Sqrt(difference)
	p, q = new(big.Int).Add(sum, difference), new(big.Int).Sub(sum, difference)
	return p.Rsh(p, 1), q.Rsh(q.Abs(q), 1)
}

func unmarshal(encoded []byte, t *ck.Template) error {
	var inner struct {
		Version                  int
		N, E, D, P, Q, Dp, Dq, C *big.Int
	}
	if _, err := der.ParsePKCS8(encoded, identifier.Algorithm, &inner); err != nil {
		return err
	}
	t.Set(ck.Modulus.Bytes(inner.N.Bytes()), ck.PublicExponent.Bytes(inner.E.Bytes()),
		ck.PrivateExponent.Bytes(inner.D.Bytes()), ck.Prime1.Bytes(inner.P.Bytes()), ck.Prime2.Bytes(inner.Q.Bytes()))
	return nil
}
