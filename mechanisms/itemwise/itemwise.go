// Package itemwise describes the batches of ciphers and MACs. Each item is a single call of the mechanism,
// unless the algorithm has a faster way for a group of them.
package itemwise

import (
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/scheduler"
)

const (
	// GroupSize is the most items in a Group.
	GroupSize = 64
	// taskBytes is about what a core takes at a time.
	taskBytes = 256 << 10
)

// A Pair describes two batch operations: to encrypt and decrypt, or to sign and verify.
type Pair struct {
	ID        uint32 // of the first
	Name      string
	Mechanism ck.Mechanism
	// IVSize and TagSize are 0 where there is none. A cipher with a tag also takes associated data.
	IVSize, TagSize int
	// Diversify, if set, gives each item a key of its own.
	Diversify *Diversify
	// Together, if set, does a whole group and reports true, or does nothing.
	Together func(*Group) bool
}

// Diversify is a derivation from a diversifier of a fixed size.
type Diversify struct {
	Mechanism ck.Mechanism
	Size      int
	// With lends use the derived key.
	With func(base *mechanisms.Key, diversifier []byte, use func(*mechanisms.Key) error) error
}

// A Group is some items of a batch, whose statuses are OK so far. The columns that the batch lacks are nil.
type Group struct {
	*mechanisms.Batch
	From, To                                        int
	Use                                             mechanisms.Use
	Diversifier, IV, Associated, Input, Tag, Output *batch.Column
}

// Add gives the mechanisms of an algorithm their batches.
func Add(a mechanisms.Algorithm, pairs ...Pair) mechanisms.Algorithm {
	find := func(id ck.Mechanism) *mechanisms.Mechanism {
		return a.Mechanisms[slices.IndexFunc(a.Mechanisms, func(m *mechanisms.Mechanism) bool { return m.ID == id })]
	}
	for _, p := range pairs {
		m, uses := find(p.Mechanism), []mechanisms.Use{mechanisms.Encrypt, mechanisms.Decrypt}
		if m.Supports(mechanisms.Sign) {
			uses = []mechanisms.Use{mechanisms.Sign, mechanisms.Verify}
		}
		for i, use := range uses {
			b, owner := (&operation{p, m, use}).describe(), m
			if b.ID += uint32(i); p.Diversify != nil {
				owner, b.Use, b.Then.Use, b.Then.Mechanism = find(p.Diversify.Mechanism), mechanisms.Derive, use, m.ID
			}
			owner.Batches = append(owner.Batches, b)
		}
	}
	return a
}

type operation struct {
	Pair
	m   *mechanisms.Mechanism
	use mechanisms.Use
}

func (o *operation) isAEAD() bool { return o.TagSize > 0 && o.m.Supports(mechanisms.Encrypt) }

// inputs calls visit on each input column in order, with its place in a group.
func (o *operation) inputs(g *Group, visit func(**batch.Column, mechanisms.Field)) {
	if o.Diversify != nil {
		visit(&g.Diversifier, mechanisms.Field{Name: "diversifier", Width: o.Diversify.Size})
	}
	if o.IVSize > 0 {
		visit(&g.IV, mechanisms.Field{Name: "iv", Width: o.IVSize})
	}
	if o.isAEAD() {
		visit(&g.Associated, mechanisms.Field{Name: "associated data"})
	}
	if o.use == mechanisms.Decrypt {
		visit(&g.Input, mechanisms.Field{Name: "ciphertext"})
	} else {
		visit(&g.Input, mechanisms.MessageField)
	}
	if o.use == mechanisms.Verify {
		visit(&g.Tag, mechanisms.Field{Name: "tag", Width: o.TagSize})
	}
}

func (o *operation) describe() *mechanisms.BatchOperation {
	b := &mechanisms.BatchOperation{ID: o.ID, Name: o.Name + "-" + o.use.String(), Use: o.use, Run: o.run}
	o.inputs(new(Group), func(_ **batch.Column, f mechanisms.Field) { b.In = append(b.In, f) })
	following := func(name string, more int) []mechanisms.Field {
		return []mechanisms.Field{{Name: name, Follows: len(b.In) - 1, Size: func(_ []byte, input int) int { return input + more }}}
	}
	switch o.use {
	case mechanisms.Encrypt:
		b.Out = following("ciphertext", o.TagSize)
	case mechanisms.Decrypt:
		b.Out = following("message", -o.TagSize)
	case mechanisms.Sign:
		b.Out = []mechanisms.Field{{Name: "tag", Width: o.TagSize}}
	}
	return b
}

func (o *operation) run(call *mechanisms.Batch) error {
	all, in := Group{Batch: call, Use: o.use}, call.In
	o.inputs(&all, func(place **batch.Column, _ mechanisms.Field) { *place, in = &in[0], in[1:] })
	if len(call.Out) > 0 {
		all.Output = &call.Out[0]
	}
	scheduler.AllOK(call.Status)
	grain := 1 + taskBytes/(batch.PackedSizes(call.In, call.Items)/call.Items+64)
	if grain > GroupSize/2 {
		grain = mechanisms.RoundUp(grain, GroupSize)
	}
	scheduler.Parallel(call.Items, grain, func(from, to int) {
		g := new(all)
		for g.From = from; g.From < to; g.From = g.To {
			if g.To = min(to, g.From+GroupSize); o.Together == nil || !o.Together(g) {
				o.oneByOne(g)
			}
		}
	})
	return nil
}

func (o *operation) oneByOne(g *Group) {
	for i := g.From; i < g.To; i++ {
		var err error
		if o.Diversify == nil {
			err = o.single(g, i, g.Key(i))
		} else {
			err = o.Diversify.With(g.Key(i), g.Diversifier.At(i), func(key *mechanisms.Key) error { return o.single(g, i, key) })
		}
		switch ck.Code(err) {
		case 0:
		case ck.SignatureInvalid, ck.EncryptedDataInvalid:
			g.Status[i] = batch.Rejected
		default:
			g.Status[i] = batch.Malformed
		}
	}
}

func (o *operation) single(g *Group, i int, key *mechanisms.Key) error {
	var param []byte
	if g.IV != nil {
		param = g.IV.At(i)
	}
	if g.Associated != nil {
		param = ck.Flatten(&ck.GCMParams{IV: param, AAD: g.Associated.At(i), TagBits: 8 * uint64(o.TagSize)})
	}
	op, err := o.m.Start(o.use, key, param)
	if err != nil {
		return err
	}
	defer op.End()
	if g.Tag != nil {
		return op.Verify(g.Input.At(i), g.Tag.At(i))
	}
	_, err = op.Final(g.Output.At(i), g.Input.At(i))
	return err
}
