package stream

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/scheduler"
)

const (
	// blockSize holds half a million digests and signatures, at which a card reaches its full rate.
	blockSize = 48 << 20
	maxBlocks = keptBytes / blockSize
	// leastFirstPart keeps the blocks for streams whose copies matter.
	leastFirstPart = 64 << 10
	// blocksAtOnce keep the card busy. With more, the first would end as late as the last.
	blocksAtOnce = 2
)

// An Early has the card work on the first items of a stream while the others are still coming.
//
// It holds them, and their results, in blocks that the card reads and writes directly, so that each
// byte is copied once, as it is for input that comes whole. To pin a block takes far longer than
// to use it. So only a stream that soon follows a long one makes a block, and it makes just one.
type Early struct {
	Framing    Framing
	ResultSize int
	// Work may run on other goroutines, on several runs at once.
	Work func(run Run, results []byte) error

	blocks    []*block
	items     int
	made      bool
	cancelled atomic.Bool
}

type block struct {
	memory, in, results []byte
	task                *scheduler.Task
	err                 error
}

var (
	keptBlocks = shelf{free: func(memory []byte) {
		_ = gpu.FreeShared(memory)
		liveBlocks.Add(-1)
	}}
	liveBlocks atomic.Int32
	// lastShortage is when a stream ended that could have used another block.
	lastShortage atomic.Pointer[time.Time]
)

// Items returns how many it has taken.
func (e *Early) Items() int { return e.items }

func (e *Early) blockItems() int { return blockSize / (int(e.Framing) + e.ResultSize) }

// Take takes whole items while it has room, and returns the rest of the data.
func (e *Early) Take(data []byte) []byte {
	width := int(e.Framing)
	for len(data) >= width && (e.items > 0 || len(data) >= leastFirstPart) {
		if e.items == len(e.blocks)*e.blockItems() && !e.addBlock() {
			break
		}
		b := e.blocks[len(e.blocks)-1]
		items, size := e.Framing.Count(data[:min(len(data), cap(b.in)-len(b.in))])
		scheduler.Copy(b.in[len(b.in):][:size], data)
		b.in, b.results = b.in[:len(b.in)+size], b.results[:len(b.results)+items*e.ResultSize]
		if data, e.items = data[size:], e.items+items; len(b.in) == cap(b.in) {
			e.startLast()
		}
	}
	return data
}

func (e *Early) addBlock() bool {
	if !gpu.InUse() {
		return false
	}
	memory := keptBlocks.take()
	if at := lastShortage.Load(); memory == nil && !e.made && at != nil && time.Since(*at) < keptFor {
		memory, e.made = makeBlock(), true
	}
	if size := e.blockItems() * int(e.Framing); memory != nil {
		e.blocks = append(e.blocks, &block{memory: memory, in: memory[:0:size], results: memory[size:size]})
	}
	return memory != nil
}

func makeBlock() []byte {
	if liveBlocks.Add(1) <= maxBlocks {
		if memory, err := gpu.AllocShared(blockSize); err == nil {
			_ = unix.Madvise(memory, unix.MADV_DONTFORK)
			return memory
		}
	}
	liveBlocks.Add(-1)
	return nil
}

func (e *Early) startLast() {
	b, ahead := e.blocks[len(e.blocks)-1], e.blocks[:max(0, len(e.blocks)-blocksAtOnce)]
	b.task = scheduler.Start(func() {
		if len(ahead) > 0 {
			ahead[len(ahead)-1].task.Wait()
		}
		if !e.cancelled.Load() {
			b.err = e.Work(e.Framing.Next(b.in), b.results)
		}
	})
}

// Finish writes the results of its items, and returns the room behind them.
func (e *Early) Finish(results []byte) ([]byte, error) {
	switch last := len(e.blocks) - 1; {
	case last < 0 || e.blocks[last].task != nil:
	case last == 0: // there is nothing to copy meanwhile
		size := len(e.blocks[0].results)
		return results[size:], e.Work(e.Framing.Next(e.blocks[0].in), results[:size])
	default:
		e.startLast()
	}
	for _, b := range e.blocks {
		if b.task.Finish(); b.err != nil {
			return nil, b.err
		}
		scheduler.Copy(results, b.results)
		results = results[len(b.results):]
	}
	return results, nil
}

// End waits for the work that has begun, and drops the rest. The stream had so many items in all.
func (e *Early) End(items int) {
	e.cancelled.Store(true)
	for _, b := range e.blocks {
		if b.task != nil {
			b.task.Wait()
		}
		keptBlocks.give(b.memory)
	}
	if e.blocks = nil; items-e.items >= e.blockItems()/2 {
		lastShortage.Store(new(time.Now()))
	}
}
