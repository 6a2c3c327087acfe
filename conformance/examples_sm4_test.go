package conformance

import (
	"testing"

	"github.com/warphsm/warphsm/ck"
)

// No standard has a whole example of these two modes with SM4.
func TestSM4VariantsPassPublishedExamples(t *testing.T) {
	o := newOwner(t)
	both := func(call ck.Call, key ck.Handle, plain, sealed string) {
		o.gives(call.Mechanism, unhex(sealed))(o.Encrypt(call, key, nil, unhex(plain)))
		o.gives(call.Mechanism, unhex(plain))(o.Decrypt(call, key, nil, unhex(sealed)))
	}
	// The example of GB/T 32907, and behind it the block of padding as OpenSSL encrypts it.
	both(ck.Call{Mechanism: ck.SM4ECBPad}, o.secret(ck.KeySM4, unhex(sm4Example)), sm4Example,
		"681edf34d206965e86b3e94f536e4246"+"002a8a4efa863ccad024ac0300bb40d2")
	// The inputs of GB/T 17964-2021, B.7, with the result that OpenSSL publishes for IEEE 1619's tweaks.
	both(ck.Call{Mechanism: ck.SM4XTSIEEE, Param: unhex("f0f1f2f3f4f5f6f7f8f9fafbfcfdfeff")}, o.secret(ck.KeySM4XTS, unhex(nistKey+nistIV)),
		nistBlock+"ae2d8a571e03ac9c9eb76fac45af8e5130c81c46a35ce411e5fbc1191a0a52eff69f2445df4f9b17",
		"e9538251c71d7b80bbe4483fef497bd1b3db1a3e60408c575d63ff7db39f83260869f9e2585fec9f0b863bf8fd784b8627d16c0db6d2cfc7")
}
