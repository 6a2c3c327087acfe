package sm2

import (
	"bytes"
	"crypto/cipher"
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/ec"
	"github.com/warphsm/warphsm/mechanisms/ecbatch"
	"github.com/warphsm/warphsm/mechanisms/eckey"
	"github.com/warphsm/warphsm/mechanisms/modes"
	"github.com/warphsm/warphsm/scheduler"
)

// All SM2 private keys have one PKCS#8 encoding but for their two values, which these stand for.
var (
	privateMark = bytes.Repeat([]byte{0xdd}, ec.ScalarSize)
	publicMark  = bytes.Repeat([]byte{0xee}, ec.PointSize)
)

func generationBatches() []*mechanisms.BatchOperation {
	key := eckey.SM2.MarshalPKCS8(privateMark, publicMark)
	padding := modes.BlockSize - len(key)%modes.BlockSize
	return []*mechanisms.BatchOperation{
		generation(0x110, "sm2-generate", ck.KeyAES, ck.AESKeyWrapKWP, ecbatch.AESKWP, modes.WrapInPlace, modes.Padded(key)),
		generation(0x115, "sm2-generate-sm4-kwp", ck.KeySM4, ck.SM4KeyWrapKWP, ecbatch.SM4KWP, modes.WrapInPlace, modes.Padded(key)),
		generation(0x114, "sm2-generate-sm4", ck.KeySM4, ck.SM4CBCPad, ecbatch.SM4CBC, wrapEachCBC,
			slices.Concat(make([]byte, modes.BlockSize), key, bytes.Repeat([]byte{byte(padding)}, padding))),
	}
}

// generation makes pairs that are no objects. Each private key is laid out as the pattern, and
// wrapped in place into what C_UnwrapKey reads.
func generation(id uint32, name string, wrapping ck.KeyType, by ck.Mechanism, method ecbatch.WrapMethod,
	wrap func(*mechanisms.Key, []byte, int), pattern []byte,
) *mechanisms.BatchOperation {
	private, public := bytes.Index(pattern, privateMark), bytes.Index(pattern, publicMark)
	return &mechanisms.BatchOperation{
		ID: id, Name: name, Wrapping: []ck.KeyType{wrapping}, WrapsBy: by,
		Yields: mechanisms.YieldsPrivate(ck.KeySM2, ck.ECParams.Bytes(eckey.SM2.Params), ck.Sensitive.Bool(true)),
		Out:    []mechanisms.Field{eckey.SM2.PublicField(), {Name: "wrapped key", Width: len(pattern)}},
		Run: func(call *mechanisms.Batch) error {
			scheduler.AllOK(call.Status)
			return ecbatch.GenerateSM2(call.Out[0], call.Out[1], call.Items, &ecbatch.Wrapping{
				Method: method, Key: call.Wrapping.Value, Pattern: pattern, Private: private, Public: public,
				Wrap: func(keys []byte, size int) { wrap(call.Wrapping, keys, size) },
			})
		},
	}
}

// wrapEachCBC encrypts all keys as one chain. The random block before each becomes its IV.
func wrapEachCBC(key *mechanisms.Key, keys []byte, _ int) {
	cipher.NewCBCEncrypter(modes.BlockOf(key), make([]byte, modes.BlockSize)).CryptBlocks(keys, keys)
}
