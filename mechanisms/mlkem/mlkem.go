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
		mlkem.NewDecapsulationKeyFromSeed512, mlkem.NewDecapsulationKey512, mlkem.NewEncapsulationKey512),
	parameterSet(ck.MLKEM768, 2, mlkem.EncapsulationKeySize768, mlkem.DecapsulationKeySize768, mlkem.CiphertextSize768,
		mlkem.NewDecapsulationKeyFromSeed768, mlkem.NewDecapsulationKey768, mlkem.NewEncapsulationKey768),
	parameterSet(ck.MLKEM1024, 3, mlkem.EncapsulationKeySize1024, mlkem.DecapsulationKeySize1024, mlkem.CiphertextSize1024,
		mlkem.NewDecapsulationKeyFromSeed1024, mlkem.NewDecapsulationKey1024, mlkem.NewEncapsulationKey1024),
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

type encapsulationKey interface {
	Bytes() []byte
	EncapsulateInternal(m *[messageSize]byte) (secret, ciphertext []byte)
}

type decapsulationKey interface {
	Decapsulate(ciphertext []byte) (secret []byte, err error)
}

const messageSize = 32

// A half is the Parsed form of a key.
type half struct {
	pqkey.Encoded
	public  encapsulationKey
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
) *pqkey.Set {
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
			if err != nil || !agree(key.EncapsulationKey(), key) {
				return nil
			}
			return key.EncapsulationKey().Bytes()
		},
		ParsePublic: func(public []byte) (any, error) {
			key, err := parsePublic(public) // with the modulus check of section 7.2
			encoded := slices.Concat(public, new(sha3.Sum256(public))[:])
			return &half{Encoded: pqkey.Encoded{Set: set, Bytes: encoded, Rho: public[384*k:]}, public: key}, err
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
func agree(public encapsulationKey, private decapsulationKey) bool {
	var message [messageSize]byte
	_, _ = rand.Read(message[:]) // it cannot fail
	sent, ciphertext := public.EncapsulateInternal(&message)
	received, err := private.Decapsulate(ciphertext)
	return err == nil && subtle.ConstantTimeCompare(sent, received) == 1
}

func encapsulate(public *mechanisms.Key, _, ciphertext, secret []byte) error {
	halfOf(public).encapsulate(ciphertext, secret, nil)
	return nil
}

// encapsulate draws the message, unless it is given.
func (h *half) encapsulate(ciphertext, secret, given []byte) {
	var message [messageSize]byte
	if copy(message[:], given) == 0 {
		_, _ = rand.Read(message[:]) // it cannot fail
	}
	shared, sent := h.public.EncapsulateInternal(&message)
	copy(ciphertext, sent)
	copy(secret, shared)
	clear(shared[:cap(shared)])
	clear(message[:])
}

// decapsulate gives an unrelated secret for an altered ciphertext, and no error.
func decapsulate(private *mechanisms.Key, _, ciphertext, secret []byte) error {
	shared, err := halfOf(private).private.Decapsulate(ciphertext)
	copy(secret, shared)
	clear(shared)
	return err
}
