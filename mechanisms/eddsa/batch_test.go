package eddsa

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/comb"
	"github.com/warphsm/warphsm/internal/field"
	"github.com/warphsm/warphsm/internal/isa"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/eddsa/edwards"
	"github.com/warphsm/warphsm/scheduler"
)

var random = rand.NewChaCha8([32]byte{21})

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = random.Read(data)
	return data
}

func fromHex(text string) []byte {
	data, _ := hex.DecodeString(text)
	return data
}

func succeed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newKeys(count int) (keys []*mechanisms.Key) {
	for range count {
		keys = append(keys, keyFrom(noise(ed25519.SeedSize)))
	}
	return keys
}

// everywhere runs a test on each path of the processor, and on a worker.
func everywhere(t *testing.T, test func(*testing.T)) {
	isa.Each(t, test)
	t.Run("GPU", func(t *testing.T) {
		gputest.Use(t, "ed25519")
		test(t)
	})
}

// toSign deals the keys out in turn.
func toSign(keys []*mechanisms.Key, messages batch.Column, items int) *mechanisms.Batch {
	call := &mechanisms.Batch{
		Items: items, Keys: keys, In: []batch.Column{messages}, Out: []batch.Column{batch.Fixed(noise(64*items), 64)}, Status: noise(items),
	}
	for i := 0; i < items && len(keys) > 1; i++ {
		call.KeyIndex = append(call.KeyIndex, uint32(i%len(keys)))
	}
	return call
}

func toVerify(signed *mechanisms.Batch) *mechanisms.Batch {
	call := *signed
	call.In, call.Out, call.Status = slices.Concat(signed.In, signed.Out), nil, noise(call.Items)
	return &call
}

func checkSignatures(t *testing.T, call *mechanisms.Batch) {
	t.Helper()
	for i := range call.Items {
		want := ed25519.Sign(keyOf(call.Key(i)).pair, call.In[0].At(i))
		if got := call.Out[0].At(i); !bytes.Equal(got, want) || call.Status[i] != batch.OK {
			t.Fatalf("item %d, of %d bytes, has status %d and the signature %x, want %x", i, len(call.In[0].At(i)), call.Status[i], got, want)
		}
	}
}

// checkVerdicts compares a job with single calls, and returns how many items they accept.
func checkVerdicts(t *testing.T, job *gpu.Job, publics func(i int) []byte) (accepted int) {
	t.Helper()
	succeed(t, run(job))
	for i, status := range job.Status {
		key, want := &mechanisms.Key{Parsed: &parsedKey{curve: Ed25519, public: publics(i)}}, batch.Rejected
		if new(eddsa).Verify(key, job.In[0].At(i), job.In[1].At(i)) == nil {
			want, accepted = batch.OK, accepted+1
		}
		if status != want {
			t.Fatalf("kernel %s: item %d has status %d, want %d: key %x, signature %x", job.Kernel.Name, i, status, want, publics(i), job.In[1].At(i))
		}
	}
	return accepted
}

// tabled returns the job of a call's one public key once that has its tables.
func tabled(call *mechanisms.Batch, public []byte) *gpu.Job {
	publicUses.Add(public, comb.PointOnCard)
	defer publicUses.Forget(public)
	job := verifying(call)
	if edwards.IsPoint(public) {
		job.CPU = (&edwards.Verification{
			Status: call.Status, Messages: call.In[0], Signatures: call.In[1], Publics: func(int) []byte { return public }, Base: &edwards.Base{Encoded: public},
		}).Run
	}
	return job
}

func TestExamplesOfRFC8032(t *testing.T) {
	var keys []*mechanisms.Key
	var messages [][]byte
	var signatures []byte
	for _, e := range [][3]string{
		{"9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60", "",
			"e5564300c360ac729086e2cc806e828a84877f1eb8e5d974d873e065224901555fb8821590a33bacc61e39701cf9b46bd25bf5f0595bbe24655141438e7a100b"},
		{"4ccd089b28ff96da9db6c346ec114e0f5b8a319f35aba624da8cf6ed4fb8a6fb", "72",
			"92a009a9f0d4cab8720e820b5f642540a2b27b5416503f8fb3762223ebdb69da085ac1e43e15996e458f3613d0f11d8c387b2eaeb4302aeeb00d291612bb0c00"},
		{"c5aa8df43f9f837bedb7442f31dcb7b166d38535076f094b85ce3a2e0b4458f7", "af82",
			"6291d657deec24024827e69c3abe01a30ce548a284743a445e3680d7db5ac3ac18ff9b538d16f290ae67f760984dc6594a7c15e9716ed28dc027beceea1ec40a"},
		{"833fe62409237b9d62ec77587520911e9a759cec1d19755b7da901b96dca3d42",
			"ddaf35a193617abacc417349ae20413112e6fa4e89a97ea20a9eeee64b55d39a2192992a274fc1a836ba3c23a3feebbd454d4423643ce80e2a9ac94fa54ca49f",
			"dc2a4459e7369633a52b1bf277839a00201009a3efbf3ecb69bea2186c26b58909351fc9ac90b3ecfdfbc7c66431e0303dca179c138ac17ad9bef1177331a704"},
	} {
		keys, messages, signatures = append(keys, keyFrom(fromHex(e[0]))), append(messages, fromHex(e[1])), append(signatures, fromHex(e[2])...)
	}
	everywhere(t, func(t *testing.T) {
		signed := toSign(keys, batch.Of(messages...), len(keys))
		if succeed(t, run(signing(signed))); !bytes.Equal(signed.Out[0].Data, signatures) {
			t.Errorf("the signatures are %x", signed.Out[0].Data)
		}
		if accepted := checkVerdicts(t, verifying(toVerify(signed)), func(i int) []byte { return publicOf(keys[i]) }); accepted != len(keys) {
			t.Errorf("%d examples are accepted", accepted)
		}
	})
}

