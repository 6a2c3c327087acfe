package keystore

import (
	"bytes"
	"math/rand/v2"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

// limitMemlock keeps the arena from growing past the limit until the test ends.
func limitMemlock(t *testing.T, size uint64) {
	var old unix.Rlimit
	check(t, unix.Getrlimit(unix.RLIMIT_MEMLOCK, &old))
	check(t, unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: size, Max: old.Max}))
	t.Cleanup(func() { check(t, unix.Setrlimit(unix.RLIMIT_MEMLOCK, &old)) })
}

func TestFullArenaEvictsOnlyIdleLeases(t *testing.T) {
	limitMemlock(t, 64<<10)
	var leases []*Lease
	ended := 0
	for {
		l, err := NewLease(1000)
		if err != nil {
			wantError(t, err, ErrLockedMemory)
			break
		}
		l.Bytes[0], l.OnEnd = 1, func() { ended++ }
		leases = append(leases, l)
	}
	leases[3].Unpin()
	next, err := NewLease(1000)
	check(t, err)
	if ended != 1 || leases[3].Pin() || next.Bytes[0] != 0 {
		t.Fatalf("%d leases ended, and the new one starts with %d", ended, next.Bytes[0])
	}
	leases[3] = next
	for _, l := range leases {
		l.Retire()
		if l != next && l.Bytes[0] != 1 {
			t.Fatal("a pinned lease was wiped")
		}
		l.Unpin()
	}
	if used, _ := LockedMemory(); used != 0 || ended != len(leases) {
		t.Fatalf("%d bytes are in use, and %d of %d leases ended", used, ended, len(leases))
	}
}

func TestLeasesKeepTheirBytesUnderPressure(t *testing.T) {
	limitMemlock(t, 64<<10)
	var group sync.WaitGroup
	for worker := range 8 {
		group.Go(func() {
			random, leases := rand.New(rand.NewPCG(uint64(worker), 0)), make([]*Lease, 30)
			for range 3000 {
				i := random.IntN(len(leases))
				mark := []byte{byte(1 + worker*len(leases) + i)}
				if leases[i] == nil || !leases[i].Pin() {
					l, err := NewLease(1 + random.IntN(1000))
					if err != nil {
						t.Error(err)
						return
					}
					leases[i] = l
					copy(l.Bytes, bytes.Repeat(mark, len(l.Bytes)))
				}
				if bytes.Count(leases[i].Bytes, mark) != len(leases[i].Bytes) {
					t.Error("two leases overlap")
				}
				leases[i].Unpin()
			}
			for _, l := range leases {
				l.Retire()
			}
		})
	}
	group.Wait()
}
