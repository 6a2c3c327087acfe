package mechanisms

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/warphsm/warphsm/ck"
)

const (
	// leastRandomIV is the random bits that NIST SP 800-38D, 8.2.2, asks of an IV. A wrapped key gets no fewer.
	leastRandomIV = 96
	// leastRandomMessageIV admits TLS 1.2, which has 32 fixed bits in 96.
	leastRandomMessageIV = 64
)

// InMessages lets a cipher whose parameter is ck.GCMParams serve C_EncryptMessage and its kin.
func (m *Mechanism) InMessages() *Mechanism {
	m.AEAD = true
	return m
}

// Single returns the parameter with which an ordinary operation does the work of a message.
func Single(p *ck.MessageParams) []byte {
	return ck.Flatten(&ck.GCMParams{IV: p.IV, AAD: p.AAD, TagBits: 8 * uint64(len(p.Tag))})
}

// GenerateIV fills the bits of an IV that are not fixed, for the message that follows count others.
func GenerateIV(p *ck.MessageParams, count uint64) error {
	if p.Generator == ck.NoGenerate {
		return nil
	}
	if p.Generator > ck.GenerateCounterXOR || p.FixedBits >= 8*uint64(len(p.IV)) {
		return ck.MechanismParamInvalid.Errorf("there is no IV generator %d, or the IV has no bits for it", p.Generator)
	}
	free, open := 8*uint64(len(p.IV))-p.FixedBits, p.IV[p.FixedBits/8:]
	first, fixed := open[0], ^byte(0xFF>>(p.FixedBits%8))
	switch p.Generator {
	case ck.Generate, ck.GenerateRandom:
		if free < leastRandomMessageIV {
			return ck.MechanismParamInvalid.Errorf("a random IV needs %d bits that are not fixed", leastRandomMessageIV)
		}
		_, _ = rand.Read(open) // it cannot fail
	default:
		if uint64(bits.Len64(count)) > free {
			return ck.MechanismParamInvalid.Errorf("the IV's counter of %d bits is used up", free)
		}
		if p.Generator == ck.GenerateCounter {
			clear(open)
		}
		var counter [8]byte
		binary.BigEndian.PutUint64(counter[:], count)
		n := min(len(open), len(counter))
		subtle.XORBytes(open[len(open)-n:], open[len(open)-n:], counter[len(counter)-n:])
	}
	open[0] = open[0]&^fixed | first&fixed
	return nil
}

// WrappingInMessages lets such a cipher serve C_WrapKeyAuthenticated too. The parameter is then
// ck.MessageParams, and the wrapped key is IV‖ciphertext‖tag. The token draws the IV itself: with one
// repeated, a known key would reveal any other.
func (m *Mechanism) WrappingInMessages() *Mechanism {
	m.Wrap, m.Unwrap, m.Authenticated = m.startSealing, m.startOpening, true
	return m.InMessages()
}

func (m *Mechanism) messageParams(flat []byte) (*ck.MessageParams, error) {
	p := new(ck.MessageParams)
	if ck.Parse(slices.Clone(flat), p) != nil {
		return nil, ck.MechanismInvalid.Errorf("%v wraps only through C_WrapKeyAuthenticated and C_UnwrapKeyAuthenticated", m.ID)
	}
	return p, nil
}

func (m *Mechanism) startSealing(key *Key, param []byte) (Operation, error) {
	p, err := m.messageParams(param)
	if err != nil {
		return nil, err
	}
	if size := 8 * uint64(len(p.IV)); p.Generator != ck.Generate && p.Generator != ck.GenerateRandom || size-min(size, p.FixedBits) < leastRandomIV {
		return nil, ck.MechanismParamInvalid.Errorf("wrapping needs CKG_GENERATE or CKG_GENERATE_RANDOM, and %d bits of IV that are not fixed", leastRandomIV)
	}
	size := func(in []byte) (int, error) { return len(p.IV) + len(in) + len(p.Tag), nil }
	return NewMessage(MaxMessage, ck.DataLenRange, size, func(out, in []byte) (int, error) {
		for drawn := false; !drawn; drawn = !fitsPaddedKeyWrap(p.IV) {
			if err := GenerateIV(p, 0); err != nil {
				return 0, err
			}
		}
		sealed, err := m.Run(Encrypt, key, Single(p), in)
		return copy(out, slices.Concat(p.IV, sealed)), err
	}), nil
}

// fitsPaddedKeyWrap reports whether the counter blocks of an IV look like the one block in which RFC 5649 puts a
// short key: four free bytes, a length under 9, and eight free bytes. Wrapping those would give the key stream.
func fitsPaddedKeyWrap(iv []byte) bool { return len(iv) == 12 && binary.BigEndian.Uint32(iv[4:]) <= 8 }

// startOpening takes the IV and the tag from the parameter, so its input is the ciphertext alone.
func (m *Mechanism) startOpening(key *Key, param []byte) (Operation, error) {
	p, err := m.messageParams(param)
	if err != nil {
		return nil, err
	}
	size := func(in []byte) (int, error) { return len(in), nil }
	return NewMessage(MaxMessage, ck.EncryptedDataLenRange, size, func(out, in []byte) (int, error) {
		plain, err := m.Run(Decrypt, key, Single(p), slices.Concat(in, p.Tag))
		defer clear(plain)
		return copy(out, plain), err
	}), nil
}
