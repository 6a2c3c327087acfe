package modes

import (
	"crypto/cipher"
	"crypto/subtle"
	"encoding/binary"
	"sync"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

// maxDataUnit is the limit of IEEE 1619, 2²⁰ blocks.
const maxDataUnit = 16 << 20

const maskSize = 4 << 10

var idleMasks = sync.Pool{New: func() any { return new([maskSize]byte) }}

// XTSKeys is the Parsed form of a key for XTS.
type XTSKeys struct{ Data, Tweak cipher.Block }

// A Tweaks fills masks with the tweaks from the first on, and moves that on past them.
type Tweaks func(first *[BlockSize]byte, masks []byte)

// IEEETweaks reads a tweak as IEEE 1619 does, lowest term first.
func IEEETweaks(first *[BlockSize]byte, masks []byte) {
	low, high := binary.LittleEndian.Uint64(first[:]), binary.LittleEndian.Uint64(first[8:])
	for ; len(masks) >= BlockSize; masks = masks[BlockSize:] {
		binary.LittleEndian.PutUint64(masks, low)
		binary.LittleEndian.PutUint64(masks[8:], high)
		high, low = double(high, low)
	}
	binary.LittleEndian.PutUint64(first[:], low)
	binary.LittleEndian.PutUint64(first[8:], high)
}

// GBTweaks reads a tweak as GB/T 17964 does, with its bits in the order of GCM.
func GBTweaks(first *[BlockSize]byte, masks []byte) {
	left, right := binary.BigEndian.Uint64(first[:]), binary.BigEndian.Uint64(first[8:])
	for ; len(masks) >= BlockSize; masks = masks[BlockSize:] {
		binary.BigEndian.PutUint64(masks, left)
		binary.BigEndian.PutUint64(masks[8:], right)
		left, right = left>>1^0xe1<<56&-(right&1), right>>1|left<<63
	}
	binary.BigEndian.PutUint64(first[:], left)
	binary.BigEndian.PutUint64(first[8:], right)
}

// XTS describes the encryption of one data unit, with ciphertext stealing.
func XTS(id ck.Mechanism, keyType ck.KeyType, tweaks Tweaks) *mechanisms.Mechanism {
	return mechanisms.Cipher(id, keyType, OneBlock, startXTS(tweaks, false, ck.DataLenRange), startXTS(tweaks, true, ck.EncryptedDataLenRange))
}

func startXTS(tweaks Tweaks, decrypt bool, badLength ck.Error) mechanisms.Starter {
	return func(key *mechanisms.Key, param []byte) (mechanisms.Operation, error) {
		keys, _ := key.Parsed.(*XTSKeys)
		x := &xts{tweaks: tweaks, ecb: manyBlocks(keys.Data, decrypt), decrypt: decrypt, left: maxDataUnit}
		x.crypt, x.uneven = x.run, badLength
		keys.Tweak.Encrypt(x.tweak[:], param)
		return x, nil
	}
}

// xts holds back a whole block, from which the last may have to steal.
type xts struct {
	blocking
	tweaks  Tweaks
	ecb     func(dst, src []byte)
	decrypt bool
	tweak   [BlockSize]byte
	left    int
}

func (x *xts) Size(in []byte, final bool) (int, error) {
	switch total := x.held + len(in); {
	case total > x.left || final && total < BlockSize:
		return 0, x.uneven.Errorf("XTS takes %s bytes", mechanisms.Span(BlockSize, maxDataUnit))
	case final:
		return total, nil
	default:
		return max(0, total-BlockSize) / BlockSize * BlockSize, nil
	}
}

func (x *xts) step(out, in []byte, final bool) (int, error) {
	size, err := x.Size(in, final)
	if err != nil {
		return 0, err
	}
	return x.process(out, in, size)
}

func (x *xts) Update(out, in []byte) (int, error) { return x.step(out, in, false) }
func (x *xts) Final(out, in []byte) (int, error)  { return x.step(out, in, true) }
func (x *xts) End()                               { *x = xts{} }

func (x *xts) run(out, in []byte) {
	x.left -= len(in)
	room, _ := idleMasks.Get().(*[maskSize]byte)
	defer idleMasks.Put(room)
	masks := room[:min(maskSize, mechanisms.RoundUp(len(in), BlockSize))]
	defer clear(masks)
	stolen := len(in) % BlockSize
	for whole := len(in) - stolen - min(stolen, 1)*BlockSize; whole > 0; {
		n := min(whole, len(masks))
		x.tweaks(&x.tweak, masks[:n])
		x.masked(out[:n], in, masks)
		out, in, whole = out[n:], in[n:], whole-n
	}
	if stolen == 0 {
		return
	}
	x.tweaks(&x.tweak, masks[:2*BlockSize])
	first, second := masks[:BlockSize], masks[BlockSize:]
	if x.decrypt {
		first, second = second, first
	}
	x.masked(out[:BlockSize], in, first)
	for i := range stolen {
		out[i], out[BlockSize+i] = in[BlockSize+i], out[i]
	}
	x.masked(out[:BlockSize], out, second)
}

func (x *xts) masked(out, in, masks []byte) {
	subtle.XORBytes(out, in[:len(out)], masks)
	x.ecb(out, out)
	subtle.XORBytes(out, out, masks)
}
