package mechanisms

import (
	"crypto/ecdsa"
	"crypto/rand"
	"math/big"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms/ecbatch"
)

func init() {
	for id, h := range map[ck.Mechanism]*hashFunction{
		ck.ECDSA: nil, ck.ECDSASHA1: hashSHA1, ck.ECDSASHA224: hashSHA224,
		ck.ECDSASHA256: hashSHA256, ck.ECDSASHA384: hashSHA384, ck.ECDSASHA512: hashSHA512,
	} {
		register(signatureMechanism(id, ck.KeyEC, ecRaw{}, h))
	}
}

// ecRaw signs as r‖s, by the scheme that belongs to the key's curve.
type ecRaw struct{}

var errEmptyDigest = ck.DataLenRange.Errorf("the digest is empty")

func (ecRaw) size(key *Key) int { return 2 * ecKeyOf(key).curve.size }

func (ecRaw) sign(key *Key, out, digest []byte) (int, error) {
	if len(digest) == 0 {
		return 0, errEmptyDigest
	}
	k := ecKeyOf(key)
	if k.curve.own != nil {
		ecbatch.Of(k.curve.own).Quick(out, key.Scratch, digest)
		return len(out), nil
	}
	r, s, err := ecdsa.Sign(rand.Reader, k.standardPrivate, digest)
	if err != nil {
		return 0, err
	}
	r.FillBytes(out[:k.curve.size])
	s.FillBytes(out[k.curve.size:])
	return len(out), nil
}

func (ecRaw) verify(key *Key, digest, signature []byte) error {
	if len(digest) == 0 {
		return errEmptyDigest
	}
	k := ecKeyOf(key)
	if err := checkSignatureSize(signature, 2*k.curve.size); err != nil {
		return err
	}
	if k.curve.own != nil {
		return verdict(k.curve.own.Verify(k.public, digest, signature))
	}
	r, s := new(big.Int).SetBytes(signature[:k.curve.size]), new(big.Int).SetBytes(signature[k.curve.size:])
	return verdict(ecdsa.Verify(k.standardPublic, digest, r, s))
}
