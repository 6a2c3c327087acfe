// Loads keys and certificates from pkcs11: URIs (RFC 7512).

#include <errno.h>
#include <stdio.h>

#include <openssl/core_object.h>
#include <openssl/store.h>

#include "provider.h"

enum { PIN_ROOM = 1024 };

struct store {
	struct provider *provider;
	P11KitUri *uri;
	struct token *token;
	struct session *session;
	int expected; // an OSSL_STORE_INFO_ type, or 0 for any
	CK_OBJECT_HANDLE *objects;
	size_t count, next;
	bool searched;
};

// What a URI can name, in the order of loading. ECDSA and RSA keys count only where no SM2 key matches.
static const struct kind {
	int type;
	CK_OBJECT_CLASS class;
	CK_ATTRIBUTE_TYPE subtype;
	CK_ULONG subtype_value;
	bool spare;
} kinds[] = {
	{OSSL_STORE_INFO_PKEY, CKO_PRIVATE_KEY, CKA_KEY_TYPE, CKK_SM2, false},
	{OSSL_STORE_INFO_PKEY, CKO_PRIVATE_KEY, CKA_KEY_TYPE, CKK_EC, true},
	{OSSL_STORE_INFO_PKEY, CKO_PRIVATE_KEY, CKA_KEY_TYPE, CKK_RSA, true},
	{OSSL_STORE_INFO_PUBKEY, CKO_PUBLIC_KEY, CKA_KEY_TYPE, CKK_SM2, false},
	{OSSL_STORE_INFO_CERT, CKO_CERTIFICATE, CKA_CERTIFICATE_TYPE, CKC_X_509, false},
};

static int store_close(struct store *store) {
	session_return(store->token, store->session, false);
	p11_kit_uri_free(store->uri);
	free(store->objects);
	free(store);
	return 1;
}

// No message repeats the URI, which may hold the PIN.
static bool parse(struct store *store, const char *text) {
	int result = p11_kit_uri_parse(text, P11_KIT_URI_FOR_ANY, store->uri);
	if (result != P11_KIT_URI_OK)
		return fail(store->provider, "bad pkcs11: URI: %s", p11_kit_uri_message(result));
	return !p11_kit_uri_any_unrecognized(store->uri) || fail(store->provider, "the URI has a part that RFC 7512 does not define");
}

static void *store_open(struct provider *provider, const char *text) {
	struct store *store = calloc(1, sizeof *store);
	if (!store)
		return NULL;
	store->provider = provider;
	if ((store->uri = p11_kit_uri_new()) && parse(store, text) && (store->token = token_find(provider, store->uri)) &&
	    (store->session = session_take(store->token)))
		return store;
	store_close(store);
	return NULL;
}

static int store_set_params(struct store *store, const OSSL_PARAM *params) {
	store->expected = param_int(params, OSSL_STORE_PARAM_EXPECT, store->expected);
	return 1;
}

// Returns the first line of the file, without a byte-order mark.
static const char *read_pin(const struct provider *provider, const char *source, char *room) {
	const char *path = strncmp(source, "file:", 5) == 0 ? source + 5 : source;
	FILE *file = fopen(path, "re");
	if (!file) {
		fail(provider, "cannot read the PIN from %s: %s", path, strerror(errno));
		return NULL;
	}
	setbuf(file, NULL); // leaves no copy of the PIN
	char *line = fgets(room, PIN_ROOM, file);
	fclose(file);
	if (!line) {
		fail(provider, "%s holds no PIN", path);
		return NULL;
	}
	line[strcspn(line, "\r\n")] = '\0';
	return strncmp(line, "\xef\xbb\xbf", 3) == 0 ? line + 3 : line;
}

static const char *choose_pin(const struct store *store, char *room, OSSL_PASSPHRASE_CALLBACK *ask, void *asker) {
	const char *given = p11_kit_uri_get_pin_value(store->uri), *source = p11_kit_uri_get_pin_source(store->uri);
	if (given)
		return given;
	if (source)
		return read_pin(store->provider, source, room);
	if ((given = getenv("WARPHSM_PIN")) && *given)
		return given;
	char subject[] = "the WarpHSM token (its user PIN)";
	OSSL_PARAM prompt[] = {OSSL_PARAM_utf8_string(OSSL_PASSPHRASE_PARAM_INFO, subject, sizeof subject - 1), OSSL_PARAM_END};
	size_t length = 0;
	if (ask && ask(room, PIN_ROOM - 1, &length, prompt, asker) && length > 0) {
		room[length] = '\0';
		return room;
	}
	fail(store->provider, "no PIN: set WARPHSM_PIN, or add ?pin-source=FILE to the URI");
	return NULL;
}

static bool login(const struct store *store, OSSL_PASSPHRASE_CALLBACK *ask, void *asker) {
	// A PIN in the URI is checked even if an earlier one has logged in.
	if (!p11_kit_uri_get_pin_value(store->uri) && !p11_kit_uri_get_pin_source(store->uri) && token_logged_in(store->token))
		return true;
	char room[PIN_ROOM];
	const char *pin = choose_pin(store, room, ask, asker);
	bool done = pin && token_login(store->token, pin);
	explicit_bzero(room, sizeof room);
	return done;
}

static bool wanted(const struct store *store, const struct kind *kind) {
	const CK_ATTRIBUTE *class = p11_kit_uri_get_attribute(store->uri, CKA_CLASS);
	return (!store->expected || store->expected == kind->type) && (!class || *(CK_OBJECT_CLASS *)class->pValue == kind->class);
}

