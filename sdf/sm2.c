// SM2's keys and signatures. The first 32 bytes of a number are never read: hsm-crypto leaves them unset.

#include "front.h"

int check_sm2(unsigned algorithm) {
	const unsigned decryption = SGD_SM2_3 + 1; // in sdf4j
	bool known = algorithm == SGD_SM2 || algorithm == SGD_SM2_1 || algorithm == SGD_SM2_2 || algorithm == SGD_SM2_3;
	return known || algorithm == decryption ? SDR_OK : SDR_ALGNOTSUPPORT;
}

void pair_pack(CK_BYTE *out, const CK_BYTE *first, const CK_BYTE *second) {
	memcpy(out, first + SCALAR, SCALAR);
	memcpy(out + SCALAR, second + SCALAR, SCALAR);
}

void pair_unpack(CK_BYTE *first, CK_BYTE *second, const CK_BYTE *in) {
	memcpy((CK_BYTE *)memset(first, 0, SCALAR) + SCALAR, in, SCALAR);
	memcpy((CK_BYTE *)memset(second, 0, SCALAR) + SCALAR, in + SCALAR, SCALAR);
}

int point_of(const ECCrefPublicKey *key, CK_BYTE point[POINT]) {
	REFUSE(!key, SDR_INARGERR);
	REFUSE(key->bits != SM2_BITS, SDR_KEYERR);
	point[0] = 4;
	pair_pack(point + 1, key->x, key->y);
	return SDR_OK;
}

int read_point(struct session *s, CK_ULONG object, CK_ULONG attribute, ECCrefPublicKey *key) {
	REFUSE(!key, SDR_OUTARGERR);
	CK_BYTE der[2 + POINT]; // bare, or in an OCTET STRING
	TRY(read_numbers(s, object, TEMPLATE(BYTES(attribute, der, sizeof der))));
	key->bits = SM2_BITS;
	pair_unpack(key->x, key->y, der + 3);
	return SDR_OK;
}

int sm2_wrapping_key(struct session *s, const ECCrefPublicKey *key, struct temporary *made) {
	CK_BYTE point[POINT];
	TRY(point_of(key, point));
	return CALL(C_CreateObject, TEMPLATE(NUMBER(CKA_CLASS, CKO_PUBLIC_KEY), NUMBER(CKA_KEY_TYPE, CKK_SM2), FLAG(CKA_WRAP, true),
	                                     BYTES(CKA_EC_POINT, point, POINT)), &made->object);
}

int sm2_private_key(struct session *s, const ECCrefPrivateKey *key, struct temporary *made) {
	REFUSE(!key, SDR_INARGERR);
	REFUSE(key->bits != SM2_BITS, SDR_KEYERR);
	return CALL(C_CreateObject, TEMPLATE(NUMBER(CKA_CLASS, CKO_PRIVATE_KEY), NUMBER(CKA_KEY_TYPE, CKK_SM2),
	                                     BYTES(CKA_VALUE, key->K + SCALAR, SCALAR)), &made->object);
}

int run_one_item(struct session *s, const char *operation, WARPHSM_COLUMN *in, size_t count, WARPHSM_COLUMN *out) {
	CK_BYTE status;
	WARPHSM_BATCH batch = {operation, 1, .in = in, .in_count = count, .out = out, .out_count = out != NULL, .status = &status};
	TRY(translate(vendor->Run(s->p11, &batch), s->failure));
	return status == WARPHSM_OK ? SDR_OK : s->failure;
}

int SDF_ExportSignPublicKey_ECC(void *session, unsigned index, ECCrefPublicKey *key) {
	ENTER(session, SDR_KEYERR);
	return WITH(index, SM2_VERIFY, read_point(s, numbered, CKA_EC_POINT, key));
}

int SDF_ExportEncPublicKey_ECC(void *session, unsigned index, ECCrefPublicKey *key) {
	ENTER(session, SDR_KEYERR);
	return WITH(index, SM2_ENCRYPT, read_point(s, numbered, CKA_EC_POINT, key));
}

int SDF_GenerateKeyPair_ECC(void *session, unsigned algorithm, unsigned bits, ECCrefPublicKey *public_key,
                            ECCrefPrivateKey *private_key) {
	ENTER(session, SDR_KEYERR);
	TRY(check_sm2(algorithm));
	REFUSE(bits != SM2_BITS, SDR_INARGERR);
	REFUSE(!private_key, SDR_OUTARGERR);
	TEMPORARY(public);
	TEMPORARY(private);
	TRY(generate_pair(s, CKM_SM2_KEY_PAIR_GEN, NULL, 0, &public, &private));
	TRY(read_point(s, public.object, CKA_EC_POINT, public_key));
	private_key->bits = SM2_BITS;
	return read_numbers(s, private.object, TEMPLATE(BYTES(CKA_VALUE, private_key->K, sizeof private_key->K)));
}

static int sign(struct session *s, CK_ULONG key, const CK_BYTE *digest, unsigned size, ECCSignature *signature) {
	REFUSE(!digest || size != SCALAR, SDR_INARGERR);
	REFUSE(!signature, SDR_OUTARGERR);
	CK_BYTE pair[2 * SCALAR];
	TRY(run(s, p11->C_SignInit, p11->C_Sign, CKM_SM2, key, digest, size, pair, &(CK_ULONG){sizeof pair}));
	pair_unpack(signature->r, signature->s, pair);
	return SDR_OK;
}

int SDF_InternalSign_ECC(void *session, unsigned index, const unsigned char *digest, unsigned size, ECCSignature *signature) {
	ENTER(session, SDR_SIGNERR);
	return WITH(index, SM2_SIGN, sign(s, numbered, digest, size, signature));
}

int SDF_ExternalSign_ECC(void *session, unsigned algorithm, const ECCrefPrivateKey *private_key,
                         const unsigned char *digest, unsigned size, ECCSignature *signature) {
	ENTER(session, SDR_SIGNERR);
	TRY(check_sm2(algorithm));
	TEMPORARY(key);
	TRY(sm2_private_key(s, private_key, &key));
	return sign(s, key.object, digest, size, signature);
}

int SDF_InternalVerify_ECC(void *session, unsigned index, const unsigned char *digest, unsigned size, const ECCSignature *signature) {
	ENTER(session, SDR_VERIFYERR);
	REFUSE(!digest || size != SCALAR || !signature, SDR_INARGERR);
	CK_BYTE pair[2 * SCALAR];
	pair_pack(pair, signature->r, signature->s);
	TRY(WITH(index, SM2_VERIFY, CALL(C_VerifyInit, BARE(CKM_SM2), numbered)));
	return CALL(C_Verify, IN(digest), size, pair, sizeof pair);
}

int SDF_ExternalVerify_ECC(void *session, unsigned algorithm, const ECCrefPublicKey *public_key,
                           const unsigned char *digest, unsigned size, const ECCSignature *signature) {
	ENTER(session, SDR_VERIFYERR);
	TRY(check_sm2(algorithm));
	REFUSE(!digest || size != SCALAR || !signature, SDR_INARGERR);
	CK_BYTE pair[2 * SCALAR], point[POINT];
	pair_pack(pair, signature->r, signature->s);
	TRY(point_of(public_key, point));
	WARPHSM_COLUMN in[] = {ITEM(digest, size), ITEM(pair, sizeof pair), ITEM(point + 1, POINT - 1)};
	return run_one_item(s, "sm2-verify-public", in, COUNT(in), NULL);
}
