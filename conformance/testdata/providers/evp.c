// Uses the key "ca" through libcrypto and the provider.
//
//	evp MODULES             signs on many threads, before and after a fork, and verifies in software
//	evp MODULES COMMAND     runs a shell command, and then says whether a forked child signs
//	evp MODULES WORD BATCH  prints nanoseconds for a signature, made in each way whose name has WORD

#include "../../tokens/testdata/pairs.h"

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/provider.h>
#include <openssl/store.h>
#include <openssl/x509.h>

#define MUST(holds) ((holds) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #holds), ERR_print_errors_fp(stderr), _exit(1)))

enum { THREADS = 4 };

static EVP_PKEY *key, *public, *software;
static unsigned char message[32];

static size_t sign_message(EVP_MD_CTX *context, EVP_PKEY *with, unsigned char *signature) {
	size_t size = 72;
	MUST(EVP_DigestSignInit_ex(context, NULL, "SM3", NULL, NULL, with, NULL) == 1);
	MUST(EVP_DigestSign(context, signature, &size, message, sizeof message) == 1);
	return size;
}

static void *sign_and_verify(void *unused) {
	for (int i = 0; i < 20; i++) {
		unsigned char signature[72];
		EVP_MD_CTX *signer = EVP_MD_CTX_new(), *verifier = EVP_MD_CTX_new();
		size_t size = sign_message(signer, key, signature);
		MUST(EVP_DigestVerifyInit_ex(verifier, NULL, "SM3", NULL, NULL, public, NULL) == 1);
		MUST(EVP_DigestVerify(verifier, signature, size, message, sizeof message) == 1);
		EVP_MD_CTX_free(signer);
		EVP_MD_CTX_free(verifier);
	}
	return unused;
}

static void export_public(void) {
	unsigned char *der = NULL;
	int size = i2d_PUBKEY(key, &der);
	MUST((public = d2i_PUBKEY(NULL, &(const unsigned char *){der}, size)));
}

static void sign_in_child_after(const char *command) {
	int status;
	export_public();
	MUST(system(command) == 0);
	pid_t child = fork();
	if (child == 0) {
		unsigned char signature[72];
		EVP_MD_CTX *signer = EVP_MD_CTX_new();
		if (EVP_DigestSignInit_ex(signer, NULL, "SM3", NULL, NULL, key, NULL) != 1 ||
		    EVP_DigestSign(signer, signature, &(size_t){sizeof signature}, message, sizeof message) != 1)
			_exit(2);
		in_threads(0, THREADS, sign_and_verify);
		_exit(0);
	}
	MUST(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) != 1);
	puts(status == 0 ? "the child signed" : "the child was refused");
}

static void share(void) {
	int status;
	export_public();
	in_threads(0, THREADS, sign_and_verify);
	pid_t child = fork();
	in_threads(0, THREADS, sign_and_verify);
	if (child == 0)
		_exit(0);
	MUST(waitpid(child, &status, 0) == child && status == 0);
	puts("parent and child verified");
}

static CK_SESSION_HANDLE session;
static CK_OBJECT_HANDLE object;
static EVP_PKEY_CTX *digest_signer;
static EVP_MD_CTX *message_signer;
static size_t items;
static void *own_memory, *shared_memory; // a batch's digests, signatures and statuses

static void direct(CK_MECHANISM_TYPE type) {
	unsigned char signature[72];
	MUST(p11->C_SignInit(session, &(CK_MECHANISM){type, NULL, 0}, object) == CKR_OK);
	MUST(p11->C_Sign(session, message, sizeof message, signature, &(CK_ULONG){sizeof signature}) == CKR_OK);
}

static void direct_message(void) { direct(CKM_SM2_SM3_DER); }
static void direct_digest(void) { direct(CKM_SM2_DER); }

static void sign_once(EVP_PKEY *with) {
	unsigned char signature[72];
	EVP_MD_CTX *context = EVP_MD_CTX_new();
	sign_message(context, with, signature);
	EVP_MD_CTX_free(context);
}

