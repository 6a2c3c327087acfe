package modes

import (
	"bytes"
	"crypto/cipher"
	"crypto/subtle"
	"encoding/binary"
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

// semiblock is the unit of key wrap.
const semiblock = 8

// MaxWrapped is room for the longest secret or RSA key.
const MaxWrapped = 64 << 10

// A keyWrap is RFC 3394, or with padded set RFC 5649.
type keyWrap struct {
	padded bool
	// iv is the default. The padded form follows it with the length of the key.
	iv []byte
}

var paddedWrap = keyWrap{padded: true, iv: []byte{0xa6, 0x59, 0x59, 0xa6}}

// KeyWrap describes RFC 3394 under a cipher.
func KeyWrap(id ck.Mechanism, keyType ck.KeyType) *mechanisms.Mechanism {
	m := keyWrap{iv: bytes.Repeat([]byte{0xa6}, semiblock)}.mechanism(id, keyType)
	m.WrapUnit = semiblock
	return m
}

// PaddedKeyWrap describes RFC 5649 under a cipher.
func PaddedKeyWrap(id ck.Mechanism, keyType ck.KeyType) *mechanisms.Mechanism {
	return paddedWrap.mechanism(id, keyType)
}

// Padded returns a key as RFC 5649 lays it out for WrapInPlace.
func Padded(key []byte) []byte {
	return slices.Concat(paddedWrap.header(len(key)), key, make([]byte, mechanisms.RoundUp(len(key), semiblock)-len(key)))
}

// UnwrapPadded undoes Padded and WrapInPlace, in place, on two or more semiblocks.
func UnwrapPadded(block cipher.Block, wrapped []byte) (key []byte, ok bool) {
	return paddedWrap.open(block, wrapped)
}

func (w keyWrap) mechanism(id ck.Mechanism, keyType ck.KeyType) *mechanisms.Mechanism {
	return mechanisms.Cipher(id, keyType, w.checkParam, w.startWrap, w.startUnwrap).Wrapping().Authenticating()
}

func (w keyWrap) checkParam(iv []byte) error {
	if len(iv) == 0 {
		return nil
	}
	return mechanisms.BytesBetween(len(w.iv), len(w.iv))(iv)
}

func (w keyWrap) withIV(iv []byte) keyWrap {
	if len(iv) > 0 {
		w.iv = bytes.Clone(iv)
	}
	return w
}

// fits reports whether a key of that size can be wrapped.
func (w keyWrap) fits(size int) bool {
	if w.padded {
		return size > 0
	}
	return size >= 2*semiblock && size%semiblock == 0
}

// header returns the first semiblock for a key of that size.
func (w keyWrap) header(size int) []byte {
	if w.padded {
		return binary.BigEndian.AppendUint32(bytes.Clone(w.iv), uint32(size))
	}
	return w.iv
}

func (w keyWrap) startWrap(key *mechanisms.Key, iv []byte) (mechanisms.Operation, error) {
	w = w.withIV(iv)
	size := func(in []byte) (int, error) {
		if !w.fits(len(in)) {
			return 0, ck.DataLenRange.Errorf("key wrap cannot take %d bytes", len(in))
		}
		return semiblock + mechanisms.RoundUp(len(in), semiblock), nil
	}
	return mechanisms.NewMessage(MaxWrapped, ck.DataLenRange, size, func(out, in []byte) (int, error) {
		copy(out, w.header(len(in)))
		clear(out[semiblock+copy(out[semiblock:], in):])
		WrapInPlace(key, out, len(out))
		return len(out), nil
	}), nil
}

func (w keyWrap) startUnwrap(key *mechanisms.Key, iv []byte) (mechanisms.Operation, error) {
	w = w.withIV(iv)
	size := func(in []byte) (int, error) {
		if len(in)%semiblock != 0 || !w.fits(len(in)-semiblock) {
			return 0, ck.EncryptedDataLenRange.Errorf("key wrap never gives %d bytes", len(in))
		}
		return len(in) - semiblock, nil
	}
	op := mechanisms.NewMessage(MaxWrapped+semiblock, ck.EncryptedDataLenRange, size, func(out, in []byte) (int, error) {
		work := bytes.Clone(in)
		defer clear(work)
		plain, ok := w.open(BlockOf(key), work)
		if !ok {
			return 0, ck.EncryptedDataInvalid.Errorf("the wrapped key fails its integrity check")
		}
		return copy(out, plain), nil
	})
	op.Loose = w.padded
	return op, nil
}

// open decrypts in place, checks the header and removes the padding.
func (w keyWrap) open(block cipher.Block, wrapped []byte) (plain []byte, ok bool) {
	unwrapInPlace(block, wrapped)
	header, body := wrapped[:semiblock], wrapped[semiblock:]
	if subtle.ConstantTimeCompare(header[:len(w.iv)], w.iv) != 1 {
		return nil, false
	}
	if !w.padded {
		return body, true
	}
	size := int(binary.BigEndian.Uint32(header[len(w.iv):]))
	if mechanisms.RoundUp(size, semiblock) != len(body) {
		return nil, false
	}
	return body[:size], subtle.ConstantTimeCompare(body[size:], make([]byte, len(body)-size)) == 1
}

// WrapInPlace is W of NIST SP 800-38F, 6.1, on each size bytes of data: a header and a key. It takes
// each step for many keys at once, since one key's steps must wait for each other.
func WrapInPlace(key *mechanisms.Key, data []byte, size int) {
	const together = 64
	encrypt, n := manyBlocks(BlockOf(key), false), size/semiblock-1
	if n == 1 {
		encrypt(data, data)
		return
	}
	// Row j has a block for each key, which ends in its semiblock j. The headers move from row to row.
	room := make([]byte, n*BlockSize*min(together, len(data)/size))
	defer clear(room)
	for keys := range slices.Chunk(data, together*size) {
		count := len(keys) / size
		row := func(j int) []byte { return room[j%n*count*BlockSize:][:count*BlockSize] }
		for j := range n {
			move(row(j)[semiblock:], BlockSize, keys[semiblock*(1+j):], size, count, 0)
		}
		move(row(0), BlockSize, keys, size, count, 0)
		for step := range 6 * n {
			encrypt(row(step), row(step))
			move(row(step+1), BlockSize, row(step), BlockSize, count, uint64(step+1))
		}
		move(keys, size, row(0), BlockSize, count, 0)
		for j := range n {
			move(keys[semiblock*(1+j):], size, row(j)[semiblock:], BlockSize, count, 0)
		}
	}
}

// move copies count semiblocks, which lie a stride apart, and adds t to each.
func move(dst []byte, dstStride int, src []byte, srcStride, count int, t uint64) {
	for i := range count {
		binary.BigEndian.PutUint64(dst[i*dstStride:][:semiblock], binary.BigEndian.Uint64(src[i*srcStride:][:semiblock])^t)
	}
}

func unwrapInPlace(block cipher.Block, data []byte) {
	n := len(data)/semiblock - 1
	if n == 1 {
		block.Decrypt(data, data)
		return
	}
	b := bytes.Clone(data[:BlockSize])
	defer clear(b)
	for step := 6*n - 1; step >= 0; step-- {
		r := data[semiblock*(1+step%n):][:semiblock]
		copy(b[semiblock:], r)
		move(b, 0, b, 0, 1, uint64(step+1))
		block.Decrypt(b, b)
		copy(r, b[semiblock:])
	}
	copy(data, b[:semiblock])
}
