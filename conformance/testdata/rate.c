// Prints how many single calls a module makes a second: rate LIBRARY sm2|p256 THREADS SECONDS.
// Each thread has a session of its own. They share the token's first key pair.

#include "host.h"

static CK_MECHANISM_TYPE mechanism;
static double seconds;
static void (*operation)(CK_SESSION_HANDLE, CK_MECHANISM_TYPE, CK_OBJECT_HANDLE, CK_BYTE[64]);
static _Atomic long total;

// nothing is two calls that reach the key and do no arithmetic: the cost of the library's layers.
static void nothing(CK_SESSION_HANDLE session, CK_MECHANISM_TYPE type, CK_OBJECT_HANDLE key, CK_BYTE signature[64]) {
	(void)signature;
	OK(p11->C_SignInit(session, &(CK_MECHANISM){type, NULL, 0}, key));
	p11->C_SignInit(session, NULL, 0);
}

static void *repeat(void *unused) {
	CK_SESSION_HANDLE session = open_session();
	CK_OBJECT_HANDLE key = find(session, CKO_PRIVATE_KEY);
	CK_BYTE signature[64];
	sign(session, mechanism, key, signature);
	if (operation == verify)
		key = find(session, CKO_PUBLIC_KEY);
	long count = 0;
	for (double end = now() + seconds; now() < end; count += 16)
		for (int i = 0; i < 16; i++)
			operation(session, mechanism, key, signature);
	total += count;
	return unused;
}

static double measure(__typeof__(operation) what, int count) {
	operation = what, total = 0;
	in_threads(0, count, repeat);
	return total / seconds;
}

int main(int argc, char **argv) {
	REQUIRE(argc == 5);
	load(argv[1]);
	log_in();
	mechanism = strcmp(argv[2], "sm2") == 0 ? CKM_SM2 : CKM_ECDSA;
	int threads = atoi(argv[3]);
	seconds = atof(argv[4]);
	printf("%.0f ", measure(sign, threads));
	printf("%.0f ", measure(verify, threads));
	printf("%.0f\n", measure(nothing, threads));
}
