// The calls of SM2 and RSA.

#include "client.h"

// As other headers declare them.
int short_encrypt(void *, unsigned, const byte *, unsigned, ECCCipher *) __asm__("SDF_InternalEncrypt_ECC");
int short_decrypt(void *, unsigned, const ECCCipher *, byte *, unsigned *) __asm__("SDF_InternalDecrypt_ECC");

static const byte alice[] = "alice", bob[] = "bob";

static void save_cipher(const char *name, const ECCCipher *cipher) { save(name, cipher, offsetof(ECCCipher, C) + cipher->L); }

static void sm2_signatures(void) {
	ECCrefPublicKey *public = NEW(ECCrefPublicKey);
	ECCrefPrivateKey *private = NEW(ECCrefPrivateKey);
	ECCSignature *signature = NEW(ECCSignature);
	byte *e = guarded(32);
	OK(SDF_ExportSignPublicKey_ECC(s, GUARDED, public));
	OK(SDF_HashInit(s, SGD_SM3, public, copy(alice, 5), 5));
	OK(SDF_HashUpdate(s, load("message"), 100));
	OK(SDF_HashFinal(s, e, size));
	OK(SDF_InternalSign_ECC(s, GUARDED, e, *size, signature));
	save("sign.pub", public, sizeof *public);
	save("signature", signature, sizeof *signature);
	OK(SDF_InternalVerify_ECC(s, GUARDED, e, 32, signature));
	WANT(SDR_VERIFYERR, SDF_InternalVerify_ECC(s, OPEN, e, 32, signature));

	OK(SDF_GenerateKeyPair_ECC(s, SGD_SM2, 256, public, private));
	SAME(private->K, zeros, 32);
	memset(private->K, 0xEE, 32); // as hsm-crypto leaves it
	OK(SDF_ExternalSign_ECC(s, SGD_SM2_1, private, e, 32, signature));
	memset(signature->r, 0xEE, 32);
	memset(public->y, 0xEE, 32);
	OK(SDF_ExternalVerify_ECC(s, SGD_SM2_1, public, e, 32, signature));
	OK(SDF_ExternalVerify_ECC(s, SGD_SM2_1, load("peer.pub"), load("message"), 32, load("peer.signature")));
	WANT(SDR_VERIFYERR, SDF_ExternalVerify_ECC(s, SGD_SM2_1, public, zeros, 32, signature));
}

static void sm2_encryption(void) {
	byte *message = load("message");
	for (unsigned length = 1; length <= 100; length += 33) {
		ECCCipher *cipher = CIPHER(length);
		byte *plain = guarded(length);
		OK(SDF_InternalEncrypt_ECC(s, GUARDED, SGD_SM2_3, message, length, cipher));
		OK(short_decrypt(s, GUARDED, cipher, plain, size));
		CHECK(*size == length && memcmp(plain, message, length) == 0);
		OK(short_encrypt(s, GUARDED, zeros, length, cipher)); // whose address has 32 bits
		OK(SDF_InternalDecrypt_ECC(s, GUARDED, SGD_SM2_3, cipher, plain, size));
		SAME(plain, zeros, length);
		cipher->M[0] ^= 1;
		WANT(SDR_ENCDATAERR, SDF_InternalDecrypt_ECC(s, GUARDED, SGD_SM2_3, cipher, plain, size));
		OK(SDF_ExternalEncrypt_ECC(s, SGD_SM2_3, load("peer.pub"), message, length, cipher));
		save_cipher("cipher", cipher);
	}
	byte *plain = guarded(100);
	OK(SDF_ExternalDecrypt_ECC(s, SGD_SM2_3, load("peer.key"), load("peer.cipher"), plain, size));
	SAME(plain, message, 100);
}

static void sm2_session_keys(void) {
	ECCCipher *wrapped = CIPHER(16);
	OK(SDF_GenerateKeyWithEPK_ECC(s, 128, SGD_SM2_3, load("peer.pub"), wrapped, handle));
	save_cipher("epk.wrapped", wrapped);
	save_key("epk.key", *handle);
	OK(SDF_GenerateKeyWithIPK_ECC(s, GUARDED, 128, wrapped, handle));
	save_key("ipk.key", *handle);
	OK(SDF_ImportKeyWithISK_ECC(s, GUARDED, wrapped, handle));
	save_key("isk.key", *handle);
	OK(SDF_ExchangeDigitEnvelopeBaseOnECC(s, GUARDED, SGD_SM2_3, load("peer.pub"), wrapped, wrapped));
	save_cipher("ipk.wrapped", wrapped);
}

