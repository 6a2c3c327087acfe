package ck

// ChainMaker signs with this number unless its adapter gives another, and expects DER and the default ID.
const (
	SM3SM2 Mechanism = 0x80008100 // CKM_SM3_SM2 | signer ID | message | as `CKM_SM2_SM3_DER`
)
