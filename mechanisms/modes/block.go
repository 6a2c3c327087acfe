package modes

import (
	"crypto/cipher"
	"crypto/subtle"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/scheduler"
)

// blocking is a running ECB or CBC operation. It keeps the input that does not yet fill a block.
type blocking struct {
	mechanisms.Producer
	crypt   func(dst, src []byte)
	uneven  ck.Error            // for input that ends inside a block
	pending [2 * BlockSize]byte // XTS holds back more than a block
	held    int
}

// manyBlocks returns one direction of a cipher in ECB mode.
func manyBlocks(block cipher.Block, decrypt bool) func(dst, src []byte) {
	switch own, ok := block.(ownBlock); {
	case ok && decrypt:
		return own.DecryptBlocks
	case ok:
		return own.EncryptBlocks
	case decrypt:
		return eachBlock(block.Decrypt)
	}
	return eachBlock(block.Encrypt)
}

func encryptECB(key *mechanisms.Key, _ []byte) (mechanisms.Operation, error) {
	return &blocking{crypt: manyBlocks(BlockOf(key), false), uneven: ck.DataLenRange}, nil
}

func decryptECB(key *mechanisms.Key, _ []byte) (mechanisms.Operation, error) {
	return &blocking{crypt: manyBlocks(BlockOf(key), true), uneven: ck.EncryptedDataLenRange}, nil
}

// PaddedECB describes ECB with the padding of PKCS#7.
func PaddedECB(id ck.Mechanism, keyType ck.KeyType) *mechanisms.Mechanism {
	return mechanisms.Cipher(id, keyType, nil, func(key *mechanisms.Key, _ []byte) (mechanisms.Operation, error) {
		return &padding{blocking{crypt: manyBlocks(BlockOf(key), false)}}, nil
	}, func(key *mechanisms.Key, _ []byte) (mechanisms.Operation, error) {
		return &unpadding{blocking: blocking{crypt: manyBlocks(BlockOf(key), true), uneven: ck.EncryptedDataLenRange}, block: BlockOf(key)}, nil
	})
}

// eachBlock spreads a long input over the cores, since crypto/aes takes only one block at a time.
func eachBlock(crypt func(dst, src []byte)) func(dst, src []byte) {
	const grain = 256 << 10
	var all func(dst, src []byte)
	all = func(dst, src []byte) {
		if len(src) > grain {
			scheduler.Parallel(len(src), grain, func(from, to int) { all(dst[from:to], src[from:to]) })
			return
		}
		for i := 0; i < len(src); i += BlockSize {
			crypt(dst[i:], src[i:])
		}
	}
	return all
}

func encryptCBC(key *mechanisms.Key, iv []byte) (mechanisms.Operation, error) {
	return &blocking{crypt: modeOf(key, cipher.NewCBCEncrypter, iv).CryptBlocks, uneven: ck.DataLenRange}, nil
}

func decryptCBC(key *mechanisms.Key, iv []byte) (mechanisms.Operation, error) {
	return &blocking{crypt: modeOf(key, cipher.NewCBCDecrypter, iv).CryptBlocks, uneven: ck.EncryptedDataLenRange}, nil
}

func (b *blocking) Size(in []byte, final bool) (int, error) {
	total := b.held + len(in)
	if final && total%BlockSize != 0 {
		return 0, b.uneven.Errorf("the input ends %d bytes into a block", total%BlockSize)
	}
	return total - total%BlockSize, nil
}

func (b *blocking) Update(out, in []byte) (int, error) {
	size, _ := b.Size(in, false)
	return b.process(out, in, size)
}

func (b *blocking) Final(out, in []byte) (int, error) {
	size, err := b.Size(in, true)
	if err != nil {
		return 0, err
	}
	return b.process(out, in, size)
}

// process runs the cipher on the first size bytes of what is pending and in, and keeps the rest.
func (b *blocking) process(out, in []byte, size int) (int, error) {
	if len(out) < size {
		return size, ck.BufferTooSmall
	}
	if size == 0 {
		b.held += copy(b.pending[b.held:], in)
		return 0, nil
	}
	out = out[:size]
	first, held := b.pending, min(b.held, size)
	b.held = copy(b.pending[:], first[held:b.held])
	b.held += copy(b.pending[b.held:], in[size-held:])
	in = in[:size-held]
	if held > 0 || batch.Overlap(out, in) && &out[0] != &in[0] {
		copy(out[held:], in)
		copy(out, first[:held])
		in = out
	}
	clear(first[:])
	b.crypt(out, in)
	return size, nil
}

