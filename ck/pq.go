package ck

// The key types of FIPS 203 and FIPS 204.
const (
	KeyMLKEM KeyType = 0x49 // CKK_ML_KEM
	KeyMLDSA KeyType = 0x4A // CKK_ML_DSA
)

// Their mechanisms.
const (
	MLKEMKeyPairGen   Mechanism = 0xF  // CKM_ML_KEM_KEY_PAIR_GEN
	MLKEM             Mechanism = 0x17 // CKM_ML_KEM
	MLDSAKeyPairGen   Mechanism = 0x1C // CKM_ML_DSA_KEY_PAIR_GEN
	MLDSA             Mechanism = 0x1D // CKM_ML_DSA
	HashMLDSA         Mechanism = 0x1F // CKM_HASH_ML_DSA
	HashMLDSASHA224   Mechanism = 0x23 // CKM_HASH_ML_DSA_SHA224
	HashMLDSASHA256   Mechanism = 0x24 // CKM_HASH_ML_DSA_SHA256
	HashMLDSASHA384   Mechanism = 0x25 // CKM_HASH_ML_DSA_SHA384
	HashMLDSASHA512   Mechanism = 0x26 // CKM_HASH_ML_DSA_SHA512
	HashMLDSASHA3_224 Mechanism = 0x27 // CKM_HASH_ML_DSA_SHA3_224
	HashMLDSASHA3_256 Mechanism = 0x28 // CKM_HASH_ML_DSA_SHA3_256
	HashMLDSASHA3_384 Mechanism = 0x29 // CKM_HASH_ML_DSA_SHA3_384
	HashMLDSASHA3_512 Mechanism = 0x2A // CKM_HASH_ML_DSA_SHA3_512
	HashMLDSASHAKE128 Mechanism = 0x2B // CKM_HASH_ML_DSA_SHAKE128
	HashMLDSASHAKE256 Mechanism = 0x2C // CKM_HASH_ML_DSA_SHAKE256
	// PKCS#11 has no digests for SHAKE, so HashSignParams names it by these.
	SHAKE128Derive Mechanism = 0x39B // CKM_SHAKE_128_KEY_DERIVATION
	SHAKE256Derive Mechanism = 0x39C // CKM_SHAKE_256_KEY_DERIVATION
)

// The attributes of PKCS#11 3.2.
const (
	ParameterSet        Attribute = 0x61D // CKA_PARAMETER_SET
	EncapsulateTemplate Attribute = 0x62A // CKA_ENCAPSULATE_TEMPLATE
	DecapsulateTemplate Attribute = 0x62B // CKA_DECAPSULATE_TEMPLATE
	Encapsulate         Attribute = 0x633 // CKA_ENCAPSULATE
	Decapsulate         Attribute = 0x634 // CKA_DECAPSULATE
	Seed                Attribute = 0x637 // CKA_SEED
)

// The values of CKA_PARAMETER_SET.
const (
	MLKEM512  uint64 = 0x1 // CKP_ML_KEM_512
	MLKEM768  uint64 = 0x2 // CKP_ML_KEM_768
	MLKEM1024 uint64 = 0x3 // CKP_ML_KEM_1024
	MLDSA44   uint64 = 0x1 // CKP_ML_DSA_44
	MLDSA65   uint64 = 0x2 // CKP_ML_DSA_65
	MLDSA87   uint64 = 0x3 // CKP_ML_DSA_87
)

// Whether a signature takes fresh randomness.
const (
	HedgePreferred        uint64 = 0x0 // CKH_HEDGE_PREFERRED
	HedgeRequired         uint64 = 0x1 // CKH_HEDGE_REQUIRED
	DeterministicRequired uint64 = 0x2 // CKH_DETERMINISTIC_REQUIRED
)

// SignParams is CK_SIGN_ADDITIONAL_CONTEXT.
type SignParams struct {
	Hedge   uint64
	Context []byte
}

// HashSignParams is CK_HASH_SIGN_ADDITIONAL_CONTEXT.
type HashSignParams struct {
	SignParams
	Hash Mechanism
}

func (p *SignParams) fields() fieldList { return fieldList{&p.Hedge, &p.Context} }
func (p *HashSignParams) fields() fieldList {
	return fieldList{&p.Hedge, &p.Context, (*uint64)(&p.Hash)}
}
