package rsa

import (
	"crypto/rand"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

func encryptPKCS1(key *mechanisms.Key, _ []byte) (mechanisms.Operation, error) {
	return startEncryption(key, pkcs1Overhead, func(k *parsedKey, in []byte) ([]byte, error) {
		block := k.widen(in)
		defer clear(block)
		padding := block[2 : len(block)-len(in)-1]
		_, _ = rand.Read(padding) // it cannot fail
		for i := range padding {
			for padding[i] == 0 {
				_, _ = rand.Read(padding[i : i+1])
			}
		}
		block[1] = 2
		return k.public(block, ck.FunctionFailed)
	}), nil
}

func decryptPKCS1(key *mechanisms.Key, _ []byte) (mechanisms.Operation, error) {
	return startDecryption(key, func(private *parsedKey, in []byte) ([]byte, error) {
		m, err := openPKCS1(private, in)
		if err != nil {
			return nil, err
		}
		return m.bytes(), nil
	}), nil
}

func startEncryption(key *mechanisms.Key, overhead int, encrypt func(*parsedKey, []byte) ([]byte, error)) mechanisms.Operation {
	public := keyOf(key)
	size := func(in []byte) (int, error) { return public.Size(), public.checkInput(in, overhead) }
	return mechanisms.NewMessage(public.Size(), ck.DataLenRange, size, func(out, in []byte) (int, error) {
		ciphertext, err := encrypt(public, in)
		return copy(out, ciphertext), err
	})
}

// checkCiphertext returns a length that is enough for any message.
func (k *parsedKey) checkCiphertext(in []byte) (int, error) {
	if len(in) != k.Size() {
		return 0, ck.EncryptedDataLenRange.Errorf("the ciphertext has %d bytes, and must have %d", len(in), k.Size())
	}
	return len(in), nil
}

func startDecryption(key *mechanisms.Key, decrypt func(*parsedKey, []byte) ([]byte, error)) mechanisms.Operation {
	private := keyOf(key)
	op := mechanisms.NewMessage(private.Size(), ck.EncryptedDataLenRange, private.checkCiphertext, func(out, in []byte) (int, error) {
		plain, err := decrypt(private, in)
		defer clear(plain)
		return copy(out, plain), err
	})
	op.Loose = true
	return op
}
