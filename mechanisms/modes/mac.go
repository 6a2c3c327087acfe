package modes

import (
	"crypto/cipher"
	"encoding/binary"
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

// minTag is the shortest tag of a _GENERAL mechanism, which is that of payment cards.
const minTag = 4

// A macKind is CMAC (NIST SP 800-38B) or CBC-MAC. The parameter of a general one begins with the tag's length.
type macKind struct{ cmac, general bool }

// CBCMAC describes algorithm 1 of ISO/IEC 9797-1 with its padding 1, zeros, from an optional IV.
func CBCMAC(whole, general ck.Mechanism, keyType ck.KeyType) []*mechanisms.Mechanism {
	return []*mechanisms.Mechanism{
		mac(whole, keyType, mechanisms.ParsedByStarter, macKind{}),
		mac(general, keyType, mechanisms.ParsedByStarter, macKind{general: true}),
	}
}

func mac(id ck.Mechanism, keyType ck.KeyType, check func([]byte) error, kind macKind) *mechanisms.Mechanism {
	start := func(key *mechanisms.Key, iv []byte) (_ mechanisms.Operation, err error) {
		length := BlockSize
		if kind.general {
			if length, iv, err = mechanisms.TagLength(iv, minTag, BlockSize); err != nil {
				return nil, err
			}
		}
		if len(iv) != 0 && len(iv) != BlockSize {
			return nil, ck.MechanismParamInvalid.Errorf("the IV has %d bytes, and must have %d or none", len(iv), BlockSize)
		}
		op := new(tagging)
		op.State, op.Length = &op.chain, length
		if op.chain.start(key, iv); kind.cmac {
			op.chain.subkeys = BlockOf(key)
		}
		return op, nil
	}
	return &mechanisms.Mechanism{ID: id, Keys: []ck.KeyType{keyType}, Param: check, Sign: start, Verify: start}
}

type tagging struct {
	mechanisms.Tagging
	chain chain
}

func (t *tagging) End() { *t = tagging{} }

// A chain is CBC that keeps only its last block. It holds back the input that may be that block.
type chain struct {
	mode cipher.BlockMode
	// subkeys is the cipher again for CMAC, and nil where zeros pad.
	subkeys cipher.Block
	last    [BlockSize]byte
	held    int
	room    [16 * BlockSize]byte
}

func (c *chain) start(key *mechanisms.Key, iv []byte) {
	copy(c.room[:], iv)
	c.mode = modeOf(key, cipher.NewCBCEncrypter, c.room[:BlockSize])
}

func (c *chain) Write(in []byte) (int, error) {
	n := copy(c.last[c.held:], in)
	if c.held += n; n == len(in) {
		return n, nil
	}
	c.mode.CryptBlocks(c.room[:], c.last[:])
	end := n + (len(in)-n-1)/BlockSize*BlockSize
	for part := range slices.Chunk(in[n:end], len(c.room)) {
		c.mode.CryptBlocks(c.room[:], part)
	}
	c.held = copy(c.last[:], in[end:])
	return len(in), nil
}

// fill pads the input so far with zeros, to whole blocks.
func (c *chain) fill() {
	clear(c.last[c.held:])
	c.held = BlockSize
}

func (c *chain) Sum(b []byte) []byte {
	if c.subkeys == nil {
		c.fill()
	} else {
		zeros := c.room[:BlockSize]
		clear(zeros)
		c.subkeys.Encrypt(zeros, zeros)
		MaskLast(&c.last, c.held, (*[BlockSize]byte)(zeros))
	}
	c.mode.CryptBlocks(c.last[:], c.last[:])
	return append(b, c.last[:]...)
}

// MaskLast pads CMAC's last block, which has that many bytes, and adds the subkey that comes from l,
// an encrypted block of zeros.
func MaskLast(last *[BlockSize]byte, size int, l *[BlockSize]byte) {
	high, low := double(binary.BigEndian.Uint64(l[:]), binary.BigEndian.Uint64(l[8:]))
	if size < BlockSize {
		clear(last[size:])
		last[size] = 0x80
		high, low = double(high, low)
	}
	binary.BigEndian.PutUint64(last[:], binary.BigEndian.Uint64(last[:])^high)
	binary.BigEndian.PutUint64(last[8:], binary.BigEndian.Uint64(last[8:])^low)
}

// double multiplies by x in GF(2¹²⁸).
func double(high, low uint64) (uint64, uint64) { return high<<1 | low>>63, low<<1 ^ 0x87&-(high>>63) }
