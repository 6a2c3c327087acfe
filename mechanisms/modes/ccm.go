package modes

import (
	"crypto/cipher"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

// CCM is NIST SP 800-38C. That of gmsm gives a wrong tag when it encrypts in place.
var CCM = AEAD{
	New: func(key *mechanisms.Key, p *ck.GCMParams) (cipher.AEAD, error) {
		if len(p.IV) < 7 || len(p.IV) > 13 || p.TagBits < 32 || p.TagBits > 128 || p.TagBits%16 != 0 {
			return nil, ck.MechanismParamInvalid.Errorf("CCM takes a nonce of 7 to 13 bytes, and a tag of 32 to 128 bits in steps of 16")
		}
		c := &ccm{nonceSize: len(p.IV), tagSize: int(p.TagBits / 8)}
		c.stream = modeOf(key, cipher.NewCTR, ccmBlock(&c.header, 0, p.IV, 0))
		c.mac.start(key, nil)
		return c, nil
	},
	Stream: func(key *mechanisms.Key, nonce []byte) cipher.Stream {
		return modeOf(key, cipher.NewCTR, ccmBlock(new(ccmHeader), 0, nonce, 1))
	},
	Longest: func(nonce []byte) int { return 1<<(8*min(4, BlockSize-1-len(nonce))) - 1 },
}

// A ccm serves one message, under the nonce that it was made for. It has all its memory from the start,
// since what a step allocates must be erased, which is slow.
type ccm struct {
	nonceSize, tagSize int
	stream             cipher.Stream
	mac                chain
	header             ccmHeader
	tag                [BlockSize]byte
}

// ccmHeader is a block, and the length of the associated data.
type ccmHeader [BlockSize + 6]byte

func (c *ccm) NonceSize() int { return c.nonceSize }
func (c *ccm) Overhead() int  { return c.tagSize }

// ccmBlock lays out the first block of the MAC, or a counter block (appendix A).
func ccmBlock(room *ccmHeader, flags int, nonce []byte, number int) []byte {
	block := room[:BlockSize]
	binary.BigEndian.PutUint64(block[8:], uint64(number))
	block[0] = byte(flags | (BlockSize - 2 - len(nonce)))
	copy(block[1:], nonce)
	return block
}

// addMAC turns the first block of the key stream into the tag.
func (c *ccm) addMAC(nonce, plaintext, additional []byte) []byte {
	mac := &c.mac
	defer func() { *mac = chain{} }()
	header := ccmBlock(&c.header, min(1, len(additional))<<6|(c.tagSize-2)<<2, nonce, len(plaintext))
	switch size := len(additional); {
	case size >= 0xff00:
		header = binary.BigEndian.AppendUint32(append(header, 0xff, 0xfe), uint32(size))
	case size > 0:
		header = binary.BigEndian.AppendUint16(header, uint16(size))
	}
	_, _ = mac.Write(header)
	_, _ = mac.Write(additional)
	mac.fill()
	_, _ = mac.Write(plaintext)
	subtle.XORBytes(c.tag[:], c.tag[:], mac.Sum(mac.room[:0]))
	return c.tag[:c.tagSize]
}

func (c *ccm) Seal(dst, nonce, plaintext, additional []byte) []byte {
	c.stream.XORKeyStream(c.tag[:], c.tag[:])
	tag, all := c.addMAC(nonce, plaintext, additional), slices.Grow(dst, len(plaintext)+c.tagSize)[:len(dst)+len(plaintext)]
	c.stream.XORKeyStream(all[len(dst):], plaintext)
	return append(all, tag...)
}

var errCCM = errors.New("the CCM tag is wrong")

// Open decrypts aside, since the tag is that of the plaintext, which must not reach the caller unchecked.
func (c *ccm) Open(dst, nonce, sealed, additional []byte) ([]byte, error) {
	c.stream.XORKeyStream(c.tag[:], c.tag[:])
	plaintext := make([]byte, len(sealed)-c.tagSize)
	defer clear(plaintext)
	defer clear(c.tag[:])
	c.stream.XORKeyStream(plaintext, sealed[:len(plaintext)])
	if subtle.ConstantTimeCompare(c.addMAC(nonce, plaintext, additional), sealed[len(plaintext):]) != 1 {
		return nil, errCCM
	}
	return append(dst, plaintext...), nil
}
