package mldsa

import (
	"bytes"
	"crypto"
	"crypto/sha3"
	"encoding/asn1"
	"fmt"
	"slices"
	_ "unsafe" // for linkname

	"github.com/emmansun/gmsm/mldsa"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms/pqkey"
)

// Family has the three parameter sets.
var Family = &pqkey.Family{Type: ck.KeyMLDSA, SeedSize: mldsa.SeedSize, Sets: []*pqkey.Set{
	parameterSet(ck.MLDSA44, 17, 4, 4, mldsa.PublicKeySize44, mldsa.PrivateKeySize44, 2420,
		mldsa.NewKey44, mldsa.NewPrivateKey44, mldsa.NewPublicKey44, sign44, verify44),
	parameterSet(ck.MLDSA65, 18, 6, 5, mldsa.PublicKeySize65, mldsa.PrivateKeySize65, 3309,
		mldsa.NewKey65, mldsa.NewPrivateKey65, mldsa.NewPublicKey65, sign65, verify65),
	parameterSet(ck.MLDSA87, 19, 8, 7, mldsa.PublicKeySize87, mldsa.PrivateKeySize87, 4627,
		mldsa.NewKey87, mldsa.NewPrivateKey87, mldsa.NewPublicKey87, sign87, verify87),
}}

// gmsm's exported functions take neither an empty message, nor a digest, nor a message in parts. These are
// its ML-DSA.Sign_internal and ML-DSA.Verify_internal from μ on. Check their types when its version changes.

//go:linkname sign44 github.com/emmansun/gmsm/mldsa.(*PrivateKey44).signInternal
func sign44(key *mldsa.PrivateKey44, random, mu []byte) ([]byte, error)

//go:linkname sign65 github.com/emmansun/gmsm/mldsa.(*PrivateKey65).signInternal
func sign65(key *mldsa.PrivateKey65, random, mu []byte) ([]byte, error)

//go:linkname sign87 github.com/emmansun/gmsm/mldsa.(*PrivateKey87).signInternal
func sign87(key *mldsa.PrivateKey87, random, mu []byte) ([]byte, error)

//go:linkname verify44 github.com/emmansun/gmsm/mldsa.(*PublicKey44).verifyInternal
func verify44(key *mldsa.PublicKey44, signature, mu []byte) bool

//go:linkname verify65 github.com/emmansun/gmsm/mldsa.(*PublicKey65).verifyInternal
func verify65(key *mldsa.PublicKey65, signature, mu []byte) bool

//go:linkname verify87 github.com/emmansun/gmsm/mldsa.(*PublicKey87).verifyInternal
func verify87(key *mldsa.PublicKey87, signature, mu []byte) bool

// hashSize is that of tr, the hash of the public key, and of μ, the hash of tr and the message.
const hashSize = 64

// A half is the Parsed form of a key.
type half struct {
	pqkey.Encoded
	tr     []byte
	sign   func(random, mu []byte) ([]byte, error)
	verify func(signature, mu []byte) bool
}

// trOf finds tr in a private key, behind ρ and K.
func trOf(private []byte) []byte { return private[64:][:hashSize] }

type encoder interface{ Bytes() []byte }

type signer interface {
	encoder
	Public() crypto.PublicKey
}

func parameterSet[T any, Seeded signer, Public encoder, Private interface {
	*T
	signer
}](number uint64, arc, k, l, publicSize, privateSize, signatureSize int,
	fromSeed func([]byte) (Seeded, error), parsePrivate func([]byte) (Private, error), parsePublic func([]byte) (Public, error),
	sign func(Private, []byte, []byte) ([]byte, error), verify func(Public, []byte, []byte) bool,
) *pqkey.Set {
	set := new(pqkey.Set)
	*set = pqkey.Set{
		Number: number, Name: fmt.Sprintf("ml-dsa-%d%d", k, l), OID: asn1.ObjectIdentifier{2, 16, 840, 1, 101, 3, 4, 3, arc},
		PublicSize: publicSize, PrivateSize: privateSize, ResultSize: signatureSize,
		Scratch: pqkey.SizeOf[T](), MatrixSize: k * l * 256 * 4,
		Expand: func(seed []byte) (private, public []byte) {
			key, _ := fromSeed(seed) // it fails only for another length
			return key.Bytes(), key.Public().(Public).Bytes()
		},
		// tr vouches for all but K, which may be anything, and t0, which a signature tries.
		PublicOf: func(private []byte) []byte {
			key, err := parsePrivate(private)
			if err != nil {
				return nil
			}
			public, zeros := key.Public().(Public), make([]byte, hashSize)
			if !bytes.Equal(sha3.SumSHAKE256(public.Bytes(), hashSize), trOf(private)) {
				return nil
			}
			if signature, err := sign(key, zeros[:randomSize], zeros); err != nil || !verify(public, signature, zeros) {
				return nil
			}
			return public.Bytes()
		},
		ParsePublic: func(public []byte) (any, error) {
			key, err := parsePublic(public)
			encoded := slices.Concat(public, sha3.SumSHAKE256(public, hashSize))
			return &half{Encoded: pqkey.Encoded{Set: set, Bytes: encoded, Rho: public}, tr: encoded[len(public):],
				verify: func(signature, mu []byte) bool { return verify(key, signature, mu) }}, err
		},
		ParsePrivate: func(private, scratch []byte) (any, error) {
			key, err := parsePrivate(private)
			if err != nil {
				return nil, err
			}
			locked := Private(pqkey.Lock((*T)(key), scratch))
			return &half{Encoded: pqkey.Encoded{Set: set, Bytes: private, Rho: private}, tr: trOf(private),
				sign: func(random, mu []byte) ([]byte, error) { return sign(locked, random, mu) }}, nil
		},
	}
	return set
}
