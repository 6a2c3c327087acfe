package conformance

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"encoding/binary"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/emmansun/gmsm/sm2"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/conformance/harness"
)

func seededBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8(sha256.Sum256(binary.AppendUvarint(nil, uint64(size)))).Read(data)
	return data
}

// backendHome returns a home whose batches run on one back end.
func backendHome(t testing.TB, backend string) *harness.Home {
	if *harness.Remote && backend != "cpu" {
		t.Skip("the server's back end is its own")
	}
	h := harness.Cheap(t)
	h.UseBackend(backend)
	return h
}

// A twinSigner is a signature twin with a key pair, and another implementation to judge it.
type twinSigner struct {
	call            ck.Call
	messages        bool
	public, private ck.Handle
	accepts         func(item, signature []byte) bool
}

func newTwinSigner(c *caller, m ck.Mechanism) *twinSigner {
	ts := &twinSigner{call: ck.Call{Mechanism: m.Twin()}, messages: m == ck.SM2SM3 || m == ck.ECDSASHA256}
	generator, curve, verify := ck.SM2KeyPairGen, sm2.P256(), sm2.Verify
	if m == ck.ECDSA || m == ck.ECDSASHA256 {
		generator, curve, verify = ck.ECKeyPairGen, elliptic.P256(), ecdsa.Verify
	}
	ts.public, ts.private = c.pair(generator)
	point := c.get(ts.public, ck.ECPoint)
	number := func(data []byte) *big.Int { return new(big.Int).SetBytes(data[:32]) }
	key := &ecdsa.PublicKey{Curve: curve, X: number(point[3:]), Y: number(point[35:])}
	if m == ck.SM2SM3 {
		ts.call.Param = []byte("a signer")
	}
	ts.accepts = func(item, signature []byte) bool {
		if m == ck.SM2SM3 {
			item, _ = sm2.CalculateSM2Hash(key, item, ts.call.Param)
		} else if digest := sha256.Sum256(item); ts.messages {
			item = digest[:]
		}
		return verify(key, item, number(signature), number(signature[32:]))
	}
	return ts
}

// twinStream returns digests, or messages of mixed lengths, both one by one and as a stream.
func twinStream(items, longest int, messages bool) (each [][]byte, stream []byte) {
	if !messages {
		longest = 32
	}
	source, data := rand.New(rand.NewPCG(uint64(items), 1)), seededBytes(items*longest)
	for i := range items {
		item := data[i*longest:][:longest]
		if messages {
			item = item[:source.IntN(longest+1)]
			stream = binary.LittleEndian.AppendUint32(stream, uint32(len(item)))
		}
		each, stream = append(each, item), append(stream, item...)
	}
	return each, stream
}

// feed begins an operation, cuts a stream at random, and gives all parts to the update function.
func (c *caller) feed(verb string, stream []byte, longest int, init ...any) {
	c.T.Helper()
	c.expect(0, "C_"+verb+"Init", init...)
	for source := rand.New(rand.NewPCG(uint64(len(stream)), 2)); len(stream) > 0; {
		cut := min(len(stream), source.IntN(longest+1))
		c.Check(c.Call("C_"+verb+"Update", stream[:cut]))
		stream = stream[cut:]
	}
}
