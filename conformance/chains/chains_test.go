package chains

import (
	"bytes"
	"crypto/rand"
	"errors"
	"flag"
	"slices"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/client"
	"github.com/warphsm/warphsm/conformance/harness"
	"github.com/warphsm/warphsm/conformance/libsecp256k1"
)

var items = flag.Int("items", 300, "the `number` of items in each batch")

type scheme struct {
	id         ck.Mechanism
	batches    string
	publicSize int
	lengths    []int // of the messages of single calls
	sign       func(d, message []byte) ([]byte, error)
	accepts    func(point, message, signature []byte) bool
}

var schemes = []scheme{
	{ck.ECDSARecoverable, "secp256k1-recoverable", 64, []int{32}, libsecp256k1.SignRecoverable, libsecp256k1.AcceptsRecoverable},
	{ck.BIP340, "secp256k1-bip340", 32, []int{0, 1, 32, 33, 5000}, libsecp256k1.SignSchnorr, libsecp256k1.AcceptsSchnorr},
}

type pair struct {
	public, private ck.Handle
	d, point        []byte
}

// A trial has a key whose y is even, and one whose y is odd.
type trial struct {
	*harness.Home
	*client.Session
	pairs [2]pair
}

func (x *trial) generate(oid string) (p pair) {
	var err error
	p.public, p.private, err = x.GenerateKeyPair(ck.ECKeyPairGen, ck.Template{ck.ECParams.Text(oid)}, ck.Template{ck.Sensitive.Bool(false), ck.Extractable.Bool(true)})
	x.Check(err)
	point := x.must(x.Attribute(p.public, ck.ECPoint))
	p.d, p.point = x.must(x.Attribute(p.private, ck.Value)), point[len(point)-64:]
	return p
}

func (x *trial) must(data []byte, err error) []byte {
	x.Check(err)
	return data
}

func newTrial(t *testing.T) *trial {
	h := harness.Cheap(t)
	x := &trial{Home: h, Session: h.Client()}
	for x.pairs[0].d == nil || x.pairs[1].d == nil {
		p := x.generate("\x06\x05\x2b\x81\x04\x00\x0a")
		x.pairs[p.point[63]&1] = p
	}
	return x
}

func random(size int) []byte {
	data := make([]byte, size)
	rand.Read(data)
	return data
}

func TestChainsAgreeWithLibsecp256k1(t *testing.T) {
	x := newTrial(t)
	for _, s := range schemes {
		for _, p := range x.pairs {
			x.checkSingles(t, s, p)
			x.checkTwin(t, s, p)
		}
		x.checkKeyForEach(t, s)
	}
}

func (x *trial) checkSingles(t *testing.T, s scheme, p pair) {
	call := ck.Call{Mechanism: s.id}
	for _, length := range slices.Repeat(s.lengths, 4) {
		message := random(length)
		if ours := x.must(x.Sign(call, p.private, nil, message)); !s.accepts(p.point, message, ours) {
			t.Errorf("%v: libsecp256k1 refuses %x", s.id, ours)
		}
		theirs := x.must(s.sign(p.d, message))
		x.Check(x.Verify(call, p.public, message, theirs))
		theirs[len(theirs)-1] ^= 1
		wantCode(t, x.Verify(call, p.public, message, theirs), ck.SignatureInvalid)
		wantCode(t, x.Verify(call, p.public, message, theirs[1:]), ck.SignatureLenRange)
	}
}

func (x *trial) checkTwin(t *testing.T, s scheme, p pair) {
	call, messages := ck.Call{Mechanism: s.id.Twin()}, client.Fixed(random(32**items), 32)
	all := x.must(x.Sign(call, p.private, nil, messages.Data))
	signatures := client.Fixed(all, len(all) / *items)
	for i := range *items {
		if !s.accepts(p.point, messages.At(i), signatures.At(i)) {
			t.Fatalf("%v: libsecp256k1 refuses item %d", call.Mechanism, i)
		}
	}
	x.Check(x.Verify(call, p.public, messages.Data, all))
	all[len(all)-1] ^= 1
	wantCode(t, x.Verify(call, p.public, messages.Data, all), ck.SignatureInvalid)
}

// checkKeyForEach flips a bit in every other signature of libsecp256k1.
func (x *trial) checkKeyForEach(t *testing.T, s scheme) {
	messages := client.Fixed(random(32**items), 32)
	var signatures, publics []byte
	for i := range *items {
		p := x.pairs[i/2%2]
		signature := x.must(s.sign(p.d, messages.At(i)))
		signature[i/2%len(signature)] ^= byte(i%2) << (i / 2 % 8)
		signatures, publics = append(signatures, signature...), append(publics, p.point[:s.publicSize]...)
	}
	b := &client.Batch{Operation: s.batches + "-verify-public", Items: *items, In: []client.Column{
		messages, client.Fixed(signatures, len(signatures) / *items), client.Fixed(publics, s.publicSize),
	}}
	x.Check(x.Session.Run(b))
	if want := bytes.Repeat([]byte{0, 1}, *items)[:*items]; !bytes.Equal(b.Status, want) {
		t.Errorf("%s gives the wrong statuses", b.Operation)
	}
}

func wantCode(t *testing.T, err error, want ck.Error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

func TestChainsRefuseOtherCurvesAndDigests(t *testing.T) {
	x := newTrial(t)
	p256 := x.generate("\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07")
	for _, id := range []ck.Mechanism{ck.ECDSARecoverable, ck.BIP340, ck.ECDSARecoverable.Twin(), ck.BIP340.Twin()} {
		_, err := x.Sign(ck.Call{Mechanism: id}, p256.private, nil, random(32))
		wantCode(t, err, ck.KeySizeRange)
		if id != ck.BIP340 {
			_, err = x.Sign(ck.Call{Mechanism: id}, x.pairs[0].private, nil, random(31))
			wantCode(t, err, ck.DataLenRange)
		}
	}
}
