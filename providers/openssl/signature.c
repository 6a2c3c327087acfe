// Signatures over a digest or over a message. The token computes SM2's Z and every hash.

#include <strings.h>

#include <openssl/prov_ssl.h>

#include "provider.h"

// OpenSSL 4.0 sets this parameter when it signs a TLS handshake. Older headers have no name for it.
#define TLS_VERSION_PARAM "tls-version"

// A message up to this length waits here, and reaches the token in one call.
enum { PENDING_MAX = 64 << 10 };

struct bytes {
	unsigned char *data;
	size_t size;
};

struct signer {
	struct provider *provider;
	struct key key;
	struct scheme scheme; // unless the key is SM2
	bool verifies;
	struct bytes id, pending;
	struct session *stream; // holds the operation once the message has outgrown pending
	bool spent;             // part of the message is lost
};

static bool append(struct bytes *to, const void *data, size_t size) {
	unsigned char *grown = realloc(to->data, to->size + size + 1); // never NULL, even for the empty ID
	if (!grown)
		return false;
	if (size)
		memcpy(grown + to->size, data, size);
	*to = (struct bytes){grown, to->size + size};
	return true;
}

static void signer_free(struct signer *signer) {
	session_return(signer->key.token, signer->stream, false);
	free(signer->id.data);
	free(signer->pending.data);
	free(signer);
}

static void *signer_new(struct provider *provider, UNUSED const char *properties) {
	struct signer *signer = calloc(1, sizeof *signer);
	if (signer)
		signer->provider = provider;
	return signer;
}

// EVP_DigestSignFinal finishes a copy. An operation on the token cannot be copied, so it moves.
static void *signer_dup(struct signer *from) {
	struct signer *copy = malloc(sizeof *copy);
	if (!copy)
		return NULL;
	*copy = *from;
	copy->id = copy->pending = (struct bytes){0};
	from->spent |= from->stream != NULL;
	from->stream = NULL;
	if ((!from->id.data || append(&copy->id, from->id.data, from->id.size)) && append(&copy->pending, from->pending.data, from->pending.size))
		return copy;
	signer_free(copy);
	return NULL;
}

static bool check_digest(const struct signer *signer, const char *name) {
	return !name || !*name || strcasecmp(name, "SM3") == 0 || fail(signer->provider, "an SM2 key signs with SM3, not %s", name);
}

static bool set_id(struct signer *signer, const void *id, size_t size) {
	if (signer->stream)
		return fail(signer->provider, "the signer ID must be set before the message");
	signer->id.size = 0;
	return append(&signer->id, id, size);
}

static int signer_set_params(struct signer *signer, const OSSL_PARAM *params) {
	static const char tls_id[] = "TLSv1.3+GM+Cipher+Suite"; // RFC 8998, 3.2.1
	if (signer->key.type != CKK_SM2)
		return scheme_set_params(&signer->scheme, signer->provider, params);
	const OSSL_PARAM *id = param_find(params, OSSL_PKEY_PARAM_DIST_ID), *digest = param_find(params, OSSL_SIGNATURE_PARAM_DIGEST);
	if (digest && (digest->data_type != OSSL_PARAM_UTF8_STRING || !check_digest(signer, digest->data)))
		return 0;
	if (id)
		return id->data_type == OSSL_PARAM_OCTET_STRING && set_id(signer, id->data, id->data_size);
	return param_int(params, TLS_VERSION_PARAM, 0) != TLS1_3_VERSION || set_id(signer, tls_id, sizeof tls_id - 1);
}

static const OSSL_PARAM *signer_settable_params(UNUSED void *signer, UNUSED void *provider) {
	static const OSSL_PARAM settable[] = {
		OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_DIGEST, NULL, 0),
		OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_DIST_ID, NULL, 0),
		OSSL_PARAM_int(TLS_VERSION_PARAM, NULL),
		OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_PAD_MODE, NULL, 0),
		OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_PSS_SALTLEN, NULL, 0),
		OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_MGF1_DIGEST, NULL, 0),
		OSSL_PARAM_END,
	};
	return settable;
}

static int signer_get_params(struct signer *signer, OSSL_PARAM *params) {
	if (signer->key.type != CKK_SM2)
		return scheme_get_params(&signer->scheme, &signer->key, params);
	static const unsigned char sm2_with_sm3[] = {0x30, 10, 0x06, 8, 0x2a, 0x81, 0x1c, 0xcf, 0x55, 0x01, 0x83, 0x75};
	return param_set_bytes(params, OSSL_SIGNATURE_PARAM_ALGORITHM_ID, sm2_with_sm3, sizeof sm2_with_sm3) &&
	       param_set_text(params, OSSL_SIGNATURE_PARAM_DIGEST, "SM3");
}

