// usage: rate LIBRARY OPERATION THREADS
// Prints the calls a second that any SDF library makes, or for the operation "direct", a PKCS#11 library.

#include "../../tokens/testdata/pairs.h"
#include "warphsm-sdf.h"

#define PASSWORD (unsigned char *)"sesame 1", 8

#define CALL(function, ...) do { \
	static __typeof__(function) *found; \
	if (!found) \
		found = dlsym(library, #function); \
	unsigned long code = found(__VA_ARGS__); \
	if (code) { \
		printf(#function " gave %#lx\n", code); \
		exit(1); \
	} \
} while (0)

// Evaluates a statement for a while, and adds its rate if it is the operation.
#define TIME(name, ...) if (strcmp(operation, name) == 0) { \
	pthread_barrier_wait(&ready); \
	double start = now(), calls = 0; \
	for (; now() - start < 0.2; calls += 4) \
		for (int i = 0; i < 4; i++) { __VA_ARGS__; } \
	total += (long)(calls / (now() - start)); \
}

static void *library, *device;
static const char *operation;
static pthread_barrier_t ready;
static _Atomic long total;

static void *direct(void *unused) {
	CK_SESSION_HANDLE s = open_session();
	CK_OBJECT_HANDLE key = labelled(s, CKO_PRIVATE_KEY, "direct");
	CK_BYTE signature[64];
	TIME("direct", sign(s, CKM_SM2, key, signature));
	return unused;
}

static void *sdf(void *unused) {
	void *s, *key;
	unsigned char data[4096] = {1}, out[4096], iv[16] = {0};
	unsigned size;
	ECCSignature signature;
	ECCrefPublicKey public, recipient;
	ECCrefPrivateKey private;
	ECCCipher *cipher = calloc(1, 1024);
	CALL(SDF_OpenSession, device, &s);
	CALL(SDF_GetPrivateKeyAccessRight, s, 1, PASSWORD);
	CALL(SDF_ExportSignPublicKey_ECC, s, 1, &public);
	CALL(SDF_ExportEncPublicKey_ECC, s, 1, &recipient);
	CALL(SDF_InternalSign_ECC, s, 1, data, 32, &signature);
	CALL(SDF_GenerateKeyWithEPK_ECC, s, 128, SGD_SM2_3, &recipient, cipher, &key);
	TIME("sign", CALL(SDF_InternalSign_ECC, s, 1, data, 32, &signature));
	TIME("right-sign", CALL(SDF_GetPrivateKeyAccessRight, s, 1, PASSWORD); CALL(SDF_InternalSign_ECC, s, 1, data, 32, &signature);
	     CALL(SDF_ReleasePrivateKeyAccessRight, s, 1));
	TIME("verify", CALL(SDF_InternalVerify_ECC, s, 1, data, 32, &signature));
	TIME("external-verify", CALL(SDF_ExternalVerify_ECC, s, SGD_SM2_1, &public, data, 32, &signature));
	TIME("encrypt", CALL(SDF_ExternalEncrypt_ECC, s, SGD_SM2_3, &recipient, data, 32, cipher));
	TIME("decrypt", CALL(SDF_InternalDecrypt_ECC, s, 1, SGD_SM2_3, cipher, out, &size));
	TIME("pair", CALL(SDF_GenerateKeyPair_ECC, s, SGD_SM2_1, 256, &public, &private));
	TIME("key-epk", CALL(SDF_GenerateKeyWithEPK_ECC, s, 128, SGD_SM2_3, &recipient, cipher, &key); CALL(SDF_DestroyKey, s, key));
	TIME("key-isk", CALL(SDF_ImportKeyWithISK_ECC, s, 1, cipher, &key); CALL(SDF_DestroyKey, s, key));
	for (unsigned length = 64; length <= 4096; length *= 64) {
		TIME(length == 64 ? "sm3-64" : "sm3-4096", CALL(SDF_HashInit, s, SGD_SM3, NULL, NULL, 0);
		     CALL(SDF_HashUpdate, s, data, length); CALL(SDF_HashFinal, s, out, &size));
		TIME(length == 64 ? "cbc-64" : "cbc-4096", CALL(SDF_Encrypt, s, key, SGD_SM4_CBC, iv, data, length, out, &size));
	}
	free(cipher);
	return unused;
}

int main(int count, char **arguments) {
	if (count != 4 || !(library = dlopen(arguments[1], RTLD_NOW)))
		return 2;
	operation = arguments[2];
	int is_direct = strcmp(operation, "direct") == 0, threads = atoi(arguments[3]);
	if (is_direct) {
		load(arguments[1]);
		log_in();
	} else {
		CALL(SDF_OpenDevice, &device);
	}
	pthread_barrier_init(&ready, NULL, threads);
	in_threads(0, threads, is_direct ? direct : sdf);
	printf("%ld\n", total);
}
