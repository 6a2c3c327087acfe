package ck

// The key types of SM4 in XTS mode, which has two keys, and of ZUC.
const (
	KeySM4XTS KeyType = 0x8000A300 // CKK_SM4_XTS
	KeyZUC    KeyType = 0x8000B000 // CKK_ZUC
)

// The other modes of SM4, and ZUC. CKM_SM4_ECB_PAD and CKM_SM4_XTS have Sansec's numbers.
const (
	SM4ECBPad         Mechanism = 0x8000A101 // CKM_SM4_ECB_PAD | none | message | whole blocks
	SM4CFB            Mechanism = 0x8000A204 // CKM_SM4_CFB | IV, 16 bytes | message | as long as the message
	SM4OFB            Mechanism = 0x8000A205 // CKM_SM4_OFB | IV, 16 bytes | message | as long as the message
	SM4CCM            Mechanism = 0x8000A206 // CKM_SM4_CCM | as for `CKM_SM4_GCM` | message | ciphertext‖tag
	SM4XTSKeyGen      Mechanism = 0x8000A301 // CKM_SM4_XTS_KEY_GEN | none | |
	SM4XTS            Mechanism = 0x8000010B // CKM_SM4_XTS | tweak, 16 bytes | 16 bytes or more | as long as the message
	SM4XTSIEEE        Mechanism = 0x8000A302 // CKM_SM4_XTS_IEEE | tweak, 16 bytes | 16 bytes or more | as long as the message
	SM4CBCMAC         Mechanism = 0x8000A401 // CKM_SM4_CBC_MAC | none, or an IV of 16 bytes | message | 16 bytes
	SM4CBCMACGeneral  Mechanism = 0x8000A402 // CKM_SM4_CBC_MAC_GENERAL | the tag's length in 64 bits, then the IV if there is one | message | 4 to 16 bytes
	SM4CMAC           Mechanism = 0x8000A403 // CKM_SM4_CMAC | none | message | 16 bytes
	SM4CMACGeneral    Mechanism = 0x8000A404 // CKM_SM4_CMAC_GENERAL | the tag's length in 64 bits | message | 4 to 16 bytes
	SM4ECBEncryptData Mechanism = 0x8000A501 // CKM_SM4_ECB_ENCRYPT_DATA | whole blocks | `C_DeriveKey` | secret key
	SM4CBCEncryptData Mechanism = 0x8000A502 // CKM_SM4_CBC_ENCRYPT_DATA | IV‖whole blocks | `C_DeriveKey` | secret key
	ZUCKeyGen         Mechanism = 0x8000B001 // CKM_ZUC_KEY_GEN | none | |
	ZUCEEA3           Mechanism = 0x8000B002 // CKM_ZUC_EEA3 | see [Mechanisms](mechanisms.md#zuc) | message | as long as the message
	ZUCEIA3           Mechanism = 0x8000B003 // CKM_ZUC_EIA3 | see [Mechanisms](mechanisms.md#zuc) | message | 4 bytes
)

// nShield's numbers for making HMAC keys, which crypto11 tries first and does not fall back from.
const (
	NCSHA1KeyGen   Mechanism = 0xDE436975 // CKM_NC_SHA_1_HMAC_KEY_GEN | none | | as `CKM_SHA_1_KEY_GEN`
	NCSHA224KeyGen Mechanism = 0xDE436996 // CKM_NC_SHA224_HMAC_KEY_GEN | none | | as `CKM_SHA224_KEY_GEN`
	NCSHA256KeyGen Mechanism = 0xDE436997 // CKM_NC_SHA256_HMAC_KEY_GEN | none | | as `CKM_SHA256_KEY_GEN`
	NCSHA384KeyGen Mechanism = 0xDE436998 // CKM_NC_SHA384_HMAC_KEY_GEN | none | | as `CKM_SHA384_KEY_GEN`
	NCSHA512KeyGen Mechanism = 0xDE436999 // CKM_NC_SHA512_HMAC_KEY_GEN | none | | as `CKM_SHA512_KEY_GEN`
)
