// Prints the layout of each structure, as the header that HEADER names has it.

#include <stddef.h>
#include <stdio.h>

#include HEADER

#define SIZE(type) printf(#type " %zu\n", sizeof(type));
#define AT(field) printf(" " #field " %zu %zu\n", offsetof(T, field), sizeof(((T *)0)->field));
#define LAYOUT(type, fields) { typedef type T; SIZE(type) fields }

int main(void) {
	LAYOUT(CK_VERSION, AT(major) AT(minor))
	LAYOUT(CK_C_INITIALIZE_ARGS, AT(CreateMutex) AT(DestroyMutex) AT(LockMutex) AT(UnlockMutex) AT(flags) AT(pReserved))
	LAYOUT(CK_INFO, AT(cryptokiVersion) AT(manufacturerID) AT(flags) AT(libraryDescription) AT(libraryVersion))
	LAYOUT(CK_SLOT_INFO, AT(slotDescription) AT(manufacturerID) AT(flags) AT(hardwareVersion) AT(firmwareVersion))
	LAYOUT(CK_TOKEN_INFO, AT(label) AT(manufacturerID) AT(model) AT(serialNumber) AT(flags)
	       AT(ulMaxSessionCount) AT(ulSessionCount) AT(ulMaxRwSessionCount) AT(ulRwSessionCount)
	       AT(ulMaxPinLen) AT(ulMinPinLen) AT(ulTotalPublicMemory) AT(ulFreePublicMemory)
	       AT(ulTotalPrivateMemory) AT(ulFreePrivateMemory) AT(hardwareVersion) AT(firmwareVersion) AT(utcTime))
	LAYOUT(CK_SESSION_INFO, AT(slotID) AT(state) AT(flags) AT(ulDeviceError))
	LAYOUT(CK_MECHANISM_INFO, AT(ulMinKeySize) AT(ulMaxKeySize) AT(flags))
	LAYOUT(CK_ATTRIBUTE, AT(type) AT(pValue) AT(ulValueLen))
	LAYOUT(CK_MECHANISM, AT(mechanism) AT(pParameter) AT(ulParameterLen))
	LAYOUT(CK_GCM_PARAMS, AT(pIv) AT(ulIvLen) AT(ulIvBits) AT(pAAD) AT(ulAADLen) AT(ulTagBits))
	LAYOUT(CK_AES_CTR_PARAMS, AT(ulCounterBits) AT(cb))
	LAYOUT(CK_RSA_PKCS_OAEP_PARAMS, AT(hashAlg) AT(mgf) AT(source) AT(pSourceData) AT(ulSourceDataLen))
	LAYOUT(CK_ECDH1_DERIVE_PARAMS, AT(kdf) AT(ulSharedDataLen) AT(pSharedData) AT(ulPublicDataLen) AT(pPublicData))
	LAYOUT(CK_RSA_AES_KEY_WRAP_PARAMS, AT(ulAESKeyBits) AT(pOAEPParams))
	LAYOUT(CK_KEY_DERIVATION_STRING_DATA, AT(pData) AT(ulLen))
	LAYOUT(CK_AES_CBC_ENCRYPT_DATA_PARAMS, AT(iv) AT(pData) AT(length))
#ifdef VERSION_3
	LAYOUT(CK_GCM_MESSAGE_PARAMS, AT(pIv) AT(ulIvLen) AT(ulIvFixedBits) AT(ivGenerator) AT(pTag) AT(ulTagBits))
	LAYOUT(CK_SALSA20_CHACHA20_POLY1305_MSG_PARAMS, AT(pNonce) AT(ulNonceLen) AT(pTag))
	LAYOUT(CK_SALSA20_CHACHA20_POLY1305_PARAMS, AT(pNonce) AT(ulNonceLen) AT(pAAD) AT(ulAADLen))
	LAYOUT(CK_INTERFACE, AT(pInterfaceName) AT(pFunctionList) AT(flags))
	LAYOUT(CK_NSS_GCM_PARAMS, AT(pIv) AT(ulIvLen) AT(pAAD) AT(ulAADLen) AT(ulTagBits))
	LAYOUT(CK_HKDF_PARAMS, AT(bExtract) AT(bExpand) AT(prfHashMechanism) AT(ulSaltType) AT(pSalt) AT(ulSaltLen)
	       AT(hSaltKey) AT(pInfo) AT(ulInfoLen))
#endif
}
