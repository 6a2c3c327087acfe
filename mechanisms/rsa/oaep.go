package rsa

import (
	"bytes"
	"crypto/rand"
	"crypto/subtle"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

// oaep is RSAES-OAEP (RFC 8017, 7.1) with its options.
type oaep struct {
	hash, mask *mechanisms.Hash
	labelHash  []byte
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
		o, err := parseOAEP(param)
		if err != nil {
			return nil, err
		}
		return start(key, o), nil
	}
}

func parseOAEP(param []byte) (*oaep, error) {
	var p ck.OAEPParams
	if err := ck.Parse(param, &p); err != nil {
		return nil, err
	}
	return newOAEP(&p)
}

func newOAEP(p *ck.OAEPParams) (o *oaep, err error) {
	// pkcs11-tool leaves the source at 0 when there is no label.
	if p.Source != ck.DataSpecified && (p.Source != 0 || len(p.Label) > 0) {
		return nil, ck.MechanismParamInvalid.Errorf("the source of an OAEP label must be CKZ_DATA_SPECIFIED")
	}
	o = new(oaep)
	if o.hash, o.mask, err = findHashes(p.Hash, p.MGF); err == nil {
		d := o.hash.Start()
		defer d.End()
		o.labelHash = bytes.Clone(d.Sum(p.Label))
	}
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
	copy(db, o.labelHash)
	copy(db[len(db)-len(message):], message)
	db[len(db)-len(message)-1] = 1
	mask(o.mask, db, seed)
	copy(maskedSeed, seed)
	mask(o.mask, maskedSeed, db)
	return k.public(block, ck.FunctionFailed)
}

// decrypt fails with no cause, since telling two apart breaks OAEP (Manger, 2001).
func (o *oaep) decrypt(k *parsedKey, ciphertext []byte) ([]byte, error) {
	if block, err := k.private(ciphertext, ck.EncryptedDataInvalid); err == nil {
		defer clear(block)
		if message, ok := o.open(k, block, ciphertext); ok {
			return bytes.Clone(message), nil
		}
	}
	return nil, ck.EncryptedDataInvalid
}

// open unmasks a block in place. Until its verdict, no branch and no address depends on the block.
func (o *oaep) open(_ *parsedKey, block, _ []byte) (message []byte, ok bool) {
	if len(block) < o.overhead() {
		return nil, false
	}
	seed, db := block[1:][:o.hash.Size], block[1+o.hash.Size:]
	mask(o.mask, seed, db)
	mask(o.mask, db, seed)
	good := subtle.ConstantTimeByteEq(block[0], 0) & subtle.ConstantTimeCompare(db[:len(seed)], o.labelHash)
	length, separated := 0, 0
	for _, b := range db[len(seed):] {
		length += separated
		separated |= subtle.ConstantTimeByteEq(b, 1)
		good &= separated | subtle.ConstantTimeByteEq(b, 0)
	}
	if good&separated != 1 {
		return nil, false
	}
	return db[len(db)-length:], true
}
