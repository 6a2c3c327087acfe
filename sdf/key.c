// Session keys. SDF's have no type and PKCS#11's have one, so a key is unwrapped again for each further type
// that it is used as.

#include "front.h"

static const CK_ULONG types[] = {CKK_SM4, CKK_GENERIC_SECRET, CKK_SM4_XTS, CKK_ZUC};
static const CK_BYTE zero_iv[BLOCK];

// A parcel is a wrapped key, and the way to unwrap it.
struct parcel {
	CK_ULONG unwrapping;
	CK_MECHANISM mechanism;
	CK_ULONG size;
	CK_BYTE bytes[MAX_KEY + BLOCK];
};

struct key {
	unsigned process;
	CK_ULONG session, size; // the session owns the objects
	CK_ULONG first, others[COUNT(types)];
	struct parcel *parcel; // of a key that came under a KEK, and so cannot be wrapped
};

// The handle of a stored key is its index, so a program that never destroys one leaks nothing.
#define STORED_KEY ((uintptr_t)1 << 62)

static bool is_stored(void *handle) { return (uintptr_t)handle >> 32 == STORED_KEY >> 32; }

int key_generate(struct session *s, unsigned bits, struct temporary *key) {
	REFUSE(!is_key_size(bits), SDR_INARGERR);
	CK_ULONG type = type_of_size(bits / 8);
	return CALL(C_GenerateKey, BARE(type == CKK_SM4 ? CKM_SM4_KEY_GEN : CKM_GENERIC_SECRET_KEY_GEN),
	            TEMPLATE(SESSION_KEY(type), NUMBER(CKA_VALUE_LEN, bits / 8)), &key->object);
}

static int import(struct session *s, CK_ULONG type, struct secret key, CK_ULONG *object) {
	REFUSE(!key.size || !is_input(key.value, key.size, MAX_KEY), SDR_INARGERR);
	return CALL(C_CreateObject, TEMPLATE(SESSION_KEY(type), BYTES(CKA_VALUE, key.value, key.size)), object);
}

static int keep(struct session *s, enum kind kind, struct temporary *object, CK_ULONG size, struct parcel *parcel, void **handle) {
	REFUSE(!handle, SDR_OUTARGERR);
	struct key *key = malloc(sizeof *key + (parcel ? sizeof *parcel : 0));
	REFUSE(!(*handle = handle_open(kind, s->handle, key)), SDR_NOBUFFER);
	*key = (struct key){process, s->p11, size, object->object, .parcel = parcel ? memcpy(key + 1, parcel, sizeof *parcel) : NULL};
	object->object = 0;
	s->has_keys = true;
	return SDR_OK;
}

int key_keep(struct session *s, enum kind kind, struct temporary *key, CK_ULONG size, void **handle) {
	return keep(s, kind, key, size, NULL, handle);
}

int agreement_state(void *handle, CK_ULONG *object, CK_ULONG *size) {
	struct key *key = handle_lock(handle, AGREEMENT);
	REFUSE(!key, SDR_KEYNOTEXIST);
	*object = key->process == process ? key->first : 0;
	*size = key->size;
	handle_unlock(handle);
	return *object ? SDR_OK : SDR_KEYNOTEXIST;
}

int key_destroy(void *handle, enum kind kind) {
	struct key *key = handle_lock(handle, kind);
	REFUSE(!key, SDR_KEYNOTEXIST);
	handle_close(handle);
	if (key->process == process) {
		temporary_end(&(struct temporary){key->session, key->first});
		for (size_t i = 0; i < COUNT(types); i++)
			temporary_end(&(struct temporary){key->session, key->others[i]});
	}
	free(key);
	return SDR_OK;
}

// The objects go with their session.
void key_forget(void *handle) {
	struct key *key = handle_lock(handle, KEY);
	if (key || (key = handle_lock(handle, AGREEMENT)))
		handle_close(handle);
	free(key);
}

static int unwrap(struct session *s, CK_ULONG session, struct parcel *parcel, CK_ULONG type, CK_ULONG *object) {
	return translate(p11->C_UnwrapKey(session, &parcel->mechanism, parcel->unwrapping, parcel->bytes, parcel->size,
	                                  TEMPLATE(NUMBER(CKA_CLASS, CKO_SECRET_KEY), NUMBER(CKA_KEY_TYPE, type)), object), s->failure);
}

static int wrap(struct session *s, struct parcel *parcel, CK_ULONG key) {
	parcel->size = sizeof parcel->bytes;
	return CALL(C_WrapKey, &parcel->mechanism, parcel->unwrapping, key, parcel->bytes, &parcel->size);
}

