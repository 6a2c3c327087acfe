package sm2

import (
	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/der"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/eckey"
	"github.com/warphsm/warphsm/mechanisms/sm2/scheme"
)

// maxEnvelope is more than an envelope has, or an SM2 key in PKCS#8.
const maxEnvelope = 512

// unwrapAlone is the Unwrap of the other mechanisms. Whoever unwrapped the SM4 key of an envelope on its
// own could decrypt the private key with it, so they refuse to.
func unwrapAlone(parse parser) mechanisms.Starter {
	return func(key *mechanisms.Key, param []byte) (mechanisms.Operation, error) {
		op, err := decrypt(parse)(key, param)
		if err != nil {
			return nil, err
		}
		message := op.(*mechanisms.Message)
		open := message.Run
		message.Run = func(out, in []byte) (int, error) {
			n, err := open(out, in)
			if c, _ := parse(in); err == nil && scheme.IsEnvelopeKey(c, out[:n]) {
				clear(out)
				return 0, ck.WrappedKeyInvalid.Errorf("this is the SM4 key of an envelope, which only %v opens", ck.SM2Envelope)
			}
			return n, err
		}
		return message, nil
	}
}

// sealEnvelope takes the key as PKCS#8, like every Wrap.
func sealEnvelope(recipient *mechanisms.Key, _ []byte) (mechanisms.Operation, error) {
	return mechanisms.NewMessage(mechanisms.MaxMessage, ck.DataLenRange, mechanisms.FixedSize(maxEnvelope), func(out, in []byte) (int, error) {
		var key eckey.PrivateKey
		params, err := der.ParsePKCS8(in, eckey.OID, &key)
		defer clear(key.Value)
		if curve, _ := eckey.Named(params); err != nil || curve != eckey.SM2 || len(key.Value) != curve.Size {
			return 0, ck.KeyNotWrappable.Errorf("%v wraps only SM2 private keys", ck.SM2Envelope)
		}
		point, err := eckey.SM2.PublicKey(key.Value)
		if err != nil {
			return 0, err
		}
		envelope, err := scheme.SealEnvelope(eckey.Of(recipient).Public, key.Value, point)
		if err != nil {
			return 0, err
		}
		return copy(out, envelope.DER()), nil
	}), nil
}

func openEnvelope(recipient *mechanisms.Key, _ []byte) (mechanisms.Operation, error) {
	return mechanisms.NewMessage(maxEnvelope, ck.EncryptedDataLenRange, mechanisms.FixedSize(maxEnvelope), func(out, in []byte) (int, error) {
		d := make([]byte, eckey.SM2.Size)
		defer clear(d)
		envelope, err := scheme.ParseEnvelope(in)
		if err == nil {
			err = envelope.Open(d, recipient.Value)
		}
		if err != nil {
			return 0, asDecryptError(err)
		}
		encoded := eckey.SM2.MarshalPKCS8(d, envelope.Public)
		defer clear(encoded)
		return copy(out, encoded), nil
	}), nil
}
