// SM2 encryption, of messages and of session keys.

#include <sys/mman.h>
#include <unistd.h>

#include "front.h"

// The token's ciphertext is 04‖C1‖C3‖C2.
enum { OVERHEAD = POINT + SCALAR };

// C2 has L bytes, however many the structure declares.
static CK_BYTE *c2_of(const ECCCipher *cipher) { return IN(cipher) + offsetof(ECCCipher, C); }

static bool is_cipher(const ECCCipher *cipher, unsigned most) { return cipher && cipher->L && cipher->L <= most; }

static void pack(CK_BYTE *out, const ECCCipher *cipher) {
	out[0] = 4;
	pair_pack(out + 1, cipher->x, cipher->y);
	memcpy(out + POINT, cipher->M, SCALAR);
	memcpy(out + OVERHEAD, c2_of(cipher), cipher->L);
}

static void unpack(ECCCipher *cipher, const CK_BYTE *in, CK_ULONG size) {
	pair_unpack(cipher->x, cipher->y, in + 1);
	memcpy(cipher->M, in + POINT, SCALAR);
	memcpy(c2_of(cipher), in + OVERHEAD, cipher->L = size - OVERHEAD);
}

static int check_message(const CK_BYTE *in, unsigned size, ECCCipher *out) {
	REFUSE(!size || !is_input(in, size, MAX_SM2_MESSAGE), SDR_INARGERR);
	return out ? SDR_OK : SDR_OUTARGERR;
}

static int encrypt_for_index(void *session, unsigned index, unsigned algorithm, const CK_BYTE *in, unsigned size, ECCCipher *out) {
	ENTER(session, SDR_PKOPERR);
	TRY(check_sm2(algorithm));
	TRY(check_message(in, size, out));
	BUFFER(packed, OVERHEAD + size);
	TRY(WITH(index, SM2_ENCRYPT,
	         run(s, p11->C_EncryptInit, p11->C_Encrypt, CKM_SM2_ENCRYPT, numbered, in, size, packed.bytes, &(CK_ULONG){packed.size})));
	unpack(out, packed.bytes, packed.size);
	return SDR_OK;
}

int SDF_ExternalEncrypt_ECC(void *session, unsigned algorithm, const ECCrefPublicKey *public_key,
                            const unsigned char *in, unsigned size, ECCCipher *out) {
	ENTER(session, SDR_PKOPERR);
	TRY(check_sm2(algorithm));
	TRY(check_message(in, size, out));
	CK_BYTE point[POINT];
	TRY(point_of(public_key, point));
	BUFFER(packed, OVERHEAD + size);
	WARPHSM_COLUMN columns[] = {ITEM(in, size), ITEM(point + 1, POINT - 1)};
	TRY(run_one_item(s, "sm2-encrypt-public", columns, COUNT(columns), &ITEM(packed.bytes, packed.size)));
	unpack(out, packed.bytes, packed.size);
	return SDR_OK;
}

static int decrypt(struct session *s, CK_ULONG key, const ECCCipher *in, CK_BYTE *out, unsigned *out_size) {
	REFUSE(!is_cipher(in, MAX_SM2_MESSAGE), SDR_INARGERR);
	REFUSE(!out || !out_size, SDR_OUTARGERR);
	CK_ULONG size = in->L;
	BUFFER(packed, OVERHEAD + size);
	pack(packed.bytes, in);
	TRY(run(s, p11->C_DecryptInit, p11->C_Decrypt, CKM_SM2_ENCRYPT, key, packed.bytes, packed.size, out, &size));
	*out_size = size;
	return SDR_OK;
}

static int decrypt_for_index(void *session, unsigned index, unsigned algorithm, const ECCCipher *in, CK_BYTE *out, unsigned *size) {
	ENTER(session, SDR_SKOPERR);
	TRY(check_sm2(algorithm));
	return WITH(index, SM2_DECRYPT, decrypt(s, numbered, in, out, size));
}

int SDF_ExternalDecrypt_ECC(void *session, unsigned algorithm, const ECCrefPrivateKey *private_key,
                            const ECCCipher *in, unsigned char *out, unsigned *out_size) {
	ENTER(session, SDR_SKOPERR);
	TRY(check_sm2(algorithm));
	TEMPORARY(key);
	TRY(sm2_private_key(s, private_key, &key));
	return decrypt(s, key.object, in, out, out_size);
}

