package conformance

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/rand"
	"encoding/asn1"
	"math/big"
	"path/filepath"
	"testing"

	"github.com/emmansun/gmsm/sm2"
	"github.com/emmansun/gmsm/sm3"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/client"
)

func TestTheBatchExample(t *testing.T) {
	h := programHome(t)
	example := h.Compile("examples/batch.c", h.Library, "-Wl,-rpath,"+filepath.Dir(h.Library))
	if got, want := h.Run(example, "1000"), "item 500 has status 1\n999 of 1000 signatures are valid\n"; got != want {
		t.Errorf("got %q", got)
	}
}

// oracleKey returns a token's SM2 public key as gmsm takes it.
func (c *caller) oracleKey(key ck.Handle) *ecdsa.PublicKey {
	var point []byte
	c.got(asn1.Unmarshal(c.get(key, ck.ECPoint), &point))
	public, err := sm2.NewPublicKey(point)
	c.Check(err)
	return public
}

func (c *caller) signingBatch(items int) *client.Batch {
	digests := make([]byte, 32*items)
	rand.Read(digests)
	return &client.Batch{Operation: "sm2-sign", Items: items, Keys: []ck.Handle{c.private}, In: []client.Column{client.Fixed(digests, 32)}}
}

// checkSignatures has gmsm verify a signing batch. The keys are the public halves of the batch's.
func (c *caller) checkSignatures(b *client.Batch, keys ...ck.Handle) {
	c.T.Helper()
	for i := range b.Items {
		key := keys[0]
		if b.KeyIndex != nil {
			key = keys[b.KeyIndex[i]]
		}
		r, s := new(big.Int).SetBytes(b.Out[0].At(i)[:32]), new(big.Int).SetBytes(b.Out[0].At(i)[32:])
		if b.Status[i] != client.OK || !sm2.Verify(c.oracleKey(key), b.In[0].At(i), r, s) {
			c.T.Fatalf("item %d has status %d, or a wrong signature", i, b.Status[i])
		}
	}
}

func TestABatchTakesAKeyForEachItemAndRecordsWithGaps(t *testing.T) {
	c := newCaller(t)
	public, private := c.pair(ck.SM2KeyPairGen)
	const items, stride = 37, 32 + 64 + 3
	records := c.got(c.Session.Library.Alloc(items * stride))
	rand.Read(records)
	before := bytes.Clone(records)
	b := &client.Batch{
		Operation: "sm2-sign", Items: items, Keys: []ck.Handle{c.private, private}, KeyIndex: make([]uint32, items),
		In:  []client.Column{{Data: records, Width: 32, Stride: stride}},
		Out: []client.Column{{Data: records[32:], Width: 64, Stride: stride}},
	}
	for i := range b.KeyIndex {
		b.KeyIndex[i] = uint32(i % 3 % 2)
	}
	c.Check(c.Session.Run(b))
	c.checkSignatures(b, c.public, public)
	for i := range records {
		if at := i % stride; (at < 32 || at >= 96) && records[i] != before[i] {
			t.Fatalf("byte %d lies outside the output, and changed", i)
		}
	}
	c.Check(c.Session.Library.Free(records))
	expectCode(t, "freeing twice", c.Session.Library.Free(records), ck.ArgumentsBad)
}

func TestABatchTakesItemsOfAnyLength(t *testing.T) {
	c := newCaller(t)
	messages := [][]byte{[]byte("abc"), {}, make([]byte, 100_000), aDigest}
	b := &client.Batch{Operation: "sm3", Items: len(messages), In: []client.Column{client.Of(messages...)}}
	c.Check(c.Session.Run(b))
	for i, message := range messages {
		c.equal("a digest", b.Out[0].At(i), new(sm3.Sum(message))[:])
	}
}

func TestSubmittedBatchesAreCollectedInAnyOrder(t *testing.T) {
	c := newCaller(t)
	var err error
	before := c.counter("vendor_items")
	batches, pending := make([]*client.Batch, 8), make([]*client.Pending, 8)
	for i := range batches {
		batches[i] = c.signingBatch(10)
		pending[i], err = c.Submit(batches[i])
		c.Check(err)
	}
	c.Await("the first batch", pending[0].Done)
	for i := len(batches) - 1; i >= 0; i-- {
		c.Check(pending[i].Wait())
		c.checkSignatures(batches[i], c.public)
	}
	if items := c.counter("vendor_items") - before; items != 80 {
		t.Errorf("%d items were counted", items)
	}
}

func TestClosingASessionFinishesItsBatches(t *testing.T) {
	c := newCaller(t)
	b := c.signingBatch(3000)
	b.Status = bytes.Repeat([]byte{0xff}, b.Items)
	b.Out = []client.Column{client.Fixed(make([]byte, 64*b.Items), 64)}
	pending, err := c.Submit(b)
	c.Check(err)
	c.Check(c.Close())
	if i := b.Failed(); i >= 0 {
		t.Errorf("item %d has status %d", i, b.Status[i])
	}
	c.refused(ck.SessionHandleInvalid, pending.Wait())
}

func TestAMisshapenBatchIsRefused(t *testing.T) {
	c := newCaller(t)
	for name, bad := range map[string]struct {
		want  ck.Error
		spoil func(*client.Batch)
	}{
		"unknown operation": {ck.MechanismInvalid, func(b *client.Batch) { b.Operation = "sm2" }},
		"no key":            {ck.ArgumentsBad, func(b *client.Batch) { b.Keys = nil }},
		"stale key":         {ck.KeyHandleInvalid, func(b *client.Batch) { b.Keys[0] = 0 }},
		"key index":         {ck.ArgumentsBad, func(b *client.Batch) { b.KeyIndex = []uint32{0, 0, 1} }},
		"parameter":         {ck.MechanismParamInvalid, func(b *client.Batch) { b.Param = aDigest }},
		"missing column":    {ck.ArgumentsBad, func(b *client.Batch) { b.In = nil }},
		"cut-off input":     {ck.DataLenRange, func(b *client.Batch) { b.In[0].Data = b.In[0].Data[1:] }},
		"wrong width":       {ck.DataLenRange, func(b *client.Batch) { b.In[0].Width = 31 }},
		"huge stride":       {ck.ArgumentsBad, func(b *client.Batch) { b.In[0].Stride = -1 }},
		"short output":      {ck.BufferTooSmall, func(b *client.Batch) { b.Out[0].Data = b.Out[0].Data[1:] }},
	} {
		b := c.signingBatch(3)
		b.Out = []client.Column{client.Fixed(make([]byte, 3*64), 64)}
		bad.spoil(b)
		expectCode(t, name, c.Session.Run(b), bad.want)
	}
}