static const OSSL_PARAM *signer_gettable_params(UNUSED void *signer, UNUSED void *provider) {
	static const OSSL_PARAM gettable[] = {
		OSSL_PARAM_octet_string(OSSL_SIGNATURE_PARAM_ALGORITHM_ID, NULL, 0),
		OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_DIGEST, NULL, 0),
		OSSL_PARAM_END,
	};
	return gettable;
}

// With no key, the context starts again with the one it has.
static int start(struct signer *signer, bool verifies, const char *digest, const struct key *key, const OSSL_PARAM *params) {
	session_return(signer->key.token, signer->stream, false);
	signer->stream = NULL;
	signer->pending.size = 0;
	signer->spent = false;
	signer->verifies = verifies;
	if (key)
		signer->key = *key;
	if (!signer->key.token || (!verifies && !signer->key.private))
		return fail(signer->provider, "signing needs a private key");
	if (signer->key.type != CKK_SM2 && verifies)
		return fail(signer->provider, "the provider's %s keys only sign: verify with the public key's file", key_type_name(&signer->key));
	return (signer->key.type == CKK_SM2 ? check_digest(signer, digest) : scheme_start(&signer->scheme, signer->provider, digest)) &&
	       signer_set_params(signer, params);
}

static int sign_init(struct signer *signer, const struct key *key, const OSSL_PARAM *params) {
	return start(signer, false, NULL, key, params);
}

static int verify_init(struct signer *signer, const struct key *key, const OSSL_PARAM *params) {
	return start(signer, true, NULL, key, params);
}

static int message_sign_init(struct signer *signer, const char *digest, const struct key *key, const OSSL_PARAM *params) {
	return start(signer, false, digest, key, params);
}

static int message_verify_init(struct signer *signer, const char *digest, const struct key *key, const OSSL_PARAM *params) {
	return start(signer, true, digest, key, params);
}

// Ends the operation. A verifier's session is closed, to destroy its public key.
static bool end(struct signer *signer, const char *action, CK_RV rv) {
	session_return(signer->key.token, signer->stream, rv == CKR_OK && !signer->verifies);
	signer->stream = NULL;
	return check(signer->provider, action, rv);
}

enum input { DIGEST, MESSAGE };

static CK_MECHANISM choose(const struct signer *signer, enum input input, CK_RSA_PKCS_PSS_PARAMS *room) {
	const char *usual = signer->provider->default_id;
	if (input == DIGEST)
		return (CK_MECHANISM){signer->key.type == CKK_SM2 ? CKM_SM2_DER : CKM_ECDSA, NULL, 0};
	if (signer->key.type != CKK_SM2)
		return scheme_mechanism(&signer->scheme, &signer->key, room);
	if (signer->id.data)
		return (CK_MECHANISM){CKM_SM2_SM3_DER, signer->id.data, signer->id.size};
	return (CK_MECHANISM){CKM_SM2_SM3_DER, (void *)usual, strlen(usual)};
}

static bool begin(struct signer *signer, enum input input) {
	CK_RSA_PKCS_PSS_PARAMS room;
	CK_MECHANISM mechanism = choose(signer, input, &room);
	if (signer->stream || signer->spent)
		return fail(signer->provider, "this context has given its message away: initialise it again");
	if (!(signer->stream = session_take(signer->key.token)))
		return false;
	CK_OBJECT_HANDLE object;
	CK_RV rv = (signer->verifies ? key_public_object : token_private_object)(&signer->key, signer->stream, &object);
	if (rv == CKR_OK)
		rv = (signer->verifies ? p11->C_VerifyInit : p11->C_SignInit)(signer->stream->handle, &mechanism, object);
	return rv == CKR_OK || end(signer, "use the key", rv);
}

static bool feed(struct signer *signer, const unsigned char *data, size_t size) {
	CK_RV rv = (signer->verifies ? p11->C_VerifyUpdate : p11->C_SignUpdate)(signer->stream->handle, (CK_BYTE *)data, size);
	return rv == CKR_OK || end(signer, "hash the message", rv);
}

static int update(struct signer *signer, const unsigned char *data, size_t size) {
	bool taken;
	if (signer->stream)
		taken = feed(signer, data, size);
	else if (size <= PENDING_MAX - signer->pending.size)
		taken = append(&signer->pending, data, size);
	else
		taken = begin(signer, MESSAGE) && feed(signer, signer->pending.data, signer->pending.size) && feed(signer, data, size);
	signer->spent |= !taken;
	return taken;
}

