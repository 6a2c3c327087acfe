// Package cipherfile converts between the raw ciphertexts of SM2 and SM9 and the forms that others save.
package cipherfile

import (
	"encoding/asn1"
	"slices"

	"github.com/warphsm/warphsm/internal/der"
	"github.com/warphsm/warphsm/mechanisms/sm2/scheme"
)

// The lengths of C1, without its 04, and of C3, in SM2 and SM9 alike.
const (
	c1Size = 64
	c3Size = 32
)

// ToC1C2C3 turns 04‖C1‖C3‖C2, in place, into the order of SM2's first edition.
func ToC1C2C3(raw []byte) { rotateLeft(raw[1+c1Size:], c3Size) }

// FromC1C2C3 undoes that, with or without the 04, and reports whether the ciphertext is long enough.
func FromC1C2C3(raw []byte) bool {
	c, err := scheme.ParseCiphertext(raw)
	if err == nil {
		rotateLeft(raw[len(raw)-c3Size-len(c.C2):], len(c.C2))
	}
	return err == nil
}

func rotateLeft(data []byte, n int) {
	slices.Reverse(data[:n])
	slices.Reverse(data[n:])
	slices.Reverse(data)
}

// sm9Ciphertext is the structure of GM/T 0080.
type sm9Ciphertext struct {
	Mode   int
	C1     asn1.BitString
	C3, C2 []byte
}

// MarshalSM9 returns C1‖C3‖C2 as DER, with its EnType.
func MarshalSM9(mode byte, raw []byte) []byte {
	return der.Of(sm9Ciphertext{int(mode), der.Bits(der.Uncompressed(raw[:c1Size])), raw[c1Size:][:c3Size], raw[c1Size+c3Size:]})
}

// ParseSM9 returns the EnType and C1‖C3‖C2 of a ciphertext in DER, and any other as it was given.
func ParseSM9(givenMode byte, saved []byte) (mode byte, raw []byte, ok bool) {
	var c sm9Ciphertext
	if rest, err := asn1.Unmarshal(saved, &c); err != nil || len(rest) > 0 {
		return givenMode, saved, true
	}
	c1 := barePoint(c.C1.Bytes)
	return byte(c.Mode), slices.Concat(c1, c.C3, c.C2), c1 != nil && len(c.C3) == c3Size && c.Mode == int(byte(c.Mode))
}

// MarshalPoint returns x‖y as the BIT STRING that gmsm writes.
func MarshalPoint(point []byte) []byte { return der.Of(der.Bits(der.Uncompressed(point))) }

// ParsePoint returns the x‖y of a point in G1 that is bare, behind 04 or in a BIT STRING, or else nil.
func ParsePoint(saved []byte) []byte {
	if point := barePoint(saved); point != nil {
		return point
	}
	var bits asn1.BitString
	if rest, err := asn1.Unmarshal(saved, &bits); err != nil || len(rest) > 0 {
		return nil
	}
	return barePoint(bits.Bytes)
}

func barePoint(point []byte) []byte {
	if len(point) == c1Size || len(point) == 1+c1Size && point[0] == 4 {
		return point[len(point)-c1Size:]
	}
	return nil
}
