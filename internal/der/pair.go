package der

import (
	"bytes"
	"slices"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
)

// A pair is two numbers of one width, such as r‖s. In DER they are two INTEGERs.

// AppendPair appends SEQUENCE {r, s}. Unlike a cryptobyte.Builder it allocates nothing, which the
// signing path needs.
func AppendPair(der, pair []byte) []byte {
	start := len(der)
	der = AppendIntegers(append(der, byte(asn1.SEQUENCE), 0), pair)
	length := len(der) - start - 2
	if der[start+1] = byte(length); length >= 0x80 { // as on P-521
		der = slices.Insert(der, start+1, 0x81)
	}
	return der
}

// AppendIntegers appends the two INTEGERs alone.
func AppendIntegers(der, pair []byte) []byte {
	for _, number := range [][]byte{pair[:len(pair)/2], pair[len(pair)/2:]} {
		if number = bytes.TrimLeft(number, "\x00"); len(number) == 0 || number[0] >= 0x80 {
			der = append(der, byte(asn1.INTEGER), byte(len(number)+1), 0)
		} else {
			der = append(der, byte(asn1.INTEGER), byte(len(number)))
		}
		der = append(der, number...)
	}
	return der
}

// ParsePair fills pair from exactly what AppendPair writes.
func ParsePair(pair, der []byte) bool {
	rest, ok := ReadIntegers(pair, der)
	return ok && rest.Empty()
}

// ReadIntegers opens a SEQUENCE that fills der, writes its first two INTEGERs into pair, and
// returns what follows them.
func ReadIntegers(pair []byte, der cryptobyte.String) (rest cryptobyte.String, ok bool) {
	var r, s []byte
	ok = der.ReadASN1(&rest, asn1.SEQUENCE) && der.Empty() && rest.ReadASN1Integer(&r) && rest.ReadASN1Integer(&s) && fill(pair, r, s)
	return rest, ok
}

// ParseLoosePair takes what careless encoders write: integers with a leading zero too many or too
// few, and bytes behind the end.
func ParseLoosePair(pair, der []byte) bool {
	var fields cryptobyte.String
	var r, s []byte
	return (*cryptobyte.String)(&der).ReadASN1(&fields, asn1.SEQUENCE) &&
		fields.ReadASN1Bytes(&r, asn1.INTEGER) && fields.ReadASN1Bytes(&s, asn1.INTEGER) && fill(pair, r, s)
}

func fill(pair, r, s []byte) bool {
	clear(pair)
	return alignRight(pair[:len(pair)/2], r) && alignRight(pair[len(pair)/2:], s)
}

func alignRight(number, digits []byte) bool {
	if digits = bytes.TrimLeft(digits, "\x00"); len(digits) > len(number) {
		return false
	}
	copy(number[len(number)-len(digits):], digits)
	return true
}
