// Ciphers, MACs, hashes and KEKs. Each saves its result for a whole message, and must give the same in parts.

#include "client.h"

enum { LENGTH = 96, CUT = 21 };

static byte *key, *iv, *message;

typedef int updater(void *, const byte *, unsigned, byte *, unsigned *);

static unsigned in_parts(updater *update, const byte *in, byte *out) {
	OK(update(s, in, CUT, out, size));
	unsigned done = *size;
	OK(SDF_ExternalKeyEncrypt(s, SGD_SM4_ECB, zeros, 16, NULL, 0, zeros, 16, guarded(16), size)); // which must not disturb it
	OK(update(s, in + CUT, LENGTH - CUT, out + done, size));
	return done + *size;
}

static void cipher(const char *name, unsigned algorithm, unsigned key_size) {
	void *k = import(key, key_size);
	byte *whole = guarded(LENGTH), *out = guarded(LENGTH);
	*size = 0;
	OK(SDF_Encrypt(s, k, algorithm, iv, message, LENGTH, whole, size));
	save(name, whole, *size);
	OK(SDF_Decrypt(s, k, algorithm, iv, memcpy(out, whole, LENGTH), LENGTH, out, size));
	SAME(out, message, LENGTH);
	OK(SDF_ExternalKeyEncrypt(s, algorithm, key, key_size, iv, 16, out, LENGTH, out, size));
	SAME(out, whole, LENGTH);
	OK(SDF_ExternalKeyDecrypt(s, algorithm, key, key_size, iv, 16, out, LENGTH, out, size));
	SAME(out, message, LENGTH);
	for (int external = 0; external < 2; external++) {
		OK(external ? SDF_ExternalKeyEncryptInit(s, algorithm, key, key_size, iv, 16) : SDF_EncryptInit(s, k, algorithm, iv, 16));
		OK(external ? SDF_ExternalKeyDecryptInit(s, algorithm, key, key_size, iv, 16) : SDF_DecryptInit(s, k, algorithm, iv, 16));
		unsigned done = in_parts(SDF_EncryptUpdate, message, out);
		OK(SDF_EncryptFinal(s, out + done, size));
		CHECK(done + *size == LENGTH && memcmp(out, whole, LENGTH) == 0);
		done = in_parts(SDF_DecryptUpdate, whole, out);
		OK(SDF_DecryptFinal(s, out + done, size));
		CHECK(done + *size == LENGTH && memcmp(out, message, LENGTH) == 0);
	}
	OK(SDF_DestroyKey(s, k));
}

static void aead(const char *name, unsigned algorithm, unsigned iv_size) {
	void *k = import(key, 16);
	byte *whole = guarded(LENGTH), *out = guarded(LENGTH), *tag = guarded(16), *again = guarded(16), sealed[LENGTH + 16];
	unsigned *tag_size = NEW(unsigned);
	OK(SDF_AuthEnc(s, k, algorithm, iv, iv_size, NULL, 0, NULL, 0, NULL, size, tag, tag_size));
	OK(SDF_AuthDec(s, k, algorithm, iv, iv_size, NULL, 0, tag, tag_size, NULL, 0, NULL, size));
	OK(SDF_AuthEnc(s, k, algorithm, iv, iv_size, key, 7, message, LENGTH, whole, size, tag, tag_size));
	memcpy(mempcpy(sealed, whole, *size), tag, *tag_size);
	save(name, sealed, sizeof sealed);
	OK(SDF_AuthDec(s, k, algorithm, iv, iv_size, key, 7, tag, tag_size, whole, LENGTH, out, size));
	SAME(out, message, LENGTH);
	WANT(SDR_MACERR, SDF_AuthDec(s, k, algorithm, iv, iv_size, key, 6, tag, tag_size, whole, LENGTH, out, size));

	OK(SDF_AuthEncInit(s, k, algorithm, iv, iv_size, key, 7, LENGTH));
	CHECK(in_parts(SDF_AuthEncUpdate, message, out) == LENGTH);
	OK(SDF_AuthEncFinal(s, NULL, size, again, tag_size));
	CHECK(*size == 0 && memcmp(out, whole, LENGTH) == 0 && memcmp(again, tag, 16) == 0);
	for (int altered = 0; altered < 2; altered++, tag[15] ^= 1) {
		OK(SDF_AuthDecInit(s, k, algorithm, iv, iv_size, key, 7, tag, 16, altered ? 0 : LENGTH));
		CHECK(in_parts(SDF_AuthDecUpdate, whole, out) == LENGTH && memcmp(out, message, LENGTH) == 0);
		WANT(altered ? SDR_MACERR : SDR_OK, SDF_AuthDecFinal(s, guarded(0), size));
	}
	OK(SDF_AuthEncInit(s, k, algorithm, iv, iv_size, NULL, 0, LENGTH));
	WANT(SDR_INARGERR, SDF_AuthEncFinal(s, NULL, size, again, tag_size));
}

