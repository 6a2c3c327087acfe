package ck

// A Mechanism is a CK_MECHANISM_TYPE.
type Mechanism uint64

// The standard mechanisms.
const (
	RSAPKCSKeyPairGen      Mechanism = 0x0    // CKM_RSA_PKCS_KEY_PAIR_GEN
	RSAPKCS                Mechanism = 0x1    // CKM_RSA_PKCS
	RSAX509                Mechanism = 0x3    // CKM_RSA_X_509
	RSAPKCSOAEP            Mechanism = 0x9    // CKM_RSA_PKCS_OAEP
	RSAPKCSPSS             Mechanism = 0xD    // CKM_RSA_PKCS_PSS
	SHA1RSAPKCS            Mechanism = 0x6    // CKM_SHA1_RSA_PKCS
	SHA1RSAPKCSPSS         Mechanism = 0xE    // CKM_SHA1_RSA_PKCS_PSS
	SHA224RSAPKCS          Mechanism = 0x46   // CKM_SHA224_RSA_PKCS
	SHA224RSAPKCSPSS       Mechanism = 0x47   // CKM_SHA224_RSA_PKCS_PSS
	SHA256RSAPKCS          Mechanism = 0x40   // CKM_SHA256_RSA_PKCS
	SHA256RSAPKCSPSS       Mechanism = 0x43   // CKM_SHA256_RSA_PKCS_PSS
	SHA384RSAPKCS          Mechanism = 0x41   // CKM_SHA384_RSA_PKCS
	SHA384RSAPKCSPSS       Mechanism = 0x44   // CKM_SHA384_RSA_PKCS_PSS
	SHA512RSAPKCS          Mechanism = 0x42   // CKM_SHA512_RSA_PKCS
	SHA512RSAPKCSPSS       Mechanism = 0x45   // CKM_SHA512_RSA_PKCS_PSS
	SHA3_224RSAPKCS        Mechanism = 0x66   // CKM_SHA3_224_RSA_PKCS
	SHA3_224RSAPKCSPSS     Mechanism = 0x67   // CKM_SHA3_224_RSA_PKCS_PSS
	SHA3_256RSAPKCS        Mechanism = 0x60   // CKM_SHA3_256_RSA_PKCS
	SHA3_256RSAPKCSPSS     Mechanism = 0x63   // CKM_SHA3_256_RSA_PKCS_PSS
	SHA3_384RSAPKCS        Mechanism = 0x61   // CKM_SHA3_384_RSA_PKCS
	SHA3_384RSAPKCSPSS     Mechanism = 0x64   // CKM_SHA3_384_RSA_PKCS_PSS
	SHA3_512RSAPKCS        Mechanism = 0x62   // CKM_SHA3_512_RSA_PKCS
	SHA3_512RSAPKCSPSS     Mechanism = 0x65   // CKM_SHA3_512_RSA_PKCS_PSS
	RSAAESKeyWrap          Mechanism = 0x1054 // CKM_RSA_AES_KEY_WRAP
	SHA1                   Mechanism = 0x220  // CKM_SHA_1
	SHA1HMAC               Mechanism = 0x221  // CKM_SHA_1_HMAC
	SHA1HMACGeneral        Mechanism = 0x222  // CKM_SHA_1_HMAC_GENERAL
	SHA1KeyGen             Mechanism = 0x4003 // CKM_SHA_1_KEY_GEN
	SHA224                 Mechanism = 0x255  // CKM_SHA224
	SHA224HMAC             Mechanism = 0x256  // CKM_SHA224_HMAC
	SHA224HMACGeneral      Mechanism = 0x257  // CKM_SHA224_HMAC_GENERAL
	SHA224KeyGen           Mechanism = 0x4004 // CKM_SHA224_KEY_GEN
	SHA256                 Mechanism = 0x250  // CKM_SHA256
	SHA256HMAC             Mechanism = 0x251  // CKM_SHA256_HMAC
	SHA256HMACGeneral      Mechanism = 0x252  // CKM_SHA256_HMAC_GENERAL
	SHA256KeyGen           Mechanism = 0x4005 // CKM_SHA256_KEY_GEN
	SHA384                 Mechanism = 0x260  // CKM_SHA384
	SHA384HMAC             Mechanism = 0x261  // CKM_SHA384_HMAC
	SHA384HMACGeneral      Mechanism = 0x262  // CKM_SHA384_HMAC_GENERAL
	SHA384KeyGen           Mechanism = 0x4006 // CKM_SHA384_KEY_GEN
	SHA512                 Mechanism = 0x270  // CKM_SHA512
	SHA512HMAC             Mechanism = 0x271  // CKM_SHA512_HMAC
	SHA512HMACGeneral      Mechanism = 0x272  // CKM_SHA512_HMAC_GENERAL
	SHA512KeyGen           Mechanism = 0x4007 // CKM_SHA512_KEY_GEN
	SHA3_224               Mechanism = 0x2B5  // CKM_SHA3_224
	SHA3_224HMAC           Mechanism = 0x2B6  // CKM_SHA3_224_HMAC
	SHA3_224HMACGeneral    Mechanism = 0x2B7  // CKM_SHA3_224_HMAC_GENERAL
	SHA3_224KeyGen         Mechanism = 0x2B8  // CKM_SHA3_224_KEY_GEN
	SHA3_256               Mechanism = 0x2B0  // CKM_SHA3_256
	SHA3_256HMAC           Mechanism = 0x2B1  // CKM_SHA3_256_HMAC
	SHA3_256HMACGeneral    Mechanism = 0x2B2  // CKM_SHA3_256_HMAC_GENERAL
	SHA3_256KeyGen         Mechanism = 0x2B3  // CKM_SHA3_256_KEY_GEN
	SHA3_384               Mechanism = 0x2C0  // CKM_SHA3_384
	SHA3_384HMAC           Mechanism = 0x2C1  // CKM_SHA3_384_HMAC
	SHA3_384HMACGeneral    Mechanism = 0x2C2  // CKM_SHA3_384_HMAC_GENERAL
	SHA3_384KeyGen         Mechanism = 0x2C3  // CKM_SHA3_384_KEY_GEN
	SHA3_512               Mechanism = 0x2D0  // CKM_SHA3_512
	SHA3_512HMAC           Mechanism = 0x2D1  // CKM_SHA3_512_HMAC
	SHA3_512HMACGeneral    Mechanism = 0x2D2  // CKM_SHA3_512_HMAC_GENERAL
	SHA3_512KeyGen         Mechanism = 0x2D3  // CKM_SHA3_512_KEY_GEN
	GenericSecretKeyGen    Mechanism = 0x350  // CKM_GENERIC_SECRET_KEY_GEN
	ECKeyPairGen           Mechanism = 0x1040 // CKM_EC_KEY_PAIR_GEN
	ECDSA                  Mechanism = 0x1041 // CKM_ECDSA
	ECDSASHA1              Mechanism = 0x1042 // CKM_ECDSA_SHA1
	ECDSASHA224            Mechanism = 0x1043 // CKM_ECDSA_SHA224
	ECDSASHA256            Mechanism = 0x1044 // CKM_ECDSA_SHA256
	ECDSASHA384            Mechanism = 0x1045 // CKM_ECDSA_SHA384
	ECDSASHA512            Mechanism = 0x1046 // CKM_ECDSA_SHA512
	ECDSASHA3_224          Mechanism = 0x1047 // CKM_ECDSA_SHA3_224
	ECDSASHA3_256          Mechanism = 0x1048 // CKM_ECDSA_SHA3_256
	ECDSASHA3_384          Mechanism = 0x1049 // CKM_ECDSA_SHA3_384
	ECDSASHA3_512          Mechanism = 0x104A // CKM_ECDSA_SHA3_512
	ECDH1Derive            Mechanism = 0x1050 // CKM_ECDH1_DERIVE
	ECDH1CofactorDerive    Mechanism = 0x1051 // CKM_ECDH1_COFACTOR_DERIVE
	ECEdwardsKeyPairGen    Mechanism = 0x1055 // CKM_EC_EDWARDS_KEY_PAIR_GEN
	ECMontgomeryKeyPairGen Mechanism = 0x1056 // CKM_EC_MONTGOMERY_KEY_PAIR_GEN
	EdDSA                  Mechanism = 0x1057 // CKM_EDDSA
	AESKeyGen              Mechanism = 0x1080 // CKM_AES_KEY_GEN
	AESECB                 Mechanism = 0x1081 // CKM_AES_ECB
	AESCBC                 Mechanism = 0x1082 // CKM_AES_CBC
	AESCBCPad              Mechanism = 0x1085 // CKM_AES_CBC_PAD
	AESCTR                 Mechanism = 0x1086 // CKM_AES_CTR
	AESGCM                 Mechanism = 0x1087 // CKM_AES_GCM
	AESCMAC                Mechanism = 0x108A // CKM_AES_CMAC
	AESCMACGeneral         Mechanism = 0x108B // CKM_AES_CMAC_GENERAL
	AESECBEncryptData      Mechanism = 0x1104 // CKM_AES_ECB_ENCRYPT_DATA
	AESCBCEncryptData      Mechanism = 0x1105 // CKM_AES_CBC_ENCRYPT_DATA
	AESKeyWrap             Mechanism = 0x2109 // CKM_AES_KEY_WRAP
	AESKeyWrapPad          Mechanism = 0x210A // CKM_AES_KEY_WRAP_PAD
	AESKeyWrapKWP          Mechanism = 0x210B // CKM_AES_KEY_WRAP_KWP
	ChaCha20KeyGen         Mechanism = 0x1225 // CKM_CHACHA20_KEY_GEN
	ChaCha20Poly1305       Mechanism = 0x4021 // CKM_CHACHA20_POLY1305
	HKDFDerive             Mechanism = 0x402A // CKM_HKDF_DERIVE
	HKDFData               Mechanism = 0x402B // CKM_HKDF_DATA
	HKDFKeyGen             Mechanism = 0x402C // CKM_HKDF_KEY_GEN
)

