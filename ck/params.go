package ck

import "encoding/binary"

// Params is a mechanism parameter that PKCS#11 defines as a C structure. The library flattens it on
// entry, so that nothing below the C boundary meets a pointer or a padding byte.
type Params interface {
	fields() fieldList
}

// A fieldList has pointers to the fields in order, each a *uint64, *bool or *[]byte, and then nils. A slice
// would be allocated in every call.
type fieldList [7]any

// GCMParams is CK_GCM_PARAMS, and the parameter of every other cipher with a tag.
type GCMParams struct {
	IV, AAD []byte
	TagBits uint64
}

// CTRParams is CK_AES_CTR_PARAMS.
type CTRParams struct {
	CounterBits uint64
	Block       []byte
}

// OAEPParams is CK_RSA_PKCS_OAEP_PARAMS.
type OAEPParams struct {
	Hash        Mechanism
	MGF, Source uint64
	Label       []byte
}

// RSAAESParams is CK_RSA_AES_KEY_WRAP_PARAMS.
type RSAAESParams struct {
	AESKeyBits uint64
	OAEP       OAEPParams
}

// EncryptDataParams is CK_AES_CBC_ENCRYPT_DATA_PARAMS or, without an IV, CK_KEY_DERIVATION_STRING_DATA.
type EncryptDataParams struct{ IV, Data []byte }

// PSSParams is CK_RSA_PKCS_PSS_PARAMS.
type PSSParams struct {
	Hash         Mechanism
	MGF, SaltLen uint64
}

// ECDHParams is CK_ECDH1_DERIVE_PARAMS.
type ECDHParams struct {
	KDF                    uint64
	SharedData, PublicData []byte
}

// HKDFParams is CK_HKDF_PARAMS.
type HKDFParams struct {
	Extract, Expand bool
	Hash            Mechanism
	SaltType        uint64
	Salt            []byte
	SaltKey         Handle
	Info            []byte
}

// EdDSAParams is CK_EDDSA_PARAMS.
type EdDSAParams struct {
	Prehash bool
	Context []byte
}

func (p *GCMParams) fields() fieldList { return fieldList{&p.IV, &p.AAD, &p.TagBits} }
func (p *CTRParams) fields() fieldList { return fieldList{&p.CounterBits, &p.Block} }
func (p *OAEPParams) fields() fieldList {
	return fieldList{(*uint64)(&p.Hash), &p.MGF, &p.Source, &p.Label}
}
func (p *PSSParams) fields() fieldList   { return fieldList{(*uint64)(&p.Hash), &p.MGF, &p.SaltLen} }
func (p *ECDHParams) fields() fieldList  { return fieldList{&p.KDF, &p.SharedData, &p.PublicData} }
func (p *EdDSAParams) fields() fieldList { return fieldList{&p.Prehash, &p.Context} }

func (p *RSAAESParams) fields() fieldList {
	return fieldList{&p.AESKeyBits, (*uint64)(&p.OAEP.Hash), &p.OAEP.MGF, &p.OAEP.Source, &p.OAEP.Label}
}
func (p *EncryptDataParams) fields() fieldList { return fieldList{&p.IV, &p.Data} }
func (p *HKDFParams) fields() fieldList {
	return fieldList{&p.Extract, &p.Expand, (*uint64)(&p.Hash), &p.SaltType, &p.Salt, (*uint64)(&p.SaltKey), &p.Info}
}

// Flatten returns the flat form of p: its fields in order, a number or a truth value as 64
// little-endian bits, and bytes behind such a length.
func Flatten(p Params) []byte {
	fields, size := p.fields(), 0
	for _, field := range fields {
		if tail, ok := field.(*[]byte); ok {
			size += len(*tail)
		}
	}
	flat := make([]byte, 0, size+8*len(fields))
	for _, field := range fields {
		switch field := field.(type) {
		case *uint64:
			flat = binary.LittleEndian.AppendUint64(flat, *field)
		case *[]byte:
			flat = appendCounted(flat, *field)
		case *bool:
			if flat = binary.LittleEndian.AppendUint64(flat, 0); *field {
				flat[len(flat)-8] = 1
			}
		}
	}
	return flat
}

func appendCounted(flat, value []byte) []byte {
	return append(binary.LittleEndian.AppendUint64(flat, uint64(len(value))), value...)
}

// Parse fills p from its flat form. The bytes in p are views of flat.
func Parse(flat []byte, p Params) error {
	if rest, ok := readFields(flat, p.fields()); !ok || len(rest) > 0 {
		return MechanismParamInvalid.Errorf("the parameter is not a %T", p)
	}
	return nil
}

func readFields(flat []byte, fields fieldList) (rest []byte, ok bool) {
	for _, field := range fields {
		if field == nil {
			break
		} else if len(flat) < 8 {
			return nil, false
		}
		number := binary.LittleEndian.Uint64(flat)
		flat = flat[8:]
		switch field := field.(type) {
		case *uint64:
			*field = number
		case *bool:
			*field = number != 0
		case *[]byte:
			if number > uint64(len(flat)) {
				return nil, false
			}
			*field, flat = flat[:number:number], flat[number:]
		}
	}
	return flat, true
}
