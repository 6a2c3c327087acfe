package ecbatch

import (
	"bytes"
	"encoding/hex"
	"errors"
	"slices"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms/ec"
)

// An example is a published signature, with its private key, and Z if the scheme has one.
type example struct{ d, z, message, signature string }

var examples = map[string]example{
	"sm2": { // GB/T 32918.5, appendix A
		"3945208f7b2144b13f36e38ac6d39f95889393692860b51a42fb81ef4df7c5b8",
		"b2e14c5c79c6df5b85f4fe7ed8db7a262b9da7e07ccb0ea9f4747b8ccda8a4f3", "message digest",
		"f5a03b0648d2c4630eeac513e1bb81a15944da3827d5b74143ac7eaceee720b3b1b6aa29df212fd8763182bc0d421ca1bb9038fd1f7f42d4840b69c485bbc1aa",
	},
	"p256": { // RFC 6979, A.2.5
		"c9afa9d845ba75166b5c215767b1d6934e50c3db36e89b127b8a622b120f6721", "", "sample",
		"efd48b2aacb6a8fd1140dd9cd45e81d69d2c877b56aaf991c34d0ea84eaf3716f7cb1c942d657c41d436c7a1b6e29f65f3e900dbb9aff4064dc4ab2f843acda8",
	},
}

func fromHex(text string) []byte {
	data, _ := hex.DecodeString(text)
	return data
}

// selfTest has the card accept the example and refuse an altered one, and the CPU accept what the
// card signs. It also leaves the generator's table on the card.
func (c *Curve) selfTest(run gpu.Runner) error {
	const items = 64
	e := examples[c.program.Name]
	secret, public := make([]byte, ec.SecretSize), make([]byte, ec.PointSize)
	if err := errors.Join(c.Prepare(secret, fromHex(e.d)), c.PublicKey(public, fromHex(e.d))); err != nil {
		return err
	}
	in := &Input{Items: items, Data: batch.Shared([]byte(e.message)), Z: batch.Shared(fromHex(e.z)), Messages: true}
	signatures, status := batch.Blank(items, ec.SignatureSize), make([]batch.Status, items)
	if err := run(c.signJob(signatures, &Keys{One: secret}, in)); err != nil {
		return err
	}
	copy(signatures.At(0), fromHex(e.signature))
	signatures.At(1)[40] ^= 1
	want := make([]batch.Status, items)
	want[1] = batch.Rejected

	job := c.verifyJob(status, &Keys{One: public}, in, signatures, nil)
	if job.CPU(0, items); !bytes.Equal(status, want) || bytes.Equal(signatures.At(2), signatures.At(3)) {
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
