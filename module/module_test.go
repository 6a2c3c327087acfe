package module

import (
	"slices"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/config"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newSlot returns a slot with a new token.
func newSlot(t testing.TB) *Slot {
	t.Setenv("WARPHSM_HOME", t.TempDir())
	t.Setenv("WARPHSM_SERVER", "")
	m := must(Open(must(config.Load())))
	t.Cleanup(func() { must(0, m.Close()) })
	slot := must(m.Slot(must(m.SlotIDs(true))[0]))
	must(0, slot.InitToken([]byte("12345678"), "test"))
	return slot
}

func (s *Slot) lockedSession() *Session {
	return must(s.module.Lock(must(s.OpenSession(ck.FlagSerialSession))))
}

func (s *Session) newKey() (public, private ck.Handle) {
	public, private, err := s.Slot.Token.GenerateKeyPair(s.Session, ck.Call{Mechanism: ck.SM2KeyPairGen}, nil, ck.Template{ck.Private.Bool(false)})
	return public, must(private, err)
}

// A shared lock on the path would hang this test.
func TestSigningNeedsOnlyItsOwnSessionAndNoMemory(t *testing.T) {
	slot := newSlot(t)
	other, own := slot.lockedSession(), must(slot.OpenSession(ck.FlagSerialSession))
	defer other.Unlock()
	_, key := other.newKey()
	slot.module.mu.Lock()
	defer slot.module.mu.Unlock()
	slot.mu.Lock()
	defer slot.mu.Unlock()

	digest, signature := make([]byte, 32), make([]byte, 64)
	allocations := testing.AllocsPerRun(100, func() {
		s := must(slot.module.Lock(own))
		defer s.Unlock()
		must(0, s.Start(Sign, ck.Call{Mechanism: ck.SM2}, key))
		must(s.Whole(Sign, signature, digest))
	})
	if allocations > 0 {
		t.Errorf("a signature makes %v allocations", allocations)
	}
}

func TestSessionsAreLimitedAndTheirHandlesNeverReturn(t *testing.T) {
	table := sessionTable{last: &lastHandle}
	first := new(Session)
	must(0, table.add(first))
	for range MaxSessions - 1 {
		must(0, table.add(new(Session)))
	}
	if err := table.add(new(Session)); ck.Code(err) != ck.SessionCount {
		t.Errorf("one session too many: %v", err)
	}
	table.remove(first)
	next := new(Session)
	must(0, table.add(next))
	if table.find(first.ID) != nil || table.find(next.ID) != next {
		t.Errorf("handle %d has taken the place of %d, and they are confused", next.ID, first.ID)
	}
}

func TestNoRandomBlockRepeats(t *testing.T) {
	seen := map[[16]byte]bool{{}: true}
	for _, size := range []int{16, expandFrom - 16, expandFrom, expandFrom, 1 << 16} {
		out := make([]byte, size)
		must(0, new(Session).Random(out))
		for block := range slices.Chunk(out, 16) {
			if seen[[16]byte(block)] {
				t.Fatalf("%x is zeros, or comes twice", block)
			}
			seen[[16]byte(block)] = true
		}
	}
}

func BenchmarkSessionKeyPair(b *testing.B) {
	s := newSlot(b).lockedSession()
	defer s.Unlock()
	for b.Loop() {
		public, private := s.newKey()
		must(0, s.Slot.Token.Destroy(s.Session, public))
		must(0, s.Slot.Token.Destroy(s.Session, private))
	}
}
