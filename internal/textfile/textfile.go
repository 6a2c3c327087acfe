// Package textfile reads text as people save it: UTF-8 or UTF-16 behind a byte-order mark, with
// any line ending, blank lines, and perhaps no last newline.
package textfile

import (
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxLine is the longest line, in bytes and without its ending, that a Reader accepts.
const MaxLine = 1 << 20

const byteOrderMark = "\ufeff"

// Decode returns r's text as UTF-8, without a byte-order mark. Unmarked bytes pass unchanged.
func Decode(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// A Scanner yields the lines of a Reader one by one. It waits for no more of a pipe than the next line.
type Scanner struct {
	reader *Reader
	lines  Lines
	at     int
	// ahead is what follows the lines, and err the same once they are used up.
	ahead, err error
}

// NewScanner reads r, and calls it name in errors.
func NewScanner(r io.Reader, name string) *Scanner {
	s := &Scanner{reader: NewReader(r, name)}
	s.reader.text.prompt = true
	return s
}

// Scan moves to the next line. After false, see Err.
func (s *Scanner) Scan() bool {
	const lines, size = 1 << 10, 64 << 10
	if s.at++; s.at >= len(s.lines.Spans) && s.ahead == nil {
		s.at, s.ahead = 0, s.reader.Read(&s.lines, lines, size)
	}
	if s.at >= len(s.lines.Spans) {
		s.err = s.ahead
		return false
	}
	return true
}

// Bytes returns the current line, which the next Scan overwrites.
func (s *Scanner) Bytes() []byte { return s.lines.At(s.at) }

// Number returns the current line's number.
func (s *Scanner) Number() int { return s.lines.Numbers[s.at] }

// Errorf returns an error that names the file and the current line.
func (s *Scanner) Errorf(format string, args ...any) error {
	return s.reader.errorAt(s.Number(), fmt.Errorf(format, args...))
}

// Err returns what stopped Scan, or nil at the end of the text.
func (s *Scanner) Err() error { return s.err }
