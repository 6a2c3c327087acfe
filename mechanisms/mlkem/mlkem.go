// Package mlkem describes ML-KEM (FIPS 203). On the CPU, the lattice arithmetic comes from gmsm.
package mlkem

import (
	"crypto/rand"
	"crypto/sha3"
	"crypto/subtle"
	"encoding/asn1"
	"fmt"
	"slices"

	"github.com/emmansun/gmsm/mlkem"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/pqkey"
)

// Family has the three parameter sets.
var Family = &pqkey.Family{Type: ck.KeyMLKEM, SeedSize: mlkem.SeedSize, Sets: []*pqkey.Set{
	parameterSet(ck.MLKEM512, 1, mlkem.EncapsulationKeySize512, mlkem.DecapsulationKeySize512, mlkem.CiphertextSize512,
		mlkem.NewDecapsulationKeyFromSeed512, mlkem.NewDecapsulationKey512, mlkem.NewEncapsulationKey512, encapsulate512),
	parameterSet(ck.MLKEM768, 2, mlkem.EncapsulationKeySize768, mlkem.DecapsulationKeySize768, mlkem.CiphertextSize768,
		mlkem.NewDecapsulationKeyFromSeed768, mlkem.NewDecapsulationKey768, mlkem.NewEncapsulationKey768, encapsulate768),
	parameterSet(ck.MLKEM1024, 3, mlkem.EncapsulationKeySize1024, mlkem.DecapsulationKeySize1024, mlkem.CiphertextSize1024,
		mlkem.NewDecapsulationKeyFromSeed1024, mlkem.NewDecapsulationKey1024, mlkem.NewEncapsulationKey1024, encapsulate1024),
}}

// Algorithm describes the key type and its mechanisms.
func Algorithm() mechanisms.Algorithm {
	kem := &mechanisms.KEM{
		Size: func(key *mechanisms.Key) int { return halfOf(key).Set.ResultSize }, SecretSize: mlkem.SharedKeySize,
		Encapsulate: encapsulate, Decapsulate: decapsulate,
	}
	return mechanisms.Algorithm{KeyTypes: []*mechanisms.KeyType{Family.KeyType()}, Mechanisms: []*mechanisms.Mechanism{
		Family.Generation(ck.MLKEMKeyPairGen), {ID: ck.MLKEM, Keys: []ck.KeyType{ck.KeyMLKEM}, KEM: kem, Batches: batches()},
	}}
}

type encapsulationKey interface{ Bytes() []byte }

type decapsulationKey interface {
	Decapsulate(ciphertext []byte) (secret []byte, err error)
}

const messageSize = 32

type message = [messageSize]byte

// A half is the Parsed form of a key.
type half struct {
	pqkey.Encoded
	public  func(ciphertext []byte, m message) (secret []byte)
	private decapsulationKey
}

func halfOf(key *mechanisms.Key) *half {
	h, _ := key.Parsed.(*half)
	return h
}

func parameterSet[T any, Public encapsulationKey, Private interface {
	*T
	decapsulationKey
	Bytes() []byte
	EncapsulationKey() Public
}](number uint64, arc, publicSize, privateSize, ciphertextSize int,
	fromSeed, parsePrivate func([]byte) (Private, error), parsePublic func([]byte) (Public, error),
	encapsulate func(Public, []byte, message) []byte,
) *pqkey.Set {
	sender := func(key Public) func([]byte, message) []byte {
		return func(ciphertext []byte, m message) []byte { return encapsulate(key, ciphertext, m) }
	}
	k, set := publicSize/384, new(pqkey.Set)
	*set = pqkey.Set{
		Number: number, Name: fmt.Sprint("ml-kem-", 256*k), OID: asn1.ObjectIdentifier{2, 16, 840, 1, 101, 3, 4, 4, arc},
		PublicSize: publicSize, PrivateSize: privateSize, ResultSize: ciphertextSize,
		Scratch: pqkey.SizeOf[T](), MatrixSize: k * k * 256 * 2,
		Expand: func(seed []byte) (private, public []byte) {
			key, _ := fromSeed(seed) // it fails only for another length
			return key.Bytes(), key.EncapsulationKey().Bytes()
		},
		PublicOf: func(private []byte) []byte {
			key, err := parsePrivate(private) // with the hash check of section 7.3
			if err != nil || !agree(&half{public: sender(key.EncapsulationKey()), private: key}, ciphertextSize) {
				return nil
			}
			return key.EncapsulationKey().Bytes()
		},
		ParsePublic: func(public []byte) (any, error) {
			key, err := parsePublic(public) // with the modulus check of section 7.2
			encoded := slices.Concat(public, new(sha3.Sum256(public))[:])
			return &half{Encoded: pqkey.Encoded{Set: set, Bytes: encoded, Rho: public[384*k:]}, public: sender(key)}, err
		},
		ParsePrivate: func(private, scratch []byte) (any, error) {
			key, err := parsePrivate(private)
			if err != nil {
				return nil, err
			}
			locked := Private(pqkey.Lock((*T)(key), scratch))
			return &half{Encoded: pqkey.Encoded{Set: set, Bytes: private, Rho: private[2*384*k:]}, private: locked}, nil
		},
	}
	return set
}

// agree is the pairwise consistency test of section 7.1.
func agree(pair *half, ciphertextSize int) bool {
	ciphertext, sent := make([]byte, ciphertextSize), make([]byte, mlkem.SharedKeySize)
	pair.encapsulate(ciphertext, sent, nil)
	received, err := pair.private.Decapsulate(ciphertext)
	return err == nil && subtle.ConstantTimeCompare(sent, received) == 1
}

func encapsulate(public *mechanisms.Key, _, ciphertext, secret []byte) error {
	halfOf(public).encapsulate(ciphertext, secret, nil)
	return nil
}

// encapsulate draws the message, unless it is given.
func (h *half) encapsulate(ciphertext, secret, given []byte) {
	var m message
	if copy(m[:], given) == 0 {
		_, _ = rand.Read(m[:]) // it cannot fail
	}
	shared := h.public(ciphertext, m)
	copy(secret, shared)
	clear(shared[:cap(shared)])
}

// decapsulate gives an unrelated secret for an altered ciphertext, and no error.
func decapsulate(private *mechanisms.Key, _, ciphertext, secret []byte) error {
	shared, err := halfOf(private).private.Decapsulate(ciphertext)
	copy(secret, shared)
	clear(shared)
	return err
}
