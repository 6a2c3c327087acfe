// Package sha describes SHA-1, SHA-2 and SHA-3, which come from the standard library.
package sha

import (
	"crypto"
	"crypto/sha1" //nolint:gosec // existing clients still ask for it
	"crypto/sha256"
	_ "crypto/sha3" // for crypto.Hash.New
	"crypto/sha512"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

// The hashes.
var (
	SHA1   = &mechanisms.Hash{ID: ck.SHA1, New: sha1.New, Size: 20, Standard: crypto.SHA1, MGF: ck.MGF1SHA1, KDF: ck.KDFSHA1}
	SHA224 = &mechanisms.Hash{ID: ck.SHA224, New: sha256.New224, Size: 28, Standard: crypto.SHA224, MGF: ck.MGF1SHA224, KDF: ck.KDFSHA224}
	SHA256 = &mechanisms.Hash{ID: ck.SHA256, New: sha256.New, Size: 32, Standard: crypto.SHA256, MGF: ck.MGF1SHA256, KDF: ck.KDFSHA256}
	SHA384 = &mechanisms.Hash{ID: ck.SHA384, New: sha512.New384, Size: 48, Standard: crypto.SHA384, MGF: ck.MGF1SHA384, KDF: ck.KDFSHA384}
	SHA512 = &mechanisms.Hash{ID: ck.SHA512, New: sha512.New, Size: 64, Standard: crypto.SHA512, MGF: ck.MGF1SHA512, KDF: ck.KDFSHA512}

	SHA3_224 = &mechanisms.Hash{ID: ck.SHA3_224, New: crypto.SHA3_224.New, Size: 28, Standard: crypto.SHA3_224, MGF: ck.MGF1SHA3_224, KDF: ck.KDFSHA3_224}
	SHA3_256 = &mechanisms.Hash{ID: ck.SHA3_256, New: crypto.SHA3_256.New, Size: 32, Standard: crypto.SHA3_256, MGF: ck.MGF1SHA3_256, KDF: ck.KDFSHA3_256}
	SHA3_384 = &mechanisms.Hash{ID: ck.SHA3_384, New: crypto.SHA3_384.New, Size: 48, Standard: crypto.SHA3_384, MGF: ck.MGF1SHA3_384, KDF: ck.KDFSHA3_384}
	SHA3_512 = &mechanisms.Hash{ID: ck.SHA3_512, New: crypto.SHA3_512.New, Size: 64, Standard: crypto.SHA3_512, MGF: ck.MGF1SHA3_512, KDF: ck.KDFSHA3_512}

	All = []*mechanisms.Hash{SHA1, SHA224, SHA256, SHA384, SHA512, SHA3_224, SHA3_256, SHA3_384, SHA3_512}
)

// Algorithm describes the digests.
func Algorithm() (a mechanisms.Algorithm) {
	for _, h := range All {
		a.Mechanisms = append(a.Mechanisms, h.Mechanism())
	}
	return a
}
