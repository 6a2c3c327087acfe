// Files, rights, mistakes, forks and threads.

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client.h"

void files(void) {
	byte *name = copy("\xce\xc4\0\xbc\xfe", 5), *out = guarded(8);
	WANT(SDR_FILENOEXIST, SDF_WriteFile(s, name, 5, 0, 1, zeros));
	WANT(SDR_FILESIZEERR, SDF_CreateFile(s, name, 5, -1));
	WANT(SDR_INARGERR, SDF_CreateFile(s, zeros, 129, 8));
	OK(SDF_CreateFile(s, name, 5, 8));
	WANT(SDR_FILEEXISTS, SDF_CreateFile(s, name, 5, 8));
	WANT(SDR_FILENOEXIST, SDF_DeleteFile(s, name, 2));
	OK(SDF_WriteFile(open_session(), name, 5, 2, 3, copy("abc", 3)));
	WANT(SDR_FILESIZEERR, SDF_WriteFile(s, name, 5, 6, 3, zeros));
	WANT(SDR_FILESIZEERR, SDF_WriteFile(s, name, 5, 6, -1, zeros));
	WANT(SDR_FILEOFSERR, SDF_WriteFile(s, name, 5, -1, 2, zeros));
	WANT(SDR_FILEOFSERR, SDF_ReadFile(s, name, 5, 9, size, out));
	*size = 100;
	OK(SDF_ReadFile(s, name, 5, 1, size, out));
	CHECK(*size == 7 && memcmp(out, "\0abc\0\0\0", 7) == 0);
	*size = 2;
	OK(SDF_ReadFile(s, name, 5, 3, size, out = guarded(2)));
	SAME(out, "bc", 2);
	OK(SDF_DeleteFile(s, name, 5));
	WANT(SDR_FILENOEXIST, SDF_ReadFile(s, name, 5, 0, size, out));
}

static int sign(void *session, unsigned index) {
	ECCSignature signature;
	int code = SDF_InternalSign_ECC(session, index, zeros, 32, &signature);
	return code ? code : SDF_InternalVerify_ECC(session, index, zeros, 32, &signature);
}

static int encrypt_under(void *session, void *key) { return SDF_Encrypt(session, key, SGD_SM4_ECB, NULL, zeros, 16, guarded(16), size); }

void rights(void) {
	void *other = open_session();
	WANT(SDR_PARDENY, sign(s, GUARDED));
	WANT(SDR_PRKRERR, SDF_GetPrivateKeyAccessRight(s, GUARDED, NULL, 0));
	WANT(SDR_PARDENY, sign(s, GUARDED));
	OK(SDF_GetPrivateKeyAccessRight(s, 10000 + GUARDED, PASSWORD));
	OK(sign(s, GUARDED));
	WANT(SDR_PRKRERR, SDF_GetPrivateKeyAccessRight(other, GUARDED, (const byte *)"sesame 2", 8));
	WANT(SDR_PARDENY, sign(other, GUARDED));
	WANT(SDR_PARDENY, SDF_GetSymmKeyHandle(s, GUARDED, handle));

	ECCCipher *wrapped = CIPHER(16);
	OK(SDF_GenerateKeyWithIPK_ECC(other, GUARDED, 128, wrapped, handle));
	WANT(SDR_PARDENY, SDF_ImportKeyWithISK_ECC(other, GUARDED, wrapped, handle));
	void *others_key = *handle;
	OK(SDF_ImportKeyWithISK_ECC(s, GUARDED, wrapped, handle));
	OK(SDF_ReleasePrivateKeyAccessRight(s, GUARDED));
	WANT(SDR_PARDENY, sign(s, GUARDED));
	OK(encrypt_under(other, *handle));
	OK(SDF_HMACInit(other, *handle, SGD_SM3));
	OK(SDF_CloseSession(other));
	OK(SDF_HMACInit(s, *handle, SGD_SM3));
	WANT(SDR_KEYNOTEXIST, encrypt_under(s, others_key));

	WANT(SDR_PARDENY, SDF_ImportKeyWithKEK(s, SGD_SM4_ECB, GUARDED, zeros, 16, handle));
	OK(SDF_GetKEKAccessRight(s, GUARDED, PASSWORD));
	OK(SDF_ImportKeyWithKEK(s, SGD_SM4_ECB, GUARDED, zeros, 16, handle));
	OK(SDF_GetSymmKeyHandle(s, GUARDED, handle));
	OK(encrypt_under(s, *handle));
	OK(SDF_ReleaseKEKAccessRight(s, GUARDED));
	WANT(SDR_PARDENY, encrypt_under(s, *handle));

	OK(sign(s, OPEN));
	OK(SDF_GetPrivateKeyAccessRight(s, OPEN, NULL, 0));
	OK(SDF_GetKEKAccessRight(s, OPEN, PASSWORD));
}

