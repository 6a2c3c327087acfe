package sm3

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math/bits"
	"sync/atomic"
	"time"

	gmsm "github.com/emmansun/gmsm/sm3"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/scheduler"
)

const (
	// longMessage is the length past which the CPU takes a message: one thread of the card would
	// hold its lane for over a millisecond. Beside a far longer one, which the batch must await
	// anyway, the card takes up to longestOnCard.
	longMessage, longestOnCard = 64 << 10, 256 << 10
	// taskBytes is about what a core hashes at a time.
	taskBytes = 256 << 10
	// sideBySide is the most long messages that a core hashes side by side.
	sideBySide = 16
)

var (
	program = gpu.Register(&gpu.Program{Name: "sm3"})
	kernel  = &gpu.Kernel{Program: program, Name: "sm3", Cost: 20 * time.Nanosecond}
)

func init() { program.SelfTest = selfTest }

// selfTest hashes the two examples of GB/T 32905, appendix A.
func selfTest(run gpu.Runner) error {
	digests := batch.Blank(2, Size)
	if err := run(job(digests, batch.Of([]byte("abc"), bytes.Repeat([]byte("abcd"), 16)), 2, 1)); err != nil {
		return err
	}
	if hex.EncodeToString(digests.Data) != "66c7f0f462eeedd9d1f2d46bdc10e4e24167c4875cf2f7a2297da02b8f4ba8e0"+
		"debe9ff92275b8a138604889c18e5a4d6fdb70e5387e5765293dcba39c0c5732" {
		return errors.New("its digests are wrong")
	}
	return nil
}

func job(digests, messages batch.Column, items, meanLength int) *gpu.Job {
	return &gpu.Job{
		Kernel: kernel, Items: items, In: []batch.Column{messages}, Out: []batch.Column{digests},
		Grain:  max(1, taskBytes/Lanes/(meanLength+64)) * Lanes,
		CPU:    func(from, to int) { SumRange(digests, nil, messages, from, to) },
		Expect: func(x *gpu.Sample) { Sum(x.Out[0].Data, messages.At(x.Item)) },
	}
}

// SumAll writes the digest of each message, on the GPU and on all cores.
func SumAll(digests, messages batch.Column, items int) error {
	if messages.Spans == nil && messages.Width <= longMessage {
		return scheduler.Run(job(digests, messages, items, messages.Width))
	}
	digests, messages = longestFirst(digests, messages, items)
	long, shortBytes, limit := 0, 0, max(longMessage, min(longestOnCard, messages.Spans[0].Length/16))
	for _, span := range messages.Spans {
		if classOf(span.Length) < classOf(limit) {
			long++
		} else {
			shortBytes += span.Length
		}
	}
	if long == 0 {
		return scheduler.Run(job(digests, messages, items, shortBytes/items))
	}
	var err error
	var turn atomic.Int32
	scheduler.Together(2, func() {
		if turn.Add(1) == 1 {
			sumLong(digests, messages, long)
		} else {
			err = scheduler.Run(job(digests.From(long), messages.From(long), items-long, shortBytes/max(1, items-long)))
		}
	})
	return err
}

// sumLong hashes messages that are sorted longest first. Lanes raise a core's throughput but slow
// each message, so one that would then outlast the rest of the work gets a core to itself.
func sumLong(digests, messages batch.Column, items int) {
	total := 0
	for _, span := range messages.Spans[:items] {
		total += span.Length
	}
	cuts := []int{0}
	for at := 0; at < items; cuts = append(cuts, at) {
		if messages.Spans[at].Length*sideBySide/2 > total/scheduler.Cores() && at < scheduler.Cores() {
			at++
		} else {
			at = min(items, at+sideBySide)
		}
	}
	scheduler.Parallel(len(cuts)-1, 1, func(i, next int) {
		if first := cuts[i]; cuts[next] == first+1 { // gmsm has assembly for one message
			*(*[Size]byte)(digests.At(first)) = gmsm.Sum(messages.At(first))
		} else {
			SumRange(digests, nil, messages, first, cuts[next])
		}
	})
}

// longestFirst reorders both columns so that messages of about one length lie together: a warp, or
// a vector, takes as long as its longest message. It is a counting sort, on classes of length.
func longestFirst(digests, messages batch.Column, items int) (batch.Column, batch.Column) {
	var starts [classes + 1]int
	for i := range items {
		starts[classOf(len(messages.At(i)))+1]++
	}
	for class := range classes {
		starts[class+1] += starts[class]
	}
	sorted := make([]batch.Span, 2*items)
	for i := range items {
		span := messages.Span(i)
		at := &starts[classOf(span.Length)]
		sorted[*at], sorted[items+*at] = span, digests.Span(i)
		*at++
	}
	return batch.Ragged(digests.Data, sorted[items:]), batch.Ragged(messages.Data, sorted[:items])
}

const classes = 8 * 64

// classOf falls as the length rises, with eight classes to each doubling.
func classOf(length int) int {
	blocks := uint(max(0, length-1)) / 64
	shift := max(0, bits.Len(blocks)-4)
	return classes - 1 - (8*shift + int(blocks>>shift))
}
