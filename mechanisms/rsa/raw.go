package rsa

import (
	"bytes"
	"slices"

	"filippo.io/bigmod"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

// rawMechanism describes CKM_RSA_X_509, for clients that pad by themselves. It does not wrap.
func rawMechanism() *mechanisms.Mechanism {
	m := mechanisms.Signature(ck.RSAX509, ck.KeyRSA, rawScheme{}, nil)
	m.Encrypt = func(key *mechanisms.Key, _ []byte) (mechanisms.Operation, error) {
		return startEncryption(key, 0, func(k *parsedKey, in []byte) ([]byte, error) { return k.public(in, ck.DataInvalid) }), nil
	}
	m.Decrypt = func(key *mechanisms.Key, _ []byte) (mechanisms.Operation, error) {
		return startDecryption(key, func(k *parsedKey, in []byte) ([]byte, error) { return k.private(in, ck.EncryptedDataInvalid) }), nil
	}
	return m
}

// number reads a block, whose code is tooLarge unless it is below the modulus.
func (k *parsedKey) number(block []byte, tooLarge ck.Error) (*bigmod.Nat, error) {
	x, err := bigmod.NewNat().SetBytes(block, k.modulus())
	if err != nil {
		return nil, tooLarge.Errorf("the input is not below the modulus")
	}
	return x, nil
}

// public is RSAEP and RSAVP1 of RFC 8017. Its result is as long as the modulus.
func (k *parsedKey) public(block []byte, tooLarge ck.Error) ([]byte, error) {
	x, err := k.number(block, tooLarge)
	if err != nil {
		return nil, err
	}
	return bigmod.NewNat().ExpShortVarTime(x, uint(k.E), k.modulus()).Bytes(k.modulus()), nil
}

// private is RSADP and RSASP1.
func (k *parsedKey) private(block []byte, tooLarge ck.Error) ([]byte, error) {
	x, err := k.number(block, tooLarge)
	if err != nil {
		return nil, err
	}
	return k.crt().power(x, block)
}

// recover returns the block that was signed.
func (k *parsedKey) recover(signature []byte) ([]byte, error) {
	if err := mechanisms.CheckSignatureSize(signature, k.Size()); err != nil {
		return nil, err
	}
	return k.public(signature, ck.SignatureInvalid)
}

type rawScheme struct{}

func (rawScheme) Size(key *mechanisms.Key) int { return keyOf(key).Size() }

func (rawScheme) Sign(key *mechanisms.Key, out, block []byte) (int, error) {
	if err := checkInput(key, block, 0); err != nil {
		return 0, err
	}
	signature, err := keyOf(key).private(block, ck.DataInvalid)
	return copy(out, signature), err
}

func (rawScheme) Verify(key *mechanisms.Key, block, signature []byte) error {
	if err := checkInput(key, block, 0); err != nil {
		return err
	}
	signed, err := keyOf(key).recover(signature)
	if err != nil {
		return err
	}
	return mechanisms.Verdict(bytes.Equal(signed, slices.Concat(make([]byte, len(signed)-len(block)), block)))
}