// The standard hashes of MGF1.
const (
	MGF1SHA1     uint64 = 0x1 // CKG_MGF1_SHA1
	MGF1SHA224   uint64 = 0x5 // CKG_MGF1_SHA224
	MGF1SHA256   uint64 = 0x2 // CKG_MGF1_SHA256
	MGF1SHA384   uint64 = 0x3 // CKG_MGF1_SHA384
	MGF1SHA512   uint64 = 0x4 // CKG_MGF1_SHA512
	MGF1SHA3_224 uint64 = 0x6 // CKG_MGF1_SHA3_224
	MGF1SHA3_256 uint64 = 0x7 // CKG_MGF1_SHA3_256
	MGF1SHA3_384 uint64 = 0x8 // CKG_MGF1_SHA3_384
	MGF1SHA3_512 uint64 = 0x9 // CKG_MGF1_SHA3_512
)

// The key derivation functions of ECDH.
const (
	KDFNull     uint64 = 0x1 // CKD_NULL
	KDFSHA1     uint64 = 0x2 // CKD_SHA1_KDF
	KDFSHA224   uint64 = 0x5 // CKD_SHA224_KDF
	KDFSHA256   uint64 = 0x6 // CKD_SHA256_KDF
	KDFSHA384   uint64 = 0x7 // CKD_SHA384_KDF
	KDFSHA512   uint64 = 0x8 // CKD_SHA512_KDF
	KDFSHA3_224 uint64 = 0xA // CKD_SHA3_224_KDF
	KDFSHA3_256 uint64 = 0xB // CKD_SHA3_256_KDF
	KDFSHA3_384 uint64 = 0xC // CKD_SHA3_384_KDF
	KDFSHA3_512 uint64 = 0xD // CKD_SHA3_512_KDF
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
