package rsa

import (
	"bytes"
	"crypto/aes"
	"crypto/rand"
	"crypto/sha3"
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/modes"
)

// CKM_RSA_AES_KEY_WRAP gives a temporary AES key under OAEP, and then the key under that by RFC 5649.
// Whoever could unwrap the first part alone, as a key that decrypts, could read the second. So the seed of
// OAEP is here a hash of the temporary key, which is as random, and CKM_RSA_PKCS_OAEP unwraps no such key.

func (o *oaep) encryptTemporary(k *parsedKey, temporary []byte) ([]byte, error) {
	hash, seed := sha3.NewCSHAKE256(nil, []byte("WarpHSM temporary wrapping key")), make([]byte, o.hash.Size)
	_, _ = hash.Write(temporary)
	_, _ = hash.Read(seed)
	return o.encryptWith(k, seed, temporary)
}

func (o *oaep) decryptUnlessTemporary(k *parsedKey, ciphertext []byte) ([]byte, error) {
	plain, err := o.decrypt(k, ciphertext)
	if err != nil {
		return nil, err
	}
	if again, _ := o.encryptTemporary(k, plain); bytes.Equal(again, ciphertext) {
		clear(plain)
		return nil, ck.EncryptedDataInvalid.Errorf("this is only the first part of a key that %v has wrapped", ck.RSAAESKeyWrap)
	}
	return plain, nil
}

// maxWrapped is the limit of key wrap, with the longest first part.
const maxWrapped = modes.MaxWrapped + maxBits/8 + 8

func aesWrapMechanism() *mechanisms.Mechanism {
	return &mechanisms.Mechanism{
		ID: ck.RSAAESKeyWrap, Keys: []ck.KeyType{ck.KeyRSA}, Param: mechanisms.ParsedByStarter,
		Wrap: startAESWrap, Unwrap: startAESUnwrap, Authenticated: true,
	}
}

func parseAESWrap(key *mechanisms.Key, param []byte) (o *oaep, aesSize int, err error) {
	var p ck.RSAAESParams
	if err := ck.Parse(param, &p); err != nil {
		return nil, 0, err
	}
	if o, err = newOAEP(&p.OAEP); err != nil {
		return nil, 0, err
	}
	if aesSize = int(p.AESKeyBits / 8); !slices.Contains([]uint64{128, 192, 256}, p.AESKeyBits) || aesSize+o.overhead() > keyOf(key).Size() {
		return nil, 0, ck.MechanismParamInvalid.Errorf("the AES key has 128, 192 or 256 bits, and must fit OAEP under this key and hash")
	}
	return o, aesSize, nil
}

func startAESWrap(key *mechanisms.Key, param []byte) (mechanisms.Operation, error) {
	o, aesSize, err := parseAESWrap(key, param)
	if err != nil {
		return nil, err
	}
	k, temporary := keyOf(key), make([]byte, aesSize)
	size := func(in []byte) (int, error) { return k.Size() + 8 + mechanisms.RoundUp(len(in), 8), nil }
	return mechanisms.NewMessage(modes.MaxWrapped, ck.DataLenRange, size, func(out, in []byte) (int, error) {
		second := out[k.Size():]
		defer clear(temporary)
		_, _ = rand.Read(temporary) // it cannot fail
		first, err := o.encryptTemporary(k, temporary)
		if err != nil {
			return 0, err
		}
		block, _ := aes.NewCipher(temporary) // its size is checked
		padded := modes.Padded(in)
		modes.WrapInPlace(&mechanisms.Key{Parsed: block}, padded, len(padded))
		return copy(out, first) + copy(second, padded), nil
	}), nil
}

// startAESUnwrap takes a temporary key of any size, as others do: the wrapped key does not say which it has.
func startAESUnwrap(key *mechanisms.Key, param []byte) (mechanisms.Operation, error) {
	o, _, err := parseAESWrap(key, param)
	if err != nil {
		return nil, err
	}
	k := keyOf(key)
	size := func(in []byte) (int, error) {
		if second := len(in) - k.Size(); second < 16 || second%8 != 0 {
			return 0, ck.EncryptedDataLenRange.Errorf("%v never gives %d bytes under this key", ck.RSAAESKeyWrap, len(in))
		}
		return len(in) - k.Size(), nil
	}
	return mechanisms.NewMessage(maxWrapped, ck.EncryptedDataLenRange, size, func(out, in []byte) (int, error) {
		temporary, _ := o.decrypt(k, in[:k.Size()])
		defer clear(temporary)
		if block, err := aes.NewCipher(temporary); err == nil {
			if plain, ok := modes.UnwrapPadded(block, out[:copy(out, in[k.Size():])]); ok {
				return copy(out, plain), nil
			}
		}
		clear(out)
		return 0, ck.EncryptedDataInvalid.Errorf("the wrapped key fails its integrity check")
	}), nil
}
