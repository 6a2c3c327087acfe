package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/textfile"
)

// items is one column of a chunk as it was read.
type items struct {
	batch.Column
	count int
	// lines holds each item's line number, if the items were lines.
	lines []int
}

// A source reads up to limit items. At the end of its file it reads none.
type source func(into *items, limit int) error

// lineSource makes an item of each line. With a width, decode must append that many bytes.
func lineSource(lines *textfile.Scanner, width int, decode func(data, line []byte) ([]byte, error)) source {
	return func(into *items, limit int) (err error) {
		data, spans := into.Data[:0], into.Spans[:0]
		into.lines = into.lines[:0]
		for len(into.lines) < limit && (width != 0 || len(data) < chunkBytes) && lines.Scan() {
			start := len(data)
			if data, err = decode(data, lines.Bytes()); err != nil {
				return lines.Errorf("%w", err)
			}
			into.lines = append(into.lines, lines.Number())
			if width == 0 {
				spans = append(spans, batch.Span{Offset: start, Length: len(data) - start})
			}
		}
		into.Column, into.count = batch.Column{Data: data, Width: width, Stride: width, Spans: spans}, len(into.lines)
		return lines.Err()
	}
}

var hexLine = regexp.MustCompile(`^\x{feff}?\s*[[:xdigit:]]{64,}\s*[\r\n]`)

// recordSource reads items of one width that lie end to end.
func recordSource(in *input, width int, what string) source {
	reader := bufio.NewReader(in)
	total := 0
	return func(into *items, limit int) error {
		if total == 0 {
			if start, _ := reader.Peek(256); hexLine.Match(start) {
				return fmt.Errorf("%s holds lines of hex, not binary %s", in.name, what)
			}
		}
		data := slices.Grow(into.Data[:0], limit*width)[:limit*width]
		n, err := io.ReadFull(reader, data)
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		if total += n; n%width != 0 {
			return fmt.Errorf("%s has %d bytes, which is not a whole number of %s of %d bytes", in.name, total, what, width)
		}
		into.Column, into.count = batch.Fixed(data[:n], width), n/width
		return nil
	}
}
