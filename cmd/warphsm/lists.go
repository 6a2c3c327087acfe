package main

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"math/big"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/keyfile"
	"github.com/warphsm/warphsm/internal/textfile"
	"github.com/warphsm/warphsm/mechanisms/catalog"
)

// The kinds of list that --each names.
const (
	eachLine      = "line"
	eachHex       = "hex"
	eachHexDigest = "hex-digest"
	eachDigest    = "digest"
)

const messageListHelp = `

With --each, FILE is a list of any length, and each result is on the line of its item:
  line  a message on each line that is not blank, without its line ending
  hex   a message in hex on each line`

var errOneList = usagef("--each takes one list")

// rsaBatches returns how the names of an RSA key's batch operations begin, and the bytes of its modulus.
func (k *key) rsaBatches() (batches string, size int, err error) {
	modulus, _ := k.Get(ck.Modulus)
	bits := new(big.Int).SetBytes(modulus).BitLen()
	batches = fmt.Sprint("rsa", bits)
	if _, err := catalog.All.BatchNamed(batches + "-sign"); err != nil {
		return "", 0, usagef("--each takes RSA keys of 2048, 3072 or 4096 bits, and this one has %d", bits)
	}
	return batches, bits / 8, nil
}

// newMessageSource reads a list of the kind eachLine or eachHex.
func newMessageSource(in *input, each string) source {
	lines := newLineSource(in, 0, nil)
	if each == eachLine {
		lines.lines.Whole = true
		return lines
	}
	return &encodedSource{lines, func(data, line []byte) ([]byte, error) {
		if decoded, err := hex.AppendDecode(data, line); err == nil {
			return decoded, nil
		} else if item, err := keyfile.DecodeHex(line); err == nil {
			return append(data, item...), nil
		}
		return nil, errors.New("this is not an even number of hex digits")
	}}
}

// appendCiphertext takes hex or base64.
func appendCiphertext(data, line []byte) ([]byte, error) {
	for _, decode := range []func(dst, src []byte) ([]byte, error){hex.AppendDecode, base64.StdEncoding.AppendDecode} {
		if decoded, err := decode(data, line); err == nil {
			return decoded, nil
		}
	}
	return nil, errors.New("this is not a ciphertext in hex or base64")
}

// An encodedSource has items of any length, which appendItem makes of its lines.
type encodedSource struct {
	*lineSource
	appendItem func(data, line []byte) ([]byte, error)
}

func (s *encodedSource) decode(read *items) (err error) {
	data, spans := sized(read.Data, len(read.saved.Data))[:0], sized(read.Spans, read.count)
	for i := range spans {
		start := len(data)
		if data, err = s.appendItem(data, read.saved.At(i)); err != nil {
			return fmt.Errorf("%s, line %d: %w", s.name, read.saved.Numbers[i], err)
		}
		spans[i] = batch.Span{Offset: start, Length: len(data) - start}
	}
	read.Column = batch.Ragged(data, spans)
	return nil
}

// toLines returns the text that appendLine makes of each item, in about size bytes. A blank line in the
// list gets one here, so that each result is on the line of its item.
func (c *chunk) toLines(size int, appendLine func(text []byte, i int) ([]byte, error)) (_ []byte, err error) {
	text, line := sized(c.text, size)[:0], c.before
	defer func() { c.text = text }()
	for i := range c.count() {
		for line++; line < c.number(i); line++ {
			text = append(text, '\n')
		}
		longer, err := appendLine(text, i)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.place(i), err)
		}
		text = longer
	}
	return text, nil
}

func appendHexLine(text, data []byte) []byte { return append(textfile.AppendHex(text, data), '\n') }

// writeHex runs a pipeline, and writes each item's first output in hex on that item's line.
func (p *pipeline) writeHex(output string, mode fs.FileMode, noun string) error {
	total, err := p.writeTo(output, mode, func(c *chunk) ([]byte, error) {
		// With room for the blank lines too, growing leaves no copy of a secret behind.
		size := 2*len(c.results) + c.number(c.count()-1) - c.before
		return c.toLines(size, func(text []byte, i int) ([]byte, error) { return appendHexLine(text, c.call.Out[0].At(i)), nil })
	})
	if err != nil {
		return err
	}
	return reportTally(p.cmd, output, noun, total)
}
