package rsa

import (
	"bytes"
	"crypto/rand"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

// pssScheme is RSASSA-PSS (RFC 8017, 8.1 and 9.1). The standard library has no empty salt, and one hash for both jobs.
type pssScheme struct {
	hash, mask *mechanisms.Hash
	saltSize   int
}

func pssMechanism(id ck.Mechanism, message *mechanisms.Hash) *mechanisms.Mechanism {
	start := func(key *mechanisms.Key, param []byte) (mechanisms.Operation, error) {
		s, err := parsePSS(key, param, message)
		if err != nil {
			return nil, err
		}
		return mechanisms.StartSigning(key, s, message), nil
	}
	return &mechanisms.Mechanism{ID: id, Keys: []ck.KeyType{ck.KeyRSA}, Param: mechanisms.ParsedByStarter, Sign: start, Verify: start}
}

func parsePSS(key *mechanisms.Key, param []byte, message *mechanisms.Hash) (s *pssScheme, err error) {
	var p ck.PSSParams
	if err := ck.Parse(param, &p); err != nil {
		return nil, err
	}
	s = &pssScheme{saltSize: int(p.SaltLen)}
	if s.hash, s.mask, err = findHashes(p.Hash, p.MGF); err != nil {
		return nil, err
	}
	if message != nil && message != s.hash {
		return nil, ck.MechanismParamInvalid.Errorf("the parameter of PSS must name the mechanism's hash")
	}
	if room := (keyOf(key).N.BitLen()+6)/8 - s.hash.Size - 2; p.SaltLen > uint64(room) {
		return nil, ck.MechanismParamInvalid.Errorf("the PSS salt has at most %d bytes", room)
	}
	return s, nil
}

func (*pssScheme) Size(key *mechanisms.Key) int { return keyOf(key).Size() }

// parts returns the places of maskedDB and H in a block as long as the modulus.
func (s *pssScheme) parts(k *parsedKey, block []byte) (db, h []byte) {
	encoded := block[len(block)-(k.N.BitLen()+6)/8 : len(block)-1]
	return encoded[:len(encoded)-s.hash.Size], encoded[len(encoded)-s.hash.Size:]
}

// encode is EMSA-PSS-ENCODE, in a block as long as the modulus.
func (s *pssScheme) encode(k *parsedKey, digest, salt []byte) []byte {
	block := make([]byte, k.Size())
	db, h := s.parts(k, block)
	copy(h, digestOf(s.hash, make([]byte, 8), digest, salt))
	copy(db[len(db)-len(salt):], salt)
	db[len(db)-len(salt)-1], block[len(block)-1] = 1, 0xbc
	mask(s.mask, db, h)
	db[0] &= 0xff >> (-(k.N.BitLen() - 1) & 7)
	return block
}

func (s *pssScheme) Sign(key *mechanisms.Key, out, digest []byte) (int, error) {
	if err := mechanisms.CheckDigestSize(digest, s.hash.Size); err != nil {
		return 0, err
	}
	k, salt := keyOf(key), make([]byte, s.saltSize)
	_, _ = rand.Read(salt) // it cannot fail
	signature, err := k.private(s.encode(k, digest, salt), ck.FunctionFailed)
	return copy(out, signature), err
}

// Verify finds the salt, and encodes the digest with it again.
func (s *pssScheme) Verify(key *mechanisms.Key, digest, signature []byte) error {
	if err := mechanisms.CheckDigestSize(digest, s.hash.Size); err != nil {
		return err
	}
	k := keyOf(key)
	block, err := k.recover(signature)
	if err != nil {
		return err
	}
	db, h := s.parts(k, bytes.Clone(block))
	mask(s.mask, db, h)
	return mechanisms.Verdict(bytes.Equal(block, s.encode(k, digest, db[len(db)-s.saltSize:])))
}
