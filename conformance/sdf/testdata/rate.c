// usage: rate LIBRARY OPERATION THREADS
// Prints the calls a second that any SDF library makes, or for the operation "direct", a PKCS#11 library.

#include <dlfcn.h>
#include <p11-kit/pkcs11.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "warphsm-sdf.h"
#include "warphsm.h"

#define PASSWORD (unsigned char *)"sesame 1", 8

#define OK(function, ...) do { \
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
	*(double *)rate = calls / (now() - start); \
}

static void *library, *device;
static const char *operation;
static pthread_barrier_t ready;

static double now(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec + t.tv_nsec / 1e9;
}

static CK_SESSION_HANDLE open_session(void) {
	CK_SESSION_HANDLE s;
	OK(C_OpenSession, 0, CKF_SERIAL_SESSION, NULL, NULL, &s);
	return s;
}

static void *direct(void *rate) {
	CK_SESSION_HANDLE s = open_session();
	CK_ULONG key, size, class = CKO_PRIVATE_KEY;
	CK_ATTRIBUTE template[] = {{CKA_LABEL, "direct", 6}, {CKA_CLASS, &class, sizeof class}};
	unsigned char digest[32] = {1}, signature[64];
	OK(C_FindObjectsInit, s, template, 2);
	OK(C_FindObjects, s, &key, 1, &size);
	TIME("direct", OK(C_SignInit, s, &(CK_MECHANISM){CKM_SM2, NULL, 0}, key); size = 64; OK(C_Sign, s, digest, 32, signature, &size));
	return NULL;
}

static void *sdf(void *rate) {
	void *s, *key;
	unsigned char data[4096] = {1}, out[4096], iv[16] = {0};
	unsigned size;
	ECCSignature signature;
	ECCrefPublicKey public, recipient;
	ECCrefPrivateKey private;
	ECCCipher *cipher = calloc(1, 1024);
	OK(SDF_OpenSession, device, &s);
	OK(SDF_GetPrivateKeyAccessRight, s, 1, PASSWORD);
	OK(SDF_ExportSignPublicKey_ECC, s, 1, &public);
	OK(SDF_ExportEncPublicKey_ECC, s, 1, &recipient);
	OK(SDF_InternalSign_ECC, s, 1, data, 32, &signature);
	OK(SDF_GenerateKeyWithEPK_ECC, s, 128, SGD_SM2_3, &recipient, cipher, &key);
	TIME("sign", OK(SDF_InternalSign_ECC, s, 1, data, 32, &signature));
	TIME("right-sign", OK(SDF_GetPrivateKeyAccessRight, s, 1, PASSWORD); OK(SDF_InternalSign_ECC, s, 1, data, 32, &signature);
	     OK(SDF_ReleasePrivateKeyAccessRight, s, 1));
	TIME("verify", OK(SDF_InternalVerify_ECC, s, 1, data, 32, &signature));
	TIME("external-verify", OK(SDF_ExternalVerify_ECC, s, SGD_SM2_1, &public, data, 32, &signature));
	TIME("encrypt", OK(SDF_ExternalEncrypt_ECC, s, SGD_SM2_3, &recipient, data, 32, cipher));
	TIME("decrypt", OK(SDF_InternalDecrypt_ECC, s, 1, SGD_SM2_3, cipher, out, &size));
	TIME("pair", OK(SDF_GenerateKeyPair_ECC, s, SGD_SM2_1, 256, &public, &private));
	TIME("key-epk", OK(SDF_GenerateKeyWithEPK_ECC, s, 128, SGD_SM2_3, &recipient, cipher, &key); OK(SDF_DestroyKey, s, key));
	TIME("key-isk", OK(SDF_ImportKeyWithISK_ECC, s, 1, cipher, &key); OK(SDF_DestroyKey, s, key));
	for (unsigned length = 64; length <= 4096; length *= 64) {
		TIME(length == 64 ? "sm3-64" : "sm3-4096", OK(SDF_HashInit, s, SGD_SM3, NULL, NULL, 0);
		     OK(SDF_HashUpdate, s, data, length); OK(SDF_HashFinal, s, out, &size));
		TIME(length == 64 ? "cbc-64" : "cbc-4096", OK(SDF_Encrypt, s, key, SGD_SM4_CBC, iv, data, length, out, &size));
	}
	free(cipher);
	return NULL;
}

int main(int count, char **arguments) {
	if (count != 4 || !(library = dlopen(arguments[1], RTLD_NOW)))
		return 2;
	operation = arguments[2];
	int is_direct = strcmp(operation, "direct") == 0, threads = atoi(arguments[3]);
	if (is_direct) {
		OK(C_Initialize, NULL);
		OK(C_Login, open_session(), CKU_USER, (unsigned char *)getenv("WARPHSM_PIN"), strlen(getenv("WARPHSM_PIN")));
	} else {
		OK(SDF_OpenDevice, &device);
	}
	pthread_t all[threads];
	double rates[threads], total = 0;
	pthread_barrier_init(&ready, NULL, threads);
	for (int i = 0; i < threads; i++)
		pthread_create(&all[i], NULL, is_direct ? direct : sdf, &rates[i]);
	for (int i = 0; i < threads; i++) {
		pthread_join(all[i], NULL);
		total += rates[i];
	}
	printf("%.0f\n", total);
	return 0;
}