// The lengths cross the ends of two blocks of each hash.
func TestSignaturesAreThoseOfSingleCalls(t *testing.T) {
	var messages [][]byte
	for size := range 229 {
		messages = append(messages, noise(size))
	}
	everywhere(t, func(t *testing.T) {
		for _, call := range []*mechanisms.Batch{
			toSign(newKeys(5), batch.Of(messages...), len(messages)),
			toSign(newKeys(1), batch.Column{Data: noise(37 * 35)[1:], Width: 33, Stride: 37}, 34),
			toSign(newKeys(1), batch.Shared(noise(longMessage)), 1),
			toSign(newKeys(2), batch.Of(noise(longMessage+1), nil), 2),
		} {
			succeed(t, run(signing(call)))
			checkSignatures(t, call)
		}
	})
}

// A large job gives each thread several items, and leaves some lanes one short.
func TestThreadsShareAnInversion(t *testing.T) {
	gputest.Use(t, "ed25519")
	items := 2100
	if gputest.OnCard() {
		items = 600_001
	}
	call := toSign(newKeys(3), batch.Fixed(noise(8*items), 8), items)
	succeed(t, run(signing(call)))
	got := call.Out[0]
	call.Out = []batch.Column{batch.Blank(items, 64)}
	if scheduler.Parallel(items, edwards.Grain, signing(call).CPU); !bytes.Equal(got.Data, call.Out[0].Data) {
		t.Error("the card's signatures are not the CPU's")
	}
}

func TestABadItemFailsAlone(t *testing.T) {
	const items = 70
	everywhere(t, func(t *testing.T) {
		for _, keys := range [][]*mechanisms.Key{newKeys(1), newKeys(3)} {
			signed := toSign(keys, batch.Fixed(noise(40*items), 40), items)
			signing(signed).CPU(0, items)
			signed.In[0].At(3)[39] ^= 1
			signed.Out[0].At(8)[0] ^= 1
			signed.Out[0].At(9)[31] ^= 0x80
			signed.Out[0].At(69)[32] ^= 1
			publics := func(i int) []byte { return publicOf(signed.Key(i)) }
			jobs := []*gpu.Job{verifying(toVerify(signed))}
			if len(keys) == 1 {
				jobs = append(jobs, tabled(toVerify(signed), publics(0)))
			}
			for _, job := range jobs {
				if accepted := checkVerdicts(t, job, publics); accepted != items-4 {
					t.Errorf("%d items are accepted", accepted)
				}
			}
		}
	})
}

func little(x *big.Int) []byte {
	data := x.FillBytes(make([]byte, edwards.Size))
	slices.Reverse(data)
	return data
}

func number(data []byte) *big.Int {
	data = slices.Clone(data)
	slices.Reverse(data)
	return new(big.Int).SetBytes(data)
}

func primeOf(m *field.Modulus[field.Element]) *big.Int {
	data := make([]byte, field.Size)
	field.PutBytes(data, new(m.Prime()))
	return new(big.Int).SetBytes(data)
}

var prime, order = primeOf(field.Ed25519P), primeOf(field.Ed25519N)

// smallOrder returns every encoding of the eight points of small order, those that are not canonical too.
func smallOrder() (all [][]byte) {
	ofOrder8 := number(fromHex("c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a"))
	for _, y := range []*big.Int{
		big.NewInt(0), big.NewInt(1), new(big.Int).Sub(prime, big.NewInt(1)), prime, new(big.Int).Add(prime, big.NewInt(1)), ofOrder8, new(big.Int).Sub(prime, ofOrder8),
	} {
		all = append(all, little(y), little(new(big.Int).SetBit(y, 255, 1)))
	}
	return all
}

// An odd is signatures under one public key, of which single calls accept some, or else none.
type odd struct {
	public               []byte
	messages, signatures []byte
	holds                bool
}

const oddSize = 4 // of a message

func (o *odd) add(sign func(message []byte) []byte) {
	message := noise(oddSize)
	o.messages, o.signatures = append(o.messages, message...), append(o.signatures, sign(message)...)
}

