package main

import (
	"bytes"
	"io"
	"testing"
)

// BenchmarkReadingLines times the step of a pipeline that takes one chunk after another.
func BenchmarkReadingLines(b *testing.B) {
	text := bytes.Repeat(append(bytes.Repeat([]byte("a5"), 32), '\n'), 8*chunkItems)
	var column items
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		lines := newLineSource(&input{ReadCloser: io.NopCloser(bytes.NewReader(text))}, 32, parseHexDigest)
		for range 8 {
			if err := lines.read(&column, chunkItems); err != nil || column.count != chunkItems {
				b.Fatal(column.count, err)
			}
		}
	}
}
