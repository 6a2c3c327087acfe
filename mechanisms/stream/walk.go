package stream

import (
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/scheduler"
)

const (
	// scoutAfter is the items after which a walk knows how long they tend to be.
	scoutAfter = 64
	// leastScouted is the bytes that are worth waking other cores for.
	leastScouted = 4 << 20
	// A scout searches so many bytes for a run of plausibleItems, each shorter than plausibleLength.
	searched, plausibleItems, plausibleLength = 256 << 10, 4, 1 << 20
)

// walk returns the spans of about maxSpans leading items at most, and where the last ends.
//
// Each prefix tells where the next is, so a walk waits on memory for every item. Scouts therefore
// guess where items begin further on, and walk from there. Once the true walk steps on a trail,
// the rest of that trail is true too; a wrong guess is never stepped on.
func walk(data []byte) (spans []batch.Span, at int) {
	spans, at = follow(nil, data, 0, len(data), scoutAfter)
	trails := scout(data, at, min(len(data), at/scoutAfter*maxSpans/2))
	room := 0
	for _, trail := range trails {
		room += len(trail) + scoutAfter
	}
	spans = append(make([]batch.Span, 0, len(spans)+room), spans...)
	for _, trail := range trails {
		for i := 0; i < len(trail) && len(spans) < maxSpans; i++ {
			start := trail[i].Offset - prefixSize
			if spans, at = follow(spans, data, at, start, maxSpans); at == start {
				spans = append(spans, trail[i:]...)
				at = trail[len(trail)-1].Offset + trail[len(trail)-1].Length
				break
			}
		}
	}
	return follow(spans, data, at, len(data), maxSpans)
}

// follow appends the whole items that begin from at to before end, until there are most spans.
func follow(spans []batch.Span, data []byte, at, end, most int) ([]batch.Span, int) {
	for at < end && len(spans) < most {
		length, ok := lengthAt(data, at)
		if !ok {
			break
		}
		spans = append(spans, batch.Span{Offset: at + prefixSize, Length: length})
		at += prefixSize + length
	}
	return spans, at
}

// scout returns a trail, perhaps a false one, for each part of data[from:to].
func scout(data []byte, from, to int) [][]batch.Span {
	if to-from < leastScouted || scheduler.Cores() < 4 {
		return nil
	}
	trails := make([][]batch.Span, 2*scheduler.Cores())
	size := (to - from) / len(trails)
	scheduler.Parallel(len(trails), 1, func(i, _ int) {
		at, end := from+i*size, from+(i+1)*size
		for limit := min(end, at+searched); at < limit; at++ {
			if plausible(data, at) {
				trails[i], _ = follow(nil, data, at, end, maxSpans/len(trails))
				return
			}
		}
	})
	return trails
}

func plausible(data []byte, at int) bool {
	for range plausibleItems {
		length, ok := lengthAt(data, at)
		if !ok || length == 0 || length >= plausibleLength {
			return false
		}
		at += prefixSize + length
	}
	return true
}
