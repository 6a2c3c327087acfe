package rsa

import (
	"bytes"
	"sync"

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

// blocks spare a signature its allocations, which under package erase take one lock for all threads.
var blocks = sync.Pool{New: func() any { return new([2][maxBits / 8]byte) }}

// apply is a primitive of RFC 8017, section 5, on what e makes of an input. Its code is tooLarge
// unless that is below the modulus. Use gets the result, which is as long as the modulus.
func (k *parsedKey) apply(private bool, e encoding, input []byte, tooLarge ck.Error, use func(result []byte)) error {
	room, _ := blocks.Get().(*[2][maxBits / 8]byte)
	defer blocks.Put(room)
	in, out := room[0][:k.Size()], room[1][:k.Size()]
	defer clear(in)
	defer clear(out)
	if e.encode(k, in, input); !k.Fits(in) {
		return tooLarge.Errorf("the input is not below the modulus")
	}
	if !k.Single(private, out, in) {
		return ck.FunctionFailed.Errorf("the RSA key does not invert its public exponent")
	}
	use(out)
	return nil
}

func (k *parsedKey) public(block []byte, tooLarge ck.Error) (out []byte, err error) {
	err = k.apply(false, raw{}, block, tooLarge, func(result []byte) { out = bytes.Clone(result) })
	return out, err
}

func (k *parsedKey) private(block []byte, tooLarge ck.Error) (out []byte, err error) {
	err = k.apply(true, raw{}, block, tooLarge, func(result []byte) { out = bytes.Clone(result) })
	return out, err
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
