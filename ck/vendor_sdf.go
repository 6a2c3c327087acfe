package ck

// The attributes that are only written. A comment gives the C name, then the value.
const (
	Password  Attribute = 0x8000B001 // CKA_PASSWORD | 1 to 255 bytes, which [guard a key](security.md#keys-with-a-password)
	Unlock    Attribute = 0x8000B002 // CKA_UNLOCK | that password, alone in a call of `C_SetAttributeValue`
	ValuePart Attribute = 0x8000B003 // CKA_VALUE_PART | an offset of 8 bytes, little-endian, and the bytes to write there in a data object's value
)

// SM2SM3Digest gives the e that CKM_SM2 signs.
const (
	SM2SM3Digest Mechanism = 0x80008106 // CKM_SM2_SM3_DIGEST | x‖y of a public key, then the signer ID | message | e = SM3(Z‖M)
)
