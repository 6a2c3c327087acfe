package calls

// #include "cryptoki.h"
import "C"

import (
	"unsafe"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/module"
)

// koalSM4GCM is the one vendor number whose clients send a structure with pointers.
const koalSM4GCM ck.Mechanism = 0x8000010F

// maxParamArray bounds what flattening copies.
const maxParamArray = 1 << 28

// A layout reads one C structure. It returns nil if the parameter has another size.
type layout func(r *reader, param []byte) ck.Params

// layouts lists the mechanisms whose parameter is not flat. CK_RSA_PKCS_PSS_PARAMS already is.
var layouts = withMLDSA(map[ck.Mechanism][]layout{
	ck.AESGCM:              {structure(gcm), structure(shortGCM)},
	koalSM4GCM:             {structure(gcm), structure(shortGCM)},
	ck.AESCTR:              {structure(ctr)},
	ck.RSAPKCSOAEP:         {structure(oaep)},
	ck.ECDH1Derive:         {structure(ecdh)},
	ck.ECDH1CofactorDerive: {structure(ecdh)},
	ck.HKDFDerive:          {structure(hkdf)},
	ck.HKDFData:            {structure(hkdf)},
	ck.EdDSA:               {structure(eddsa)},
	ck.RSAAESKeyWrap:       {structure(rsaAES)},
	ck.AESECBEncryptData:   {structure(stringData)},
	ck.AESCBCEncryptData:   {structure(cbcData)},
	ck.ChaCha20Poly1305:    {structure(chaChaPoly)},
})

// readMechanism returns a view of a flat parameter, and a flat copy of any other. It does not look
// at the parameter of a mechanism that takes none, which clients such as PowerDNS leave uninitialised.
func readMechanism(s *module.Session, m *C.CK_MECHANISM, use mechanisms.Use) (ck.Call, error) {
	if id := ck.Mechanism(m.mechanism); m.pParameter == 0 && m.ulParameterLen == 0 || !s.Slot.TakesParam(id, use) {
		return ck.Call{Mechanism: id}, nil
	}
	flat := reader{memory: s.Memory}
	call := ck.Call{Mechanism: ck.Mechanism(m.mechanism), Param: read[byte](&flat, m.pParameter, m.ulParameterLen)}
	if flat.bad {
		return call, ck.MechanismParamInvalid.Errorf("the parameter of %v is NULL or too long", call.Mechanism)
	}
	known := layouts[call.Mechanism]
	if len(call.Param) == 0 || known == nil {
		return call, nil
	}
	r := reader{memory: s.Memory}
	for _, layout := range known {
		if params := layout(&r, call.Param); params != nil && !r.bad {
			call.Param = ck.Flatten(params)
			return call, nil
		}
	}
	return call, ck.MechanismParamInvalid.Errorf("the parameter of %v has the wrong size or a bad pointer", call.Mechanism)
}

func structure[T any](convert func(*reader, *T) ck.Params) layout {
	return func(r *reader, param []byte) ck.Params {
		if uintptr(len(param)) != unsafe.Sizeof(*new(T)) {
			return nil
		}
		return convert(r, (*T)(unsafe.Pointer(&param[0])))
	}
}

func (r *reader) bytes(address C.uintptr_t, length C.ulong) []byte {
	r.bad = r.bad || length > maxParamArray
	return read[byte](r, address, length)
}

func gcm(r *reader, p *C.CK_GCM_PARAMS) ck.Params {
	return shortGCM(r, &C.CK_NSS_GCM_PARAMS{p.pIv, p.ulIvLen, p.pAAD, p.ulAADLen, p.ulTagBits})
}

func shortGCM(r *reader, p *C.CK_NSS_GCM_PARAMS) ck.Params {
	return &ck.GCMParams{IV: r.bytes(p.pIv, p.ulIvLen), AAD: r.bytes(p.pAAD, p.ulAADLen), TagBits: uint64(p.ulTagBits)}
}

func ctr(_ *reader, p *C.CK_AES_CTR_PARAMS) ck.Params {
	return &ck.CTRParams{CounterBits: uint64(p.ulCounterBits), Block: unsafe.Slice((*byte)(&p.cb[0]), len(p.cb))}
}

func oaep(r *reader, p *C.CK_RSA_PKCS_OAEP_PARAMS) ck.Params {
	return &ck.OAEPParams{
		Hash: ck.Mechanism(p.hashAlg), MGF: uint64(p.mgf),
		Source: uint64(p.source), Label: r.bytes(p.pSourceData, p.ulSourceDataLen),
	}
}

func rsaAES(r *reader, p *C.CK_RSA_AES_KEY_WRAP_PARAMS) ck.Params {
	inner := read[C.CK_RSA_PKCS_OAEP_PARAMS](r, p.pOAEPParams, 1)
	if r.bad {
		return nil
	}
	options, _ := oaep(r, &inner[0]).(*ck.OAEPParams)
	return &ck.RSAAESParams{AESKeyBits: uint64(p.ulAESKeyBits), OAEP: *options}
}

func stringData(r *reader, p *C.CK_KEY_DERIVATION_STRING_DATA) ck.Params {
	return &ck.EncryptDataParams{Data: r.bytes(p.pData, p.ulLen)}
}

func cbcData(r *reader, p *C.CK_AES_CBC_ENCRYPT_DATA_PARAMS) ck.Params {
	return &ck.EncryptDataParams{IV: unsafe.Slice((*byte)(&p.iv[0]), len(p.iv)), Data: r.bytes(p.pData, p.length)}
}

func chaChaPoly(r *reader, p *C.CK_SALSA20_CHACHA20_POLY1305_PARAMS) ck.Params {
	return &ck.GCMParams{IV: r.bytes(p.pNonce, p.ulNonceLen), AAD: r.bytes(p.pAAD, p.ulAADLen), TagBits: 128}
}

func ecdh(r *reader, p *C.CK_ECDH1_DERIVE_PARAMS) ck.Params {
	return &ck.ECDHParams{
		KDF:        uint64(p.kdf),
		SharedData: r.bytes(p.pSharedData, p.ulSharedDataLen), PublicData: r.bytes(p.pPublicData, p.ulPublicDataLen),
	}
}

func hkdf(r *reader, p *C.CK_HKDF_PARAMS) ck.Params {
	return &ck.HKDFParams{
		Extract: p.bExtract != 0, Expand: p.bExpand != 0, Hash: ck.Mechanism(p.prfHashMechanism),
		SaltType: uint64(p.ulSaltType), Salt: r.bytes(p.pSalt, p.ulSaltLen), SaltKey: ck.Handle(p.hSaltKey),
		Info: r.bytes(p.pInfo, p.ulInfoLen),
	}
}

func eddsa(r *reader, p *C.CK_EDDSA_PARAMS) ck.Params {
	return &ck.EdDSAParams{Prehash: p.phFlag != 0, Context: r.bytes(p.pContextData, p.ulContextDataLen)}
}
