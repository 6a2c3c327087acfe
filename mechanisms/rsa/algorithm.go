// Package rsa describes RSA: its keys and its paddings. Package primitive has the arithmetic.
package rsa

import (
	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/sha"
)

// Algorithm describes the key type and its mechanisms.
func Algorithm() mechanisms.Algorithm {
	unhashed := pkcs1Mechanism(ck.RSAPKCS, nil)
	unhashed.Encrypt, unhashed.Decrypt, unhashed.UnwrapInto = encryptPKCS1, decryptPKCS1, unwrapPKCS1
	all := []*mechanisms.Mechanism{
		{ID: ck.RSAPKCSKeyPairGen, Keys: []ck.KeyType{ck.KeyRSA}, GeneratePair: generate},
		unhashed.Wrapping(), pssMechanism(ck.RSAPKCSPSS, nil),
		oaepMechanism(), rawMechanism(), aesWrapMechanism(),
	}
	for h, id := range map[*mechanisms.Hash]struct{ pkcs1, pss ck.Mechanism }{
		sha.SHA1:     {ck.SHA1RSAPKCS, ck.SHA1RSAPKCSPSS},
		sha.SHA224:   {ck.SHA224RSAPKCS, ck.SHA224RSAPKCSPSS},
		sha.SHA256:   {ck.SHA256RSAPKCS, ck.SHA256RSAPKCSPSS},
		sha.SHA384:   {ck.SHA384RSAPKCS, ck.SHA384RSAPKCSPSS},
		sha.SHA512:   {ck.SHA512RSAPKCS, ck.SHA512RSAPKCSPSS},
		sha.SHA3_224: {ck.SHA3_224RSAPKCS, ck.SHA3_224RSAPKCSPSS},
		sha.SHA3_256: {ck.SHA3_256RSAPKCS, ck.SHA3_256RSAPKCSPSS},
		sha.SHA3_384: {ck.SHA3_384RSAPKCS, ck.SHA3_384RSAPKCSPSS},
		sha.SHA3_512: {ck.SHA3_512RSAPKCS, ck.SHA3_512RSAPKCSPSS},
	} {
		all = append(all, pkcs1Mechanism(id.pkcs1, h), pssMechanism(id.pss, h))
	}
	for _, m := range all {
		addBatches(m)
	}
	return mechanisms.Algorithm{KeyTypes: []*mechanisms.KeyType{keyType()}, Mechanisms: all}
}
