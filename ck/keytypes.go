package ck

// The key types that came with PKCS#11 3.0.
const (
	KeyChaCha20     KeyType = 0x33 // CKK_CHACHA20
	KeySHA3_224HMAC KeyType = 0x36 // CKK_SHA3_224_HMAC
	KeySHA3_256HMAC KeyType = 0x37 // CKK_SHA3_256_HMAC
	KeySHA3_384HMAC KeyType = 0x38 // CKK_SHA3_384_HMAC
	KeySHA3_512HMAC KeyType = 0x39 // CKK_SHA3_512_HMAC
	KeyECMontgomery KeyType = 0x41 // CKK_EC_MONTGOMERY
)
