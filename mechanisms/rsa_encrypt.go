package mechanisms

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/rsa"

	"github.com/warphsm/warphsm/ck"
)

func init() {
	register(cipherMechanism(ck.RSAPKCSOAEP, ck.KeyRSA, parsedByStarter, encryptOAEP, decryptOAEP).wrapping())
}

func encryptPKCS1(key *Key, _ []byte) (Operation, error) {
	return encryptRSA(key, pkcs1Overhead, func(public *rsa.PublicKey, in []byte) ([]byte, error) {
		return rsa.EncryptPKCS1v15(rand.Reader, public, in) //nolint:staticcheck // clients name this padding
	}), nil
}

func decryptPKCS1(key *Key, _ []byte) (Operation, error) { return decryptRSA(key, nil), nil }

func encryptOAEP(key *Key, param []byte) (Operation, error) {
	options, err := parseOAEP(param)
	if err != nil {
		return nil, err
	}
	return encryptRSA(key, 2*options.Hash.Size()+2, func(public *rsa.PublicKey, in []byte) ([]byte, error) {
		return rsa.EncryptOAEPWithOptions(rand.Reader, public, in, options)
	}), nil
}

func decryptOAEP(key *Key, param []byte) (Operation, error) {
	options, err := parseOAEP(param)
	if err != nil {
		return nil, err
	}
	return decryptRSA(key, options), nil
}

func parseOAEP(param []byte) (*rsa.OAEPOptions, error) {
	var p ck.OAEPParams
	if err := ck.Parse(param, &p); err != nil {
		return nil, err
	}
	// pkcs11-tool leaves the source at 0 when there is no label.
	if p.Source != ck.DataSpecified && (p.Source != 0 || len(p.Label) > 0) {
		return nil, ck.MechanismParamInvalid.Errorf("the source of an OAEP label must be CKZ_DATA_SPECIFIED")
	}
	label, err := findHash(standardHashes, func(h *hashFunction) bool { return h.id == p.Hash })
	if err != nil {
		return nil, err
	}
	mask, err := findHash(standardHashes, func(h *hashFunction) bool { return h.mgf == p.MGF })
	if err != nil {
		return nil, err
	}
	return &rsa.OAEPOptions{Hash: label.standard, MGFHash: mask.standard, Label: bytes.Clone(p.Label)}, nil
}

func encryptRSA(key *Key, overhead int, encrypt func(*rsa.PublicKey, []byte) ([]byte, error)) Operation {
	public := &rsaKeyOf(key).PublicKey
	size := func(in []byte) (int, error) { return public.Size(), checkRSAInput(key, in, overhead) }
	return newMessage(public.Size(), ck.DataLenRange, size, func(out, in []byte) (int, error) {
		ciphertext, err := encrypt(public, in)
		return copy(out, ciphertext), err
	})
}

// decryptRSA removes OAEP padding, or that of PKCS#1 v1.5 if there are no options.
func decryptRSA(key *Key, options crypto.DecrypterOpts) Operation {
	private := rsaKeyOf(key)
	size := func(in []byte) (int, error) {
		if len(in) != private.Size() {
			return 0, ck.EncryptedDataLenRange.Errorf("the ciphertext has %d bytes, and must have %d", len(in), private.Size())
		}
		return len(in), nil
	}
	op := newMessage(private.Size(), ck.EncryptedDataLenRange, size, func(out, in []byte) (int, error) {
		plain, err := private.Decrypt(nil, in, options)
		if err != nil {
			return 0, ck.EncryptedDataInvalid
		}
		defer clear(plain)
		return copy(out, plain), nil
	})
	op.loose = true
	return op
}
