// ECDSA and RSA signatures with SHA-2, which is what TLS and certificates need.

#include <strings.h>

#include "provider.h"

// RSA's paddings and special lengths of salt, as openssl/rsa.h numbers them.
enum { PADDING_PKCS1 = 1, PADDING_PSS = 6, SALT_DIGEST = -1, SALT_MAX = -3 };

static const struct hash {
	const char *name;
	int size;
	CK_MECHANISM_TYPE digest, ecdsa, pkcs1, pss;
	CK_RSA_PKCS_MGF_TYPE mask;
	unsigned char ecdsa_arc, pkcs1_arc; // the ends of the signatures' object identifiers
} hashes[] = {
	{"SHA256", 32, CKM_SHA256, CKM_ECDSA_SHA256, CKM_SHA256_RSA_PKCS, CKM_SHA256_RSA_PKCS_PSS, CKG_MGF1_SHA256, 2, 11},
	{"SHA384", 48, CKM_SHA384, CKM_ECDSA_SHA384, CKM_SHA384_RSA_PKCS, CKM_SHA384_RSA_PKCS_PSS, CKG_MGF1_SHA384, 3, 12},
	{"SHA512", 64, CKM_SHA512, CKM_ECDSA_SHA512, CKM_SHA512_RSA_PKCS, CKM_SHA512_RSA_PKCS_PSS, CKG_MGF1_SHA512, 4, 13},
};

// OpenSSL calls one hash SHA256, SHA-256 and SHA2-256.
static bool set_hash(const struct hash **found, const struct provider *provider, const char *name) {
	size_t prefix = strncasecmp(name, "SHA2-", 5) == 0 ? 5 : strncasecmp(name, "SHA-", 4) == 0 ? 4 : 3;
	for (const struct hash *hash = hashes; strncasecmp(name, "SHA", 3) == 0 && hash < hashes + COUNT(hashes); hash++)
		if (strcmp(name + prefix, hash->name + 3) == 0)
			return *found = hash, true;
	return fail(provider, "the provider's ECDSA and RSA keys sign with SHA-256, SHA-384 or SHA-512, not %s", name);
}

bool scheme_start(struct scheme *scheme, const struct provider *provider, const char *digest) {
	*scheme = (struct scheme){.hash = hashes, .salt = SALT_DIGEST};
	return !digest || !*digest || set_hash(&scheme->hash, provider, digest);
}

static const char *text_of(const OSSL_PARAM *params, const char *name) {
	const OSSL_PARAM *param = param_find(params, name);
	return param && param->data_type == OSSL_PARAM_UTF8_STRING ? param->data : NULL;
}

// The padding and the salt's length each come as a number or as a word.
bool scheme_set_params(struct scheme *scheme, const struct provider *provider, const OSSL_PARAM *params) {
	const char *digest = text_of(params, OSSL_SIGNATURE_PARAM_DIGEST), *mask = text_of(params, OSSL_SIGNATURE_PARAM_MGF1_DIGEST);
	const char *mode = text_of(params, OSSL_SIGNATURE_PARAM_PAD_MODE), *salt = text_of(params, OSSL_SIGNATURE_PARAM_PSS_SALTLEN);
	int padding = !mode                         ? param_int(params, OSSL_SIGNATURE_PARAM_PAD_MODE, scheme->pss ? PADDING_PSS : PADDING_PKCS1)
	              : strcmp(mode, "pss") == 0   ? PADDING_PSS
	              : strcmp(mode, "pkcs1") == 0 ? PADDING_PKCS1
	                                           : 0;
	if (padding != PADDING_PKCS1 && padding != PADDING_PSS)
		return fail(provider, "the provider's RSA keys sign with PKCS#1 v1.5 or PSS");
	scheme->pss = padding == PADDING_PSS;
	if (!salt)
		scheme->salt = param_int(params, OSSL_SIGNATURE_PARAM_PSS_SALTLEN, scheme->salt);
	else
		scheme->salt = strcmp(salt, "max") == 0 ? SALT_MAX : *salt > '9' ? SALT_DIGEST : atoi(salt);
	return (!digest || set_hash(&scheme->hash, provider, digest)) && (!mask || set_hash(&scheme->mask, provider, mask));
}

bool scheme_get_params(const struct scheme *scheme, const struct key *key, OSSL_PARAM *params) {
	const char *id = OSSL_SIGNATURE_PARAM_ALGORITHM_ID;
	unsigned char ecdsa[] = {0x30, 10, 6, 8, 0x2a, 0x86, 0x48, 0xce, 0x3d, 4, 3, scheme->hash->ecdsa_arc};
	unsigned char pkcs1[] = {0x30, 13, 6, 9, 0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 1, scheme->hash->pkcs1_arc, 5, 0};
	if (scheme->pss && param_find(params, id))
		return fail(key->token->provider, "the provider signs no certificate with PSS");
	return (key->type == CKK_EC ? param_set_bytes(params, id, ecdsa, sizeof ecdsa) : param_set_bytes(params, id, pkcs1, sizeof pkcs1)) &&
	       param_set_text(params, OSSL_SIGNATURE_PARAM_DIGEST, scheme->hash->name);
}

CK_MECHANISM scheme_mechanism(const struct scheme *scheme, const struct key *key, CK_RSA_PKCS_PSS_PARAMS *room) {
	const struct hash *hash = scheme->hash;
	if (key->type == CKK_EC || !scheme->pss)
		return (CK_MECHANISM){key->type == CKK_EC ? hash->ecdsa : hash->pkcs1, NULL, 0};
	int salt = scheme->salt == SALT_MAX ? (key->bits + 6) / 8 - hash->size - 2 : scheme->salt < 0 ? hash->size : scheme->salt;
	*room = (CK_RSA_PKCS_PSS_PARAMS){hash->digest, (scheme->mask ? scheme->mask : hash)->mask, salt};
	return (CK_MECHANISM){hash->pss, room, sizeof *room};
}

static size_t put_integer(unsigned char *out, const unsigned char *number, size_t size) {
	for (; size > 1 && *number == 0; size--)
		number++;
	size_t sign = *number >> 7;
	out[0] = 2, out[1] = sign + size, out[2] = 0;
	memcpy(out + 2 + sign, number, size);
	return 2 + sign + size;
}

size_t ecdsa_encode(unsigned char *signature, size_t size) {
	unsigned char body[2 * (3 + 66)];
	size_t length = put_integer(body, signature, size / 2), head = 0;
	length += put_integer(body + length, signature + size / 2, size / 2);
	signature[head++] = 0x30;
	if (length > 127)
		signature[head++] = 0x81;
	signature[head++] = length;
	memcpy(signature + head, body, length);
	return head + length;
}
