// An SDF client. Its arguments name the parts to run.

#include <sanitizer/asan_interface.h>
#include <sys/stat.h>

#include "client.h"

enum { GUARD = 64, PATTERN = 0xA5 };

static _Thread_local struct allocation {
	struct allocation *next;
	size_t size;
	byte bytes[];
} *allocations;

void *guarded(size_t size) {
	struct allocation *a = malloc(sizeof *a + size + 2 * GUARD);
	*a = (struct allocation){allocations, size};
	allocations = a;
	memset(a->bytes, PATTERN, size + 2 * GUARD);
	ASAN_POISON_MEMORY_REGION(a->bytes, GUARD);
	ASAN_POISON_MEMORY_REGION(a->bytes + GUARD + size, GUARD);
	return a->bytes + GUARD;
}

void *copy(const void *bytes, size_t size) { return memcpy(guarded(size), bytes, size); }

__attribute__((no_sanitize_address)) void expect(int wanted, int got, const char *call, const char *file, int line) {
	int damaged = 0;
	for (struct allocation *a = allocations; a; a = a->next)
		for (int i = 0; i < GUARD; i++)
			damaged |= a->bytes[i] != PATTERN || a->bytes[GUARD + a->size + i] != PATTERN;
	if (got == wanted && !damaged)
		return;
	printf("%s:%d: %s gave %#x, not %#x%s\n", file, line, call, got, wanted, damaged ? ", and overran a buffer" : "");
	exit(1);
}

void *load(const char *name) {
	struct stat status;
	FILE *file = fopen(name, "rb");
	CHECK(file && stat(name, &status) == 0);
	void *bytes = guarded(status.st_size);
	CHECK(fread(bytes, status.st_size, 1, file) == 1 && fclose(file) == 0);
	return bytes;
}

void save(const char *name, const void *bytes, size_t size) {
	FILE *file = fopen(name, "wb");
	CHECK(file && fwrite(bytes, size, 1, file) == 1 && fclose(file) == 0);
}

void *device, *s, **handle;
unsigned *size;
const byte zeros[1024];

void save_key(const char *name, void *key) {
	byte *block = guarded(16);
	OK(SDF_Encrypt(s, key, SGD_SM4_ECB, NULL, zeros, 16, block, size));
	save(name, block, *size);
}

void *import(const void *value, unsigned value_size) {
	OK(SDF_ImportKey(s, copy(value, value_size), value_size, handle));
	return *handle;
}

void *open_session(void) {
	void **session = NEW(void *);
	OK(SDF_OpenSession(device, session));
	return *session;
}

int main(int count, char **arguments) {
#define PART(name) {#name, name}
	const struct {
		const char *name;
		void (*run)(void);
	} parts[] = {PART(sm2), PART(rsa), PART(symmetric), PART(files), PART(rights), PART(mistakes), PART(forks), PART(threads)};
	size = NEW(unsigned);
	handle = NEW(void *);
	OK(SDF_OpenDevice(&device));
	for (int i = 1; i < count; i++) {
		size_t part = 0;
		while (strcmp(parts[part].name, arguments[i]) != 0)
			part++;
		s = open_session();
		parts[part].run();
		OK(SDF_CloseSession(s));
	}
	OK(SDF_CloseDevice(device));
	return 0;
}
