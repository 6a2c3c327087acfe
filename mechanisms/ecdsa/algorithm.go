// Package ecdsa describes ECDSA on the curves of package eckey, BIP-340, and ECDH on those and on X25519 and X448.
package ecdsa

import (
	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/eckey"
	"github.com/warphsm/warphsm/mechanisms/eddsa"
	"github.com/warphsm/warphsm/mechanisms/sha"
)

// Algorithm describes the key type and its mechanisms.
func Algorithm() mechanisms.Algorithm {
	digests := mechanisms.Signature(ck.ECDSA, ck.KeyEC, eckey.Raw{}, nil)
	all := []*mechanisms.Mechanism{eckey.Generation(ck.ECKeyPairGen, ck.KeyEC), digests}
	messages := map[ck.Mechanism]*mechanisms.Mechanism{}
	for id, h := range map[ck.Mechanism]*mechanisms.Hash{
		ck.ECDSASHA1: sha.SHA1, ck.ECDSASHA224: sha.SHA224, ck.ECDSASHA256: sha.SHA256, ck.ECDSASHA384: sha.SHA384, ck.ECDSASHA512: sha.SHA512,
		ck.ECDSASHA3_224: sha.SHA3_224, ck.ECDSASHA3_256: sha.SHA3_256, ck.ECDSASHA3_384: sha.SHA3_384, ck.ECDSASHA3_512: sha.SHA3_512,
	} {
		messages[id] = mechanisms.Signature(id, ck.KeyEC, eckey.Raw{}, h)
		all = append(all, messages[id])
	}
	for _, c := range eckey.Curves {
		if c.Type == ck.KeyEC {
			c.AddBatches(digests, messages[c.Messages], nil)
		}
	}
	all = append(all, eckey.ChainMechanisms()...)
	// The cofactor of each curve is 1, or is part of X25519 and X448, so the two mechanisms are the same.
	agreeing := []ck.KeyType{ck.KeyEC, ck.KeyECMontgomery, ck.KeyECEdwards}
	for _, id := range []ck.Mechanism{ck.ECDH1Derive, ck.ECDH1CofactorDerive} {
		all = append(all, &mechanisms.Mechanism{ID: id, Keys: agreeing, Suits: eddsa.Agrees, Param: mechanisms.ParsedByStarter, Derive: deriveECDH})
	}
	keys := eckey.KeyType(ck.KeyEC, 521)
	keys.MinSize = 192
	return mechanisms.Algorithm{KeyTypes: []*mechanisms.KeyType{keys}, Mechanisms: all}
}