// ECDSA's r and s grow as they are encoded, so they need all the room that they may take.
static size_t token_room(const struct signer *signer, size_t room) {
	return signer->key.type != CKK_EC || room >= key_signature_size(&signer->key) ? room : 0;
}

static bool end_signature(struct signer *signer, unsigned char *out, size_t *size, CK_RV rv) {
	if (rv == CKR_OK && signer->key.type == CKK_EC)
		*size = ecdsa_encode(out, *size);
	return end(signer, "sign", rv);
}

static int sign(struct signer *signer, enum input input, unsigned char *out, size_t *size, size_t room, const unsigned char *in, size_t length) {
	*size = out ? token_room(signer, room) : key_signature_size(&signer->key);
	return !out || (begin(signer, input) && end_signature(signer, out, size, p11->C_Sign(signer->stream->handle, (CK_BYTE *)in, length, out, size)));
}

static int verify(struct signer *signer, enum input input, const unsigned char *signature, size_t size, const unsigned char *in, size_t length) {
	return begin(signer, input) && end(signer, "verify", p11->C_Verify(signer->stream->handle, (CK_BYTE *)in, length, (CK_BYTE *)signature, size));
}

static int digest_sign(struct signer *signer, unsigned char *out, size_t *size, size_t room, const unsigned char *digest, size_t length) {
	if (signer->key.type == CKK_RSA)
		return fail(signer->provider, "the provider's RSA keys sign messages, not digests: give pkeyutl -rawin");
	if (signer->key.type == CKK_SM2 && length != 32)
		return fail(signer->provider, "SM2 signs a digest of 32 bytes, not %zu: give pkeyutl -rawin to sign a message", length);
	return sign(signer, DIGEST, out, size, room, digest, length);
}

static int digest_verify(struct signer *signer, const unsigned char *signature, size_t size, const unsigned char *digest, size_t length) {
	return verify(signer, DIGEST, signature, size, digest, length);
}

static int message_sign(struct signer *signer, unsigned char *out, size_t *size, size_t room) {
	if (!signer->stream || !out)
		return sign(signer, MESSAGE, out, size, room, signer->pending.data, signer->pending.size);
	*size = token_room(signer, room);
	signer->spent = true;
	return end_signature(signer, out, size, p11->C_SignFinal(signer->stream->handle, out, size));
}

static int message_verify(struct signer *signer, const unsigned char *signature, size_t size) {
	if (!signer->stream)
		return verify(signer, MESSAGE, signature, size, signer->pending.data, signer->pending.size);
	signer->spent = true;
	return end(signer, "verify", p11->C_VerifyFinal(signer->stream->handle, (CK_BYTE *)signature, size));
}

// With this, EVP_DigestSign copies neither the context nor the message.
static int whole_message_sign(struct signer *signer, unsigned char *out, size_t *size, size_t room, const unsigned char *in, size_t length) {
	if (out && (signer->stream || signer->pending.size))
		return update(signer, in, length) && message_sign(signer, out, size, room);
	return sign(signer, MESSAGE, out, size, room, in, length);
}

const OSSL_DISPATCH signature_functions[] = {
	FUNCTION(SIGNATURE_NEWCTX, signer_new),
	FUNCTION(SIGNATURE_DUPCTX, signer_dup),
	FUNCTION(SIGNATURE_FREECTX, signer_free),
	FUNCTION(SIGNATURE_SET_CTX_PARAMS, signer_set_params),
	FUNCTION(SIGNATURE_SETTABLE_CTX_PARAMS, signer_settable_params),
	FUNCTION(SIGNATURE_GET_CTX_PARAMS, signer_get_params),
	FUNCTION(SIGNATURE_GETTABLE_CTX_PARAMS, signer_gettable_params),
	FUNCTION(SIGNATURE_SIGN_INIT, sign_init),
	FUNCTION(SIGNATURE_SIGN, digest_sign),
	FUNCTION(SIGNATURE_VERIFY_INIT, verify_init),
	FUNCTION(SIGNATURE_VERIFY, digest_verify),
	FUNCTION(SIGNATURE_DIGEST_SIGN_INIT, message_sign_init),
	FUNCTION(SIGNATURE_DIGEST_SIGN_UPDATE, update),
	FUNCTION(SIGNATURE_DIGEST_SIGN_FINAL, message_sign),
	FUNCTION(SIGNATURE_DIGEST_SIGN, whole_message_sign),
	FUNCTION(SIGNATURE_DIGEST_VERIFY_INIT, message_verify_init),
	FUNCTION(SIGNATURE_DIGEST_VERIFY_UPDATE, update),
	FUNCTION(SIGNATURE_DIGEST_VERIFY_FINAL, message_verify),
	{0},
};
