package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/scheduler"
)

const (
	// The bytes that a Reader takes from its file at a time.
	leastRead, mostRead = 4 << 10, 8 << 20
	// pieceSize is the bytes that one core splits at a time, which stay in its cache.
	pieceSize = 256 << 10
)

// Lines are a column over a stretch of text.
type Lines struct {
	batch.Column
	// Numbers count blank lines too, as an editor does.
	Numbers []int
}

// A Reader yields the lines of a text that are not blank, many at a time. It reads the text into
// the memory of the Lines, and splits it there on all cores.
type Reader struct {
	// Whole keeps the white space around each line, but for its ending.
	Whole bool
	// Keep is the bytes to which a longer line is cut.
	Keep int

	name string
	text text
	// number is that of the last line so far, and perLine the bytes of text for each of the latest.
	number  int
	perLine float64
	pieces  []piece
}

// NewReader reads r, and calls it name in errors.
func NewReader(r io.Reader, name string) *Reader {
	return &Reader{Keep: math.MaxInt, name: name, text: text{file: r}}
}

// Read fills the lines until they are limit in number, or have size bytes, or the text ends. With an
// error, it gives those before the fault.
func (r *Reader) Read(lines *Lines, limit, size int) error {
	f := filling{lines: lines, limit: limit, size: size}
	lines.Data, lines.Spans, lines.Numbers = lines.Data[:0], slices.Grow(lines.Spans[:0], limit), slices.Grow(lines.Numbers[:0], limit)
	for more := true; more; {
		f.compact()
		// A little too much is better than a second round. An unfinished line doubles.
		want := min(int(1.01*r.perLine*float64(limit-len(lines.Spans))), size-f.bytes, mostRead)
		lines.Data = r.text.append(lines.Data, max(want, len(lines.Data)-f.end)+leastRead)
		if err := r.split(&f); err != nil {
			return err
		}
		more = !f.full() && !r.text.ended() && (!r.text.prompt || len(lines.Spans) == 0)
	}
	r.text.unread(lines.Data[f.end:])
	if lines.Data = lines.Data[:f.end]; f.full() || errors.Is(r.text.err, io.EOF) {
		return nil
	}
	return r.text.err
}

// split takes lines from the text behind those that it has.
func (r *Reader) split(f *filling) error {
	start, before := f.end, len(f.lines.Spans)
	pieces := r.cut(f.lines.Data[start:])
	scheduler.Parallel(len(pieces), 1, func(i, _ int) { pieces[i].split(r, f.limit-before) })
	for i := 0; i < len(pieces) && !f.full(); i++ {
		r.number += f.take(&pieces[i], r.number)
		if fault := pieces[i].fault; fault != nil && !f.full() {
			return r.errorAt(r.number+1, fault)
		}
	}
	if f.end > start {
		r.perLine = float64(f.end-start) / float64(max(1, len(f.lines.Spans)-before))
	}
	return nil
}

// cut returns pieces that end where lines do.
func (r *Reader) cut(data []byte) []piece {
	count := 0
	for ; len(data) > 0; count++ {
		if count == len(r.pieces) {
			r.pieces = append(r.pieces, piece{})
		}
		size := min(pieceSize, len(data))
		_, rest := lineEnd(data[size:])
		p := &r.pieces[count]
		p.text, data = data[:size+rest], data[size+rest:]
		p.complete = len(data) > 0 || r.text.ended()
	}
	return r.pieces[:count]
}

func (r *Reader) errorAt(line int, cause error) error {
	return fmt.Errorf("%s, line %d: %w", r.name, line, cause)
}

// A filling is one call of Read.
type filling struct {
	lines       *Lines
	limit, size int
	// bytes is those of the lines, and end where the text begins that has not been split.
	bytes, end int
}

func (f *filling) full() bool { return len(f.lines.Spans) == f.limit || f.bytes >= f.size }

// take adds the lines of the next piece while there is room, and returns how many it has passed.
func (f *filling) take(p *piece, before int) (passed int) {
	for _, l := range p.lines {
		f.lines.Spans = append(f.lines.Spans, batch.Span{Offset: f.end + int(l.start), Length: int(l.length)})
		f.lines.Numbers = append(f.lines.Numbers, before+int(l.number))
		if f.bytes += int(l.length); f.full() {
			f.end += int(l.next)
			return int(l.number)
		}
	}
	f.end += p.end
	return p.passed
}

// compact closes the gaps between the lines if they have grown large, which bounds the memory.
func (f *filling) compact() {
	if f.end < 2*f.bytes+pieceSize {
		return
	}
	data, at := f.lines.Data, 0
	for i := range f.lines.Spans {
		length := copy(data[at:], f.lines.At(i))
		f.lines.Spans[i].Offset, at = at, at+length
	}
	f.lines.Data, f.end = data[:at+copy(data[at:], data[f.end:])], at
}

// A text is a file as UTF-8. It takes back what was read too early.
type text struct {
	file  io.Reader
	begun bool
	err   error
	// prompt ends a read as soon as it has the end of a line.
	prompt bool
	// held[at:] comes before the rest of the file.
	held []byte
	at   int
}

func (t *text) ended() bool { return t.err != nil && t.at == len(t.held) }

// append reads size bytes, or all that are left.
func (t *text) append(data []byte, size int) []byte {
	if !t.begun {
		t.begin()
	}
	data = slices.Grow(data, size)
	room := data[len(data):][:size]
	filled := copy(room, t.held[t.at:])
	t.at += filled
	for n := filled; filled < size && t.err == nil; filled += n {
		if t.prompt && bytes.IndexByte(room[filled-n:filled], '\n') >= 0 {
			break
		}
		n, t.err = t.file.Read(room[filled:])
	}
	return data[:len(data)+filled]
}

// begin decodes only a file that may have a mark, since that copies each byte twice more.
func (t *text) begin() {
	t.begun = true
	if first := t.append(nil, 1); t.err != nil || first[0] < byteOrderMark[0] {
		t.unread(first)
	} else {
		t.file = Decode(bufio.NewReaderSize(io.MultiReader(bytes.NewReader(first), t.file), pieceSize))
	}
}

// unread takes back the last bytes that were read.
func (t *text) unread(data []byte) {
	if t.at < len(t.held) {
		t.at -= len(data)
	} else {
		t.held, t.at = append(t.held[:0], data...), 0
	}
}
