package gpu

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"unsafe"

	"github.com/warphsm/warphsm/gpu/protocol"
	"github.com/warphsm/warphsm/internal/batch"
)

// A segment is a part as the kernel sees it.
type segment struct {
	items, threads uint32
	first          uint64
	seed           [32]byte
	params         uint64
	tables         [maxTables]struct{ data, size uint64 }
	key, status    deviceColumn
	in             [maxInputs]deviceColumn
	out            [maxOutputs]deviceColumn
}

const segmentSize = int(unsafe.Sizeof(segment{}))

// Bytes bounds the room that items [from, to) need in a launch.
func (j *Job) Bytes(from, to int) int {
	keys, _ := j.keyBytes(to - from)
	size := segmentSize + len(j.Params) + len(j.Key) + keys + (to - from) + (5+maxInputs+maxOutputs)*2*alignment
	for i := range j.In {
		size += columnBytes(&j.In[i], from, to)
	}
	for i := range j.Out {
		size += columnBytes(&j.Out[i], from, to)
	}
	return size
}

// Room returns the most bytes of one part of the job. A decoy may take as many again.
func (j *Job) Room() int {
	if j.Tag != nil {
		return stagingSize / 2
	}
	return stagingSize
}

// Launch runs a part of a large job, and checks a sample. Streams go to those who have waited
// longest, so large jobs share them evenly.
func Launch(p Part) error {
	if p.Size > p.Room() {
		return ErrTooLarge
	}
	return p.worker.launch(<-p.worker.large, p)
}

// LaunchSmall runs small jobs of one kernel on one worker in one launch, if it can on an urgent stream.
func LaunchSmall(parts ...Part) error {
	w := parts[0].worker
	select {
	case on := <-w.urgent:
		return w.launch(on, parts...)
	default:
	}
	select {
	case on := <-w.urgent:
		return w.launch(on, parts...)
	case on := <-w.large:
		return w.launch(on, parts...)
	}
}

// launch gives the stream back when it ends.
func (w *Worker) launch(on *stream, given ...Part) error {
	defer w.release(on)
	parts := append(on.parts[:0], given...)
	defer clear(on.parts[:len(parts)+1])
	w.users.RLock()
	defer w.users.RUnlock()
	if !w.alive() {
		return w.failure()
	}
	return Guarded(func() error {
		s := &on.stage
		s.stream, s.worker, s.alone = on, w, len(parts) == 1
		defer s.reset()
		s.pack(withDecoy(parts))
		counters.launches.Add(1)
		ticket := w.send(&s.request)
		failure := s.expect(parts)
		if _, err := w.receive(ticket); err != nil || failure != nil {
			return cmp.Or(err, failure)
		}
		if err := s.check(); err != nil {
			kernel := parts[0].Kernel
			return w.retire(fmt.Errorf("kernel %s/%s %w", kernel.Program.Name, kernel.Name, err))
		}
		s.unpack(s.statuses)
		s.unpack(s.outputs)
		return nil
	})
}

// pack lays out the staging memory: segments, parameters and keys, which are always wiped, then
// the inputs, then the statuses and outputs, then the columns that cross from shared buffers.
func (s *stage) pack(parts []Part) {
	segments := unsafe.Slice((*segment)(unsafe.Pointer(&s.memory[0])), len(parts))
	s.take(len(parts) * segmentSize)
	s.segments = segments
	s.request = protocol.Request{
		Op: protocol.Launch, Stream: s.index, Kernel: parts[0].handle, Address: s.device, Segments: uint32(len(parts)),
	}
	for i := range parts {
		s.packHead(&segments[i], &parts[i])
		s.request.Threads = max(s.request.Threads, segments[i].threads)
	}
	s.request.Size, s.secret = uint64(s.used), s.used
	for i := range parts {
		s.packColumns(&segments[i], &parts[i])
	}
	staged := s.placeOutputs()
	if kernel := parts[0].Kernel; kernel.Secret {
		s.request.Size, s.secret = uint64(s.used), staged
	} else if kernel.SecretResult {
		s.request.Size = uint64(s.used)
	}
}

func (s *stage) packHead(g *segment, p *Part) {
	*g = segment{items: uint32(p.To - p.From), threads: uint32(p.threads()), first: uint64(p.From)}
	_, _ = rand.Read(g.seed[:])
	g.params = s.put(p.Params)
	for i, t := range p.tables {
		g.tables[i].data, g.tables[i].size = t.address, t.size
	}
	g.key = s.putKeys(p)
	s.secret = s.used
}

func (s *stage) packColumns(g *segment, p *Part) {
	if p.decoy { // it comes last, and is neither read from shared buffers nor unpacked
		s.decoy, s.alone = g, false
		defer s.forge(g, p)
	}
	for c := range p.In {
		s.input(&g.in[c], &p.In[c], p.From, p.To)
	}
	for c := range p.Out {
		s.output(&g.out[c], p.Out[c], p.From, p.To, !p.overwrites(&p.Out[c]), p.Kernel.SecretResult && c == len(p.Out)-1)
	}
	if p.Status != nil {
		s.statuses = append(s.statuses, s.result(&g.status, batch.Fixed(p.Status, 1), p.From, p.To))
	}
}

// overwrites reports whether an output shares memory with an input. The card must not write there
// directly: if the launch failed half way, the CPU would start from spoilt input.
func (j *Job) overwrites(out *batch.Column) bool {
	return slices.ContainsFunc(j.In, func(in batch.Column) bool { return batch.Overlap(in.Data, out.Data) })
}
