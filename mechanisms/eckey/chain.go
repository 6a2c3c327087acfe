package eckey

import (
	"cmp"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/ec"
	"github.com/warphsm/warphsm/mechanisms/ecbatch"
	"github.com/warphsm/warphsm/mechanisms/stream"
	"github.com/warphsm/warphsm/scheduler"
)

// A chain is a signature that blockchains make on secp256k1. Its batches take messages of 32 bytes.
type chain struct {
	*ecbatch.Chain
	anyLength bool // whether a single call takes others too
}

// ChainMechanisms describes ECDSA with a recovery ID, and BIP-340.
func ChainMechanisms() []*mechanisms.Mechanism {
	xOnly := mechanisms.Field{Name: "public key", Width: ec.ScalarSize}
	return []*mechanisms.Mechanism{
		chain{ecbatch.Recoverable, false}.describe(ck.ECDSARecoverable, 0x226, "secp256k1-recoverable", "digest", Secp256k1.PublicField()),
		chain{ecbatch.BIP340, true}.describe(ck.BIP340, 0x229, "secp256k1-bip340", "message", xOnly),
	}
}

func (c chain) describe(id ck.Mechanism, firstBatch uint32, name, input string, public mechanisms.Field) *mechanisms.Mechanism {
	start := func(key *mechanisms.Key, _ []byte) (mechanisms.Operation, error) {
		if c.anyLength {
			return mechanisms.StartSigning(key, c, nil).TakeMessage(), nil
		}
		return mechanisms.StartSigning(key, c, nil), nil
	}
	m := &mechanisms.Mechanism{ID: id, Keys: []ck.KeyType{ck.KeyEC}, Suits: Secp256k1.suits, Sign: start, Verify: start}
	batches := signatureBatches{Secp256k1, c.Chain.Size, public, c.signAll, c.verifyAll}
	batches.add(m, firstBatch, name, mechanisms.Field{Name: input, Width: ec.ScalarSize}).Framing = stream.Framing(ec.ScalarSize)
	return m
}

func (c chain) Size(*mechanisms.Key) int { return c.Chain.Size }

func (c chain) checkLength(message []byte) error {
	if c.anyLength {
		return nil
	}
	return mechanisms.CheckDigestSize(message, ec.ScalarSize)
}

func (c chain) Sign(key *mechanisms.Key, out, message []byte) (int, error) {
	if err := c.checkLength(message); err != nil {
		return 0, err
	}
	c.SignRange(batch.Shared(out), func(int) []byte { return key.Scratch }, batch.Shared(message), 0, 1)
	return len(out), nil
}

func (c chain) Verify(key *mechanisms.Key, message, signature []byte) error {
	if err := cmp.Or(c.checkLength(message), mechanisms.CheckSignatureSize(signature, c.Chain.Size)); err != nil {
		return err
	}
	var status [1]batch.Status
	c.VerifyRange(status[:], func(int) []byte { return Of(key).Public }, batch.Shared(message), batch.Shared(signature), 0, 1)
	return mechanisms.Verdict(status[0] == batch.OK)
}

func (c chain) signAll(call *mechanisms.Batch) error {
	scheduler.AllOK(call.Status)
	return c.Chain.Sign(call.Out[0], PartOfKeys(call, func(key *mechanisms.Key) []byte { return key.Scratch }), call.Items, call.In[0])
}

func (c chain) verifyAll(call *mechanisms.Batch) error {
	return c.Chain.Verify(call.Status[:call.Items], PublicKeys(call), call.In[0], call.In[1])
}
