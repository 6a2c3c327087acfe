package main

import (
	"crypto/hmac"
	"crypto/subtle"
	"slices"

	"github.com/emmansun/gmsm/sm3"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/cipherfile"
	"github.com/warphsm/warphsm/mechanisms/sm9"
)

// GmSSL's SM9 encryption is the standard's stream cipher, but its C3 is HMAC-SM3(K2, C2). K1‖K2 is the
// key that encapsulation gives, so the token needs no mechanism for it.

// maxGmSSLMessage is GmSSL's SM9_MAX_PLAINTEXT_SIZE.
const maxGmSSLMessage = 255

func gmsslMAC(keys, c2 []byte) []byte {
	mac := hmac.New(sm3.New, keys[len(c2):])
	mac.Write(c2)
	return mac.Sum(nil)
}

func encryptForGmSSL(k *key, flags *cipherFlags, plain []byte) ([]byte, error) {
	if len(plain) == 0 || len(plain) > maxGmSSLMessage || sm9Modes[flags.mode] != 0 {
		return nil, usagef("GmSSL reads SM9 messages of 1 to %d bytes, and only in the mode xor", maxGmSSLMessage)
	}
	keys, c1, err := k.encapsulateSM9(flags.identity, uint32(len(plain)+sm3.Size))
	if err != nil {
		return nil, err
	}
	c2 := make([]byte, len(plain))
	defer clear(keys)
	subtle.XORBytes(c2, plain, keys)
	return cipherfile.MarshalSM9(0, slices.Concat(c1, gmsslMAC(keys, c2), c2)), nil
}

// decryptFromGmSSL takes C1‖C3‖C2.
func decryptFromGmSSL(k *key, raw []byte) ([]byte, error) {
	if len(raw) <= sm9.Overhead || len(raw) > sm9.Overhead+maxGmSSLMessage || !k.Bool(ck.Derive) {
		return nil, ck.EncryptedDataInvalid
	}
	c1, c3, c2 := raw[:sm9.PointSize], raw[sm9.PointSize:sm9.Overhead], raw[sm9.Overhead:]
	out, status, err := k.once("sm9-decapsulate", lengthParam(uint32(len(c2)+sm3.Size)), c1)
	if err != nil {
		return nil, err
	}
	keys, plain := out[0], make([]byte, len(c2))
	defer clear(keys)
	if status != batch.OK || !hmac.Equal(gmsslMAC(keys, c2), c3) {
		return nil, ck.EncryptedDataInvalid
	}
	subtle.XORBytes(plain, c2, keys)
	return plain, nil
}
