package sm2

import (
	"errors"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/ecbatch"
	"github.com/warphsm/warphsm/mechanisms/eckey"
	"github.com/warphsm/warphsm/mechanisms/sm2/scheme"
)

// encryption describes the cipher in one encoding of its ciphertexts.
func encryption(id ck.Mechanism, encrypt mechanisms.Starter, parse parser, batches ...*mechanisms.BatchOperation) *mechanisms.Mechanism {
	m := mechanisms.Cipher(id, ck.KeySM2, nil, encrypt, decrypt(parse)).Authenticating()
	m.Wrap, m.Unwrap, m.Batches = encrypt, unwrapAlone(parse), batches
	return m
}

type parser = func([]byte) (scheme.Ciphertext, error)

func encryptionBatches() []*mechanisms.BatchOperation {
	message := mechanisms.MessageField
	ciphertext := []mechanisms.Field{{Name: "ciphertext", Size: func(_ []byte, message int) int { return message + scheme.Overhead }}}
	plaintext := []mechanisms.Field{{Name: "message", Size: func(_ []byte, ciphertext int) int { return ciphertext - scheme.Overhead }}}
	return []*mechanisms.BatchOperation{
		{ID: 0x111, Name: "sm2-encrypt", Use: mechanisms.Encrypt, In: []mechanisms.Field{message}, Out: ciphertext, Run: encryptBatch},
		{ID: 0x112, Name: "sm2-encrypt-public", In: []mechanisms.Field{message, eckey.SM2.PublicField()}, Out: ciphertext, Run: encryptBatch},
		{ID: 0x113, Name: "sm2-decrypt", Use: mechanisms.Decrypt, In: []mechanisms.Field{{Name: "ciphertext"}}, Out: plaintext, Run: decryptBatch},
	}
}

func encryptBatch(call *mechanisms.Batch) error {
	return ecbatch.EncryptSM2(call.Status, call.Out[0], eckey.PublicKeys(call), call.In[0])
}

func decryptBatch(call *mechanisms.Batch) error {
	keys := eckey.PartOfKeys(call, func(key *mechanisms.Key) []byte { return key.Value })
	return ecbatch.DecryptSM2(call.Status, call.Out[0], keys, call.In[0])
}

func ciphertextSize(overhead int) func([]byte) (int, error) {
	return func(message []byte) (int, error) {
		if len(message) == 0 {
			return 0, ck.DataLenRange.Errorf("%w", scheme.ErrEmpty)
		}
		return len(message) + overhead, nil
	}
}

func encrypt(key *mechanisms.Key, _ []byte) (mechanisms.Operation, error) {
	return mechanisms.NewMessage(mechanisms.MaxMessage, ck.DataLenRange, ciphertextSize(scheme.Overhead), func(out, in []byte) (int, error) {
		return len(out), scheme.Encrypt(scheme.Lay(out), eckey.Of(key).Public, in)
	}), nil
}

func encryptDER(key *mechanisms.Key, _ []byte) (mechanisms.Operation, error) {
	return mechanisms.NewMessage(mechanisms.MaxMessage, ck.DataLenRange, ciphertextSize(scheme.MaxDEROverhead), func(out, in []byte) (int, error) {
		c := scheme.Lay(make([]byte, len(in)+scheme.Overhead))
		if err := scheme.Encrypt(c, eckey.Of(key).Public, in); err != nil {
			return 0, err
		}
		return len(c.AppendDER(out[:0])), nil
	}), nil
}

func decrypt(parse parser) mechanisms.Starter {
	size := func(in []byte) (int, error) {
		c, err := parse(in)
		return len(c.C2), asDecryptError(err)
	}
	return func(key *mechanisms.Key, _ []byte) (mechanisms.Operation, error) {
		return mechanisms.NewMessage(mechanisms.MaxMessage+scheme.MaxDEROverhead, ck.EncryptedDataLenRange, size, func(out, in []byte) (int, error) {
			c, err := parse(in)
			if err == nil {
				err = scheme.Decrypt(out, key.Value, c)
			}
			return len(out), asDecryptError(err)
		}), nil
	}
}

func asDecryptError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, scheme.ErrShort):
		return ck.EncryptedDataLenRange.Errorf("%w", err)
	}
	return ck.EncryptedDataInvalid.Errorf("%w", err)
}