func (b *blocking) End() { clear(b.pending[:]) }

// padding encrypts with the padding of PKCS#7.
type padding struct{ blocking }

func encryptPadded(key *mechanisms.Key, iv []byte) (mechanisms.Operation, error) {
	return &padding{blocking{crypt: modeOf(key, cipher.NewCBCEncrypter, iv).CryptBlocks}}, nil
}

func (p *padding) Size(in []byte, final bool) (int, error) {
	size, _ := p.blocking.Size(in, false)
	return size + mechanisms.FinalSize(BlockSize, final), nil
}

func (p *padding) Final(out, in []byte) (int, error) {
	size, _ := p.Size(in, true)
	if len(out) < size {
		return size, ck.BufferTooSmall
	}
	done, _ := p.Update(out, in)
	for i := p.held; i < BlockSize; i++ {
		p.pending[i] = byte(BlockSize - p.held)
	}
	p.crypt(out[done:size], p.pending[:BlockSize])
	return size, nil
}

// unpadding decrypts, and holds back a whole block, which may be the one with the padding.
type unpadding struct {
	blocking
	block   cipher.Block
	chained bool
	chain   [BlockSize]byte // the ciphertext block before the pending one
	last    [2 * BlockSize]byte
}

func decryptPadded(key *mechanisms.Key, iv []byte) (mechanisms.Operation, error) {
	u := &unpadding{block: BlockOf(key), chained: true, chain: [BlockSize]byte(iv)}
	mode := modeOf(key, cipher.NewCBCDecrypter, iv)
	u.uneven = ck.EncryptedDataLenRange
	u.crypt = func(dst, src []byte) {
		copy(u.chain[:], src[len(src)-BlockSize:])
		mode.CryptBlocks(dst, src)
	}
	return u, nil
}

// allButLast returns the length of the blocks that are known not to be the last.
func (u *unpadding) allButLast(in []byte) int {
	return max(0, u.held+len(in)-1) / BlockSize * BlockSize
}

// tail decrypts the last block out of turn, which changes nothing, and returns it without padding.
func (u *unpadding) tail(in []byte) ([]byte, error) {
	if total, err := u.blocking.Size(in, true); err != nil || total == 0 {
		return nil, u.uneven.Errorf("the ciphertext is not one or more whole blocks")
	}
	room := u.last[:]
	for _, part := range [][]byte{in, u.pending[:u.held], u.chain[:]} {
		n := min(len(room), len(part))
		copy(room[len(room)-n:], part[len(part)-n:])
		room = room[:len(room)-n]
	}
	previous, last := u.last[:BlockSize], u.last[BlockSize:]
	if u.block.Decrypt(last, last); u.chained {
		subtle.XORBytes(last, last, previous)
	}
	return unpad(last)
}

// unpad takes the same time wherever the padding is wrong.
func unpad(block []byte) ([]byte, error) {
	count := int(block[BlockSize-1])
	good := subtle.ConstantTimeLessOrEq(1, count) & subtle.ConstantTimeLessOrEq(count, BlockSize)
	for i, b := range block {
		good &= subtle.ConstantTimeLessOrEq(count, BlockSize-1-i) | subtle.ConstantTimeByteEq(b, byte(count))
	}
	if good == 0 {
		return nil, ck.EncryptedDataInvalid.Errorf("the padding is wrong")
	}
	return block[:BlockSize-count], nil
}

func (u *unpadding) Size(in []byte, final bool) (int, error) {
	if !final {
		return u.allButLast(in), nil
	}
	// Wrong padding is for Final to report: clients do not expect it from a question about length.
	tail, err := u.tail(in)
	if ck.Code(err) == ck.EncryptedDataInvalid {
		return u.allButLast(in) + BlockSize, nil
	}
	return u.allButLast(in) + len(tail), err
}

func (u *unpadding) Update(out, in []byte) (int, error) { return u.process(out, in, u.allButLast(in)) }

func (u *unpadding) Final(out, in []byte) (int, error) {
	tail, err := u.tail(in)
	if err != nil {
		return 0, err
	}
	if size := u.allButLast(in) + len(tail); len(out) < size {
		return size, ck.BufferTooSmall
	}
	done, _ := u.Update(out, in)
	return done + copy(out[done:], tail), nil
}

func (u *unpadding) End() { clear(u.last[:]) }