static void wrong_handles(void *key) {
	void *closed = open_session(), *destroyed = import(zeros, 16), *second;
	OK(SDF_CloseSession(closed));
	OK(SDF_DestroyKey(s, destroyed));
	OK(SDF_OpenDevice(&second));
	OK(SDF_OpenSession(second, handle));
	OK(SDF_CloseDevice(second));
	void *orphan = *handle;
	import(zeros, 16); // which takes the place of one of those
	void *wrong[] = {NULL, (void *)1, (void *)-1, &second, closed, destroyed, second, orphan, (void *)((uintptr_t)s + 1)};
	for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
		WANT(SDR_INARGERR, sign(wrong[i], OPEN));
		WANT(SDR_INARGERR, SDF_CloseSession(wrong[i]));
		WANT(SDR_INARGERR, SDF_CloseDevice(wrong[i]));
		WANT(SDR_INARGERR, SDF_OpenSession(wrong[i], handle));
		WANT(SDR_KEYNOTEXIST, encrypt_under(s, wrong[i]));
		WANT(SDR_KEYNOTEXIST, SDF_DestroyKey(s, wrong[i]));
	}
	WANT(SDR_INARGERR, sign(key, OPEN));
	WANT(SDR_KEYNOTEXIST, encrypt_under(s, s));
}

