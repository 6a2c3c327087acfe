package light

// #include "protocol.h"
import "C"

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	lastSessionAt = int(unsafe.Offsetof(C.struct_journal{}.last_session))
	// A cell has its size, its kind and the length of its value, each in 32 bits, and then the value.
	cellHeader = 12
	leastCell  = 32
)

// A Record is something that a client would need again after a restart of its server.
type Record struct {
	// Kind is never zero.
	Kind  uint32
	Value []byte
}

// A Place is where a record lies. The zero Place is none.
type Place struct{ at, size int }

// A Journal is a file in memory that the server writes and the client maps, and so outlives the server.
// The client hands it to the next one, which need not trust it: it has only what the client could ask for.
//
// The mapping is also the client's sign of life, which its socket is not, since the host may close that.
type Journal struct {
	host      Host
	keepsPINs atomic.Bool

	mu           sync.Mutex
	file         int // negative once closed
	locked, rest area
}

// An area is a part of the journal. Its cells' sizes are powers of two.
type area struct {
	end, limit int
	free       [bits.UintSize][]int
}

func newJournal(host Host) (*Journal, error) {
	file, err := sharedFile(C.JOURNAL_SIZE)
	if err != nil {
		return nil, err
	}
	j := &Journal{
		host: host, file: file,
		locked: area{end: C.sizeof_struct_journal, limit: C.JOURNAL_LOCKED}, rest: area{end: C.JOURNAL_LOCKED, limit: C.JOURNAL_SIZE},
	}
	j.writeWord(0, C.JOURNAL_LOCKED)
	return j, nil
}

// write needs the lock. What it cannot write, the client loses at a restart.
func (j *Journal) write(at int, data []byte) {
	if j.file >= 0 {
		_, _ = unix.Pwrite(j.file, data, int64(at))
	}
}

func (j *Journal) writeWord(at int, value uint64) { j.write(at, bytesOf(&value)) }

func (j *Journal) setLastSession(handle uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.writeWord(lastSessionAt, handle)
}

// Put adds a record if there is room. A secret one needs memory that the client has locked.
func (j *Journal) Put(r Record, secret bool) Place {
	j.mu.Lock()
	defer j.mu.Unlock()
	a := &j.rest
	if secret {
		a = &j.locked
	}
	class := bits.Len(uint(max(cellHeader+len(r.Value), leastCell) - 1))
	p := Place{a.end, 1 << class}
	switch free := a.free[class]; {
	case secret && !j.keepsPINs.Load():
		return Place{}
	case len(free) > 0:
		p.at, a.free[class] = free[len(free)-1], free[:len(free)-1]
	case p.size > a.limit-a.end || !j.host.Take(p.size):
		return Place{}
	default:
		a.end += p.size
		j.writeWord(0, uint64(j.rest.end))
	}
	// The value goes first, so that a server that is killed leaves no half of a record.
	j.write(p.at+cellHeader, r.Value)
	j.write(p.at, bytesOf(&[3]uint32{uint32(p.size), r.Kind, uint32(len(r.Value))}))
	return p
}

// Delete wipes a record, and sets its place to none.
func (j *Journal) Delete(p *Place) {
	if p.size == 0 {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	a := &j.rest
	if p.at < C.JOURNAL_LOCKED {
		a = &j.locked
	}
	j.write(p.at+4, make([]byte, p.size-4))
	class := bits.TrailingZeros(uint(p.size))
	a.free[class], *p = append(a.free[class], p.at), Place{}
}

// parseJournal returns views of the records in a journal's bytes.
func parseJournal(journal []byte) (records []Record) {
	split := min(C.JOURNAL_LOCKED, len(journal))
	for _, rest := range [][]byte{journal[min(C.sizeof_struct_journal, split):split], journal[split:]} {
		for len(rest) >= cellHeader {
			size, kind, length := binary.NativeEndian.Uint32(rest), binary.NativeEndian.Uint32(rest[4:]), binary.NativeEndian.Uint32(rest[8:])
			if size < leastCell || int(size) > len(rest) || length > size-cellHeader {
				break
			}
			if kind != 0 {
				records = append(records, Record{kind, rest[cellHeader:][:length:length]})
			}
			rest = rest[size:]
		}
	}
	return records
}

// lend calls send with a descriptor of the journal, and holds up nothing else meanwhile.
func (j *Journal) lend(send func(file int) error) error {
	j.mu.Lock()
	file, err := unix.FcntlInt(uintptr(j.file), unix.F_DUPFD_CLOEXEC, 0)
	j.mu.Unlock()
	if err != nil {
		return err
	}
	defer unix.Close(file)
	return send(file)
}

// Abandoned reports whether no process maps the journal any more. Linux refuses this seal until then.
func (j *Journal) Abandoned() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	_, err := unix.FcntlInt(uintptr(j.file), unix.F_ADD_SEALS, unix.F_SEAL_WRITE)
	return !errors.Is(err, unix.EBUSY)
}

func (j *Journal) close() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	file := j.file
	j.file = -1
	return unix.Close(file)
}
