// RSA, up to the 2,048 bits that the structures hold.

#include "front.h"

#define FIELD(type, field) BYTES(type, field, sizeof field)
#define PUBLIC_FIELDS(key) FIELD(CKA_MODULUS, key->m), FIELD(CKA_PUBLIC_EXPONENT, key->e)
#define PRIVATE_FIELDS(key) \
	PUBLIC_FIELDS(key), FIELD(CKA_PRIVATE_EXPONENT, key->d), FIELD(CKA_PRIME_1, key->prime[0]), \
	FIELD(CKA_PRIME_2, key->prime[1]), FIELD(CKA_EXPONENT_1, key->pexp[0]), FIELD(CKA_EXPONENT_2, key->pexp[1]), \
	FIELD(CKA_COEFFICIENT, key->coef)

static bool is_modulus_size(unsigned bits) { return bits >= 1024 && bits <= RSAref_MAX_BITS; }

static int read_public(struct session *s, CK_ULONG object, RSArefPublicKey *key) {
	REFUSE(!key, SDR_OUTARGERR);
	CK_ULONG bits;
	TRY(read_numbers(s, object, TEMPLATE(BYTES(CKA_MODULUS_BITS, &bits, sizeof bits), PUBLIC_FIELDS(key))));
	key->bits = bits;
	return SDR_OK;
}

static int create_public(struct session *s, const RSArefPublicKey *key, struct temporary *made) {
	REFUSE(!key, SDR_INARGERR);
	REFUSE(!is_modulus_size(key->bits), SDR_KEYERR);
	return CALL(C_CreateObject, TEMPLATE(NUMBER(CKA_CLASS, CKO_PUBLIC_KEY), NUMBER(CKA_KEY_TYPE, CKK_RSA), FLAG(CKA_WRAP, true),
	                                     FLAG(CKA_ENCRYPT, true), PUBLIC_FIELDS(key)), &made->object);
}

int SDF_ExportSignPublicKey_RSA(void *session, unsigned index, RSArefPublicKey *key) {
	ENTER(session, SDR_KEYERR);
	return WITH(index, RSA_VERIFY, read_public(s, numbered, key));
}

int SDF_ExportEncPublicKey_RSA(void *session, unsigned index, RSArefPublicKey *key) {
	ENTER(session, SDR_KEYERR);
	return WITH(index, RSA_ENCRYPT, read_public(s, numbered, key));
}

int SDF_GenerateKeyPair_RSA(void *session, unsigned bits, RSArefPublicKey *public_key, RSArefPrivateKey *private_key) {
	ENTER(session, SDR_KEYERR);
	REFUSE(!is_modulus_size(bits) || bits % 16, SDR_INARGERR);
	REFUSE(!public_key || !private_key, SDR_OUTARGERR);
	TEMPORARY(public);
	TEMPORARY(private);
	TRY(generate_pair(s, CKM_RSA_PKCS_KEY_PAIR_GEN, TEMPLATE(NUMBER(CKA_MODULUS_BITS, bits)), &public, &private));
	TRY(read_public(s, public.object, public_key));
	private_key->bits = bits;
	return read_numbers(s, private.object, TEMPLATE(PRIVATE_FIELDS(private_key)));
}

// The token would take a shorter input than the modulus, but the output would then be too long for the caller.
static int raw(struct session *s, bool private, CK_ULONG key, const CK_BYTE *in, unsigned in_size, CK_BYTE *out, unsigned *out_size) {
	REFUSE(!in || in_size > RSAref_MAX_LEN, SDR_INARGERR);
	REFUSE(!out || !out_size, SDR_OUTARGERR);
	s->failure = private ? SDR_SKOPERR : SDR_PKOPERR;
	CK_ULONG size = in_size;
	int code = run(s, private ? p11->C_SignInit : p11->C_EncryptInit, private ? p11->C_Sign : p11->C_Encrypt, CKM_RSA_X_509,
	               key, in, in_size, out, &size);
	REFUSE(size > in_size, SDR_INARGERR);
	TRY(code);
	*out_size = size;
	return SDR_OK;
}

int SDF_ExternalPublicKeyOperation_RSA(void *session, const RSArefPublicKey *public_key, const unsigned char *in,
                                       unsigned in_size, unsigned char *out, unsigned *out_size) {
	ENTER(session, SDR_KEYERR);
	TEMPORARY(key);
	TRY(create_public(s, public_key, &key));
	return raw(s, false, key.object, in, in_size, out, out_size);
}

