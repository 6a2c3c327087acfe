package scheme

import (
	"bytes"
	"crypto/rand"
	"crypto/subtle"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"

	"github.com/warphsm/warphsm/internal/der"
	"github.com/warphsm/warphsm/mechanisms/ec"
	"github.com/warphsm/warphsm/mechanisms/sm3"
	"github.com/warphsm/warphsm/mechanisms/sm4"
)

// An Envelope is the SM2EnvelopedKey of GB/T 35276, 7.4: a private key under SM4-ECB, and that SM4 key
// under the recipient's SM2 key.
type Envelope struct {
	CipherKey Ciphertext
	Public    []byte // x‖y
	Private   []byte
}

// ErrEnvelope is the one error for an envelope that does not open.
var ErrEnvelope = errors.New("the enveloped key is damaged, or is for another key")

var oidSM4ECB = asn1.ObjectIdentifier{1, 2, 156, 10197, 1, 104, 1}

type envelopeDER struct {
	Cipher          pkix.AlgorithmIdentifier
	CipherKey       asn1.RawValue
	Public, Private asn1.BitString
}

// DER returns the envelope in the standard's encoding.
func (e *Envelope) DER() []byte {
	return der.Of(envelopeDER{
		pkix.AlgorithmIdentifier{Algorithm: oidSM4ECB, Parameters: asn1.NullRawValue},
		asn1.RawValue{FullBytes: e.CipherKey.AppendDER(nil)}, der.Bits(der.Uncompressed(e.Public)), der.Bits(e.Private),
	})
}

// ParseEnvelope undoes DER. It also takes SM4's identifier with no mode.
func ParseEnvelope(encoded []byte) (*Envelope, error) {
	var fields envelopeDER
	if rest, err := asn1.Unmarshal(encoded, &fields); err != nil || len(rest) > 0 {
		return nil, ErrEnvelope
	}
	if oid := fields.Cipher.Algorithm; !oid.Equal(oidSM4ECB) && !oid.Equal(oidSM4ECB[:len(oidSM4ECB)-1]) {
		return nil, fmt.Errorf("the enveloped key uses the cipher %v, and only SM4-ECB is supported", oid)
	}
	cipherKey, err := ParseDERCiphertext(fields.CipherKey.FullBytes)
	public := fields.Public.Bytes
	if len(public) > ec.PointSize {
		public = bytes.TrimPrefix(public, []byte{4})
	}
	if err != nil || len(cipherKey.C2) != sm4.KeySize || len(public) != ec.PointSize {
		return nil, ErrEnvelope
	}
	return &Envelope{cipherKey, public, fields.Private.Bytes}, nil
}

// SealEnvelope envelopes the private value d, whose point is public.
func SealEnvelope(recipient, d, public []byte) (*Envelope, error) {
	e := &Envelope{Lay(make([]byte, Overhead+sm4.KeySize)), public, make([]byte, ec.ScalarSize)}
	var cipherKey [sm4.KeySize]byte
	var k [ec.ScalarSize]byte
	var shared [ec.PointSize]byte
	defer func() { clear(cipherKey[:]); clear(k[:]); clear(shared[:]) }()
	for sealed := false; !sealed; {
		_, _ = rand.Read(cipherKey[:])
		if envelopeNonce(&k, e.CipherKey.C1, cipherKey[:]) != nil {
			continue
		}
		if err := ec.SM2.Mult(shared[:], k[:], recipient); err != nil {
			return nil, err
		}
		sealed = Seal(e.CipherKey, shared[:], cipherKey[:])
	}
	memory := make([]byte, sm4.MemorySize)
	defer clear(memory)
	sm4.New(memory, cipherKey[:]).EncryptBlocks(e.Private, d)
	return e, nil
}

// envelopeNonce derives the k of the encryption, and its point C1, from the random SM4 key that it hides.
func envelopeNonce(k *[ec.ScalarSize]byte, c1, cipherKey []byte) error {
	sm3.Sum(k[:], []byte("SM2 envelope nonce"), cipherKey)
	return ec.SM2.PublicKey(c1, k[:])
}

// IsEnvelopeKey reports whether a ciphertext, with its message, was taken from the output of SealEnvelope.
func IsEnvelopeKey(c Ciphertext, message []byte) bool {
	var k [ec.ScalarSize]byte
	var c1 [ec.PointSize]byte
	defer clear(k[:])
	return len(message) == sm4.KeySize && envelopeNonce(&k, c1[:], message) == nil && subtle.ConstantTimeCompare(c1[:], c.C1) == 1
}

// Open writes the private value, given the recipient's.
func (e *Envelope) Open(d, recipient []byte) error {
	cipherKey := make([]byte, sm4.KeySize)
	defer clear(cipherKey)
	if Decrypt(cipherKey, recipient, e.CipherKey) != nil {
		return ErrEnvelope
	}
	return e.OpenWith(d, cipherKey)
}

// OpenWith is Open for a caller that has the SM4 key. The value stands alone, before a block of padding, or in
// either half of the 64 bytes of GM/T 0016; the public key shows which.
func (e *Envelope) OpenWith(d, cipherKey []byte) error {
	if len(e.Private) > 2*ec.ScalarSize {
		return ErrEnvelope
	}
	memory := make([]byte, sm4.MemorySize)
	defer clear(memory)
	block, public := sm4.New(memory, cipherKey), make([]byte, ec.PointSize)
	for rest := e.Private; len(rest) >= ec.ScalarSize; rest = rest[ec.ScalarSize:] {
		block.DecryptBlocks(d, rest[:ec.ScalarSize])
		if ec.SM2.PublicKey(public, d) == nil && subtle.ConstantTimeCompare(public, e.Public) == 1 {
			return nil
		}
	}
	clear(d)
	return ErrEnvelope
}
