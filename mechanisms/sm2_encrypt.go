package mechanisms

import (
	"errors"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms/sm2"
)

func init() {
	register(
		cipherMechanism(ck.SM2Encrypt, ck.KeySM2, nil, encryptSM2, decryptSM2(sm2.ParseCiphertext)).wrapping(),
		cipherMechanism(ck.SM2EncryptDER, ck.KeySM2, nil, encryptSM2DER, decryptSM2(sm2.ParseDERCiphertext)).wrapping(),
	)
}

func sm2CiphertextSize(overhead int) func([]byte) (int, error) {
	return func(message []byte) (int, error) {
		if len(message) == 0 {
			return 0, ck.DataLenRange.Errorf("%w", sm2.ErrEmpty)
		}
		return len(message) + overhead, nil
	}
}

func encryptSM2(key *Key, _ []byte) (Operation, error) {
	return newMessage(maxMessage, ck.DataLenRange, sm2CiphertextSize(sm2.Overhead), func(out, in []byte) (int, error) {
		return len(out), sm2.Encrypt(sm2.Lay(out), ecKeyOf(key).public, in)
	}), nil
}

func encryptSM2DER(key *Key, _ []byte) (Operation, error) {
	return newMessage(maxMessage, ck.DataLenRange, sm2CiphertextSize(sm2.MaxDEROverhead), func(out, in []byte) (int, error) {
		c := sm2.Lay(make([]byte, len(in)+sm2.Overhead))
		if err := sm2.Encrypt(c, ecKeyOf(key).public, in); err != nil {
			return 0, err
		}
		return len(c.AppendDER(out[:0])), nil
	}), nil
}

func decryptSM2(parse func([]byte) (sm2.Ciphertext, error)) Starter {
	size := func(in []byte) (int, error) {
		c, err := parse(in)
		return len(c.C2), asSM2DecryptError(err)
	}
	return func(key *Key, _ []byte) (Operation, error) {
		return newMessage(maxMessage+sm2.MaxDEROverhead, ck.EncryptedDataLenRange, size, func(out, in []byte) (int, error) {
			c, err := parse(in)
			if err == nil {
				err = sm2.Decrypt(out, key.Value, c)
			}
			return len(out), asSM2DecryptError(err)
		}), nil
	}
}

func asSM2DecryptError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, sm2.ErrShort):
		return ck.EncryptedDataLenRange.Errorf("%w", err)
	}
	return ck.EncryptedDataInvalid.Errorf("%w", err)
}