func odds() (all []*odd) {
	key := keyOf(newKeys(1)[0])
	for _, public := range smallOrder() {
		o := &odd{public: public, holds: true}
		for _, r := range smallOrder() {
			o.add(func([]byte) []byte { return slices.Concat(r, make([]byte, 32)) })
		}
		for !ed25519.Verify(public, o.messages[len(o.messages)-oddSize:], o.signatures[len(o.signatures)-64:]) {
			o.add(func([]byte) []byte { return slices.Concat(little(big.NewInt(1)), make([]byte, 32)) })
		}
		o.add(func([]byte) []byte { return slices.Concat(little(big.NewInt(1)), little(order)) })
		all = append(all, o)
	}
	// (-x, -y) is the key plus the point of order 2, so its signatures hold if their challenge is even.
	y := number(key.public)
	mixed := &odd{public: little(y.Sub(prime, y.SetBit(y, 255, 0))), holds: true}
	mixed.public[31] |= ^key.public[31] & 0x80
	large, offCurve := &odd{public: key.public}, &odd{public: little(big.NewInt(2))}
	for i := range int64(15) {
		mixed.add(func(m []byte) []byte { return ed25519.Sign(slices.Concat(key.pair[:32], mixed.public), m) })
		large.add(func(m []byte) []byte {
			signature, more := ed25519.Sign(key.pair, m), big.NewInt(i+1)
			return append(signature[:32], little(more.Add(more.Mul(more, order), number(signature[32:])))...)
		})
		offCurve.add(func([]byte) []byte { return slices.Concat(little(big.NewInt(1)), make([]byte, 32)) })
	}
	return append(all, mixed, large, offCurve)
}

func TestOddKeysAndSignaturesGetTheVerdictsOfSingleCalls(t *testing.T) {
	all := odds()
	call := func(o *odd, publics batch.Column) *mechanisms.Batch {
		items := len(o.messages) / oddSize
		return &mechanisms.Batch{Items: items, In: []batch.Column{batch.Fixed(o.messages, oddSize), batch.Fixed(o.signatures, 64), publics}, Status: noise(items)}
	}
	var together odd
	for _, o := range all {
		together.messages, together.signatures = append(together.messages, o.messages...), append(together.signatures, o.signatures...)
		together.public = append(together.public, bytes.Repeat(o.public, len(o.messages)/oddSize)...)
	}
	everywhere(t, func(t *testing.T) {
		publics := batch.Fixed(together.public, edwards.Size)
		checkVerdicts(t, verifying(call(&together, publics)), publics.At)
		for _, o := range all {
			job := tabled(call(o, batch.Shared(o.public)), o.public)
			if accepted := checkVerdicts(t, job, func(int) []byte { return o.public }); accepted > 0 != o.holds || accepted == job.Items {
				t.Errorf("%d of %d items under %x are accepted", accepted, job.Items, o.public)
			}
		}
	})
}

func TestNoAddressDependsOnAKeyOrANonce(t *testing.T) {
	gputest.Trace(t, "ed25519")
	signs, verifies := map[uint64]bool{}, map[uint64]bool{}
	for _, key := range newKeys(8) {
		call := toSign([]*mechanisms.Key{key}, batch.Shared(noise(40)), 1)
		signs[gputest.Addresses(t, signing(call))] = true
		checkSignatures(t, call)
		job := verifying(toVerify(call))
		job.Tag = nil // a decoy would leave a trace of its own
		verifies[gputest.Addresses(t, job)] = true
	}
	if len(signs) != 1 || len(verifies) != 8 {
		t.Errorf("eight keys gave %d sequences of addresses in signing, and %d in verifying, which indexes its tables", len(signs), len(verifies))
	}
}

// One bad entry spoils one signature in 128, which the sample would mostly miss.
func TestAWrongPointNeverLeavesTheCard(t *testing.T) {
	gputest.Faulty(t, "left an item without a status", "ed25519")
	const items = 1200
	call := toSign(newKeys(1), batch.Fixed(noise(8*items), 8), items)
	succeed(t, run(signing(toSign(call.Keys, call.In[0], 1))))
	succeed(t, scheduler.Run(gputest.Spoiling(signingTable, 0, 1)))
	succeed(t, run(signing(call)))
	checkSignatures(t, call)
}

func BenchmarkCore(b *testing.B) {
	const items = 1024
	many, one := toSign(newKeys(items), batch.Fixed(noise(32*items), 32), items), toSign(newKeys(1), batch.Fixed(noise(32*items), 32), items)
	for _, c := range []struct {
		name string
		job  func() *gpu.Job
	}{
		{"sign", func() *gpu.Job { return signing(one) }}, {"sign-keys", func() *gpu.Job { return signing(many) }},
		{"verify", func() *gpu.Job { return verifying(toVerify(one)) }}, {"verify-keys", func() *gpu.Job { return verifying(toVerify(many)) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			isa.Each(b, func(b *testing.B) {
				for b.Loop() {
					c.job().CPU(0, items)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*items), "ns/item")
			})
		})
	}
}