// Headers disagree on whether the next two take an algorithm, so their third argument is that or a pointer.
// A wrong algorithm may be any number of 32 bits, and a program's data may lie that low too.
enum { BELOW_ALL_DATA = 1 << 20 };

static bool is_number(uintptr_t argument) { return argument && (argument >> 32 == 0 || (intptr_t)argument < 0); }

static bool is_structure(uintptr_t address) {
	return address >= BELOW_ALL_DATA && address % _Alignof(ECCCipher) == 0 &&
	       mincore((void *)(address - address % getpagesize()), 1, &(unsigned char){0}) == 0;
}

#pragma GCC visibility push(default)
int internal_encrypt(void *session, unsigned index, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d) __asm__("SDF_InternalEncrypt_ECC");
int internal_decrypt(void *session, unsigned index, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d) __asm__("SDF_InternalDecrypt_ECC");
#pragma GCC visibility pop

int internal_encrypt(void *session, unsigned index, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d) {
	if (is_number(a) && (a < BELOW_ALL_DATA || b >= BELOW_ALL_DATA)) // or else b is a length
		return encrypt_for_index(session, index, a, (void *)b, c, (void *)d);
	return encrypt_for_index(session, index, SGD_SM2_3, (void *)a, b, (void *)c);
}

int internal_decrypt(void *session, unsigned index, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d) {
	if (is_number(a) && !is_structure(a))
		return decrypt_for_index(session, index, a, (void *)b, (void *)c, (void *)d);
	return decrypt_for_index(session, index, SGD_SM2_3, (void *)a, (void *)b, (void *)c);
}

static int wrap(struct session *s, const ECCrefPublicKey *public_key, CK_ULONG key, ECCCipher *out) {
	REFUSE(!out, SDR_OUTARGERR);
	TEMPORARY(wrapping);
	TRY(sm2_wrapping_key(s, public_key, &wrapping));
	CK_BYTE packed[OVERHEAD + MAX_KEY];
	CK_ULONG size = sizeof packed;
	TRY(CALL(C_WrapKey, BARE(CKM_SM2_ENCRYPT), wrapping.object, key, packed, &size));
	unpack(out, packed, size);
	return SDR_OK;
}

static int unwrap(struct session *s, unsigned index, const ECCCipher *in, struct temporary *key) {
	REFUSE(!is_cipher(in, MAX_KEY), SDR_INARGERR);
	CK_BYTE packed[OVERHEAD + MAX_KEY];
	pack(packed, in);
	return WITH(index, SM2_DECRYPT, CALL(C_UnwrapKey, BARE(CKM_SM2_ENCRYPT), numbered, packed, OVERHEAD + in->L,
	                                     TEMPLATE(SESSION_KEY(type_of_size(in->L))), &key->object));
}

int SDF_GenerateKeyWithEPK_ECC(void *session, unsigned bits, unsigned algorithm, const ECCrefPublicKey *public_key,
                               ECCCipher *wrapped, void **handle) {
	ENTER(session, SDR_PKOPERR);
	TRY(check_sm2(algorithm));
	TEMPORARY(key);
	TRY(key_generate(s, bits, &key));
	TRY(wrap(s, public_key, key.object, wrapped));
	return key_keep(s, KEY, &key, bits / 8, handle);
}

// An index's own public key cannot wrap, so no other key of the token leaves under it by mistake.
int SDF_GenerateKeyWithIPK_ECC(void *session, unsigned index, unsigned bits, ECCCipher *wrapped, void **handle) {
	ECCrefPublicKey public_key;
	TRY(SDF_ExportEncPublicKey_ECC(session, index, &public_key));
	return SDF_GenerateKeyWithEPK_ECC(session, bits, SGD_SM2_3, &public_key, wrapped, handle);
}

int SDF_ImportKeyWithISK_ECC(void *session, unsigned index, const ECCCipher *wrapped, void **handle) {
	ENTER(session, SDR_SKOPERR);
	TEMPORARY(key);
	TRY(unwrap(s, index, wrapped, &key));
	return key_keep(s, KEY, &key, wrapped->L, handle);
}

int SDF_ExchangeDigitEnvelopeBaseOnECC(void *session, unsigned index, unsigned algorithm,
                                       const ECCrefPublicKey *public_key, const ECCCipher *in, ECCCipher *out) {
	ENTER(session, SDR_SKOPERR);
	TRY(check_sm2(algorithm));
	TEMPORARY(key);
	TRY(unwrap(s, index, in, &key));
	return wrap(s, public_key, key.object, out);
}