static void wrong_numbers(void *key, ECCrefPublicKey *public) {
	ECCCipher *cipher = CIPHER(16);
	byte *in = guarded(16), *out = guarded(16);
	unsigned indexes[] = {0, MISSING, 1 << 31, -1}, lengths[] = {0, 1U << 31, -1}, algorithms[] = {0x101, 0x2000400 << 4, -1};
	for (int i = 0; i < 4; i++) {
		WANT(SDR_KEYNOTEXIST, sign(s, indexes[i]));
		WANT(SDR_KEYNOTEXIST, SDF_ExportEncPublicKey_ECC(s, indexes[i], public));
		WANT(SDR_KEYNOTEXIST, SDF_GetPrivateKeyAccessRight(s, indexes[i], PASSWORD));
		WANT(SDR_KEYNOTEXIST, SDF_ReleasePrivateKeyAccessRight(s, indexes[i]));
		WANT(SDR_KEYNOTEXIST, SDF_GetSymmKeyHandle(s, indexes[i], handle));
		WANT(SDR_KEYNOTEXIST, SDF_GenerateKeyWithKEK(s, 128, SGD_SM4_ECB, indexes[i], out, size, handle));
	}
	for (int i = 0; i < 3; i++) {
		cipher->L = lengths[i];
		WANT(SDR_INARGERR, SDF_InternalDecrypt_ECC(s, OPEN, SGD_SM2_3, cipher, out, size));
		WANT(SDR_INARGERR, SDF_ImportKeyWithISK_ECC(s, OPEN, cipher, handle));
		WANT(SDR_INARGERR, SDF_InternalEncrypt_ECC(s, OPEN, SGD_SM2_3, in, lengths[i], cipher));
		WANT(SDR_INARGERR, SDF_InternalSign_ECC(s, OPEN, in, lengths[i], NEW(ECCSignature)));
		WANT(SDR_INARGERR, SDF_ImportKey(s, in, lengths[i], handle));
		WANT(SDR_INARGERR, SDF_ImportKeyWithKEK(s, SGD_SM4_ECB, OPEN, in, lengths[i], handle));
		WANT(SDR_INARGERR, SDF_GenerateKeyWithIPK_ECC(s, OPEN, lengths[i], cipher, handle));
		WANT(SDR_INARGERR, SDF_GenerateKeyPair_RSA(s, lengths[i], NEW(RSArefPublicKey), NEW(RSArefPrivateKey)));
		WANT(SDR_INARGERR, SDF_AuthEnc(s, key, SGD_SM4_GCM, in, lengths[i], NULL, 0, in, 16, out, size, out, size));
		WANT(SDR_INARGERR, SDF_AuthDec(s, key, SGD_SM4_GCM, in, 12, NULL, 0, in, &lengths[i], in, 16, out, size));
		WANT(SDR_ALGNOTSUPPORT, SDF_Encrypt(s, key, algorithms[i], in, in, 16, out, size));
		WANT(SDR_ALGNOTSUPPORT, SDF_HashInit(s, algorithms[i], NULL, NULL, 0));
		WANT(SDR_ALGNOTSUPPORT, SDF_InternalEncrypt_ECC(s, OPEN, algorithms[i], in, 16, cipher));
		WANT(SDR_ALGNOTSUPPORT, SDF_InternalDecrypt_ECC(s, OPEN, algorithms[i], cipher, out, size));
	}
	WANT(SDR_INARGERR, SDF_GetPrivateKeyAccessRight(s, GUARDED, in, -1));
	WANT(SDR_INARGERR, SDF_HashInit(s, SGD_SM3, public, in, -1));
	WANT(SDR_INARGERR, SDF_GenerateRandom(s, -1, out));
	WANT(SDR_INARGERR, SDF_Encrypt(s, key, SGD_SM4_CBC, in, in, -16, out, size));
	WANT(SDR_INARGERR, SDF_Encrypt(s, key, SGD_SM4_CBC, in, in, 15, out, size));
	WANT(SDR_INARGERR, SDF_EncryptInit(s, key, SGD_SM4_CBC, in, 8));
	WANT(SDR_ALGMODNOTSUPPORT, SDF_Encrypt(s, key, SGD_SM4_GCM, in, in, 16, out, size));
	WANT(SDR_KEYERR, encrypt_under(s, import(zeros, 15)));
	WANT(SDR_KEYERR, SDF_ExternalKeyEncrypt(s, SGD_SM4_ECB, in, 15, NULL, 0, in, 16, out, size));
	OK(SDF_DecryptInit(s, key, SGD_SM4_ECB, NULL, 0));
	OK(SDF_DecryptUpdate(s, in, 15, out, size));
	WANT(SDR_INARGERR, SDF_DecryptFinal(s, out, size));
	WANT(SDR_STEPERR, SDF_AuthDecFinal(s, out, size));
	public->y[63] ^= 1; // off the curve
	WANT(SDR_PKOPERR, SDF_ExternalEncrypt_ECC(s, SGD_SM2_3, public, in, 16, cipher));
	WANT(SDR_KEYERR, SDF_GenerateKeyWithEPK_ECC(s, 128, SGD_SM2_3, public, cipher, handle));
	public->y[63] ^= 1;
}

// Each pointer of a call is NULL in turn, where P(1), P(2) and so on stand.
#define P(n, pointer) (null == n ? NULL : pointer)
#define EACH_NULL(count, call) \
	for (int null = count; null >= 0; null--) { \
		int code = call; \
		WANT(!null ? SDR_OK : code == SDR_OUTARGERR ? code : SDR_INARGERR, code); \
	}

