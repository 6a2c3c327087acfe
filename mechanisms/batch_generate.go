package mechanisms

import (
	"bytes"
	"crypto/rand"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms/ec"
	"github.com/warphsm/warphsm/mechanisms/ecbatch"
)

// sm2PKCS8Size is the length of an SM2 private key as C_WrapKey encodes it.
const sm2PKCS8Size = 138

func init() {
	registerBulk(
		sm2Generation(0x110, "sm2-generate", ck.KeyAES, ck.AESKeyWrapKWP, 0, semiblock+roundUp(sm2PKCS8Size, semiblock)),
		sm2Generation(0x114, "sm2-generate-sm4", ck.KeySM4, ck.SM4CBCPad, blockSize, roundUp(sm2PKCS8Size+1, blockSize)),
	)
}

// sm2Generation makes pairs that are no objects. Each private key leaves as a fresh IV, if the
// mechanism takes one, and then what C_UnwrapKey reads.
func sm2Generation(id uint32, name string, wrapping ck.KeyType, wrap ck.Mechanism, ivSize, wrappedSize int) *Bulk {
	return &Bulk{
		ID: id, Name: name, Wrapping: []ck.KeyType{wrapping},
		Out: []Field{publicField, {Name: "wrapped key", Width: ivSize + wrappedSize}},
		Run: func(call *Call) error {
			m, err := Lookup(wrap)
			if err != nil {
				return err
			}
			encode := sm2Encoder()
			return ecbatch.GenerateSM2(call.Out[0], call.Items, func(i int, d []byte) {
				out, plain := call.Out[1].At(i), encode(d, call.Out[0].At(i))
				defer clear(plain)
				_, _ = rand.Read(out[:ivSize])
				wrapped, err := m.Run(Wrap, call.Wrapping, out[:ivSize], plain)
				if call.Status[i] = batch.OK; err != nil || copy(out[ivSize:], wrapped) != wrappedSize {
					call.Status[i] = batch.KeyUnusable
				}
			})
		},
	}
}

// sm2Encoder returns a quick marshalEC. All SM2 keys encode alike but for their two values.
func sm2Encoder() func(d, public []byte) []byte {
	mark := bytes.Repeat([]byte{0xdd}, ec.ScalarSize)
	pattern, _ := marshalEC(&Key{Value: mark, Parsed: &ecKey{curve: curveSM2, public: make([]byte, ec.PointSize)}})
	at := bytes.Index(pattern, mark)
	return func(d, public []byte) []byte {
		encoded := bytes.Clone(pattern)
		copy(encoded[at:], d)
		copy(encoded[len(encoded)-ec.PointSize:], public)
		return encoded
	}
}
