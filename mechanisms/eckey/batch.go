package eckey

import (
	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/ecbatch"
	"github.com/warphsm/warphsm/mechanisms/stream"
	"github.com/warphsm/warphsm/scheduler"
)

var hashNames = map[ck.Mechanism]string{ck.SM2SM3: "sm3", ck.ECDSASHA256: "sha256", ck.ECDSASHA384: "sha384"}

// BatchNames returns how the names of the curve's batches of digests and of messages begin, if it has any.
func (c *Curve) BatchNames() (digests, messages string) {
	if c.Own == nil {
		return "", ""
	}
	return c.Name, c.Name + "-" + hashNames[c.Messages]
}

// AddBatches gives the mechanisms for digests and for messages this curve's batches and twins. Prefix,
// unless it is nil, gives what is hashed ahead of each message.
func (c *Curve) AddBatches(digests, messages *mechanisms.Mechanism, prefix func(*mechanisms.Batch) batch.Column) {
	if c.Own == nil {
		return
	}
	ofDigests, ofMessages := c.BatchNames()
	short := signatures{Curve: c}.batches().add(digests, c.firstBatch, ofDigests, mechanisms.Field{Name: "digest", Width: c.Size})
	s := signatures{c, true, prefix}
	long := s.batches().add(messages, c.firstBatch+3, ofMessages, mechanisms.MessageField)
	short.Framing, long.Framing, long.Condense, long.Condensed = stream.Framing(c.Size), stream.Prefixed, s.condense, short
}

// PublicField is a column of points.
func (c *Curve) PublicField() mechanisms.Field {
	return mechanisms.Field{Name: "public key", Width: 2 * c.Size}
}

// signatures is one signature mechanism on one curve, in batches.
type signatures struct {
	*Curve
	messages bool
	prefix   func(*mechanisms.Batch) batch.Column
}

func (s signatures) batches() signatureBatches {
	return signatureBatches{s.Curve, 2 * s.Size, s.PublicField(), s.sign, s.verify}
}

// signatureBatches is what the batch operations of any signature on a curve need.
type signatureBatches struct {
	*Curve
	width        int
	public       mechanisms.Field
	sign, verify func(*mechanisms.Batch) error
}

// add describes signing, verifying with key objects, and verifying with a column of public keys.
func (s signatureBatches) add(m *mechanisms.Mechanism, id uint32, name string, input mechanisms.Field) *mechanisms.Twin {
	signature := mechanisms.Field{Name: "signature", Width: s.width}
	twin := &mechanisms.Twin{Make: &mechanisms.BatchOperation{
		ID: id, Name: name + "-sign", Use: mechanisms.Sign, Suits: s.suits, Param: m.Param,
		In: []mechanisms.Field{input}, Out: []mechanisms.Field{signature}, Run: s.sign,
	}, Check: &mechanisms.BatchOperation{
		ID: id + 1, Name: name + "-verify", Use: mechanisms.Verify, Suits: s.suits, Param: m.Param,
		In: []mechanisms.Field{input, signature}, Run: s.verify,
	}}
	m.Twins, m.Batches = append(m.Twins, twin), append(m.Batches, &mechanisms.BatchOperation{
		ID: id + 2, Name: name + "-verify-public", Param: m.Param,
		In: []mechanisms.Field{input, signature, s.public}, Run: s.verify,
	})
	return twin
}

func (c *Curve) suits(key *mechanisms.Key) error {
	if other := Of(key).Curve; other != c {
		return ck.KeySizeRange.Errorf("this operation takes keys on %s, not on %s", c.Name, other.Name)
	}
	return nil
}

func (s signatures) sign(call *mechanisms.Batch) error {
	scheduler.AllOK(call.Status)
	return s.Own.Sign(call.Out[0], PartOfKeys(call, secretOf), s.input(call))
}

func (s signatures) verify(call *mechanisms.Batch) error {
	return s.Own.Verify(call.Status, PublicKeys(call), s.input(call), call.In[1])
}

func (s signatures) condense(key *mechanisms.Key, param []byte, digests, messages batch.Column, items int) {
	s.Own.Hash(digests, s.input(&mechanisms.Batch{Items: items, Keys: []*mechanisms.Key{key}, Param: param, In: []batch.Column{messages}}))
}

func (s signatures) input(call *mechanisms.Batch) *ecbatch.Input {
	in := &ecbatch.Input{Items: call.Items, Data: call.In[0], Messages: s.messages}
	if s.prefix != nil {
		in.Z = s.prefix(call)
	}
	return in
}

// PartOfKeys returns the same part of each item's key, without copying any.
func PartOfKeys(call *mechanisms.Batch, part func(*mechanisms.Key) []byte) ecbatch.Keys {
	if len(call.Keys) == 1 {
		return ecbatch.Keys{One: part(call.Keys[0])}
	}
	return ecbatch.Keys{Each: func(k int) []byte { return part(call.Keys[k]) }, Index: call.KeyIndex, Count: len(call.Keys)}
}

// PublicKeys returns those of the call's key objects or, if it has none, its last input.
func PublicKeys(call *mechanisms.Batch) ecbatch.Keys {
	if len(call.Keys) > 0 {
		return PartOfKeys(call, func(key *mechanisms.Key) []byte { return Of(key).Public })
	}
	column := call.In[len(call.In)-1]
	if column.Stride == 0 {
		return ecbatch.Keys{One: column.At(0)}
	}
	return ecbatch.Keys{Column: column}
}
