// Signs a million digests under two SM2 keys through the vendor interface, and verifies them.
//
//	cc -I/usr/include/p11-kit-1 batch.c -o batch -lwarphsm
//	WARPHSM_PIN=... ./batch [ITEMS]

#include <p11-kit/pkcs11.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <warphsm.h>

// Headers from before PKCS#11 3.0 lack these two.
#if CRYPTOKI_VERSION_MAJOR < 3
typedef struct {
	char *pInterfaceName;
	void *pFunctionList;
	CK_FLAGS flags;
} CK_INTERFACE;
CK_RV C_GetInterface(CK_UTF8CHAR *name, CK_VERSION *version, CK_INTERFACE **found, CK_FLAGS flags);
#endif

#define CHECK(call) check(call, #call)

static void check(CK_RV rv, const char *call) {
	if (rv != CKR_OK) {
		fprintf(stderr, "%s: error 0x%lx; WARPHSM_LOG=stderr shows the cause\n", call, rv);
		exit(1);
	}
}

static const WARPHSM_FUNCTION_LIST *warp;

static CK_SESSION_HANDLE log_in(char *pin) {
	CK_SLOT_ID slots[64];
	CK_ULONG count = 64;
	CK_SESSION_HANDLE session;
	CHECK(C_Initialize(NULL));
	CHECK(C_GetSlotList(CK_TRUE, slots, &count));
	CHECK(C_OpenSession(slots[0], CKF_SERIAL_SESSION, NULL, NULL, &session));
	CHECK(C_Login(session, CKU_USER, (CK_UTF8CHAR *)pin, pin ? strlen(pin) : 0));
	return session;
}

// Any memory will do for a column, but the GPU reaches memory from Alloc without a copy.
static WARPHSM_COLUMN column(size_t items, size_t width) {
	WARPHSM_COLUMN c = {.size = items * width, .width = width, .stride = width};
	CHECK(warp->Alloc(c.size, &c.data));
	return c;
}

int main(int argc, char **argv) {
	size_t items = argc > 1 ? strtoul(argv[1], NULL, 10) : 1000000;
	CK_INTERFACE *interface;
	CHECK(C_GetInterface((CK_UTF8CHAR *)WARPHSM_INTERFACE, NULL, &interface, 0));
	warp = interface->pFunctionList;
	CK_SESSION_HANDLE session = log_in(getenv("WARPHSM_PIN"));

	CK_OBJECT_HANDLE public_keys[2], private_keys[2];
	CK_MECHANISM generate = {CKM_SM2_KEY_PAIR_GEN, NULL, 0};
	for (int k = 0; k < 2; k++)
		CHECK(C_GenerateKeyPair(session, &generate, NULL, 0, NULL, 0, &public_keys[k], &private_keys[k]));

	enum { DIGESTS, SIGNATURES };
	WARPHSM_COLUMN columns[] = {column(items, 32), column(items, 64)};
	uint32_t *key_index = column(items, sizeof *key_index).data;
	unsigned char *digests = columns[DIGESTS].data, *status = column(items, 1).data;
	for (size_t i = 0; i < items; i++) {
		key_index[i] = i % 2;
		memcpy(digests + 32 * i, &i, sizeof i);
	}

	WARPHSM_BATCH batch = {
		.operation = "sm2-sign", .items = items, .status = status,
		.keys = private_keys, .key_count = 2, .key_index = key_index,
		.in = &columns[DIGESTS], .in_count = 1, .out = &columns[SIGNATURES], .out_count = 1,
	};
	unsigned long ticket;
	CHECK(warp->Submit(session, &batch, &ticket));
	// The thread is free here, to fill and submit the next batch for example.
	CHECK(warp->Wait(session, ticket, 0));

	// With one digest changed, only that item fails.
	digests[32 * (items / 2)] ^= 1;
	batch.operation = "sm2-verify";
	batch.keys = public_keys;
	batch.in_count = 2;
	batch.out_count = 0;
	CHECK(warp->Run(session, &batch));
	size_t valid = 0;
	for (size_t i = 0; i < items; i++) {
		if (status[i] == WARPHSM_OK)
			valid++;
		else
			printf("item %zu has status %d\n", i, status[i]);
	}
	printf("%zu of %zu signatures are valid\n", valid, items);
	CHECK(C_Finalize(NULL));
}