int SDF_ExternalPrivateKeyOperation_RSA(void *session, const RSArefPrivateKey *private_key, const unsigned char *in,
                                        unsigned in_size, unsigned char *out, unsigned *out_size) {
	ENTER(session, SDR_KEYERR);
	REFUSE(!private_key, SDR_INARGERR);
	REFUSE(!is_modulus_size(private_key->bits), SDR_KEYERR);
	TEMPORARY(key);
	TRY(CALL(C_CreateObject, TEMPLATE(NUMBER(CKA_CLASS, CKO_PRIVATE_KEY), NUMBER(CKA_KEY_TYPE, CKK_RSA), PRIVATE_FIELDS(private_key)), &key.object));
	return raw(s, true, key.object, in, in_size, out, out_size);
}

int SDF_InternalPublicKeyOperation_RSA(void *session, unsigned index, const unsigned char *in, unsigned in_size,
                                       unsigned char *out, unsigned *out_size) {
	RSArefPublicKey key;
	TRY(SDF_ExportSignPublicKey_RSA(session, index, &key));
	return SDF_ExternalPublicKeyOperation_RSA(session, &key, in, in_size, out, out_size);
}

int SDF_InternalPrivateKeyOperation_RSA(void *session, unsigned index, const unsigned char *in, unsigned in_size,
                                        unsigned char *out, unsigned *out_size) {
	ENTER(session, SDR_SKOPERR);
	return WITH(index, RSA_SIGN, raw(s, true, numbered, in, in_size, out, out_size));
}

static int wrap(struct session *s, const RSArefPublicKey *public_key, CK_ULONG key, CK_BYTE *out, unsigned *out_size) {
	REFUSE(!out || !out_size, SDR_OUTARGERR);
	TEMPORARY(wrapping);
	TRY(create_public(s, public_key, &wrapping));
	CK_ULONG size = (public_key->bits + 7) / 8;
	TRY(CALL(C_WrapKey, BARE(CKM_RSA_PKCS), wrapping.object, key, out, &size));
	*out_size = size;
	return SDR_OK;
}

// Only the token knows the length, so the key is a generic secret. Bad padding gives a pseudo-random one.
static int unwrap(struct session *s, unsigned index, const CK_BYTE *in, unsigned size, struct temporary *key) {
	REFUSE(!in || size > RSAref_MAX_LEN, SDR_INARGERR);
	return WITH(index, RSA_DECRYPT, CALL(C_UnwrapKey, BARE(CKM_RSA_PKCS), numbered, IN(in), size,
	                                     TEMPLATE(SESSION_KEY(CKK_GENERIC_SECRET)), &key->object));
}

int SDF_GenerateKeyWithEPK_RSA(void *session, unsigned bits, const RSArefPublicKey *public_key, unsigned char *wrapped,
                               unsigned *size, void **handle) {
	ENTER(session, SDR_PKOPERR);
	TEMPORARY(key);
	TRY(key_generate(s, bits, &key));
	TRY(wrap(s, public_key, key.object, wrapped, size));
	return key_keep(s, KEY, &key, bits / 8, handle);
}

int SDF_GenerateKeyWithIPK_RSA(void *session, unsigned index, unsigned bits, unsigned char *wrapped, unsigned *size, void **handle) {
	RSArefPublicKey key;
	TRY(SDF_ExportEncPublicKey_RSA(session, index, &key));
	return SDF_GenerateKeyWithEPK_RSA(session, bits, &key, wrapped, size, handle);
}

int SDF_ImportKeyWithISK_RSA(void *session, unsigned index, const unsigned char *wrapped, unsigned size, void **handle) {
	ENTER(session, SDR_SKOPERR);
	TEMPORARY(key);
	TRY(unwrap(s, index, wrapped, size, &key));
	return key_keep(s, KEY, &key, 0, handle);
}

int SDF_ExchangeDigitEnvelopeBaseOnRSA(void *session, unsigned index, const RSArefPublicKey *public_key,
                                       const unsigned char *in, unsigned in_size, unsigned char *out,
                                       unsigned *out_size) {
	ENTER(session, SDR_SKOPERR);
	TEMPORARY(key);
	TRY(unwrap(s, index, in, in_size, &key));
	return wrap(s, public_key, key.object, out, out_size);
}
