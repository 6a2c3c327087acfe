package modes

import (
	"bytes"
	"crypto/cipher"
	"slices"
	"sync"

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

// A keyed is a running AEAD. It and its functions serve again, since making them costs more than a short message.
type keyed struct {
	mechanisms.Message
	mode   AEAD
	key    *mechanisms.Key
	aead   cipher.AEAD
	params ck.GCMParams
	flat   []byte // holds the parameters, if they are short
	// blank is the Message before its first input.
	blank mechanisms.Message
}

// start finds the cipher, and copies its parameters. Tags is how many of them the input has beside the message.
func (k *keyed) start(a AEAD, key *mechanisms.Key, param []byte, tags int) (err error) {
	const maxKept = 256
	if len(param) > maxKept {
		param = bytes.Clone(param)
	} else {
		k.flat = append(k.flat[:0], param...)
		param = k.flat
	}
	if err = ck.Parse(param, &k.params); err == nil {
		k.aead, err = a.New(key, &k.params)
	}
	if err != nil {
		return err
	}
	limit := mechanisms.MaxMessage
	if a.Longest != nil {
		limit = min(limit, a.Longest(k.params.IV))
	}
	k.Message, k.mode, k.key, k.InPlace = k.blank, a, key, true
	k.Limit(limit + tags*k.aead.Overhead())
	return nil
}

func (k *keyed) end() {
	k.End()
	clear(k.flat)
	*k = keyed{flat: k.flat, blank: k.blank}
}

// sealing gives each part's ciphertext at once, because clients leave room for only the tag in
// their last call. It still keeps the parts: crypto/cipher finds a tag only for a whole message.
type sealing struct {
	keyed
	stream cipher.Stream
}

var idleSealings = sync.Pool{New: func() any {
	s := new(sealing)
	size := func(in []byte) (int, error) { return len(in) + s.aead.Overhead(), nil }
	s.blank = *mechanisms.NewMessage(0, ck.DataLenRange, size, func(out, in []byte) (int, error) {
		return len(s.aead.Seal(out[:0], s.params.IV, in, s.params.AAD)), nil
	})
	return s
}}

func (a AEAD) encrypt(key *mechanisms.Key, param []byte) (mechanisms.Operation, error) {
	s := idleSealings.Get().(*sealing)
	if err := s.start(a, key, param, 0); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *sealing) End() {
	s.end()
	s.stream = nil
	idleSealings.Put(s)
}

func (s *sealing) Size(in []byte, final bool) (int, error) {
	return len(in) + mechanisms.FinalSize(s.aead.Overhead(), final), s.Admit(in)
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
		s.stream = s.mode.Stream(s.key, s.params.IV)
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

// opening releases no plaintext until the tag has been checked.
type opening struct{ keyed }

var idleOpenings = sync.Pool{New: func() any {
	o := new(opening)
	o.blank = *mechanisms.NewMessage(0, ck.EncryptedDataLenRange, o.size, o.open)
	return o
}}

func (a AEAD) decrypt(key *mechanisms.Key, param []byte) (mechanisms.Operation, error) {
	o := idleOpenings.Get().(*opening)
	if err := o.start(a, key, param, 1); err != nil {
		return nil, err
	}
	return o, nil
}

func (o *opening) size(in []byte) (int, error) {
	if len(in) < o.aead.Overhead() {
		return 0, ck.EncryptedDataLenRange.Errorf("the ciphertext is shorter than its tag")
	}
	return len(in) - o.aead.Overhead(), nil
}

func (o *opening) open(out, in []byte) (int, error) {
	if _, err := o.aead.Open(out[:0], o.params.IV, in, o.params.AAD); err != nil {
		return 0, ck.EncryptedDataInvalid.Errorf("the tag is wrong")
	}
	return len(out), nil
}

func (o *opening) End() {
	o.end()
	idleOpenings.Put(o)
}
