// Has OpenSSL judge records of one size: judge ALGORITHM KEY_FILE SIZE. With a raw public key of ML-DSA, a record is
// a message of 32 bytes and its signature, and the answer is a byte that is 0 if that is valid. With a raw private
// key of ML-KEM, a record is a ciphertext, and the answer is its secret.

#include <openssl/err.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MESSAGE_SIZE = 32, ROOM = 8 << 10 };

static void require(int holds) {
	if (!holds) ERR_print_errors_fp(stderr), exit(1);
}

int main(int argc, char **argv) {
	static unsigned char record[ROOM], secret[32];
	require(argc == 4);
	FILE *file = fopen(argv[2], "rb");
	require(file != NULL);
	const int signs = strstr(argv[1], "dsa") != NULL;
	const size_t key_size = fread(record, 1, ROOM, file), size = atoi(argv[3]);
	EVP_PKEY *key = (signs ? EVP_PKEY_new_raw_public_key_ex : EVP_PKEY_new_raw_private_key_ex)(NULL, argv[1], NULL, record, key_size);
	EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL);
	EVP_SIGNATURE *scheme = signs ? EVP_SIGNATURE_fetch(NULL, argv[1], NULL) : NULL;
	require(context != NULL && size <= ROOM);
	while (fread(record, size, 1, stdin) == 1) {
		if (signs) {
			require(EVP_PKEY_verify_message_init(context, scheme, NULL) == 1);
			putchar(EVP_PKEY_verify(context, record + MESSAGE_SIZE, size - MESSAGE_SIZE, record, MESSAGE_SIZE) != 1);
		} else {
			require(EVP_PKEY_decapsulate_init(context, NULL) == 1);
			require(EVP_PKEY_decapsulate(context, secret, &(size_t){sizeof secret}, record, size) == 1);
			fwrite(secret, sizeof secret, 1, stdout);
		}
	}
}
