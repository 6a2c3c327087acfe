//go:build !purego

package sm4

import (
	"encoding/binary"

	"golang.org/x/sys/cpu"
)

var hasVectors = cpu.X86.HasAVX512GFNI && cpu.X86.HasAVX512VPCLMULQDQ && cpu.X86.HasAVX512VL && cpu.X86.HasAVX512BW && cpu.X86.HasBMI2

// vectorEngine points into the caller's memory.
type vectorEngine struct {
	encryptKeys, decryptKeys *[128]byte
	powers                   *[256]byte
}

func newVectorEngine(memory, key []byte) engine {
	if !hasVectors {
		return nil
	}
	e := &vectorEngine{(*[128]byte)(memory), (*[128]byte)(memory[128:]), (*[256]byte)(memory[256:])}
	expandKey(e.encryptKeys, e.decryptKeys, (*[KeySize]byte)(key))
	e.fillPowers()
	return e
}

// fillPowers turns GCM's H into POLYVAL's key (RFC 8452, appendix A), and raises it to each power.
func (e *vectorEngine) fillPowers() {
	var zero [BlockSize]byte
	h := e.powers[len(e.powers)-BlockSize:]
	cryptBlocks(e.encryptKeys, h, zero[:])
	high, low := binary.BigEndian.Uint64(h), binary.BigEndian.Uint64(h[8:])
	overflow := -(high >> 63)
	binary.LittleEndian.PutUint64(h, low<<1^overflow&1)
	binary.LittleEndian.PutUint64(h[8:], high<<1^low>>63^overflow&(0xc2<<56))
	for at := len(e.powers) - 2*BlockSize; at >= 0; at -= BlockSize {
		power := (*[BlockSize]byte)(e.powers[at:])
		copy(power[:], e.powers[at+BlockSize:])
		ghashBlocks(power, e.powers, zero[:])
	}
}

func (e *vectorEngine) encrypt(dst, src []byte) { cryptBlocks(e.encryptKeys, dst, src) }
func (e *vectorEngine) decrypt(dst, src []byte) { cryptBlocks(e.decryptKeys, dst, src) }

func (e *vectorEngine) chain(iv *[BlockSize]byte, dst, src []byte) {
	chainBlocks(e.encryptKeys, iv, dst, src)
}

func (e *vectorEngine) ghash(sum *[BlockSize]byte, blocks []byte) { ghashBlocks(sum, e.powers, blocks) }

// A schedule has the keys of all lanes for each round.
type schedule [32][256]byte

func vectorLanes() func() laneEngine {
	if !hasVectors {
		return nil
	}
	return func() laneEngine { return new(schedule) }
}

func (s *schedule) expand(keys *row) { expandLanes((*[32][256]byte)(s), keys) }
func (s *schedule) wipe()            { clear(s[:]) }

func (s *schedule) crypt(blocks *row, decrypt bool) {
	if decrypt {
		cryptLanes(&s[len(s)-1], -len(s[0]), blocks)
	} else {
		cryptLanes(&s[0], len(s[0]), blocks)
	}
}

func (*schedule) hasherOf(key *Key) hasher { return key.engine.(*vectorEngine) }
