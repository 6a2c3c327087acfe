package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"
)

var (
	errTooLong = fmt.Errorf("longer than the limit of %d bytes", MaxLine)
	errNotUTF8 = errors.New("this is not UTF-8 text; save the file as UTF-8")
)

// A piece is the text that one core splits into lines.
type piece struct {
	text []byte
	// complete says that its last line does not go on behind it.
	complete bool

	lines []line
	// passed counts the lines before end, blank ones too. Fault is what is wrong with the next.
	passed, end int
	fault       error
}

// A line has its places and its number within its piece. The one after it begins at next.
type line struct{ start, length, number, next int32 }

// split finds at most limit lines. What most texts pass is checked once for all of them.
func (p *piece) split(r *Reader, limit int) {
	p.lines, p.passed, p.end, p.fault = p.lines[:0], 0, 0, nil
	sound, hasCR := isUTF8(p.text), bytes.IndexByte(p.text, '\r') >= 0
	for rest := p.text; len(rest) > 0 && len(p.lines) < limit; rest = p.text[p.end:] {
		var end, next int
		if hasCR {
			end, next = lineEnd(rest)
		} else if end = bytes.IndexByte(rest, '\n'); end >= 0 {
			next = end + 1
		} else {
			end, next = len(rest), len(rest)
		}
		whole := rest[:end]
		if rest[0] == byteOrderMark[0] { // files joined with cat keep theirs, each at the start of a line
			whole = bytes.TrimPrefix(whole, []byte(byteOrderMark))
		}
		switch {
		case len(whole) > MaxLine:
			p.fault = errTooLong
			return
		case next == len(rest) && !p.complete && rest[next-1] != '\n':
			return
		case !sound && !isUTF8(whole):
			p.fault = errNotUTF8
			return
		}
		p.passed, p.end = p.passed+1, p.end+next
		p.add(r, whole)
	}
}

// add lists the line that has just been passed, unless it is blank.
func (p *piece) add(r *Reader, text []byte) {
	if len(text) == 0 {
		return
	}
	if !isGraphic(text[0]) || !isGraphic(text[len(text)-1]) {
		if trimmed := bytes.TrimSpace(text); len(trimmed) == 0 {
			return
		} else if !r.Whole {
			text = trimmed
		}
	}
	p.lines = append(p.lines, line{int32(cap(p.text) - cap(text)), int32(min(len(text), r.Keep)), int32(p.passed), int32(p.end)})
}

func isGraphic(b byte) bool { return ' ' < b && b < utf8.RuneSelf }

func isUTF8(text []byte) bool { return utf8.Valid(text) && bytes.IndexByte(text, 0) < 0 }

// lineEnd returns where the first line ends, and where the next begins. A line ends at LF, CRLF or a
// lone CR, so that no CR is ever part of one. It looks at one window at a time, so that a text with
// no LF is not searched to its end for every line.
func lineEnd(data []byte) (end, next int) {
	const window = 256
	for from := 0; from < len(data); from += window {
		part := data[from:min(from+window, len(data))]
		lf := bytes.IndexByte(part, '\n')
		if lf >= 0 {
			part = part[:lf]
		}
		cr := bytes.IndexByte(part, '\r')
		switch {
		case cr >= 0 && bytes.HasPrefix(data[from+cr:], []byte("\r\n")):
			return from + cr, from + cr + 2
		case cr >= 0:
			return from + cr, from + cr + 1
		case lf >= 0:
			return from + lf, from + lf + 1
		}
	}
	return len(data), len(data)
}
