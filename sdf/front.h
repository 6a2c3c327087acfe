// The GM/T 0018 library. It turns each call into calls of PKCS#11, and the token does the rest.
// A function that returns an int returns an SDR_ code.

#ifndef SDF_FRONT_H
#define SDF_FRONT_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "cryptoki.h"
#include "functions_gen.h"
#include "numbers.h"
#include "warphsm-sdf.h"

enum { CKR_OK };

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define UPON_RETURN(function) __attribute__((cleanup(function)))
#define REFUSE(wrong, code) do { if (wrong) return code; } while (0)
#define TRY(call) do { int failed_ = call; REFUSE(failed_, failed_); } while (0)

// Limits, in bytes.
enum {
	MAX_DATA = 1 << 30,
	MAX_FILE = 1 << 20,
	MAX_SM2_MESSAGE = 64 << 10,
	MAX_ID = 8191,
	MAX_KEY = 1024,
	MAX_PASSWORD = 255,
};

enum { BLOCK = 16, SM2_BITS = 256, SCALAR = 32, POINT = 1 + 2 * SCALAR };

// Inputs are constant, which PKCS#11's prototypes do not say.
#define IN(bytes) ((CK_BYTE *)(bytes))

static inline bool is_input(const void *bytes, unsigned size, unsigned most) { return (bytes || !size) && size <= most; }

// library.c

#define POINTER(name, params, args) CK_ULONG (*name) params;
extern const struct function_list {
	CK_VERSION version;
	FUNCTIONS_2_40(POINTER, POINTER)
} *p11;
extern const WARPHSM_FUNCTION_LIST *vendor;

bool library_start(void);
bool find_slot(CK_ULONG *slot);
// Writes to the log, if there is one, and returns false.
bool complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
int translate(CK_ULONG rv, int otherwise);

// handles.c

enum kind { DEVICE = 1, SESSION, KEY, AGREEMENT };

// How many forks came before this process. PKCS#11's sessions, and their objects, do not cross one.
extern unsigned process;

// Returns NULL, and frees the data, if that is NULL or there are too many handles.
void *handle_open(enum kind kind, void *owner, void *data);
// Returns the data of an open handle, which is the caller's until it unlocks or closes the handle.
void *handle_lock(void *handle, enum kind kind);
void handle_unlock(void *handle);
void handle_close(void *handle);
void handles_of(void *owner, void (*visit)(void *handle));

// session.c

// An operation in parts has a PKCS#11 session of its own, so that others can run between its parts.
enum part { WHOLE, HASH, MAC, HMAC, ENCRYPT, DECRYPT, AUTH_ENCRYPT, AUTH_DECRYPT, AUTH_CHECK, PARTS };

typedef CK_ULONG starter(CK_ULONG session, CK_MECHANISM *mechanism, CK_ULONG key);
typedef CK_ULONG stepper(CK_ULONG session, CK_BYTE *in, CK_ULONG in_size, CK_BYTE *out, CK_ULONG *out_size);

struct operation {
	CK_ULONG session;
	CK_ULONG own_key; // made from the caller's bytes
	starter *started; // NULL while idle
	size_t taken, total;
};

struct session {
	void *handle, *device;
	CK_ULONG slot, p11;
	unsigned process;
	int failure; // the code of the running call for a failure that has no better one
	bool has_keys;
	struct operation operations[PARTS];
	CK_BYTE tag[BLOCK];
	unsigned tag_size;
	struct index *indexes[64]; // a hash table
};

int session_enter(void *handle, int failure, struct session **session);
void session_leave(struct session **session);

// ENTER declares s, and locks it until the function returns.
#define ENTER(handle, failure) UPON_RETURN(session_leave) struct session *s = NULL; TRY(session_enter(handle, failure, &s))
#define CALL(function, ...) translate(p11->function(s->p11, __VA_ARGS__), s->failure)

// objects.c

#define BYTES(type, value, size) {type, (uintptr_t)(value), size}
#define NUMBER(type, value) BYTES(type, &(CK_ULONG){value}, sizeof(CK_ULONG))
#define FLAG(type, value) BYTES(type, &(CK_BYTE){value}, 1)
#define TEMPLATE(...) (CK_ATTRIBUTE[]){__VA_ARGS__}, COUNT(((CK_ATTRIBUTE[]){__VA_ARGS__}))
#define MECHANISM(type, param, size) (&(CK_MECHANISM){type, (uintptr_t)(param), size})
#define BARE(type) MECHANISM(type, NULL, 0)

struct temporary {
	CK_ULONG session, object;
};
void temporary_end(struct temporary *temporary);
#define TEMPORARY(name) UPON_RETURN(temporary_end) struct temporary name = {s->p11, 0}

struct buffer {
	CK_BYTE *bytes;
	CK_ULONG size;
};
void buffer_end(struct buffer *buffer);
#define BUFFER(name, size) \
	UPON_RETURN(buffer_end) struct buffer name = {malloc((size) + 1), size}; REFUSE(!name.bytes, SDR_NOBUFFER)

