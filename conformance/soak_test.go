package conformance

import (
	"bytes"
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/emmansun/gmsm/sm3"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/client"
	"github.com/warphsm/warphsm/conformance/harness"
)

var soakTime = flag.Duration("soak", 5*time.Minute, "how long BenchmarkSoak runs")

const soakItems = 1 << 19

// A soak is what the threads of BenchmarkSoak share.
type soak struct {
	signers           []*twinSigner
	digests, messages []byte
	each              [][]byte
	ends              []int // of each message in the stream
	items, checked    atomic.Int64
	// nonces keeps the r that begin with ten zero bits. All digests are equal, so a nonce that came
	// twice would give one r twice, and both would be kept or neither.
	nonces []uint64
	kept   atomic.Int64
}

// BenchmarkSoak has 16 threads sign, verify and hash batches of all sizes, and watches results,
// nonces and memory.
func BenchmarkSoak(b *testing.B) {
	c := callerAt(backendHome(b, "auto"))
	k := &soak{digests: bytes.Repeat(seededBytes(32), soakItems), nonces: slices.Repeat([]uint64{1}, 1<<25)}
	k.each, k.messages = twinStream(soakItems, 200, true)
	end := 0
	for _, message := range k.each {
		end += 4 + len(message)
		k.ends = append(k.ends, end)
	}
	for _, m := range signatureTwins {
		k.signers = append(k.signers, newTwinSigner(c, m))
	}
	var threads sync.WaitGroup
	deadline := time.Now().Add(*soakTime)
	for range 16 {
		own := c.another().Session
		threads.Go(func() {
			for out := bytes.Repeat([]byte{1}, 64*soakItems); time.Now().Before(deadline); {
				if err := k.round(own, out); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	var memory []string
	for range 5 {
		time.Sleep(*soakTime / 5)
		memory = append(memory, memoryInUse(c.Home))
	}
	threads.Wait()
	nonces := k.nonces[:min(int(k.kept.Load()), len(k.nonces))]
	slices.Sort(nonces)
	if distinct := len(slices.Compact(nonces)); distinct < len(nonces) {
		b.Errorf("%d nonces came twice", len(nonces)-distinct)
	}
	counters, _ := c.Session.Library.Counters()
	b.Logf("%d items, %d checked, %d nonces compared, %v; MiB at each fifth of the run:\n%s",
		k.items.Load(), k.checked.Load(), len(nonces), counters, strings.Join(memory, "\n"))
}

func (k *soak) round(s *client.Session, out []byte) error {
	items, ts := 1+rand.IntN(soakItems>>rand.IntN(19)), k.signers[rand.IntN(len(k.signers))]
	i := rand.IntN(items)
	stream, item := k.digests[:32*items], k.digests[:32]
	k.items.Add(3 * int64(items))
	k.checked.Add(2)
	if ts.messages {
		stream, item = k.messages[:k.ends[items-1]], k.each[i]
	}
	signatures, err := s.Sign(ts.call, ts.private, out, stream)
	if err != nil || !ts.accepts(item, signatures[64*i:]) {
		return fmt.Errorf("signature %d of %d by %v is wrong: %w", i, items, ts.call.Mechanism, err)
	}
	for at := 0; at < len(signatures); at += 64 {
		if binary.BigEndian.Uint16(signatures[at:]) < 1<<6 {
			k.nonces[(k.kept.Add(1)-1)%int64(len(k.nonces))] = binary.BigEndian.Uint64(signatures[at+8:])
		}
	}
	want := []ck.Error{0, ck.SignatureInvalid}[i%2]
	signatures[64*i+40] ^= byte(i % 2)
	if err := s.Verify(ts.call, ts.public, stream, signatures); ck.Code(err) != want {
		return fmt.Errorf("verifying %d by %v should give %s: %w", items, ts.call.Mechanism, want.Error(), err)
	}
	digests, err := s.Digest(ck.Call{Mechanism: ck.SM3.Twin()}, out, k.messages[:k.ends[items-1]])
	if want := sm3.Sum(k.each[i]); err != nil || !bytes.Equal(digests[32*i:][:32], want[:]) {
		return fmt.Errorf("digest %d of %d is wrong: %w", i, items, err)
	}
	return nil
}

func memoryInUse(h *harness.Home) string {
	debug.FreeOSMemory() // the test's own garbage
	resident := func(pid int) (pages int) {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
		_, _ = fmt.Sscan(string(text), new(int), &pages)
		return pages * os.Getpagesize() >> 20
	}
	card, _ := h.Try("nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits")
	return fmt.Sprintf("host %d, worker %d, card %s", resident(os.Getpid()), resident(workerPID()), strings.TrimSpace(card))
}
