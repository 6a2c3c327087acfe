package speed

/*
#cgo LDFLAGS: -lcrypto
#include <openssl/ec.h>
#include <openssl/evp.h>

static EVP_PKEY_CTX *new_signer(void) {
	EVP_PKEY *key = EVP_EC_gen("P-256");
	EVP_PKEY_CTX *signer = key ? EVP_PKEY_CTX_new(key, NULL) : NULL;
	EVP_PKEY_free(key);
	if (signer && EVP_PKEY_sign_init(signer) > 0) return signer;
	EVP_PKEY_CTX_free(signer);
	return NULL;
}

static int sign_each(EVP_PKEY_CTX *signer, const unsigned char *digests, size_t size) {
	for (size_t at = 0; at < size; at += 32) {
		unsigned char signature[80];
		size_t length = sizeof signature;
		if (EVP_PKEY_sign(signer, signature, &length, digests + at, 32) <= 0) return 0;
	}
	return 1;
}
*/
import "C"

import "errors"

// An OpenSSLSigner signs on P-256 with one context for all digests, as openssl speed does.
type OpenSSLSigner struct{ context *C.EVP_PKEY_CTX }

// NewOpenSSLSigner makes a key.
func NewOpenSSLSigner() (OpenSSLSigner, error) {
	if context := C.new_signer(); context != nil {
		return OpenSSLSigner{context}, nil
	}
	return OpenSSLSigner{}, errors.New("OpenSSL makes no P-256 key")
}

// Sign signs each 32 bytes.
func (s OpenSSLSigner) Sign(digests []byte) error {
	if C.sign_each(s.context, (*C.uchar)(&digests[0]), C.size_t(len(digests))) == 0 {
		return errors.New("OpenSSL does not sign")
	}
	return nil
}

// Close frees the key.
func (s OpenSSLSigner) Close() { C.EVP_PKEY_CTX_free(s.context) }
