package light

import (
	"math/bits"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/warphsm/warphsm/gpu"
)

const (
	// leastKept is the size from which a buffer is kept for the client's next call.
	leastKept = 64 << 10
	// leastForCard is the size from which a buffer is one that the card reads and writes in place.
	leastForCard = 2 << 20
	maxBuffer    = 8 << 30
)

// buffers are the private memory of one client's large arguments. No other client ever gets one.
type buffers struct {
	host Host

	mu sync.Mutex
	// stale has those that were idle at the last trim.
	idle, stale [][]byte
	forCard     map[*byte]bool
}

// capacity rounds up by at most a sixteenth, so that calls of about one size share their buffers.
func capacity(size uint64) int {
	step := max(uint64(1)<<bits.Len64(size)>>5, 4<<10)
	return int((size + step - 1) / step * step)
}

// get returns at least size bytes, or nil if the client has no room for them.
func (b *buffers) get(size uint64) []byte {
	if size > maxBuffer {
		return nil
	}
	if size < leastKept {
		if !b.take(int(size)) {
			return nil
		}
		return make([]byte, size)
	}
	wanted, forCard := capacity(size), size >= leastForCard && gpu.InUse()
	if buffer := b.reuse(wanted, forCard); buffer != nil || !b.take(wanted) {
		return buffer
	}
	buffer, err := b.allocate(wanted, forCard)
	if err != nil {
		b.host.Give(wanted)
	}
	return buffer
}

func (b *buffers) take(size int) bool {
	if b.host.Take(size) {
		return true
	}
	b.trim(true)
	return b.host.Take(size)
}

func (b *buffers) reuse(size int, forCard bool) []byte {
	fits := func(kept []byte) bool {
		return len(kept) >= size && len(kept) < size+size/2 && (!forCard || b.forCard[&kept[0]])
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, list := range []*[][]byte{&b.idle, &b.stale} {
		if i := slices.IndexFunc(*list, fits); i >= 0 {
			buffer := (*list)[i]
			*list = slices.Delete(*list, i, i+1)
			return buffer
		}
	}
	return nil
}

func (b *buffers) allocate(size int, forCard bool) ([]byte, error) {
	if forCard {
		buffer, err := gpu.AllocShared(size)
		if err == nil {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.forCard[&buffer[0]] = true
		}
		return buffer, err
	}
	buffer, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err == nil {
		_ = unix.Madvise(buffer, unix.MADV_HUGEPAGE)
	}
	return buffer, err
}

// put takes a buffer back. One that is spoilt does not serve again.
func (b *buffers) put(buffer []byte, spoilt bool) {
	switch {
	case len(buffer) < leastKept:
		clear(buffer)
		b.host.Give(len(buffer))
	case spoilt:
		b.free(buffer)
	default:
		b.mu.Lock()
		defer b.mu.Unlock()
		b.idle = append(b.idle, buffer)
	}
}

func (b *buffers) free(buffer []byte) {
	b.mu.Lock()
	forCard := b.forCard[&buffer[0]]
	delete(b.forCard, &buffer[0])
	b.mu.Unlock()
	if forCard {
		_ = gpu.FreeShared(buffer) // it fails only for memory that it did not give
	} else {
		_ = unix.Munmap(buffer)
	}
	b.host.Give(len(buffer))
}

func (b *buffers) trim(all bool) {
	b.mu.Lock()
	unused := b.stale
	if b.idle, b.stale = nil, b.idle; all {
		unused, b.stale = append(unused, b.stale...), nil
	}
	b.mu.Unlock()
	for _, buffer := range unused {
		b.free(buffer)
	}
}
