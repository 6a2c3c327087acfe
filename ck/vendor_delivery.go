package ck

// The mechanisms with which a key management centre delivers keys. The comments are as in vendor.go.
const (
	SM2Envelope Mechanism = 0x80008210 // CKM_SM2_ENVELOPE | none | an SM2 private key | SM2EnvelopedKey of GB/T 35276
)
