// Key pairs on the token by label, batches, and stops for a scan.

#include "../../testdata/host.h"

#define ATTRIBUTE(type, variable) {type, &(variable), sizeof(variable)}
#define LABEL(text) {CKA_LABEL, (void *)(text), strlen(text)}
#define MECHANISM(type) (&(CK_MECHANISM){type, NULL, 0})
#define COUNT(array) (sizeof(array) / sizeof *(array))

static CK_BBOOL yes = CK_TRUE;
static CK_BYTE p256[] = {6, 8, 0x2a, 0x86, 0x48, 0xce, 0x3d, 3, 1, 7};

struct pair {
	CK_OBJECT_HANDLE public, private;
};

static inline CK_RV generate(CK_SESSION_HANDLE session, CK_MECHANISM_TYPE type, const char *label, struct pair *pair) {
	CK_ATTRIBUTE attributes[] = {ATTRIBUTE(CKA_TOKEN, yes), LABEL(label), ATTRIBUTE(CKA_EC_PARAMS, p256)};
	return p11->C_GenerateKeyPair(session, MECHANISM(type), attributes, type == CKM_EC_KEY_PAIR_GEN ? 3 : 2, attributes, 2,
	                              &pair->public, &pair->private);
}

// labelled returns the one object of a class that has the label, or 0.
static inline CK_OBJECT_HANDLE labelled(CK_SESSION_HANDLE session, CK_OBJECT_CLASS class, const char *label) {
	CK_OBJECT_HANDLE objects[2];
	CK_ULONG count;
	OK(p11->C_FindObjectsInit(session, (CK_ATTRIBUTE[]){ATTRIBUTE(CKA_CLASS, class), LABEL(label)}, 2));
	OK(p11->C_FindObjects(session, objects, 2, &count));
	OK(p11->C_FindObjectsFinal(session));
	REQUIRE(count < 2);
	return count ? objects[0] : 0;
}

static inline struct pair find_pair(CK_SESSION_HANDLE session, const char *label) {
	return (struct pair){labelled(session, CKO_PUBLIC_KEY, label), labelled(session, CKO_PRIVATE_KEY, label)};
}

static inline void use(CK_SESSION_HANDLE session, CK_MECHANISM_TYPE type, struct pair pair) {
	CK_BYTE signature[64];
	sign(session, type, pair.private, signature);
	verify(session, type, pair.public, signature);
}

// run_batch gives all items the same value in each input column.
static inline void run_batch(CK_SESSION_HANDLE session, const char *name, CK_OBJECT_HANDLE key, size_t items,
                             size_t in_count, void *in, size_t in_width, void *out, size_t out_width) {
	CK_BYTE status[items];
	WARPHSM_COLUMN column = {in, in_width, in_width, 0, NULL};
	OK(vendor->Run(session, &(WARPHSM_BATCH){
		.operation = name, .items = items, .keys = &key, .key_count = 1, .status = status,
		.in = (WARPHSM_COLUMN[]){column, column}, .in_count = in_count,
		.out = &(WARPHSM_COLUMN){out, items * out_width, out_width, out_width, NULL}, .out_count = 1,
	}));
	REQUIRE(status[items - 1] == WARPHSM_OK);
}

// stop lets the test scan this process's memory, and returns the byte that it then sends.
static inline char stop(void) {
	char byte = '\n';
	REQUIRE(write(2, &byte, 1) == 1 && read(0, &byte, 1) == 1);
	return byte;
}