static void null_pointers(void *key, ECCrefPublicKey *public) {
	ECCrefPrivateKey *private = NEW(ECCrefPrivateKey);
	ECCSignature *signature = NEW(ECCSignature);
	ECCCipher *cipher = CIPHER(16);
	byte *out = guarded(32), *tag = guarded(16);
	unsigned *tag_size = NEW(unsigned);
	DEVICEINFO *info = NEW(DEVICEINFO);
	EACH_NULL(1, SDF_GetDeviceInfo(s, P(1, info)));
	CHECK(strcmp((char *)info->IssuerName, "WarpHSM") == 0 && info->DeviceVersion && info->DeviceSerial[15]);
	EACH_NULL(1, SDF_OpenSession(device, P(1, handle)));
	EACH_NULL(1, SDF_GenerateRandom(s, 32, P(1, out)));
	EACH_NULL(1, SDF_GetKEKAccessRight(s, OPEN, P(1, zeros), 8));
	EACH_NULL(2, SDF_GenerateKeyPair_ECC(s, SGD_SM2_1, 256, P(1, public), P(2, private)));
	EACH_NULL(3, SDF_ExternalSign_ECC(s, SGD_SM2_1, P(1, private), P(2, zeros), 32, P(3, signature)));
	EACH_NULL(3, SDF_ExternalVerify_ECC(s, SGD_SM2_1, P(1, public), P(2, zeros), 32, P(3, signature)));
	EACH_NULL(3, SDF_ExternalEncrypt_ECC(s, SGD_SM2_3, P(1, public), P(2, zeros), 16, P(3, cipher)));
	EACH_NULL(4, SDF_ExternalDecrypt_ECC(s, SGD_SM2_3, P(1, private), P(2, cipher), P(3, out), P(4, size)));
	EACH_NULL(2, SDF_GenerateKeyWithIPK_ECC(s, OPEN, 128, P(1, cipher), P(2, handle)));
	EACH_NULL(3, SDF_ExchangeDigitEnvelopeBaseOnECC(s, OPEN, SGD_SM2_3, P(1, public), P(2, cipher), P(3, cipher)));
	EACH_NULL(7, SDF_GenerateAgreementDataAndKeyWithECC(s, OPEN, 128, P(1, zeros), 1, P(2, zeros), 1, P(3, public), P(4, public),
	                                                    P(5, public), P(6, public), P(7, handle)));
	EACH_NULL(3, SDF_GenerateKeyWithKEK(s, 128, SGD_SM4_ECB, OPEN, P(1, out), P(2, size), P(3, handle)));
	EACH_NULL(2, SDF_ImportKeyWithKEK(s, SGD_SM4_ECB, OPEN, P(1, out), 16, P(2, handle)));
	EACH_NULL(2, SDF_ImportKey(s, P(1, zeros), 16, P(2, handle)));
	EACH_NULL(4, SDF_Encrypt(s, key, SGD_SM4_CBC, P(1, zeros), P(2, zeros), 32, P(3, out), P(4, size)));
	EACH_NULL(3, SDF_CalculateMAC(s, key, SGD_SM4_MAC, NULL, P(1, zeros), 32, P(2, out), P(3, size)));
	EACH_NULL(7, SDF_AuthEnc(s, key, SGD_SM4_GCM, P(1, zeros), 12, P(2, zeros), 1, P(3, zeros), 32, P(4, out), P(5, size),
	                         P(6, tag), P(7, tag_size)));
	EACH_NULL(7, SDF_AuthDec(s, key, SGD_SM4_GCM, P(1, zeros), 12, P(2, zeros), 1, P(3, tag), P(4, tag_size), P(5, out), 32,
	                         P(6, out), P(7, size)));
	EACH_NULL(2, SDF_HashInit(s, SGD_SM3, P(1, public), P(2, zeros), 16));
	EACH_NULL(1, SDF_HashUpdate(s, P(1, zeros), 16));
	EACH_NULL(2, SDF_HashFinal(s, P(1, out), P(2, size)));
}

