// Keys as OpenSSL sees them: a handle, and the public half.

#include "provider.h"

static const struct curve {
	const char *name;
	int bits;
	unsigned char oid[10];
} curves[] = {
	{"prime256v1", 256, {6, 8, 0x2a, 0x86, 0x48, 0xce, 0x3d, 3, 1, 7}},
	{"secp384r1", 384, {6, 5, 0x2b, 0x81, 4, 0, 34}},
	{"secp521r1", 521, {6, 5, 0x2b, 0x81, 4, 0, 35}},
};

static size_t width(const struct key *key) { return (key->bits + 7) / 8; }
static size_t point_size(const struct key *key) { return 1 + 2 * width(key); }
static void *point(const struct key *key) { return (void *)(key->public + key->public_size - point_size(key)); }

static bool get(const struct key *key, const struct session *session, CK_OBJECT_HANDLE object, CK_ATTRIBUTE_TYPE type, void *value, size_t *size) {
	CK_ATTRIBUTE attribute = {type, value, *size};
	CK_RV rv = p11->C_GetAttributeValue(session->handle, object, &attribute, 1);
	*size = attribute.ulValueLen;
	return check(key->token->provider, "read a key", rv);
}

bool key_read(struct key *key, const struct session *session, CK_OBJECT_HANDLE object) {
	unsigned char oid[16] = {0};
	key->public_size = sizeof key->public, key->exponent_size = sizeof key->exponent;
	if (!get(key, session, object, CKA_KEY_TYPE, &key->type, &(size_t){sizeof key->type}) ||
	    !get(key, session, object, key_public_type(key), key->public, &key->public_size))
		return false;
	if (key->type == CKK_SM2)
		return key->group = "SM2", key->bits = 256, true;
	if (key->type == CKK_RSA) {
		key->bits = 8 * key->public_size + 24 - __builtin_clz(key->public[0] | 1);
		return get(key, session, object, CKA_PUBLIC_EXPONENT, key->exponent, &key->exponent_size);
	}
	if (!get(key, session, object, CKA_EC_PARAMS, oid, &(size_t){sizeof oid}))
		return false;
	for (const struct curve *curve = curves; curve < curves + COUNT(curves); curve++)
		if (memcmp(oid, curve->oid, sizeof curve->oid) == 0)
			return key->group = curve->name, key->bits = curve->bits, true;
	return fail(key->token->provider, "the key's curve is not SM2, P-256, P-384 or P-521");
}

const char *key_type_name(const struct key *key) { return key->type == CKK_SM2 ? "SM2" : key->type == CKK_EC ? "EC" : "RSA"; }

// In DER, r and s each have a head of two bytes and may need a zero, but for those of 521 bits, whose sequence has a longer head.
size_t key_signature_size(const struct key *key) { return key->type == CKK_RSA ? width(key) : 2 * width(key) + (key->bits == 521 ? 7 : 8); }

// These are the strengths of NIST SP 800-57, table 2.
static int security_bits(const struct key *key) {
	if (key->type != CKK_RSA)
		return key->bits / 16 * 8;
	return key->bits >= 7680 ? 192 : key->bits >= 3072 ? 128 : key->bits >= 2048 ? 112 : 80;
}

CK_RV key_public_object(const struct key *key, const struct session *session, CK_OBJECT_HANDLE *object) {
	CK_OBJECT_CLASS class = CKO_PUBLIC_KEY;
	CK_KEY_TYPE type = CKK_SM2;
	CK_ATTRIBUTE template[] = {
		{CKA_CLASS, &class, sizeof class},
		{CKA_KEY_TYPE, &type, sizeof type},
		{CKA_EC_POINT, point(key), point_size(key)},
	};
	return key->type != type ? CKR_KEY_TYPE_INCONSISTENT : p11->C_CreateObject(session->handle, template, COUNT(template), object);
}

void *key_load(const struct key *reference, size_t size) {
	struct key *key = size == sizeof *key ? malloc(size) : NULL;
	if (key)
		*key = *reference;
	return key;
}

static void *key_dup(const struct key *from, int selection) {
	struct key *key = key_load(from, sizeof *from);
	if (key && !(selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY))
		key->private = 0;
	return key;
}

static int key_has(const struct key *key, int selection) {
	return key && (key->private || !(selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY));
}

static int key_match(const struct key *a, const struct key *b, int selection) {
	return !(selection & OSSL_KEYMGMT_SELECT_KEYPAIR) || key_same(a, b);
}

// The token has checked the key.
static int key_validate(const struct key *key, int selection, UNUSED int depth) { return key_has(key, selection); }

