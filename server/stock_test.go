package server

import (
	"crypto/rand"
	"math/big"
	"slices"

	"github.com/emmansun/gmsm/sm9"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/catalog"
	"github.com/warphsm/warphsm/token"
)

const (
	stockItems = 1 << 20
	// madeItems is how many of the inputs that must be computed, such as signatures, are distinct.
	madeItems = 1 << 10
)

// goods are one operation's keys, and the columns from which its requests take their items.
type goods struct {
	operation *mechanisms.BatchOperation
	keys      []ck.Handle
	param     []byte
	in        []batch.Column
	// holds, if set, checks one result with gmsm.
	holds func(call *token.Batch, item int) bool
}

// call returns a call with room for its results. Threads take turns among the keys.
func (g *goods) call(thread, items int) *token.Batch {
	shape := mechanisms.Batch{Items: items, Param: g.param, In: slices.Clone(g.in)}
	if err := g.operation.Allocate(&shape); err != nil {
		panic(err)
	}
	call := &token.Batch{Operation: g.operation.ID, Items: items, Param: g.param, In: shape.In, Out: shape.Out, Status: shape.Status}
	if g.keys != nil {
		call.Keys = g.keys[thread%len(g.keys):][:1]
	}
	return call
}

// refill gives a call the items from first on.
func (g *goods) refill(call *token.Batch, first int) {
	for c := range g.in {
		call.In[c] = g.in[c].From(first)
	}
}

// A stock holds the goods of the benchmark's operations, by name.
type stock map[string]*goods

func (s stock) add(u user, operation string, g *goods) *goods {
	var err error
	g.operation, err = catalog.All.BatchNamed(operation)
	check(u.t, err)
	s[operation] = g
	return g
}

// repeated fills a column with copies of its first madeItems.
func repeated(c batch.Column) batch.Column {
	return batch.Fixed(slices.Repeat(c.Data[:madeItems*c.Width], stockItems/madeItems), c.Width)
}

func newStock(u user) stock {
	s, digests := stock{}, batch.Fixed(randomBytes(32*stockItems), 32)
	s.addSM2(u, digests)
	s.addSM9Signing(u, digests)
	s.addSM9Encryption(u)
	return s
}

func (s stock) addSM2(u user, digests batch.Column) {
	pairs, signing := map[ck.Handle]keyPair{}, s.add(u, "sm2-sign", &goods{in: []batch.Column{digests}})
	for range 16 {
		pair := u.generate("sm2")
		pairs[pair.private], signing.keys = pair, append(signing.keys, pair.private)
	}
	signing.holds = func(call *token.Batch, i int) bool {
		return pairs[call.Keys[0]].verifies(call.In[0].At(i), call.Out[0].At(i))
	}
	signed, points := signing.call(0, madeItems), batch.Fixed(make([]byte, 64*madeItems), 64)
	signed.Keys = signing.keys
	for i := range madeItems {
		signed.KeyIndex = append(signed.KeyIndex, uint32(i%len(pairs)))
		point := pairs[signing.keys[i%len(pairs)]].point
		point.X.FillBytes(points.At(i)[:32]) //nolint:staticcheck // the curve is not the standard library's
		point.Y.FillBytes(points.At(i)[32:]) //nolint:staticcheck // likewise
	}
	check(u.t, u.RunBatch(signed))
	s.add(u, "sm2-verify-public", &goods{in: []batch.Column{repeated(digests), repeated(signed.Out[0]), repeated(points)}})
}

var sm9Identity = []byte("alice")

// sm9Keys makes a master key that lets user keys out, and one user key.
func (u user) sm9Keys(generate ck.Mechanism) (public, master, own ck.Handle) {
	kept := ck.Template{ck.Token.Bool(true), ck.Derive.Bool(true)}
	public, master = u.generatePair(generate, kept, append(kept, ck.Sensitive.Bool(false)))
	return public, master, u.made(u.Derive(readWrite, ck.Call{Mechanism: ck.SM9Extract, Param: sm9Identity}, master, kept))
}

func (s stock) addSM9Signing(u user, messages batch.Column) {
	public, master, own := u.sm9Keys(ck.SM9SignMasterKeyPairGen)
	point, err := sm9.UnmarshalSignMasterPublicKeyRaw(u.attributes(public, ck.Value)[0].Value)
	check(u.t, err)
	signed := s.add(u, "sm9-sign", &goods{keys: []ck.Handle{own}, in: []batch.Column{messages}, holds: func(call *token.Batch, i int) bool {
		signature := call.Out[0].At(i)
		return sm9.Verify(point, sm9Identity, 1, call.In[0].At(i), new(big.Int).SetBytes(signature[:32]), signature[32:])
	}}).call(0, madeItems)
	check(u.t, u.RunBatch(signed))
	s.add(u, "sm9-verify", &goods{keys: []ck.Handle{public}, in: []batch.Column{batch.Shared(sm9Identity), repeated(messages), repeated(signed.Out[0])}})
	s.add(u, "sm9-extract-sign", &goods{keys: []ck.Handle{master}, in: []batch.Column{batch.Fixed(messages.Data, 16)}, holds: func(call *token.Batch, i int) bool {
		key, err := sm9.UnmarshalSignPrivateKeyRaw(call.Out[0].At(i))
		if err != nil {
			return false
		}
		key.SetMasterPublic(point)
		signature, err := sm9.SignASN1(rand.Reader, key, sm9Identity)
		return err == nil && sm9.VerifyASN1(point, call.In[0].At(i), 1, sm9Identity, signature)
	}})
}

func (s stock) addSM9Encryption(u user) {
	public, _, own := u.sm9Keys(ck.SM9EncMasterKeyPairGen)
	keyLength := []byte{16, 0, 0, 0}
	made := s.add(u, "sm9-encapsulate", &goods{keys: []ck.Handle{public}, param: keyLength, in: []batch.Column{batch.Shared(sm9Identity)}}).call(0, madeItems)
	check(u.t, u.RunBatch(made))
	s.add(u, "sm9-decapsulate", &goods{keys: []ck.Handle{own}, param: keyLength, in: []batch.Column{repeated(made.Out[0])}})
}
