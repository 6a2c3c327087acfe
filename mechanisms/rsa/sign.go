package rsa

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/x509/pkix"
	"encoding/asn1"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

// An encoding is how a signature scheme lays a digest into a block as long as the modulus.
type encoding interface {
	// admit refuses a digest of a length that the key and the encoding cannot take.
	admit(k *parsedKey, digest []byte) error
	encode(k *parsedKey, block, digest []byte)
	// matches reports whether the block encodes the digest. It may overwrite the block.
	matches(k *parsedKey, block, digest []byte) bool
}

// A scheme signs with an encoding.
type scheme struct{ encoding }

func (scheme) Size(key *mechanisms.Key) int { return keyOf(key).Size() }

func (s scheme) Sign(key *mechanisms.Key, out, digest []byte) (int, error) {
	k := keyOf(key)
	if err := s.admit(k, digest); err != nil {
		return 0, err
	}
	return len(out), k.apply(true, s.encoding, digest, ck.DataInvalid, func(signature []byte) { copy(out, signature) })
}

func (s scheme) Verify(key *mechanisms.Key, digest, signature []byte) error {
	k := keyOf(key)
	if err := s.admit(k, digest); err != nil {
		return err
	}
	if err := mechanisms.CheckSignatureSize(signature, k.Size()); err != nil {
		return err
	}
	valid := false
	err := k.apply(false, raw{}, signature, ck.SignatureInvalid, func(block []byte) { valid = s.matches(k, block, digest) })
	return cmp.Or(err, mechanisms.Verdict(valid))
}

func (k *parsedKey) checkInput(in []byte, overhead int) error {
	if room := k.Size() - overhead; len(in) > room {
		return ck.DataLenRange.Errorf("the input has %d bytes, and this key and padding take %d", len(in), max(0, room))
	}
	return nil
}

// pkcs1Overhead is the least padding of PKCS#1 v1.5.
const pkcs1Overhead = 11

// pkcs1 is EMSA-PKCS1-v1_5 (RFC 8017, 9.2). It holds all of the DigestInfo but the digest, or nothing
// where the caller supplies that.
type pkcs1 []byte

// hashArcs are the last of each hash's identifier, below NIST's.
var hashArcs = map[crypto.Hash]int{
	crypto.SHA256: 1, crypto.SHA384: 2, crypto.SHA512: 3, crypto.SHA224: 4,
	crypto.SHA3_224: 7, crypto.SHA3_256: 8, crypto.SHA3_384: 9, crypto.SHA3_512: 10,
}

func newPKCS1(h *mechanisms.Hash) pkcs1 {
	if h == nil {
		return nil
	}
	id := asn1.ObjectIdentifier{2, 16, 840, 1, 101, 3, 4, 2, hashArcs[h.Standard]}
	if h.Standard == crypto.SHA1 {
		id = asn1.ObjectIdentifier{1, 3, 14, 3, 2, 26}
	}
	info, _ := asn1.Marshal(struct { // it cannot fail
		Algorithm pkix.AlgorithmIdentifier
		Digest    []byte
	}{pkix.AlgorithmIdentifier{Algorithm: id, Parameters: asn1.NullRawValue}, make([]byte, h.Size)})
	return info[:len(info)-h.Size]
}

func pkcs1Mechanism(id ck.Mechanism, h *mechanisms.Hash) *mechanisms.Mechanism {
	return mechanisms.Signature(id, ck.KeyRSA, scheme{newPKCS1(h)}, h)
}

var allOnes = bytes.Repeat([]byte{0xff}, maxBits/8)

func (p pkcs1) admit(k *parsedKey, digest []byte) error {
	return k.checkInput(digest, pkcs1Overhead+len(p))
}

func (p pkcs1) encode(_ *parsedKey, block, digest []byte) {
	info := len(block) - len(p) - len(digest)
	copy(block[:info], allOnes)
	block[0], block[1], block[info-1] = 0, 1, 0
	copy(block[info+copy(block[info:], p):], digest)
}

func (p pkcs1) matches(_ *parsedKey, block, digest []byte) bool {
	info := len(block) - len(p) - len(digest)
	return block[0] == 0 && block[1] == 1 && bytes.Equal(block[2:info-1], allOnes[:info-3]) && block[info-1] == 0 &&
		bytes.HasPrefix(block[info:], p) && bytes.HasSuffix(block, digest)
}