static bool get_curve_params(const struct key *key, OSSL_PARAM *params) {
	return param_set_text(params, OSSL_PKEY_PARAM_GROUP_NAME, key->group) &&
	       param_set_text(params, OSSL_PKEY_PARAM_EC_ENCODING, OSSL_PKEY_EC_ENCODING_GROUP) &&
	       param_set_text(params, OSSL_PKEY_PARAM_EC_POINT_CONVERSION_FORMAT, OSSL_PKEY_EC_POINT_CONVERSION_FORMAT_UNCOMPRESSED) &&
	       param_set_bytes(params, OSSL_PKEY_PARAM_PUB_KEY, point(key), point_size(key)) &&
	       param_set_bytes(params, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY, point(key), point_size(key));
}

static int key_get_params(const struct key *key, OSSL_PARAM *params) {
	return param_set_int(params, OSSL_PKEY_PARAM_BITS, key->bits) &&
	       param_set_int(params, OSSL_PKEY_PARAM_SECURITY_BITS, security_bits(key)) &&
	       param_set_int(params, OSSL_PKEY_PARAM_MAX_SIZE, key_signature_size(key)) &&
	       param_set_text(params, OSSL_PKEY_PARAM_DEFAULT_DIGEST, key->type == CKK_SM2 ? "SM3" : "SHA256") &&
	       (key->type == CKK_RSA || get_curve_params(key, params));
}

static const OSSL_PARAM gettable[] = {
	OSSL_PARAM_int(OSSL_PKEY_PARAM_BITS, NULL),
	OSSL_PARAM_int(OSSL_PKEY_PARAM_SECURITY_BITS, NULL),
	OSSL_PARAM_int(OSSL_PKEY_PARAM_MAX_SIZE, NULL),
	OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_DEFAULT_DIGEST, NULL, 0),
	OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_EC_ENCODING, NULL, 0),
	OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_EC_POINT_CONVERSION_FORMAT, NULL, 0),
	OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY, NULL, 0),
	OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, NULL, 0),
	OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PUB_KEY, NULL, 0),
	OSSL_PARAM_END,
};

static const OSSL_PARAM *key_gettable_params(UNUSED void *provider) { return gettable; }

// The last two parameters above are those that key_export gives.
static const OSSL_PARAM *key_export_types(UNUSED int selection) { return gettable + COUNT(gettable) - 3; }

static const OSSL_PARAM *rsa_export_types(UNUSED int selection) {
	static const OSSL_PARAM types[] = {OSSL_PARAM_BN(OSSL_PKEY_PARAM_RSA_N, NULL, 0), OSSL_PARAM_BN(OSSL_PKEY_PARAM_RSA_E, NULL, 0), OSSL_PARAM_END};
	return types;
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "OpenSSL takes numbers in the machine's order");

static OSSL_PARAM number(const char *name, unsigned char *room, const unsigned char *big_endian, size_t size) {
	for (size_t i = 0; i < size; i++)
		room[i] = big_endian[size - 1 - i];
	return (OSSL_PARAM)OSSL_PARAM_BN(name, room, size);
}

// A request for the whole key is refused: given the public half, OpenSSL would take it for the whole.
static int key_export(const struct key *key, int selection, OSSL_CALLBACK *take, void *taker) {
	if (key->private && selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY)
		return 0;
	unsigned char modulus[sizeof key->public], exponent[sizeof key->exponent];
	OSSL_PARAM params[3] = {0};
	if (key->type == CKK_RSA) {
		params[0] = number(OSSL_PKEY_PARAM_RSA_N, modulus, key->public, key->public_size);
		params[1] = number(OSSL_PKEY_PARAM_RSA_E, exponent, key->exponent, key->exponent_size);
	} else {
		params[0] = (OSSL_PARAM)OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, (char *)key->group, strlen(key->group));
		params[1] = (OSSL_PARAM)OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PUB_KEY, point(key), point_size(key));
	}
	return take(params, taker);
}

static const char *key_operation_name(UNUSED int operation) { return OPERATION_NAME; }

#define KEY_FUNCTIONS(export_types)                                 \
	{                                                               \
		FUNCTION(KEYMGMT_QUERY_OPERATION_NAME, key_operation_name), \
		FUNCTION(KEYMGMT_LOAD, key_load),                           \
		FUNCTION(KEYMGMT_DUP, key_dup),                             \
		FUNCTION(KEYMGMT_FREE, free),                               \
		FUNCTION(KEYMGMT_HAS, key_has),                             \
		FUNCTION(KEYMGMT_MATCH, key_match),                         \
		FUNCTION(KEYMGMT_VALIDATE, key_validate),                   \
		FUNCTION(KEYMGMT_GET_PARAMS, key_get_params),               \
		FUNCTION(KEYMGMT_GETTABLE_PARAMS, key_gettable_params),     \
		FUNCTION(KEYMGMT_EXPORT, key_export),                       \
		FUNCTION(KEYMGMT_EXPORT_TYPES, export_types),               \
		{0},                                                        \
	}

const OSSL_DISPATCH curve_key_functions[] = KEY_FUNCTIONS(key_export_types), rsa_key_functions[] = KEY_FUNCTIONS(rsa_export_types);
