package ecbatch

import (
	"bytes"
	"encoding/hex"
	"errors"
	"slices"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/batch"
)

// An example is a known signature, with its private key, and Z if the scheme has one.
type example struct{ d, z, message, signature string }

func fromHex(text string) []byte {
	data, _ := hex.DecodeString(text)
	return data
}

const selfTestItems = 64

// selfTest has the card accept the example and refuse an altered one, and the CPU accept what the
// card signs. It also leaves the generator's table on the card.
func (c *Curve) selfTest(run gpu.Runner) error {
	const items = selfTestItems
	e := c.example
	secret, public := make([]byte, c.Size()), make([]byte, 2*c.Size())
	if err := errors.Join(c.Prepare(secret, fromHex(e.d)), c.PublicKey(public, fromHex(e.d))); err != nil {
		return err
	}
	in := c.suited(&Input{Items: items, Data: batch.Shared([]byte(e.message)), Z: batch.Shared(fromHex(e.z)), Messages: true})
	signatures, status := batch.Blank(items, 2*c.Size()), make([]batch.Status, items)
	if err := run(c.signJob(signatures, &Keys{One: secret}, in)); err != nil {
		return err
	}
	copy(signatures.At(0), fromHex(e.signature))
	err := checkVerdicts(run, c.verifyJob(status, &Keys{One: public}, in, signatures, nil), signatures)
	for i := 0; err == nil && i < len(c.chains); i++ {
		err = c.chains[i].selfTest(run, secret, public)
	}
	return err
}

// checkVerdicts spoils one of the signatures that a job verifies. The CPU and the card must refuse just that.
func checkVerdicts(run gpu.Runner, job *gpu.Job, signatures batch.Column) error {
	signatures.At(1)[40] ^= 1
	status, want := job.Status, make([]batch.Status, job.Items)
	want[1] = batch.Rejected
	if job.CPU(0, job.Items); !bytes.Equal(status, want) || bytes.Equal(signatures.At(2), signatures.At(3)) {
		return errors.New("its signatures are wrong")
	}
	slices.Reverse(status)
	if err := run(job); err != nil {
		return err
	}
	if !bytes.Equal(status, want) {
		return errors.New("its verdicts are wrong")
	}
	return nil
}
