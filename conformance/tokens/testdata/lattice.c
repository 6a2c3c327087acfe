// Imports an ML-DSA and an ML-KEM key from their seeds and uses them: lattice LIBRARY. Its input is the two seeds
// and a ciphertext. It stops for a scan of its memory, logs out, and stops again.

#include "pairs.h"

enum { PARAMETER_SET = 0x61D, SEED = 0x637, ML_DSA_KEY = 0x4A, ML_KEM_KEY = 0x49, ML_DSA = 0x1D, ML_KEM = 0x17 };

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

int main(int argc, char **argv) {
	static CK_BYTE signature[3309], ciphertext[1088], secret[32];
	void *library = load_warphsm(argv[argc - 1]);
	CK_SESSION_HANDLE session = log_in();
	CK_OBJECT_HANDLE signer = import(session, ML_DSA_KEY, 32), receiver = import(session, ML_KEM_KEY, 64), shared;
	REQUIRE(read(0, ciphertext, sizeof ciphertext) == sizeof ciphertext);
	OK(p11->C_SignInit(session, MECHANISM(ML_DSA), signer));
	OK(p11->C_Sign(session, digest, sizeof digest, signature, &(CK_ULONG){sizeof signature}));
	CK_RV (*decapsulate)(CK_ULONG, void *, CK_ULONG, void *, CK_ULONG, void *, CK_ULONG, void *) = dlsym(library, "C_DecapsulateKey");
	OK(decapsulate(session, MECHANISM(ML_KEM), receiver, NULL, 0, ciphertext, sizeof ciphertext, &shared));
	OK(p11->C_SignInit(session, MECHANISM(CKM_SHA256_HMAC), shared));
	run_batch(session, "ml-dsa-65-sign", signer, 1, 1, digest, sizeof digest, signature, sizeof signature);
	run_batch(session, "ml-kem-768-decapsulate", receiver, 1, 1, ciphertext, sizeof ciphertext, secret, sizeof secret);
	explicit_bzero(secret, sizeof secret);
	stop();
	OK(p11->C_Logout(session));
	stop();
}
