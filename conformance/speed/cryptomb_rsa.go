package speed

/*
#include <stdint.h>

typedef const void *P;

static uint32_t run_rsa(void *f, uint8_t *out, uint8_t *in, int size, int items, uint8_t *key, int private) {
	uint32_t status = 0;
	P from[8], to[8], k[5][8];
	for (int at = 0; at < items; at += 8) {
		for (int i = 0; i < 8; i++) {
			from[i] = in + size * (at + i), to[i] = out + size * (at + i);
			for (int part = 0; part < 5; part++) k[part][i] = key + private * part * size / 2;
		}
		status |= private ? ((uint32_t (*)(P, P, P, P, P, P, P, int, P, P))f)(from, to, k[0], k[1], k[2], k[3], k[4], 8 * size, 0, 0)
			: ((uint32_t (*)(P, P, P, int, P, P))f)(from, to, k[0], 8 * size, 0, 0);
	}
	return status;
}
*/
import "C"

// RSA raises a multiple of 8 numbers of one size. The key is little-endian: the modulus, or p, q, dP, dQ and qInv.
func (f Function) RSA(out, in []byte, size int, key []byte) error {
	private := C.int(0)
	if len(key) > size {
		private = 1
	}
	return failure(uint64(C.run_rsa(f.address, (*C.uint8_t)(&out[0]), (*C.uint8_t)(&in[0]), C.int(size), C.int(len(in)/size), (*C.uint8_t)(&key[0]), private)))
}
