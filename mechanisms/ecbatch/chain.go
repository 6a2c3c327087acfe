package ecbatch

import (
	"slices"
	"time"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms/ec"
	"github.com/warphsm/warphsm/scheduler"
)

// A Chain runs batches of a signature of ec.Chain, on messages of 32 bytes. Its kernels are in gpu/kernels/chains.cuh.
type Chain struct {
	*ec.Chain
	curve *Curve
	// params is the number of the scheme there.
	params                   []byte
	sign, verify, verifyComb *gpu.Kernel
}

// The chains' signatures.
var (
	Recoverable = Secp256k1.newChain(ec.Recoverable, "sign_recoverable", 0)
	BIP340      = Secp256k1.newChain(ec.BIP340, "sign_bip340", 1)
)

func (c *Curve) newChain(scheme *ec.Chain, sign string, number byte) *Chain {
	chain := &Chain{
		scheme, c, []byte{number}, c.kernel(sign, 2*time.Microsecond, 150*time.Microsecond),
		c.kernel("verify_chain", 10*time.Microsecond, time.Millisecond), c.kernel("verify_chain", 3*time.Microsecond, 200*time.Microsecond),
	}
	chain.sign.Group, c.chains = group, append(c.chains, chain)
	return chain
}

func (c *Chain) job(kernel *gpu.Kernel, keys *Keys, items int, messages batch.Column) *gpu.Job {
	job := c.curve.job(kernel, keys, &Input{Items: items, Data: messages})
	job.Params = c.params
	return job
}

// Sign writes a signature for each item.
func (c *Chain) Sign(signatures batch.Column, secrets Keys, items int, messages batch.Column) error {
	return scheduler.Run(c.signJob(signatures, &secrets, items, messages))
}

func (c *Chain) signJob(signatures batch.Column, secrets *Keys, items int, messages batch.Column) *gpu.Job {
	job := c.job(c.sign, secrets, items, messages)
	job.Out = []batch.Column{signatures}
	job.CPU = func(from, to int) { c.SignRange(signatures, secrets.from(0), messages, from, to) }
	job.Expect = func(x *gpu.Sample) {
		var k gpu.Number
		secret, message := secrets.at(x.Item), messages.At(x.Item)
		c.curve.drawScalar(k[:], x.Random, uint32(c.params[0])<<16, secret[:ec.ScalarSize], message)
		c.SignWith(x.Out[0].Data, secret, message, k[:])
	}
	return job
}

// Verify sets each item's status: OK, Rejected, or Malformed for a key that is off the curve.
func (c *Chain) Verify(status []batch.Status, publics Keys, messages, signatures batch.Column) error {
	if publics.One != nil {
		point := make([]byte, ec.PointSize)
		c.Lift(point, publics.One)
		publics.One = point
	}
	return scheduler.Run(c.verifyJob(status, &publics, messages, signatures, c.curve.tableOf(publics.One, len(status))))
}

func (c *Chain) verifyJob(status []batch.Status, publics *Keys, messages, signatures batch.Column, comb *gpu.Table) *gpu.Job {
	job := c.job(c.verify, publics, len(status), messages)
	c.curve.judging(job, status, publics, signatures, comb, c.verifyComb)
	job.CPU = func(from, to int) { c.VerifyRange(status, publics.from(0), messages, signatures, from, to) }
	job.Expect = func(x *gpu.Sample) {
		c.VerifyRange(x.Status, publics.from(x.Item), messages.From(x.Item), signatures.From(x.Item), 0, 1)
	}
	return job
}

// selfTest takes the secret and the public key of the curve's example.
func (c *Chain) selfTest(run gpu.Runner, d, public []byte) error {
	signatures, status, message := batch.Blank(selfTestItems, c.Size), make([]batch.Status, selfTestItems), batch.Shared(public[:ec.ScalarSize])
	if err := run(c.signJob(signatures, &Keys{One: slices.Concat(d, public)}, selfTestItems, message)); err != nil {
		return err
	}
	return checkVerdicts(run, c.verifyJob(status, &Keys{One: public}, message, signatures, nil), signatures)
}