static void openssl_fresh(void) { sign_once(key); }
static void peer_fresh(void) { sign_once(software); }

// With no key and no digest, the context starts again with those that it has.
static void openssl_message(void) {
	unsigned char signature[72];
	MUST(EVP_DigestSignInit_ex(message_signer, NULL, NULL, NULL, NULL, NULL, NULL) == 1);
	MUST(EVP_DigestSign(message_signer, signature, &(size_t){sizeof signature}, message, sizeof message) == 1);
}

static void openssl_digest(void) {
	unsigned char signature[72];
	MUST(EVP_PKEY_sign(digest_signer, signature, &(size_t){sizeof signature}, message, sizeof message) == 1);
}

static void batch(unsigned char *memory) {
	WARPHSM_COLUMN in = {memory, 32 * items, 32, 32, NULL}, out = {memory + 32 * items, 64 * items, 64, 64, NULL};
	WARPHSM_BATCH call = {.operation = "sm2-sign", .items = items, .keys = &object, .key_count = 1,
	                      .in = &in, .in_count = 1, .out = &out, .out_count = 1, .status = memory + 96 * items};
	MUST(vendor->Run(session, &call) == CKR_OK);
}

static void direct_batch(void) { batch(own_memory); }
static void direct_shared(void) { batch(shared_memory); }

// What libcrypto alone spends on a new context, before it calls any provider.
static void openssl_context(void) { EVP_PKEY_CTX_free(EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL)); }

static void time_all(const char *only) {
	const struct {
		const char *name;
		void (*run)(void);
		int calls, items;
	} ways[] = {
		{"direct-message", direct_message, 500, 1}, {"openssl-message", openssl_message, 500, 1},
		{"direct-digest", direct_digest, 500, 1},   {"openssl-digest", openssl_digest, 500, 1},
		{"direct-fresh", direct_message, 500, 1},   {"openssl-fresh", openssl_fresh, 500, 1},
		{"peer-fresh", peer_fresh, 20, 1},          {"openssl-context", openssl_context, 500, 1},
		{"direct-batch", direct_batch, 1, items},   {"direct-shared", direct_shared, 1, items},
	};
	load_warphsm("libwarphsm.so"); // which the provider has loaded, and logged in to
	session = open_session(), object = labelled(session, CKO_PRIVATE_KEY, "ca");
	MUST((own_memory = calloc(items, 97)) && vendor->Alloc(items * 97, &shared_memory) == CKR_OK);
	MUST((software = EVP_PKEY_Q_keygen(NULL, NULL, "SM2")));
	MUST((digest_signer = EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL)) && EVP_PKEY_sign_init(digest_signer) == 1);
	sign_message(message_signer = EVP_MD_CTX_new(), key, (unsigned char[72]){0});
	for (int round = 0; round < 20; round++)
		for (size_t way = 0; way < COUNT(ways); way++) {
			if (!strstr(ways[way].name, only))
				continue;
			double start = now();
			for (int i = 0; i < ways[way].calls; i++)
				ways[way].run();
			printf("%s %f\n", ways[way].name, 1e9 * (now() - start) / ways[way].calls / ways[way].items);
		}
}

int main(int argc, char **argv) {
	MUST(argc >= 2 && OSSL_PROVIDER_load(NULL, "default") && OSSL_PROVIDER_set_default_search_path(NULL, argv[1]) && OSSL_PROVIDER_load(NULL, "warphsm"));
	OSSL_STORE_CTX *store = OSSL_STORE_open("pkcs11:object=ca;type=private", NULL, NULL, NULL, NULL);
	OSSL_STORE_INFO *found = store ? OSSL_STORE_load(store) : NULL;
	MUST(found && (key = OSSL_STORE_INFO_get1_PKEY(found)) && OSSL_STORE_close(store));
	if (argc == 2) {
		share();
	} else if (argc == 3) {
		sign_in_child_after(argv[2]);
	} else {
		items = atol(argv[3]);
		time_all(argv[2]);
	}
}
