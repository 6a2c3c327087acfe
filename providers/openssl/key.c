// SM2 keys as OpenSSL sees them: a handle, and the public half.

#include "provider.h"

CK_RV key_public_object(const struct key *key, const struct session *session, CK_OBJECT_HANDLE *object) {
	CK_OBJECT_CLASS class = CKO_PUBLIC_KEY;
	CK_KEY_TYPE type = CKK_SM2;
	CK_ATTRIBUTE template[] = {
		{CKA_CLASS, &class, sizeof class},
		{CKA_KEY_TYPE, &type, sizeof type},
		{CKA_EC_POINT, (void *)key->point, POINT_SIZE},
	};
	return p11->C_CreateObject(session->handle, template, COUNT(template), object);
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
	return !(selection & OSSL_KEYMGMT_SELECT_KEYPAIR) || memcmp(a->point, b->point, POINT_SIZE) == 0;
}

// The token has checked the key.
static int key_validate(const struct key *key, int selection, UNUSED int depth) { return key_has(key, selection); }

static int key_get_params(const struct key *key, OSSL_PARAM *params) {
	return param_set_int(params, OSSL_PKEY_PARAM_BITS, 256) &&
	       param_set_int(params, OSSL_PKEY_PARAM_SECURITY_BITS, 128) &&
	       param_set_int(params, OSSL_PKEY_PARAM_MAX_SIZE, SIGNATURE_MAX) &&
	       param_set_text(params, OSSL_PKEY_PARAM_DEFAULT_DIGEST, "SM3") &&
	       param_set_text(params, OSSL_PKEY_PARAM_GROUP_NAME, "SM2") &&
	       param_set_text(params, OSSL_PKEY_PARAM_EC_ENCODING, OSSL_PKEY_EC_ENCODING_GROUP) &&
	       param_set_text(params, OSSL_PKEY_PARAM_EC_POINT_CONVERSION_FORMAT, OSSL_PKEY_EC_POINT_CONVERSION_FORMAT_UNCOMPRESSED) &&
	       param_set_bytes(params, OSSL_PKEY_PARAM_PUB_KEY, key->point, POINT_SIZE) &&
	       param_set_bytes(params, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY, key->point, POINT_SIZE);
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

// A request for the whole key is refused: given the public half, OpenSSL would take it for the whole.
static int key_export(const struct key *key, int selection, OSSL_CALLBACK *take, void *taker) {
	if (key->private && selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY)
		return 0;
	OSSL_PARAM params[] = {
		OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, "SM2", 3),
		OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PUB_KEY, (void *)key->point, POINT_SIZE),
		OSSL_PARAM_END,
	};
	return take(params, taker);
}

static const char *key_operation_name(UNUSED int operation) { return OPERATION_NAME; }

const OSSL_DISPATCH key_functions[] = {
	FUNCTION(KEYMGMT_QUERY_OPERATION_NAME, key_operation_name),
	FUNCTION(KEYMGMT_LOAD, key_load),
	FUNCTION(KEYMGMT_DUP, key_dup),
	FUNCTION(KEYMGMT_FREE, free),
	FUNCTION(KEYMGMT_HAS, key_has),
	FUNCTION(KEYMGMT_MATCH, key_match),
	FUNCTION(KEYMGMT_VALIDATE, key_validate),
	FUNCTION(KEYMGMT_GET_PARAMS, key_get_params),
	FUNCTION(KEYMGMT_GETTABLE_PARAMS, key_gettable_params),
	FUNCTION(KEYMGMT_EXPORT, key_export),
	FUNCTION(KEYMGMT_EXPORT_TYPES, key_export_types),
	{0},
};
