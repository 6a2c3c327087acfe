package keystore

import (
	"bytes"
	"container/list"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/awnumar/memguard"
	"golang.org/x/sys/unix"
)

// ErrLockedMemory means that the process may not lock enough memory for the keys in use.
var ErrLockedMemory = errors.New("there is too little locked memory for the keys in use; raise the memlock limit (ulimit -l)")

const (
	granule    = 32 // the unit and the alignment of a lease
	firstChunk = 32 << 10
	maxArena   = 64 << 20
)

// The arena is the process's locked memory. memguard spends a page and 100 µs on each buffer, so
// keys share a few large ones, which stay until the process ends.
var arena struct {
	sync.Mutex
	chunks     []*chunk
	size, used int
	leases     list.List // those that eviction considers, oldest first
}

type chunk struct {
	buffer *memguard.LockedBuffer // held, or its finalizer would destroy it
	taken  []byte                 // one byte for each granule
	next   int                    // where the search for room starts
	free   int
}

// LockedMemory returns the bytes that keys take now, and the most that they may.
func LockedMemory() (used, budget int) {
	arena.Lock()
	defer arena.Unlock()
	return arena.used, arenaBudget()
}

// arenaBudget leaves an eighth of the memlock limit to the host program.
func arenaBudget() int {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit); err != nil {
		return 0
	}
	return int(min(limit.Cur/8*7, maxArena)) &^ (os.Getpagesize() - 1)
}

// place finds room for a lease, and reports whether there was any. The arena is locked.
func place(l *Lease, size int) bool {
	vacant := make([]byte, (size+granule-1)/granule)
	for i := 0; i < len(arena.chunks) || grow(); i++ {
		if c := arena.chunks[i]; c.free >= len(vacant) {
			if at := c.find(vacant); at >= 0 {
				l.chunk, l.at = c, at
				l.Bytes = c.buffer.Bytes()[at*granule:][:size:size]
				c.set(at, len(vacant), 1)
				c.next = at + len(vacant)
				return true
			}
		}
	}
	return false
}

func (c *chunk) find(vacant []byte) int {
	if at := bytes.Index(c.taken[c.next:], vacant); at >= 0 {
		return c.next + at
	}
	return bytes.Index(c.taken, vacant)
}

// set marks granules as taken (1) or free (0).
func (c *chunk) set(at, granules int, taken byte) {
	for i := range granules {
		c.taken[at+i] = taken
	}
	if taken == 0 {
		granules = -granules
	}
	c.free -= granules
	arena.used += granules * granule
}

// grow doubles the arena if the budget allows, or adds what the system still lets it lock.
func grow() bool {
	page := os.Getpagesize()
	for size := min(max(firstChunk, page, arena.size), arenaBudget()-arena.size); size >= page; size = size / 2 &^ (page - 1) {
		if buffer, err := lockBuffer(size); err == nil {
			arena.chunks = append(arena.chunks, &chunk{buffer: buffer, taken: make([]byte, size/granule), free: size / granule})
			arena.size += size
			return true
		}
	}
	return false
}

// lockBuffer tries the lock itself first: when memguard's fails, it destroys every buffer and panics.
func lockBuffer(size int) (*memguard.LockedBuffer, error) {
	trial, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(unix.Mlock(trial), unix.Munmap(trial)); err != nil {
		return nil, err
	}
	buffer := memguard.NewBuffer(size)
	if err := unix.Madvise(buffer.Bytes(), unix.MADV_WIPEONFORK); err != nil {
		buffer.Destroy()
		return nil, fmt.Errorf("keeping keys from forked children: %w", err)
	}
	return buffer, nil
}
