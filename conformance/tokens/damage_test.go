package tokens

import (
	"bytes"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/client"
	"github.com/warphsm/warphsm/conformance/harness"
)

var flips = flag.Int("flips", 100, "how many bits TestFlippedBit flips, one at a time")

const pageSize = 4096

// A patient is a token whose file a test replaces, while the library is in use.
type patient struct {
	*harness.Home
	t       *testing.T
	library *client.Library
	sound   []byte
}

func newPatient(t *testing.T) *patient {
	h := newHome(t)
	h.Env = append(h.Env, "WARPHSM_LOG="+h.Path("log"))
	p := &patient{h, t, h.Load(), h.Store()}
	p.Check(p.library.Call("C_Initialize", nil))
	return p
}

// replace gives the file a new inode, since its time stamp may be too coarse to show a change.
func (p *patient) replace(content []byte) {
	p.Check(os.Rename(p.Write(filepath.Join(p.Dir, "next"), content), p.StorePath()))
}

// works reports whether a token opens. If so its keys must be right, and if not the file must stay as it is.
func (p *patient) works(content []byte, refusal ck.Error, cause string) bool {
	p.t.Helper()
	p.replace(content)
	p.Write("log", nil)
	s, err := p.library.OpenSession(0)
	if err == nil {
		defer s.Close()
		p.Check(s.Call("C_Login", ck.UserNormal, []byte(harness.PIN)))
		p.Check(usePair(s, "sm2"))
		p.Check(failure(s.Find()))
		return true
	}
	expect(p.t, refusal, err)
	if log := string(p.Read("log")); !strings.Contains(log, cause) || !strings.Contains(log, p.StorePath()) {
		p.t.Fatalf("the log says %q", log)
	}
	expect(p.t, refusal, p.library.Call("C_InitToken", 0, []byte(harness.SOPIN), &[32]byte{'x'}))
	if !bytes.Equal(p.Store(), content) {
		p.t.Fatal("the file was written to")
	}
	return false
}

func TestFlippedBit(t *testing.T) {
	p, random, refused := newPatient(t), rand.New(rand.NewPCG(3, 4)), 0
	for range *flips {
		content := bytes.Clone(p.sound)
		content[random.IntN(len(bytes.TrimRight(content, "\x00")))] ^= 1 << random.IntN(8)
		if !p.works(content, ck.DeviceError, "damaged") {
			refused++
		}
	}
	if t.Logf("%d of %d flips were refused; the others hit unused bytes", refused, *flips); refused == 0 {
		t.Error("no flip was noticed")
	}
}

func TestCutOffKeystore(t *testing.T) {
	p := newPatient(t)
	for size := 0; size < len(bytes.TrimRight(p.sound, "\x00")); size += pageSize - 1 {
		if p.works(p.sound[:size], ck.DeviceError, "cut off") {
			t.Fatalf("a file of %d bytes was accepted", size)
		}
	}
	if !p.works(p.sound, 0, "") {
		t.Error("the token did not come back with its file")
	}
}

func TestNewerKeystore(t *testing.T) {
	p := newPatient(t)
	withBucket(p.Home, true, func(bucket *bolt.Bucket) error { return bucket.Put([]byte("format"), withChecksum("format", "3")) })
	if p.works(p.Store(), ck.TokenNotRecognized, "newer WarpHSM") {
		t.Error("format 3 was accepted")
	}
}

func TestDamagedTokenLeavesTheOthersUsable(t *testing.T) {
	p := newPatient(t)
	p.Write(filepath.Join(filepath.Dir(p.StorePath()), "1.db"), p.sound)
	p.replace(p.sound[:pageSize])
	p.Tool("--list-objects")
}
