package light

// #include "protocol.h"
import "C"

import (
	"unsafe"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
)

const (
	// spareSize is the memory that serves small calls without the heap. Its window is charged for it.
	spareSize = 4 << 10
	// maxGuarded is the largest input that is checked for a write which the client would never see.
	maxGuarded = 256
)

type offered = C.struct_region

// A region is memory that the client has offered, with the server's copy of it.
type region struct {
	offered
	// before is what the client had, if that must be compared with data.
	data, before []byte
	// viewed is set once a handler has data. No two views share memory, since an output that
	// overwrites an input half way can give a key away.
	viewed bool
	filled int
}

func (r *region) is(flags C.uint32_t) bool { return r.flags&flags == flags }

// A memory is the client's, as one call sees it. It implements module.Memory.
type memory struct {
	client  *Client
	window  *window
	regions []region
	// refusal is why the last fault was none of the client's, and short says that a room was cut.
	refusal error
	short   bool
	// A batch in the background fails when it is collected, with the error in deferred.
	inBackground bool
	deferred     error
	// handle is the first view of a word at handleAt, which lies in region handleIn.
	handle   []byte
	handleAt uint64
	handleIn int

	spare   [spareSize / 8]uint64
	used    int
	buffers [][]byte
	charged int
}

// A fault is an address that the client has not offered.
type fault uint64

func (f fault) Addr() uintptr { return uintptr(f) }

// begin takes the regions of a new call, and the bytes that came with it.
func (m *memory) begin(w *window, inBackground bool) error {
	m.window, m.inBackground = w, inBackground
	if !m.readRegions() || inBackground && !m.charge(spareSize) {
		return m.client.host.NoMemory()
	}
	for i := range m.regions {
		r := &m.regions[i]
		if !r.is(C.SENT) {
			continue
		}
		if r.size > C.HALF || r.at > C.HALF {
			return ck.ArgumentsBad.Errorf("%w: a region is outside its window", ErrMalformed)
		}
		if r.data = m.allocate(uint64(r.size), false); r.data == nil {
			return m.client.host.NoMemory()
		}
		copy(r.data, w.data()[r.at:])
	}
	return nil
}

// freeRegions is how many regions a window is charged for.
const freeRegions = 64

// readRegions takes those that are new. The client adds some as a parameter is fetched.
func (m *memory) readRegions() bool {
	count := min(int(word(&m.window.shared.region_count).Load()), C.MAX_REGIONS)
	if more := count - max(len(m.regions), freeRegions); more > 0 && !m.charge(more*int(unsafe.Sizeof(region{}))) {
		return false
	}
	for i := len(m.regions); i < count; i++ {
		m.regions = append(m.regions, region{offered: m.window.shared.regions[i]})
	}
	return true
}

func (m *memory) charge(size int) bool {
	ok := m.client.host.Take(size)
	if ok {
		m.charged += size
	}
	return ok
}

// allocate returns nil if the quota is in the way. Large memory may hold this client's earlier data.
func (m *memory) allocate(size uint64, mustHave bool) (memory []byte) {
	if size <= uint64(spareSize-m.used) {
		memory = bytesOf(&m.spare)[m.used:][:size:size]
		m.used += int(size+7) &^ 7
		return memory
	}
	if memory = m.client.buffers.get(size); memory != nil {
		m.buffers = append(m.buffers, memory)
		return memory[:size:size]
	}
	if mustHave {
		m.refusal = m.client.host.NoMemory()
		panic(fault(0))
	}
	return nil
}

// find prefers an unviewed region that is just these bytes, since the client lists them as they are read.
func (m *memory) find(address, size uint64) (found int) {
	found = -1
	for i := range m.regions {
		r := &m.regions[i]
		offset := address - uint64(r.address)
		switch {
		case r.is(C.ROOM) || offset > uint64(r.size) || size > uint64(r.size)-offset:
		case size == uint64(r.size) && !r.viewed:
			return i
		case found < 0:
			found = i
		}
	}
	if found < 0 {
		panic(fault(address))
	}
	return found
}

