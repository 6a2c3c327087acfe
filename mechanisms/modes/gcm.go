package modes

import (
	"crypto/cipher"
	"encoding/binary"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

const (
	gcmNonceSize  = 12
	gcmMinTagBits = 96
	gcmMaxTagBits = 128
)

var gcm = AEAD{New: newGCM, Stream: gcmStream}

func newGCM(key *mechanisms.Key, p *ck.GCMParams) (aead cipher.AEAD, err error) {
	switch {
	case p.TagBits < gcmMinTagBits || p.TagBits > gcmMaxTagBits || p.TagBits%8 != 0:
		err = ck.MechanismParamInvalid.Errorf("a GCM tag has %s bits, in whole bytes", mechanisms.Span(gcmMinTagBits, gcmMaxTagBits))
	case len(p.IV) == 0 || len(p.IV) != gcmNonceSize && p.TagBits != gcmMaxTagBits:
		err = ck.MechanismParamInvalid.Errorf("a GCM IV is never empty, and has %d bytes if the tag is shortened", gcmNonceSize)
	default:
		aead = modeOf(key, func(block cipher.Block, iv []byte) (aead cipher.AEAD) {
			if len(iv) == gcmNonceSize {
				aead, err = cipher.NewGCMWithTagSize(block, int(p.TagBits/8))
			} else {
				aead, err = cipher.NewGCMWithNonceSize(block, len(iv))
			}
			return aead
		}, p.IV)
	}
	return aead, err
}

// gcmStream starts behind J0 (NIST SP 800-38D, 7.1), whose encryption is the tag of an empty message.
func gcmStream(key *mechanisms.Key, iv []byte) cipher.Stream {
	aead, _ := newGCM(key, &ck.GCMParams{IV: iv, TagBits: gcmMaxTagBits})
	block, counter := BlockOf(key), aead.Seal(nil, iv, nil, nil)
	block.Decrypt(counter, counter)
	first := binary.BigEndian.Uint32(counter[gcmNonceSize:]) + 1
	from := func(count uint32) cipher.Stream {
		return cipher.NewCTR(block, binary.BigEndian.AppendUint32(counter[:gcmNonceSize], count))
	}
	return &wrappingCounter{from(first), from(0), (1<<32 - int(first)) * BlockSize}
}

// A wrappingCounter counts in 32 bits, where CTR would carry.
type wrappingCounter struct {
	before, after cipher.Stream
	left          int
}

func (w *wrappingCounter) XORKeyStream(dst, src []byte) {
	n := min(len(src), w.left)
	w.left -= n
	w.before.XORKeyStream(dst, src[:n])
	w.after.XORKeyStream(dst[n:], src[n:])
}
