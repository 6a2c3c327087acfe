package light

// #include "protocol.h"
import "C"

import (
	"bytes"
	"crypto/subtle"

	"github.com/warphsm/warphsm/ck"
)

// result returns what the client is to get of a region. Without evenAfterError, a failure gives nothing.
func (m *memory) result(r *region, err error, evenAfterError bool) []byte {
	switch {
	case r.is(C.ROOM):
		return r.data[:r.filled]
	case !r.viewed || !r.is(C.OUTPUT):
		return nil
	case err != nil && (!evenAfterError || !r.is(C.INPUT)), r.before != nil && !r.is(C.SPARSE) && bytes.Equal(r.data, r.before):
		return nil
	case !r.is(C.SPARSE) || r.before == nil:
		return r.data
	}
	subtle.XORBytes(r.before, r.before, r.data)
	return r.before
}

// deliver copies the results out. The last of them go with the call's code.
func (m *memory) deliver(err error, evenAfterError bool) error {
	s := storer{window: m.window}
	for i := range m.regions {
		r := &m.regions[i]
		if r.before != nil && !r.is(C.OUTPUT) && !bytes.Equal(r.data, r.before) {
			s.abandon()
			return ck.ArgumentsBad.Errorf("%w: the call writes to memory that was offered as an input", ErrMalformed)
		}
		result := m.result(r, err, evenAfterError)
		if r.is(C.SHARED) && !m.client.copyShared(&r.offered, result, true) || !r.is(C.SHARED) && !s.store(i, result) {
			s.abandon()
			return errNotCallers
		}
	}
	if !s.settle() {
		return errNotCallers
	}
	return nil
}

// A storer fills one half of a window while the client empties the other.
type storer struct {
	window *window
	pieces [C.MAX_PIECES]C.struct_piece
	// count and used are of the half that is being filled.
	half, count, used int
	// owed says that the client has the turn.
	owed bool
}

func (s *storer) store(region int, result []byte) bool {
	for offset := 0; offset < len(result); {
		if s.count == len(s.pieces) || s.used == C.HALF {
			if !s.settle() {
				return false
			}
			s.window.shared.final = 0
			s.window.answer()
			s.half, s.count, s.used, s.owed = C.HALF-s.half, 0, 0, true
		}
		size := copy(s.window.data()[s.half:][s.used:C.HALF], result[offset:])
		s.pieces[s.count] = C.struct_piece{
			region: C.uint32_t(region), offset: C.uint64_t(offset), size: C.uint32_t(size), at: C.uint32_t(s.half + s.used), store: 1,
		}
		s.count, s.used, offset = s.count+1, s.used+size, offset+size
	}
	return true
}

// settle waits for the turn, and lists the pieces that are ready.
func (s *storer) settle() bool {
	ok := !s.owed || s.window.await()
	if s.owed = false; !ok {
		s.count = 0
	}
	s.window.shared.piece_count = C.uint32_t(copy(s.window.shared.pieces[:], s.pieces[:s.count]))
	return ok
}

func (s *storer) abandon() {
	s.count = 0
	s.settle()
}
