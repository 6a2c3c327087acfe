package sm2

import (
	"bytes"
	"errors"
	"math/big"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/warphsm/warphsm/mechanisms/ec"
	"github.com/warphsm/warphsm/mechanisms/sm3"
)

// MaxDERSignatureSize is the length of a signature whose r and s both need a leading zero.
const MaxDERSignatureSize = 2 + 2*(3+ec.ScalarSize)

// MaxDEROverhead bounds how much longer a DER ciphertext is than a message of under 4 GiB.
const MaxDEROverhead = 6 + 2*(3+ec.ScalarSize) + 2 + sm3.Size + 6

// ErrDER is the error for an encoding that is not exactly the one in GB/T 35276.
var ErrDER = errors.New("the DER encoding is malformed")

// AppendDERSignature appends SEQUENCE {r, s} for the signature r‖s. Unlike a cryptobyte.Builder it
// allocates nothing, which the signing path needs.
func AppendDERSignature(der, signature []byte) []byte {
	start := len(der)
	der = appendIntegers(append(der, byte(asn1.SEQUENCE), 0), signature)
	der[start+1] = byte(len(der) - start - 2)
	return der
}

// appendIntegers appends the two halves of pair as INTEGERs.
func appendIntegers(der, pair []byte) []byte {
	for _, number := range [][]byte{pair[:ec.ScalarSize], pair[ec.ScalarSize:]} {
		if number = bytes.TrimLeft(number, "\x00"); len(number) == 0 || number[0] >= 0x80 {
			der = append(der, byte(asn1.INTEGER), byte(len(number)+1), 0)
		} else {
			der = append(der, byte(asn1.INTEGER), byte(len(number)))
		}
		der = append(der, number...)
	}
	return der
}

// ParseDERSignature writes r‖s into signature.
func ParseDERSignature(signature, der []byte) error {
	if rest, ok := readIntegers(signature, der); !ok || !rest.Empty() {
		return ErrDER
	}
	return nil
}

// readIntegers opens a SEQUENCE that fills der, writes its first two INTEGERs into pair, and
// returns what follows them.
func readIntegers(pair []byte, der cryptobyte.String) (rest cryptobyte.String, ok bool) {
	if !der.ReadASN1(&rest, asn1.SEQUENCE) || !der.Empty() {
		return nil, false
	}
	for _, half := range [][]byte{pair[:ec.ScalarSize], pair[ec.ScalarSize:]} {
		var number big.Int
		if !rest.ReadASN1Integer(&number) || number.Sign() < 0 || number.BitLen() > 8*len(half) {
			return nil, false
		}
		number.FillBytes(half)
	}
	return rest, true
}

// AppendDER appends SEQUENCE {x, y, C3, C2}.
func (c Ciphertext) AppendDER(der []byte) []byte {
	b := cryptobyte.NewBuilder(der)
	b.AddASN1(asn1.SEQUENCE, func(b *cryptobyte.Builder) {
		b.AddBytes(appendIntegers(nil, c.C1))
		b.AddASN1OctetString(c.C3)
		b.AddASN1OctetString(c.C2)
	})
	return b.BytesOrPanic()
}

// ParseDERCiphertext undoes AppendDER. C3 and C2 are views of der.
func ParseDERCiphertext(der []byte) (Ciphertext, error) {
	c := Ciphertext{C1: make([]byte, ec.PointSize)}
	rest, ok := readIntegers(c.C1, der)
	if !ok || !rest.ReadASN1Bytes(&c.C3, asn1.OCTET_STRING) || !rest.ReadASN1Bytes(&c.C2, asn1.OCTET_STRING) ||
		!rest.Empty() || len(c.C3) != sm3.Size || len(c.C2) == 0 {
		return Ciphertext{}, ErrDER
	}
	return c, nil
}
