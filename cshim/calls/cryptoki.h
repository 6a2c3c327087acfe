// The structures of PKCS#11 3.2 that the library reads or writes, for Unix: natural alignment, and
// unsigned long for every number. Pointers that Go reads are integers, for the reason given in
// pointers.go. A test in conformance compares each layout with outside headers.

#ifndef CRYPTOKI_H
#define CRYPTOKI_H

#include "warphsm.h"

typedef unsigned char CK_BYTE;
typedef unsigned long CK_ULONG;

typedef struct {
	CK_BYTE major, minor;
} CK_VERSION;

typedef struct {
	char *pInterfaceName;
	void *pFunctionList;
	CK_ULONG flags;
} CK_INTERFACE;

typedef struct {
	uintptr_t CreateMutex, DestroyMutex, LockMutex, UnlockMutex;
	CK_ULONG flags;
	uintptr_t pReserved;
} CK_C_INITIALIZE_ARGS;

typedef struct {
	CK_VERSION cryptokiVersion;
	CK_BYTE manufacturerID[32];
	CK_ULONG flags;
	CK_BYTE libraryDescription[32];
	CK_VERSION libraryVersion;
} CK_INFO;

typedef struct {
	CK_BYTE slotDescription[64], manufacturerID[32];
	CK_ULONG flags;
	CK_VERSION hardwareVersion, firmwareVersion;
} CK_SLOT_INFO;

typedef struct {
	CK_BYTE label[32], manufacturerID[32], model[16], serialNumber[16];
	CK_ULONG flags;
	CK_ULONG ulMaxSessionCount, ulSessionCount, ulMaxRwSessionCount, ulRwSessionCount;
	CK_ULONG ulMaxPinLen, ulMinPinLen;
	CK_ULONG ulTotalPublicMemory, ulFreePublicMemory, ulTotalPrivateMemory, ulFreePrivateMemory;
	CK_VERSION hardwareVersion, firmwareVersion;
	CK_BYTE utcTime[16];
} CK_TOKEN_INFO;

typedef struct {
	CK_ULONG slotID, state, flags, ulDeviceError;
} CK_SESSION_INFO;

typedef struct {
	CK_ULONG ulMinKeySize, ulMaxKeySize, flags;
} CK_MECHANISM_INFO;

typedef struct {
	CK_ULONG type;
	uintptr_t pValue;
	CK_ULONG ulValueLen;
} CK_ATTRIBUTE;

typedef struct {
	CK_ULONG mechanism;
	uintptr_t pParameter;
	CK_ULONG ulParameterLen;
} CK_MECHANISM;

typedef struct {
	uintptr_t pIv;
	CK_ULONG ulIvLen, ulIvBits;
	uintptr_t pAAD;
	CK_ULONG ulAADLen, ulTagBits;
} CK_GCM_PARAMS;

typedef struct {
	uintptr_t pIv; // ulIvLen bytes, written
	CK_ULONG ulIvLen, ulIvFixedBits, ivGenerator;
	uintptr_t pTag; // ulTagBits bits, written
	CK_ULONG ulTagBits;
} CK_GCM_MESSAGE_PARAMS;

typedef struct {
	uintptr_t pNonce;
	CK_ULONG ulNonceLen;
	uintptr_t pTag; // 16 bytes, written
} CK_SALSA20_CHACHA20_POLY1305_MSG_PARAMS;

typedef struct {
	CK_ULONG hedgeVariant;
	uintptr_t pContext;
	CK_ULONG ulContextLen;
} CK_SIGN_ADDITIONAL_CONTEXT;

typedef struct {
	CK_ULONG hedgeVariant;
	uintptr_t pContext;
	CK_ULONG ulContextLen, hash;
} CK_HASH_SIGN_ADDITIONAL_CONTEXT;

// The text of 2.40 left out ulIvBits, and NSS and Java still send that form.
typedef struct {
	uintptr_t pIv;
	CK_ULONG ulIvLen;
	uintptr_t pAAD;
	CK_ULONG ulAADLen, ulTagBits;
} CK_NSS_GCM_PARAMS;

typedef struct {
	CK_ULONG ulCounterBits;
	CK_BYTE cb[16];
} CK_AES_CTR_PARAMS;

typedef struct {
	CK_ULONG hashAlg, mgf, source;
	uintptr_t pSourceData;
	CK_ULONG ulSourceDataLen;
} CK_RSA_PKCS_OAEP_PARAMS;

typedef struct {
	CK_ULONG kdf, ulSharedDataLen;
	uintptr_t pSharedData;
	CK_ULONG ulPublicDataLen;
	uintptr_t pPublicData;
} CK_ECDH1_DERIVE_PARAMS;

typedef struct {
	CK_BYTE bExtract, bExpand;
	CK_ULONG prfHashMechanism, ulSaltType;
	uintptr_t pSalt;
	CK_ULONG ulSaltLen, hSaltKey;
	uintptr_t pInfo;
	CK_ULONG ulInfoLen;
} CK_HKDF_PARAMS;

typedef struct {
	CK_BYTE phFlag;
	CK_ULONG ulContextDataLen;
	uintptr_t pContextData;
} CK_EDDSA_PARAMS;

typedef struct {
	CK_ULONG ulAESKeyBits;
	uintptr_t pOAEPParams; // CK_RSA_PKCS_OAEP_PARAMS
} CK_RSA_AES_KEY_WRAP_PARAMS;

typedef struct {
	uintptr_t pData; // ulLen bytes
	CK_ULONG ulLen;
} CK_KEY_DERIVATION_STRING_DATA;

typedef struct {
	CK_BYTE iv[16];
	uintptr_t pData; // length bytes
	CK_ULONG length;
} CK_AES_CBC_ENCRYPT_DATA_PARAMS;

typedef struct {
	uintptr_t pNonce;
	CK_ULONG ulNonceLen;
	uintptr_t pAAD;
	CK_ULONG ulAADLen;
} CK_SALSA20_CHACHA20_POLY1305_PARAMS;

#endif
