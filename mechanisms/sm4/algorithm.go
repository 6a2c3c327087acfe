package sm4

import (
	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/itemwise"
	"github.com/warphsm/warphsm/mechanisms/modes"
)

// Algorithm describes the key type and its mechanisms.
func Algorithm() mechanisms.Algorithm { return itemwise.Add(singleCalls(), batches(vectorLanes())...) }

func singleCalls() mechanisms.Algorithm {
	keys := mechanisms.SecretKeyType(ck.KeySM4, KeySize, KeySize, 1)
	keys.Scratch, keys.Adopt = func(ck.Template) int { return MemorySize }, adopt
	keys.Prepare = func(key *mechanisms.Key) error {
		key.Parsed = New(key.Scratch, key.Value)
		return nil
	}
	a := modes.Cipher{
		Keys: keys, Generate: ck.SM4KeyGen, Bare: true, UnpaddedWraps: true,
		ECB: ck.SM4ECB, CBC: ck.SM4CBC, CBCPad: ck.SM4CBCPad, CTR: ck.SM4CTR, GCM: ck.SM4GCM,
		CMAC: ck.SM4CMAC, CMACGeneral: ck.SM4CMACGeneral, DeriveECB: ck.SM4ECBEncryptData, DeriveCBC: ck.SM4CBCEncryptData,
	}.Algorithm(append(modes.CBCMAC(ck.SM4CBCMAC, ck.SM4CBCMACGeneral, ck.KeySM4),
		modes.PaddedKeyWrap(ck.SM4KeyWrapKWP, ck.KeySM4), modes.PaddedECB(ck.SM4ECBPad, ck.KeySM4),
		modes.CFB(ck.SM4CFB, ck.KeySM4), modes.OFB(ck.SM4OFB, ck.KeySM4), modes.CCM.Mechanism(ck.SM4CCM, ck.KeySM4),
		mechanisms.SecretKeyGen(ck.SM4XTSKeyGen, ck.KeySM4XTS),
		modes.XTS(ck.SM4XTS, ck.KeySM4XTS, modes.GBTweaks), modes.XTS(ck.SM4XTSIEEE, ck.KeySM4XTS, modes.IEEETweaks),
	)...)
	a.KeyTypes = append(a.KeyTypes, xtsKeys())
	return a
}

// xtsKeys are the key for the data, and then that for the tweak.
func xtsKeys() *mechanisms.KeyType {
	keys := mechanisms.SecretKeyType(ck.KeySM4XTS, 2*KeySize, 2*KeySize, 1)
	keys.Scratch = func(ck.Template) int { return 2 * MemorySize }
	keys.Prepare = func(key *mechanisms.Key) error {
		key.Parsed = &modes.XTSKeys{Data: New(key.Scratch, key.Value[:KeySize]), Tweak: New(key.Scratch[MemorySize:], key.Value[KeySize:])}
		return nil
	}
	return keys
}

// adopt serves pkcs11-tool, which knows no SM4 and so asks for a 16-byte AES key.
func adopt(templates ...*ck.Template) {
	_, keyType := templates[0].Kind()
	if size, _ := templates[0].Ulong(ck.ValueLen); keyType == ck.KeyAES && size == KeySize {
		templates[0].Set(ck.Ulong(ck.KeyTypeAttr, ck.KeySM4))
	}
}
