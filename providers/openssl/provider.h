// The OpenSSL 3 provider. It needs only OpenSSL's headers and links no libcrypto, so one build serves
// every version from 3.0 on.

#ifndef PROVIDER_H
#define PROVIDER_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <openssl/core_dispatch.h>
#include <openssl/core_names.h>
#include <openssl/params.h>
#include <p11-kit/uri.h>

#include "warphsm.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define FUNCTION(id, function) {OSSL_FUNC_##id, (void (*)(void))function}
#define UNUSED __attribute__((unused))

struct provider {
	const OSSL_CORE_HANDLE *core;
	OSSL_FUNC_core_new_error_fn *new_error;
	OSSL_FUNC_core_vset_error_fn *set_error;
	OSSL_FUNC_BIO_gets_fn *read_line;
	const char *default_id;
	struct token *tokens;
};

// provider.c. Both put a message on OpenSSL's error queue when they return false.
bool fail(const struct provider *provider, const char *format, ...) __attribute__((format(printf, 2, 3)));
bool check(const struct provider *provider, const char *action, CK_RV rv);

// params.c. The setters succeed when the parameter is not asked for.
const OSSL_PARAM *param_find(const OSSL_PARAM *params, const char *name);
int param_int(const OSSL_PARAM *params, const char *name, int otherwise);
bool param_set_int(OSSL_PARAM *params, const char *name, int number);
bool param_set_bytes(OSSL_PARAM *params, const char *name, const void *bytes, size_t size);
bool param_set_text(OSSL_PARAM *params, const char *name, const char *text);

// token.c
extern CK_FUNCTION_LIST *p11;

struct session {
	CK_SESSION_HANDLE handle;
	unsigned process; // how many forks came before it was opened
	struct session *next;
};

struct token {
	struct provider *provider;
	CK_SLOT_ID slot;
	struct session keeper; // holds the login
	struct session *idle;
	char *pin; // kept for a forked child, which must log in again
	struct key_found *found; // the keys of a parent that this process has found again
	struct token *next;
};

struct token *token_find(struct provider *provider, P11KitUri *uri);
bool token_logged_in(struct token *token);
bool token_login(struct token *token, const char *pin);
void tokens_close(struct provider *provider);
struct session *session_take(struct token *token);
// A session that may still hold an operation is closed, not kept.
void session_return(struct token *token, struct session *session, bool clean);

// key.c. Our keys name operations of their own. Were these called "SM2", OpenSSL would first try to
// hand the key to its own code, for each new context.
#define OPERATION_NAME "WarpHSM"

// PUBLIC_MAX is the modulus of the largest RSA key.
enum { PUBLIC_MAX = 1024 };

struct key {
	struct token *token;
	CK_OBJECT_HANDLE private; // 0 for a public key
	unsigned process;         // in which that handle was found
	CK_KEY_TYPE type;         // CKK_SM2, CKK_EC or CKK_RSA
	const char *group;        // OpenSSL's name for the curve
	int bits;
	// public is the attribute that tells the key from others: its modulus, or its point in an OCTET STRING.
	size_t public_size, exponent_size;
	unsigned char exponent[8], public[PUBLIC_MAX];
};

static inline CK_ATTRIBUTE_TYPE key_public_type(const struct key *key) { return key->type == CKK_RSA ? CKA_MODULUS : CKA_EC_POINT; }

static inline bool key_same(const struct key *a, const struct key *b) {
	return a->public_size == b->public_size && memcmp(a->public, b->public, a->public_size) == 0;
}

// token.c. Gives the handle that a private key has in the session's process.
CK_RV token_private_object(const struct key *key, const struct session *session, CK_OBJECT_HANDLE *object);

// Reads a key's public half from the token.
bool key_read(struct key *key, const struct session *session, CK_OBJECT_HANDLE object);
const char *key_type_name(const struct key *key);
size_t key_signature_size(const struct key *key);
void *key_load(const struct key *reference, size_t size);
// Makes a public key that ends with the session.
CK_RV key_public_object(const struct key *key, const struct session *session, CK_OBJECT_HANDLE *object);

// scheme.c. How an ECDSA or RSA key signs.
struct scheme {
	const struct hash *hash, *mask;
	bool pss;
	int salt;
};

bool scheme_start(struct scheme *scheme, const struct provider *provider, const char *digest);
bool scheme_set_params(struct scheme *scheme, const struct provider *provider, const OSSL_PARAM *params);
bool scheme_get_params(const struct scheme *scheme, const struct key *key, OSSL_PARAM *params);
CK_MECHANISM scheme_mechanism(const struct scheme *scheme, const struct key *key, CK_RSA_PKCS_PSS_PARAMS *room);
// Turns r and s into DER where they lie, and returns the new size.
size_t ecdsa_encode(unsigned char *signature, size_t size);

// store.c. Loads the one private key that a URI names.
bool store_load_private(struct provider *provider, const char *uri, OSSL_CALLBACK *take, void *taker, OSSL_PASSPHRASE_CALLBACK *ask, void *asker);

extern const OSSL_DISPATCH decoder_functions[], store_functions[], curve_key_functions[], rsa_key_functions[], signature_functions[], cipher_functions[];

#endif