// Gives the oldest object that matches, or 0.
int find_object(struct session *s, CK_ATTRIBUTE *template, CK_ULONG count, CK_ULONG *object);
// Reads attributes that are big numbers, each to the right of its buffer.
int read_numbers(struct session *s, CK_ULONG object, CK_ATTRIBUTE *numbers, CK_ULONG count);
// Generates two temporary halves whose values can be read.
int generate_pair(struct session *s, CK_ULONG mechanism, CK_ATTRIBUTE *public, CK_ULONG count, struct temporary *half, struct temporary *private);
int run(struct session *s, starter *start, stepper *step, CK_ULONG mechanism, CK_ULONG key, const CK_BYTE *in,
        CK_ULONG in_size, CK_BYTE *out, CK_ULONG *out_size);

// index.c

enum role { SM2_SIGN, SM2_DECRYPT, RSA_SIGN, RSA_DECRYPT, KEK, STORED, SM2_VERIFY, SM2_ENCRYPT, RSA_VERIFY, RSA_ENCRYPT, ROLES };

struct use {
	unsigned number;
	enum role role;
	CK_ULONG object;
	int code, tries;
};
bool use_next(struct session *s, struct use *use);
void indexes_free(struct session *s);

// WITH evaluates a call, in which `numbered` is a key of an index. It repeats a call that finds the key
// replaced or locked.
#define WITH(index, key_role, call) ({ \
	struct use use_ = {.number = index, .role = key_role}; \
	while (use_next(s, &use_)) { \
		CK_ULONG numbered = use_.object; \
		use_.code = call; \
	} \
	use_.code; \
})

// key.c

// A secret is a key's handle, or else its value.
struct secret {
	bool is_value;
	void *handle;
	const CK_BYTE *value;
	unsigned size;
};
#define HANDLE(key) (struct secret){.handle = key}
#define VALUE(bytes, size) (struct secret){true, NULL, bytes, size}

// A session key can be wrapped, but not read.
#define SESSION_KEY(type) NUMBER(CKA_CLASS, CKO_SECRET_KEY), NUMBER(CKA_KEY_TYPE, type), FLAG(CKA_EXTRACTABLE, true)

static inline CK_ULONG type_of_size(CK_ULONG size) { return size == BLOCK ? CKK_SM4 : CKK_GENERIC_SECRET; }
static inline bool is_key_size(unsigned bits) { return bits && bits % 8 == 0 && bits / 8 <= MAX_KEY; }

int key_generate(struct session *s, unsigned bits, struct temporary *key);
// Gives a handle to a temporary key of that size, which is 0 if unknown, or to the state of an agreement on one.
int key_keep(struct session *s, enum kind kind, struct temporary *key, CK_ULONG size, void **handle);
int agreement_state(void *handle, CK_ULONG *object, CK_ULONG *size);
int key_destroy(void *handle, enum kind kind);
void key_forget(void *handle);
int key_start(struct session *s, struct operation *op, starter *start, CK_MECHANISM *mechanism, CK_ULONG type, struct secret key);

// operation.c

int operation_start(struct session *s, enum part part, starter *start, CK_MECHANISM *mechanism, CK_ULONG type, struct secret key);
// Takes the result of a step, after which the token has ended the operation if that failed or was the last.
int operation_settle(struct session *s, enum part part, CK_ULONG rv, bool last);
void operation_end(struct operation *op);
// Runs a step that has input and output.
int operation_step(struct session *s, enum part part, stepper *step, const CK_BYTE *in, unsigned in_size, CK_BYTE *out,
                   CK_ULONG room, unsigned *out_size);
int operation_finish(struct session *s, enum part part, __typeof__(p11->C_SignFinal) finish, CK_BYTE *out, CK_ULONG room,
                     unsigned *out_size);

// cipher.c

int unknown_algorithm(unsigned algorithm);

// sm2.c

#define ITEM(bytes, size) (WARPHSM_COLUMN){IN(bytes), size, size, size, NULL}

int check_sm2(unsigned algorithm);
// These turn two numbers of 64 bytes into two of 32 in a row, and back.
void pair_pack(CK_BYTE *out, const CK_BYTE *first, const CK_BYTE *second);
void pair_unpack(CK_BYTE *first, CK_BYTE *second, const CK_BYTE *in);
// Writes 04‖x‖y.
int point_of(const ECCrefPublicKey *key, CK_BYTE point[POINT]);
int read_point(struct session *s, CK_ULONG object, CK_ULONG attribute, ECCrefPublicKey *key);
int sm2_wrapping_key(struct session *s, const ECCrefPublicKey *key, struct temporary *made);
int sm2_private_key(struct session *s, const ECCrefPrivateKey *key, struct temporary *made);
// A batch takes a public key as data, which spares making and destroying an object.
int run_one_item(struct session *s, const char *operation, WARPHSM_COLUMN *in, size_t count, WARPHSM_COLUMN *out);

#endif
