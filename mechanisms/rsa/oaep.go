package rsa

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

// oaep is RSAES-OAEP (RFC 8017, 7.1) with its options.
type oaep struct {
	hash, mask *mechanisms.Hash
	label      []byte
}

func oaepMechanism() *mechanisms.Mechanism {
	m := mechanisms.Cipher(ck.RSAPKCSOAEP, ck.KeyRSA, mechanisms.ParsedByStarter,
		withOAEP(func(key *mechanisms.Key, o *oaep) mechanisms.Operation {
			return startEncryption(key, o.overhead(), o.encrypt)
		}),
		withOAEP(func(key *mechanisms.Key, o *oaep) mechanisms.Operation { return startDecryption(key, o.decrypt) }),
	).Wrapping().Authenticating()
	m.Unwrap = withOAEP(func(key *mechanisms.Key, o *oaep) mechanisms.Operation {
		if key.Attributes().Bool(ck.Decrypt) { // it has nothing to give away
			return startDecryption(key, o.decrypt)
		}
		return startDecryption(key, o.decryptUnlessTemporary)
	})
	return m
}

func withOAEP(start func(*mechanisms.Key, *oaep) mechanisms.Operation) mechanisms.Starter {
	return func(key *mechanisms.Key, param []byte) (mechanisms.Operation, error) {
		var p ck.OAEPParams
		if err := ck.Parse(param, &p); err != nil {
			return nil, err
		}
		o, err := newOAEP(&p)
		if err != nil {
			return nil, err
		}
		return start(key, o), nil
	}
}

func newOAEP(p *ck.OAEPParams) (o *oaep, err error) {
	// pkcs11-tool leaves the source at 0 when there is no label.
	if p.Source != ck.DataSpecified && (p.Source != 0 || len(p.Label) > 0) {
		return nil, ck.MechanismParamInvalid.Errorf("the source of an OAEP label must be CKZ_DATA_SPECIFIED")
	}
	o = &oaep{label: bytes.Clone(p.Label)}
	o.hash, o.mask, err = findHashes(p.Hash, p.MGF)
	return o, err
}

func (o *oaep) overhead() int { return 2*o.hash.Size + 2 }

func (o *oaep) encrypt(k *parsedKey, message []byte) ([]byte, error) {
	seed := make([]byte, o.hash.Size)
	_, _ = rand.Read(seed) // it cannot fail
	return o.encryptWith(k, seed, message)
}

// encryptWith takes a message that fits, and clears the seed.
func (o *oaep) encryptWith(k *parsedKey, seed, message []byte) ([]byte, error) {
	block := make([]byte, k.Size())
	defer clear(block)
	defer clear(seed)
	maskedSeed, db := block[1:][:len(seed)], block[1+len(seed):]
	copy(db, digestOf(o.hash, o.label))
	copy(db[len(db)-len(message):], message)
	db[len(db)-len(message)-1] = 1
	mask(o.mask, db, seed)
	copy(maskedSeed, seed)
	mask(o.mask, maskedSeed, db)
	return k.public(block, ck.FunctionFailed)
}

func (o *oaep) decrypt(k *parsedKey, ciphertext []byte) ([]byte, error) {
	plain, err := k.Decrypt(nil, ciphertext, &rsa.OAEPOptions{Hash: o.hash.Standard, MGFHash: o.mask.Standard, Label: o.label})
	if err != nil {
		return nil, ck.EncryptedDataInvalid // with no cause, since telling two apart breaks OAEP (Manger, 2001)
	}
	return plain, nil
}
