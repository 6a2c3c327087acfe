package main

import (
	"hash/maphash"
	"math/bits"

	"github.com/warphsm/warphsm/internal/textfile"
	"github.com/warphsm/warphsm/scheduler"
)

// A lineSet finds a line that comes twice. It knows each by 96 bits of two hashes with random seeds.
// A long list outgrows the caches, so each shard has a core of its own to wait for memory.
type lineSet struct {
	seeds  [2]maphash.Seed
	shards [16]lineShard
}

type hashedLine struct {
	high uint64
	low  uint32
	// number is zero in an empty slot.
	number uint32
}

// A repeat is the numbers of two equal lines, or zeros.
type repeat struct{ first, again uint32 }

// A lineShard is a hash table with linear probing.
type lineShard struct {
	slots, waiting []hashedLine
	used           int
	found          repeat
}

func newLineSet() *lineSet {
	return &lineSet{seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}}
}

// add returns the first of the lines that has come before, if any has.
func (s *lineSet) add(lines *textfile.Lines) (earliest repeat) {
	for i, number := range lines.Numbers {
		line := lines.At(i)
		high, low := maphash.Bytes(s.seeds[0], line), maphash.Bytes(s.seeds[1], line)
		shard := &s.shards[low>>32%uint64(len(s.shards))]
		shard.waiting = append(shard.waiting, hashedLine{high, uint32(low), uint32(number)})
	}
	scheduler.Parallel(len(s.shards), 1, func(i, _ int) { s.shards[i].addWaiting() })
	for i := range s.shards {
		if found := s.shards[i].found; found.again != 0 && (earliest.again == 0 || found.again < earliest.again) {
			earliest = found
		}
	}
	return earliest
}

func (s *lineShard) addWaiting() {
	if s.used += len(s.waiting); 4*s.used > 3*len(s.slots) {
		old := s.slots
		s.slots = make([]hashedLine, 2*s.used+s.used/2)
		clear(s.slots) // a fresh page that is first read, and then written, faults twice
		for _, line := range old {
			if line.number != 0 {
				*s.slot(line) = line
			}
		}
	}
	for _, line := range s.waiting {
		slot := s.slot(line)
		if slot.number != 0 {
			s.found = repeat{slot.number, line.number}
			break
		}
		*slot = line
	}
	s.waiting = s.waiting[:0]
}

// slot returns the one that has the line's hashes, or else the empty one where they belong. The
// slots follow the order of the hashes, so a table that grows is written from end to end.
func (s *lineShard) slot(line hashedLine) *hashedLine {
	for at, _ := bits.Mul64(line.high, uint64(len(s.slots))); ; at++ {
		if at == uint64(len(s.slots)) {
			at = 0
		}
		if slot := &s.slots[at]; slot.number == 0 || slot.high == line.high && slot.low == line.low {
			return slot
		}
	}
}
