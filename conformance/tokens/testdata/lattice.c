// Imports an ML-DSA and an ML-KEM key from their seeds and uses them: lattice LIBRARY. Its input is the two seeds
// and a ciphertext. It stops for a scan of its memory, logs out, and stops again.

#include "pairs.h"

enum { PARAMETER_SET = 0x61D, SEED = 0x637, ML_DSA_KEY = 0x4A, ML_KEM_KEY = 0x49, ML_DSA = 0x1D, ML_KEM = 0x17 };

static void stop(void) {
	char byte = '\n';
	REQUIRE(write(2, &byte, 1) == 1 && read(0, &byte, 1) == 1);
}

static CK_OBJECT_HANDLE import(CK_SESSION_HANDLE session, CK_KEY_TYPE type, size_t size) {
	static CK_BYTE seed[64];
	CK_ULONG class = CKO_PRIVATE_KEY, set = 2;
	CK_OBJECT_HANDLE key;
	CK_ATTRIBUTE attributes[] = {
		ATTRIBUTE(CKA_CLASS, class), ATTRIBUTE(CKA_KEY_TYPE, type), ATTRIBUTE(PARAMETER_SET, set), ATTRIBUTE(CKA_TOKEN, yes), {SEED, seed, size},
	};
	REQUIRE(read(0, seed, size) == (ssize_t)size);
	OK(p11->C_CreateObject(session, attributes, COUNT(attributes), &key));
	explicit_bzero(seed, sizeof seed);
	return key;
}

// run_batch takes one item, and wipes its result.
static void run_batch(void *library, CK_SESSION_HANDLE session, const char *name, CK_OBJECT_HANDLE key, void *in, size_t in_size, size_t out_size) {
	static CK_BYTE out[3309], status;
	OK(vendor_interface(library)->Run(session, &(WARPHSM_BATCH){
		.operation = name, .items = 1, .keys = &key, .key_count = 1, .status = &status,
		.in = &(WARPHSM_COLUMN){in, in_size, in_size, 0, NULL}, .in_count = 1,
		.out = &(WARPHSM_COLUMN){out, out_size, out_size, out_size, NULL}, .out_count = 1,
	}));
	REQUIRE(status == WARPHSM_OK);
	explicit_bzero(out, sizeof out);
}

int main(int argc, char **argv) {
	static CK_BYTE signature[3309], ciphertext[1088];
	void *library = load(argv[argc - 1]);
	CK_SESSION_HANDLE session = log_in();
	CK_OBJECT_HANDLE signer = import(session, ML_DSA_KEY, 32), receiver = import(session, ML_KEM_KEY, 64), shared;
	REQUIRE(read(0, ciphertext, sizeof ciphertext) == sizeof ciphertext);
	OK(p11->C_SignInit(session, MECHANISM(ML_DSA), signer));
	OK(p11->C_Sign(session, digest, sizeof digest, signature, &(CK_ULONG){sizeof signature}));
	CK_RV (*decapsulate)(CK_ULONG, void *, CK_ULONG, void *, CK_ULONG, void *, CK_ULONG, void *) = dlsym(library, "C_DecapsulateKey");
	OK(decapsulate(session, MECHANISM(ML_KEM), receiver, NULL, 0, ciphertext, sizeof ciphertext, &shared));
	OK(p11->C_SignInit(session, MECHANISM(CKM_SHA256_HMAC), shared));
	run_batch(library, session, "ml-dsa-65-sign", signer, digest, sizeof digest, sizeof signature);
	run_batch(library, session, "ml-kem-768-decapsulate", receiver, ciphertext, sizeof ciphertext, 32);
	stop();
	OK(p11->C_Logout(session));
	stop();
}
