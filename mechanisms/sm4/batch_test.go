package sm4

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/itemwise"
)

// portableLanes runs the logic of the lanes on any processor, one lane after another.
type portableLanes [itemwise.GroupSize]*Key

func (p *portableLanes) expand(keys *row) {
	for i := range p {
		p[i] = New(make([]byte, MemorySize), keys[i][:])
	}
}

func (p *portableLanes) crypt(blocks *row, decrypt bool) {
	for i, key := range p {
		if decrypt {
			key.Decrypt(blocks[i][:], blocks[i][:])
		} else {
			key.Encrypt(blocks[i][:], blocks[i][:])
		}
	}
}

func (p *portableLanes) wipe() { clear(p[:]) }

func (*portableLanes) hasherOf(key *Key) hasher {
	var h bitwiseHasher
	key.Encrypt(h[:], h[:])
	return h
}

// bitwiseHasher is GCM's H, and algorithm 1 of NIST SP 800-38D.
type bitwiseHasher block

func (h bitwiseHasher) ghash(sum *block, blocks []byte) {
	for ; len(blocks) > 0; blocks = blocks[BlockSize:] {
		var z block
		v := block(h)
		for bit := range 128 {
			add, carry := (sum[15-bit/8]^blocks[bit/8])>>(7-bit%8)&1, v[15]&1
			for i := 15; i >= 0; i-- {
				if z[15-i] ^= v[i] * add; i > 0 {
					v[i] = v[i]>>1 | v[i-1]<<7
				}
			}
			v[0] = v[0]>>1 ^ 0xe1*carry
		}
		*sum = z
	}
}

func catalogOn(newEngine func() laneEngine) *mechanisms.Catalog {
	return mechanisms.NewCatalog(itemwise.Add(singleCalls(), batches(newEngine)...))
}

func runOn(t *testing.T, c *mechanisms.Catalog, id uint32, call mechanisms.Batch) *mechanisms.Batch {
	b, _ := c.Batch(id)
	if err := b.Allocate(&call); err != nil {
		t.Fatal(err)
	} else if err := b.Do(&call); err != nil {
		t.Fatal(err)
	}
	return &call
}

// randomCall has ragged items of up to longest bytes, in steps of unit.
func randomCall(r *rand.Rand, c *mechanisms.Catalog, b *mechanisms.BatchOperation, longest, unit int) mechanisms.Batch {
	call := mechanisms.Batch{Items: 1 + r.IntN(140)}
	for range 5 {
		attrs := ck.Template{ck.Ulong(ck.ClassAttr, ck.ClassSecretKey), ck.Ulong(ck.KeyTypeAttr, ck.KeySM4), ck.Value.Bytes(randomBytes(KeySize))}
		key, _ := c.NewKey(attrs, make([]byte, c.KeyMemory(attrs)))
		call.Keys = append(call.Keys, key)
	}
	for range call.Items {
		call.KeyIndex = append(call.KeyIndex, r.Uint32N(5))
	}
	for _, field := range b.In {
		items := make([][]byte, call.Items)
		for i := range items {
			if items[i] = randomBytes(r.IntN(longest+1) / unit * unit); field.Width > 0 {
				items[i] = randomBytes(field.Width)
				copy(items[i][i%16/2:], bytes.Repeat([]byte{0xff}, i%3*8)) // so that counters carry
			}
		}
		if call.In = append(call.In, batch.Of(items...)); field.Width > 0 {
			call.In[len(call.In)-1] = batch.Fixed(bytes.Join(items, nil), field.Width)
		}
	}
	return call
}

func TestLanesAgreeWithSingleCalls(t *testing.T) {
	r, single := rand.New(rand.NewPCG(1, 2)), catalogOn(nil)
	engines := map[string]*mechanisms.Catalog{"best": catalogOn(vectorLanes()), "portable": catalogOn(func() laneEngine { return new(portableLanes) })}
	compare := func(b *mechanisms.BatchOperation, call mechanisms.Batch) *mechanisms.Batch {
		want := runOn(t, single, b.ID, call)
		for name, c := range engines {
			got := runOn(t, c, b.ID, call)
			if !bytes.Equal(got.Status, want.Status) || len(b.Out) > 0 && !bytes.Equal(got.Out[0].Data, want.Out[0].Data) {
				t.Fatalf("%s differs on the %s lanes, for %d items", b.Name, name, call.Items)
			}
		}
		return want
	}
	all := single.Batches()
	for i := 0; i < len(all); i += 2 {
		for round := range 12 {
			call := randomCall(r, single, all[i], []int{16, 70, 300}[round%3], []int{1, BlockSize}[round%2])
			made := compare(all[i], call)
			if len(all[i+1].In) == len(call.In) {
				call.In = call.In[:len(call.In)-1]
			}
			call.In = append(call.In, made.Out[0])
			if undone := compare(all[i+1], call); !bytes.Equal(undone.Status, made.Status) {
				t.Fatalf("%s does not take what %s gives", all[i+1].Name, all[i].Name)
			}
			for at := r.IntN(50); at < len(made.Out[0].Data); at += 1 + r.IntN(200) {
				made.Out[0].Data[at] ^= 1
			}
			compare(all[i+1], call)
		}
	}
}
