// Uses keys in every way, and stops before and after the logout for a scan of its memory:
// residue LIBRARY. Its input is a new PIN and a key of 32 bytes each, then a byte for each stop.

#include "pairs.h"

static CK_BYTE pin[32], imported[32];

static void stop(void) {
	char byte = '\n';
	REQUIRE(write(2, &byte, 1) == 1 && read(0, &byte, 1) == 1);
}

static CK_OBJECT_HANDLE import(CK_SESSION_HANDLE session, CK_OBJECT_CLASS class, CK_KEY_TYPE type, CK_ULONG size) {
	CK_ATTRIBUTE attributes[] = {
		ATTRIBUTE(CKA_CLASS, class), ATTRIBUTE(CKA_KEY_TYPE, type), ATTRIBUTE(CKA_TOKEN, yes), ATTRIBUTE(CKA_EXTRACTABLE, yes),
		{CKA_VALUE, imported, size}, ATTRIBUTE(CKA_EC_PARAMS, p256),
	};
	CK_OBJECT_HANDLE key;
	OK(p11->C_CreateObject(session, attributes, COUNT(attributes) - (type != CKK_EC), &key));
	return key;
}

// travel returns a key after it has been changed, copied, wrapped and unwrapped.
static CK_OBJECT_HANDLE travel(CK_SESSION_HANDLE session, CK_OBJECT_CLASS class, CK_KEY_TYPE type, CK_ULONG size) {
	CK_OBJECT_HANDLE wrapper, key = import(session, class, type, size);
	CK_BYTE wrapped[256], iv[16] = {0};
	CK_ULONG length = sizeof wrapped;
	CK_BBOOL no = CK_FALSE;
	CK_MECHANISM mechanism = {CKM_SM4_CBC_PAD, iv, sizeof iv};
	CK_ATTRIBUTE wraps[] = {ATTRIBUTE(CKA_TOKEN, yes), ATTRIBUTE(CKA_WRAP, yes), ATTRIBUTE(CKA_UNWRAP, yes)};
	OK(p11->C_GenerateKey(session, MECHANISM(CKM_SM4_KEY_GEN), wraps, COUNT(wraps), &wrapper));
	OK(p11->C_SetAttributeValue(session, key, &(CK_ATTRIBUTE)LABEL("imported"), 1));
	OK(p11->C_CopyObject(session, key, &(CK_ATTRIBUTE)ATTRIBUTE(CKA_TOKEN, no), 1, &key));
	OK(p11->C_WrapKey(session, &mechanism, wrapper, key, wrapped, &length));
	OK(p11->C_UnwrapKey(session, &mechanism, wrapper, wrapped, length,
	                    (CK_ATTRIBUTE[]){ATTRIBUTE(CKA_CLASS, class), ATTRIBUTE(CKA_KEY_TYPE, type)}, 2, &key));
	return key;
}

static void round_trip(CK_SESSION_HANDLE session, CK_MECHANISM *mechanism, struct pair pair) {
	CK_BYTE text[512] = {0};
	CK_ULONG length = sizeof text;
	OK(p11->C_EncryptInit(session, mechanism, pair.public));
	OK(p11->C_Encrypt(session, text, 256, text, &length));
	OK(p11->C_DecryptInit(session, mechanism, pair.private));
	OK(p11->C_Decrypt(session, text, length, text, &length));
}

static void use_sm4(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE key) {
	CK_BYTE iv[16] = {0};
	CK_ULONG gcm[] = {16, 0, 0, 0, 128}; // an IV of 16 bytes, no AAD, and the bits of the tag
	CK_MECHANISM mechanisms[] = {{CKM_SM4_ECB, NULL, 0}, {CKM_SM4_CBC, iv, 16}, {CKM_SM4_CTR, iv, 16}, {CKM_SM4_GCM, gcm, sizeof gcm}};
	for (size_t i = 0; i < COUNT(mechanisms); i++)
		round_trip(session, &mechanisms[i], (struct pair){key, key});
}

static void sign_both_ways(CK_SESSION_HANDLE session, CK_MECHANISM_TYPE type, CK_OBJECT_HANDLE key) {
	CK_BYTE digests[300][32] = {0}, signatures[300][64];
	OK(p11->C_SignInit(session, MECHANISM(type | 0xC0000000), key));
	OK(p11->C_Sign(session, digests[0], sizeof digests, signatures[0], &(CK_ULONG){sizeof signatures}));
	sign(session, type, key, signatures[0]);
}

static void agree(CK_SESSION_HANDLE session, struct pair pair) {
	CK_BYTE point[67];
	CK_OBJECT_HANDLE key;
	OK(p11->C_GetAttributeValue(session, pair.public, &(CK_ATTRIBUTE)ATTRIBUTE(CKA_EC_POINT, point), 1));
	CK_ECDH1_DERIVE_PARAMS params = {CKD_NULL, 0, NULL, 65, point + 2};
	CK_KEY_TYPE type = CKK_SM4;
	OK(p11->C_DeriveKey(session, &(CK_MECHANISM){CKM_ECDH1_DERIVE, &params, sizeof params}, pair.private,
	                    (CK_ATTRIBUTE[]){ATTRIBUTE(CKA_TOKEN, yes), ATTRIBUTE(CKA_KEY_TYPE, type)}, 2, &key));
	use_sm4(session, key);
}

static void *use_keys(void *unused) {
	CK_SESSION_HANDLE session = open_session();
	struct pair sm2, ec;
	CK_OBJECT_HANDLE exchange;
	sign_both_ways(session, CKM_SM2, travel(session, CKO_PRIVATE_KEY, CKK_SM2, 32));
	sign_both_ways(session, CKM_ECDSA, travel(session, CKO_PRIVATE_KEY, CKK_EC, 32));
	use_sm4(session, travel(session, CKO_SECRET_KEY, CKK_SM4, 16));
	OK(generate(session, CKM_SM2_KEY_PAIR_GEN, "generated", &sm2));
	OK(generate(session, CKM_EC_KEY_PAIR_GEN, "generated", &ec));
	round_trip(session, MECHANISM(CKM_SM2_ENCRYPT), sm2);
	OK(p11->C_DeriveKey(session, MECHANISM(CKM_SM2_EXCHANGE), sm2.private, NULL, 0, &exchange));
	agree(session, ec);
	sign_both_ways(session, CKM_SM2, sm2.private);
	sign_both_ways(session, CKM_ECDSA, ec.private);
	OK(p11->C_SignInit(session, MECHANISM(CKM_SM2_SM3), sm2.private)); // left running
	return unused;
}

int main(int argc, char **argv) {
	REQUIRE(argc == 2 && read(0, pin, sizeof pin) == sizeof pin && read(0, imported, sizeof imported) == sizeof imported);
	load(argv[1]);
	CK_SESSION_HANDLE session = log_in();
	OK(p11->C_SetPIN(session, (CK_BYTE *)"123456", 6, pin, sizeof pin));
	OK(p11->C_Logout(session));
	OK(p11->C_Login(session, CKU_USER, pin, sizeof pin));
	pthread_t other;
	REQUIRE(pthread_create(&other, NULL, use_keys, NULL) == 0);
	use_keys(NULL);
	pthread_join(other, NULL);
	explicit_bzero(pin, sizeof pin);
	explicit_bzero(imported, sizeof imported);
	stop();
	OK(p11->C_Logout(session));
	stop();
}
