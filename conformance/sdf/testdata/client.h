// What the parts of the test client share.

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "warphsm-sdf.h"

typedef unsigned char byte;

// The test makes these. GUARDED has pairs of both kinds and an SM4 key, all with the password. OPEN has none.
enum { GUARDED = 1, OPEN = 2, MISSING = 3 };
#define PASSWORD (const byte *)"sesame 1", 8

// Guard bytes lie on both sides of each buffer, since AddressSanitizer does not see what Go writes.
void *guarded(size_t size);
void *copy(const void *bytes, size_t size);
#define NEW(type) ((type *)guarded(sizeof(type)))
#define CIPHER(size) ((ECCCipher *)guarded(offsetof(ECCCipher, C) + (size)))

void expect(int wanted, int got, const char *call, const char *file, int line);
#define WANT(code, call) expect(code, call, #call, __FILE__, __LINE__)
#define OK(call) WANT(SDR_OK, call)
#define CHECK(holds) WANT(1, !!(holds))
#define SAME(a, b, size) CHECK(memcmp(a, b, size) == 0)

// The Go test gives inputs, and checks results with other implementations, through files.
void *load(const char *name);
void save(const char *name, const void *bytes, size_t size);
// Saves the encryption of a block of zeros, by which the test knows the key.
void save_key(const char *name, void *key);

extern void *device, *s;
extern unsigned *size;
extern void **handle;
extern const byte zeros[1024];

void *import(const void *value, unsigned value_size);
void *open_session(void);

void sm2(void), rsa(void), symmetric(void), files(void), rights(void), mistakes(void), forks(void), threads(void);
