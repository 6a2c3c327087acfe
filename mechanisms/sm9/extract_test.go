package sm9

import (
	"bytes"
	"encoding/asn1"
	"fmt"
	"math/big"
	"slices"
	"testing"

	gmsm3 "github.com/emmansun/gmsm/sm3"
	gmsm "github.com/emmansun/gmsm/sm9"

	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms/sm9/bn"
	"github.com/warphsm/warphsm/mechanisms/sm9/sm9test"
	"github.com/warphsm/warphsm/scheduler"
)

// In a large batch a thread has several identities, which share inversions. Two of these fail.
func TestExtractionInGroups(t *testing.T) {
	gputest.Use(t, "sm9")
	w, items := newWorld(t, 0, Scheduled), 1601
	if gputest.OnCard() {
		items = 600_001
	}
	identities := make([][]byte, items)
	for i := range identities {
		identities[i] = fmt.Appendf(nil, "device %d", i)
	}
	identities[700] = nil
	for op, size := range map[*Operation]int{ExtractSigning: SigningKeySize, ExtractDecryption: DecryptionKeySize} {
		master := masterWhose(op, identities[900], nil)
		want := failures{700: batch.Malformed, 900: batch.KeyUnusable}
		got := w.do(op.Run, w.job(only(master), identities).widths(size), want)[0]
		onCPU := w.job(only(master), identities).widths(size)
		scheduler.Parallel(items, 64, op.launch(onCPU).CPU)
		if !bytes.Equal(slices.Concat(got...), onCPU.Out[0].Data) {
			t.Errorf("%s differs from the CPU", op.kernel.Name)
		}
		job, transport := w.job(only(master), identities).widths(DeliveryOverhead+size), w.bytes(16)
		job.Delivery = DeviceDelivery(transport)
		delivered := w.do(op.Run, job, want)[0]
		for i := 0; i < items && !t.Failed(); i++ { // not in Parallel, where the reference's allocations would be slow
			if want[i] == batch.OK {
				w.same("delivered key", i, delivered[i], sm9test.Wrap(got[i], sm9test.DeviceSecret(transport, identities[i]), delivered[i], identities[i]))
			}
		}
	}
}

// The last addition meets an equal point if the scalar is twice the last row's term, whose
// digit is one of twelve.
func TestExtractionWhoseLastAdditionIsADoubling(t *testing.T) {
	gputest.Use(t, "sm9")
	w, identity := newWorld(t, 0, Scheduled), []byte("Alice")
	for digit := int64(-63); digit <= -41; digit += 2 {
		k := new(big.Int).Lsh(big.NewInt(2*digit), 252)
		master := masterWhose(ExtractSigning, identity, k)
		theirs := must(gmsm.UnmarshalSignMasterPrivateKeyASN1(must(asn1.Marshal(new(big.Int).SetBytes(master.Secret)))))
		got := w.do(ExtractSigning.Run, w.job(only(master), row(identity)).widths(SigningKeySize), nil)[0][0]
		w.same("the key for digit", int(digit), got, must(theirs.GenerateUserKey(identity, SigningHID)).Bytes())
	}
}

// masterWhose returns the master key that multiplies the generator by k for an identity, or with
// nil, the one whose t1 is zero there.
func masterWhose(op *Operation, identity []byte, k *big.Int) *Key {
	hid, size := byte(SigningHID), DecryptionKeySize-1
	if op == ExtractDecryption {
		hid, size = EncryptionHID, SigningKeySize-1
	}
	h, one := new(big.Int).SetBytes(gmsm3.Kdf(slices.Concat([]byte{1}, identity, []byte{hid}), bn.WideSize)), big.NewInt(1)
	secret := h.Neg(h.Add(h.Mod(h, new(big.Int).Sub(order, one)), one)) // -H1(identity‖hid)
	if k != nil {                                                       // k = s/(h + s), so s = -h·k/(k - 1)
		secret.Mul(secret.Mul(secret, k), new(big.Int).ModInverse(new(big.Int).Sub(k, one), order))
	}
	master, _ := exampleMaster(secret.Mod(secret, order).Text(16), hid, size)
	return master
}
