package keyfile

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"math/big"
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/der"
)

// shortestKeyDER is the length of an Ed25519 SubjectPublicKeyInfo. Random bytes below it may look
// like DER by chance, but are never a key in DER.
const shortestKeyDER = 44

// readHex takes the bytes that a file of hex digits spells.
func (r *reader) readHex(value []byte) error {
	kind := r.Kind
	switch {
	case kind != nil && kind.Secret:
		return r.add(&Key{Kind: kind, Private: kind.Template(ck.ClassSecretKey, ck.Value.Bytes(value))}, nil)
	case len(value) >= shortestKeyDER && value[0] == 0x30 && isASN1(value), parseSKF(value) != nil:
		return r.readDER(value, kind)
	case kind == nil:
		return errors.New("bare hex does not say what key it is; name its type with --type")
	case kind.Curve != nil:
		return r.add(kind.fromBytes(value))
	case kind.OID != nil && r.Options.Public:
		return r.add(kind.fromPoint(value), nil)
	case kind.OID != nil:
		var inner any = value
		if kind.isLattice() { // bare, so that the length tells a seed from an expanded key
			inner = asn1.RawValue{FullBytes: value}
		}
		return r.add(kind.fromPKCS8(der.MarshalPKCS8(pkix.AlgorithmIdentifier{Algorithm: kind.OID}, inner)))
	case kind.IsSM9() && !kind.IsSM9User() && len(value) == 32:
		return r.readDER(der.Of(new(big.Int).SetBytes(value)), kind)
	case kind.IsSM9() && (len(value) == sm9G1Size || len(value) == sm9G2Size):
		return r.readDER(der.Of(der.Bits(value)), kind)
	}
	return fmt.Errorf("%d bytes of hex are not a key of type %s", len(value), kind.Name)
}

// fromBytes tells a private key from a public one by its length.
func (k *Kind) fromBytes(value []byte) (*Key, error) {
	size := k.Curve.Size
	switch {
	case len(value) == size, len(value) == size+1 && value[0] == 0: // Java's BigInteger adds a sign byte.
		return k.fromScalar(value)
	case len(value) == 2*size:
		value = slices.Concat([]byte{4}, value)
	case len(value) != size+1 && len(value) != 2*size+1:
		return nil, fmt.Errorf("the file holds %d hex digits, but a private key of type %s has %d and a public key %d",
			2*len(value), k.Name, 2*size, 4*size+2)
	}
	return k.fromEncodedPoint(value)
}
