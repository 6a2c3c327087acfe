package sm3

import "github.com/warphsm/warphsm/internal/field"

// Messages of one length go through the lanes in step, and share their padding.

// inStep reports whether the items have one length, and each lies in place but for its last bytes.
func (h *hasher) inStep() bool {
	own := h.prefixes.Width - h.skipped
	return h.prefixes.Spans == nil && h.messages.Spans == nil && h.digests.Spans == nil &&
		(own == 0 || own+h.messages.Width <= mostHeld)
}

// runInStep hashes as many items as fill all the lanes.
func (h *hasher) runInStep(w *width) {
	if h.end-h.next < w.lanes {
		return
	}
	lanes, own := h.lanes[:w.lanes], h.prefixes.Width-h.skipped
	inPlace := h.messages.Width &^ (blockSize - 1)
	if own > 0 {
		inPlace = 0
	}
	held := own + h.messages.Width - inPlace
	lastBlocks := len(pad(&lanes[0].buffer, held, h.prefixes.Width+h.messages.Width)) / blockSize
	ahead := prefetched
	if inPlace <= prefetched {
		ahead = len(lanes) * h.messages.Stride // the lane's next message
	}
	var first states
	for i := range lanes {
		lanes[i].buffer = lanes[0].buffer
		first.setLane(i, &h.common.state)
	}
	for ; h.end-h.next >= len(lanes); h.next += len(lanes) {
		// The assembly checks no bounds.
		_, _ = h.messages.At(h.next+len(lanes)-1), h.digests.At(h.next + len(lanes) - 1)[Size-1]
		*h.state() = first
		for i := 0; held > 0 && i < len(lanes); i++ {
			if own > 0 {
				copy(lanes[i].buffer[:], h.prefixes.At(h.next + i)[h.skipped:])
			}
			copy(lanes[i].buffer[own:], h.messages.At(h.next + i)[inPlace:])
		}
		for done := 0; done < inPlace; done += longestRun * blockSize {
			messages, stride := h.messages.Data[h.next*h.messages.Stride+done:], h.messages.Stride
			for i := range lanes {
				h.data[i] = &messages[i*stride]
			}
			h.compress(w, min((inPlace-done)/blockSize, longestRun), ahead)
		}
		for i := range lanes {
			h.data[i] = &lanes[i].buffer[0]
		}
		h.compress(w, lastBlocks, 0)
		for i := 0; i < len(lanes); i += narrow.lanes {
			writeDigests(&h.digests.At(h.next + i)[0], h.digests.Stride, &h.rows[0][i])
		}
	}
	field.Wipe(&first)
}
