package modes

import (
	"crypto/cipher"
	"encoding/binary"
	"math"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms"
)

// streaming is a running operation whose output is as long as its input.
type streaming struct {
	mechanisms.Producer
	stream    cipher.Stream
	left      uint64 // bytes until the counter would wrap
	exhausted ck.Error
}

// Streaming returns an operation on a stream that never runs out.
func Streaming(stream cipher.Stream) mechanisms.Operation {
	return &streaming{stream: stream, left: math.MaxUint64}
}

// startCTR reads CK_AES_CTR_PARAMS, or a bare first counter block, all of which counts.
func startCTR(bare bool, exhausted ck.Error) mechanisms.Starter {
	return func(key *mechanisms.Key, param []byte) (mechanisms.Operation, error) {
		p := ck.CTRParams{CounterBits: 8 * BlockSize, Block: param}
		if !bare {
			if err := ck.Parse(param, &p); err != nil {
				return nil, err
			}
		}
		if len(p.Block) != BlockSize || p.CounterBits < 1 || p.CounterBits > 8*BlockSize {
			return nil, ck.MechanismParamInvalid.Errorf("a counter block has %d bytes, of which 1 to 128 bits count", BlockSize)
		}
		return &streaming{stream: modeOf(key, cipher.NewCTR, p.Block), left: bytesBeforeWrap(p), exhausted: exhausted}, nil
	}
}

// bytesBeforeWrap returns how much key stream there is before the counter would carry into the
// nonce. A counter that fills the block has no nonce, and wraps round as OpenSSL's does.
func bytesBeforeWrap(p ck.CTRParams) uint64 {
	if p.CounterBits == 8*BlockSize {
		return math.MaxUint64
	}
	high, low := ^binary.BigEndian.Uint64(p.Block), ^binary.BigEndian.Uint64(p.Block[8:])
	high &= 1<<(max(p.CounterBits, 64)-64) - 1
	low &= 1<<p.CounterBits - 1
	if high != 0 || low >= math.MaxUint64/BlockSize {
		return math.MaxUint64
	}
	return (low + 1) * BlockSize
}

func (s *streaming) Size(in []byte, _ bool) (int, error) {
	if uint64(len(in)) > s.left {
		return 0, s.exhausted.Errorf("the counter would overflow")
	}
	return len(in), nil
}

func (s *streaming) Update(out, in []byte) (int, error) {
	if _, err := s.Size(in, false); err != nil {
		return 0, err
	}
	if len(out) < len(in) {
		return len(in), ck.BufferTooSmall
	}
	if out = out[:len(in)]; batch.Overlap(out, in) && &out[0] != &in[0] {
		in = out[:copy(out, in)]
	}
	s.stream.XORKeyStream(out, in)
	s.left -= uint64(len(in))
	return len(in), nil
}

func (s *streaming) Final(out, in []byte) (int, error) { return s.Update(out, in) }

func (s *streaming) End() { Wipe(s.stream) }

// Wipe clears a state that can clear itself. Any other is wiped when it is collected.
func Wipe(state any) {
	if own, ok := state.(interface{ Wipe() }); ok {
		own.Wipe()
	}
}
