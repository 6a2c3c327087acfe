package conformance

import (
	"bytes"
	"cmp"
	"crypto/cipher"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/emmansun/gmsm/cbcmac"
	gmcipher "github.com/emmansun/gmsm/cipher"
	"github.com/emmansun/gmsm/sm4"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/client"
	"github.com/warphsm/warphsm/conformance/harness"
)

// A record is one item of a batch of ciphers or MACs.
type record struct{ diversifier, iv, associated, message []byte }

// A gmsmKey is set up once, as a careful user of gmsm would.
type gmsmKey struct {
	cipher.Block
	ecb  cipher.BlockMode
	gcm  cipher.AEAD
	cmac cbcmac.StreamingMAC
}

func newGmsmKey(value []byte) *gmsmKey {
	block, _ := sm4.NewCipher(value)
	gcm, _ := cipher.NewGCM(block)
	return &gmsmKey{block, gmcipher.NewECBEncrypter(block), gcm, cbcmac.NewCMAC(block, 16)}
}

func (k *gmsmKey) derived(r *record, room []byte) cipher.Block {
	k.Encrypt(room, r.diversifier)
	block, _ := sm4.NewCipher(room[:16])
	return block
}

func gmsmCBC(block cipher.Block, r *record, out []byte) []byte {
	cipher.NewCBCEncrypter(block, r.iv).CryptBlocks(out, r.message)
	return out[:len(r.message)]
}

// inGmsm has the work of each batch, for messages of whole blocks.
var inGmsm = map[string]func(k *gmsmKey, r *record, out []byte) []byte{
	"sm4-ecb-encrypt": func(k *gmsmKey, r *record, out []byte) []byte {
		k.ecb.CryptBlocks(out, r.message)
		return out[:len(r.message)]
	},
	"sm4-cbc-encrypt": func(k *gmsmKey, r *record, out []byte) []byte { return gmsmCBC(k.Block, r, out) },
	"sm4-cbc-decrypt": func(k *gmsmKey, r *record, out []byte) []byte {
		cipher.NewCBCDecrypter(k.Block, r.iv).CryptBlocks(out, r.message)
		return out[:len(r.message)]
	},
	"sm4-ctr-encrypt": func(k *gmsmKey, r *record, out []byte) []byte {
		cipher.NewCTR(k.Block, r.iv).XORKeyStream(out, r.message)
		return out[:len(r.message)]
	},
	"sm4-gcm-encrypt": func(k *gmsmKey, r *record, out []byte) []byte {
		return k.gcm.Seal(out[:0], r.iv, r.message, r.associated)
	},
	"sm4-cmac-sign": func(k *gmsmKey, r *record, out []byte) []byte {
		k.cmac.Reset()
		k.cmac.Write(r.message)
		return k.cmac.Sum(out[:0])
	},
	"sm4-cbc-mac-sign": func(k *gmsmKey, r *record, out []byte) []byte { return gmsmCBC(k.Block, r, out)[len(r.message)-16:] },
	"sm4-derive-cmac-sign": func(k *gmsmKey, r *record, out []byte) []byte {
		return cbcmac.NewCMAC(k.derived(r, out), 16).MAC(r.message)
	},
	"sm4-derive-cbc-mac-sign": func(k *gmsmKey, r *record, out []byte) []byte {
		return gmsmCBC(k.derived(r, out), r, out)[len(r.message)-16:]
	},
}

// records is a batch on random inputs and keys, which gmsm has too.
type records struct {
	client.Batch
	items []record
	keys  []*gmsmKey
}

func newRecords(o *caller, name string, keyType ck.KeyType, items, keys, size int) *records {
	source, all := rand.NewChaCha8([32]byte{}), &records{Batch: client.Batch{Operation: name, Items: items}, items: make([]record, items)}
	random := func(n int) []byte {
		b := make([]byte, n)
		_, _ = source.Read(b)
		return b
	}
	for range keys {
		value := random(16)
		all.Keys, all.keys = append(all.Keys, o.importSecret(keyType, value, ck.Derive.Bool(true))), append(all.keys, newGmsmKey(value))
	}
	for range items {
		all.KeyIndex = append(all.KeyIndex, uint32(source.Uint64()%uint64(keys)))
	}
	operations, err := o.Session.Library.Operations()
	o.Check(err)
	for _, field := range operations[slices.IndexFunc(operations, func(o client.Operation) bool { return o.Name == name })].In {
		width := cmp.Or(field.Width, map[string]int{"associated data": 13}[field.Name], size)
		column := client.Fixed(random(items*width), width)
		for i := range all.items {
			r := &all.items[i]
			*cmp.Or(map[string]*[]byte{"diversifier": &r.diversifier, "iv": &r.iv, "associated data": &r.associated}[field.Name], &r.message) = column.At(i)
		}
		all.In = append(all.In, column)
	}
	return all
}

func TestSM4BatchesAgreeWithGmsm(t *testing.T) {
	o := newOwner(t)
	for name, theirs := range inGmsm {
		for _, size := range []int{64, 4112} {
			all := newRecords(o, name, ck.KeySM4, 70, 9, size)
			o.Check(o.Session.Run(&all.Batch))
			for i := range all.items {
				if want := theirs(all.keys[all.KeyIndex[i]], &all.items[i], make([]byte, size)); all.Status[i] != client.OK || !bytes.Equal(all.Out[0].At(i), want) {
					t.Fatalf("%s is wrong for item %d of %d bytes", name, i, size)
				}
			}
		}
	}
}

