package conformance

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"encoding/binary"
	"math/big"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/emmansun/gmsm/sm2"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/client"
	"github.com/warphsm/warphsm/conformance/harness"
)

func seededBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8(sha256.Sum256(binary.AppendUvarint(nil, uint64(size)))).Read(data)
	return data
}

// onCard is set if the tests were given a real worker.
var onCard = os.Getenv("WARPHSM_GPU_PROGRAM") != ""

// backendHome returns a home whose batches run on one back end. Its GPU is the emulated one, unless
// there is a card.
func backendHome(t testing.TB, backend string) *harness.Home {
	if *harness.Remote && backend != "cpu" {
		t.Skip("the server's back end is its own")
	}
	h := harness.Cheap(t)
	h.Env = append(h.Env, "WARPHSM_BACKEND="+backend)
	if backend != "cpu" && !onCard {
		h.Env = append(h.Env, "WARPHSM_GPU_PROGRAM="+harness.Built(t, "emulated/warphsm-gpu"))
		h.Check(os.WriteFile(h.Dir+"/warphsm.toml", []byte("gpu.timeout = 300\n"), 0o600))
	}
	return h
}

// A twinSigner is a signature twin with a key pair, and another implementation to judge it.
type twinSigner struct {
	call            ck.Call
	messages        bool
	public, private ck.Handle
	accepts         func(item, signature []byte) bool
}

func newTwinSigner(h *harness.Home, s *client.Session, m ck.Mechanism) *twinSigner {
	ts := &twinSigner{call: ck.Call{Mechanism: m.Twin()}, messages: m == ck.SM2SM3 || m == ck.ECDSASHA256}
	generator, params, curve, verify := ck.SM2KeyPairGen, ck.Template{}, sm2.P256(), sm2.Verify
	if m == ck.ECDSA || m == ck.ECDSASHA256 {
		generator, curve, verify = ck.ECKeyPairGen, elliptic.P256(), ecdsa.Verify
		params.Set(ck.ECParams.Bytes([]byte{6, 8, 0x2a, 0x86, 0x48, 0xce, 0x3d, 3, 1, 7}))
	}
	var err error
	ts.public, ts.private, err = s.GenerateKeyPair(generator, append(params, ck.Verify.Bool(true)), ck.Template{ck.Sign.Bool(true)})
	h.Check(err)
	point, err := s.Attribute(ts.public, ck.ECPoint)
	h.Check(err)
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

// feed cuts a stream at random, and gives all parts to an update function.
func feed(s *client.Session, update string, stream []byte, longest int) error {
	for source := rand.New(rand.NewPCG(uint64(len(stream)), 2)); len(stream) > 0; {
		cut := min(len(stream), source.IntN(longest+1))
		if err := s.Call(update, stream[:cut]); err != nil {
			return err
		}
		stream = stream[cut:]
	}
	return nil
}
