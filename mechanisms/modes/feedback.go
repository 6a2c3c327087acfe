package modes

import (
	"crypto/cipher"
	"crypto/subtle"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

// CFB describes cipher feedback of whole blocks.
func CFB(id ck.Mechanism, keyType ck.KeyType) *mechanisms.Mechanism {
	return mechanisms.Cipher(id, keyType, OneBlock, func(key *mechanisms.Key, iv []byte) (mechanisms.Operation, error) {
		return Streaming(&feedback{crypt: modeOf(key, cipher.NewCBCEncrypter, iv).CryptBlocks, fed: true}), nil
	}, func(key *mechanisms.Key, iv []byte) (mechanisms.Operation, error) {
		return Streaming(&feedback{crypt: manyBlocks(BlockOf(key), false), fed: true, next: [BlockSize]byte(iv)}), nil
	})
}

// OFB describes output feedback of whole blocks.
func OFB(id ck.Mechanism, keyType ck.KeyType) *mechanisms.Mechanism {
	start := func(key *mechanisms.Key, iv []byte) (mechanisms.Operation, error) {
		return Streaming(&feedback{crypt: modeOf(key, cipher.NewCBCEncrypter, iv).CryptBlocks}), nil
	}
	return mechanisms.Cipher(id, keyType, OneBlock, start, start)
}

// A feedback makes many blocks of key stream in one call of another mode. That of OFB is CBC of zeros. That
// of CFB is CBC of a block of zeros and then the plaintext, and also ECB of the IV and then the ciphertext.
type feedback struct {
	crypt func(dst, src []byte)
	// fed says that the input goes to crypt, a block late. Next is that block.
	fed  bool
	next [BlockSize]byte
	// stream is what is left of room.
	stream []byte
	room   [64 * BlockSize]byte
}

func (f *feedback) XORKeyStream(dst, src []byte) {
	for len(src) > 0 {
		if len(f.stream) == 0 {
			f.refill(src)
		}
		n := min(len(src), len(f.stream))
		if before := len(f.stream) - BlockSize; f.fed && n > before { // it reaches into the last block
			copy(f.next[max(0, -before):], src[max(0, before):n])
		}
		subtle.XORBytes(dst, src[:n], f.stream)
		dst, src, f.stream = dst[n:], src[n:], f.stream[n:]
	}
}

func (f *feedback) refill(src []byte) {
	f.stream = f.room[:min(len(f.room), mechanisms.RoundUp(len(src), BlockSize))]
	if clear(f.stream); f.fed {
		copy(f.stream[copy(f.stream, f.next[:]):], src)
	}
	f.crypt(f.stream, f.stream)
}
