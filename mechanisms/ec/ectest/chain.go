package ectest

import (
	"bytes"
	"crypto/sha256"
	"math/big"
	"slices"

	"github.com/decred/dcrd/dcrec/secp256k1/v4"
	"github.com/decred/dcrd/dcrec/secp256k1/v4/ecdsa"
)

// Recovers reports whether r‖s‖ID on secp256k1 has a low s, and Decred recovers the point from it.
func Recovers(point, digest, signature []byte) bool {
	key, _, err := ecdsa.RecoverCompact(slices.Concat([]byte{27 + signature[64]}, signature[:64]), digest)
	_, s := halves(signature[:64])
	return err == nil && signature[64] < 4 && s.Lsh(s, 1).Cmp(secp256k1.Params().N) < 0 && bytes.Equal(key.SerializeUncompressed()[1:], point)
}

// Tagged is a tagged hash of BIP-340.
func Tagged(tag string, parts ...[]byte) []byte {
	prefix := sha256.Sum256([]byte("BIP0340/" + tag))
	return new(sha256.Sum256(slices.Concat(prefix[:], prefix[:], slices.Concat(parts...))))[:]
}

// AcceptsSchnorr follows BIP-340 on Decred's arithmetic. It uses only the x of the point.
func AcceptsSchnorr(point, message, signature []byte) bool {
	p := Peers["secp256k1"]
	negated, err := secp256k1.ParsePubKey(slices.Concat([]byte{secp256k1.PubKeyFormatCompressedOdd}, point[:32]))
	if _, s := halves(signature); err == nil && s.Cmp(p.N) < 0 {
		e := new(big.Int).SetBytes(Tagged("challenge", signature[:32], point[:32], message))
		x, y := halves(p.Sum(p.Base(s), p.Times(e, negated.SerializeUncompressed()[1:])))
		return y.Sign() != 0 && y.Bit(0) == 0 && bytes.Equal(p.Encode(x), signature[:32])
	}
	return false
}
