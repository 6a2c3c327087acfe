// Works under a limit on locked memory: memlock LIBRARY LIMIT KEYS, or memlock LIBRARY LIMIT taken.
// With 0 keys, or with the limit taken by the host, it expects whatever needs a secret to fail.

#include "pairs.h"

#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

static void encrypt(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE key, CK_BYTE block[16]) {
	OK(p11->C_EncryptInit(session, MECHANISM(CKM_SM4_ECB), key));
	OK(p11->C_Encrypt(session, digest, 16, block, &(CK_ULONG){16}));
}

// Every other key is an SM4 key, whose round keys take eight times the room of an SM2 key.
static void use_many(int count) {
	CK_SESSION_HANDLE session = log_in();
	CK_BYTE (*blocks)[16] = calloc(count, 16), again[16];
	char label[32];
	for (int i = 0; i < count; i += 2) {
		struct pair pair;
		CK_OBJECT_HANDLE key;
		snprintf(label, sizeof label, "key %d", i);
		OK(generate(session, CKM_SM2_KEY_PAIR_GEN, label, &pair));
		OK(p11->C_GenerateKey(session, MECHANISM(CKM_SM4_KEY_GEN), (CK_ATTRIBUTE[]){ATTRIBUTE(CKA_TOKEN, yes), LABEL(label)}, 2, &key));
		use(session, CKM_SM2, pair);
		encrypt(session, key, blocks[i]);
	}
	for (int i = 0; i < count; i += 2) {
		snprintf(label, sizeof label, "key %d", i);
		use(session, CKM_SM2, find_pair(session, label));
		encrypt(session, labelled(session, CKO_SECRET_KEY, label), again);
		REQUIRE(memcmp(again, blocks[i], 16) == 0);
	}
}

static void go_without(void) {
	CK_OBJECT_HANDLE key;
	CK_BBOOL no = CK_FALSE;
	CK_BYTE hash[32], label[32] = "new";
	OK(p11->C_Initialize(NULL));
	EXPECT(p11->C_InitToken(1, (CK_BYTE *)"12345678", 8, label), CKR_HOST_MEMORY);
	CK_SESSION_HANDLE session = open_session();
	// More tries than would lock the PIN.
	for (int i = 0; i < 12; i++)
		EXPECT(p11->C_Login(session, CKU_USER, (CK_BYTE *)"123456", 6), CKR_HOST_MEMORY);
	EXPECT(p11->C_GenerateKey(session, MECHANISM(CKM_SM4_KEY_GEN), &(CK_ATTRIBUTE)ATTRIBUTE(CKA_PRIVATE, no), 1, &key), CKR_HOST_MEMORY);
	REQUIRE(labelled(session, CKO_PUBLIC_KEY, "sm2"));
	OK(p11->C_DigestInit(session, MECHANISM(CKM_SM3)));
	OK(p11->C_Digest(session, digest, sizeof digest, hash, &(CK_ULONG){sizeof hash}));
}

int main(int argc, char **argv) {
	REQUIRE(argc == 4);
	rlim_t limit = atol(argv[2]);
	REQUIRE(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){limit, limit}) == 0);
	// The limit does not bind root until it gives up its capabilities.
	REQUIRE(syscall(SYS_capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3, 0}, (struct __user_cap_data_struct[2]){0}) == 0);
	if (strcmp(argv[3], "taken") == 0)
		REQUIRE(mmap(NULL, limit, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0) != MAP_FAILED);
	load(argv[1]);
	if (atoi(argv[3]) > 0)
		use_many(atoi(argv[3]));
	else
		go_without();
	OK(p11->C_Finalize(NULL));
}