void mistakes(void) {
	void *key = import(zeros, 16);
	ECCrefPublicKey *public = NEW(ECCrefPublicKey);
	OK(SDF_ExportSignPublicKey_ECC(s, OPEN, public));
	wrong_handles(key);
	wrong_numbers(key, public);
	null_pointers(key, public);
}

static atomic_int stop, signatures;

static void *sign_until_stopped(void *session) {
	for (; !stop; signatures++)
		OK(sign(session, GUARDED));
	return NULL;
}

// The child inherits a session that another thread is using, and has no environment, as in nginx.
void forks(void) {
	OK(SDF_GetPrivateKeyAccessRight(s, GUARDED, PASSWORD));
	void *key = import(zeros, 16), *idle = open_session();
	OK(SDF_HashInit(s, SGD_SM3, NULL, NULL, 0));
	OK(sign(s, GUARDED));
	pthread_t busy;
	OK(pthread_create(&busy, NULL, sign_until_stopped, s));
	while (signatures < 100) // AddressSanitizer's malloc is not safe in a fork, and a new thread calls it
		usleep(1000);
	pid_t child = fork();
	if (child == 0) {
		alarm(120);
		clearenv();
		OK(sign(s, GUARDED));
		OK(encrypt_under(s, import(zeros, 16)));
		WANT(SDR_KEYNOTEXIST, encrypt_under(s, key));
		OK(SDF_DestroyKey(s, key));
		WANT(SDR_STEPERR, SDF_HashUpdate(s, zeros, 1));
		OK(SDF_CloseSession(idle));
		OK(sign(open_session(), OPEN));
		OK(encrypt_under(s, *handle));
		OK(SDF_CloseDevice(device));
		_exit(0);
	}
	int status;
	CHECK(waitpid(child, &status, 0) == child && status == 0);
	stop = 1;
	OK(pthread_join(busy, NULL));
	OK(encrypt_under(s, key));
	OK(SDF_HashUpdate(s, zeros, 1));
}

enum { THREADS = 4 };
static atomic_int creations;

// All share a session and a key. Each also has its own, and its own byte of one file.
static void *work(void *number) {
	void *own, *key;
	byte out[32], mine = (uintptr_t)number;
	unsigned length;
	for (int round = 0; round < 10; round++) {
		OK(SDF_OpenSession(device, &own));
		OK(SDF_GetPrivateKeyAccessRight(own, GUARDED, PASSWORD));
		OK(sign(own, GUARDED));
		OK(SDF_ImportKey(own, zeros, 16, &key));
		OK(SDF_Encrypt(s, key, SGD_SM4_ECB, NULL, zeros, 16, out, &length));
		OK(SDF_CalculateMAC(own, *handle, SGD_SM3, NULL, zeros, 16, out, &length));
		if (round == 0) {
			int code = SDF_CreateFile(own, zeros, 1, THREADS);
			WANT(code ? SDR_FILEEXISTS : SDR_OK, code);
			creations += !code;
			OK(SDF_WriteFile(own, zeros, 1, mine, 1, &mine));
		}
		OK(SDF_CloseSession(own));
	}
	return NULL;
}

void threads(void) {
	pthread_t all[THREADS];
	import(zeros, 16);
	for (uintptr_t i = 0; i < THREADS; i++)
		OK(pthread_create(&all[i], NULL, work, (void *)i));
	for (int i = 0; i < THREADS; i++)
		OK(pthread_join(all[i], NULL));
	byte *content = guarded(*size = THREADS);
	OK(SDF_ReadFile(s, zeros, 1, 0, size, content));
	CHECK(creations == 1 && memcmp(content, "\0\1\2\3", THREADS) == 0);
	OK(SDF_DeleteFile(s, zeros, 1));
	WANT(SDR_FILENOEXIST, SDF_DeleteFile(s, zeros, 1));
}
