package sm4

import (
	"crypto/cipher"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"slices"
)

const standardNonceSize = 12

// A hasher is an engine that has GHASH too. Its sum has the bytes of GCM's in reverse.
type hasher interface {
	ghash(sum *[BlockSize]byte, blocks []byte)
}

// NewGCM is called by crypto/cipher's GCM constructors, which have checked both sizes.
func (k *Key) NewGCM(nonceSize, tagSize int) (cipher.AEAD, error) {
	if h, ok := k.engine.(hasher); ok {
		return &gcm{k, h, nonceSize, tagSize}, nil
	}
	plain := struct{ cipher.Block }{k} // which hides this method
	if nonceSize != standardNonceSize {
		return cipher.NewGCMWithNonceSize(plain, nonceSize)
	}
	return cipher.NewGCMWithTagSize(plain, tagSize)
}

// gcm follows NIST SP 800-38D, section 7.
type gcm struct {
	key *Key
	hasher
	nonceSize, tagSize int
}

func (g *gcm) NonceSize() int { return g.nonceSize }
func (g *gcm) Overhead() int  { return g.tagSize }

// gcmScratch holds the mask of the tag, a GHASH sum, and blocks to add to it.
const gcmScratch = (2 + gatheredBlocks) * BlockSize

// gatheredBlocks is the most that digest copies together, so that a short message takes one call of ghash.
const gatheredBlocks = 16

// digest returns GHASH of two strings, each filled up with zeros, and their lengths.
func digest(h hasher, work *scratch, first, second []byte) []byte {
	sum, gathered := (*block)(work.bytes[BlockSize:]), work.bytes[2*BlockSize:2*BlockSize:gcmScratch]
	*sum = block{}
	for _, data := range [...][]byte{first, second} {
		if whole := len(data) &^ (BlockSize - 1); whole > (gatheredBlocks-4)/2*BlockSize {
			h.ghash(sum, gathered)
			for part := range slices.Chunk(data[:whole], sliceSize) {
				h.ghash(sum, part)
			}
			data, gathered = data[whole:], gathered[:0]
		}
		if gathered = append(gathered, data...); len(data)%BlockSize != 0 {
			gathered = append(gathered, make([]byte, -len(data)&(BlockSize-1))...)
		}
	}
	gathered = binary.BigEndian.AppendUint64(gathered, 8*uint64(len(first)))
	h.ghash(sum, binary.BigEndian.AppendUint64(gathered, 8*uint64(len(second))))
	low, high := binary.LittleEndian.Uint64(sum[:]), binary.LittleEndian.Uint64(sum[8:])
	binary.BigEndian.PutUint64(sum[:], high)
	binary.BigEndian.PutUint64(sum[8:], low)
	return sum[:]
}

// start returns the mask of the tag, and the key stream behind it.
func (g *gcm) start(work *scratch, nonce []byte) (mask []byte, stream ctr) {
	if mask = work.bytes[:0]; len(nonce) == standardNonceSize {
		mask = append(append(mask, nonce...), 0, 0, 0, 1)
	} else {
		mask = append(mask, digest(g.hasher, work, nil, nonce)...)
	}
	stream = newCTR(g.key, mask, 1<<32-1)
	stream.high, stream.low = stream.ahead(1)
	g.key.encrypt(mask, mask)
	return mask, stream
}

func (g *gcm) Seal(dst, nonce, plaintext, additional []byte) []byte {
	all, out := extend(dst, len(plaintext)+g.tagSize)
	work := newScratch(gcmScratch)
	defer work.giveBack()
	mask, stream := g.start(work, nonce)
	stream.XORKeyStream(out, plaintext)
	subtle.XORBytes(out[len(plaintext):], mask[:g.tagSize], digest(g.hasher, work, additional, out[:len(plaintext)]))
	return all
}

var errOpen = errors.New("sm4: the message fails authentication")

func (g *gcm) Open(dst, nonce, sealed, additional []byte) ([]byte, error) {
	size := len(sealed) - g.tagSize
	if size < 0 {
		return nil, errOpen
	}
	work := newScratch(gcmScratch)
	defer work.giveBack()
	tag, stream := g.start(work, nonce)
	subtle.XORBytes(tag, tag, digest(g.hasher, work, additional, sealed[:size]))
	if subtle.ConstantTimeCompare(tag[:g.tagSize], sealed[size:]) != 1 {
		return nil, errOpen
	}
	all, out := extend(dst, size)
	stream.XORKeyStream(out, sealed[:size])
	return all, nil
}

// extend returns b with n more bytes, and those bytes.
func extend(b []byte, n int) (all, added []byte) {
	all = slices.Grow(b, n)[:len(b)+n]
	return all, all[len(b):]
}