static int retype(struct session *s, struct key *key, CK_ULONG type, CK_ULONG *object) {
	if (key->parcel)
		return unwrap(s, key->session, key->parcel, type, object);
	TEMPORARY(carrier);
	TRY(CALL(C_GenerateKey, BARE(CKM_SM4_KEY_GEN), TEMPLATE(FLAG(CKA_WRAP, true), FLAG(CKA_UNWRAP, true)), &carrier.object));
	struct parcel parcel = {.unwrapping = carrier.object, .mechanism = *BARE(CKM_SM4_KEY_WRAP_KWP)};
	TRY(wrap(s, &parcel, key->first));
	return unwrap(s, key->session, &parcel, type, object);
}

static int object_of(struct session *s, struct key *key, CK_ULONG type, CK_ULONG *object) {
	REFUSE(key->process != process, SDR_KEYNOTEXIST);
	*object = key->first;
	if (type == type_of_size(key->size))
		return SDR_OK;
	size_t i = 0;
	while (types[i] != type)
		i++;
	int code = key->others[i] ? SDR_OK : retype(s, key, type, &key->others[i]);
	*object = key->others[i];
	return code == SDR_ENCDATAERR ? SDR_KEYERR : code; // its length is not that of the type
}

int key_start(struct session *s, struct operation *op, starter *start, CK_MECHANISM *mechanism, CK_ULONG type, struct secret secret) {
	CK_ULONG object;
	if (secret.is_value) {
		TRY(import(s, type, secret, &op->own_key));
		object = op->own_key;
	} else if (is_stored(secret.handle)) {
		return WITH((uintptr_t)secret.handle, STORED, translate(start(op->session, mechanism, numbered), s->failure));
	} else {
		struct key *key = handle_lock(secret.handle, KEY);
		REFUSE(!key, SDR_KEYNOTEXIST);
		int code = object_of(s, key, type, &object);
		handle_unlock(secret.handle);
		TRY(code);
	}
	return translate(start(op->session, mechanism, object), s->failure);
}

int SDF_ImportKey(void *session, const unsigned char *value, unsigned size, void **handle) {
	ENTER(session, SDR_KEYERR);
	TEMPORARY(key);
	TRY(import(s, type_of_size(size), VALUE(value, size), &key.object));
	return key_keep(s, KEY, &key, size, handle);
}

int SDF_GetSymmKeyHandle(void *session, unsigned index, void **handle) {
	ENTER(session, SDR_KEYERR);
	REFUSE(!handle, SDR_OUTARGERR);
	TRY(WITH(index, STORED, numbered ? SDR_OK : SDR_KEYNOTEXIST));
	*handle = (void *)(STORED_KEY | index);
	return SDR_OK;
}

int SDF_DestroyKey(void *session, void *handle) {
	ENTER(session, SDR_KEYERR);
	return is_stored(handle) || !key_destroy(handle, KEY) ? SDR_OK : key_destroy(handle, AGREEMENT);
}

// There is no padding, whose check would let a caller decrypt under the KEK.
static int kek_mechanism(unsigned algorithm, unsigned size, CK_MECHANISM *mechanism) {
	REFUSE(algorithm != SGD_SM4_ECB && algorithm != SGD_SM4_CBC, unknown_algorithm(algorithm));
	REFUSE(!size || size % BLOCK || size > MAX_KEY, SDR_INARGERR);
	*mechanism = algorithm == SGD_SM4_ECB ? *BARE(CKM_SM4_ECB) : *MECHANISM(CKM_SM4_CBC, zero_iv, BLOCK);
	return SDR_OK;
}

static int keep_parcel(struct session *s, unsigned index, struct parcel *parcel, void **handle) {
	TEMPORARY(key);
	TRY(WITH(index, KEK, (parcel->unwrapping = numbered, unwrap(s, s->p11, parcel, type_of_size(parcel->size), &key.object))));
	return keep(s, KEY, &key, parcel->size, parcel, handle);
}

int SDF_GenerateKeyWithKEK(void *session, unsigned bits, unsigned algorithm, unsigned index, unsigned char *wrapped,
                           unsigned *size, void **handle) {
	ENTER(session, SDR_SYMOPERR);
	REFUSE(!wrapped || !size, SDR_OUTARGERR);
	struct parcel parcel;
	TRY(kek_mechanism(algorithm, bits / 8, &parcel.mechanism));
	TEMPORARY(key);
	TRY(key_generate(s, bits, &key));
	TRY(WITH(index, KEK, (parcel.unwrapping = numbered, wrap(s, &parcel, key.object))));
	TRY(keep_parcel(s, index, &parcel, handle));
	memcpy(wrapped, parcel.bytes, *size = parcel.size);
	return SDR_OK;
}

int SDF_ImportKeyWithKEK(void *session, unsigned algorithm, unsigned index, const unsigned char *wrapped,
                         unsigned size, void **handle) {
	ENTER(session, SDR_SYMOPERR);
	REFUSE(!wrapped, SDR_INARGERR);
	struct parcel parcel;
	TRY(kek_mechanism(algorithm, size, &parcel.mechanism));
	memcpy(parcel.bytes, wrapped, parcel.size = size);
	return keep_parcel(s, index, &parcel, handle);
}
