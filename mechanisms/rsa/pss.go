package rsa

import (
	"bytes"
	"crypto/rand"
	"crypto/sha512"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

// pss is EMSA-PSS (RFC 8017, 9.1).
type pss struct {
	hash, mask *mechanisms.Hash
	saltSize   int
}

func pssMechanism(id ck.Mechanism, message *mechanisms.Hash) *mechanisms.Mechanism {
	start := func(key *mechanisms.Key, param []byte) (mechanisms.Operation, error) {
		s, err := parsePSS(keyOf(key).bits(), param, message)
		if err != nil {
			return nil, err
		}
		return mechanisms.StartSigning(key, scheme{s}, message), nil
	}
	return &mechanisms.Mechanism{ID: id, Keys: []ck.KeyType{ck.KeyRSA}, Param: mechanisms.ParsedByStarter, Sign: start, Verify: start}
}

func parsePSS(bits int, param []byte, message *mechanisms.Hash) (s *pss, err error) {
	var p ck.PSSParams
	if err := ck.Parse(param, &p); err != nil {
		return nil, err
	}
	s = &pss{saltSize: int(p.SaltLen)}
	if s.hash, s.mask, err = findHashes(p.Hash, p.MGF); err != nil {
		return nil, err
	}
	if message != nil && message != s.hash {
		return nil, ck.MechanismParamInvalid.Errorf("the parameter of PSS must name the mechanism's hash")
	}
	if room := (bits+6)/8 - s.hash.Size - 2; p.SaltLen > uint64(room) {
		return nil, ck.MechanismParamInvalid.Errorf("the PSS salt has at most %d bytes", room)
	}
	return s, nil
}

func (s *pss) admit(_ *parsedKey, digest []byte) error {
	return mechanisms.CheckDigestSize(digest, s.hash.Size)
}

// parts returns the places of maskedDB and H in a block as long as the modulus.
func (s *pss) parts(k *parsedKey, block []byte) (db, h []byte) {
	encoded := block[len(block)-(k.bits()+6)/8 : len(block)-1]
	return encoded[:len(encoded)-s.hash.Size], encoded[len(encoded)-s.hash.Size:]
}

func (s *pss) encode(k *parsedKey, block, digest []byte) {
	clear(block)
	db, h := s.parts(k, block)
	salt := db[len(db)-s.saltSize:]
	_, _ = rand.Read(salt) // it cannot fail
	s.seal(h, digest, salt)
	db[len(db)-len(salt)-1], block[len(block)-1] = 1, 0xbc
	mask(s.mask, db, h)
	db[0] &= topMask(k)
}

func (s *pss) matches(k *parsedKey, block, digest []byte) bool {
	db, h := s.parts(k, block)
	if block[len(block)-1] != 0xbc || block[0]>>((k.bits()-1)%8) != 0 {
		return false
	}
	mask(s.mask, db, h)
	db[0] &= topMask(k)
	padding, salt := db[:len(db)-s.saltSize], db[len(db)-s.saltSize:]
	var room [sha512.Size]byte
	return string(bytes.TrimLeft(padding, "\x00")) == "\x01" && bytes.Equal(h, s.seal(room[:len(h)], digest, salt))
}

// topMask has the bits of the first byte that keep an encoded message a bit shorter than the modulus.
func topMask(k *parsedKey) byte { return 0xff >> (-(k.bits() - 1) & 7) }

var pssZeros [8]byte

func (s *pss) seal(h, digest, salt []byte) []byte {
	d := s.hash.Start()
	defer d.End()
	_, _ = d.Update(nil, pssZeros[:])
	_, _ = d.Update(nil, digest)
	return h[:copy(h, d.Sum(salt))]
}
