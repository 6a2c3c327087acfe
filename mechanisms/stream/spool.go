package stream

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/erase"
	"github.com/warphsm/warphsm/scheduler"
)

const (
	smallestSpool = 64 << 10
	// Fresh pages cost more than the copy into them, so freed spools wait a moment for the next batch.
	keptBytes = 512 << 20
	keptCount = 64
	keptFor   = 2 * time.Second
)

// A Spool is a byte buffer outside the Go heap. It grows without copying, and the system gets its
// memory back soon after Free. The zero value is empty.
type Spool struct {
	memory []byte
	used   int
}

// Bytes returns the contents. They may move when the spool grows.
func (s *Spool) Bytes() []byte { return s.memory[:s.used] }

// Grow adds size bytes, with any contents, and returns them.
func (s *Spool) Grow(size int) ([]byte, error) {
	if s.memory == nil && size > 0 {
		s.memory = kept.take()
	}
	if need := s.used + size; need > len(s.memory) {
		memory, err := remap(s.memory, max(smallestSpool, need, min(2*len(s.memory), need+keptBytes)))
		if err != nil {
			return nil, ck.HostMemory.Errorf("no memory for %d bytes of a batch: %v", need, err)
		}
		s.memory = memory
	}
	s.used += size
	return s.memory[s.used-size : s.used], nil
}

func remap(old []byte, size int) (memory []byte, err error) {
	if old != nil {
		return unix.Mremap(old, size, unix.MREMAP_MAYMOVE)
	}
	if memory, err = unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS); err == nil {
		_ = unix.Madvise(memory, unix.MADV_HUGEPAGE)
		_ = unix.Madvise(memory, unix.MADV_DONTFORK)
	}
	return memory, err
}

// Append adds data.
func (s *Spool) Append(data []byte) error {
	room, err := s.Grow(len(data))
	scheduler.Copy(room, data)
	return err
}

// Drop removes the first size bytes.
func (s *Spool) Drop(size int) { s.used = copy(s.memory, s.memory[size:s.used]) }

// Free empties the spool.
func (s *Spool) Free() {
	if s.memory != nil {
		kept.give(s.memory)
	}
	*s = Spool{}
}

var kept shelf

type shelf struct {
	sync.Mutex
	spools [][]byte
	bytes  int
	sweep  *time.Timer
}

func (s *shelf) take() (memory []byte) {
	s.Lock()
	defer s.Unlock()
	if last := len(s.spools) - 1; last >= 0 {
		memory, s.spools = s.spools[last], s.spools[:last]
		s.bytes -= len(memory)
	}
	return memory
}

func (s *shelf) give(memory []byte) {
	s.Lock()
	defer s.Unlock()
	if s.bytes+len(memory) > keptBytes || len(s.spools) == keptCount {
		_ = unix.Munmap(memory)
		return
	}
	s.spools, s.bytes = append(s.spools, memory), s.bytes+len(memory)
	erase.Timed(func() {
		if s.sweep == nil {
			s.sweep = time.AfterFunc(keptFor, s.empty)
		}
		s.sweep.Reset(keptFor)
	})
}

func (s *shelf) empty() {
	for memory := s.take(); memory != nil; memory = s.take() {
		_ = unix.Munmap(memory)
	}
}
