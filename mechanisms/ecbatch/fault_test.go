package ecbatch

import (
	"bytes"
	"math/big"
	"slices"
	"testing"
	"time"

	gmsm "github.com/emmansun/gmsm/sm2"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms/ec"
	"github.com/warphsm/warphsm/mechanisms/sm2/scheme"
	"github.com/warphsm/warphsm/scheduler"
)

// A trial makes a job under a key, and another implementation's judge of each result.
type trial func(t *testing.T, o *oracle, d *big.Int, items int) (job *gpu.Job, right func(i int) bool)

func signing(t *testing.T, o *oracle, d *big.Int, items int) (*gpu.Job, func(int) bool) {
	in, out := &Input{Items: items, Data: batch.Fixed(noise(o.Size()*items), o.Size())}, batch.Blank(items, 2*o.Size())
	return o.signJob(out, &Keys{One: o.secret(t, d)}, in), func(i int) bool { return o.Accepts(o.Base(d), in.Data.At(i), out.At(i)) }
}

func verifying(t *testing.T, o *oracle, d *big.Int, items int) (*gpu.Job, func(int) bool) {
	signed, _ := signing(t, o, d, items)
	signed.CPU(0, items)
	status, in := noise(items), &Input{Items: items, Data: signed.In[0]}
	return o.verifyJob(status, &Keys{One: o.Base(d)}, in, signed.Out[0], o.comb(o.Base(d), 8)), func(i int) bool { return status[i] == batch.OK }
}

func precomputing(t *testing.T, o *oracle, d *big.Int, items int) (*gpu.Job, func(int) bool) {
	nonces, digest, signature := batch.Blank(items, 2*o.Size()), noise(o.Size()), make([]byte, 2*o.Size())
	return o.precomputeJob(nonces, items), func(i int) bool {
		return o.Finish(signature, o.secret(t, d), digest, nonces.At(i)) && o.Accepts(o.Base(d), digest, signature)
	}
}

// encrypting has messages of one byte, so that one in 256 must draw its nonce again.
func encrypting(t *testing.T, o *oracle, d *big.Int, items int) (*gpu.Job, func(int) bool) {
	key, err := gmsm.NewPrivateKey(o.Encode(d))
	succeed(t, err)
	out := batch.Blank(items, 1+scheme.Overhead)
	return encryptJob(noise(items), out, &Keys{One: o.Base(d)}, batch.Shared([]byte{7})), func(i int) bool {
		message, err := gmsm.Decrypt(key, out.At(i))
		return err == nil && bytes.Equal(message, []byte{7})
	}
}

func decrypting(t *testing.T, o *oracle, d *big.Int, items int) (*gpu.Job, func(int) bool) {
	sent, _ := encrypting(t, o, d, items)
	sent.CPU(0, items)
	out := batch.Blank(items, 1)
	return decryptJob(noise(items), out, &Keys{One: o.Encode(d)}, sent.Out[0]), func(i int) bool { return out.At(i)[0] == 7 }
}

func TestSampleShowsAWrongTable(t *testing.T) {
	for name, c := range map[string]struct {
		trial
		o     *oracle
		table int
	}{
		"sm2/sign": {signing, oracles[0], 0}, "p256/sign": {signing, oracles[1], 0},
		"sm2/verify_comb": {verifying, oracles[0], 1}, "p256/precompute": {precomputing, oracles[1], 0},
		"p384/sign": {signing, oracles[2], 0}, "secp256k1/verify_comb": {verifying, oracles[3], 1},
		"sm2/generate": {generating(SM4CBC, 16), oracles[0], 0}, "sm2/encrypt": {encrypting, oracles[0], 0},
	} {
		t.Run(name, func(t *testing.T) {
			gputest.Faulty(t, name+" gave a result that differs", programs...)
			job, right := c.trial(t, c.o, c.o.scalar(), 20)
			job.Tables = slices.Clone(job.Tables)
			job.Tables[c.table] = gputest.Misfilled(job.Tables[c.table])
			succeed(t, scheduler.Run(job))
			for i := range job.Items {
				if !right(i) {
					t.Fatalf("item %d is wrong", i)
				}
			}
		})
	}
}

// On a card, the bit spoils about eight of the signatures.
func TestOneFlippedBitOfTheGeneratorsTable(t *testing.T) {
	gputest.Faulty(t, "the GPU is faulty", "sm2")
	o, items, pause := oracles[0], 1000, time.Second
	if gputest.OnCard() {
		items, pause = 1<<22, 0
	}
	d := o.scalar()
	first, _ := signing(t, o, d, 1)
	job, right := signing(t, o, d, items)
	succeed(t, scheduler.Run(first))
	succeed(t, scheduler.Run(gputest.Spoiling(o.generator[0], 64*100, 1)))
	time.Sleep(pause)
	succeed(t, scheduler.Run(job))
	status := noise(items)
	scheduler.Parallel(items, ec.Grain, o.verifyJob(status, &Keys{One: o.Base(d)}, &Input{Items: items, Data: job.In[0]}, job.Out[0], nil).CPU)
	if good := bytes.Count(status, []byte{batch.OK}); good != items || !right(0) || !right(items-1) {
		t.Errorf("%d of %d signatures hold", good, items)
	}
}

func TestPoolDropsItsNoncesWhenAWorkerIsRetired(t *testing.T) {
	gputest.Faulty(t, "differs", "sm2")
	SetPool(16)
	defer SetPool(0)
	o, nonce := oracles[0], make([]byte, 2*ec.ScalarSize)
	o.take(nonce)
	o.pool.awaitFill()
	spare := o.pool.spare
	job, _ := signing(t, o, o.scalar(), 1)
	job.Tables = []*gpu.Table{gputest.Misfilled(job.Tables[0])}
	succeed(t, scheduler.Run(job))
	if o.take(nonce) || len(spare) == 0 || !scheme.IsZero(spare) {
		t.Error("the nonces of the retired worker are still there")
	}
}

// In a batch of one, the sample is the item: so the CPU repeats each rare path of the kernels.
func TestNoInputGetsASoundWorkerRetired(t *testing.T) {
	gputest.Use(t, programs...)
	onEachCurve(func(t *testing.T, o *oracle) {
		for _, e := range o.hardDigests() {
			succeed(t, o.Sign(batch.Blank(1, 2*o.Size()), Keys{One: o.secret(t, plus(o.N, -2))}, &Input{Items: 1, Data: batch.Shared(o.Encode(e))}))
		}
	})(t)
	o := oracles[0]
	job, _ := encrypting(t, o, o.scalar(), 1)
	for range 1500 {
		succeed(t, scheduler.Run(job))
	}
	for _, c := range [][2][]byte{{noise(2 * o.Size()), {1}}, {noise(2 * o.Size()), nil}, {o.Base(small(2)), nil}} {
		succeed(t, EncryptSM2(noise(1), batch.Blank(1, len(c[1])+scheme.Overhead), Keys{One: c[0]}, batch.Shared(c[1])))
	}
}