static void sm2_exchange(void) {
	ECCrefPublicKey *public = NEW(ECCrefPublicKey), *ephemeral = NEW(ECCrefPublicKey), *exported = NEW(ECCrefPublicKey);
	ECCrefPublicKey *peer = load("peer.pub"), *peer_ephemeral = load("ephemeral.pub");
	OK(SDF_GenerateAgreementDataWithECC(s, GUARDED, 128, alice, 5, public, ephemeral, handle));
	void *agreement = *handle;
	WANT(SDR_KEYNOTEXIST, SDF_HMACInit(s, agreement, SGD_SM3));
	OK(SDF_GenerateKeyWithECC(s, bob, 3, peer, peer_ephemeral, agreement, handle));
	save("sponsor.pub", ephemeral, sizeof *ephemeral);
	save_key("sponsor.key", *handle);
	WANT(SDR_KEYNOTEXIST, SDF_GenerateKeyWithECC(s, bob, 3, peer, peer_ephemeral, agreement, handle));
	OK(SDF_GenerateAgreementDataAndKeyWithECC(s, GUARDED, 128, alice, 5, bob, 3, peer, peer_ephemeral, public, ephemeral, handle));
	save("responder.pub", ephemeral, sizeof *ephemeral);
	save_key("responder.key", *handle);
	OK(SDF_ExportEncPublicKey_ECC(s, GUARDED, exported));
	SAME(public, exported, sizeof *public);
	save("encrypt.pub", public, sizeof *public);
}

void sm2(void) {
	OK(SDF_GetPrivateKeyAccessRight(s, GUARDED, PASSWORD));
	sm2_signatures();
	sm2_encryption();
	sm2_session_keys();
	sm2_exchange();
}

void rsa(void) {
	RSArefPublicKey *public = NEW(RSArefPublicKey);
	RSArefPrivateKey *private = NEW(RSArefPrivateKey);
	byte *number = load("number"), *result = guarded(256), *short_result = guarded(128);
	WANT(SDR_PARDENY, SDF_InternalPrivateKeyOperation_RSA(s, GUARDED, number, 256, result, size));
	OK(SDF_GetPrivateKeyAccessRight(s, GUARDED, PASSWORD));
	WANT(SDR_INARGERR, SDF_InternalPrivateKeyOperation_RSA(s, GUARDED, number, 128, short_result, size));
	OK(SDF_InternalPrivateKeyOperation_RSA(s, GUARDED, number, 256, result, size));
	save("rsa.root", result, *size);
	OK(SDF_InternalPublicKeyOperation_RSA(s, GUARDED, result, 256, result, size));
	SAME(result, number, 256);
	WANT(SDR_INARGERR, SDF_InternalPublicKeyOperation_RSA(s, GUARDED, memset(result, 0xFF, 256), 256, result, size));
	OK(SDF_ExportSignPublicKey_RSA(s, GUARDED, public));
	save("rsa.pub", public, sizeof *public);

	OK(SDF_GenerateKeyPair_RSA(s, 1024, public, private));
	save("rsa.key", private, sizeof *private);
	OK(SDF_ExternalPrivateKeyOperation_RSA(s, private, number, 128, short_result, size));
	OK(SDF_ExternalPublicKeyOperation_RSA(s, public, short_result, *size, short_result, size));
	SAME(short_result, number, 128);

	OK(SDF_GenerateKeyWithEPK_RSA(s, 128, public, short_result, size, handle));
	save("rsa.epk.wrapped", short_result, *size);
	save_key("rsa.epk.key", *handle);
	OK(SDF_GenerateKeyWithIPK_RSA(s, GUARDED, 128, result, size, handle));
	save_key("rsa.ipk.key", *handle);
	OK(SDF_ImportKeyWithISK_RSA(s, GUARDED, result, 256, handle));
	save_key("rsa.isk.key", *handle);
	OK(SDF_ExchangeDigitEnvelopeBaseOnRSA(s, GUARDED, public, result, 256, short_result, size));
	save("rsa.ipk.wrapped", short_result, *size);
	OK(SDF_ExportEncPublicKey_RSA(s, GUARDED, public));
	CHECK(public->bits == 2048 && public->m[0] >= 0x80);
	WANT(SDR_KEYNOTEXIST, SDF_ExportEncPublicKey_RSA(s, OPEN, public));
}
