package catalog_test

import (
	"testing"

	"github.com/emmansun/gmsm/sm2"
	"github.com/emmansun/gmsm/smx509"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/catalog"
)

func TestGeneratedBatchUnwrapsToItsPublicKeys(t *testing.T) {
	gputest.Everywhere(t, []string{"sm2"}, testGeneratedBatches)
}

func testGeneratedBatches(t *testing.T) {
	for name, c := range map[string]struct {
		keyType ck.KeyType
		wrap    ck.Mechanism
		ivSize  int
	}{
		"sm2-generate": {ck.KeyAES, ck.AESKeyWrapKWP, 0}, "sm2-generate-sm4-kwp": {ck.KeySM4, ck.SM4KeyWrapKWP, 0},
		"sm2-generate-sm4": {ck.KeySM4, ck.SM4CBCPad, 16},
	} {
		b, call := must(catalog.All.BatchNamed(name)), &mechanisms.Batch{Items: 70, Wrapping: secret(c.keyType, noise(16))}
		must(0, b.Allocate(call))
		must(0, b.Do(call))
		wantBytes(t, "statuses", call.Status, make([]byte, call.Items))
		for i := range call.Items {
			iv, wrapped := call.Out[1].At(i)[:c.ivSize], call.Out[1].At(i)[c.ivSize:]
			theirs := must(smx509.ParsePKCS8PrivateKey(must(mech(c.wrap).Run(mechanisms.Decrypt, call.Wrapping, iv, wrapped)))).(*sm2.PrivateKey)
			wantBytes(t, name, must(theirs.ECDH()).PublicKey().Bytes()[1:], call.Out[0].At(i))

			ours := kind(ck.ClassPrivateKey, ck.KeySM2)
			must(0, mech(c.wrap).UnwrapKey(call.Wrapping, iv, wrapped, &ours))
			wantBytes(t, name, unseal(ours).Attribute(ck.ECPoint)[3:], call.Out[0].At(i))
		}
	}
}
