package main

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"io"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/cipherfile"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/catalog"
)

var kemCall = ck.Call{Mechanism: ck.MLKEM}

// readableSecret is the template of a shared secret that the command is to have.
func readableSecret() ck.Template {
	return ck.Template{
		ck.Ulong(ck.ClassAttr, ck.ClassSecretKey), ck.Ulong(ck.KeyTypeAttr, ck.KeyGenericSecret),
		ck.Token.Bool(false), ck.Private.Bool(false), ck.Sensitive.Bool(false), ck.Extractable.Bool(true),
	}
}

// takeSecret returns the value of a session key, and destroys that.
func (s *session) takeSecret(handle ck.Handle, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	o, err := s.object(handle, ck.Value)
	return bytes.Clone(o.Bytes(ck.Value)), errors.Join(err, s.Destroy(writable, handle))
}

// capsuleSize returns the length of an ML-KEM key's ciphertexts.
func (k *key) capsuleSize() (int, error) {
	public, err := k.publicHalf()
	if err != nil {
		return 0, err
	}
	mechanism, err := catalog.All.Mechanism(ck.MLKEM)
	if err != nil {
		return 0, err
	}
	return mechanism.KEM.Size(public.local), nil
}

// encapsulate takes an ML-KEM public key.
func (k *key) encapsulate() (secret, ciphertext []byte, err error) {
	size, err := k.capsuleSize()
	if err != nil {
		return nil, nil, err
	}
	template, ciphertext := readableSecret(), make([]byte, size)
	if k.local == nil {
		_, handle, err := k.session.Encapsulate(writable, kemCall, k.handle, ciphertext, template)
		secret, err = k.session.takeSecret(handle, err)
		return secret, ciphertext, err
	}
	mechanism, err := catalog.All.Mechanism(ck.MLKEM)
	if err == nil {
		_, err = mechanism.EncapsulateKey(k.local, nil, ciphertext, &template)
	}
	return template.Bytes(ck.Value), ciphertext, err
}

func (k *key) decapsulate(ciphertext []byte) ([]byte, error) {
	return k.session.takeSecret(k.session.Decapsulate(writable, kemCall, k.handle, ciphertext, readableSecret()))
}

// kemChunker serves files that are an ML-KEM ciphertext, and then chunks under its secret as an AES key.
func (k *key) kemChunker(use mechanisms.Use) *chunker {
	c := &chunker{takes: func([]byte) bool { return true }, run: k.sealForKEM}
	if use == mechanisms.Decrypt {
		c.run = k.openFromKEM
	}
	return c
}

func (k *key) sealForKEM(w io.Writer, r io.Reader) error {
	secret, capsule, err := k.encapsulate()
	if err == nil {
		_, err = w.Write(capsule)
	}
	gcm, err := secretGCM(secret, err)
	if err != nil {
		return err
	}
	return cipherfile.Seal(w, r, func(out, nonce, additional, in []byte) (int, error) {
		return len(gcm.Seal(out[:0], nonce, in, additional)), nil
	})
}

func (k *key) openFromKEM(w io.Writer, r io.Reader) error {
	size, err := k.capsuleSize()
	if err != nil {
		return err
	}
	capsule := make([]byte, size)
	if _, err := io.ReadFull(r, capsule); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return cipherfile.ErrCutOff
	} else if err != nil {
		return err
	}
	gcm, err := secretGCM(k.decapsulate(capsule))
	if err != nil {
		return err
	}
	return cipherfile.Open(w, r, func(out, nonce, additional, in []byte) (int, error) {
		plain, err := gcm.Open(out[:0], nonce, in, additional)
		if err != nil {
			return 0, k.explained(ck.AEADDecryptFailed)
		}
		return len(plain), nil
	})
}

func secretGCM(secret []byte, err error) (cipher.AEAD, error) {
	defer clear(secret)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(secret)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCM(block)
}
