package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/textfile"
)

// items is one column of a chunk.
type items struct {
	batch.Column
	count int
	// saved holds the items as the file does, if they were lines.
	saved textfile.Lines
}

// A source makes items of a file. One chunk is read at a time, so read only finds the items,
// and decode, which runs on several at once, does the rest.
type source interface {
	// read takes up to limit items, and none at the end of the file.
	read(into *items, limit int) error
	decode(read *items) error
}

// maxEncoded is more than the text of any item of a width.
func maxEncoded(width int) int { return max(1<<10, 2*width) + 64 }

// A lineSource makes an item of each line that is not blank.
type lineSource struct {
	name  string
	lines *textfile.Reader
	// With a width, parse fills an item from its line. Without one, the line is the item, and parse,
	// which may then be nil, only checks it.
	width int
	parse func(item, line []byte) error
}

func newLineSource(in *input, width int, parse func(item, line []byte) error) *lineSource {
	s := &lineSource{name: in.name, lines: textfile.NewReader(in, in.name), width: width, parse: parse}
	if width != 0 {
		s.lines.Keep = maxEncoded(width)
	}
	return s
}

func (s *lineSource) read(into *items, limit int) error {
	size := chunkBytes
	if s.width != 0 {
		size = limit * maxEncoded(s.width)
	}
	err := s.lines.Read(&into.saved, limit, size)
	into.count = len(into.saved.Spans)
	return err
}

func (s *lineSource) decode(read *items) error {
	if s.width == 0 {
		read.Column = read.saved.Column
	} else {
		read.Column = batch.Fixed(sized(read.Data, read.count*s.width), s.width)
	}
	for i := 0; i < read.count && s.parse != nil; i++ {
		if err := s.parse(read.At(i), read.saved.At(i)); err != nil {
			return fmt.Errorf("%s, line %d: %w", s.name, read.saved.Numbers[i], err)
		}
	}
	return nil
}

// A checkedSource compares the items that it has read with all earlier ones.
type checkedSource interface {
	check(read *items) error
}

// A recordSource reads items of one width that lie end to end.
type recordSource struct {
	name, what   string
	reader       *bufio.Reader
	width, total int
}

func newRecordSource(in *input, width int, what string) *recordSource {
	return &recordSource{name: in.name, what: what, reader: bufio.NewReader(in), width: width}
}

var hexLine = regexp.MustCompile(`^\x{feff}?\s*(0[xX])?[[:xdigit:]]{64,}(\s|$)`)

func (s *recordSource) read(into *items, limit int) error {
	if s.total == 0 {
		if start, _ := s.reader.Peek(256); hexLine.Match(start) {
			return fmt.Errorf("%s holds lines of hex, not binary %s", s.name, s.what)
		}
	}
	data := sized(into.Data, limit*s.width)
	n, err := io.ReadFull(s.reader, data)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	if s.total += n; n%s.width != 0 {
		return fmt.Errorf("%s has %d bytes, which is not a whole number of %s of %d bytes", s.name, s.total, s.what, s.width)
	}
	into.Column, into.count = batch.Fixed(data[:n], s.width), n/s.width
	return nil
}

func (*recordSource) decode(*items) error { return nil }

// sized returns n elements of any value, in old's memory if they fit. Otherwise it wipes old.
func sized[T any](old []T, n int) []T {
	if n <= cap(old) {
		return old[:n]
	}
	clear(old[:cap(old)])
	return make([]T, n, n+n/16)
}
