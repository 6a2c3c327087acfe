// Package speed times the built library on the processor: beside its peers, and by thread count.
// docs/cpu.md gives the commands. This file reaches Intel's crypto_mb, which is loaded only on request.
package speed

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

// Every argument of crypto_mb is an array with an entry for each lane.
#define LANES(name, count, entry) const void *name[count]; for (int i = 0; i < count; i++) name[i] = (entry)
#define SIZES(name, count, size) int name[count]; for (int i = 0; i < count; i++) name[i] = (size)
typedef const void *P;

// Eight items, as Go's type lanes.
typedef struct { uint8_t message[8][48], r[8][48], s[8][48]; uint64_t k[8][6], d[8][6], x[8][6], y[8][6]; } lanes;

static uint32_t run(void *f, int sm2, int verify, lanes *l) {
	LANES(m, 8, l->message[i]); LANES(r, 8, l->r[i]); LANES(s, 8, l->s[i]); LANES(id, 8, "1234567812345678");
	LANES(k, 8, l->k[i]); LANES(d, 8, l->d[i]); LANES(x, 8, l->x[i]); LANES(y, 8, l->y[i]);
	SIZES(id_size, 8, 16); SIZES(m_size, 8, 32);
	if (sm2 && verify)
		return ((uint32_t (*)(P, P, P, P, P, P, P, P, P, P))f)(r, s, id, id_size, m, m_size, x, y, NULL, NULL);
	if (sm2)
		return ((uint32_t (*)(P, P, P, P, P, P, P, P, P, P, P, P))f)(r, s, id, id_size, m, m_size, k, d, x, y, NULL, NULL);
	if (verify)
		return ((uint32_t (*)(P, P, P, P, P, P, P))f)(r, s, m, x, y, NULL, NULL);
	return ((uint32_t (*)(P, P, P, P, P, P))f)(r, s, m, k, d, NULL);
}

static uint64_t hash(void *f, uint8_t *digests, uint8_t *messages, int size, int items) {
	uint64_t status = 0;
	for (size_t at = 0; at < items; at += 16) {
		LANES(m, 16, messages + (at + i) * size); LANES(out, 16, digests + (at + i) * 32); SIZES(sizes, 16, size);
		status |= ((uint64_t (*)(P, P, P))f)(m, sizes, out);
	}
	return status;
}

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

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"
)

// A Function is one of crypto_mb's.
type Function struct{ address unsafe.Pointer }

// Load finds a function in the library at path.
func Load(path, name string) (Function, error) {
	cPath, cName := C.CString(path), C.CString(name)
	defer C.free(unsafe.Pointer(cPath))
	defer C.free(unsafe.Pointer(cName))
	if library := C.dlopen(cPath, C.RTLD_NOW); library != nil {
		if address := C.dlsym(library, cName); address != nil {
			return Function{address}, nil
		}
	}
	return Function{}, fmt.Errorf("%s does not load, or has no %s", path, name)
}

// lanes are eight signatures. The nonce and the keys are little-endian, and a number begins its place.
type lanes struct{ message, r, s, k, d, x, y [8][48]byte }

// A CryptoMB holds signatures on one curve for crypto_mb.
type CryptoMB struct {
	sign, verify Function
	sm2          bool
	groups       []lanes
	items        int
}

// LoadCryptoMB finds the functions whose names have a prefix in the library at path.
func LoadCryptoMB(path, prefix string, sm2 bool) (*CryptoMB, error) {
	sign, err := Load(path, prefix+"sign_mb8")
	verify, other := Load(path, prefix+"verify_mb8")
	return &CryptoMB{sign: sign, verify: verify, sm2: sm2}, errors.Join(err, other)
}

// Add fills the next lane from big-endian numbers. The message serves as the nonce too.
func (c *CryptoMB) Add(message, signature, d, public []byte) error {
	if c.items%8 == 0 {
		c.groups = append(c.groups, lanes{})
	}
	l, i, numbers := &c.groups[c.items/8], c.items%8, slices.Concat(message, signature, message, d, public)
	for j, place := range []*[48]byte{&l.message[i], &l.r[i], &l.s[i], &l.k[i], &l.d[i], &l.x[i], &l.y[i]} {
		if copy(place[:], numbers[j*len(d):][:len(d)]); j >= 3 {
			slices.Reverse(place[:len(d)])
		}
	}
	c.items++
	return nil
}

// Run signs or verifies all items, which must fill their lanes.
func (c *CryptoMB) Run(verify bool) error {
	f, number, status := c.sign, map[bool]C.int{true: 1}, C.uint32_t(0)
	if verify {
		f = c.verify
	}
	for i := range c.groups {
		status |= C.run(f.address, number[c.sm2], number[verify], (*C.lanes)(unsafe.Pointer(&c.groups[i])))
	}
	return failure(uint64(status))
}

// Hash writes the SM3 digests of a multiple of 16 messages of one size.
func (f Function) Hash(digests, messages []byte, size int) error {
	return failure(uint64(C.hash(f.address, (*C.uint8_t)(&digests[0]), (*C.uint8_t)(&messages[0]), C.int(size), C.int(len(messages)/size))))
}

// Ed25519 signs a multiple of 8 messages of 32 bytes or, without a seed, verifies them. Each has a public key.
func (f Function) Ed25519(signatures, messages, seed, publics []byte) error {
	at := func(data []byte) *C.uint8_t { return (*C.uint8_t)(unsafe.SliceData(data)) }
	return failure(uint64(C.run_ed25519(f.address, at(signatures), at(messages), at(seed), at(publics), C.int(len(messages)/32))))
}

// RSA raises a multiple of 8 numbers of one size. The key is little-endian: the modulus, or p, q, dP, dQ and qInv.
func (f Function) RSA(out, in []byte, size int, key []byte) error {
	private := C.int(0)
	if len(key) > size {
		private = 1
	}
	return failure(uint64(C.run_rsa(f.address, (*C.uint8_t)(&out[0]), (*C.uint8_t)(&in[0]), C.int(size), C.int(len(in)/size), (*C.uint8_t)(&key[0]), private)))
}

func failure(status uint64) error {
	if status != 0 {
		return fmt.Errorf("crypto_mb gave the status %#x", status)
	}
	return nil
}
