// Package aes describes AES, which comes from the standard library.
package aes

import (
	"crypto/aes"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/itemwise"
	"github.com/warphsm/warphsm/mechanisms/modes"
)

// Algorithm describes the key type and its mechanisms.
func Algorithm() mechanisms.Algorithm {
	keys := mechanisms.SecretKeyType(ck.KeyAES, 16, 32, 8)
	keys.Prepare = func(key *mechanisms.Key) (err error) {
		key.Parsed, err = aes.NewCipher(key.Value)
		return err
	}
	a := modes.Cipher{
		Keys: keys, Generate: ck.AESKeyGen,
		CMAC: ck.AESCMAC, CMACGeneral: ck.AESCMACGeneral, DeriveECB: ck.AESECBEncryptData, DeriveCBC: ck.AESCBCEncryptData,
		ECB: ck.AESECB, CBC: ck.AESCBC, CBCPad: ck.AESCBCPad, CTR: ck.AESCTR, GCM: ck.AESGCM,
	}.Algorithm(
		modes.KeyWrap(ck.AESKeyWrap, ck.KeyAES), modes.PaddedKeyWrap(ck.AESKeyWrapKWP, ck.KeyAES),
		// SoftHSM and the clients written for it mean RFC 5649 by CKM_AES_KEY_WRAP_PAD.
		modes.PaddedKeyWrap(ck.AESKeyWrapPad, ck.KeyAES),
	)
	return itemwise.Add(a,
		itemwise.Pair{ID: 0x506, Name: "aes-gcm", Mechanism: ck.AESGCM, IVSize: 12, TagSize: aes.BlockSize},
		itemwise.Pair{ID: 0x510, Name: "aes-cmac", Mechanism: ck.AESCMAC, TagSize: aes.BlockSize},
	)
}