static bool find(struct store *store, struct kind kind) {
	enum { STEP = 256 };
	CK_BBOOL yes = CK_TRUE;
	CK_ATTRIBUTE template[5] = {
		{CKA_CLASS, &kind.class, sizeof kind.class},
		{CKA_TOKEN, &yes, sizeof yes},
		{kind.subtype, &kind.subtype_value, sizeof kind.subtype_value},
	};
	CK_ULONG size = 3, found = STEP;
	const CK_ATTRIBUTE *name;
	if ((name = p11_kit_uri_get_attribute(store->uri, CKA_LABEL)))
		template[size++] = *name;
	if ((name = p11_kit_uri_get_attribute(store->uri, CKA_ID)))
		template[size++] = *name;
	CK_RV rv = p11->C_FindObjectsInit(store->session->handle, template, size);
	while (rv == CKR_OK && found == STEP) {
		CK_OBJECT_HANDLE *grown = reallocarray(store->objects, store->count + STEP, sizeof *grown);
		if (!grown)
			return false;
		store->objects = grown;
		if ((rv = p11->C_FindObjects(store->session->handle, grown + store->count, STEP, &found)) == CKR_OK)
			store->count += found;
	}
	return check(store->provider, "search the token", rv ? rv : p11->C_FindObjectsFinal(store->session->handle));
}

static bool search(struct store *store, OSSL_PASSPHRASE_CALLBACK *ask, void *asker) {
	if (wanted(store, kinds) && !login(store, ask, asker))
		return false;
	bool has_sm2 = false;
	for (const struct kind *kind = kinds; kind < kinds + COUNT(kinds); kind++) {
		if (wanted(store, kind) && !(kind->spare && has_sm2) && !find(store, *kind))
			return false;
		has_sm2 |= !kind->spare && store->count > 0;
	}
	if (store->count == 0)
		return fail(store->provider, "the token has no SM2 key, ECDSA or RSA private key, or certificate of the kind wanted that matches the URI");
	// OpenSSL would sign with whichever came first.
	if (store->expected == OSSL_STORE_INFO_PKEY && store->count > 1)
		return fail(store->provider, "%zu private keys match the URI: add object=LABEL or id=", store->count);
	return true;
}

static bool read_attribute(const struct store *store, CK_OBJECT_HANDLE object, CK_ATTRIBUTE *attribute) {
	return check(store->provider, "read an object", p11->C_GetAttributeValue(store->session->handle, object, attribute, 1));
}

static bool load_certificate(const struct store *store, CK_OBJECT_HANDLE object, OSSL_CALLBACK *take, void *taker) {
	CK_ATTRIBUTE der = {CKA_VALUE, NULL, 0};
	bool read = read_attribute(store, object, &der) && (der.pValue = malloc(der.ulValueLen)) && read_attribute(store, object, &der);
	int type = OSSL_OBJECT_CERT;
	OSSL_PARAM params[] = {
		OSSL_PARAM_int(OSSL_OBJECT_PARAM_TYPE, &type),
		OSSL_PARAM_octet_string(OSSL_OBJECT_PARAM_DATA, der.pValue, der.ulValueLen),
		OSSL_PARAM_END,
	};
	bool taken = read && take(params, taker);
	free(der.pValue);
	return taken;
}

static bool load_key(const struct store *store, CK_OBJECT_HANDLE object, bool private, OSSL_CALLBACK *take, void *taker) {
	struct key key = {.token = store->token, .private = private ? object : 0, .process = store->session->process};
	if (!key_read(&key, store->session, object))
		return false;
	int type = OSSL_OBJECT_PKEY;
	OSSL_PARAM params[] = {
		OSSL_PARAM_int(OSSL_OBJECT_PARAM_TYPE, &type),
		OSSL_PARAM_utf8_string(OSSL_OBJECT_PARAM_DATA_TYPE, (char *)key_type_name(&key), strlen(key_type_name(&key))),
		OSSL_PARAM_octet_string(OSSL_OBJECT_PARAM_REFERENCE, &key, sizeof key),
		OSSL_PARAM_END,
	};
	return take(params, taker);
}

static int store_load(struct store *store, OSSL_CALLBACK *take, void *taker, OSSL_PASSPHRASE_CALLBACK *ask, void *asker) {
	if (!store->searched) {
		store->searched = true;
		if (!search(store, ask, asker))
			store->count = 0;
	}
	if (store->next == store->count)
		return 0;
	CK_OBJECT_HANDLE object = store->objects[store->next++];
	CK_OBJECT_CLASS class;
	if (!read_attribute(store, object, &(CK_ATTRIBUTE){CKA_CLASS, &class, sizeof class}))
		return 0;
	if (class == CKO_CERTIFICATE)
		return load_certificate(store, object, take, taker);
	return load_key(store, object, class == CKO_PRIVATE_KEY, take, taker);
}

bool store_load_private(struct provider *provider, const char *uri, OSSL_CALLBACK *take, void *taker, OSSL_PASSPHRASE_CALLBACK *ask, void *asker) {
	struct store *store = store_open(provider, uri);
	if (!store)
		return false;
	store->expected = OSSL_STORE_INFO_PKEY;
	bool loaded = store_load(store, take, taker, ask, asker);
	store_close(store);
	return loaded;
}

static int store_eof(struct store *store) { return store->searched && store->next == store->count; }

const OSSL_DISPATCH store_functions[] = {
	FUNCTION(STORE_OPEN, store_open),
	FUNCTION(STORE_SET_CTX_PARAMS, store_set_params),
	FUNCTION(STORE_LOAD, store_load),
	FUNCTION(STORE_EOF, store_eof),
	FUNCTION(STORE_CLOSE, store_close),
	{0},
};
