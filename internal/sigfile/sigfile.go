// Package sigfile knows how each kind of key signs files, and the forms in which a signature is saved.
package sigfile

import (
	"bytes"
	"encoding/base64"
	"io"
	"strings"
	"sync"

	"github.com/warphsm/warphsm/internal/der"
	"github.com/warphsm/warphsm/internal/keyfile"
	"github.com/warphsm/warphsm/internal/textfile"
)

// A Layout converts between a raw signature and DER.
type Layout struct {
	// Size is the length of the raw signature, or zero where any will do.
	Size      int
	appendDER func(der, raw []byte) []byte
	parseDER  func(raw, der []byte) bool
}

// Verbatim reports whether the signature has no DER, and so is the same in both forms.
func (l *Layout) Verbatim() bool { return l.appendDER == nil }

// pairLayout is SEQUENCE {r, s}, with size bytes for each.
func pairLayout(size int) Layout { return Layout{2 * size, der.AppendPair, der.ParsePair} }

// sm9Layout is SEQUENCE {h OCTET STRING, S BIT STRING}. Both have one length, so its frame is fixed.
var sm9Layout = Layout{97, appendSM9Signature, func(raw, der []byte) bool {
	if len(der) != 104 {
		return false
	}
	copy(raw[copy(raw, der[4:36]):], der[39:])
	return bytes.Equal(appendSM9Signature(make([]byte, 0, 104), raw), der)
}}

func appendSM9Signature(der, raw []byte) []byte {
	der = append(append(der, 0x30, 102, 0x04, 32), raw[:32]...)
	return append(append(der, 0x03, 66, 0), raw[32:]...)
}

// A Format is "der" or "raw", perhaps followed by "-hex" or "-base64".
type Format struct {
	DER  bool
	Text string
}

// Formats lists the names.
var Formats = []string{"der", "raw", "der-hex", "raw-hex", "der-base64", "raw-base64"}

// FormatNamed returns the format that has one of those names.
func FormatNamed(name string) Format {
	layout, text, _ := strings.Cut(name, "-")
	return Format{layout == "der", text}
}

// Append appends a raw signature in this format. Text ends with a newline.
func (f Format) Append(out []byte, layout *Layout, raw, scratch []byte) []byte {
	if f.DER && !layout.Verbatim() {
		raw = layout.appendDER(scratch[:0], raw)
	}
	switch f.Text {
	case "hex":
		return append(textfile.AppendHex(out, raw), '\n')
	case "base64":
		return append(base64.StdEncoding.AppendEncode(out, raw), '\n')
	}
	return append(out, raw...)
}

// UnwrapText returns the bytes of a signature file, or nil if the file is not in this format.
func (f Format) UnwrapText(saved []byte) []byte {
	decode := map[string]func([]byte) ([]byte, error){"hex": keyfile.DecodeHex, "base64": keyfile.DecodeBase64}[f.Text]
	if decode == nil {
		return saved
	}
	text, _ := io.ReadAll(textfile.Decode(bytes.NewReader(saved)))
	if data, err := decode(text); err == nil {
		return data
	}
	return nil
}

// Parse returns the raw signature in a file, or nil if the file is not in this format.
func (f Format) Parse(layout *Layout, saved []byte) []byte {
	data := f.UnwrapText(saved)
	if layout.Size == 0 {
		return data
	}
	if raw := make([]byte, layout.Size); f.toRaw(layout, raw, data) {
		return raw
	}
	return nil
}

// A lineRoom holds more than the bytes of any signature in a list.
type lineRoom [5 << 10]byte

var lineRooms = sync.Pool{New: func() any { return new(lineRoom) }}

// ParseLine fills raw from a line of a list, and reports whether that is a signature.
func (f Format) ParseLine(layout *Layout, raw, line []byte) bool {
	room := lineRooms.Get().(*lineRoom)
	defer lineRooms.Put(room)
	if f.Text == "base64" {
		data, err := base64.StdEncoding.AppendDecode(room[:0], line)
		return err == nil && f.toRaw(layout, raw, data)
	}
	data := room[:min(len(line)/2, len(room))]
	return textfile.ParseHex(data, line) && f.toRaw(layout, raw, data)
}

// toRaw fills raw from the bytes that UnwrapText gives, and reports whether they are a signature.
func (f Format) toRaw(layout *Layout, raw, data []byte) bool {
	if f.DER && !layout.Verbatim() {
		return layout.parseDER(raw, data)
	}
	return copy(raw, data) == len(data) && len(data) == len(raw)
}
