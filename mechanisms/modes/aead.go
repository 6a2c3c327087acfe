package modes

import (
	"bytes"
	"crypto/cipher"
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

// An AEAD is a cipher with a tag. Its parameter is ck.GCMParams.
type AEAD struct {
	// New checks the parameter. The cipher must work in place, and is used once.
	New func(key *mechanisms.Key, p *ck.GCMParams) (cipher.AEAD, error)
	// Stream gives the key stream of a message.
	Stream func(key *mechanisms.Key, iv []byte) cipher.Stream
	// Longest, if set, bounds the message.
	Longest func(iv []byte) int
}

// Mechanism describes the cipher under keys of a type.
func (a AEAD) Mechanism(id ck.Mechanism, keyType ck.KeyType) *mechanisms.Mechanism {
	return mechanisms.Cipher(id, keyType, mechanisms.ParsedByStarter, a.encrypt, a.decrypt)
}

// start returns the cipher, a copy of its parameters, and the length of the longest message.
func (a AEAD) start(key *mechanisms.Key, param []byte) (aead cipher.AEAD, p *ck.GCMParams, limit int, err error) {
	p, limit = new(ck.GCMParams), mechanisms.MaxMessage
	if err = ck.Parse(bytes.Clone(param), p); err == nil {
		aead, err = a.New(key, p)
	}
	if err == nil && a.Longest != nil {
		limit = min(limit, a.Longest(p.IV))
	}
	return aead, p, limit, err
}

func (a AEAD) encrypt(key *mechanisms.Key, param []byte) (mechanisms.Operation, error) {
	aead, p, limit, err := a.start(key, param)
	if err != nil {
		return nil, err
	}
	size := func(in []byte) (int, error) { return len(in) + aead.Overhead(), nil }
	op := mechanisms.NewMessage(limit, ck.DataLenRange, size, func(out, in []byte) (int, error) {
		return len(aead.Seal(out[:0], p.IV, in, p.AAD)), nil
	})
	op.InPlace = true
	return &sealing{Message: op, start: func() cipher.Stream { return a.Stream(key, p.IV) }, tagSize: aead.Overhead()}, nil
}

// sealing gives each part's ciphertext at once, because clients leave room for only the tag in
// their last call. It still keeps the parts: crypto/cipher finds a tag only for a whole message.
type sealing struct {
	*mechanisms.Message
	start   func() cipher.Stream
	tagSize int
	stream  cipher.Stream
}

func (s *sealing) Size(in []byte, final bool) (int, error) {
	return len(in) + mechanisms.FinalSize(s.tagSize, final), s.Admit(in)
}

func (s *sealing) Update(out, in []byte) (int, error) {
	if len(out) < len(in) {
		return len(in), ck.BufferTooSmall
	}
	sent := len(s.Parts)
	if _, err := s.Message.Update(nil, in); err != nil {
		return 0, err
	}
	if s.stream == nil {
		s.stream = s.start()
	}
	s.stream.XORKeyStream(out, s.Parts[sent:])
	return len(in), nil
}

func (s *sealing) Final(out, in []byte) (int, error) {
	sent := len(s.Parts)
	if sent == 0 {
		return s.Message.Final(out, in)
	}
	size, err := s.Size(in, true)
	if err != nil {
		return 0, err
	} else if len(out) < size {
		return size, ck.BufferTooSmall
	}
	s.Parts = append(slices.Grow(s.Parts, size), in...)
	sealed := s.Parts[:sent+size]
	if _, err := s.Run(sealed, s.Parts); err != nil {
		return 0, err
	}
	return copy(out, sealed[sent:]), nil
}

// decrypt releases no plaintext until the tag has been checked.
func (a AEAD) decrypt(key *mechanisms.Key, param []byte) (mechanisms.Operation, error) {
	aead, p, limit, err := a.start(key, param)
	if err != nil {
		return nil, err
	}
	size := func(in []byte) (int, error) {
		if len(in) < aead.Overhead() {
			return 0, ck.EncryptedDataLenRange.Errorf("the ciphertext is shorter than its tag")
		}
		return len(in) - aead.Overhead(), nil
	}
	op := mechanisms.NewMessage(limit+aead.Overhead(), ck.EncryptedDataLenRange, size, func(out, in []byte) (int, error) {
		if _, err := aead.Open(out[:0], p.IV, in, p.AAD); err != nil {
			return 0, ck.EncryptedDataInvalid.Errorf("the tag is wrong")
		}
		return len(out), nil
	})
	op.InPlace = true
	return op, nil
}
