package sm3

import (
	"encoding/binary"
	"math"
	"sync"

	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/isa"
)

const (
	// Lanes is the most messages that are hashed side by side.
	Lanes = 32
	// fewestForLanes is the number of messages from which vectors, mostly idle, beat one at a time.
	fewestForLanes = 3
	// longestRun, in blocks, bounds a stay in assembly, which the garbage collector must wait out.
	longestRun = 256
	// prefetched is how far ahead in a long message the assembly asks for bytes.
	prefetched = 4 * blockSize
)

// A width is a compression function for so many lanes.
type width struct {
	lanes    int
	compress func(state *[16][Lanes]uint32, data *[Lanes]*byte, blocks, ahead int)
}

var narrow, medium, wide = &width{8, compress8}, &width{16, compress16}, &width{32, compress32}

// widthFor returns the best width for so many messages.
func widthFor(items int) *width {
	switch {
	case !isa.AVX512:
		return narrow
	case items < wide.lanes:
		return medium
	}
	return wide
}

// states are those of all lanes, word by word.
type states [8][Lanes]uint32

func (s *states) setLane(lane int, state *[8]uint32) {
	for j, word := range state {
		s[j][lane] = word
	}
}

func (s *states) digest(out []byte, i int) {
	digest, lane := (*[Size]byte)(out), uint(i)
	pair := func(j int) uint64 { return uint64(s[j][lane%Lanes])<<32 | uint64(s[j+1][lane%Lanes]) }
	binary.BigEndian.PutUint64(digest[0:], pair(0))
	binary.BigEndian.PutUint64(digest[8:], pair(2))
	binary.BigEndian.PutUint64(digest[16:], pair(4))
	binary.BigEndian.PutUint64(digest[24:], pair(6))
}

// SumRange writes SM3(prefix‖message) for items [from, to), on the calling goroutine. The prefix
// may be nil.
func SumRange(digests batch.Column, prefix []byte, messages batch.Column, from, to int) {
	SumPairs(digests, batch.Shared(prefix), messages, from, to)
}

// SumPairs is SumRange with a prefix for each item, such as the Z of each item's key. Lengths may
// differ freely: a lane that ends its message takes the next.
func SumPairs(digests, prefixes, messages batch.Column, from, to int) {
	if !isa.AVX2 || to-from < fewestForLanes {
		for i := from; i < to; i++ {
			Sum(digests.At(i), prefixes.At(i), messages.At(i))
		}
		return
	}
	h := hashers.Get().(*hasher)
	h.digests, h.prefixes, h.messages, h.next, h.end = digests, prefixes, messages, from, to
	h.common.state = initial
	if prefixes.Spans == nil && prefixes.Stride == 0 {
		prefix := prefixes.At(0)
		h.skipped = len(wholeBlocks(prefix))
		h.common.absorb(prefix[:h.skipped])
	}
	if h.inStep() {
		h.runInStep(widthFor(h.end - h.next))
	}
	h.run(widthFor(h.end - h.next))
	*h = hasher{}
	hashers.Put(h)
}

type hasher struct {
	rows                        [16][Lanes]uint32 // the states, and as much scratch
	data                        [Lanes]*byte
	lanes                       [Lanes]lane
	digests, prefixes, messages batch.Column
	next, end                   int
	// common has hashed the skipped bytes with which every message begins.
	common  single
	skipped int
}

var hashers = sync.Pool{New: func() any { return new(hasher) }}

// A lane hands out its message as runs of whole blocks, in place where it can.
type lane struct {
	run             []byte // empty in an idle lane
	prefix, message []byte // what comes after run
	item, length    int
	padded          bool
	buffer          [2 * blockSize]byte
}

// advance sets run to the next blocks, and reports whether there were any.
func (l *lane) advance() bool {
	switch left := len(l.prefix) + len(l.message); {
	case l.padded:
		return false
	case left <= mostHeld:
		copy(l.buffer[copy(l.buffer[:], l.prefix):], l.message)
		l.run, l.padded = pad(&l.buffer, left, l.length), true
	case len(l.prefix) >= blockSize:
		l.run = wholeBlocks(l.prefix)
		l.prefix = l.prefix[len(l.run):]
	case len(l.prefix) > 0:
		l.run = l.buffer[:blockSize]
		l.message = l.message[copy(l.run[copy(l.run, l.prefix):], l.message):]
		l.prefix = nil
	default:
		l.run = wholeBlocks(l.message)
		l.message = l.message[len(l.run):]
	}
	return true
}

func (h *hasher) state() *states { return (*states)(h.rows[:8]) }

func (h *hasher) compress(w *width, blocks, ahead int) {
	w.compress(&h.rows, &h.data, blocks, ahead)
}

func (h *hasher) run(w *width) {
	lanes := h.lanes[:w.lanes]
	for i := range lanes {
		h.start(i)
	}
	for {
		busy, length := h.aim(lanes)
		if busy < fewestForLanes {
			break
		}
		h.compress(w, length/blockSize, prefetched)
		for i := range lanes {
			l := &lanes[i]
			if len(l.run) == 0 {
				continue
			}
			if l.run = l.run[length:]; len(l.run) == 0 && !l.advance() {
				h.state().digest(h.digests.At(l.item), i)
				h.start(i)
			}
		}
	}
	for i := range lanes {
		if len(lanes[i].run) > 0 {
			h.finishAlone(i)
		}
	}
}

// aim points each lane at its run, and idle ones at another's. It returns how many are busy, and
// how many bytes all of those have ready.
func (h *hasher) aim(lanes []lane) (busy, length int) {
	var readable *byte
	length = math.MaxInt
	for i := range lanes {
		if run := lanes[i].run; len(run) > 0 {
			busy, length, readable = busy+1, min(length, len(run)), &run[0]
			h.data[i] = readable
		}
	}
	for i := 0; busy < len(lanes) && i < len(lanes); i++ {
		if len(lanes[i].run) == 0 {
			h.data[i] = readable
		}
	}
	return busy, min(length, longestRun*blockSize)
}

// start gives lane i the next message, if there is one.
func (h *hasher) start(i int) {
	if h.next == h.end {
		return
	}
	l := &h.lanes[i]
	l.item, l.prefix, l.message, l.padded = h.next, h.prefixes.At(h.next), h.messages.At(h.next), false
	l.length, l.prefix = len(l.prefix)+len(l.message), l.prefix[h.skipped:]
	l.advance()
	h.next++
	h.state().setLane(i, &h.common.state)
}

func (h *hasher) finishAlone(i int) {
	var alone single
	for j := range h.state() {
		alone.state[j] = h.rows[j][i]
	}
	l := &h.lanes[i]
	for more := true; more; more = l.advance() {
		alone.absorb(l.run)
	}
	alone.finish(h.digests.At(l.item))
}