func TestBatchesWithATagAreSingleCallsAndRejectEachAlteredItem(t *testing.T) {
	o := newOwner(t)
	for _, row := range []struct {
		name    string
		keyType ck.KeyType
		id      ck.Mechanism
	}{
		{"sm4-cmac-sign", ck.KeySM4, ck.SM4CMAC}, {"sm4-cbc-mac-sign", ck.KeySM4, ck.SM4CBCMAC}, {"aes-cmac-sign", ck.KeyAES, ck.AESCMAC},
		{"sm3-hmac-sign", ck.KeyGenericSecret, ck.SM3HMAC}, {"sha256-hmac-sign", ck.KeyGenericSecret, ck.SHA256HMAC},
		{"sm4-gcm-encrypt", ck.KeySM4, ck.SM4GCM}, {"aes-gcm-encrypt", ck.KeyAES, ck.AESGCM},
	} {
		all := newRecords(o, row.name, row.keyType, 40, 3, 21)
		o.Check(o.Session.Run(&all.Batch))
		r, call, single, in := all.items[39], ck.Call{Mechanism: row.id}, o.Sign, all.In
		if call.Param = r.iv; r.associated != nil {
			call.Param, single, in = ck.Flatten(&ck.GCMParams{IV: r.iv, AAD: r.associated, TagBits: 128}), o.Encrypt, in[:2]
		}
		if row.id == ck.AESGCM {
			call.Param = cStruct(r.iv, 12, 96, r.associated, 13, 128)
		}
		o.gives(row.name, all.Out[0].At(39))(single(call, all.Keys[all.KeyIndex[39]], nil, r.message))

		all.Out[0].At(7)[15] ^= 1
		back := &client.Batch{
			Operation: strings.NewReplacer("sign", "verify", "encrypt", "decrypt").Replace(row.name),
			Items:     all.Items, Keys: all.Keys, KeyIndex: all.KeyIndex, In: append(in, all.Out[0]),
		}
		want := make([]byte, all.Items)
		want[7] = client.Rejected
		err := o.Session.Run(back)
		if o.gives(back.Operation, want)(back.Status, err); len(back.Out) > 0 {
			o.gives("the rejected item", make([]byte, 21))(back.Out[0].At(7), nil)
			o.gives("the last item", r.message)(back.Out[0].At(39), nil)
		}
	}
	uneven := &client.Batch{Operation: "sm4-ecb-encrypt", Items: 2, Keys: []ck.Handle{o.importSecret(ck.KeySM4, sample[:16])}, In: []client.Column{client.Of(sample[:16], sample[:17])}}
	err := o.Session.Run(uneven)
	o.gives("a partial block", []byte{client.OK, client.Malformed})(uneven.Status, err)
}

func TestABatchThatDerivesObeysTheDeriveTemplate(t *testing.T) {
	o, block := newOwner(t), client.Shared(sample[:16])
	run := func(name string, key ck.Handle, in ...client.Column) error {
		return o.Session.Run(&client.Batch{Operation: name, Items: 1, Keys: []ck.Handle{key}, In: append(in, block, block)})
	}
	master := o.cardMaster()
	o.Check(run("sm4-derive-cmac-sign", master))
	o.refused(ck.KeyFunctionNotPermitted, run("sm4-cbc-mac-sign", master))
	o.refused(ck.KeyFunctionNotPermitted, run("sm4-ctr-decrypt", master))
	o.refused(ck.KeyFunctionNotPermitted, run("sm4-derive-cmac-sign", o.importSecret(ck.KeySM4, sample[:16])))
	for _, row := range []struct {
		demand       ck.Attr
		sign, verify ck.Error
	}{
		{ck.Sign.Bool(false), ck.TemplateInconsistent, 0},
		{allowing(ck.SM4CMAC), 0, 0},
		{allowing(ck.SM4CBCMAC), ck.MechanismInvalid, ck.MechanismInvalid},
		{ck.Ulong(ck.KeyTypeAttr, ck.KeyAES), ck.TemplateInconsistent, ck.TemplateInconsistent},
	} {
		key := o.importSecret(ck.KeySM4, sample[:16], o.nested(ck.DeriveTemplate, row.demand), ck.Derive.Bool(true))
		o.refused(row.sign, run("sm4-derive-cmac-sign", key))
		o.refused(row.verify, run("sm4-derive-cmac-verify", key, block))
	}
}

// BenchmarkSM4Batches times a record, in batches of 4 MiB under 1,000 keys, beside gmsm. Run it with GOMAXPROCS=1.
func BenchmarkSM4Batches(b *testing.B) {
	h := harness.New(b)
	o := callerAt(h)
	for _, name := range slices.Sorted(maps.Keys(inGmsm)) {
		for _, size := range []int{64, 1024} {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				h.T = b
				all, theirs := newRecords(o, name, ck.KeySM4, 1<<22/size, 1000, size), inGmsm[name]
				out := client.Fixed(make([]byte, all.Items*(size+16)), size+16)
				harness.Race(b, all.Items, func() { h.Check(o.Session.Run(&all.Batch)) }, func() {
					for i := range all.items {
						theirs(all.keys[all.KeyIndex[i]], &all.items[i], out.At(i))
					}
				})
			})
		}
	}
}
