package ck

// The signatures of Bitcoin and Ethereum, with a CKK_EC key on secp256k1. The comments are as in vendor.go.
const (
	ECDSARecoverable Mechanism = 0x8000C001 // CKM_ECDSA_RECOVERABLE | none | digest, exactly 32 bytes | r‖s with the lower s, then the recovery ID: 65 bytes
	BIP340           Mechanism = 0x8000C002 // CKM_BIP340 | none | message | Schnorr signature, 64 bytes
)
