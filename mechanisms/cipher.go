package mechanisms

import (
	"crypto/aes"
	"crypto/cipher"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms/sm4"
)

// blockSize is that of both AES and SM4.
const blockSize = 16

func init() {
	aesKeys := secretKeyType(ck.KeyAES, 16, 32, 8)
	aesKeys.Prepare = func(key *Key) (err error) {
		key.Parsed, err = aes.NewCipher(key.Value)
		return err
	}
	sm4Keys := secretKeyType(ck.KeySM4, sm4.KeySize, sm4.KeySize, 1)
	sm4Keys.Scratch, sm4Keys.Adopt = sm4.MemorySize, adoptSM4
	sm4Keys.Prepare = func(key *Key) error {
		key.Parsed = sm4.New(key.Scratch, key.Value)
		return nil
	}
	registerKeyType(aesKeys, sm4Keys)

	iv := bytesBetween(blockSize, blockSize)
	for _, c := range []struct {
		key                                  ck.KeyType
		generate, ecb, cbc, cbcPad, ctr, gcm ck.Mechanism
		counter                              func([]byte) (ck.CTRParams, error)
	}{
		{ck.KeyAES, ck.AESKeyGen, ck.AESECB, ck.AESCBC, ck.AESCBCPad, ck.AESCTR, ck.AESGCM, parseCTRParams},
		{ck.KeySM4, ck.SM4KeyGen, ck.SM4ECB, ck.SM4CBC, ck.SM4CBCPad, ck.SM4CTR, ck.SM4GCM, bareCounter},
	} {
		register(
			secretKeyGen(c.generate, c.key),
			cipherMechanism(c.ecb, c.key, nil, encryptECB, decryptECB),
			cipherMechanism(c.cbc, c.key, iv, encryptCBC, decryptCBC),
			cipherMechanism(c.cbcPad, c.key, iv, encryptPadded, decryptPadded).wrapping(),
			cipherMechanism(c.ctr, c.key, parsedByStarter, startCTR(c.counter, ck.DataLenRange), startCTR(c.counter, ck.EncryptedDataLenRange)),
			cipherMechanism(c.gcm, c.key, parsedByStarter, encryptGCM, decryptGCM),
		)
	}
}

// blockOf returns the Parsed form of an AES or SM4 key.
func blockOf(key *Key) cipher.Block {
	block, _ := key.Parsed.(cipher.Block)
	return block
}

// adoptSM4 serves pkcs11-tool, which knows no SM4 and so asks for a 16-byte AES key.
func adoptSM4(templates ...*ck.Template) {
	_, keyType := classAndType(*templates[0])
	if size, _ := templates[0].Ulong(ck.ValueLen); keyType == ck.KeyAES && size == sm4.KeySize {
		templates[0].Set(ck.Ulong(ck.KeyTypeAttr, ck.KeySM4))
	}
}
