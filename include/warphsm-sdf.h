/* The GM/T 0018 (SDF) interface of libwarphsm-sdf.so. The manual's sdf.md describes it.
 *
 * Each function returns an SDR_ code. Numbers in structures are big-endian and right-aligned. The
 * length of an output is only written, so its buffer must have room for the result. */

#ifndef WARPHSM_SDF_H
#define WARPHSM_SDF_H

#ifdef __cplusplus
extern "C" {
#endif

#define SGD_SM4_ECB  0x00000401
#define SGD_SM4_CBC  0x00000402
#define SGD_SM4_CFB  0x00000404
#define SGD_SM4_OFB  0x00000408
#define SGD_SM4_MAC  0x00000410
#define SGD_SM4_CTR  0x00000420
#define SGD_SM4_XTS  0x01000400
#define SGD_SM4_GCM  0x02000400
#define SGD_SM4_CCM  0x04000400
#define SGD_ZUC_EEA3 0x00000801
#define SGD_ZUC_EIA3 0x00000802

#define SGD_RSA   0x00010000
#define SGD_SM2   0x00020100
#define SGD_SM2_1 0x00020200 /* signatures */
#define SGD_SM2_2 0x00020400 /* key exchange */
#define SGD_SM2_3 0x00020800 /* encryption */

#define SGD_SM3      0x00000001
#define SGD_SHA1     0x00000002
#define SGD_SHA256   0x00000004
#define SGD_SM3_HMAC 0x00100001

#define SDR_OK               0
#define SDR_BASE             0x01000000
#define SDR_UNKNOWERR        (SDR_BASE + 0x01)
#define SDR_NOTSUPPORT       (SDR_BASE + 0x02)
#define SDR_COMMFAIL         (SDR_BASE + 0x03)
#define SDR_HARDFAIL         (SDR_BASE + 0x04)
#define SDR_OPENDEVICE       (SDR_BASE + 0x05)
#define SDR_OPENSESSION      (SDR_BASE + 0x06)
#define SDR_PARDENY          (SDR_BASE + 0x07)
#define SDR_KEYNOTEXIST      (SDR_BASE + 0x08)
#define SDR_ALGNOTSUPPORT    (SDR_BASE + 0x09)
#define SDR_ALGMODNOTSUPPORT (SDR_BASE + 0x0A)
#define SDR_PKOPERR          (SDR_BASE + 0x0B)
#define SDR_SKOPERR          (SDR_BASE + 0x0C)
#define SDR_SIGNERR          (SDR_BASE + 0x0D)
#define SDR_VERIFYERR        (SDR_BASE + 0x0E)
#define SDR_SYMOPERR         (SDR_BASE + 0x0F)
#define SDR_STEPERR          (SDR_BASE + 0x10)
#define SDR_FILESIZEERR      (SDR_BASE + 0x11)
#define SDR_FILENOEXIST      (SDR_BASE + 0x12)
#define SDR_FILEOFSERR       (SDR_BASE + 0x13)
#define SDR_KEYTYPEERR       (SDR_BASE + 0x14)
#define SDR_KEYERR           (SDR_BASE + 0x15)
#define SDR_ENCDATAERR       (SDR_BASE + 0x16)
#define SDR_RANDERR          (SDR_BASE + 0x17)
#define SDR_PRKRERR          (SDR_BASE + 0x18)
#define SDR_MACERR           (SDR_BASE + 0x19)
#define SDR_FILEEXISTS       (SDR_BASE + 0x1A)
#define SDR_FILEWERR         (SDR_BASE + 0x1B)
#define SDR_NOBUFFER         (SDR_BASE + 0x1C)
#define SDR_INARGERR         (SDR_BASE + 0x1D)
#define SDR_OUTARGERR        (SDR_BASE + 0x1E)
#define SDR_USERIDERR        (SDR_BASE + 0x1F)

#define RSAref_MAX_BITS 2048
#define RSAref_MAX_LEN  256
#define RSAref_MAX_PLEN 128
#define ECCref_MAX_BITS 512
#define ECCref_MAX_LEN  64

typedef struct DeviceInfo_st {
	unsigned char IssuerName[40], DeviceName[16], DeviceSerial[16];
	unsigned DeviceVersion, StandardVersion, AsymAlgAbility[2], SymAlgAbility, HashAlgAbility, BufferSize;
} DEVICEINFO;

typedef struct RSArefPublicKey_st {
	unsigned bits;
	unsigned char m[RSAref_MAX_LEN], e[RSAref_MAX_LEN];
} RSArefPublicKey;

typedef struct RSArefPrivateKey_st {
	unsigned bits;
	unsigned char m[RSAref_MAX_LEN], e[RSAref_MAX_LEN], d[RSAref_MAX_LEN];
	unsigned char prime[2][RSAref_MAX_PLEN], pexp[2][RSAref_MAX_PLEN], coef[RSAref_MAX_PLEN];
} RSArefPrivateKey;

typedef struct ECCrefPublicKey_st {
	unsigned bits;
	unsigned char x[ECCref_MAX_LEN], y[ECCref_MAX_LEN];
} ECCrefPublicKey;

typedef struct ECCrefPrivateKey_st {
	unsigned bits;
	unsigned char K[ECCref_MAX_LEN];
} ECCrefPrivateKey;

typedef struct ECCSignature_st {
	unsigned char r[ECCref_MAX_LEN], s[ECCref_MAX_LEN];
} ECCSignature;

/* Allocate sizeof(ECCCipher) and the length of the message. */
typedef struct ECCCipher_st {
	unsigned char x[ECCref_MAX_LEN], y[ECCref_MAX_LEN], M[32];
	unsigned L;
	unsigned char C[1];
} ECCCipher;

#pragma GCC visibility push(default)

/* Devices and sessions. */
int SDF_OpenDevice(void **device);
int SDF_CloseDevice(void *device);
int SDF_OpenSession(void *device, void **session);
int SDF_CloseSession(void *session);
int SDF_GetDeviceInfo(void *session, DEVICEINFO *info);
int SDF_GenerateRandom(void *session, unsigned size, unsigned char *out);
int SDF_GetPrivateKeyAccessRight(void *session, unsigned index, const unsigned char *password, unsigned size);
int SDF_ReleasePrivateKeyAccessRight(void *session, unsigned index);
int SDF_GetKEKAccessRight(void *session, unsigned index, const unsigned char *password, unsigned size);
int SDF_ReleaseKEKAccessRight(void *session, unsigned index);

/* Session keys. */
int SDF_GenerateKeyWithKEK(void *session, unsigned bits, unsigned algorithm, unsigned index, unsigned char *wrapped,
                           unsigned *size, void **key);
int SDF_ImportKeyWithKEK(void *session, unsigned algorithm, unsigned index, const unsigned char *wrapped,
                         unsigned size, void **key);
int SDF_ImportKey(void *session, const unsigned char *value, unsigned size, void **key);
int SDF_GetSymmKeyHandle(void *session, unsigned index, void **key);
int SDF_DestroyKey(void *session, void *key);

/* SM2. The digest is e, of 32 bytes. */
int SDF_ExportSignPublicKey_ECC(void *session, unsigned index, ECCrefPublicKey *public_key);
int SDF_ExportEncPublicKey_ECC(void *session, unsigned index, ECCrefPublicKey *public_key);
int SDF_GenerateKeyPair_ECC(void *session, unsigned algorithm, unsigned bits, ECCrefPublicKey *public_key,
                            ECCrefPrivateKey *private_key);
int SDF_InternalSign_ECC(void *session, unsigned index, const unsigned char *digest, unsigned size,
                         ECCSignature *signature);
int SDF_InternalVerify_ECC(void *session, unsigned index, const unsigned char *digest, unsigned size,
                           const ECCSignature *signature);
int SDF_ExternalSign_ECC(void *session, unsigned algorithm, const ECCrefPrivateKey *private_key,
                         const unsigned char *digest, unsigned size, ECCSignature *signature);
int SDF_ExternalVerify_ECC(void *session, unsigned algorithm, const ECCrefPublicKey *public_key,
                           const unsigned char *digest, unsigned size, const ECCSignature *signature);
/* These two also serve programs whose headers declare them without the algorithm. */
int SDF_InternalEncrypt_ECC(void *session, unsigned index, unsigned algorithm, const unsigned char *in,
                            unsigned in_size, ECCCipher *out);
int SDF_InternalDecrypt_ECC(void *session, unsigned index, unsigned algorithm, const ECCCipher *in,
                            unsigned char *out, unsigned *out_size);
int SDF_ExternalEncrypt_ECC(void *session, unsigned algorithm, const ECCrefPublicKey *public_key,
                            const unsigned char *in, unsigned in_size, ECCCipher *out);
int SDF_ExternalDecrypt_ECC(void *session, unsigned algorithm, const ECCrefPrivateKey *private_key,
                            const ECCCipher *in, unsigned char *out, unsigned *out_size);
int SDF_GenerateKeyWithIPK_ECC(void *session, unsigned index, unsigned bits, ECCCipher *wrapped, void **key);
int SDF_GenerateKeyWithEPK_ECC(void *session, unsigned bits, unsigned algorithm, const ECCrefPublicKey *public_key,
                               ECCCipher *wrapped, void **key);
int SDF_ImportKeyWithISK_ECC(void *session, unsigned index, const ECCCipher *wrapped, void **key);
int SDF_ExchangeDigitEnvelopeBaseOnECC(void *session, unsigned index, unsigned algorithm,
                                       const ECCrefPublicKey *public_key, const ECCCipher *in, ECCCipher *out);

/* SM2 key exchange. The sponsor calls the first and the last, and the responder the second. */
int SDF_GenerateAgreementDataWithECC(void *session, unsigned index, unsigned bits, const unsigned char *id,
                                     unsigned id_size, ECCrefPublicKey *public_key, ECCrefPublicKey *ephemeral,
                                     void **agreement);
int SDF_GenerateAgreementDataAndKeyWithECC(void *session, unsigned index, unsigned bits, const unsigned char *id,
                                           unsigned id_size, const unsigned char *peer_id, unsigned peer_id_size,
                                           const ECCrefPublicKey *peer_key, const ECCrefPublicKey *peer_ephemeral,
                                           ECCrefPublicKey *public_key, ECCrefPublicKey *ephemeral, void **key);
int SDF_GenerateKeyWithECC(void *session, const unsigned char *peer_id, unsigned peer_id_size,
                           const ECCrefPublicKey *peer_key, const ECCrefPublicKey *peer_ephemeral, void *agreement,
                           void **key);

/* RSA. The operations add no padding, and session keys are wrapped by PKCS#1 v1.5. */
int SDF_ExportSignPublicKey_RSA(void *session, unsigned index, RSArefPublicKey *public_key);
int SDF_ExportEncPublicKey_RSA(void *session, unsigned index, RSArefPublicKey *public_key);
int SDF_GenerateKeyPair_RSA(void *session, unsigned bits, RSArefPublicKey *public_key, RSArefPrivateKey *private_key);
int SDF_InternalPublicKeyOperation_RSA(void *session, unsigned index, const unsigned char *in, unsigned in_size,
                                       unsigned char *out, unsigned *out_size);
int SDF_InternalPrivateKeyOperation_RSA(void *session, unsigned index, const unsigned char *in, unsigned in_size,
                                        unsigned char *out, unsigned *out_size);
int SDF_ExternalPublicKeyOperation_RSA(void *session, const RSArefPublicKey *public_key, const unsigned char *in,
                                       unsigned in_size, unsigned char *out, unsigned *out_size);
int SDF_ExternalPrivateKeyOperation_RSA(void *session, const RSArefPrivateKey *private_key, const unsigned char *in,
                                        unsigned in_size, unsigned char *out, unsigned *out_size);
int SDF_GenerateKeyWithIPK_RSA(void *session, unsigned index, unsigned bits, unsigned char *wrapped, unsigned *size,
                               void **key);
int SDF_GenerateKeyWithEPK_RSA(void *session, unsigned bits, const RSArefPublicKey *public_key, unsigned char *wrapped,
                               unsigned *size, void **key);
int SDF_ImportKeyWithISK_RSA(void *session, unsigned index, const unsigned char *wrapped, unsigned size, void **key);
int SDF_ExchangeDigitEnvelopeBaseOnRSA(void *session, unsigned index, const RSArefPublicKey *public_key,
                                       const unsigned char *in, unsigned in_size, unsigned char *out,
                                       unsigned *out_size);

/* Ciphers. They add no padding, and leave the IV as it is. */
int SDF_Encrypt(void *session, void *key, unsigned algorithm, const unsigned char *iv, const unsigned char *in,
                unsigned in_size, unsigned char *out, unsigned *out_size);
int SDF_Decrypt(void *session, void *key, unsigned algorithm, const unsigned char *iv, const unsigned char *in,
                unsigned in_size, unsigned char *out, unsigned *out_size);
int SDF_ExternalKeyEncrypt(void *session, unsigned algorithm, const unsigned char *key, unsigned key_size,
                           const unsigned char *iv, unsigned iv_size, const unsigned char *in, unsigned in_size,
                           unsigned char *out, unsigned *out_size);
int SDF_ExternalKeyDecrypt(void *session, unsigned algorithm, const unsigned char *key, unsigned key_size,
                           const unsigned char *iv, unsigned iv_size, const unsigned char *in, unsigned in_size,
                           unsigned char *out, unsigned *out_size);
int SDF_EncryptInit(void *session, void *key, unsigned algorithm, const unsigned char *iv, unsigned iv_size);
int SDF_DecryptInit(void *session, void *key, unsigned algorithm, const unsigned char *iv, unsigned iv_size);
int SDF_ExternalKeyEncryptInit(void *session, unsigned algorithm, const unsigned char *key, unsigned key_size,
                               const unsigned char *iv, unsigned iv_size);
int SDF_ExternalKeyDecryptInit(void *session, unsigned algorithm, const unsigned char *key, unsigned key_size,
                               const unsigned char *iv, unsigned iv_size);
int SDF_EncryptUpdate(void *session, const unsigned char *in, unsigned in_size, unsigned char *out, unsigned *out_size);
int SDF_DecryptUpdate(void *session, const unsigned char *in, unsigned in_size, unsigned char *out, unsigned *out_size);
int SDF_EncryptFinal(void *session, unsigned char *out, unsigned *out_size);
int SDF_DecryptFinal(void *session, unsigned char *out, unsigned *out_size);

/* GCM and CCM. Encryption writes a tag of 16 bytes. The total is the length of the message, or 0 if unknown. */
int SDF_AuthEnc(void *session, void *key, unsigned algorithm, const unsigned char *iv, unsigned iv_size,
                const unsigned char *aad, unsigned aad_size, const unsigned char *in, unsigned in_size,
                unsigned char *out, unsigned *out_size, unsigned char *tag, unsigned *tag_size);
int SDF_AuthDec(void *session, void *key, unsigned algorithm, const unsigned char *iv, unsigned iv_size,
                const unsigned char *aad, unsigned aad_size, const unsigned char *tag, const unsigned *tag_size,
                const unsigned char *in, unsigned in_size, unsigned char *out, unsigned *out_size);
int SDF_AuthEncInit(void *session, void *key, unsigned algorithm, const unsigned char *iv, unsigned iv_size,
                    const unsigned char *aad, unsigned aad_size, unsigned total);
int SDF_AuthDecInit(void *session, void *key, unsigned algorithm, const unsigned char *iv, unsigned iv_size,
                    const unsigned char *aad, unsigned aad_size, const unsigned char *tag, unsigned tag_size,
                    unsigned total);
int SDF_AuthEncUpdate(void *session, const unsigned char *in, unsigned in_size, unsigned char *out, unsigned *out_size);
int SDF_AuthDecUpdate(void *session, const unsigned char *in, unsigned in_size, unsigned char *out, unsigned *out_size);
int SDF_AuthEncFinal(void *session, unsigned char *out, unsigned *out_size, unsigned char *tag, unsigned *tag_size);
int SDF_AuthDecFinal(void *session, unsigned char *out, unsigned *out_size);

/* MACs and hashes. */
int SDF_CalculateMAC(void *session, void *key, unsigned algorithm, const unsigned char *iv, const unsigned char *in,
                     unsigned in_size, unsigned char *out, unsigned *out_size);
int SDF_CalculateMACInit(void *session, void *key, unsigned algorithm, const unsigned char *iv, unsigned iv_size);
int SDF_CalculateMACUpdate(void *session, const unsigned char *in, unsigned in_size);
int SDF_CalculateMACFinal(void *session, unsigned char *out, unsigned *out_size);
int SDF_HMACInit(void *session, void *key, unsigned algorithm);
int SDF_ExternalKeyHMACInit(void *session, unsigned algorithm, const unsigned char *key, unsigned key_size);
int SDF_HMACUpdate(void *session, const unsigned char *in, unsigned in_size);
int SDF_HMACFinal(void *session, unsigned char *out, unsigned *out_size);
/* With an ID, SM3 first hashes the Z of that ID and the public key. */
int SDF_HashInit(void *session, unsigned algorithm, const ECCrefPublicKey *public_key, const unsigned char *id,
                 unsigned id_size);
int SDF_HashUpdate(void *session, const unsigned char *in, unsigned in_size);
int SDF_HashFinal(void *session, unsigned char *out, unsigned *out_size);

/* Files. SDF_ReadFile reads at most *size bytes. */
int SDF_CreateFile(void *session, const unsigned char *name, unsigned name_size, unsigned size);
int SDF_ReadFile(void *session, const unsigned char *name, unsigned name_size, unsigned offset, unsigned *size,
                 unsigned char *out);
int SDF_WriteFile(void *session, const unsigned char *name, unsigned name_size, unsigned offset, unsigned size,
                  const unsigned char *in);
int SDF_DeleteFile(void *session, const unsigned char *name, unsigned name_size);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
