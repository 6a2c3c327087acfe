// Package libsecp256k1 gives tests and benchmarks that library. A point is x‖y, and a digest has 32 bytes.
package libsecp256k1

/*
#cgo LDFLAGS: -lsecp256k1
#include <secp256k1_recovery.h>
#include <secp256k1_schnorrsig.h>

typedef struct { unsigned char digest[32], secret[32]; secp256k1_pubkey key; secp256k1_ecdsa_signature signature; } item;

static int run_each(const secp256k1_context *context, int verify, item *t, size_t count) {
	int good = 1;
	for (; count--; t++)
		good &= verify ? secp256k1_ecdsa_verify(context, &t->signature, t->digest, &t->key)
			: secp256k1_ecdsa_sign(context, &t->signature, t->digest, t->secret, NULL, NULL);
	return good;
}
*/
import "C"

import (
	"errors"
	"unsafe"
)

var (
	context    = C.secp256k1_context_create(C.SECP256K1_CONTEXT_NONE)
	errRefused = errors.New("libsecp256k1 refuses an item")
)

func at(data []byte) *C.uchar { return (*C.uchar)(unsafe.SliceData(data)) }

func refusal(good C.int) error {
	if good == 0 {
		return errRefused
	}
	return nil
}

// A Batch holds parsed ECDSA signatures, so that no parsing is timed.
type Batch []C.item

// Add takes a signature with either s, and the private key with which Run signs.
func (b *Batch) Add(digest, signature, d, public []byte) error {
	t := new(C.item)
	copy(unsafe.Slice((*byte)(&t.digest[0]), 32), digest)
	copy(unsafe.Slice((*byte)(&t.secret[0]), 32), d)
	good := C.secp256k1_ec_pubkey_parse(context, &t.key, at(append([]byte{4}, public...)), 65) &
		C.secp256k1_ecdsa_signature_parse_compact(context, &t.signature, at(signature))
	C.secp256k1_ecdsa_signature_normalize(context, &t.signature, &t.signature)
	*b = append(*b, *t)
	return refusal(good)
}

// Run signs or verifies all items.
func (b *Batch) Run(verify bool) error {
	return refusal(C.run_each(context, map[bool]C.int{true: 1}[verify], &(*b)[0], C.size_t(len(*b))))
}

// AcceptsRecoverable reports whether r‖s‖ID has a low s, and recovers the point.
func AcceptsRecoverable(point, digest, signature []byte) bool {
	var parsed C.secp256k1_ecdsa_recoverable_signature
	var plain C.secp256k1_ecdsa_signature
	var got, want C.secp256k1_pubkey
	return signature[64] < 4 && C.secp256k1_ecdsa_recoverable_signature_parse_compact(context, &parsed, at(signature), C.int(signature[64])) == 1 &&
		C.secp256k1_ecdsa_recover(context, &got, &parsed, at(digest)) == 1 &&
		C.secp256k1_ec_pubkey_parse(context, &want, at(append([]byte{4}, point...)), 65) == 1 &&
		C.secp256k1_ec_pubkey_cmp(context, &got, &want) == 0 &&
		C.secp256k1_ecdsa_recoverable_signature_convert(context, &plain, &parsed) == 1 &&
		C.secp256k1_ecdsa_verify(context, &plain, at(digest), &want) == 1
}

// SignRecoverable returns r‖s‖ID.
func SignRecoverable(d, digest []byte) ([]byte, error) {
	var parsed C.secp256k1_ecdsa_recoverable_signature
	var id C.int
	signature := make([]byte, 64, 65)
	good := C.secp256k1_ecdsa_sign_recoverable(context, &parsed, at(digest), at(d), nil, nil) &
		C.secp256k1_ecdsa_recoverable_signature_serialize_compact(context, at(signature), &id, &parsed)
	return append(signature, byte(id)), refusal(good)
}

// AcceptsSchnorr verifies by BIP-340, and uses only the x of the point.
func AcceptsSchnorr(point, message, signature []byte) bool {
	var key C.secp256k1_xonly_pubkey
	return C.secp256k1_xonly_pubkey_parse(context, &key, at(point)) == 1 &&
		C.secp256k1_schnorrsig_verify(context, at(signature), at(message), C.size_t(len(message)), &key) == 1
}

// SignSchnorr signs by BIP-340.
func SignSchnorr(d, message []byte) ([]byte, error) {
	var pair C.secp256k1_keypair
	if C.secp256k1_keypair_create(context, &pair, at(d)) == 0 {
		return nil, errRefused
	}
	signature := make([]byte, 64)
	return signature, refusal(C.secp256k1_schnorrsig_sign_custom(context, at(signature), at(message), C.size_t(len(message)), &pair, nil))
}
