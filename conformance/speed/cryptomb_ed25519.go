package speed

/*
#include <stdint.h>

typedef const void *P;

static uint32_t run_ed25519(void *f, uint8_t *signatures, uint8_t *messages, uint8_t *seed, uint8_t *publics, int items) {
	uint32_t status = 0, sizes[8];
	P r[8], s[8], m[8], d[8], a[8];
	for (int at = 0; at < items; at += 8) {
		for (int i = 0, item = at; i < 8; i++, item++)
			r[i] = signatures + 64 * item, s[i] = signatures + 64 * item + 32, m[i] = messages + 32 * item, sizes[i] = 32, d[i] = seed, a[i] = publics + 32 * item;
		status |= seed ? ((uint32_t (*)(P, P, P, P, P, P))f)(r, s, m, sizes, d, a) : ((uint32_t (*)(P, P, P, P, P))f)(r, s, m, sizes, a);
	}
	return status;
}
*/
import "C"

import "unsafe"

// Ed25519 signs a multiple of 8 messages of 32 bytes or, without a seed, verifies them. Each has a public key.
func (f Function) Ed25519(signatures, messages, seed, publics []byte) error {
	at := func(data []byte) *C.uint8_t { return (*C.uint8_t)(unsafe.SliceData(data)) }
	return failure(uint64(C.run_ed25519(f.address, at(signatures), at(messages), at(seed), at(publics), C.int(len(messages)/32))))
}
