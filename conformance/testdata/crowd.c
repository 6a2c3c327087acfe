// Prints the signatures and the verifications a second of many threads that make plain calls, each
// with its slowest call in milliseconds: crowd LIBRARY KEY SECONDS THREADS...

#include "host.h"

static CK_BBOOL yes = CK_TRUE;
static CK_MECHANISM signing, verifying;
static CK_OBJECT_HANDLE public, private;
static CK_BYTE signature[512];
static CK_ULONG signature_size = sizeof signature;
static pthread_barrier_t ready;
static double end;

struct caller {
	pthread_t thread;
	CK_SESSION_HANDLE session;
	int verifies;
	long calls;
	double slowest;
};

static void generate(CK_SESSION_HANDLE session, CK_MECHANISM_TYPE by, CK_ATTRIBUTE size, CK_ULONG sized) {
	OK(p11->C_GenerateKeyPair(session, &(CK_MECHANISM){by, NULL, 0}, (CK_ATTRIBUTE[]){{CKA_VERIFY, &yes, 1}, size}, 1 + sized,
		&(CK_ATTRIBUTE){by == CKM_SM9_SIGN_MASTER_KEY_PAIR_GEN ? CKA_DERIVE : CKA_SIGN, &yes, 1}, 1, &public, &private));
}

static void make_key(CK_SESSION_HANDLE session, const char *name) {
	CK_ULONG bits;
	if (sscanf(name, "rsa%lu", &bits) == 1) {
		generate(session, CKM_RSA_PKCS_KEY_PAIR_GEN, (CK_ATTRIBUTE){CKA_MODULUS_BITS, &bits, sizeof bits}, 1);
		signing.mechanism = CKM_RSA_PKCS;
	} else if (strcmp(name, "sm2") == 0) {
		generate(session, CKM_SM2_KEY_PAIR_GEN, (CK_ATTRIBUTE){0}, 0);
		signing.mechanism = CKM_SM2;
	} else if (strcmp(name, "sm9") == 0) {
		generate(session, CKM_SM9_SIGN_MASTER_KEY_PAIR_GEN, (CK_ATTRIBUTE){0}, 0);
		verifying = (CK_MECHANISM){CKM_SM9_EXTRACT, "Alice", 5};
		OK(p11->C_DeriveKey(session, &verifying, private, &(CK_ATTRIBUTE){CKA_SIGN, &yes, 1}, 1, &private));
		signing.mechanism = CKM_SM9_SIGN;
	} else {
		char *curve = strcmp(name, "p384") == 0 ? "\x06\x05\x2b\x81\x04\x00\x22" : "\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07";
		generate(session, CKM_EC_KEY_PAIR_GEN, (CK_ATTRIBUTE){CKA_EC_PARAMS, curve, 2 + curve[1]}, 1);
		signing.mechanism = CKM_ECDSA;
	}
	verifying.mechanism = signing.mechanism;
}

static void sign_into(CK_SESSION_HANDLE session, CK_BYTE *out, CK_ULONG *size) {
	OK(p11->C_SignInit(session, &signing, private));
	OK(p11->C_Sign(session, digest, sizeof digest, out, size));
}

static void check(CK_SESSION_HANDLE session, CK_BYTE *signed_digest) {
	OK(p11->C_VerifyInit(session, &verifying, public));
	OK(p11->C_Verify(session, digest, sizeof digest, signed_digest, signature_size));
}

static void *repeat(void *argument) {
	struct caller c = *(struct caller *)argument;
	CK_BYTE own[sizeof signature];
	memcpy(own, signature, sizeof own);
	pthread_barrier_wait(&ready);
	for (double began = now(), ended; began < end; began = ended) {
		c.verifies ? check(c.session, own) : sign_into(c.session, own, &(CK_ULONG){sizeof own});
		ended = now();
		c.calls += ended < end;
		c.slowest = ended - began > c.slowest ? ended - began : c.slowest;
	}
	check(c.session, own);
	((struct caller *)argument)->calls = c.calls, ((struct caller *)argument)->slowest = c.slowest;
	return NULL;
}

static struct caller measure(int threads, int verifies, double seconds) {
	struct caller callers[threads], all = {0};
	pthread_barrier_init(&ready, NULL, threads + 1);
	for (int i = 0; i < threads; i++) {
		callers[i] = (struct caller){.session = open_session(), .verifies = verifies};
		REQUIRE(pthread_create(&callers[i].thread, NULL, repeat, &callers[i]) == 0);
	}
	end = now() + seconds;
	pthread_barrier_wait(&ready);
	for (int i = 0; i < threads; i++) {
		pthread_join(callers[i].thread, NULL);
		OK(p11->C_CloseSession(callers[i].session));
		all.calls += callers[i].calls;
		all.slowest = callers[i].slowest > all.slowest ? callers[i].slowest : all.slowest;
	}
	pthread_barrier_destroy(&ready);
	return all;
}

int main(int argc, char **argv) {
	REQUIRE(argc >= 5);
	load(argv[1]);
	CK_SESSION_HANDLE session = log_in();
	make_key(session, argv[2]);
	sign_into(session, signature, &signature_size);
	double seconds = atof(argv[3]);
	for (int i = 4; i < argc; i++)
		for (int verifies = 0; verifies < 2; verifies++) {
			struct caller all = measure(atoi(argv[i]), verifies, seconds);
			printf("%.0f %.1f%c", all.calls / seconds, 1e3 * all.slowest, verifies ? '\n' : ' ');
		}
}
