package keystore

import (
	"bytes"
	"crypto/ecdh"
	"crypto/rand"
	"fmt"
)

// Without the token key, a secret can still be stored: it is sealed under a deposit key. That key is
// agreed with an X25519 key of the token's, so the token key opens the record too.

// envelopeSize is that of the depositor's public key, which goes with each of its records.
const envelopeSize = 32

func (k *Key) receiver() *ecdh.PrivateKey {
	scalar := keyedHash(k.part(sealPart), []byte("receiver"))
	defer clear(scalar[:])
	private, _ := ecdh.X25519().NewPrivateKey(scalar[:]) // any 32 bytes will do
	return private
}

// NewDepositKey returns a key that seals secrets for this token, and opens only those. Release it.
func (t *Txn) NewDepositKey() (*Key, error) {
	receiver, err := need(t.reader, receiverKey)
	if err != nil {
		return nil, err
	}
	private, err := ecdh.X25519().GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	return agree(t.Serial, private, receiver, private.PublicKey().Bytes())
}

func agree(serial string, private *ecdh.PrivateKey, peer, envelope []byte) (*Key, error) {
	var shared []byte
	public, err := ecdh.X25519().NewPublicKey(peer)
	if err == nil {
		shared, err = private.ECDH(public)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	defer clear(shared)
	k, err := blankKey(serial)
	if err != nil {
		return nil, err
	}
	k.envelope = envelope
	*(*[partSize]byte)(k.part(sealPart)) = keyedHash(shared, []byte("deposit"), envelope)
	return k, nil
}

// Deposited reports whether this deposit key sealed a record. A nil key sealed none.
func (k *Key) Deposited(r *Record) bool {
	return k != nil && r.Envelope != nil && bytes.Equal(k.envelope, r.Envelope)
}

// opener returns the key that a record's secret is sealed under. Release it.
func (k *Key) opener(r *Record) (*Key, error) {
	if r.Envelope != nil && !k.Deposited(r) {
		return agree(k.serial, k.receiver(), r.Envelope, r.Envelope)
	}
	k.Retain()
	return k, nil
}
