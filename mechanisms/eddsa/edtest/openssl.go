// Package edtest gives tests OpenSSL's verdict on a signature of Ed25519.
package edtest

/*
#cgo LDFLAGS: -lcrypto
#include <openssl/evp.h>

static int accepts(const unsigned char *public, const unsigned char *message, size_t size, const unsigned char *signature) {
	EVP_PKEY *key = EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, NULL, public, 32);
	EVP_MD_CTX *context = EVP_MD_CTX_new();
	int valid = key && context && EVP_DigestVerifyInit(context, NULL, NULL, NULL, key) == 1 && EVP_DigestVerify(context, signature, 64, message, size) == 1;
	EVP_MD_CTX_free(context);
	EVP_PKEY_free(key);
	return valid;
}
*/
import "C"

import "unsafe"

func pointer(data []byte) *C.uchar { return (*C.uchar)(unsafe.SliceData(data)) }

// OpenSSLAccepts takes a public key of 32 bytes, and a signature of 64.
func OpenSSLAccepts(public, message, signature []byte) bool {
	return C.accepts(pointer(public[:32]), pointer(message), C.size_t(len(message)), pointer(signature[:64])) == 1
}
