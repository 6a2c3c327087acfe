// Package modes describes what AES and SM4 have in common: their keys, modes and key wrap.
package modes

import (
	"bytes"
	"crypto/cipher"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/erase"
	"github.com/warphsm/warphsm/mechanisms"
)

// BlockSize is that of both ciphers.
const BlockSize = 16

// OneBlock checks a parameter that is an IV.
var OneBlock = mechanisms.BytesBetween(BlockSize, BlockSize)

// A Cipher is the key type of a block cipher, and the numbers of its mechanisms.
type Cipher struct {
	// Keys must Prepare a cipher.Block.
	Keys                                    *mechanisms.KeyType
	Generate, ECB, CBC, CBCPad, CTR, GCM    ck.Mechanism
	CMAC, CMACGeneral, DeriveECB, DeriveCBC ck.Mechanism
	// UnpaddedWraps lets ECB and CBC wrap keys, as payment systems and SDF devices do.
	UnpaddedWraps bool
	// Bare says that parameters are plain bytes, as a vendor's are, and not the structures of PKCS#11.
	Bare bool
}

// Algorithm describes the cipher, with more mechanisms if it has any.
func (c Cipher) Algorithm(more ...*mechanisms.Mechanism) mechanisms.Algorithm {
	key, iv := c.Keys.Type, OneBlock
	ecb, cbc := mechanisms.Cipher(c.ECB, key, nil, encryptECB, decryptECB), mechanisms.Cipher(c.CBC, key, iv, encryptCBC, decryptCBC)
	if c.UnpaddedWraps {
		ecb, cbc = ecb.Wrapping(), cbc.Wrapping()
	}
	return mechanisms.Algorithm{KeyTypes: []*mechanisms.KeyType{withCheckValue(c.Keys)}, Mechanisms: append(more,
		mechanisms.SecretKeyGen(c.Generate, key),
		ecb, cbc,
		mechanisms.Cipher(c.CBCPad, key, iv, encryptPadded, decryptPadded).Wrapping(),
		mechanisms.Cipher(c.CTR, key, mechanisms.ParsedByStarter, startCTR(c.Bare, ck.DataLenRange), startCTR(c.Bare, ck.EncryptedDataLenRange)),
		gcm.Mechanism(c.GCM, key).WrappingInMessages(),
		mac(c.CMAC, key, nil, macKind{cmac: true}),
		mac(c.CMACGeneral, key, mechanisms.BytesBetween(8, 8), macKind{cmac: true, general: true}),
		c.derivation(c.DeriveECB, encryptECB, 0), c.derivation(c.DeriveCBC, encryptCBC, BlockSize),
	)}
}

// An ownBlock is a cipher of ours. It takes many blocks at once, and its modes do not copy the round keys.
type ownBlock interface {
	EncryptBlocks(dst, src []byte)
	DecryptBlocks(dst, src []byte)
}

// withCheckValue gives a block cipher's keys CKA_CHECK_VALUE, the start of an encrypted block of
// zeros. By PKCS#11 3.0, section 4.10, a template may suppress it with an empty value.
func withCheckValue(kind *mechanisms.KeyType) *mechanisms.KeyType {
	complete := kind.Complete
	kind.Complete = func(class ck.Class, t *ck.Template) error {
		given, isGiven := t.Get(ck.CheckValue)
		if err := complete(class, t); err != nil || isGiven && len(given) == 0 {
			return err
		}
		key := &mechanisms.Key{Value: t.Bytes(ck.Value)}
		if kind.Scratch != nil {
			key.Scratch = make([]byte, kind.Scratch(*t))
		}
		defer clear(key.Scratch)
		if err := kind.Prepare(key); err != nil {
			return err
		}
		block := make([]byte, BlockSize)
		defer clear(block) // the whole of it is GCM's authentication key
		BlockOf(key).Encrypt(block, block)
		if isGiven && !bytes.Equal(given, block[:mechanisms.CheckValueSize]) {
			return ck.AttributeValueInvalid.Errorf("%v is not that of this key", ck.CheckValue)
		}
		t.Set(ck.CheckValue.Bytes(bytes.Clone(block[:mechanisms.CheckValueSize])))
		return nil
	}
	return kind
}

// BlockOf returns the Parsed form of an AES or SM4 key.
func BlockOf(key *mechanisms.Key) cipher.Block {
	block, _ := key.Parsed.(cipher.Block)
	return block
}

// modeOf returns a mode of the key's cipher. Those of the standard library copy the round keys.
func modeOf[T any](key *mechanisms.Key, build func(cipher.Block, []byte) T, iv []byte) (mode T) {
	if _, own := key.Parsed.(ownBlock); own {
		return build(BlockOf(key), iv)
	}
	erase.After(func() { mode = build(BlockOf(key), iv) })
	return mode
}
