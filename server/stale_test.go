package server

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/catalog"
	"github.com/warphsm/warphsm/mechanisms/ec"
	"github.com/warphsm/warphsm/mechanisms/eta"
	"github.com/warphsm/warphsm/token"
)

// stale stands for what another tenant left in a buffer.
const stale = 0xa5

func (u user) keysOfEachType() map[ck.KeyType]ck.Handle {
	keys := map[ck.KeyType]ck.Handle{ck.KeySM2: u.generate("sm2").private}
	_, keys[ck.KeySM9SignMaster], keys[ck.KeySM9Sign] = u.sm9Keys(ck.SM9SignMasterKeyPairGen)
	_, keys[ck.KeySM9EncMaster], keys[ck.KeySM9Enc] = u.sm9Keys(ck.SM9EncMasterKeyPairGen)
	var allowed []byte
	for _, operation := range catalog.All.Batches() {
		allowed = binary.LittleEndian.AppendUint64(allowed, uint64(operation.WrapsBy))
	}
	wraps := ck.Template{ck.Wrap.Bool(true), ck.Token.Bool(true), ck.AllowedMechanisms.Bytes(allowed)}
	keys[ck.KeySM4] = u.made(u.GenerateKey(readWrite, ck.Call{Mechanism: ck.SM4KeyGen}, wraps))
	keys[ck.KeyAES] = u.made(u.GenerateKey(readWrite, ck.Call{Mechanism: ck.AESKeyGen}, append(wraps, ck.Ulong(ck.ValueLen, 16))))
	return keys
}

func rsaInput(t *testing.T, operation *mechanisms.BatchOperation) []byte {
	if operation.Use == mechanisms.Sign {
		return []byte("message")
	}
	ciphertext, err := rsa.EncryptOAEP(sha256.New(), rand.Reader, &rsaKeyFor(t, operation).PublicKey, []byte("message"), nil)
	check(t, err)
	return ciphertext
}

// The server does not clear an answer whose columns all have a width, so each result must fill its place.
func TestResultsOfFixedWidthLeaveNothingOfAnEarlierAnswer(t *testing.T) {
	_, server, alice := serveAlice(t, Config{})
	keys, view := alice.keysOfEachType(), server.inside(t, "alice", ck.UserNormal, userPIN)
	point := make([]byte, eta.PointSize) // also serves as a message, and as an identity
	check(t, eta.RandomPoint(point, rand.Reader))

	for _, operation := range catalog.All.Batches() {
		if len(operation.Out) == 0 || slices.ContainsFunc(operation.Out, func(f mechanisms.Field) bool { return f.Width == 0 }) {
			continue
		}
		g := &goods{operation: operation}
		if slices.Contains(operation.Keys, ck.KeyRSA) {
			g.param, g.in = firstParam(operation), []batch.Column{batch.Shared(rsaInput(t, operation))}
		}
		for _, field := range operation.In[len(g.in):] {
			value := make([]byte, cmp.Or(field.Width, len(point))) // zeros are a key of ML-KEM
			if len(value) <= len(point) {
				copy(value, point)
			}
			if strings.Contains(field.Name, "public key") {
				value = make([]byte, ec.PointSize)
				ec.SM2.GenerateRange(batch.Blank(1, ec.ScalarSize), batch.Shared(value), 0, 1)
			}
			g.in = append(g.in, batch.Shared(value))
		}
		if len(operation.Keys) > 0 {
			g.keys = []ck.Handle{keys[operation.Keys[0]]}
		}
		if slices.ContainsFunc(operation.Keys, func(kind ck.KeyType) bool {
			return isSecret(kind) || slices.Contains([]ck.KeyType{ck.KeyEC, ck.KeyECEdwards, ck.KeyRSA, ck.KeyMLDSA, ck.KeyMLKEM}, kind)
		}) {
			g.keys[0] = user{view, t}.keyFor(operation, operation.Mechanism.ID)
		}
		for _, items := range []int{1, 19} {
			call := g.call(0, items)
			if len(operation.Wrapping) > 0 {
				call.Wrapping = keys[operation.Wrapping[0]]
			}
			if left := staleBytesLeft(t, view, call); left > 0 || slices.Max(call.Status) != batch.OK {
				t.Errorf("%s left %d bytes of %d items, with the statuses %v", operation.Name, left, items, call.Status)
			}
		}
	}
}

// staleBytesLeft counts the bytes that survive a call whatever they were.
func staleBytesLeft(t *testing.T, view *token.View, call *token.Batch) (left int) {
	const rounds = 5
	pinned, err := view.PinBatch(call)
	check(t, err)
	defer pinned.Unpin(nil)
	for _, column := range call.Out {
		survived := make([]byte, len(column.Data))
		for round := range byte(rounds) {
			copy(column.Data, bytes.Repeat([]byte{stale + round}, len(column.Data)))
			check(t, pinned.Operation.Overwrite(&pinned.Batch))
			for i, b := range column.Data {
				if b == stale+round {
					survived[i]++
				}
			}
		}
		left += bytes.Count(survived, []byte{rounds})
	}
	return left
}

func TestFailedItemsAndShortResultsLeaveZeros(t *testing.T) {
	fixed, sized := mechanisms.Field{Width: 2}, mechanisms.Field{Size: func([]byte, int) int { return 3 }}
	for want, field := range map[string]mechanisms.Field{"\x01\x01\x00\x00": fixed, "\x01\x01\x00\x00\x00\x00": sized} {
		operation := &mechanisms.BatchOperation{In: []mechanisms.Field{{}}, Out: []mechanisms.Field{field}, Run: func(call *mechanisms.Batch) error {
			copy(call.Out[0].At(0), "\x01\x01")
			call.Status[0], call.Status[1] = batch.OK, batch.Malformed
			return nil
		}}
		call := &mechanisms.Batch{Items: 2, In: []batch.Column{batch.Shared(nil)}}
		check(t, operation.Allocate(call))
		copy(call.Out[0].Data, bytes.Repeat([]byte{stale}, len(want)))
		if check(t, operation.Overwrite(call)); string(call.Out[0].Data) != want {
			t.Errorf("got %x, want %x", call.Out[0].Data, want)
		}
	}
}
