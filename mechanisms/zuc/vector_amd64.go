//go:build !purego

package zuc

import (
	"crypto/cipher"
	"crypto/subtle"
	"encoding/binary"

	"golang.org/x/sys/cpu"

	"github.com/warphsm/warphsm/internal/erase"
	"github.com/warphsm/warphsm/mechanisms"
)

var hasVectors = cpu.X86.HasAVX512VBMI && cpu.X86.HasAVX512GFNI && cpu.X86.HasAVX512VL && cpu.X86.HasAVX512BW && cpu.X86.HasPCLMULQDQ

const (
	wordSize = 4
	// stride is the most key stream that one call of the assembly makes. It is also the 32 rounds of mixing.
	stride = 32 * wordSize
)

// A generator is the state of GB/T 33133.1. Its shift register slides along cells, and then moves back.
type generator struct {
	cells  [16 + stride/wordSize]uint32
	memory uint64
	stream [wordSize + stride]byte
}

// loading is the constant D.
var loading = [16]uint32{
	0x44d7, 0x26bc, 0x626b, 0x135e, 0x5789, 0x35e2, 0x7135, 0x09af,
	0x4d78, 0x2f13, 0x6bc4, 0x1af1, 0x5e26, 0x3c4d, 0x789a, 0x47ac,
}

// start mixes the key, and makes so many words. The standard drops the first, and the last stays in stream.
func (g *generator) start(key, iv []byte, words int) {
	erase.After(func() {
		for i, d := range loading {
			g.cells[i] = uint32(key[i])<<23 | d<<8 | uint32(iv[i])
		}
		mix(&g.cells[0], &g.memory, g.stream[:stride])
		copy(g.cells[:16], g.cells[stride/wordSize:])
		for range words {
			g.fill(g.stream[:wordSize])
		}
	})
}

// fill makes whole words, up to a stride.
func (g *generator) fill(words []byte) {
	after := g.cells[len(words)/wordSize:][:16]
	generate(&g.cells[0], &g.memory, words)
	copy(g.cells[:], after)
}

type vectorStream struct {
	generator
	unused []byte
}

func newVectorStream(key, iv []byte) cipher.Stream {
	if !hasVectors {
		return nil
	}
	s := new(vectorStream)
	s.start(key, iv, 1)
	return s
}

func (s *vectorStream) XORKeyStream(out, in []byte) {
	for len(in) > 0 {
		if len(s.unused) == 0 {
			s.unused = s.stream[:min(stride, mechanisms.RoundUp(len(in), wordSize))]
			s.fill(s.unused)
		}
		n := subtle.XORBytes(out, in, s.unused)
		out, in, s.unused = out[n:], in[n:], s.unused[n:]
	}
}

func (s *vectorStream) Wipe() { *s = vectorStream{} }

// A vectorMAC has the word of key stream at which the message stands at the start of its stream.
type vectorMAC struct {
	generator
	tag     uint32
	partial [wordSize]byte
	held    int
}

func newVectorMAC(key, iv []byte) mac {
	if !hasVectors {
		return nil
	}
	m := new(vectorMAC)
	m.start(key, iv, 2)
	return m
}

func (m *vectorMAC) absorb(words []byte) {
	m.fill(m.stream[wordSize:][:len(words)])
	m.tag ^= fold(&m.stream[0], words)
	copy(m.stream[:wordSize], m.stream[len(words):])
}

func (m *vectorMAC) Write(in []byte) (int, error) {
	for rest := in; len(rest) > 0; {
		n := min(stride, len(rest)/wordSize*wordSize)
		if m.held == 0 && n > 0 {
			m.absorb(rest[:n])
		} else {
			n = copy(m.partial[m.held:], rest)
			if m.held = (m.held + n) % wordSize; m.held == 0 {
				m.absorb(m.partial[:])
			}
		}
		rest = rest[n:]
	}
	return len(in), nil
}

// Finish takes up to one byte. A set bit behind the message adds the window at its length, and then the
// next whole word masks the tag (GB/T 33133.3).
func (m *vectorMAC) Finish(last []byte, bits int) []byte {
	if bits == 8 {
		_, _ = m.Write(last)
	} else if bits > 0 {
		m.partial[m.held] = last[0]
	}
	bits = 8*m.held + bits%8
	end := uint32(1<<31) >> bits
	binary.BigEndian.PutUint32(m.partial[:], binary.BigEndian.Uint32(m.partial[:])&-end|end)
	if m.absorb(m.partial[:]); bits > 0 {
		m.fill(m.stream[:wordSize])
	}
	return binary.BigEndian.AppendUint32(m.partial[:0], m.tag^binary.BigEndian.Uint32(m.stream[:]))
}

func (m *vectorMAC) Wipe() { *m = vectorMAC{} }