// View implements module.Memory.
func (m *memory) View(address, size uint64) []byte {
	i := m.find(address, size)
	if m.regions[i].data == nil {
		m.load(i)
	}
	r := &m.regions[i]
	view := r.data[address-uint64(r.address):][:size:size]
	if r.viewed {
		view = m.clone(view)
	} else if r.viewed = true; r.is(C.INPUT|C.OUTPUT) || !r.is(C.SENT) && r.is(C.INPUT) && r.size <= maxGuarded {
		r.before = m.clone(r.data)
	}
	if address == m.handleAt && size == 8 && m.handle == nil {
		m.handle, m.handleIn = view, i
	}
	return view
}

func (m *memory) clone(data []byte) []byte {
	return append(m.allocate(uint64(len(data)), true)[:0], data...)
}

func (m *memory) load(i int) {
	data := m.allocate(uint64(m.regions[i].size), true)
	if m.regions[i].is(C.INPUT) && !m.fetch(i, data) {
		if !m.inBackground {
			panic(fault(m.regions[i].address))
		}
		m.deferred = errNotCallers
	}
	if m.regions[i].data = data; m.regions[i].is(C.PARAMETER) && !m.readRegions() {
		m.refusal = m.client.host.NoMemory()
		panic(fault(0))
	}
}

var errNotCallers = ck.ArgumentsBad.Errorf("a pointer or a length leads outside the caller's memory")

// fetch has the client fill one half of the window while it empties the other.
func (m *memory) fetch(i int, data []byte) bool {
	if r := &m.regions[i]; r.is(C.SHARED) {
		return m.client.copyShared(&r.offered, data, false)
	}
	w := m.window
	ask := func(offset int) {
		size := min(C.HALF, len(data)-offset)
		w.shared.pieces[0] = C.struct_piece{region: C.uint32_t(i), offset: C.uint64_t(offset), size: C.uint32_t(size), at: C.uint32_t(offset % (2 * C.HALF))}
		w.shared.piece_count, w.shared.final = 1, 0
		w.answer()
	}
	defer func() { w.shared.piece_count = 0 }()
	ask(0)
	for offset := 0; offset < len(data); offset += C.HALF {
		if !w.await() {
			return false
		}
		if offset+C.HALF < len(data) {
			ask(offset + C.HALF)
		}
		batch.CopyPastCache(data[offset:], w.data()[offset%(2*C.HALF):][:C.HALF])
	}
	return true
}

func (m *memory) room(address uint64, fits func(*region) bool) *region {
	for i := range m.regions {
		if r := &m.regions[i]; r.is(C.ROOM) && uint64(r.address) == address && fits(r) {
			return r
		}
	}
	return nil
}

// Room implements module.Memory. Some callers claim far more room than they need, so it gives what it can.
func (m *memory) Room(address, size uint64) []byte {
	r := m.room(address, func(r *region) bool { return uint64(r.size) == size })
	if r == nil {
		panic(fault(address))
	}
	for ; r.data == nil; size /= 2 {
		r.data = m.allocate(size, size <= spareSize)
	}
	m.short = m.short || uint64(len(r.data)) < uint64(r.size)
	return r.data
}

// Filled implements module.Memory.
func (m *memory) Filled(address, size uint64) {
	if r := m.room(address, func(r *region) bool { return uint64(len(r.data)) >= size }); r != nil {
		r.filled = int(size)
	}
}

// explain replaces an error that only the server's quota has caused.
func (m *memory) explain(err error) error {
	switch {
	case m.refusal != nil:
		return m.refusal
	case m.short && ck.Code(err) == ck.BufferTooSmall:
		return m.client.host.NoMemory()
	}
	return err
}

// release wipes what is small, and what a failure has left.
func (m *memory) release(succeeded bool) {
	for _, buffer := range m.buffers {
		m.client.buffers.put(buffer, !succeeded)
	}
	if m.charged > 0 {
		m.client.host.Give(m.charged)
	}
	clear(m.spare[:m.used/8])
	clear(m.regions)
	if cap(m.regions) > 2*freeRegions {
		m.regions = nil
	}
	m.window, m.regions, m.buffers, m.used, m.charged = nil, m.regions[:0], nil, 0, 0
	m.refusal, m.deferred, m.short, m.handle, m.handleAt = nil, nil, false, nil, 0
}
