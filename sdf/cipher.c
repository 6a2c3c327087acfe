// The modes of SM4 that do not authenticate, and ZUC.

#include "front.h"

static const struct mode {
	unsigned algorithm;
	CK_ULONG mechanism, key_type;
} modes[] = {
	{SGD_SM4_ECB, CKM_SM4_ECB, CKK_SM4}, {SGD_SM4_CBC, CKM_SM4_CBC, CKK_SM4}, {SGD_SM4_CFB, CKM_SM4_CFB, CKK_SM4},
	{SGD_SM4_OFB, CKM_SM4_OFB, CKK_SM4}, {SGD_SM4_CTR, CKM_SM4_CTR, CKK_SM4}, {SGD_ZUC_EEA3, CKM_ZUC_EEA3, CKK_ZUC},
	// Headers have three numbers for XTS.
	{SGD_SM4_XTS, CKM_SM4_XTS, CKK_SM4_XTS}, {0x440, CKM_SM4_XTS, CKK_SM4_XTS}, {0x02000402, CKM_SM4_XTS, CKK_SM4_XTS},
};

int unknown_algorithm(unsigned algorithm) {
	const unsigned cipher = 0x00FFFF00;
	return (algorithm & cipher) == (SGD_SM4_ECB & cipher) ? SDR_ALGMODNOTSUPPORT : SDR_ALGNOTSUPPORT;
}

static int start(struct session *s, enum part part, enum part way, struct secret key, unsigned algorithm, const CK_BYTE *iv, unsigned iv_size) {
	const struct mode *mode = modes;
	while (mode->algorithm != algorithm)
		REFUSE(++mode == modes + COUNT(modes), unknown_algorithm(algorithm));
	bool has_iv = algorithm != SGD_SM4_ECB;
	REFUSE(has_iv && (!iv || iv_size != BLOCK), SDR_INARGERR);
	return operation_start(s, part, way == ENCRYPT ? p11->C_EncryptInit : p11->C_DecryptInit,
	                       MECHANISM(mode->mechanism, has_iv ? iv : NULL, has_iv ? BLOCK : 0), mode->key_type, key);
}

static int whole(void *session, enum part way, struct secret key, unsigned algorithm, const CK_BYTE *iv, unsigned iv_size,
                 const CK_BYTE *in, unsigned in_size, CK_BYTE *out, unsigned *out_size) {
	ENTER(session, SDR_SYMOPERR);
	TRY(start(s, WHOLE, way, key, algorithm, iv, iv_size));
	return operation_step(s, WHOLE, way == ENCRYPT ? p11->C_Encrypt : p11->C_Decrypt, in, in_size, out, in_size, out_size);
}

static int init(void *session, enum part way, struct secret key, unsigned algorithm, const CK_BYTE *iv, unsigned iv_size) {
	ENTER(session, SDR_SYMOPERR);
	return start(s, way, way, key, algorithm, iv, iv_size);
}

// A part may complete a block that an earlier one began.
static int update(void *session, enum part way, const CK_BYTE *in, unsigned in_size, CK_BYTE *out, unsigned *out_size) {
	ENTER(session, SDR_SYMOPERR);
	return operation_step(s, way, way == ENCRYPT ? p11->C_EncryptUpdate : p11->C_DecryptUpdate, in, in_size, out,
	                      (CK_ULONG)in_size + BLOCK - 1, out_size);
}

// Only XTS has anything left, for its ciphertext stealing.
static int final(void *session, enum part way, CK_BYTE *out, unsigned *out_size) {
	ENTER(session, SDR_SYMOPERR);
	return operation_finish(s, way, way == ENCRYPT ? p11->C_EncryptFinal : p11->C_DecryptFinal, out, 2 * BLOCK, out_size);
}

int SDF_Encrypt(void *session, void *key, unsigned algorithm, const unsigned char *iv, const unsigned char *in,
                unsigned in_size, unsigned char *out, unsigned *out_size) {
	return whole(session, ENCRYPT, HANDLE(key), algorithm, iv, BLOCK, in, in_size, out, out_size);
}

int SDF_Decrypt(void *session, void *key, unsigned algorithm, const unsigned char *iv, const unsigned char *in,
                unsigned in_size, unsigned char *out, unsigned *out_size) {
	return whole(session, DECRYPT, HANDLE(key), algorithm, iv, BLOCK, in, in_size, out, out_size);
}

int SDF_ExternalKeyEncrypt(void *session, unsigned algorithm, const unsigned char *key, unsigned key_size,
                           const unsigned char *iv, unsigned iv_size, const unsigned char *in, unsigned in_size,
                           unsigned char *out, unsigned *out_size) {
	return whole(session, ENCRYPT, VALUE(key, key_size), algorithm, iv, iv_size, in, in_size, out, out_size);
}

int SDF_ExternalKeyDecrypt(void *session, unsigned algorithm, const unsigned char *key, unsigned key_size,
                           const unsigned char *iv, unsigned iv_size, const unsigned char *in, unsigned in_size,
                           unsigned char *out, unsigned *out_size) {
	return whole(session, DECRYPT, VALUE(key, key_size), algorithm, iv, iv_size, in, in_size, out, out_size);
}

int SDF_EncryptInit(void *session, void *key, unsigned algorithm, const unsigned char *iv, unsigned iv_size) {
	return init(session, ENCRYPT, HANDLE(key), algorithm, iv, iv_size);
}

int SDF_DecryptInit(void *session, void *key, unsigned algorithm, const unsigned char *iv, unsigned iv_size) {
	return init(session, DECRYPT, HANDLE(key), algorithm, iv, iv_size);
}

int SDF_ExternalKeyEncryptInit(void *session, unsigned algorithm, const unsigned char *key, unsigned key_size,
                               const unsigned char *iv, unsigned iv_size) {
	return init(session, ENCRYPT, VALUE(key, key_size), algorithm, iv, iv_size);
}

int SDF_ExternalKeyDecryptInit(void *session, unsigned algorithm, const unsigned char *key, unsigned key_size,
                               const unsigned char *iv, unsigned iv_size) {
	return init(session, DECRYPT, VALUE(key, key_size), algorithm, iv, iv_size);
}

int SDF_EncryptUpdate(void *session, const unsigned char *in, unsigned in_size, unsigned char *out, unsigned *out_size) {
	return update(session, ENCRYPT, in, in_size, out, out_size);
}

int SDF_DecryptUpdate(void *session, const unsigned char *in, unsigned in_size, unsigned char *out, unsigned *out_size) {
	return update(session, DECRYPT, in, in_size, out, out_size);
}

int SDF_EncryptFinal(void *session, unsigned char *out, unsigned *out_size) { return final(session, ENCRYPT, out, out_size); }

int SDF_DecryptFinal(void *session, unsigned char *out, unsigned *out_size) { return final(session, DECRYPT, out, out_size); }
