package rsa

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"math/bits"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

// Whoever can tell good PKCS#1 v1.5 padding from bad can decrypt and sign with the key (Bleichenbacher,
// 1998). So bad padding is no error here: it gives a synthetic message, which the key and the ciphertext
// determine. This is the implicit rejection of draft-irtf-cfrg-rsa-guidance, and of OpenSSL since 3.2.

// A pkcs1Message is the real or the synthetic one: the last length bytes of block.
type pkcs1Message struct {
	block  []byte
	length int
	// kdk is the key derivation key of this ciphertext.
	kdk [sha256.Size]byte
}

// lengthCandidates is how many numbers are tried for the length of a synthetic message.
const lengthCandidates = 128

// openPKCS1 has no branch and no address that depends on the padding. Clear the block afterwards.
func openPKCS1(key *parsedKey, ciphertext []byte) (pkcs1Message, error) {
	block, err := key.private(ciphertext, ck.EncryptedDataInvalid)
	if err != nil {
		return pkcs1Message{}, err
	}
	return rejectImplicitly(key, block, ciphertext), nil
}

func rejectImplicitly(key *parsedKey, block, ciphertext []byte) pkcs1Message {
	var room [maxBits / 8]byte
	other := room[:len(block)]
	defer clear(other)
	raw{}.encode(key, other, key.d)
	m := pkcs1Message{block: block, kdk: shortHMAC(sha256.Sum256(other), ciphertext)}

	length, good := unpadPKCS1(block)
	m.length = subtle.ConstantTimeSelect(good, length, m.syntheticLength())
	subtle.ConstantTimeCopy(1^good, block, m.expand(other, "message"))
	return m
}

// shortHMAC is HMAC-SHA-256 on the stack. Package hmac makes ten allocations for each key, and under
// package erase each takes one lock for all threads.
func shortHMAC(key [sha256.Size]byte, message []byte) (tag [sha256.Size]byte) {
	for _, pad := range [2]byte{0x36, 0x5c} {
		var block [sha256.BlockSize]byte
		copy(block[:], key[:])
		for i := range block {
			block[i] ^= pad
		}
		h := sha256.New()
		h.Write(block[:])
		h.Write(message)
		message = h.Sum(tag[:0])
	}
	return tag
}

func (m pkcs1Message) bytes() []byte { return m.block[len(m.block)-m.length:] }

// unpadPKCS1 returns the length of M in 00‖02‖PS‖00‖M, and 1 if the block has that form with 8 or
// more bytes of PS (RFC 8017, 7.2.2).
func unpadPKCS1(block []byte) (length, good int) {
	separated := 0
	for _, b := range block[2:] {
		length += separated
		separated |= subtle.ConstantTimeByteEq(b, 0)
	}
	return length, subtle.ConstantTimeByteEq(block[0], 0) & subtle.ConstantTimeByteEq(block[1], 2) &
		separated & subtle.ConstantTimeLessOrEq(length, len(block)-pkcs1Overhead)
}

// syntheticLength returns the last candidate that a real message could have as its length.
func (m pkcs1Message) syntheticLength() (length int) {
	longest := len(m.block) - pkcs1Overhead
	mask := 1<<bits.Len(uint(longest+1)) - 1
	for pairs := m.expand(make([]byte, 2*lengthCandidates), "length"); len(pairs) > 0; pairs = pairs[2:] {
		candidate := int(binary.BigEndian.Uint16(pairs)) & mask
		length = subtle.ConstantTimeSelect(subtle.ConstantTimeLessOrEq(candidate, longest), candidate, length)
	}
	return length
}

// expand fills out with the draft's IRPRF. The size is part of its input, so outputs of two sizes are unrelated.
func (m pkcs1Message) expand(out []byte, label string) []byte {
	input := binary.BigEndian.AppendUint16(append(make([]byte, 2, 16), label...), uint16(8*len(out)))
	for at := 0; at < len(out); at += sha256.Size {
		binary.BigEndian.PutUint16(input, uint16(at/sha256.Size))
		part := shortHMAC(m.kdk, input)
		copy(out[at:], part[:])
	}
	return out
}

// secret returns the message if its length is one of sizes, and otherwise a pseudo-random key that has
// such a length (RFC 3218, 2.3.2). It sees only what C_Decrypt would give, so no choice of templates,
// and no comparison of the keys that they make, tells more than that does.
func (m pkcs1Message) secret(sizes []int) []byte {
	fits := 0
	for _, size := range sizes {
		fits |= subtle.ConstantTimeEq(int32(size), int32(m.length))
	}
	other := sizes[binary.BigEndian.Uint32(m.expand(make([]byte, 4), "key length"))%uint32(len(sizes))]
	value := m.expand(make([]byte, subtle.ConstantTimeSelect(fits, m.length, other)), "key")
	subtle.ConstantTimeCopy(fits, value, m.block[len(m.block)-len(value):])
	return value
}

var errNoPrivateKey = ck.WrappedKeyInvalid.Errorf("the wrapped key is not a private key that fits the template")

// unwrapPKCS1 is UnwrapKey for CKM_RSA_PKCS. For a secret key, whatever can fail is checked before the
// decryption. A private key has a structure that no altered ciphertext keeps, however it is padded, so
// it is enough that all failures look alike.
func unwrapPKCS1(unwrapping *mechanisms.Key, wrapped []byte, kind *mechanisms.KeyType, key *ck.Template) error {
	private := keyOf(unwrapping)
	if _, err := private.checkCiphertext(wrapped); err != nil {
		return err
	}
	var sizes []int
	class, _ := key.Kind()
	if class == ck.ClassSecretKey {
		if len(key.Bytes(ck.CheckValue)) > 0 {
			return ck.TemplateInconsistent.Errorf("with %v the template cannot give %v, whose test would tell good padding from bad: read it from the new key", ck.RSAPKCS, ck.CheckValue)
		}
		if sizes = sizesFor(kind, *key, private.Size()-pkcs1Overhead); len(sizes) == 0 {
			return ck.TemplateInconsistent.Errorf("no key of this type and %v can be wrapped under this RSA key", ck.ValueLen)
		}
	}
	m, err := openPKCS1(private, wrapped)
	if err != nil {
		return err
	}
	defer clear(m.block)
	if class == ck.ClassSecretKey {
		key.Set(ck.Value.Bytes(m.secret(sizes)))
		return kind.Complete(class, key)
	}
	if kind.Restore(class, m.bytes(), key) != nil {
		return errNoPrivateKey
	}
	return nil
}

// sizesFor lists the lengths, up to longest, that a secret key of the type and the template can have.
func sizesFor(kind *mechanisms.KeyType, key ck.Template, longest int) (sizes []int) {
	asked, given := key.Ulong(ck.ValueLen)
	for size := 1; size <= longest; size++ {
		if kind.HasLength(size) && (!given || uint64(size) == asked) {
			sizes = append(sizes, size)
		}
	}
	return sizes
}
