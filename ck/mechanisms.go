package ck

// A Mechanism is a CK_MECHANISM_TYPE.
type Mechanism uint64

// The standard mechanisms.
const (
	RSAPKCSKeyPairGen   Mechanism = 0x0    // CKM_RSA_PKCS_KEY_PAIR_GEN
	RSAPKCS             Mechanism = 0x1    // CKM_RSA_PKCS
	RSAX509             Mechanism = 0x3    // CKM_RSA_X_509
	RSAPKCSOAEP         Mechanism = 0x9    // CKM_RSA_PKCS_OAEP
	RSAPKCSPSS          Mechanism = 0xD    // CKM_RSA_PKCS_PSS
	SHA1RSAPKCS         Mechanism = 0x6    // CKM_SHA1_RSA_PKCS
	SHA1RSAPKCSPSS      Mechanism = 0xE    // CKM_SHA1_RSA_PKCS_PSS
	SHA224RSAPKCS       Mechanism = 0x46   // CKM_SHA224_RSA_PKCS
	SHA224RSAPKCSPSS    Mechanism = 0x47   // CKM_SHA224_RSA_PKCS_PSS
	SHA256RSAPKCS       Mechanism = 0x40   // CKM_SHA256_RSA_PKCS
	SHA256RSAPKCSPSS    Mechanism = 0x43   // CKM_SHA256_RSA_PKCS_PSS
	SHA384RSAPKCS       Mechanism = 0x41   // CKM_SHA384_RSA_PKCS
	SHA384RSAPKCSPSS    Mechanism = 0x44   // CKM_SHA384_RSA_PKCS_PSS
	SHA512RSAPKCS       Mechanism = 0x42   // CKM_SHA512_RSA_PKCS
	SHA512RSAPKCSPSS    Mechanism = 0x45   // CKM_SHA512_RSA_PKCS_PSS
	SHA1                Mechanism = 0x220  // CKM_SHA_1
	SHA1HMAC            Mechanism = 0x221  // CKM_SHA_1_HMAC
	SHA1HMACGeneral     Mechanism = 0x222  // CKM_SHA_1_HMAC_GENERAL
	SHA224              Mechanism = 0x255  // CKM_SHA224
	SHA224HMAC          Mechanism = 0x256  // CKM_SHA224_HMAC
	SHA224HMACGeneral   Mechanism = 0x257  // CKM_SHA224_HMAC_GENERAL
	SHA256              Mechanism = 0x250  // CKM_SHA256
	SHA256HMAC          Mechanism = 0x251  // CKM_SHA256_HMAC
	SHA256HMACGeneral   Mechanism = 0x252  // CKM_SHA256_HMAC_GENERAL
	SHA384              Mechanism = 0x260  // CKM_SHA384
	SHA384HMAC          Mechanism = 0x261  // CKM_SHA384_HMAC
	SHA384HMACGeneral   Mechanism = 0x262  // CKM_SHA384_HMAC_GENERAL
	SHA512              Mechanism = 0x270  // CKM_SHA512
	SHA512HMAC          Mechanism = 0x271  // CKM_SHA512_HMAC
	SHA512HMACGeneral   Mechanism = 0x272  // CKM_SHA512_HMAC_GENERAL
	GenericSecretKeyGen Mechanism = 0x350  // CKM_GENERIC_SECRET_KEY_GEN
	ECKeyPairGen        Mechanism = 0x1040 // CKM_EC_KEY_PAIR_GEN
	ECDSA               Mechanism = 0x1041 // CKM_ECDSA
	ECDSASHA1           Mechanism = 0x1042 // CKM_ECDSA_SHA1
	ECDSASHA224         Mechanism = 0x1043 // CKM_ECDSA_SHA224
	ECDSASHA256         Mechanism = 0x1044 // CKM_ECDSA_SHA256
	ECDSASHA384         Mechanism = 0x1045 // CKM_ECDSA_SHA384
	ECDSASHA512         Mechanism = 0x1046 // CKM_ECDSA_SHA512
	ECDH1Derive         Mechanism = 0x1050 // CKM_ECDH1_DERIVE
	ECDH1CofactorDerive Mechanism = 0x1051 // CKM_ECDH1_COFACTOR_DERIVE
	ECEdwardsKeyPairGen Mechanism = 0x1055 // CKM_EC_EDWARDS_KEY_PAIR_GEN
	EdDSA               Mechanism = 0x1057 // CKM_EDDSA
	AESKeyGen           Mechanism = 0x1080 // CKM_AES_KEY_GEN
	AESECB              Mechanism = 0x1081 // CKM_AES_ECB
	AESCBC              Mechanism = 0x1082 // CKM_AES_CBC
	AESCBCPad           Mechanism = 0x1085 // CKM_AES_CBC_PAD
	AESCTR              Mechanism = 0x1086 // CKM_AES_CTR
	AESGCM              Mechanism = 0x1087 // CKM_AES_GCM
	AESCMAC             Mechanism = 0x108A // CKM_AES_CMAC
	AESKeyWrap          Mechanism = 0x2109 // CKM_AES_KEY_WRAP
	AESKeyWrapPad       Mechanism = 0x210A // CKM_AES_KEY_WRAP_PAD
	AESKeyWrapKWP       Mechanism = 0x210B // CKM_AES_KEY_WRAP_KWP
	HKDFDerive          Mechanism = 0x402A // CKM_HKDF_DERIVE
	HKDFData            Mechanism = 0x402B // CKM_HKDF_DATA
	HKDFKeyGen          Mechanism = 0x402C // CKM_HKDF_KEY_GEN
)

// The standard hashes of MGF1.
const (
	MGF1SHA1   uint64 = 0x1 // CKG_MGF1_SHA1
	MGF1SHA224 uint64 = 0x5 // CKG_MGF1_SHA224
	MGF1SHA256 uint64 = 0x2 // CKG_MGF1_SHA256
	MGF1SHA384 uint64 = 0x3 // CKG_MGF1_SHA384
	MGF1SHA512 uint64 = 0x4 // CKG_MGF1_SHA512
)

// The key derivation functions of ECDH.
const (
	KDFNull   uint64 = 0x1 // CKD_NULL
	KDFSHA1   uint64 = 0x2 // CKD_SHA1_KDF
	KDFSHA224 uint64 = 0x5 // CKD_SHA224_KDF
	KDFSHA256 uint64 = 0x6 // CKD_SHA256_KDF
	KDFSHA384 uint64 = 0x7 // CKD_SHA384_KDF
	KDFSHA512 uint64 = 0x8 // CKD_SHA512_KDF
)

// The kinds of salt in HKDFParams.
const (
	HKDFSaltNull uint64 = 0x1 // CKF_HKDF_SALT_NULL
	HKDFSaltData uint64 = 0x2 // CKF_HKDF_SALT_DATA
	HKDFSaltKey  uint64 = 0x4 // CKF_HKDF_SALT_KEY
)

// The one source of an OAEP label.
const (
	DataSpecified uint64 = 0x1 // CKZ_DATA_SPECIFIED
)
