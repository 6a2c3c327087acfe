package catalog_test

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/catalog"
)

// An rsaRing is some keys of one size, of which item i has the one at i modulo their number.
type rsaRing struct {
	bits  int
	pairs []pair
	peers []*rsa.PrivateKey
}

func newRSARing(bits, count int) *rsaRing {
	r := &rsaRing{bits: bits}
	for range count {
		p := generated(ck.RSAPKCSKeyPairGen, ck.Ulong(ck.ModulusBits, bits))
		r.pairs, r.peers = append(r.pairs, p), append(r.peers, must(x509.ParsePKCS8PrivateKey(pkcs8(p.private))).(*rsa.PrivateKey))
	}
	return r
}

func (r *rsaRing) peer(item int) *rsa.PrivateKey { return r.peers[item%len(r.peers)] }

func (r *rsaRing) run(name string, param []byte, items int, in ...batch.Column) *mechanisms.Batch {
	b := must(catalog.All.BatchNamed(fmt.Sprintf("rsa%d-%s", r.bits, name)))
	call := &mechanisms.Batch{Items: items, Param: param, In: in}
	for _, p := range r.pairs {
		call.Keys = append(call.Keys, map[bool]*mechanisms.Key{true: p.public, false: p.private}[b.Use == mechanisms.Verify])
	}
	for i := range items {
		call.KeyIndex = append(call.KeyIndex, uint32(i%len(r.pairs)))
	}
	must(0, b.Allocate(call))
	for _, column := range call.Out {
		copy(column.Data, noise(len(column.Data)))
	}
	must(0, b.Do(call))
	return call
}

func (r *rsaRing) checkSignatures(t *testing.T, items int) {
	var messages [][]byte
	for i := range items {
		messages = append(messages, noise(i*7%200))
	}
	hashed := func(i int) []byte { return new(sha256.Sum256(messages[i]))[:] }
	options := &rsa.PSSOptions{SaltLength: 20}
	for name, c := range map[string]struct {
		param []byte
		sign  func(i int) ([]byte, error)
	}{
		"":        {nil, func(i int) ([]byte, error) { return rsa.SignPKCS1v15(nil, r.peer(i), 0, messages[i]) }},
		"sha256-": {nil, func(i int) ([]byte, error) { return rsa.SignPKCS1v15(nil, r.peer(i), crypto.SHA256, hashed(i)) }},
		"sha256-pss-": {
			ck.Flatten(&ck.PSSParams{Hash: ck.SHA256, MGF: ck.MGF1SHA256, SaltLen: 20}),
			func(i int) ([]byte, error) {
				return rsa.SignPSS(rand.Reader, r.peer(i), crypto.SHA256, hashed(i), options)
			},
		},
	} {
		ours, theirs := r.run(name+"sign", c.param, items, batch.Of(messages...)), batch.Blank(items, r.bits/8)
		for i := range items {
			copy(theirs.At(i), must(c.sign(i)))
			if c.param == nil {
				wantBytes(t, name+"sign", ours.Out[0].At(i), theirs.At(i))
			} else if err := rsa.VerifyPSS(&r.peer(i).PublicKey, crypto.SHA256, hashed(i), ours.Out[0].At(i), options); err != nil {
				t.Errorf("item %d: %v", i, err)
			}
		}
		theirs.At(1)[99] ^= 1
		r.peer(2).N.FillBytes(theirs.At(2))
		want := append([]byte{batch.OK, batch.Rejected, batch.Malformed}, make([]byte, items-3)...)
		wantBytes(t, name+"verify", r.run(name+"verify", c.param, items, batch.Of(messages...), theirs).Status, want)
	}
	long := r.run("sign", nil, 2, batch.Of(noise(r.bits/8-10), noise(r.bits/8-11)))
	wantBytes(t, "statuses at the limit", long.Status, []byte{batch.Malformed, batch.OK})
	wantBytes(t, "a failed item", long.Out[0].At(0), make([]byte, r.bits/8))
}

func (r *rsaRing) checkDecryption(t *testing.T, items int) {
	label := []byte("label")
	for name, id := range map[string]ck.Mechanism{"decrypt": ck.RSAPKCS, "oaep-decrypt": ck.RSAPKCSOAEP} {
		var param []byte
		messages, ciphertexts := make([][]byte, items), batch.Blank(items, r.bits/8)
		for i := range items {
			if messages[i] = noise(i * 5 % 150); id == ck.RSAPKCS {
				copy(ciphertexts.At(i), must(rsa.EncryptPKCS1v15(rand.Reader, &r.peer(i).PublicKey, messages[i]))) //nolint:staticcheck // clients use it
			} else {
				param = ck.Flatten(&ck.OAEPParams{Hash: ck.SHA256, MGF: ck.MGF1SHA256, Source: ck.DataSpecified, Label: label})
				copy(ciphertexts.At(i), must(rsa.EncryptOAEP(sha256.New(), rand.Reader, &r.peer(i).PublicKey, messages[i], label)))
			}
		}
		// An altered item gives what it gives in a single call: a refusal, or a synthetic message.
		ciphertexts.At(1)[99] ^= 1
		var refusal error
		messages[1], refusal = mech(id).Run(mechanisms.Decrypt, r.pairs[1%len(r.pairs)].private, param, ciphertexts.At(1))
		call := r.run(name, param, items, ciphertexts)
		for i, message := range messages {
			if (call.Status[i] != batch.OK) != (i == 1 && refusal != nil) || int(binary.LittleEndian.Uint32(call.Out[1].At(i))) != len(message) {
				t.Errorf("%s: item %d has status %d and length %x", name, i, call.Status[i], call.Out[1].At(i))
			}
			wantBytes(t, name, call.Out[0].At(i), slices.Concat(message, make([]byte, r.bits/8-len(message))))
		}
	}
}

func TestRSABatchesAgreeWithTheStandardLibrary(t *testing.T) {
	small := newRSARing(2048, 3)
	for _, r := range []*rsaRing{small, newRSARing(3072, 1), newRSARing(4096, 1)} {
		r.checkSignatures(t, 11)
		r.checkDecryption(t, 11)
	}
	t.Run("kernels", func(t *testing.T) {
		gputest.Use(t, "rsa")
		small.checkSignatures(t, 4)
		small.checkDecryption(t, 4)
	})
}

func TestRSATwinsFollowTheKey(t *testing.T) {
	r := newRSARing(2048, 1)
	frame := func(message []byte) []byte {
		return append(binary.LittleEndian.AppendUint32(nil, uint32(len(message))), message...)
	}
	twin, key := mech(ck.RSAPKCS.Twin()), r.pairs[0]
	signature := must(rsa.SignPKCS1v15(nil, r.peers[0], 0, []byte("abc")))
	stream := bytes.Repeat(frame([]byte("abc")), 3)
	wantBytes(t, "the twin", must(twin.Run(mechanisms.Sign, key.private, nil, stream)), bytes.Repeat(signature, 3))
	must(0, verify(twin.ID, key.public, nil, stream, bytes.Repeat(signature, 3)))
	_, err := twin.Run(mechanisms.Sign, key.private, nil, frame(noise(246)))
	wantCode(t, "a long item", err, ck.DataLenRange)
	_, err = twin.Run(mechanisms.Sign, newRSARing(1024, 1).pairs[0].private, nil, stream)
	wantCode(t, "a short key", err, ck.KeySizeRange)
}
