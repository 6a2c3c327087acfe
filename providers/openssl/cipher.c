// SM2 encryption and decryption, with OpenSSL's DER ciphertext. The context is a copy of the key.

#include "provider.h"

static void *cipher_new(UNUSED void *provider) { return calloc(1, sizeof(struct key)); }

static void *cipher_dup(const struct key *from) { return key_load(from, sizeof *from); }

static int cipher_init(struct key *context, const struct key *key, UNUSED const OSSL_PARAM *params) {
	*context = *key;
	return 1;
}

// With no out, the token gives a length and keeps the operation, so that session is not used again.
static int run(const struct key *key, bool encrypts, unsigned char *out, size_t *size, size_t room, const unsigned char *in, size_t length) {
	if (key->type != CKK_SM2)
		return fail(key->token->provider, "the provider's %s keys only sign", key_type_name(key));
	if (!encrypts && !key->private)
		return fail(key->token->provider, "decryption needs a private key");
	if (length == 0)
		return fail(key->token->provider, "SM2 has no empty message or ciphertext");
	struct session *session = session_take(key->token);
	if (!session)
		return 0;
	CK_MECHANISM mechanism = {CKM_SM2_ENCRYPT_DER, NULL, 0};
	CK_OBJECT_HANDLE object;
	*size = room;
	CK_RV rv = (encrypts ? key_public_object : token_private_object)(key, session, &object);
	if (rv == CKR_OK)
		rv = (encrypts ? p11->C_EncryptInit : p11->C_DecryptInit)(session->handle, &mechanism, object);
	if (rv == CKR_OK)
		rv = (encrypts ? p11->C_Encrypt : p11->C_Decrypt)(session->handle, (CK_BYTE *)in, length, out, size);
	session_return(key->token, session, rv == CKR_OK && out && !encrypts);
	return check(key->token->provider, encrypts ? "encrypt" : "decrypt", rv);
}

static int cipher_encrypt(const struct key *key, unsigned char *out, size_t *size, size_t room, const unsigned char *in, size_t length) {
	return run(key, true, out, size, room, in, length);
}

static int cipher_decrypt(const struct key *key, unsigned char *out, size_t *size, size_t room, const unsigned char *in, size_t length) {
	return run(key, false, out, size, room, in, length);
}

const OSSL_DISPATCH cipher_functions[] = {
	FUNCTION(ASYM_CIPHER_NEWCTX, cipher_new),
	FUNCTION(ASYM_CIPHER_DUPCTX, cipher_dup),
	FUNCTION(ASYM_CIPHER_FREECTX, free),
	FUNCTION(ASYM_CIPHER_ENCRYPT_INIT, cipher_init),
	FUNCTION(ASYM_CIPHER_ENCRYPT, cipher_encrypt),
	FUNCTION(ASYM_CIPHER_DECRYPT_INIT, cipher_init),
	FUNCTION(ASYM_CIPHER_DECRYPT, cipher_decrypt),
	{0},
};