static byte *digest(int (*update)(void *, const byte *, unsigned), int (*final)(void *, byte *, unsigned *), unsigned length) {
	byte *out = guarded(length);
	OK(update(s, message, CUT));
	OK(update(s, NULL, 0));
	OK(update(s, message + CUT, LENGTH - CUT));
	OK(final(s, out, size));
	CHECK(*size == length);
	WANT(SDR_STEPERR, final(s, out, size));
	WANT(SDR_STEPERR, update(s, message, 1));
	return out;
}

static byte *mac(const char *name, void *k, unsigned algorithm, const byte *start, unsigned length) {
	byte *whole = guarded(length);
	OK(SDF_CalculateMACInit(s, k, algorithm, start, start ? 16 : 0));
	OK(SDF_CalculateMAC(s, k, algorithm, start, message, LENGTH, whole, size));
	save(name, whole, *size);
	SAME(whole, digest(SDF_CalculateMACUpdate, SDF_CalculateMACFinal, length), length);
	return whole;
}

static void hash(const char *name, const char *hmac_name, unsigned algorithm, unsigned length) {
	void *k = import(key, 16);
	OK(SDF_HashInit(s, SGD_SM3, NULL, NULL, 0));
	OK(SDF_HashUpdate(s, zeros, 5)); // and abandoned
	OK(SDF_HashInit(s, algorithm, NULL, NULL, 0));
	OK(SDF_HMACInit(s, k, algorithm));
	byte *whole = mac(hmac_name, k, algorithm, NULL, length);
	SAME(whole, digest(SDF_HMACUpdate, SDF_HMACFinal, length), length);
	OK(SDF_ExternalKeyHMACInit(s, algorithm, key, 16));
	SAME(whole, digest(SDF_HMACUpdate, SDF_HMACFinal, length), length);
	save(name, digest(SDF_HashUpdate, SDF_HashFinal, length), length);
}

static void keks(void) {
	byte *wrapped = guarded(32), *plain = guarded(16);
	OK(SDF_GenerateKeyWithKEK(s, 256, SGD_SM4_CBC, OPEN, wrapped, size, handle));
	save("cbc.wrapped", wrapped, *size);
	byte *first = mac("cbc.hmac", *handle, SGD_SM3_HMAC, NULL, 32);
	OK(SDF_ImportKeyWithKEK(s, SGD_SM4_CBC, OPEN, wrapped, 32, handle));
	SAME(first, mac("cbc.hmac", *handle, SGD_SM3, NULL, 32), 32);
	OK(SDF_GenerateKeyWithKEK(s, 128, SGD_SM4_ECB, OPEN, wrapped = guarded(16), size, handle));
	save("ecb.wrapped", wrapped, *size);
	save_key("ecb.key", *handle);
	mac("ecb.hmac", *handle, SGD_SM3, NULL, 32);

	OK(SDF_GetSymmKeyHandle(s, OPEN, handle));
	OK(SDF_Decrypt(s, *handle, SGD_SM4_ECB, NULL, wrapped, 16, plain, size));
	save("ecb.guess", plain, *size);
	OK(SDF_DestroyKey(s, *handle));
	OK(SDF_GetSymmKeyHandle(s, OPEN, handle));
	OK(SDF_Encrypt(s, *handle, SGD_SM4_ECB, NULL, plain, 16, plain, size));
	SAME(plain, wrapped, 16);
}

void symmetric(void) {
	key = load("key");
	iv = load("iv");
	message = load("message");
	cipher("ecb", SGD_SM4_ECB, 16);
	cipher("cbc", SGD_SM4_CBC, 16);
	cipher("cfb", SGD_SM4_CFB, 16);
	cipher("ofb", SGD_SM4_OFB, 16);
	cipher("ctr", SGD_SM4_CTR, 16);
	cipher("xts", SGD_SM4_XTS, 32);
	cipher("eea3", SGD_ZUC_EEA3, 16);
	aead("gcm", SGD_SM4_GCM, 12);
	aead("gcm16", SGD_SM4_GCM, 16);
	aead("ccm", SGD_SM4_CCM, 12);
	mac("mac", import(key, 16), SGD_SM4_MAC, NULL, 16);
	mac("mac.iv", import(key, 16), SGD_SM4_MAC, iv, 16);
	mac("eia3", import(key, 16), SGD_ZUC_EIA3, iv, 4);
	hash("sm3", "sm3.hmac", SGD_SM3, 32);
	hash("sha1", "sha1.hmac", SGD_SHA1, 20);
	hash("sha256", "sha256.hmac", SGD_SHA256, 32);
	keks();
	SAME(iv, load("iv"), 16);
}
