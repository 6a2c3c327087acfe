package rsa

import (
	"bytes"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

// rawMechanism describes CKM_RSA_X_509, for clients that pad by themselves. It does not wrap.
func rawMechanism() *mechanisms.Mechanism {
	m := mechanisms.Signature(ck.RSAX509, ck.KeyRSA, scheme{raw{}}, nil)
	m.Encrypt = func(key *mechanisms.Key, _ []byte) (mechanisms.Operation, error) {
		return startEncryption(key, 0, func(k *parsedKey, in []byte) ([]byte, error) { return k.public(in, ck.DataInvalid) }), nil
	}
	m.Decrypt = func(key *mechanisms.Key, _ []byte) (mechanisms.Operation, error) {
		return startDecryption(key, func(k *parsedKey, in []byte) ([]byte, error) { return k.private(in, ck.EncryptedDataInvalid) }), nil
	}
	return m
}

// apply is a primitive of RFC 8017, section 5, whose code is tooLarge unless the block is below the
// modulus. Its result is as long as the modulus.
func (k *parsedKey) apply(private bool, block []byte, tooLarge ck.Error) ([]byte, error) {
	in, out := k.widen(block), make([]byte, k.Size())
	defer clear(in)
	if !k.Fits(in) {
		return nil, tooLarge.Errorf("the input is not below the modulus")
	}
	if !k.Single(private, out, in) {
		return nil, ck.FunctionFailed.Errorf("the RSA key does not invert its public exponent")
	}
	return out, nil
}

func (k *parsedKey) public(block []byte, tooLarge ck.Error) ([]byte, error) {
	return k.apply(false, block, tooLarge)
}

func (k *parsedKey) private(block []byte, tooLarge ck.Error) ([]byte, error) {
	return k.apply(true, block, tooLarge)
}

// widen returns a copy of a number, as long as the modulus.
func (k *parsedKey) widen(number []byte) []byte {
	block := make([]byte, k.Size())
	raw{}.encode(k, block, number)
	return block
}

// raw is the encoding of a block that the caller has padded.
type raw struct{}

func (raw) admit(k *parsedKey, number []byte) error { return k.checkInput(number, 0) }

func (raw) encode(_ *parsedKey, block, number []byte) { copy(block[len(block)-len(number):], number) }

func (raw) matches(k *parsedKey, block, number []byte) bool {
	return bytes.Equal(block, k.widen(number))
}
