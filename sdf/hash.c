// Hashes and MACs.

#include "front.h"

enum { MAX_DIGEST = 64 };

static const struct hash {
	unsigned algorithm;
	CK_ULONG digest, hmac;
} hashes[] = {
	{SGD_SM3, CKM_SM3, CKM_SM3_HMAC},
	{SGD_SHA1, CKM_SHA_1, CKM_SHA_1_HMAC},
	{SGD_SHA256, CKM_SHA256, CKM_SHA256_HMAC},
};

static const struct hash *hash_of(unsigned algorithm) {
	for (size_t i = 0; i < COUNT(hashes); i++)
		if (hashes[i].algorithm == algorithm)
			return &hashes[i];
	return NULL;
}

static int start_hmac(struct session *s, enum part part, struct secret key, unsigned algorithm) {
	const struct hash *hash = hash_of(algorithm == SGD_SM3_HMAC ? SGD_SM3 : algorithm);
	REFUSE(!hash, unknown_algorithm(algorithm));
	return operation_start(s, part, p11->C_SignInit, BARE(hash->hmac), CKK_GENERIC_SECRET, key);
}

// The number of a hash means its HMAC, as in GmSSL.
static int start_mac(struct session *s, enum part part, void *key, unsigned algorithm, const CK_BYTE *iv, unsigned iv_size) {
	bool zuc = algorithm == SGD_ZUC_EIA3;
	if (!zuc && algorithm != SGD_SM4_MAC)
		return start_hmac(s, part, HANDLE(key), algorithm);
	REFUSE(iv && iv_size && iv_size != BLOCK, SDR_INARGERR);
	return operation_start(s, part, p11->C_SignInit, MECHANISM(zuc ? CKM_ZUC_EIA3 : CKM_SM4_CBC_MAC, iv, iv ? iv_size : 0),
	                       zuc ? CKK_ZUC : CKK_SM4, HANDLE(key));
}

static int update(void *session, enum part part, const CK_BYTE *in, unsigned size) {
	ENTER(session, part == HASH ? SDR_UNKNOWERR : SDR_MACERR);
	REFUSE(!s->operations[part].started, SDR_STEPERR);
	REFUSE(!is_input(in, size, MAX_DATA), SDR_INARGERR);
	CK_ULONG rv = (part == HASH ? p11->C_DigestUpdate : p11->C_SignUpdate)(s->operations[part].session, IN(in), size);
	return operation_settle(s, part, rv, false);
}

static int final(void *session, enum part part, CK_BYTE *out, unsigned *out_size) {
	ENTER(session, part == HASH ? SDR_UNKNOWERR : SDR_MACERR);
	return operation_finish(s, part, part == HASH ? p11->C_DigestFinal : p11->C_SignFinal, out, MAX_DIGEST, out_size);
}

static CK_ULONG digest_init(CK_ULONG session, CK_MECHANISM *mechanism, CK_ULONG key __attribute__((unused))) {
	return p11->C_DigestInit(session, mechanism);
}

int SDF_HashInit(void *session, unsigned algorithm, const ECCrefPublicKey *public_key, const unsigned char *id, unsigned id_size) {
	ENTER(session, SDR_UNKNOWERR);
	const struct hash *hash = hash_of(algorithm);
	REFUSE(!hash, SDR_ALGNOTSUPPORT);
	if (algorithm != SGD_SM3 || !id_size)
		return operation_start(s, HASH, digest_init, BARE(hash->digest), 0, HANDLE(NULL));
	REFUSE(!is_input(id, id_size, MAX_ID), SDR_INARGERR);
	CK_BYTE signer[POINT + MAX_ID];
	TRY(point_of(public_key, signer));
	memcpy(signer + POINT, id, id_size);
	return operation_start(s, HASH, digest_init, MECHANISM(CKM_SM2_SM3_DIGEST, signer + 1, POINT - 1 + id_size), 0, HANDLE(NULL));
}

int SDF_HashUpdate(void *session, const unsigned char *in, unsigned size) { return update(session, HASH, in, size); }

int SDF_HashFinal(void *session, unsigned char *out, unsigned *size) { return final(session, HASH, out, size); }

int SDF_CalculateMAC(void *session, void *key, unsigned algorithm, const unsigned char *iv, const unsigned char *in,
                     unsigned in_size, unsigned char *out, unsigned *out_size) {
	ENTER(session, SDR_MACERR);
	TRY(start_mac(s, WHOLE, key, algorithm, iv, BLOCK));
	return operation_step(s, WHOLE, p11->C_Sign, in, in_size, out, MAX_DIGEST, out_size);
}

int SDF_CalculateMACInit(void *session, void *key, unsigned algorithm, const unsigned char *iv, unsigned iv_size) {
	ENTER(session, SDR_MACERR);
	return start_mac(s, MAC, key, algorithm, iv, iv_size);
}

int SDF_CalculateMACUpdate(void *session, const unsigned char *in, unsigned size) { return update(session, MAC, in, size); }

int SDF_CalculateMACFinal(void *session, unsigned char *out, unsigned *size) { return final(session, MAC, out, size); }

int SDF_HMACInit(void *session, void *key, unsigned algorithm) {
	ENTER(session, SDR_MACERR);
	return start_hmac(s, HMAC, HANDLE(key), algorithm);
}

int SDF_ExternalKeyHMACInit(void *session, unsigned algorithm, const unsigned char *key, unsigned key_size) {
	ENTER(session, SDR_MACERR);
	return start_hmac(s, HMAC, VALUE(key, key_size), algorithm);
}

int SDF_HMACUpdate(void *session, const unsigned char *in, unsigned size) { return update(session, HMAC, in, size); }

int SDF_HMACFinal(void *session, unsigned char *out, unsigned *size) { return final(session, HMAC, out, size); }
